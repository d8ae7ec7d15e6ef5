"""The real TensorFlow 2.19 from conda-forge, on real Slurm with old CPUs."""

import json
import shutil

import pytest

from helpers import ROOT, run, wait_until
from sites import Site
from wheels import compile_library, make_wheel


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("home")).use_fetched_packages()
    site.tfhpc("survey", "--cluster")
    return site


def disk(site):
    return int(site.run("du", "-sk", site.root).stdout.split()[0])


@pytest.fixture(scope="module")
def installed(site):
    site.tfhpc("install", "tensorflow/2.19", "--group", "sse4")
    first = disk(site)
    # Emulation makes each further group's proof a minute longer.
    own = site.json("survey", "--no-save")["isa"]
    for node in ("n2", "n3"):
        site.tfhpc("survey", "--forget", node)
    answer = site.json("install", "tensorflow/2.19")
    site.tfhpc("survey", "--cluster")
    assert [build["groups"] for build in answer["builds"]] == [["sse4"], [own]]
    return answer["builds"], disk(site) / first


def test_two_levels_differ_only_in_tensorflow_and_share_the_rest(installed):
    (v1, v3), growth = installed
    assert (v1["module"], v3["module"]) == ("tensorflow/2.19.1-sse4", "tensorflow/2.19.1-avx2")
    assert (v1["detail"], v3["detail"]) == ("installed, proved on n1", "installed, proved on n4")
    different = {package["name"] for package in v3["packages"] if package not in v1["packages"]}
    assert "libtensorflow_cc" in different
    assert all("tensorflow" in name or "microarch" in name for name in different)
    assert growth <= 1.6


def test_one_script_and_one_virtual_environment_train_on_both_levels(site, installed):
    shutil.copy(ROOT / "tests/demo/train.py", site.home)
    site.shell(
        """module load tensorflow/2.x
        python -m venv --system-site-packages --without-pip mine; . mine/bin/activate
        tfhpc jobgen --cpus 1 -o job.sh train.py
        sbatch --wait --nodelist n1 --output n1.out job.sh &
        sbatch --wait --nodelist n4 --output n4.out job.sh; wait $!"""
    )
    for node, build in zip(("n1", "n4"), installed[0]):
        output = (site.home / f"{node}.out").read_text()
        assert f"tfhpc: {build['module']} on {node}, 1 intra-op" in output
        assert build["prefix"] in output and "the model has learnt" in output


def test_its_other_commands_start_without_pythonpath(site, installed):
    done = site.shell("ml tensorflow; unset PYTHONPATH; saved_model_cli --help", status=None)
    assert "saved_model_cli" in done.stdout + done.stderr and "Traceback" not in done.stderr
    assert site.shell("ml tensorflow; tensorboard --version").stdout.startswith("2.19")
    answer = json.loads(site.shell("ml tensorflow; tfhpc which --json").stdout)
    assert (answer["build"], answer["verdict"]) == ("tensorflow/2.19.1-avx2", "runs")


def test_a_job_that_was_queued_keeps_a_removed_build_and_a_new_job_does_not(site, base):
    site.import_kernel(base, "x86-64")
    script = "python -c 'import thing'"
    (site.home / "late.sh").write_text(f"#!/bin/bash\nml thing/1.0 && {script} && touch ran-$1\n")
    submit = "sbatch --parsable --nodelist n4"
    held = site.shell(f"{submit} --hold late.sh queued").stdout.strip()
    site.shell(f"ml thing; tfhpc remove thing/1.0-sse2; ! {submit} --wait --wrap \"{script}\"")
    site.shell(f"{submit} --wait --output new.out late.sh new", status=1)
    assert "has been removed" in (site.home / "new.out").read_text()
    assert "thing" not in site.shell("module --terse avail").stderr
    run("scontrol", "release", held)
    wait_until((site.home / "ran-queued").exists, 120)
    assert not (site.home / "ran-new").exists()


@pytest.mark.parametrize("body, status", [("", 0), ("k.wide(None)", 1)], ids=["true", "false"])
def test_an_admin_overrules_a_level_if_an_old_node_bears_it_out(site, base, body, status):
    code = 'void wide(void) { __asm__("vaddps %ymm0, %ymm0, %ymm0"); }'
    files = {
        "odd/__init__.py": f"import ctypes; k = ctypes.CDLL(__path__[0] + '/k.so'); {body}",
        "odd/k.so": compile_library(site.home / "k.so", code).read_bytes(),
    }
    wheel = make_wheel(site.home / "odd.whl", files, "odd", f"1.{status}")
    (site.home / "odd-proof.py").write_text("import odd")
    arguments = [wheel, "--base", base, "--proof", "odd-proof.py", "--isa", "sse4"]
    (build,) = site.json("import", *arguments, status=status)["builds"]
    assert " on n1" in build["detail"] and "less than" in build["overridden"][0]
    assert (f"odd/1.{status}-sse4" in site.published()) == (status == 0)
    assert "avx" not in json.dumps(build["requires"]["features"])

"""Following, exporting, promoting and removing builds."""

import json
import subprocess
import time

import pytest

from helpers import LAUNCHER, wait_until
from wheels import KERNEL, kernel_wheel, make_wheel

PACK = """echo "[7 / 9] Compiling"; while [[ -e $directory/../hold ]]; do sleep 0.1; done
echo '{kernel}' >k.c; $CC $isa_flags -c k.c
cp {wheel} "$wheels"
"""


@pytest.fixture
def publish(site, base):
    def import_version(version, march="x86-64"):
        site.tfhpc(
            "import", kernel_wheel(site.home, march, version=version), "--base", base, "--unproved"
        )

    return import_version


def version_of(site, module):
    return site.json("run", "--module", module)["builds"][0]


def packed_recipe(site, prefix, proof="import thing"):
    wheel = make_wheel(
        site.home / "thing-1.0-py2.py3-none-any.whl",
        {"thing.py": ""},
        requires=["numpy (>=1.1)", "rare; extra == 'x'"],
    )
    site.write("proof.py", proof)
    site.write("source/README", "")
    site.write(
        "recipes/packed.toml",
        f"""package = "thing"
        version = "1.0"
        source.path = "../source"
        base.prefix = "{prefix}"
        toolchain.gcc = "/usr/bin/gcc"
        build.proof = "../proof.py"
        build.command = {json.dumps(PACK.format(kernel=KERNEL, wheel=wheel))}""",
    )
    return "packed"


def test_status_shows_progress_and_logs_follow_to_the_end(site, base):
    hold = site.write("builds/thing/1.0-sse4/hold", "")
    site.tfhpc(
        "build", packed_recipe(site, base, "print('proved')"), "--target", "sse4", "--no-wait"
    )
    wait_until(lambda: "building [7 / 9]" in site.tfhpc("status").stdout)
    rows = [line.split() for line in site.tfhpc("status").stdout.splitlines()]
    assert rows[1][:2] == ["thing/1.0", "building"] and "packed" in rows[1]
    assert rows[-1][:2] == ["thing/1.0-sse4", "building:"]
    following = site.start("logs", "-f", "thing/1.0-sse4")
    hold.unlink()
    assert following.communicate()[0].endswith("proved\n") and following.returncode == 0
    assert site.json("status")["builds"][0]["proofs"][0]["said"] == "proved"


def test_a_failed_proof_is_repeated_without_compiling_again(site, base):
    site.tfhpc(
        "build", packed_recipe(site, base, "raise SystemExit(1)"), "--target", "sse4", status=1
    )
    build = site.json("build", packed_recipe(site, base), "--target", "sse4")["builds"][0]
    assert build["state"] == "published" and build["directory"].endswith("/1")


def test_a_build_that_no_node_can_prove_is_exported_or_published_on_request(site, python27):
    site.write(
        "recipes/gpu.toml",
        f"""extends = "{packed_recipe(site, python27)}"
        features.cuda = true
        toolchain.cuda = "../cuda/" """,
    )
    site.write("cuda/bin/nvcc", "#!/bin/sh\necho release 12.2\n").chmod(0o755)
    site.write("cuda/lib64/README", "a fake")
    assert (
        site.json("build", "gpu", "--target", "sse4-sm70", status=1)["builds"][0]["state"]
        == "unproved"
    )
    assert site.published() == []

    site.tfhpc("export", "thing/1.0-sse4-sm70", "-o", "out")
    lines = (site.home / "out/requirements.txt").read_text().splitlines()[2:]
    assert lines[0].startswith("numpy==1.14.") and lines[1:] == ["./thing-1.0-py2.py3-none-any.whl"]
    site.run(
        python27 / "bin/python",
        "-m",
        "pip",
        "install",
        "--no-index",
        "--no-deps",
        "--prefix=there",
        "out/" + lines[1],
    )

    build = site.json("build", "gpu", "--target", "sse4-sm70", "--unproved")["builds"][0]
    assert build["directory"].endswith("/1") and site.published() == ["thing/1.0-sse4-sm70"]


def test_a_new_version_moves_the_series_only_on_promote_which_also_rolls_back(site, publish):
    for version in ("1.0", "1.1", "2.0"):
        publish(version)
    assert version_of(site, "thing/1.x") == "thing/1.0-sse2"
    assert "It was thing/1.0" in site.tfhpc("promote", "thing/1.1").stdout
    assert site.shell("module load thing/1.x; module -t list").stderr.strip() == "thing/1.1"
    site.tfhpc("promote", "thing/1.0-sse2")
    assert version_of(site, "thing") == "thing/1.0-sse2"
    site.tfhpc("promote", "thing/2.0", "--default")
    assert (version_of(site, "thing"), version_of(site, "thing/1.x")) == (
        "thing/2.0-sse2",
        "thing/1.0-sse2",
    )


def test_a_removed_build_is_hidden_at_once_and_serves_running_jobs_until_its_grace_ends(
    site, publish
):
    publish("1.0")
    publish("1.1")
    job = subprocess.Popen(
        [LAUNCHER, "--module", "thing/1.0", "sh", "-c", "echo; read x; python -c 'import thing'"],
        env=site.env,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )
    job.stdout.readline()
    assert "thing/1.x has no version now" in site.tfhpc("remove", "thing/1.0-sse2").stderr
    assert "thing/1.0" not in site.shell("module -t avail").stderr
    site.tfhpc("run", "--module", "thing/1.0", "true", status=125)
    job.communicate(b"\n")
    assert job.returncode == 0

    site.write("site.toml", 'build.grace = "1s"')
    time.sleep(1.1)
    site.tfhpc("modules")
    assert [path.parts[-3] for path in site.root.glob("builds/thing/*/*/lib")] == ["1.1-sse2"]


def test_a_rebuild_leaves_the_files_of_the_build_that_it_replaces(site, publish, base):
    publish("1.0")
    site.tfhpc(
        "import", make_wheel(site.home / "new.whl", {"thing.py": ""}), "--base", base, "--unproved"
    )
    assert len(list(site.root.glob("builds/thing/1.0-sse2/*/lib"))) == 2
    assert len(json.loads((site.root / "index.json").read_text())["retired"]) == 1


def test_a_removed_build_serves_those_who_loaded_it_before_and_no_one_after(site, publish, qemu):
    publish("1.0")
    publish("1.0", "haswell")
    old_cpu = f'{qemu} -cpu Nehalem "$(command -v python)" -c "import thing"'
    site.shell(f"module load thing/1.0; tfhpc remove thing/1.0-sse2; {old_cpu}")
    assert "it lacks AVX" in site.shell(f"module load thing/1.0; {old_cpu}", status=1).stderr
    site.run(qemu, "-cpu", "Nehalem", LAUNCHER, "--module", "thing/1.0", "true", status=125)


def test_commands_that_only_look_change_no_permissions(site, base):
    recipe = site.tiny_recipe(base)
    written = [site.write("site.toml", ""), site.root / "recipes/tiny.toml"]
    for path in written:
        path.chmod(0o600)
    for command in ("survey --no-save", "status", f"build {recipe} --dry-run", "logs none"):
        site.run("sh", "-c", f"umask 077; tfhpc {command}", status=None)
        assert [path.stat().st_mode & 0o777 for path in written] == [0o600] * 2, command
    site.run("sh", "-c", "umask 077; tfhpc survey")
    assert [path.stat().st_mode & 0o777 for path in written] == [0o644] * 2

"""`tfhpc prove` on one machine, and imported environments that change under the site."""

import json
import os
import shutil
import signal
import time
from pathlib import Path

import pytest

from environments import Environment, proofs_run
from helpers import SSE4, need, open_to_all, processes_marked, wait_until
from machines import UNSHARE_MOUNTS, fake_gpus, in_mount_namespace
from test_proofs import fat_binary
from wheels import compile_library, make_wheel

# The file `sick` stands for a fault of the node that no survey shows, and `slow` for a hang.
MOODS = """import os, time
if os.path.exists('{home}/sick'): raise OSError('the sum is <wrong>')
while os.path.exists('{home}/slow'): time.sleep(0.1)"""


@pytest.fixture
def env(site):
    made = Environment(site)
    made.publish(before=MOODS.format(home=site.home))
    site.node = site.json("survey", "--no-save")["node"]
    proofs_run(site)
    return made


def indexed(site):
    return json.loads((site.root / "index.json").read_text())["builds"]


def needs_avx2(site):
    need("avx2" in site.json("survey", "--no-save")["features"], "a CPU with AVX2")


def noticed(site):
    """What doctor says of the environment, which status must say too."""
    found = [one for one in site.findings("--no-jobs") if f"{site.home}/env" in one["cause"]]
    assert bool(found) == ("the environment" in site.tfhpc("status").stdout)
    return json.dumps(found) if found else ""


def test_a_failed_proof_withdraws_the_build_until_it_passes(site, env):
    well = site.json("prove")
    assert [one["passed_on"] for one in well["proofs"]] == [site.node] and not well["changed"]
    assert len(proofs_run(site)) == 1

    (site.home / "sick").touch()
    report = site.json("prove", status=1)
    (lost,) = report["lost"]
    assert report["changed"] and (lost["build"], lost["nodes"]) == ("thing/1.0-sse2", [site.node])
    assert lost["why"].endswith(f"status 1 on {site.node}: OSError: the sum is <wrong>")
    assert {"thing", "thing/1.x", "thing/1.0"} <= set(lost["modules"]) and not lost["instead"]
    assert "Traceback" in Path(lost["log"]).read_text()
    assert "failed the proof" in site.tfhpc("run", "--module", "thing", "true", status=125).stderr
    assert "the sum is <wrong>" in json.dumps(site.findings("--no-jobs"))
    assert f"{site.node} is still without thing/1.0-sse2" in site.tfhpc("prove", status=1).stdout

    (site.home / "sick").unlink()
    assert f"{site.node} regained thing/1.0-sse2" in site.tfhpc("prove", "thing").stdout
    site.tfhpc("run", "--module", "thing", "true")
    # Five runs have left the files of three.
    site.tfhpc("prove")
    assert len(list(site.root.glob("builds/thing/*/*/again-*.log"))) == 3


def test_importing_the_same_wheel_does_not_undo_a_withdrawal(awkward_site, base):
    site = awkward_site
    wheel = make_wheel(site.home / "k.whl", {"thing/__init__.py": ""})
    (site.home / "proof.py").write_text(MOODS.format(home=site.home) + "\nimport thing")
    command = ["import", wheel, "--base", base, "--proof", "proof.py", "--hidden"]
    site.tfhpc(*command)
    site.tfhpc("prove")
    (site.home / "sick").touch()
    site.tfhpc("prove", status=1)
    assert "withdrawn" in site.tfhpc(*command).stderr
    assert indexed(site)[0]["withdrawn_from"] and indexed(site)[0]["hidden"]


def test_an_update_that_rules_a_build_out_is_found_without_a_survey(site, tmp_path):
    source = "extern void *_ZSt4cout; void *out(void) { return &_ZSt4cout; }"
    (tmp_path / "out.c").write_text(source)
    Environment(site, "plain").publish()
    needs_avx2(site)
    Environment(site, "fast", "haswell", "1.0", tmp_path / "out.c", "-l:libstdc++.so.6").publish()
    # The static tfhpc-full of a package would do without this copy.
    library = Path("/usr/lib/x86_64-linux-gnu/libstdc++.so.6").resolve()
    shutil.copy(library, tmp_path / "libstdc++.so.6")
    (tmp_path / "release").write_text('PRETTY_NAME="Minimal Linux 2"\n')
    update = 'mount --bind /dev/null "$1"; mount --bind "$2" /etc/os-release'
    updated = [*in_mount_namespace(update, library, tmp_path / "release"), "env"]
    updated += [f"LD_LIBRARY_PATH={tmp_path}", "tfhpc", "prove", "--json"]

    (lost,) = json.loads(site.run(*updated, status=1).stdout)["lost"]
    assert (lost["build"], lost["instead"]) == ("thing/1.0-avx2", "thing/1.0-sse2")
    assert lost["why"] == "such a node has no GLIBCXX"
    assert any(one.endswith("-> Minimal Linux 2") for one in lost["changes"])
    assert any(one.startswith("libstdc++") for one in lost["changes"])
    assert json.loads(site.run(*updated).stdout)["lost"] == []
    # A survey in between does not hide the repair.
    site.tfhpc("survey")
    assert [one["build"] for one in site.json("prove")["regained"]] == ["thing/1.0-avx2"]


def test_a_build_for_gpus_is_proved_on_them_under_each_new_driver(site, base):
    library = compile_library(site.home / "k.so", fat_binary())
    files = {"thing/__init__.py": "", "thing/k.so": library.read_bytes()}
    wheel = make_wheel(site.home / "k.whl", files)
    (site.home / "proof.py").write_text("import os; print(os.environ.get('TFHPC_PROVE_ON_GPU'))")
    v100 = fake_gpus(site.home / "gpus", ["10de:1db4"], ["Tesla V100:7.0:1db4"])
    site.tfhpc("import", wheel, "--base", base, "--proof", "proof.py", env=v100)
    (proof,) = site.json("prove", env=v100)["proofs"]
    assert (proof["on_gpu"], proof["detail"]) == (True, "1")

    report = site.json("prove", env={**v100, "FAKE_STATUS": "18"}, status=1)
    (lost,) = report["lost"]
    assert lost["only_gpus"] and "GPU driver: no longer works" in lost["changes"]
    assert report["proofs"][0]["detail"] == "None"


def test_a_proof_that_hangs_or_is_interrupted_proves_and_withdraws_nothing(site, env):
    (site.home / "slow").touch()
    (proof,) = site.json("prove", "--wait", "1s", status=1)["proofs"]
    assert proof["result"] == "unproved" and proof["detail"].startswith("gave up waiting")
    waiting = site.start("prove")
    assert "its job" in waiting.stderr.readline()
    waiting.send_signal(signal.SIGINT)
    assert "not proved: interrupted" in waiting.communicate()[0] and waiting.returncode == 130
    wait_until(lambda: not processes_marked("TFHPC_PROVE_READY_MADE"))
    assert "withdrawn_from" not in indexed(site)[0]


def test_results_take_effect_when_nobody_waits(site, env):
    (site.home / "sick").touch()
    assert site.json("prove", "--no-wait")["proofs"][0]["result"] == "waiting"
    wait_until(lambda: "withdrawn_from" in indexed(site)[0])


def test_what_cannot_be_proved_is_never_called_so(site, env, base):
    site.add_node("far", SSE4)
    assert site.json("prove")["unreached"][0]["nodes"] == ["far"]
    assert "Run this on far itself" in site.tfhpc("prove", "--nodes", "far", status=2).stderr
    assert "thing/1.0" in site.tfhpc("prove", "thing/1.1", status=2).stderr
    assert "30s" in site.tfhpc("prove", "--wait", "soon", status=2).stderr
    wheel = make_wheel(site.home / "bare.whl", {"bare.py": ""}, "bare")
    site.tfhpc("import", wheel, "--base", base, "--unproved")
    assert "without a proof to run" in site.tfhpc("prove").stdout
    site.tfhpc("prove", "bare", status=1)
    site.write("site.toml", f'groups.exclude = "{site.node}"')
    assert "groups.exclude" in site.tfhpc("prove", status=2).stderr


def test_the_builds_of_an_earlier_release_can_be_proved(site):
    srv = site.home / "srv"
    srv.mkdir()
    archive = Path(__file__).parent / "old_sites/format-1.tar.gz"
    site.run("tar", "--no-same-owner", "-xf", archive, "-C", srv)
    script = "/usr/bin/python3 -m venv --without-pip /srv/base"
    script += "; tfhpc --site /srv/tfhpc prove --json"
    done = site.run(*in_mount_namespace('mount --bind "$1" /srv', srv), "bash", "-ec", script)
    passed = {one["build"] for one in json.loads(done.stdout)["proofs"] if one["passed_on"]}
    assert passed >= {"thing/1.0-sse2", "tiny/1.0-sse4"}


def damage(env):
    with open(env.packages / "thing/kernel.so", "r+b") as file:
        file.write(b"oops")


@pytest.mark.parametrize(
    "harm, words",
    [
        (Environment.empty, "gone: thing"),
        (damage, "changed: thing"),
        (lambda env: (env.prefix / "bin/python").unlink(), "has lost bin/python"),
        (lambda env: env.prefix.rename(env.prefix.with_name("moved")), "moved or deleted"),
    ],
    ids=["emptied", "damaged", "no-python", "moved"],
)
def test_a_broken_environment_is_noticed_and_fails(site, env, harm, words):
    harm(env)
    assert words in noticed(site)
    done = site.tfhpc("prove", status=1)
    assert words in done.stdout and f"{site.node} lost thing/1.0-sse2" in done.stdout


def test_a_harmless_change_is_noticed_until_it_is_proved(site, env):
    shutil.rmtree(env.packages / "thing/__pycache__")
    (env.packages / "__pycache__").mkdir()
    assert not noticed(site)
    (env.packages / "extra.py").touch()
    os.utime(env.packages, (1e9, 1e9))
    assert "new: extra.py" in noticed(site)
    assert site.json("prove")["changed"] and not noticed(site)
    assert indexed(site)[0]["packages_mtime"] == 1e9


def test_a_change_is_noticed_in_a_build_of_an_earlier_release(site, env):
    next(site.root.glob("builds/thing/*/1/proved.json")).unlink()
    assert not noticed(site)
    os.utime(env.packages / "thing/kernel.so", (time.time() + 5,) * 2)
    assert "changed: thing" in noticed(site)
    site.tfhpc("prove")
    assert not noticed(site)


def test_a_second_import_proves_again(site, env):
    assert not json.loads(env.publish("--json").stdout)["changed"]
    assert len(proofs_run(site)) == 1
    (env.packages / "thing/__init__.py").write_text("raise ImportError('half upgraded')")
    assert "withdrawn from" in env.publish(status=1).stderr
    env.install()
    env.publish()
    assert not noticed(site) and "withdrawn_from" not in indexed(site)[0]


@pytest.mark.parametrize(
    "march, version, now, words",
    [
        ("haswell", "1.0", "thing/1.0-avx2", "now needs avx2"),
        ("x86-64", "1.1", "thing/1.1-sse2", "now has thing 1.1"),
    ],
)
def test_an_environment_that_was_upgraded_in_place_loses_its_old_name(
    site, env, march, version, now, words
):
    needs_avx2(site)
    env.install(march, version)
    assert words in site.tfhpc("prove", status=1).stdout and noticed(site)
    assert "thing/1.0-sse2 will no longer be served" in env.publish().stderr
    assert site.published() == [now] and not noticed(site)
    assert site.shell("module load thing; python -c 'import thing'").stderr == ""


def test_the_old_level_keeps_off_old_nodes_while_the_new_one_is_proved(site, env):
    needs_avx2(site)
    env.install("haswell")
    (site.home / "slow").touch()
    env.publish("--no-wait", before=MOODS.format(home=site.home) + "\nraise SystemExit(1)")
    assert "avx2" in indexed(site)[0]["requires"]["features"]
    (site.home / "slow").unlink()
    wait_until(lambda: site.published() == [])


def test_one_environment_may_have_two_names(site, env):
    env.publish("--suffix", "other")
    env.publish("--isa", "sse4")
    assert site.published() == ["thing/1.0-other-sse2", "thing/1.0-sse2", "thing/1.0-sse4"]


def test_a_path_that_cannot_go_on_the_path_is_refused(site):
    env = Environment(site)
    env.prefix = env.prefix.rename(site.home / "2027-01-04T10:30")
    assert "has a colon" in env.publish(status=2).stderr
    assert "has a colon" in site.import_kernel(env.prefix, "x86-64", status=2).stderr
    assert "has a colon" in site.tfhpc("build", site.tiny_recipe(env.prefix), status=2).stderr
    (site.home / "link").symlink_to(env.prefix)
    env.prefix = site.home / "link"
    env.publish()
    site.shell("module load thing; python -c 'import thing'")


@pytest.mark.parametrize("closed", ["..", ".", "lib/*/site-packages", "lib/*/*/thing/kernel.so"])
def test_an_environment_that_users_cannot_read_is_warned_of(site, closed):
    env = Environment(site, "apps/env")
    path = (next(env.prefix.glob(closed)) if "*" in closed else env.prefix / closed).resolve()
    path.chmod(0o700)
    warning = env.publish().stderr.splitlines()[0]
    assert f"other users cannot read {path}," in warning
    site.run("sh", "-ec", warning.split("To let them: ")[1])
    assert "warning" not in env.publish().stderr


def test_doctor_follows_a_link_into_a_closed_directory(site):
    open_to_all(site.home)
    env = Environment(site, "apps/env")
    env.publish()
    (site.home / "vault").mkdir(0o700)
    env.prefix.symlink_to(env.prefix.rename(site.home / "vault/env"))
    (finding,) = [one for one in site.findings() if one["id"] == "unreadable"]
    assert f"chmod go+x {site.home}/vault " in str(finding)


@pytest.mark.parametrize("mebibytes", [3, 6, 9])
def test_an_import_that_fills_the_disk_leaves_no_files(site, base, mebibytes):
    """The disk fills as the wheel is copied, as it is unpacked, and as it is published."""
    files = {"thing/__init__.py": "", "thing/weights": os.urandom(4 << 20)}
    wheel = make_wheel(site.home / "big.whl", files)
    (site.home / "proof.py").write_text("import thing")
    script = f"""mkdir "$TFHPC_SITE"; mount -t tmpfs -o size={mebibytes}m none "$TFHPC_SITE"
        import() {{ tfhpc import {wheel} --base {base} --proof proof.py >&2; }}
        import && exit 9
        find "$TFHPC_SITE/builds" -type f -size +0
        mount -o remount,size=100m "$TFHPC_SITE"; import"""
    done = site.run(*UNSHARE_MOUNTS, "bash", "-ec", script)
    assert "No space left" in done.stderr and done.stdout == ""

"""What a start of Python reads, and what it says of a site that has changed under it."""

import json
import os
import random
import shutil

import pytest

from helpers import LAUNCHER, need, run
from large_site import grow
from module_tools import write_modules
from sites import Site
from test_commands import environment_with, with_package_file

SHOW = "python -c 'import thing; print(thing.__file__)'"


@pytest.fixture(scope="module")
def pristine(tmp_path_factory, base):
    site = Site(tmp_path_factory.mktemp("starts"))
    site.write("packages/thing.toml", 'modules.conflicts = ["Thing"]')
    site.import_kernel(base, "x86-64")
    site.import_kernel(base, "x86-64", "thing", "2.0")
    grow(site.root, 10)
    site.tfhpc("modules")
    run("cp", "-a", site.home, site.home.with_name("starts-copy"))
    return site.home


@pytest.fixture
def served(pristine):
    """A copy of a site with thing/1.0, thing/2.0 and some fake versions."""
    shutil.rmtree(pristine)
    run("cp", "-a", pristine.with_name("starts-copy"), pristine)
    return Site(pristine)


def change_index(site, change):
    """As an earlier release would, which knows nothing of the index's parts."""
    index = json.loads((site.root / "index.json").read_text())
    change(index)
    site.write("index.json", json.dumps(index, indent=2) + "\n")


def chosen(site, name, **env):
    done = site.run(LAUNCHER, "--module", name, "--print", env=env, status=None)
    return done.stdout and json.loads(done.stdout)["builds"], done.stderr


def test_no_way_to_start_reads_the_whole_index(served, base):
    need(shutil.which("strace"), "strace")
    served.tfhpc("modules")
    trace = "strace -Af -o trace -y -e read,pread64"
    starts = ["python -c pass", f"{base}/bin/python -c pass", "tfhpc-run --module thing/2.x true"]
    script = f"{trace} tfhpc-run true; ml thing; " + "; ".join(f"{trace} {one}" for one in starts)
    served.shell(script)
    assert "index.json" not in (served.home / "trace").read_text()
    (served.root / "runtime/index.parts").unlink()
    served.shell(script)
    assert "index.json" in (served.home / "trace").read_text()


def test_the_parts_and_the_whole_index_agree_on_every_name(served):
    served.tfhpc("remove", "thing/1.0.1-sse4")
    served.tfhpc("remove", "thing/1.0.2")
    names = ["thing", "thing/1.x", "thing/2.x-sse2", "thing/1.0.1", "thing/1.0.1-sse4", "thing/3"]
    names += ["thing/1.0.2", " settings", "thing/1.0\t", "/", ""]

    def answers():
        return [
            (done.returncode, done.stdout, done.stderr)
            for name in names
            for env in ({}, {"TFHPC_AS_OF": "0"})
            for done in [served.run(LAUNCHER, "--module", name, "env", env=env, status=None)]
        ]

    with_parts = answers()
    (served.root / "runtime/index.parts").unlink()
    assert answers() == with_parts and {status for status, *_ in with_parts} == {0, 125}


def test_stale_parts_are_passed_over_even_if_the_size_and_time_are_the_same(served):
    served.tfhpc("modules")
    index = served.root / "index.json"
    before = index.stat()
    change_index(served, lambda index: index["series"][0].update(version="2.0"))
    os.utime(index, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (index.stat().st_size, index.stat().st_ino) == (before.st_size, before.st_ino)
    assert chosen(served, "thing") == (["thing/2.0-sse2"], "")


def test_damaged_parts_change_no_answer(served):
    file = served.root / "runtime/index.parts"
    whole, chance = file.read_bytes(), random.Random(1)
    damaged = [b"", whole.replace(b"1.0-sse2/", b"2.0-sse2/"), whole.replace(b'"1.0"', b'"2.0"')]
    damaged.append(whole.replace(b"\nthing\t", b"\nx\t").replace(b"\nthing/2.x\t", b"\nthing\t"))
    for at in chance.choices(range(whole.index(b"{")), k=40):
        damaged += [whole[:at], whole[:at] + bytes([chance.choice(b"09 \n\t")]) + whole[at:][1:]]
    for text in damaged:
        file.write_bytes(text)
        assert chosen(served, "thing") == (["thing/1.0-sse2"], "")


def test_run_gives_notice_of_an_end_date_once(served):
    served.tfhpc("remove", "thing/2.0", "--on", "2099-03-31")
    notice = "thing/2.0 will be removed on 2099-03-31. Use thing/1.0 instead.\n"
    twice = [LAUNCHER, "--module", "thing/2.x"] * 2
    assert served.run(*twice, "python", "-c", "import thing").stderr == notice
    assert served.run(*twice, "true", env={"SLURM_PROCID": "1"}).stderr == ""
    assert chosen(served, "thing/1.0")[1] == ""


@pytest.mark.parametrize("name", ["thing/2.0", "thing/2.0-sse2", "thing/2.x"])
def test_a_job_that_was_queued_before_a_removal_can_name_the_module(served, name):
    served.tfhpc("remove", "thing/2.0")
    change_index(served, lambda index: [one.update(next_job=100) for one in index["retired"]])
    served.tfhpc("modules")
    for env in ({"SLURM_JOB_ID": "99"}, {"SLURM_JOB_ID": "101", "SLURM_ARRAY_JOB_ID": "99"}):
        done = served.tfhpc("run", "--module", name, "sh", "-c", SHOW, env=env)
        assert "/2.0-sse2/" in done.stdout
    env = {"SLURM_JOB_ID": "99", "TFHPC_MODULES": f"{name}@{served.root}"}
    served.write("packages/thing.toml", 'conda.name = "thing"')
    done = served.tfhpc("run", "--module", name, "tfhpc", "which", "--json", env=env)
    assert json.loads(done.stdout)["build"] == "thing/2.0-sse2"
    for env in ({}, {"SLURM_JOB_ID": "100"}):
        builds, said = chosen(served, name, **env)
        assert not builds and "Use thing/1.0 instead" in said


def assert_run_does_as_load(site, name, outcomes):
    """Each of `outcomes` is some variables, and what is printed with them."""
    for env, printed in outcomes:
        prefix = "".join(f"export {variable}={value}; " for variable, value in env.items())
        for start in (f"ml {name} && ", f"tfhpc run --module {name} "):
            done = site.shell(prefix + start + SHOW, status=None)
            assert printed in " ".join((done.stdout + done.stderr).split()), (env, start)
            assert bool(done.stdout) == (done.returncode == 0) == ("-sse2/" in printed)


def test_without_slurms_ids_any_job_can_name_a_removed_module(served):
    served.tfhpc("remove", "thing/2.0")
    # TFHPC_AS_OF is what another module leaves, if it is loaded before or after the removal.
    outcomes = [({"PBS_JOBID": "7.server"}, "/2.0-sse2/"), ({"TFHPC_AS_OF": 0}, "Use thing/1.0")]
    outcomes.append(({"LSB_JOBID": 7, "TFHPC_AS_OF": 2**40}, "/2.0-sse2/"))
    assert_run_does_as_load(served, "thing/2.0", outcomes)


def test_after_its_end_date_only_jobs_get_a_module(served):
    served.tfhpc("remove", "thing/2.0", "--on", "2099-03-31")
    for file in (served.root / "index.json", served.root / "modulefiles/thing/2.0.lua"):
        file.write_text(file.read_text().replace("2099-", "2019-"))
    outcomes = [({}, "thing/2.0 was removed on 2019-03-31"), ({"SLURM_JOB_ID": 7}, "/2.0-sse2/")]
    assert_run_does_as_load(served, "thing/2.0", outcomes)


def test_a_shell_that_has_a_module_keeps_it_after_its_removal(served):
    script = f"ml thing/2.0; tfhpc remove thing/2.0 >&2; {SHOW}"
    script += f"; tfhpc run --module thing/2.0 {SHOW}"
    assert served.shell(script).stdout.count("/2.0-sse2/") == 2


def test_another_stacks_module_that_is_loaded_later_is_refused_or_caught(served, base, tool):
    theirs = {"Thing/2.13.0": f"prepend-path PATH {base}/bin", "Things/1": ""}
    served.use_modules(tool).env["MODULEPATH"] = write_modules(served.home / "other", theirs)
    assert served.shell("module load thing Things; python -c pass").stderr == ""
    child = "-c 'import os; os.system(\"python -c pass\")'"
    for python in ("python", "tfhpc-run python", "$TFHPC_SITE/runtime/commands/thing/1.0/python"):
        done = served.shell(f"module load thing; module load Thing; {python} {child}", status=None)
        if tool == "lmod":
            assert done.stderr.count("thing/1.0 and Thing/2.13.0 are both loaded") == 1
        else:
            assert done.returncode != 0 and "conflict" in done.stderr.lower()


def test_an_imported_environment_that_changes_is_told_of_and_one_that_moves_is_an_error(site):
    prefix = environment_with(site.home / "env", "x86-64")
    (packages,) = prefix.glob("lib/*/site-packages")
    os.utime(packages, (0, 0))
    with_package_file(site).tfhpc("import", prefix, "--package", "net")
    assert site.shell("ml net; python -c 'import net'").stderr == ""
    (packages / "more").mkdir()
    assert site.shell("ml net; python -c pass").stderr == ""
    assert "`tfhpc prove net/1.0`" in site.shell("ml net; python -c 'import net'").stderr
    site.tfhpc("prove", "net/1.0")
    assert site.shell("ml net; python -c 'import net'").stderr == ""

    prefix.rename(site.home / "moved")
    site.tfhpc("modules")
    for command in ("python", "python3", "net-board", "tfhpc-run python3"):
        assert "is gone from" in site.shell(f"ml net; {command} -V", status=125).stderr
    assert "is gone from" in site.shell("ml net; /usr/bin/python3 -c 'import net'", status=1).stderr


def test_a_colon_that_an_earlier_release_let_in_is_an_error(served, base):
    (served.home / "a:b").symlink_to(base)
    index = (served.root / "index.json").read_text()
    served.write("index.json", index.replace(str(base), f"{served.home}/a:b"))
    served.tfhpc("modules")
    for script in ("ml thing; python -V", "tfhpc run --module thing python -V"):
        assert "has a colon" in served.shell(script, status=125).stderr

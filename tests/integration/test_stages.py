"""A version's life, as its users meet it in `module`: staged, released, deprecated and removed."""

import datetime
import json
import shutil

import pytest

from helpers import AVX2, SSE4, run
from sites import Site

SHOW = "python -c 'import thing; print(thing.__file__.split(\"/\")[-5])'"
SOON = str(datetime.date.today() + datetime.timedelta(days=40))


@pytest.fixture(scope="module")
def three_versions(tmp_path_factory, base):
    site = Site(tmp_path_factory.mktemp("stages"))
    site.import_kernel(base, "x86-64", "thing", "1.0.1")
    site.import_kernel(base, "haswell", "thing", "1.0.1")
    site.import_kernel(base, "x86-64", "thing", "2.0")
    site.import_kernel(base, "x86-64", "thing", "2.1", "--hidden")
    site.add_node("old", SSE4, ["batch"])
    site.add_node("new", AVX2, ["batch", "fast"])
    site.tfhpc("modules")
    copy = site.home.with_name("stages-copy")
    run("cp", "-a", site.home, copy)
    return site.home, copy


@pytest.fixture
def site(three_versions):
    """thing/1.0.1, the default, has two builds. 2.0 is released, and 2.1 is hidden."""
    home, copy = three_versions
    shutil.rmtree(home)
    run("cp", "-a", copy, home)
    return Site(home)


@pytest.fixture
def users(site, tool):
    return site.use_modules(tool)


def loaded(site, *names, **options):
    script = "".join(f"(module load {name}; echo $LOADEDMODULES)\n" for name in names)
    return site.shell(script, **options).stdout.split()


def refusal(site, name, **options):
    return " ".join(site.shell(f"module load {name}", status=1, **options).stderr.split())


def edit_index(site, change):
    index = json.loads((site.root / "index.json").read_text())
    change(index)
    site.write("index.json", json.dumps(index))


def logged(site):
    return (site.root / "changes.log").read_text()


def test_a_hidden_version_loads_only_by_its_full_name_until_it_is_promoted(users):
    assert "2.1" not in users.shell("module avail thing 2>&1 | grep -v /modulefiles").stdout
    assert loaded(users, "thing", "thing/2.x", "thing/2.1") == [
        "thing/1.0.1",
        "thing/2.0",
        "thing/2.1",
    ]
    if users.module_tool == "lmod":
        assert loaded(users, "thing/2") == ["thing/2.0"]
    said = users.tfhpc("promote", "thing/2.1").stdout
    assert "Released thing/2.1" in said and "stays thing/1.0.1" in said
    assert "thing/2.x is now thing/2.1. It was thing/2.0" in said
    assert loaded(users, "thing", "thing/2.x") == ["thing/1.0.1", "thing/2.1"]
    assert "thing/2.1" in users.shell("module --terse avail").stderr


def test_a_deprecated_version_says_when_it_goes_and_then_loads_only_in_jobs(users):
    users.tfhpc("remove", "thing/2.0", "--on", SOON)
    done = users.shell(f"module load thing/2.x; {SHOW}; module unload thing")
    assert done.stdout == "2.0-sse2\n"
    notice = f"thing/2.0 will be removed on {SOON}. Use thing/1.0.1 instead."
    assert " ".join(done.stderr.split()) == notice
    assert SOON in users.shell("module help thing/2.0").stderr

    # The day comes, and no command of tfhpc has run since.
    for file in users.root.glob("modulefiles/thing/2.0*"):
        file.write_text(file.read_text().replace(SOON, "2020-01-01"))
    assert "was removed on 2020-01-01. Use thing/1.0.1" in refusal(users, "thing/2.0")
    assert loaded(users, "thing/2.0", env={"SLURM_JOB_ID": "7"}) == ["thing/2.0"]


def test_the_successor_is_of_the_same_series_if_there_is_one(site):
    site.tfhpc("promote", "thing/2.1")
    assert site.json("remove", "thing/2.1", "--dry-run")["successor"] == "thing/2.0"


def test_removing_the_default_gives_nobody_another_version(users):
    done = users.tfhpc("remove", "thing/1.0.1")
    assert "nor the default" in done.stderr and "promote thing/2.0 --default" in done.stderr
    assert "thing/1.0.1 has been removed. Use thing/2.0 instead" in refusal(users, "thing")
    assert "1.0" not in users.shell("module avail thing 2>&1 | grep -v /modulefiles").stdout
    # Other schedulers than Slurm do not tell a job's age, so all their jobs keep the files.
    for name in ("thing", "thing/1.x", "thing/1.0", "thing/1.0.1"):
        done = users.shell(f"module load {name}; {SHOW}", env={"JOB_ID": "7"})
        assert done.stdout == "1.0.1-avx2\n"

    users.write("site.toml", 'build.grace = "1s"')
    edit_index(users, lambda index: [one.update(since=5) for one in index["retired"]])
    assert users.json("modules")["changed"] and not list(users.root.glob("builds/thing/1.0*/1"))
    assert "thing has no default, since thing/1.0.1" in refusal(users, "thing")
    users.tfhpc("promote", "thing/2.0", "--default")
    assert loaded(users, "thing") == ["thing/2.0"]


def test_help_tells_what_a_module_has_and_where_it_runs(users):
    said = " ".join(users.shell("module help thing/1.0.1-avx2").stderr.split())
    assert "Load it: module load thing/1.0.1-avx2 Python: 3." in said
    assert "Runs on: fast and part of batch" in said and "Packages: thing 1.0.1" in said
    assert "GPUs: none" in said


def test_the_default_comes_back_to_a_version_that_is_imported_again(site, base):
    site.tfhpc("remove", "thing/1.0.1")
    site.import_kernel(base, "x86-64", "thing", "1.0.1")
    assert loaded(site, "thing") == ["thing/1.0.1"]
    moved = site.json("promote", "thing/2.0", "--default")["moved"]
    assert [(one["name"], one["from"], one["to"]) for one in moved] == [
        ("thing", "thing/1.0.1", "thing/2.0")
    ]
    assert "moved thing from thing/1.0.1 to thing/2.0" in logged(site)
    assert not site.json("promote", "thing/2.0", "--default")["changed"]


def test_a_dry_run_names_what_would_go_and_changes_nothing(site):
    before = logged(site), (site.root / "index.json").read_text()
    plan = site.json("remove", "thing/1.0.1-sse2", "--dry-run")
    assert plan["names"] == ["thing/1.0.1-sse2", "thing/1.x-sse2"] and not plan["changed"]
    assert (plan["lost_nodes"], plan["moved_nodes"], plan["jobs"]) == (["old"], [], None)
    assert "new" in site.json("remove", "thing/1.x-avx2", "--dry-run")["moved_nodes"]
    said = site.tfhpc("remove", "thing/1.0.1", "--dry-run").stdout
    assert "thing, thing/1.0.1, thing/1.0.1-avx2" in said and "old" in said
    assert (logged(site), (site.root / "index.json").read_text()) == before


@pytest.mark.parametrize("when", [[], ["--on", SOON]])
@pytest.mark.parametrize("module", ["thing/1.0.1", "thing/1.0.1-avx2", "thing/2.1"])
def test_the_printed_command_undoes_a_removal(site, module, when):
    def state():
        index = json.loads((site.root / "index.json").read_text())
        states = [(one["build"], one["state"]) for one in site.json("status")["builds"]]
        return sorted(map(json.dumps, index["builds"])), index["series"], sorted(states)

    before = state()
    undo = site.tfhpc("remove", module, *when).stdout.split("To undo that: ")[1]
    assert state() != before
    assert not site.json("remove", module, *when)["changed"]
    site.run("sh", "-c", undo)
    assert state() == before


def test_an_environment_can_be_brought_back_while_it_lasts(site, tmp_path):
    run("/usr/bin/python3", "-m", "venv", "--without-pip", tmp_path / "env")
    (packages,) = tmp_path.glob("env/lib/*/site-packages")
    (packages / "other.py").write_text("")
    (packages / "other-3.0.dist-info").mkdir()
    (packages / "other-3.0.dist-info/METADATA").write_text("Name: other\nVersion: 3.0\n")
    (site.home / "other.py.proof").write_text("import other\n")
    tmp_path.chmod(0o755)
    site.tfhpc("import", tmp_path / "env", "--package", "other", "--proof", "other.py.proof")
    site.tfhpc("remove", "other/3.0")
    assert "Restored other/3.0-" in site.tfhpc("promote", "other/3.0").stdout
    (build,) = [one for one in site.json("status")["builds"] if one["build"].startswith("other")]
    assert build["state"] == "published" and build["proofs"]
    site.tfhpc("remove", "other/3.0")
    shutil.rmtree(tmp_path / "env")
    assert "cannot be brought back" in site.tfhpc("promote", "other/3.0", status=1).stderr


def test_a_version_goes_at_the_first_change_after_its_end_date(site):
    site.tfhpc("remove", "thing/2.0", "--on", SOON)
    assert not site.json("modules")["changed"]
    edit_index(
        site,
        lambda index: [b.update(ends_on="2020-01-01") for b in index["builds"] if "ends_on" in b],
    )
    assert site.json("modules")["changed"] and "thing/2.0-sse2" not in site.published()
    assert not site.json("remove", "thing/2.0", "--on", "2020-01-01")["changed"]
    site.tfhpc("promote", "thing/2.0")
    assert loaded(site, "thing/2.x") == ["thing/2.0"]


@pytest.mark.parametrize(
    "command, words",
    [
        ("remove thing", "neither one build nor one version"),
        ("remove thing/2.x", "Name the version, thing/2.0"),
        ("remove thing/2.2", "there is no build or version"),
        ("remove thing/2.0 --on 31.12.2099", "is not a day"),
        ("remove thing/2.0 --on 2099-02-30", "is not a day"),
        ("remove thing/2.0 --on 2020-01-01", "has passed"),
        ("promote thing/1.0.1 --hidden", "is the default"),
        ("promote thing/2.1 --default --keep-current", "does not go with"),
    ],
)
def test_a_doubtful_change_is_refused(site, command, words):
    before = logged(site)
    assert words in site.tfhpc(*command.split(), status=2).stderr and logged(site) == before

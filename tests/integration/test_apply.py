"""`tfhpc apply` with imports and recipes: stages, names, ends, failures, mistakes and --adopt."""

import json
import random
import shutil
import time
from pathlib import Path

import pytest

from declarations import actions, assert_settled, declare, snapshot
from helpers import SSE4
from machines import in_mount_namespace
from sites import Site
from wheels import kernel_wheel, make_wheel


@pytest.fixture
def thing(site, base):
    """Makes a wheel in the site, and gives the table that imports it."""
    site.write("proof.py", "import thing\n")

    def table(version, code="", **more):
        files = {"thing/__init__.py": f"VERSION = '{version}'\n{code}"}
        wheel = site.root / f"thing-{version}.whl"
        if code or not wheel.exists():
            make_wheel(wheel, files, version=version)
        return {"import": wheel.name, "base": str(base), "proof": "proof.py", **more}

    return table


def loaded(site, module="thing"):
    show = "import thing; print(thing.VERSION)"
    return site.tfhpc("run", "--module", module, "python", "-c", show).stdout.strip()


def edition(site, module):
    show = f"from {module.split('/')[0]} import EDITION; print(EDITION)"
    return site.shell(f"module load {module}; python -c '{show}'").stdout.strip()


def test_a_version_is_staged_released_rolled_back_and_ended(site, thing):
    declare(site, thing("1.0", default=True), thing("1.1", stage="hidden"))
    before = snapshot(site)
    plan = site.json("apply", "--dry-run")
    assert not plan["changed"] and snapshot(site) == before
    made = ["import thing/1.0-sse2", "import thing/1.1-sse2", "lock"]
    assert actions(plan) == actions(site.json("apply")) == made
    assert (loaded(site), loaded(site, "thing/1.1")) == ("1.0", "1.1")
    assert "thing/1.1" not in site.shell("module -t avail 2>&1").stdout
    assert_settled(site)

    def step(*tables):
        declare(site, *tables)
        plan, done = site.json("apply", "--dry-run"), site.json("apply")
        assert done["changed"] and plan["changes"] == done["changes"]
        assert_settled(site)
        return actions(done)

    assert step(thing("1.0"), thing("1.1")) == ["release thing/1.1"] and loaded(site) == "1.0"
    moves = ["current thing/1.1", "default thing/1.1"]
    ending = thing("1.0", remove_on="2999-01-01")
    assert step(ending, thing("1.1", default=True)) == [*moves, "deprecate thing/1.0"]
    assert loaded(site) == "1.1" and "2999-01-01" in site.shell("module load thing/1.0").stderr
    assert step(thing("1.0", default=True), thing("1.1", stage="hidden")) == [
        *("current thing/1.0", "default thing/1.0", "keep thing/1.0", "hide thing/1.1")
    ]
    assert loaded(site) == "1.0"
    assert step(thing("1.0"), thing("1.1", remove_on="2001-01-01")) == ["remove thing/1.1"]
    assert site.published() == ["thing/1.0-sse2"]
    assert step(thing("1.0"), thing("1.1")) == ["restore thing/1.1-sse2"]
    assert (loaded(site), loaded(site, "thing/1.1")) == ("1.0", "1.1")


def test_an_end_date_that_comes_removes_its_version_unless_it_is_put_off(site, thing):
    declare(site, thing("1.0"), *(thing(one, remove_on="2999-01-01") for one in ("2.0", "3.0")))
    site.tfhpc("apply")
    for index in (site.root / "index.json", site.root / "site.toml"):
        index.write_text(index.read_text().replace('"2999-01-01"', '"2001-01-01"'))
    text = (site.root / "site.toml").read_text()
    site.write("site.toml", text.replace('"2001-01-01"', "2998-01-01", 1))
    assert actions(site.json("apply")) == [
        *("remove thing/2.0", "remove thing/3.0", "restore thing/2.0-sse2", "deprecate thing/2.0")
    ]
    assert site.published() == ["thing/1.0-sse2", "thing/2.0-sse2"]
    assert_settled(site)


def test_any_declaration_is_reached_from_any_other_in_one_run(site, thing):
    chance = random.Random(18)
    versions = ["1.0", "1.1", "2.0"]
    for _ in range(8):
        default = chance.choice(versions)
        extras = [{}, {"stage": "hidden"}, {"remove_on": "2999-01-01"}, {"remove_on": "2001-01-01"}]
        wanted = {version: chance.choice(extras) for version in versions}
        wanted[default] = {"default": True, **chance.choice(extras[::2])}
        declare(site, *(thing(one, **wanted[one]) for one in chance.sample(versions, 3)))
        site.tfhpc("apply")
        builds = json.loads((site.root / "index.json").read_text())["builds"]
        stages = {one["version"]: (one.get("hidden", False), one.get("ends_on")) for one in builds}
        assert stages == {
            version: ("stage" in keys, keys.get("remove_on"))
            for version, keys in wanted.items()
            if keys.get("remove_on") != "2001-01-01"
        }
        assert loaded(site) == default and not site.json("apply")["changed"]


def test_what_is_not_declared_stays_until_it_is_pruned(site, thing, base):
    site.import_kernel(base, "x86-64", "other")
    declare(site)
    assert "would remove everything" in site.tfhpc("apply", "--prune", status=2).stderr
    declare(site, thing("1.0"))
    assert site.json("apply")["undeclared"] == ["other/1.0"]
    assert "not declared: other/1.0" in site.tfhpc("apply").stdout
    assert actions(site.json("apply", "--prune", "--dry-run")) == ["remove other/1.0"]
    assert len(site.published()) == 2
    assert actions(site.json("apply", "--prune")) == ["remove other/1.0"]
    assert site.published() == ["thing/1.0-sse2"]
    declare(site, thing("1.0"), start='build.grace = "1s"')
    time.sleep(1.1)
    assert actions(site.json("apply")) == ["free other/1.0-sse2"]
    assert not list(site.root.glob("builds/other/*/*/lib"))


def test_a_failure_stops_no_other_table_moves_no_name_and_prunes_nothing(site, thing):
    declare(site, thing("1.0"))
    site.tfhpc("apply")
    missing = {"import": "nowhere.whl"}
    declare(site, missing, thing("1.1", "1 / 0", default=True), thing("2.0"))
    done = site.tfhpc("apply", "--prune", "--json", status=1)
    answer = json.loads(done.stdout)
    assert answer["changed"] and [one["module"] for one in answer["failed"]] == [None, "thing/1.1"]
    assert "site.toml:3: " in done.stderr and "nowhere.whl does not exist" in done.stderr
    assert "ZeroDivisionError" in done.stderr and answer["undeclared"] == ["thing/1.0"]
    assert site.published() == ["thing/1.0-sse2", "thing/2.0-sse2"] and loaded(site) == "1.0"
    declare(site, thing("1.1", "pass", default=True), thing("2.0"))
    site.tfhpc("apply", "--prune")
    assert site.published() == ["thing/1.1-sse2", "thing/2.0-sse2"] and loaded(site) == "1.1"
    (site.root / "thing-1.1.whl").unlink()
    assert_settled(site)


def test_a_recipe_is_built_for_what_is_new_and_again_when_it_changes(site, base):
    declare(site, {"recipe": site.tiny_recipe(base), "targets": ["sse2"]})
    site.tfhpc("apply")
    declare(site, {"recipe": "tiny", "targets": ["sse2", "sse4"]})
    assert actions(site.json("apply", "--dry-run")) == ["build tiny/1.0-sse4"]
    assert actions(site.json("apply")) == ["build tiny/1.0-sse4"]
    assert_settled(site)
    declare(site, {"recipe": site.tiny_recipe(base, edition=1), "targets": ["sse4"]})
    answer = site.json("apply", "--no-wait")
    assert (answer["under_way"], answer["undeclared"]) == (["tiny/1.0-sse4"], ["tiny/1.0-sse2"])
    site.tfhpc("apply")
    assert edition(site, "tiny") == "1"
    assert_settled(site)


def test_a_run_that_waited_does_not_act_on_an_older_declaration(site, base, thing):
    edit = f'echo "# edited" >>"{site.root}/site.toml"'
    declare(site, thing("1.0"), {"recipe": site.tiny_recipe(base, edit), "targets": ["sse2"]})
    assert "site.toml has changed" in site.tfhpc("apply", status=1).stderr
    site.tfhpc("apply")
    assert len(list(site.root.glob("builds/*/*/*/build.json"))) == 2


GOOD = 'install = "tensorflow/2.19"\n'
MISTAKES = [
    ('instal = "tensorflow"', 3, "Did you mean 'install'?"),
    ('stage = "hidden"', 2, "install or recipe or import is needed"),
    (GOOD + 'recipe = "example-op"', 4, "cannot go with install"),
    ('install = "tensorflow-2.19"', 3, "Did you mean 'tensorflow/2.19'?"),
    ('recipe = "exampel-op"', 3, "Did you mean 'example-op'?"),
    (GOOD + 'base = "/x"', 4, "does not go with install"),
    (GOOD + "python = 3.10", 4, "Put it in quotes"),
    (GOOD + 'python = "3"', 4, "Write it like 3.11"),
    (GOOD + 'with = "pandas"', 4, "a list of text"),
    (GOOD + 'groups = ["avx3"]', 4, "avx2"),
    (GOOD + 'stage = "hiden"', 4, "Did you mean 'hidden'?"),
    (GOOD + 'remove_on = "31/03/2027"', 4, "like 2027-03-31"),
    (GOOD + 'default = "yes"', 4, "true or false"),
    (GOOD + 'stage = "hidden"\ndefault = true', 5, "Delete one of the two"),
    (GOOD + "[[serve]]\n" + GOOD, 5, "the same as an earlier table"),
    (GOOD + "[[serves]]", 4, "Did you mean [[serve]]?"),
    ("install = tensorflow/2.19", 3, "plain quotes"),
    (GOOD + "remove_on = 2027-02-30", 4, "day"),
    (GOOD + GOOD, 4, "redefine"),
]


@pytest.mark.parametrize("text, line, said", MISTAKES)
def test_a_mistake_is_named_with_its_line_and_stops_no_user(site, text, line, said):
    site.write("site.toml", f'\n[[serve]]\n{text}\n[jobs]\naccount = "physics"\n')
    done = site.tfhpc("apply", status=2)
    assert f"{site.root}/site.toml:{line}:" in done.stderr and said in done.stderr
    assert len(done.stderr.splitlines()) > 1 or "must be" in done.stderr
    assert [path.name for path in site.root.iterdir()] == ["site.toml"]
    script = site.tfhpc("jobgen", "--scheduler", "slurm", "--module", "none", "true").stdout
    assert "--account=physics" in script


def test_tables_that_contradict_each_other_are_refused(site, thing):
    for first, second, said in [
        (thing("1.0", default=True), thing("2.0", default=True), "thing has one default"),
        (thing("1.0", default=True), thing("1.1", current=True), "thing/1.x stands for one"),
        (thing("1.0", stage="hidden"), thing("1.0", isa="sse4"), "A version has one stage"),
    ]:
        declare(site, first, second)
        assert said in site.tfhpc("apply", status=2).stderr and site.published() == []
    declare(site, thing("1.0"), thing("1.0", isa="sse2"))
    assert "another table gives thing/1.0-sse2 too" in site.tfhpc("apply", status=1).stderr
    assert not site.json("apply", status=1)["changed"]


def test_a_site_declares_itself_and_a_second_one_serves_the_same(site, base):
    site.add_node("old", SSE4)
    site.import_kernel(base, "x86-64", "thing", "1.0")
    site.import_kernel(base, "x86-64", "thing", "1.1", "--suffix", "mine")
    site.import_kernel(base, "x86-64", "thing", "2.0", "--hidden")
    site.tfhpc("build", site.tiny_recipe(base), "--target", "sse4")
    site.tfhpc("promote", "thing/1.1-mine")
    site.tfhpc("remove", "thing/1.0", "--on", "2999-01-01")
    kernel_wheel(site.home, "x86-64", "thing", "2.0", edition=1)  # no longer what is served

    checkout = site.home / "git"
    checkout.mkdir()
    comments = b"# Ask Ana before a change.\r\n[build]\r\ngrace = '60d'  # our longest job"
    (checkout / "site.toml").write_bytes(comments)
    (checkout / "site.toml").chmod(0o640)
    (site.root / "site.toml").symlink_to(checkout / "site.toml")
    before = snapshot(site)
    tables = site.tfhpc("apply", "--adopt", "--dry-run").stdout
    assert snapshot(site) == before and tables.count("[[serve]]") == 4
    assert site.json("apply", "--adopt")["changed"]
    added = ("\n\n" + tables).replace("\n", "\r\n").encode()
    assert (checkout / "site.toml").read_bytes() == comments + added
    assert (checkout / "site.toml").stat().st_mode & 0o777 == 0o640
    assert_settled(site, "--prune")
    assert not site.json("apply", "--adopt")["changed"]

    second = Site(site.home, "second")
    shutil.copytree(checkout, second.root)
    for folder in ("imports", "recipes"):
        shutil.copytree(site.root / folder, second.root / folder)
    assert "lock" not in actions(second.json("apply"))
    assert second.published() == site.published()
    show = "module -t avail 2>&1 | grep -v ^/; module load thing thing/1.0 thing/2.0 2>&1"
    assert second.shell(show).stdout == site.shell(show).stdout
    assert edition(second, "thing/2.0") == "0"


def test_an_earlier_releases_proof_is_not_taken_for_the_sites_own(site, base):
    """It would be declared, and so be run for ever in place of each newer one."""
    line = "Runs a matrix product, a convolution and a training step, and compares each with numpy."
    for version, heading in [("1.0", line), ("2.0", "Our own.")]:
        (site.home / "proof.py").write_text(f'"""{heading}\n"""\nimport tensorflow\n')
        wheel = kernel_wheel(site.home, "x86-64", "tensorflow", version)
        site.tfhpc("import", wheel, "--base", base, "--proof", "proof.py")
    tables = site.tfhpc("apply", "--adopt", "--dry-run").stdout.split("[[serve]]")[1:]
    assert [("tensorflow-1.0" in table, "proof =" in table) for table in tables] == [
        (True, False),
        (False, True),
    ]


@pytest.mark.parametrize(
    "archive", sorted(Path(__file__).parent.glob("old_sites/*.tar.gz")), ids=lambda x: x.name
)
def test_a_site_of_an_earlier_release_declares_itself(site, archive):
    srv = site.home / "srv"
    srv.mkdir()
    site.run("tar", "--no-same-owner", "-xf", archive, "-C", srv)
    config = srv / "tfhpc/site.toml"
    # Its replaced build would otherwise be freed, from some day on.
    config.write_text(config.read_text().replace('"30d"', '"9000d"'))
    before = config.read_text()
    site.env["TFHPC_SITE"] = "/srv/tfhpc"
    mounted = in_mount_namespace('mount --bind "$1" /srv', srv)
    script = """/usr/bin/python3 -m venv --without-pip /srv/base
        tfhpc apply --adopt >&2; tfhpc apply --prune"""
    index = (srv / "tfhpc/index.json").read_bytes()
    assert site.run(*mounted, "bash", "-ec", script).stdout.startswith("Nothing to change")
    assert config.read_text().startswith(before) and config.read_text().count("[[serve]]") == 3
    assert (srv / "tfhpc/index.json").read_bytes() == index
    again = """mkdir /srv/two; cp -r /srv/tfhpc/{site.*,imports,recipes} /srv/two
        tfhpc --site /srv/two apply"""
    site.run(*mounted, "bash", "-ec", again)
    assert Site(srv, "two").published() == Site(srv, "tfhpc").published()

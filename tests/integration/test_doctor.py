"""doctor on sites that are broken on purpose. Each finding's own command must mend it."""

import json

import pytest

from helpers import ROOT, SSE4, open_to_all
from large_site import grow
from sites import Site
from wheels import kernel_wheel

ATTEMPT = "builds/tiny/1.0-sse4/1"


@pytest.fixture
def site(awkward_site, base):
    open_to_all(awkward_site.home)
    awkward_site.tfhpc("build", awkward_site.tiny_recipe(base), "--target", "sse4")
    return awkward_site


def mend(site, *expected):
    """Runs the first command that doctor gives, until it has no more."""
    found = site.findings()
    assert {one["id"] for one in found} == set(expected)
    for _ in found:
        site.run("sh", "-ec", (site.findings() or [{"command": ":"}])[0]["command"])
    assert site.findings() == []
    assert site.shell("ml tiny; python -c 'import tiny; print(tiny.EDITION)'").stdout == "0\n"


@pytest.mark.parametrize(
    "harm, findings",
    [
        (":", ""),
        ("rm -r modulefiles", "stale"),
        ("rm runtime/bin/tfhpc-run", "stale"),
        ("echo threads.inter = 3 >site.toml", "stale"),
        ("echo { >index.json", "damaged-record"),
        ("rm index.json", "damaged-record"),
        ("rm index.json runtime/index.json", "not-served"),
        ("truncate -s 40 nodes/*.json", "damaged-record"),
        (f"truncate -s 40 {ATTEMPT}/build.json", "damaged-record"),
        (f"rm {ATTEMPT}/lib/tiny/kernel.so", "damaged-build"),
        (f"truncate -s 40 {ATTEMPT}/lib/tiny/kernel.so", "damaged-build"),
        ("rm -r builds", "damaged-build"),
        ("chmod 600 index.json", "unreadable"),
        ("chmod -R go= builds", "unreadable"),
        ("chmod -R a+w builds modulefiles", "writable"),
    ],
)
def test_the_command_of_each_finding_mends_it(site, harm, findings):
    site.run("sh", "-ec", f'cd "$TFHPC_SITE"; {harm}')
    mend(site, *findings.split())


def test_an_unproved_import_and_a_failed_build_are_made_good(site, base):
    site.tiny_recipe(base, before=f"ls {site.home}/fixed")
    site.tfhpc("build", "tiny", "--target", "sse4", status=1)
    (site.home / "fixed").touch()
    mend(site, "failed-build")

    site.tfhpc("import", kernel_wheel(site.home, "x86-64"), "--base", base, "--unproved")
    (finding,) = site.findings()
    assert finding["id"] == "unproved"
    (site.home / "SCRIPT").write_text("import thing\n")
    mend(site, "unproved")


def test_a_node_with_no_build_gets_one(site, base):
    site.tfhpc("build", "tiny", "--target", "avx")
    site.tfhpc("remove", "tiny/1.0-sse4")
    site.add_node("old", SSE4)
    (finding,) = site.findings()
    assert (finding["module"], finding["nodes"]) == ("tiny/1.0", ["old"])
    assert finding["command"] == "tfhpc build tiny --target sse4"
    mend(site, "no-build")


def notes(site, kind):
    return [one for one in site.json("doctor", status=None)["findings"] if one["id"] == kind]


def edit_index(site, change):
    """Stands for the passing of time."""
    for file in (site.root / "index.json", site.root / "runtime/index.json"):
        index = json.loads(file.read_text())
        change(index)
        file.write_text(json.dumps(index))


def test_a_node_that_nothing_can_serve_is_one_problem_until_it_is_excluded(tmp_path, base):
    open_to_all(tmp_path)
    site = Site(tmp_path)
    for version in ("1.10.0", "1.12.0", "2.4.0"):
        site.import_kernel(base, "sandybridge", "tensorflow", version)
    site.add_node("old1", SSE4)
    site.add_node("old2", "sse sse2")
    (finding,) = site.findings()
    assert (finding["module"], finding["nodes"]) == ("tensorflow/1.10.0", ["old1", "old2"])
    assert "groups.exclude" in finding["cause"] and finding["command"].endswith("site.toml")

    site.write("site.toml", 'groups.exclude = "old[1-2],olb3"')
    assert site.findings() == notes(site, "no-build") == []
    assert [one["nodes"] for one in notes(site, "excluded-unknown")] == [["olb3"]]
    script = site.tfhpc("build", site.tiny_recipe(base), "--dry-run").stdout
    assert "builds/tiny/1.0-avx" in script and "builds/tiny/1.0-sse" not in script


def test_hidden_and_deprecated_versions_are_no_problem_and_a_remedy_keeps_the_stage(site, base):
    site.add_node("old", SSE4)
    site.import_kernel(base, "sandybridge", "tensorflow", "2.0", "--hidden")
    site.import_kernel(base, "sandybridge", "tensorflow", "1.0")
    site.tfhpc("remove", "tensorflow/1.0", "--on", "2999-01-01")
    assert site.findings() == []
    assert [one["module"] for one in notes(site, "no-build")] == ["tensorflow/2.0"]

    site.tiny_recipe(base, before=f"ls {site.home}/fixed")
    site.write("recipes/next.toml", 'extends = "tiny"\nversion = "1.0"\nsuffix = "next"')
    site.tfhpc("build", "next", "--target", "sse4", "--hidden", status=1)
    assert [one["command"] for one in site.findings()] == [
        "tfhpc build next --target sse4 --hidden"
    ]
    (site.root / "recipes/next.toml").unlink()
    assert [one["command"] for one in site.findings()] == ["tfhpc remove tiny/1.0-next-sse4"]
    mend(site, "failed-build")


def test_a_removal_that_is_due_is_done_and_expired_files_are_freed(site, base):
    site.import_kernel(base, "x86-64")
    site.tfhpc("remove", "thing/1.0", "--on", "2999-01-01")
    edit_index(site, lambda index: index["builds"][-1].update(ends_on="2001-01-01"))
    assert [one["module"] for one in notes(site, "removal-due")] == ["thing/1.0-sse2"]
    mend(site, "removal-due", "stale")
    assert site.published() == ["tiny/1.0-sse4"] and notes(site, "expired-files") == []

    edit_index(site, lambda index: index["retired"][0].update(since=1))
    (note,) = notes(site, "expired-files")
    site.run("sh", "-ec", note["command"])
    assert notes(site, "expired-files") == [] and not list(site.root.glob("builds/thing/*/1"))


def test_an_imported_environment_that_has_changed_failed_or_moved_is_found(site):
    prefix = site.home / "env"
    site.run("/usr/bin/python3", "-m", "venv", "--without-pip", prefix)
    (packages,) = prefix.glob("lib/*/site-packages")
    (packages / "helper.py").write_text("")
    (site.home / "proof.py").write_text("import thing, helper")
    wheel = kernel_wheel(site.home, "x86-64")
    site.tfhpc("import", wheel, "--base", prefix, "--proof", "proof.py")

    (packages / "helper.py").write_text("HARMLESS = True")
    (finding,) = site.findings()
    assert "helper" in finding["cause"] and finding["module"] == "thing/1.0-sse2"
    mend(site, "base-changed")

    (packages / "helper.py").write_text("raise ImportError('spoilt')")
    site.tfhpc("prove", "thing", status=1)
    assert "spoilt" in notes(site, "withdrawn")[0]["cause"]
    (packages / "helper.py").write_text("")
    mend(site, "base-changed", "withdrawn")

    prefix.rename(site.home / "elsewhere")
    assert str(prefix) in notes(site, "damaged-build")[0]["cause"]
    site.run("sh", "-ec", notes(site, "damaged-build")[0]["command"])
    assert site.findings() == []


@pytest.mark.parametrize("harm", ["rmdir site", ":"])
def test_a_site_that_is_not_mounted_is_a_problem(tmp_path, harm):
    site = Site(tmp_path)
    site.run("sh", "-ec", f"mkdir site; {harm}")
    (finding,) = site.findings()
    assert finding["id"] == "no-site"
    site.run("sh", "-ec", finding["command"])
    assert site.findings() == []


def test_own_templates_that_are_the_other_tools_or_know_no_stages_are_noted(site):
    for shipped in ROOT.glob("modulefiles/*.tcl.mustache"):
        site.write(f"templates/{shipped.name}", shipped.read_text())
    for note in notes(site, "module-template"):
        site.run("sh", "-ec", note["command"])
    own = {file.name for file in site.root.glob("templates/*")}
    assert own == {file.name for file in ROOT.glob("modulefiles/*.mustache")}
    assert notes(site, "module-template") == notes(site, "old-template") == []

    site.write("templates/module.lua.mustache", 'setenv("OWN", {{module}})')
    site.write("templates/modulerc.lua.mustache", "-- no aliases")
    site.tfhpc("modules")
    module, modulerc = notes(site, "old-template")
    assert "tell users of an end date, or refuse a removed version" in module["cause"]
    assert "hide_version" in site.run("sh", "-c", modulerc["command"], status=1).stdout


def test_lmod_is_started_as_often_for_many_versions_as_for_one(site):
    starts = site.home / "starts"
    counter = site.home / "lmod"
    counter.write_text(f'#!/bin/sh\necho >>{starts}\nexec /usr/share/lmod/lmod/libexec/lmod "$@"')
    counter.chmod(0o755)
    counts = []
    for builds in (1, 30):
        grow(site.root, builds)
        site.tfhpc("modules", env={"LMOD_CMD": str(counter)})
        starts.write_text("")
        assert site.findings(env={"LMOD_CMD": str(counter)}) == []
        counts.append(len(starts.read_text()))
    assert counts[0] == counts[1] > 0


@pytest.mark.parametrize(
    "file, text, cause",
    [
        ("site.toml", "[jobs]\n\nacount = 'x'", "site.toml:3"),
        ("site.toml", "jobs.module = 'tyni'", "Did you mean 'tiny'?"),
        ("site.toml", "[[serve]]\ninstal = 'jax'", "site.toml:2"),
        ("recipes/own.toml", "extends = 'example-op'\nbase.python = 3.10", "own.toml:2"),
        ("templates/module.lua.mustache", "{{#open}}", "module.lua.mustache"),
    ],
)
def test_a_mistake_in_the_configuration_is_opened_in_the_editor(site, file, text, cause):
    site.write(file, text)
    assert cause in site.findings()[0]["cause"]
    site.env["EDITOR"] = "rm"
    mend(site, "configuration")


def test_a_missing_lmod_or_base_module_is_found(site, base):
    notes = site.json("doctor", env={"LMOD_CMD": "/nonexistent"})["findings"]
    assert [one["id"] for one in notes] == ["lmod"]
    site.write("templates/module.lua.mustache", 'depends_on("gone/1")')
    site.tfhpc("modules")
    assert [one["id"] for one in site.findings()] == ["module-fails"]

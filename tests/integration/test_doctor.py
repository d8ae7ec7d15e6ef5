"""doctor on sites that are broken on purpose. Each finding's own command must mend it."""

import pytest

from helpers import SSE4, open_to_all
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
    assert finding["cause"] == "tiny/1.0 has no build for old"
    assert finding["command"] == "tfhpc build tiny --group sse4"


@pytest.mark.parametrize(
    "file, text, cause",
    [
        ("site.toml", "[jobs]\n\nacount = 'x'", "site.toml:3"),
        ("site.toml", "jobs.module = 'tyni'", "Did you mean 'tiny'?"),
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

"""Failing early, following a compile, and going on after a failure."""

import shlex
import shutil
import zipfile
from pathlib import Path

import pytest

from helpers import ROOT, fetched, wait_until
from miniatures import sha256
from wheels import make_wheel


def extend(site, text, name="tiny"):
    recipe = site.root / f"recipes/{name}.toml"
    recipe.write_text(recipe.read_text() + text)


def build(site, recipe, *options, **more):
    return site.tfhpc("build", recipe, "--target", "sse4", *options, **more)


def download(path):
    return f'{{ url = "{path.as_uri()}", sha256 = "{sha256(path)}" }}'


def test_a_rehearsal_runs_all_but_the_compile_and_leaves_the_served_build_alone(site, base):
    site.tiny_recipe(base)
    build(site, "tiny")
    index = (site.root / "index.json").read_text()
    site.tiny_recipe(base, before="exit 3")
    extend(site, 'flags = ["-x"]\n[rehearse]\nsay = \'echo "rehearsed with $*"\'\n')
    done = build(site, "tiny", "--rehearse")
    assert done.stdout.splitlines()[1].split()[:2] == ["tiny/1.0-sse4-rehearsal", "rehearsed"]
    log = site.tfhpc("logs", "--follow", "tiny/1.0-sse4-rehearsal").stdout
    assert "rehearsed with -x" in log and "== Compile" not in log
    assert (site.root / "index.json").read_text() == index
    status = site.tfhpc("status").stdout.splitlines()
    assert status[1].split()[:2] == ["tiny/1.0", "released"] and status[2] == ""
    assert "all but the long compile ran" in status[-1]
    assert "failed-build" not in [one["id"] for one in site.findings("--no-jobs")]

    errors = build(site, "tiny", status=1).stderr
    assert errors.index("rehearsed with -x") < errors.index("== Compile")
    assert "-rehearsal" not in site.tfhpc("status").stdout


def test_a_failed_rehearsal_is_named_with_the_command_that_repeats_it(site, base):
    site.tiny_recipe(base)
    extend(site, '[rehearse]\ntool = "fail no patchelf"\n')
    errors = build(site, "tiny", "--rehearse", status=1).stderr
    assert "no patchelf" in errors and "tiny/1.0-sse4-rehearsal did not pass" in errors
    (failed,) = [one for one in site.findings("--no-jobs") if one["id"] == "failed-build"]
    assert failed["command"].endswith("--rehearse") and site.published() == []
    site.tfhpc("remove", "tiny/1.0-sse4-rehearsal")
    assert site.json("status")["builds"] == []


def test_all_that_is_missing_is_named_before_the_source_is_touched(site, base):
    site.tiny_recipe(base)
    extend(
        site,
        """[needs]
        programs = ["sed", "no such; program"]
        headers = ["vector", "no/such.h"]
        imports = ["json", "no_such.module"]""",
    )
    errors = build(site, "tiny", status=1).stderr
    assert [line.strip() for line in errors.splitlines() if "tfhpc: missing:" in line] == [
        "tfhpc: missing: the program no such; program",
        "tfhpc: missing: the header no/such.h, or something that it includes",
        "tfhpc: missing: the Python module no_such.module, or something that it imports",
    ]
    assert "== Fetch" not in errors
    build(site, "tiny", "--force")


def test_packing_is_tried_before_the_compile(site, base, tmp_path):
    broken = shutil.copytree(base, tmp_path / "broken", symlinks=True)
    (next(broken.glob("lib/*/site-packages")) / "wheel.py").touch()
    site.tiny_recipe(broken)
    extend(site, '[needs]\nimports = ["wheel"]\n')
    errors = build(site, "tiny", status=1).stderr
    assert "cannot pack a wheel" in errors and "== Compile" not in errors


@pytest.mark.parametrize("is_legacy", [False, True])
def test_steps_get_further_downloads_from_their_second_source(awkward_site, base, is_legacy):
    site = awkward_site
    if is_legacy:
        legacy = ROOT / "jobscripts/legacy/modules.sh.mustache"
        site.write("templates/modules.sh.mustache", legacy.read_text())
    archive = site.home / "icu.txt"
    archive.write_text("the archive\n")
    site.tiny_recipe(base, before='[[ $found_text == \\"the archive\\" ]]')
    extend(
        site,
        f"""[rehearse]
        read = 'found_text=$(<"${{download[icu-62]}}")'
        [downloads.icu-62]
        url = "{(site.home / "gone/icu.txt").as_uri()}"
        mirrors = ["{archive.as_uri()}"]
        sha256 = "{sha256(archive)}"
        """,
    )
    build(site, "tiny")
    if is_legacy:
        assert "cannot rehearse" in build(site, "tiny", "--rehearse", status=2).stderr


@pytest.mark.parametrize(
    "text, cause",
    [
        ('[downloads.x]\nurl = "https://example.org/x"', "downloads.x.sha256"),
        ('[downloads."a]b"]\nurl = "https://example.org/x"', "must be named with"),
        ('first = ["kernel.cc"]', "is not a whole Bazel label"),
        ("[needs]\nprogram = []", "programs"),
        ('[base.wheels.x]\nurl = "https://example.org/x.whl"', "only goes with conda"),
    ],
)
def test_a_mistake_is_refused_with_its_place(site, base, text, cause):
    site.write("recipes/mistake.toml", f'extends = "{site.tiny_recipe(base)}"\n[build]\n{text}\n')
    errors = build(site, "mistake", "--dry-run", status=2).stderr
    assert "mistake.toml:" in errors and cause in errors


def test_a_base_gets_its_wheels_and_their_commands(site, base):
    site.use_fetched_packages()
    wheel = site.home / "helper-1.0-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("helper.py", "def main(): print('helped')")
        for name, text in {
            "METADATA": "Metadata-Version: 2.1\nName: helper\nVersion: 1.0\nRequires-Dist: tiny\n",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "entry_points.txt": "[console_scripts]\nhelp-me = helper:main\n",
            "RECORD": "",
        }.items():
            archive.writestr("helper-1.0.dist-info/" + name, text)
    site.write(
        "recipes/helped.toml",
        f"""extends = "{site.tiny_recipe(base)}"
        needs.imports = ["helper"]
        base.conda = ["python=3.11"]
        base.wheels.helper = {download(wheel)}""",
    )
    build(site, "helped")
    assert site.shell("module load tiny; help-me").stdout == "helped\n"


def test_status_tells_how_far_a_compile_is_and_how_long_is_left(site, base):
    go_on = site.home / "go-on"
    counts = "echo '[1,000 / 9,000] a'; sleep 2; echo '[1,002 / 9,000] b'"
    site.tiny_recipe(base, before=f"{counts}; until [ -e {go_on} ]; do sleep 0.1; done")
    build(site, "tiny", "--no-wait")
    wait_until(lambda: site.json("status")["builds"][0]["seconds_left"])
    (only,) = site.json("status")["builds"]
    first, second = Path(only["directory"], "build.progress").read_text().splitlines()
    took = int(second.split()[0]) - int(first.split()[0])
    assert (only["progress"], only["seconds_left"]) == ("1,002 / 9,000", took * 7998 // 2)
    assert "[1,002 / 9,000], about " in site.tfhpc("status").stdout
    go_on.touch()
    build(site, "tiny")
    assert site.json("status")["builds"][0]["seconds_left"] is None


def shell_command(text):
    return shlex.split(text.split("environment: ")[-1].splitlines()[0])


def test_a_failure_tells_how_to_get_a_shell_in_which_the_build_can_be_mended(awkward_site, base):
    site = awkward_site
    site.tiny_recipe(base, before="test -e mended")
    command = shell_command(build(site, "tiny", status=1).stderr)
    assert command == shell_command(site.tfhpc("status").stdout)
    typed = 'compile; echo "status $? for $isa_flags"\nexpect /dev/null x\n'
    typed += 'touch mended; compile; ls "$wheels"\n'
    said = site.run(*command, stdin=typed, env={"TMPDIR": str(site.home)}).stdout
    assert "status 1 for -m" in said and "tiny-1.0-py3-none-any.whl" in said
    assert site.json("status")["builds"][0]["state"] == "failed"


def test_the_shell_opens_where_an_early_step_fails(site, base):
    site.tiny_recipe(base)
    extend(site, '[prepare]\nbad = "mkdir deep; cd deep; false"\n')
    command = shell_command(build(site, "tiny", status=1).stderr)
    done = site.run(*command, stdin="pwd\n", env={"TMPDIR": str(site.home)}, status=1)
    assert done.stdout.endswith("/tree/deep\n")


def bazel_recipe(site, build_file, extra=""):
    """example-op's real Bazel and GCC, on a tree of shell rules."""
    site.share_downloads()
    wheel = make_wheel(site.home / "slow-1.0-py3-none-any.whl", {"slow.py": ""})
    site.write("recipes/slow/WORKSPACE", "")
    site.write("recipes/slow/configure", "")
    site.write("recipes/slow/a.c", "int a;")
    site.write("recipes/slow/BUILD", build_file)
    site.write("recipes/slow/pack.sh", f'#!/bin/sh\ncp {wheel} "$1"').chmod(0o755)
    site.write("recipes/proof.py", "")
    site.write(
        "recipes/slow.toml",
        f"""extends = "example-op"
        package = "slow"
        source.path = "slow"
        base.prefix = "{fetched("python-3.13t")}"
        build.proof = "proof.py"
        {extra}""",
    )
    return "slow"


def test_what_is_known_to_break_goes_first_and_a_fixed_recipe_goes_on_from_the_cache(site):
    ran = site.home / "ran"
    rules = f"""
cc_library(name = "a", srcs = ["a.c"])
genrule(name = "fragile", outs = ["f"], cmd = "echo fragile >>{ran}; touch $@")
genrule(name = "long", srcs = [":a"], outs = ["l"], cmd = "echo long >>{ran}; touch $@")
genrule(name = "last", srcs = ["f", "l"], outs = ["z"], cmd = "exit 1; touch $@")
sh_binary(name = "build_pip_package", srcs = ["pack.sh"], data = ["z"])
"""
    recipe = bazel_recipe(site, rules, 'build.first = ["//:fragile"]\n')
    assert "What is compiled is kept" in build(site, recipe, status=1).stderr
    assert ran.read_text().split() == ["fragile", "long"]
    extend(site, "prepare.fix = \"edit BUILD 's/exit 1; //'\"\n", recipe)
    build(site, recipe)
    assert ran.read_text().split() == ["fragile", "long"]
    assert not list(site.root.glob("builds/slow/*/cache-*"))


def test_a_rehearsal_finds_what_only_the_analysis_of_the_whole_target_shows(site):
    rules = 'sh_binary(name = "build_pip_package", srcs = ["pack.sh"], data = ["//gone:thing"])'
    errors = build(site, bazel_recipe(site, rules), "--rehearse", status=1).stderr
    assert "no such package 'gone'" in errors

"""Importing wheels, and serving them through real Lmod and Environment Modules to real Pythons."""

import itertools
import json
import re
import shutil

import pytest

from helpers import AWKWARD, LAUNCHER, ROOT, need, run
from jobs import awkward_words
from module_tools import write_modules
from sites import Site
from wheels import compile_library, kernel_wheel, make_wheel

WHICH = "python -c 'import thing; print(thing.MARCH)'"


@pytest.fixture(scope="module")
def pristine(tmp_path_factory, base):
    site = Site(tmp_path_factory.mktemp("pristine"), AWKWARD)
    need("avx" in site.json("survey", "--no-save")["features"], "a CPU with AVX")
    for march in ("x86-64", "sandybridge"):
        site.import_kernel(base, march)
    copy = site.home.with_name("copy")
    run("cp", "-a", site.home, copy)
    return site.home, copy


@pytest.fixture
def two_builds(pristine):
    """A site with thing/1.0 for two levels. It names its own path, so each copy is put there."""
    home, copy = pristine
    shutil.rmtree(home)
    run("cp", "-a", copy, home)
    yield Site(home, AWKWARD)
    assert not list(home.rglob("pwned"))


@pytest.fixture
def served(two_builds, tool):
    # At so awkward a path, Environment Modules gets its aliases only if the admin uses it.
    if tool != "lmod":
        two_builds.use_modules(tool).tfhpc("modules")
    return two_builds


def change_index(site, change):
    index = json.loads((site.root / "index.json").read_text())
    change(index)
    site.write("index.json", json.dumps(index))
    site.tfhpc("modules")


def available(site):
    """The names that `module avail` lists, without the aliases and marks beside them."""
    lines = site.shell("module --terse avail").stderr.splitlines()
    return sorted(line.split("(")[0] for line in lines if line[-1] not in "/:" and "(@" not in line)


def test_each_name_of_a_module_gives_its_build(served):
    assert served.published() == ["thing/1.0-avx", "thing/1.0-sse2"]
    for module, march in [
        ("thing", "sandybridge"),
        ("thing/1.x", "sandybridge"),
        ("thing/1.0-sse2", "x86-64"),
        ("thing/1.x-sse2", "x86-64"),
    ]:
        assert served.shell(f"module load {module}; {WHICH}").stdout == march + "\n"
        assert served.tfhpc("run", "--module", module, "sh", "-c", WHICH).stdout == march + "\n"


def test_a_new_version_moves_neither_the_series_nor_the_default(served, base):
    served.import_kernel(base, "x86-64", "thing", "1.1")
    for module in ("thing", "thing/1.x"):
        assert served.shell(f"module load {module}; echo $LOADEDMODULES").stdout == "thing/1.0\n"


def test_unloading_restores_the_environment(served):
    show = "env | grep -Ev 'Module|LMOD|^PATH_modshare|^_=|^LOADEDMODULES=$' | sort"
    done = served.shell(
        f"{show} >before; module load thing; module swap thing thing/1.0-sse2\n"
        f"module unload thing; {show} >after; diff before after"
    )
    assert done.stdout == ""


def test_another_build_replaces_the_loaded_one(served):
    done = served.shell(
        "for name in thing/1.0-sse2 thing/1.x thing/1.0-sse2; do\n"
        f"    module load $name; echo $LOADEDMODULES; {WHICH}\n"
        "done"
    )
    first = "thing/1.0-sse2\nx86-64\n"
    assert done.stdout == first + "thing/1.0\nsandybridge\n" + first


def test_tfhpcs_own_module_gives_back_the_site_that_was_set(served):
    show = 'echo "$TFHPC_SITE"'
    done = served.shell(
        f"TFHPC_SITE='my {{own'; module load tfhpc; {show}; module unload tfhpc; {show}"
    )
    assert done.stdout == f"{served.root}\nmy {{own\n"


def test_any_description_stays_text(served):
    text = "".join(awkward_words(1, 80, ["[exec touch pwned]", "\\n", "\x1a"])).strip()
    change_index(served, lambda index: [one.update(description=text) for one in index["builds"]])
    shown = served.shell("module load thing; module help thing").stderr
    assert " ".join(text.split()) in " ".join(shown.split())


def test_lmod_finds_the_modules_and_they_pass_luacheck(two_builds):
    assert "thing/1.0-avx" in two_builds.shell("module spider thing").stderr
    two_builds.write("site.toml", "modules.default = false")
    two_builds.tfhpc("modules")
    need(shutil.which("luacheck"), "luacheck")
    for file in (two_builds.root / "modulefiles").rglob("*.lua"):
        run("luacheck", "-", "--config", ROOT / "tests/luacheckrc", stdin=file.read_text())


def test_modules_load_together_only_on_one_base(served, base):
    served.run("/usr/bin/python3", "-m", "venv", "--without-pip", "another")
    served.import_kernel(base, "x86-64", "friend")
    served.import_kernel(served.home / "another", "x86-64", "stranger")
    done = served.shell(
        "module load thing friend; python -c 'import thing, friend'\n"
        "module unload friend; python -c 'import thing'; echo $TFHPC_BASE; module load friend\n"
        "module load stranger; python -c 'import stranger'; echo $LOADEDMODULES\n"
        "module load thing; echo $LOADEDMODULES"
    )
    assert done.stdout == f"{base}\nstranger/1.0\nthing/1.0\n"
    assert "Unloading thing/1.0" in done.stderr


def test_a_virtual_environment_gets_the_build_and_its_own_packages_win(served):
    done = served.shell(
        f"module load thing; python -m venv --without-pip mine; . mine/bin/activate\n"
        f"{WHICH}; echo 'MARCH = 1' >$(echo mine/lib/*/site-packages)/thing.py; {WHICH}"
    )
    assert done.stdout == "sandybridge\n1\n"


@pytest.mark.parametrize("which", ["base", "python27"])
def test_python_gets_the_jobs_threads_and_its_own_sitecustomize(site, which, request):
    site.import_kernel(request.getfixturevalue(which), "x86-64")
    (site.home / "sitecustomize.py").write_text("print('mine ran')\n")
    done = site.shell(
        "module load thing\npython -c 'import os, thing; print(os.environ[\"OMP_NUM_THREADS\"])'",
        env={"PYTHONPATH": str(site.home), "SLURM_CPUS_PER_TASK": "1"},
    )
    assert (done.stdout, done.stderr) == ("mine ran\n1\n", "")


@pytest.mark.parametrize("which", ["base", "python27"])
def test_a_build_that_cannot_run_stops_its_import_and_no_other_script(site, which, request):
    base = request.getfixturevalue(which)
    site.import_kernel(base, "x86-64")
    # No CPU has both Intel's AVX-512 and AMD's XOP.
    library = compile_library(
        site.home / "k.so",
        'void f(void) { __asm__("vprotb $1, %xmm0, %xmm0; vaddps %zmm0, %zmm0, %zmm0"); }',
    )
    wheel = make_wheel(
        site.home / "k.whl", {"thing/__init__.py": "", "thing/k.so": library.read_bytes()}
    )
    assert "unproved" in site.tfhpc("import", wheel, "--proof", "check.py", status=1).stdout
    assert len(site.published()) == 1
    site.tfhpc("import", wheel, "--unproved")
    done = site.shell(
        "module load thing/1.0-avx512; python -c 'print(1)'; python -c 'import thing'", status=1
    )
    assert done.stdout == "1\n"
    assert "xop" in done.stderr and "Load thing/1.0," in done.stderr


def test_the_launcher_refuses_an_old_cpu_in_words(two_builds, qemu):
    done = two_builds.run(
        qemu, "-cpu", "Nehalem", LAUNCHER, "--module", "thing/1.x-avx", "true", status=125
    )
    assert "it lacks AVX" in done.stderr


def test_a_failed_proof_publishes_nothing(site, base):
    (site.home / "check.py").write_text("raise SystemExit('the sum is wrong')\n")
    done = site.tfhpc(
        "import", kernel_wheel(site.home, "x86-64"), "--base", base, "--proof", "check.py", status=1
    )
    assert "the sum is wrong" in done.stderr
    assert not (site.root / "modulefiles").exists()


def test_an_import_cannot_belie_its_code_or_its_base(site, base):
    wheel = kernel_wheel(site.home, "haswell")
    for arguments, cause in [
        ([wheel, "--unproved"], "needs a base"),
        ([wheel, "--base", base], "no proof for thing"),
        ([wheel, "--base", base, "--unproved", "--isa", "avx"], "less than"),
        (
            [make_wheel(site.home / "w.whl", {}, tag="cp27-cp27m-linux_x86_64"), "--base", base],
            "is for cp27-cp27m",
        ),
    ]:
        assert cause in site.tfhpc("import", *arguments, status=2).stderr


def test_lost_modulefiles_are_written_again(served):
    shutil.rmtree(served.root / "modulefiles")
    shutil.rmtree(served.root / "runtime")
    served.tfhpc("modules")
    assert served.shell(f"module load thing/1.x; {WHICH}").stdout == "sandybridge\n"


def test_one_directory_serves_each_tool_and_none_sees_the_files_of_another(site, base, tool):
    site.import_kernel(base, "x86-64")
    assert len(list(site.root.glob("modulefiles/thing/.modulerc*"))) == 2
    site.module_tool = tool
    own = "tfhpc/" + site.tfhpc("--version").stdout.split()[-1]
    assert available(site) == [own, "thing/1.0", "thing/1.0-sse2"]
    done = site.shell("module load thing; module load thing/1.x-sse2; echo $_LMFILES_")
    suffix = ".lua" if tool == "lmod" else ""
    assert done.stdout == f"{site.root}/modulefiles/thing/1.0-sse2{suffix}\n"


def test_avail_and_help_describe_a_module(served):
    shown = served.shell("module avail thing; module whatis thing/1.0; module help thing").stderr
    assert re.search(r"thing/1\.0 *\((1\.x:D|D:1\.x|1\.x:default|default:1\.x)\)", shown)
    assert "Builds: avx, sse2" in shown and "tfhpc jobgen --module thing/1.0 " in shown


def test_a_removed_module_loads_only_in_jobs_that_were_queued_before(served, base):
    def remove(*builds):
        for build in builds:
            served.tfhpc("remove", build)
        change_index(served, lambda index: [one.update(next_job=100) for one in index["retired"]])

    served.import_kernel(base, "x86-64", "thing", "1.0.1")
    remove("thing/1.0-sse2", "thing/1.0-avx")
    listed = available(served)
    assert "thing/1.0.1" in listed and "thing/1.0-avx" not in listed
    load = f"module load thing/1.0; {WHICH}"
    assert served.shell(load, env={"SLURM_JOB_ID": "99"}).stdout == "sandybridge\n"
    for env in ({}, {"SLURM_JOB_ID": "100"}):
        assert "thing/1.0 has been removed" in served.shell(load, env=env, status=1).stderr
    remove("thing/1.0.1-sse2")
    assert not [name for name in available(served) if name.startswith("thing")]

    change_index(served, lambda index: index.pop("retired"))
    assert not (served.root / "modulefiles/thing").exists()


def test_the_bases_modules_come_and_go_with_it_and_one_tensorflow_is_loaded(site, base, tool):
    # Environment Modules 4 has no families.
    family = "" if tool == "tcl4" else "family tensorflow"
    theirs = {"blas/3": "setenv BLAS 3", "tf-own/1": family, "TensorFlow/2": ""}
    site.use_modules(tool).env["MODULEPATH"] = write_modules(site.home / "other", theirs)
    site.import_kernel(base, "x86-64", "tensorflow", "1.0", "--base-module", "blas/3")
    site.import_kernel(base, "x86-64", "tensorflow", "2.0")
    done = site.shell(
        ("module load tf-own\n" if family else "")
        + "for step in 'load tensorflow/1.x' 'load tensorflow/2.x' purge; do\n"
        '    module $step; echo "$LOADEDMODULES $BLAS"\n'
        "done"
    )
    assert done.stdout == "blas/3:tensorflow/1.0 3\ntensorflow/2.0 \n \n"
    for before, left in [(":", ""), ("module load blas/3", "blas/3")]:
        script = f"{before}; module load tensorflow/1.x; module unload tensorflow"
        assert site.shell(script + "; echo $LOADEDMODULES").stdout == left + "\n"
    done = site.shell("module load TensorFlow/2; module load tensorflow/2.x", status=1)
    assert "TensorFlow" in done.stderr


def test_another_python_under_the_module_starts_and_gets_only_the_threads(served, python27):
    show = "import os, imp; print(os.environ['OMP_NUM_THREADS']); imp.find_module('thing')"
    done = served.shell(
        f'module load thing; {python27}/bin/python -c "{show}"', env={"NSLOTS": "1"}, status=1
    )
    assert done.stdout == "1\n" and "No module named thing" in done.stderr


def test_a_file_that_a_killed_rewrite_left_is_cleared(two_builds):
    need(shutil.which("strace"), "strace")
    folder = two_builds.root / "modulefiles/thing"
    (folder / "1.0.lua").unlink()
    # Locks are taken by renames too, so the kill comes later and later until it meets the file's.
    for count in itertools.count(1):
        kill = ["strace", "-o", "/dev/null", "-e", f"inject=rename:signal=KILL:when={count}"]
        two_builds.run(*kill, "tfhpc", "modules", status=-9)
        if list(folder.glob(".new-*")):
            break
    for level in ("avx", "sse2"):
        two_builds.tfhpc("remove", f"thing/1.0-{level}")
    change_index(two_builds, lambda index: index.pop("retired"))
    assert not folder.exists()


def test_an_admins_own_files_and_templates_keep_their_effect_under_lmod(site, base):
    site.import_kernel(base, "x86-64")
    site.write("templates/module.lua.mustache", 'setenv("OWN", {{module}})')
    site.write("templates/modulerc.lua.mustache", "-- no aliases")
    site.tfhpc("modules")
    assert site.shell("module load thing/1.0; echo $OWN$TFHPC_MODULES").stdout == "thing/1.0\n"
    site.shell("module load thing/1.x", status=1)
    write_modules(site.root / "modulefiles", {"thing/.modulerc": "module-version thing/1.0 best"})
    site.tfhpc("modules")
    assert site.shell("module load thing/best; echo $OWN").stdout == "thing/1.0\n"

    notes = site.use_modules("tcl5").json("doctor", status=None)["findings"]
    for note in (one for one in notes if one["id"] == "module-template"):
        site.run("sh", "-ec", note["command"])
    assert len(list(site.root.glob("templates/module*.tcl.mustache"))) == 2

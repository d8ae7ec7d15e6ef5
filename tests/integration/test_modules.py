"""Importing wheels, and serving them through real Lmod to real Pythons."""

import shutil

import pytest

from helpers import LAUNCHER, LMOD, ROOT, need, run
from wheels import compile_library, kernel_wheel, make_wheel

WHICH = "python -c 'import thing; print(thing.MARCH)'"


@pytest.fixture
def served(awkward_site, base):
    need("avx" in awkward_site.json("survey", "--no-save")["features"], "a CPU with AVX")
    for march in ("x86-64", "sandybridge"):
        awkward_site.import_kernel(base, march)
    return awkward_site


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
    show = "env | grep -v -e Module -e LMOD -e '^_=' | sort"
    done = served.shell(
        f"{show} >before; module load thing; module swap thing thing/1.0-sse2\n"
        f"module unload thing; {show} >after; diff before after"
    )
    assert done.stdout == ""


def test_modules_describe_themselves_and_pass_luacheck(served):
    assert "Builds: avx, sse2" in served.shell("module whatis thing/1.0").stderr
    assert "thing/1.0-avx" in served.shell("module spider thing").stderr
    need(shutil.which("luacheck"), "luacheck")
    for file in (served.root / "modulefiles").rglob("*.lua"):
        run("luacheck", "-", "--config", ROOT / "tests/luacheckrc", stdin=file.read_text())


def test_modules_load_together_only_on_one_base(served, base, python27):
    served.import_kernel(base, "x86-64", "friend")
    served.import_kernel(python27, "x86-64", "stranger")
    done = served.shell(
        "module load thing friend; python -c 'import thing, friend'\n"
        "module load stranger; python -c 'import stranger'; echo $LOADEDMODULES"
    )
    assert done.stdout == "stranger/1.0\n"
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


def test_the_launcher_refuses_an_old_cpu_in_words(served, qemu):
    done = served.run(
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


def test_avail_and_help_list_each_name(served):
    listed = served.shell("module --terse avail thing").stderr.split()
    assert {"thing/1.0", "thing/1.0-avx", "thing/1.0-sse2"} <= set(listed)
    assert "(1.x:D)" in served.shell("module avail thing").stderr.replace("D:1.x", "1.x:D")
    assert "tfhpc jobgen --module thing/1.0 " in served.shell("module help thing").stderr


def test_the_bases_modules_come_and_go_with_it_and_one_tensorflow_is_loaded(site, base):
    other = site.home / "other"
    for name, text in [("blas/3", 'setenv("BLAS", "3")'), ("tf-own/1", 'family("tensorflow")')]:
        (other / name).parent.mkdir(parents=True)
        (other / f"{name}.lua").write_text(text)
    site.env.update(MODULEPATH=str(other), LMOD_CMD=str(LMOD.parents[1] / "libexec/lmod"))
    site.import_kernel(base, "x86-64", "tensorflow", "1.0", "--base-module", "blas/3")
    site.import_kernel(base, "x86-64", "tensorflow", "2.0")
    done = site.shell(
        "for step in 'load tf-own' 'load tensorflow/1.x' 'load tensorflow/2.x' purge; do\n"
        '    module $step; echo "$LOADEDMODULES $BLAS"\n'
        "done"
    )
    assert done.stdout == "tf-own/1 \nblas/3:tensorflow/1.0 3\ntensorflow/2.0 \n \n"


def test_another_python_under_the_module_starts_and_gets_only_the_threads(served, python27):
    show = "import os, imp; print(os.environ['OMP_NUM_THREADS']); imp.find_module('thing')"
    done = served.shell(
        f'module load thing; {python27}/bin/python -c "{show}"', env={"NSLOTS": "1"}, status=1
    )
    assert done.stdout == "1\n" and "No module named thing" in done.stderr

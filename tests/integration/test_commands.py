"""A module's commands, and Pythons that are started in other ways, each get the node's build."""

import json

import pytest

from channels import SHOW, Channel, add_usual_nodes, use_channel
from helpers import LAUNCHER, fetched, need, run
from machines import in_old_root
from sites import Site
from wheels import KERNEL, compile_library, make_wheel

SLOT = {"SLURM_JOB_ID": "1", "SLURM_CPUS_PER_TASK": "1"}


def environment_with(prefix, march, python="/usr/bin/python3", name="net", code=KERNEL):
    """A virtual environment with a distribution whose package is `net`."""
    run(python, "-m", "venv", "--without-pip", prefix, umask=0o022)
    packages = next(prefix.glob("lib/python*/site-packages"))
    for path, text in {
        "net/__init__.py": f"MARCH = '{march}'\n",
        f"{name}-1.0.dist-info/METADATA": f"Name: {name}\nVersion: 1.0\n",
        f"{name}-1.0.dist-info/RECORD": "net/__init__.py,,\n../../../bin/net-board,,\n",
    }.items():
        (packages / path).parent.mkdir(exist_ok=True)
        (packages / path).write_text(text)
    compile_library(packages / "net/kernel.so", code, f"-march={march}")
    (prefix / "bin/net-board").write_text(f"#!{prefix}/bin/python\n{SHOW}\n")
    (prefix / "bin/net-board").chmod(0o755)
    return prefix


def with_package_file(site):
    site.write("packages/net.toml", 'proof = "net.py"\nthreads.intra = ["NET_THREADS"]\n')
    site.write("packages/net.py", "import net\n")
    return site


@pytest.fixture(scope="module", params=["installed", "imported", "wheels"])
def served(request, tmp_path_factory, base):
    """The module `net`, with a build for any x86-64 and one for a Haswell."""
    site = Site(tmp_path_factory.mktemp("home"))
    need("avx2" in site.json("survey", "--no-save")["features"], "a CPU with AVX2")
    site.origin = request.param
    if site.origin == "installed":
        add_usual_nodes(use_channel(site, Channel(site.home / "channel").root.as_uri()))
        site.tfhpc("install", "net")
        return site
    with_package_file(site)
    for march in ("x86-64", "haswell"):
        if site.origin == "imported":
            site.tfhpc("import", environment_with(site.home / march, march), "--package", "net")
            continue
        files = {
            "net/__init__.py": f"MARCH = '{march}'\ndef main(): exec({SHOW!r})\n",
            "net/k.so": compile_library(site.home / "k.so", KERNEL, f"-march={march}").read_bytes(),
            "net-1.0.dist-info/entry_points.txt": "[console_scripts]\nnet-board = net:main [x]\n",
        }
        site.tfhpc("import", make_wheel(site.home / "net.whl", files, "net"), "--base", base)
    return site


def on_both(site, script):
    """What a script prints under the module, and under that of the lower level alone."""
    lower = site.published()[1]
    return [site.shell(f"module load {name}\n{script}", env=SLOT).stdout for name in ("net", lower)]


@pytest.mark.parametrize(
    "command",
    [
        f'python -c "{SHOW}"',
        f'PYTHONPATH=/nowhere python3 -c "{SHOW}"',
        f'python -E -c "{SHOW}"',
        f'python -W ignore -BIc "{SHOW}"',
        "unset PYTHONPATH; net-board",
        f'ln -sf "$(command -v python)" own-link; ./own-link -c "{SHOW}"',
    ],
)
def test_each_way_to_start_gets_the_build_and_the_threads(served, command):
    assert on_both(served, command) == ["haswell 1\n", "x86-64 1\n"]


def test_isolation_still_isolates(served):
    (served.home / "mine.py").write_text("")
    for option in ("-I", "-E -P"):
        done = served.shell(f"ml net; PYTHONPATH=. python {option} -c 'import mine'", status=1)
        assert "No module named 'mine'" in done.stderr


def test_an_old_cpu_gets_its_build_from_the_same_command(served, qemu):
    done = served.shell(f'ml net; {qemu} -cpu Nehalem "$(command -v python)" -c "{SHOW}"', env=SLOT)
    assert done.stdout == "x86-64 1\n" and done.stderr.count("tfhpc: net/") == 1


@pytest.mark.parametrize("option", ["", "--system-site-packages"])
def test_a_virtual_environment_made_on_one_build_gets_another(served, option):
    served.shell(f"ml net; python -m venv --clear --without-pip {option} mine")
    next(served.home.glob("mine/lib/python*/site-packages")).joinpath("own.py").write_text("")
    script = f'. mine/bin/activate; python -c "import own; {SHOW}"'
    assert on_both(served, script) == ["haswell 1\n", "x86-64 1\n"]
    job = served.shell("ml net; . mine/bin/activate; tfhpc jobgen --module net true")
    assert "mine/bin/activate" in job.stdout


def test_a_python_that_a_kernel_file_names_by_its_path_gets_the_build(served):
    python = served.shell("ml net; python -c 'import sys; print(sys.executable)'").stdout.strip()
    assert on_both(served, f'{python} -c "{SHOW}"') == ["haswell 1\n", "x86-64 1\n"]
    link = next(served.root.glob("runtime/commands/net/*/python"))
    assert served.run(link, "-c", SHOW, env=SLOT).stdout == "haswell 1\n"
    if served.origin != "installed":
        return
    # An installed prefix needs neither the module nor PYTHONPATH for that.
    for python in served.root.glob("bases/*/bin/python"):
        assert served.run(python, "-I", "-c", SHOW, env=SLOT).stdout == "haswell 1\n"
    served.run(python, "-m", "venv", "--without-pip", "plain")
    (served.home / "plain/lib/python3.11/site-packages/sitecustomize.py").write_text("print(0)")
    assert served.run("plain/bin/python", "-c", SHOW, env=SLOT).stdout == "0\nhaswell 1\n"


def test_an_imported_environment_is_never_written_to_and_its_loss_is_an_error(site):
    prefix = environment_with(site.home / "env", "x86-64")
    before = sorted(prefix.rglob("*"))
    with_package_file(site).tfhpc("import", prefix, "--package", "net")
    assert [path for path in sorted(prefix.rglob("*")) if "pycache" not in str(path)] == before
    prefix.rename(site.home / "moved")
    assert "is gone from" in site.shell("ml net; python -c pass", status=125).stderr


def test_python_2_keeps_its_build_under_dash_e(site, python27):
    site.import_kernel(python27, "x86-64")
    (site.home / "lib").mkdir()
    (site.home / "lib/mine.py").write_text("")
    show = "import thing; print(thing.MARCH); import mine"
    done = site.shell(f"ml thing; PYTHONPATH=lib python -Ec '{show}'", status=1)
    assert done.stdout == "x86-64\n" and "No module named mine" in done.stderr


def test_a_free_threaded_python_is_served(site):
    site.import_kernel(fetched("python-3.13t"), "x86-64")
    (build,) = json.loads((site.root / "index.json").read_text())["builds"]
    assert build["base"]["abi"] == "cp313t"
    by_path = fetched("python-3.13t") / "bin/python"
    site.shell(f"ml thing; python -I -c 'import thing'; {by_path} -c 'import thing'")


def test_environments_for_two_systems_stand_under_one_module(site):
    newer = "#include <stdlib.h>\nunsigned f(void) { return arc4random(); }"  # glibc 2.36
    with_package_file(site)
    for prefix in (
        environment_with(site.home / "old", "x86-64"),
        environment_with(site.home / "new", "k8", code=newer),
    ) * 2:
        site.tfhpc("import", prefix, "--package", "net")
    names = [build["build"] for build in site.json("status")["builds"]]
    assert names == ["net/1.0-sse2", "net/1.0-sse2-glibc2.36"]
    assert site.shell(f'ml net/1.0-sse2; python -c "{SHOW}"', env=SLOT).stdout == "k8 1\n"
    old_system = in_old_root(next(fetched("glibc-2.17").glob("x86_64*/sysroot")), site.home)
    chosen = site.run(*old_system, LAUNCHER, "--module", "net", "--print").stdout
    assert json.loads(chosen)["builds"] == ["net/1.0-sse2"]


def test_an_import_guards_what_its_distribution_provides(site, qemu):
    prefix = environment_with(site.home / "env", "haswell", name="intel_net")
    with_package_file(site).tfhpc("import", prefix, "--package", "intel-net")
    probe = "import importlib.util as u; print(bool(u.find_spec('net'))); import net"
    done = site.shell(
        f'ml intel-net; {qemu} -cpu Nehalem "$(command -v python)" -c "{probe}"', status=1
    )
    assert done.stdout == "True\n" and "ImportError: intel-net/1.0 cannot run" in done.stderr

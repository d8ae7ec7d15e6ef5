"""Bundles spare the file system, and change nothing else. The package `big` is made up."""

import os
import random
import sysconfig
import time

import pytest

from bundles import OFF, bundles_of, gain, traced
from channels import PACKAGES, Channel, use_channel
from helpers import fetched, run
from sites import Site
from wheels import compile_library, make_wheel

BIG = {
    "big/__init__.py": "import json\nfrom . import parts\nWHOSE = 'site'\n",
    "big/parts/__init__.py": "".join(f"from . import p{n}\n" for n in range(300)),
    **{f"big/parts/p{n}.py": f"def number():\n    return {n}\n" for n in range(300)},
    "big/parts/data.txt": "data",
    "big/noted.py": "import traceback\nfrom . import late\n"
    "STACKS = [traceback.format_stack(limit=1) for _ in range(99)]\n",
    "big/late.py": '"""Doc."""\nDEBUG = __debug__\ndef fail():\n    raise KeyError("late")\n',
    "big/broken.py": "def (:\n",
    "big/tests/__init__.py": "",
    "big/spaces/one.py": "",
    "big-1.0.dist-info/METADATA": "Name: big\nVersion: 1.0\n",
    "helper.py": "WHOSE = 'site'\n",
}
USE = """import big, big.noted, big.tests, big.spaces.one
import importlib, importlib.metadata, importlib.resources, inspect, pickle, pkgutil, traceback
print(inspect.getsource(big.late.fail), big.late.__doc__, big.late.DEBUG, big.noted.STACKS[-1])
for mistake in ("big.late.fail()", "import big.broken", "import big.absent"):
    try:
        exec(mistake)
    except Exception:
        print(traceback.format_exc())
print(pkgutil.get_data("big.parts", "data.txt"), importlib.metadata.version("big"))
print((importlib.resources.files("big.parts") / "data.txt").read_text())
print([one.name for one in pkgutil.iter_modules(big.__path__)])
print(pickle.loads(pickle.dumps(big.__spec__)) == big.__spec__)
importlib.reload(big.late)
"""
SHOW = "import big, helper; print(big.WHOSE, helper.WHOSE, big.parts.p7.number())"


def write_files(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)


def describe_package(site):
    site.write("packages/big.toml", 'proof = "big.py"\nconda.name = "big"\n')
    site.write("packages/big.py", "import big\n")


def import_environment(site, files=BIG, python="/usr/bin/python3"):
    run(python, "-m", "venv", "--without-pip", site.home / "env", umask=0o022)
    packages = next(site.home.glob("env/lib/python*/site-packages"))
    write_files(packages, files)
    compile_library(packages / "big/kernel.so")
    describe_package(site)
    site.tfhpc("import", site.home / "env", "--package", "big")
    return packages


def shown(site, script=SHOW, **env):
    return site.shell(f"ml big; python -B -c '{script}'", env=env).stdout


@pytest.fixture(scope="module", params=["installed", "imported", "wheel"])
def served(request, tmp_path_factory, base):
    site = Site(tmp_path_factory.mktemp("home"))
    files = {**BIG, "big/kernel.so": compile_library(site.home / "kernel.so").read_bytes()}
    describe_package(site)
    if request.param == "imported":
        import_environment(site)
    elif request.param == "wheel":
        del files["big-1.0.dist-info/METADATA"]
        site.tfhpc("import", make_wheel(site.home / "big.whl", files, "big"), "--base", base)
    else:
        channel = Channel(site.home / "channel")
        files = {f"{PACKAGES}/{name}": text for name, text in files.items()}
        channel.add("big", "1.0", depends=["python >=3.11,<3.12.0a0"], files=files)
        use_channel(site, channel.root.as_uri()).tfhpc("install", "big")
    return site


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("home"))
    site.packages = import_environment(site)
    return site


def test_each_kind_of_build_needs_fewer_calls_and_looks_the_same(served):
    assert gain(served, "big", USE) > 3


def test_tracebacks_that_an_import_takes_read_each_file_once(imported):
    _, paths = traced(imported, "big", "import big.noted")
    assert sum(path.endswith("/noted.py") for path in paths) == 1


@pytest.mark.parametrize("option", ["-OO", "-I -B"])
def test_pythons_options_keep_their_meaning(imported, option):
    assert gain(imported, "big", USE, f"python {option}") > 1.2


def test_a_virtual_environment_is_served_and_its_own_packages_come_first(served):
    served.shell("ml big; python -m venv --without-pip mine")
    packages = next(served.home.glob("mine/lib/python*/site-packages"))
    write_files(packages, {"helper.py": "WHOSE = 'mine'"})
    assert gain(served, "big", SHOW + "; assert helper.WHOSE == 'mine'", "mine/bin/python") > 3


@pytest.mark.parametrize("place", ["own", "user/lib/python3.11/site-packages"])
def test_a_users_copy_comes_first(imported, place):
    write_files(imported.home / place, {"big/__init__.py": "WHOSE = 'mine'", "json.py": "MINE = 1"})
    script = (
        f'import sys; sys.path.insert(0, "{place}"); import big, helper, json\n'
        "print(big.WHOSE, helper.WHOSE, json.MINE); import big.parts"
    )
    done = imported.shell(f"ml big; python -B -c '{script}'", status=1)
    assert done.stdout == "mine site 1\n" and "No module named 'big.parts'" in done.stderr


def test_a_module_that_a_script_writes_is_found(imported):
    script = """import big, importlib, os
os.mkdir("made"); import sys; sys.path.insert(0, "made"); import big.late
open("made/helper.py", "w").write("WHOSE = 1"); importlib.invalidate_caches()
import helper; print(helper.WHOSE)"""
    assert shown(imported, script) == "1\n"


def test_threads_forks_and_closed_descriptors_get_the_right_code(imported):
    script = """import big, importlib, os, sys, threading
def load(numbers):
    for n in numbers:
        del sys.modules["big.parts.p%d" % n]
        if importlib.import_module("big.parts.p%d" % n).number() != n: os._exit(1)
child = os.fork()
threads = [threading.Thread(target=load, args=[range(n, 300, 4)]) for n in range(4)]
for thread in threads: thread.start()
for thread in threads: thread.join()
if not child: os._exit(0)
os.closerange(3, 99); others = [open(sys.executable) for _ in range(9)]
load(range(300)); print(os.wait()[1])"""
    assert shown(imported, script) == "0\n"


def test_it_steps_aside_where_an_imported_environment_has_changed(site):
    packages = import_environment(site)
    part = packages / "big/parts/p7.py"
    before = {path: path.stat().st_mtime_ns for path in (site.home / "env").rglob("*")}
    bundles_of(site)[0].unlink()
    site.tfhpc("modules")
    assert {path: path.stat().st_mtime_ns for path in (site.home / "env").rglob("*")} == before

    run("sed", "-i", "s/7/70/", part)  # which renames a new file over it, as most editors do
    for name in ("big/__init__.py", "helper.py"):
        with open(packages / name, "a") as file:
            file.write("WHOSE = 'edited'\n")
    assert shown(site) == "edited edited 70\n"

    # The limit that docs/imports.md states, and its remedies.
    site.tfhpc("modules")
    part.write_text("def number(): return 700\n")
    assert [shown(site).split()[-1], shown(site, **OFF).split()[-1]] == ["70", "700"]
    site.tfhpc("modules")
    assert shown(site).split()[-1] == "700" and gain(site, "big", SHOW) > 3
    part.write_text("def number(): return 7000\n")
    (packages / "new-1.0.dist-info").mkdir()
    assert shown(site).split()[-1] == "7000"

    grow = f'import big; open("{packages}/big/new.py", "w").close(); import big.new; print(1)'
    site.tfhpc("modules")
    assert shown(site, grow) == "1\n"


def test_it_finds_what_python_finds_in_random_folders(site):
    chance = random.Random(1)
    endings = [".py", ".pyc", ".txt", ".so", sysconfig.get_config_var("EXT_SUFFIX"), "/data"]
    endings += ["/__init__.py", "/__init__.pyc", "/__init__.so", ".x.py", ".py/data"]
    names = ["big"]
    for _ in range(80):
        names.append(chance.choice(names) + "." + chance.choice(["a", "b", "c", "tests", "d-e"]))
    files = {
        name.replace(".", "/") + ending: ""
        for name in names[1:]
        for ending in chance.sample(endings, chance.randrange(4))
    }
    files = {name: "" for name in files if not any(one.startswith(name + "/") for one in files)}
    import_environment(site, {**files, **BIG})
    script = f"""import big, sys
from importlib.machinery import PathFinder
for name in {names[1:]}:
    folder = big.__path__[0] + "/".join([""] + name.split(".")[1:-1])
    spec = PathFinder.find_spec(name.rpartition(".")[2], [folder])
    print(name, spec and (spec.origin, type(spec.loader), bool(spec.submodule_search_locations)))
"""
    assert gain(site, "big", script) > 3


def test_a_damaged_bundle_is_passed_over_and_made_again(imported):
    (bundle,) = bundles_of(imported)
    whole = bundle.read_bytes()
    index = int(whole[-32:-16], 16)
    for damaged in (bytes(index) + whole[index:], b"", whole[:-9]):
        bundle.write_bytes(damaged)
        done = imported.shell(f"ml big; python -B -c '{SHOW}'")
        assert (done.stdout, done.stderr) == ("site site 7\n", "")
    imported.tfhpc("modules")
    assert gain(imported, "big", SHOW) > 3


def test_what_others_may_not_read_stays_so(site):
    packages = import_environment(site, {**BIG, "key.py": "K = 's3cr3t'", "own/k.py": "K='s3cr3t'"})
    (bundle,) = bundles_of(site)
    assert b"s3cr3t" in bundle.read_bytes() and bundle.stat().st_mode & 0o777 == 0o644
    (packages / "key.py").chmod(0o640)
    (packages / "own").chmod(0o750)
    site.tfhpc("modules")
    assert b"s3cr3t" not in bundle.read_bytes()
    (site.home / "env").chmod(0o750)
    site.tfhpc("modules")
    assert bundle.stat().st_mode & 0o777 == 0o600
    assert not [one for one in site.findings() if bundle.name in one["command"]]


def test_a_bundle_that_cannot_be_made_fails_nothing_and_one_goes_with_its_build(site):
    site.write("site.toml", 'build.grace = "1s"\n')
    blocked = site.root / "runtime/bundles" / (site.home / "env").relative_to("/")
    python = "python" + sysconfig.get_python_version()
    (blocked / "lib" / python / "site-packages.bundle/x").mkdir(parents=True)
    import_environment(site)
    assert shown(site) == "site site 7\n"
    assert "big/1.0-sse2 will be slower to import" in site.tfhpc("modules").stderr
    run("rm", "-r", blocked)
    site.tfhpc("modules")
    (bundle,) = bundles_of(site)
    made = bundle.stat().st_ino
    left = bundle.with_name(bundle.name + ".new-killed")
    left.touch()
    os.utime(left, (0, 0))
    site.tfhpc("modules")
    assert bundles_of(site) == [bundle] and bundle.stat().st_ino == made
    site.tfhpc("remove", "big/1.0-sse2")
    time.sleep(2)
    site.tfhpc("modules")
    assert not (site.root / "runtime/bundles").exists()


def test_a_small_package_gets_none_and_a_small_script_reads_none(site, base, imported):
    site.import_kernel(base, "x86-64")
    assert not bundles_of(site)
    _, paths = traced(imported, "big", "import json, subprocess")
    assert not [path for path in paths if "bundle" in path or "tfhpc_watch" in path]


def test_a_free_threaded_python_is_served(site):
    import_environment(site, python=fetched("python-3.13t") / "bin/python")
    assert gain(site, "big", USE) > 3


def test_python_2_is_left_as_it_is(site, python27):
    files = {**BIG, "big/kernel.so": compile_library(site.home / "kernel.so").read_bytes()}
    del files["big-1.0.dist-info/METADATA"]
    describe_package(site)
    done = site.tfhpc("import", make_wheel(site.home / "big.whl", files, "big"), "--base", python27)
    assert "slower" not in done.stderr and not bundles_of(site)
    assert site.shell("ml big; python -c 'import big'").stderr == ""

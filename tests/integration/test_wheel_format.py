"""Each part of a wheel works under its module as it would after `pip install`."""

import json

import pytest

from helpers import ROOT, run
from sites import Site
from wheels import compile_library, make_wheel

# What setuptools writes for a namespace that must work on Python 2, cut down to one line's worth.
OLD_NAMESPACE = (
    "import os, sys, types; m = sys.modules.setdefault('old', types.ModuleType('old')); "
    "vars(m).setdefault('__path__', []).append(sys._getframe(1).f_locals['sitedir'] + '/old')\n"
)
ENTRY_POINTS = """[console_scripts]
thing-cli = thing:Tool.main [extra]
[gui_scripts]
thing-gui=thing:Tool.main
[other_scripts]
no-command = thing:Tool.main
"""


def whole_wheel(home):
    source = '#include <stdio.h>\nint main() { puts("C"); }'
    run("cc", "-x", "c", "-", "-o", home / "native", stdin=source)
    files = {
        "thing/__init__.py": "class Tool:\n    @staticmethod\n    def main(): print('main')\n",
        "thing/kernel.so": compile_library(home / "kernel.so").read_bytes(),
        "thing.pth": "vendored\nimport sys; sys.pth_ran = True\n",
        "vendored/twin.py": "WHOSE = 'wheel'",
        "space/ours/__init__.py": "",
        "old/ours.py": "",
        "thing-nspkg.pth": OLD_NAMESPACE,
        "thing-1.0.dist-info/entry_points.txt": ENTRY_POINTS,
        "thing-1.0.data/purelib/pure.py": "",
        "thing-1.0.data/scripts/in-python": "#!python\nimport thing; print('Python')",
        "thing-1.0.data/scripts/in-shell": "#!/bin/sh\necho shell $1",
        "thing-1.0.data/scripts/in-c": (home / "native").read_bytes(),
        "thing-1.0.data/data/bin/from-data": "#!/bin/sh\necho data",
        "thing-1.0.data/data/share/thing/table": "1 2",
        "thing-1.0.data/headers/thing.h": "// header",
    }
    return make_wheel(home / "thing.whl", files)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """The base has a part of each namespace, and a module of the same name as the wheel has."""
    site = Site(tmp_path_factory.mktemp("home"))
    run("/usr/bin/python3", "-m", "venv", "--without-pip", site.home / "base")
    packages = next(site.home.glob("base/lib/*/site-packages"))
    for name, text in {
        "twin.py": "WHOSE = 'base'",
        "space/theirs.py": "",
        "old/theirs.py": "",
        "base-nspkg.pth": OLD_NAMESPACE,
    }.items():
        (packages / name).parent.mkdir(exist_ok=True)
        (packages / name).write_text(text)
    (site.home / "check.py").write_text("import thing")
    site.tfhpc("import", whole_wheel(site.home), "--base", "base", "--proof", "check.py")
    return site


@pytest.mark.parametrize(
    "command, output",
    [
        ("thing-cli; thing-gui; command -v no-command || echo none", "main main none"),
        ("in-python", "Python"),
        ("in-shell word; in-c; from-data", "shell word C data"),
        ("python -c 'import pure, space.ours, space.theirs'", ""),
        ("python -c 'import old.ours, old.theirs'", ""),
        ("python -I -c 'import sys, twin; print(sys.pth_ran, twin.WHOSE)'", "True wheel"),
        ("cd $TFHPC_SITE/builds/*/*/1; cat data/share/thing/* include/thing/*", "1 2// header"),
    ],
)
def test_each_part_of_a_wheel_works(served, command, output):
    assert served.shell(f"ml thing; {command}").stdout.split() == output.split()


@pytest.mark.parametrize("python", ["base", "python27"])
def test_the_proof_and_the_module_read_pth_files_alike(site, request, python):
    (site.home / "check.py").write_text("import sys, twin, old.ours; assert sys.pth_ran")
    base = request.getfixturevalue(python)
    site.tfhpc("import", whole_wheel(site.home), "--base", base, "--proof", "check.py")
    site.shell("ml thing; python check.py")


def test_a_wheel_that_is_all_in_a_namespace_names_its_build_at_import(site, base):
    wheel = make_wheel(site.home / "part.whl", {"space/part/__init__.py": ""}, "part")
    site.tfhpc("import", wheel, "--base", base, "--unproved")
    job = {"SLURM_JOB_ID": "1", "SLURM_CPUS_PER_TASK": "1"}
    assert "tfhpc: part/1.0" in site.shell("ml part; python -c 'import space.part'", env=job).stderr


@pytest.mark.parametrize("python", ["base", "python27"])
def test_a_container_image_gets_the_same_commands(site, request, python):
    """The image's installer, with its two fixed directories moved."""
    script = (ROOT / "src/launcher/python/tfhpc_install.py").read_text()
    script = script.replace("/opt/tfhpc", str(site.root))
    script = script.replace("/build/result/wheel", str(site.home))
    site.write("index.json", json.dumps({"builds": [{"base": {}, "requires": {"glibc": None}}]}))
    (site.root / "runtime/bin").mkdir(parents=True)
    whole_wheel(site.home)
    site.run(request.getfixturevalue(python) / "bin/python", "-c", script)
    commands = sorted((site.root / "runtime/bin").iterdir())
    said = [site.run(one, env={"PYTHONPATH": str(site.root / "lib")}).stdout for one in commands]
    assert "".join(said).split() == ["data", "C", "Python", "shell", "main", "main"]
    assert (site.root / "data/share/thing/table").read_text() == "1 2"

"""Runs a script under a module with its bundles and without, and tells what differs."""

import json
import re

OFF = {"TFHPC_NO_BUNDLE": "1"}
# All that a program can learn of how each module was found, and of the code that it got.
DESCRIBE = """
import json, sys
def describe(module):
    own = getattr(module, "__dict__", {})
    spec, loader = own.get("__spec__"), own.get("__loader__")
    functions = [one for one in list(own.values()) if type(one) is type(describe)]
    if own.get("__name__") == "linecache":  # two of whose functions are wrapped
        functions = [getattr(one, "__wrapped__", one) for one in functions]
    codes = [one.__code__ for one in functions]
    return [
        [repr(own.get(name)) for name in ("__name__", "__file__", "__cached__", "__package__")],
        list(own.get("__path__", [])),
        spec and [spec.name, spec.origin, spec.cached, spec.has_location, spec.loader is loader],
        repr(type(loader)),
        sorted(vars(loader)) if "FileLoader" in type(loader).__name__ else None,
        sorted({"%s:%d" % (code.co_filename, code.co_firstlineno) for code in codes}),
    ]
print(json.dumps({name: describe(module) for name, module in list(sys.modules.items())}))
"""


def traced(site, module, script, python="python", env=None):
    """What the script prints, and the path of each of its calls that names one."""
    (site.home / "script.py").write_text(script)
    strace = "strace --seccomp-bpf -fqq -s 4096 -e trace=%file -e signal=none -o trace"
    done = site.shell(
        f"ml {module}; {strace} {python} script.py",
        env={"PYTHONDONTWRITEBYTECODE": "1", **(env or {})},
    )
    lines = (site.home / "trace").read_text()
    return done.stdout, re.findall(r'(?m)^\d+ +(?!getcwd)\w+\([^"\n]*"([^"]+)"', lines)


def gain(site, module, script, python="python", env=None):
    """How many times fewer calls the bundles need. The output and the modules must be alike."""
    runs = [
        traced(site, module, script + "\n" + DESCRIBE, python, {**(env or {}), **switch})
        for switch in (OFF, {})
    ]
    (*said, modules), (*said_with, modules_with) = (output.splitlines() for output, _ in runs)
    assert said_with == said, (said_with, said)
    off, on = json.loads(modules), json.loads(modules_with)
    # AutoGraph gives the modules that it writes random names.
    names = {name for name in {*off, *on} if not name.startswith("__autograph_generated_")}
    pairs = [(off.get(name), on.get(name)) for name in names]
    differing = [pair for pair in pairs if pair[0] != pair[1]]
    assert not differing, differing[:3]
    return len(runs[0][1]) / len(runs[1][1])


def bundles_of(site):
    return sorted(path for path in site.root.glob("runtime/bundles/**/*") if path.is_file())

"""Runs tfhpc's hook in a Python that does not get it from PYTHONPATH. Written by tfhpc.

In a prefix that tfhpc made, this is the standard library's sitecustomize.py and usercustomize.py.
There it is found under -E and -I, and by every virtual environment that is made on the prefix.
It only finds the site's hook, so it outlasts an upgrade. Runs on Python 2.7 and 3.
"""
import os
import sys

MYPY = False
if MYPY:
    from typing import Any  # noqa: F401


def _run_hook():
    # type: () -> None
    prefix = os.path.abspath(__file__).rpartition("/lib/")[0]
    loaded = os.environ.get("TFHPC_MODULES", "").partition(":")[0]
    if not loaded and not os.path.exists(prefix + "/.tfhpc-packages.json"):
        return  # only a prefix from `tfhpc install` implies a module
    site = loaded.partition("@")[2] or os.path.dirname(os.path.dirname(prefix))
    path = site + "/runtime/python/sitecustomize.py"
    machinery = sys.modules.get("_frozen_importlib_external")  # type: Any
    try:
        if machinery:  # it takes the byte code that tfhpc_pack.py has left
            loader = machinery.SourceFileLoader("hook", path)
            loader.set_data = lambda *_, **__: None
            code = loader.get_code("hook")
        else:
            with open(path, "rb") as source:
                code = compile(source.read(), path, "exec")
    except IOError:  # nothing is published yet
        return
    hook = sys.modules["_tfhpc_hook"] = type(sys)("_tfhpc_hook")
    vars(hook).update(__file__=path, _OWN_PREFIX=prefix)
    eval(code, vars(hook))


def _run_shadowed_module():
    # type: () -> None
    """Runs the sitecustomize or usercustomize that this file shadows, if there is one."""
    here = os.path.dirname(__file__)
    for directory in sys.path[sys.path.index(here) + 1:] if here in sys.path else []:
        for path in (directory + "/" + __name__ + end for end in (".py", "/__init__.py")):
            if not directory.endswith("/lib-dynload") and os.path.isfile(path):
                with open(path, "rb") as source:
                    code = compile(source.read(), path, "exec")
                globals()["__file__"] = path
                eval(code, globals())
                return


# tfhpc's build and proof jobs must use this very prefix, so the hook must not switch it.
if "_tfhpc_hook" not in sys.modules and "TFHPC_OWN_JOB" not in os.environ:
    _run_hook()
_run_shadowed_module()

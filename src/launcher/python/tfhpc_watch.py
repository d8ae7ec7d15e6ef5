"""What the hook does when a package is imported: it refuses a build that would crash, names the
copy that runs, starts the bundles, and caps the thread pools that no variable controls.

Runs on Python 2.7 and 3.
"""
import os
import sys

MYPY = False
if MYPY:
    from typing import Any, Dict, List, Optional, Tuple  # noqa: F401

_HOOK = sys.modules["_tfhpc_hook"]  # type: Any
_watcher, _call = _HOOK.watcher, _HOOK._call
_imports = {}  # type: Dict[str, Tuple[str, str]]
_loading = []  # type: List[str]


def note(name="", version="", directory="", build="", state=""):
    # type: (str, str, str, str, str) -> None
    """Tells the launcher that measures this task of this Python, or of an import."""
    try:
        notes = os.open(os.environ["TFHPC_NOTES"], os.O_WRONLY | os.O_APPEND)
    except (KeyError, OSError):  # nobody measures, or the variable is from a job that has ended
        return
    try:
        fields = [sys.executable or "", sys.version.split()[0], name, version, directory, build]
        fields += [state] + [os.path.abspath(entry) for entry in sys.path if isinstance(entry, str)]
        encode = getattr(os, "fsencode", str)  # type: Any
        os.write(notes, encode("\x1f".join(fields) + "\0"))
    except (OSError, UnicodeError):
        pass
    finally:
        os.close(notes)


def _note_gpus(*fields):
    # type: (*str) -> None
    """Notes whether TensorFlow 2 has found a GPU, without making it look for one."""
    context = getattr(sys.modules.get("tensorflow.python.eager.context"), "_context", None)
    devices = getattr(context, "_physical_devices", None) or []
    kinds = [getattr(device, "device_type", "") for device in devices]
    if kinds:
        note(*fields + ("gpu" if "GPU" in kinds else "no gpu",))


def _places_of(name):
    # type: (str) -> List[str]
    """The entries of sys.path that have this package."""
    stem = name.replace(".", "/")
    return [entry for entry in sys.path if any(
        os.path.isfile(os.path.join(entry, stem + end)) for end in ("/__init__.py", ".py"))]


class _Refusal(object):
    """A loader that fails the import of a package that would crash. find_spec still succeeds."""

    def __init__(self, reason):
        # type: (str) -> None
        self.reason = reason

    def create_module(self, *_):
        # type: (*Any) -> None
        raise ImportError(self.reason)

    exec_module = load_module = create_module


def _refuses(name):
    # type: (str) -> bool
    """A copy anywhere but in a base is the user's own."""
    return name in _watcher.refusals and all(place in _watcher.bases for place in _places_of(name))


def _prepare(name):
    # type: (str) -> None
    # A script often imports numpy first, and much else with it.
    if _watcher.libraries and (name in _watcher.offers or name == "numpy"):
        _call("bundle.start", os.path.dirname(_HOOK._HERE) + "/bundles", _watcher.libraries)
    if name in ("numpy", "torch") and os.environ.get("OMP_NUM_THREADS") != _watcher.openmp:
        _call("workers.follow_openmp")
    if name == "tensorflow" and _watcher.cpus:
        _call("pools.limit_cpus", _watcher.cpus[0], int(_watcher.cpus[1]))


def _watches(name):
    # type: (str) -> bool
    has_news = _watcher.node or _watcher.warnings
    return name in _HOOK._AFTER_IMPORT or name in _watcher.counters or (
        name in _watcher.offers and bool(has_news))


def become_worker(cpus):
    # type: (int) -> None
    _watcher.threads = "in a worker with %d of the task's CPUs" % cpus
    if _watcher.cpus:
        _watcher.cpus = (_watcher.cpus[0], str(cpus))
        if any(name in sys.modules for name in ["tensorflow"] + list(_watcher.counters)):
            _call("pools.limit_cpus", _watcher.cpus[0], cpus)


def _begin(name, file=None):
    # type: (str, Optional[str]) -> None
    """Says which copy of a package is about to run. No line is said twice in a task."""
    offer = _watcher.offers.get(name)
    if offer is None:
        return
    places = [file.rpartition("/" + name.replace(".", "/"))[0]] if file else _places_of(name)
    if not places:
        return
    directory = os.path.abspath(places[0])
    build, _, home = offer.partition(" ")
    is_build = os.path.isdir(home) and os.path.realpath(home) == os.path.realpath(directory)
    origin = (directory, build if is_build else "")
    if origin in _imports.values() and name != "tensorflow":
        return  # a build can have several top-level names
    _imports[name] = origin
    note(name, "", *origin)
    said = os.environ.get("TFHPC_SAID", "").splitlines()
    lines = list(_watcher.warnings)
    what = build if is_build else "%s from %s" % (name, directory)
    if _watcher.node and not any(
            " %s " % what in line and "warning:" not in line and " on %s," % _watcher.node in line
            for line in said):
        lines.append("tfhpc: %s on %s, %s" % (what, _watcher.node, _watcher.threads))
        if build and not is_build:
            lines.append("tfhpc: warning: that copy comes before the loaded module's, and "
                         "tfhpc did not choose it for this node")
    lines = [line for line in lines if line not in said]
    if lines:
        os.environ["TFHPC_SAID"] = "\n".join(said + lines)
        sys.stderr.write("\n".join(lines) + "\n")
        sys.stderr.flush()  # Python 3 before 3.9 would hold it back, and a crash lose it


def _finish(name):
    # type: (str) -> None
    if name in _imports:
        directory, build = _imports[name]
        version = getattr(sys.modules.get(name), "__version__", "")
        note(name, str(version), directory, build, "done")
        if name == "tensorflow" and "TFHPC_NOTES" in os.environ:
            __import__("atexit").register(_note_gpus, name, str(version), directory, build)
    if _watcher.cpus and name in _watcher.counters:
        _call("pools.limit_cpus", _watcher.cpus[0], int(_watcher.cpus[1]), _watcher.counters[name])
    for action in _HOOK._AFTER_IMPORT.get(name, ()):
        _call(action, sys.modules.get(name))


def find_spec(name, path, target):
    # type: (str, Any, Any) -> Any
    if _refuses(name):
        from importlib.machinery import ModuleSpec
        return ModuleSpec(name, _Refusal(_watcher.refusals[name]))  # type: ignore
    _prepare(name)
    if not _watches(name):
        return None
    spec = None  # type: Any
    for finder in sys.meta_path[sys.meta_path.index(_watcher) + 1:]:
        spec = spec or hasattr(finder, "find_spec") and finder.find_spec(name, path, target)
    execute = getattr(getattr(spec, "loader", None), "exec_module", None)  # type: Any
    if execute:
        def exec_module(module):
            # type: (Any) -> None
            is_it = module.__name__ == name  # an archive has one loader for all its modules
            if is_it:
                _begin(name, spec.origin)
            execute(module)
            if is_it:
                _finish(name)
        spec.loader.exec_module = exec_module
    return spec or None


def find_module(name):
    # type: (str) -> Any
    """For Python 2, to which this module is a loader."""
    if _refuses(name):
        return _Refusal(_watcher.refusals[name])
    _prepare(name)
    if name in _watcher.offers and not _places_of(name):
        return None
    return sys.modules[__name__] if _watches(name) and name not in _loading else None


def load_module(name):
    # type: (str) -> Any
    _begin(name)
    _loading.append(name)
    try:
        __import__(name)
    finally:
        _loading.remove(name)
    _finish(name)
    return sys.modules[name]

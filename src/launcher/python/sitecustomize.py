"""The hook: gives each starting Python this node's build and the job's thread counts.

The choice is made as Python starts, and not when the module is loaded, because sbatch carries the
login node's modules to whatever node the job gets. A module's `python` is the launcher, which
passes its instructions in TFHPC_ORDERS. A Python started by its own path runs the launcher to get
them. Python finds this file on PYTHONPATH, or through tfhpc_stub.py in a prefix that tfhpc made.

Runs on Python 2.7 and 3, at every start, so it imports only what Python has already loaded, and
leaves all that can wait for an import to tfhpc_watch.py. It is also there as usercustomize.py, for
when a user's own sitecustomize comes first on the path.
"""
import os
import site
import sys

MYPY = False
if MYPY:
    from typing import Any, Dict, List, Optional, Tuple  # noqa: F401

# This file's sys.path entry: a directory, or a zip archive that tfhpc_pack.py made.
_ENTRY = os.path.abspath(__file__).rpartition("customize")[0].rpartition("/")[0]
_HERE = os.path.dirname(_ENTRY) if _ENTRY.endswith(".zip") else _ENTRY
_LAUNCHER = os.path.join(os.path.dirname(_HERE), "bin", "tfhpc-run")
if not _HERE.endswith("/runtime/python"):  # not a site's copy, so `tfhpc run` names the launcher
    _LAUNCHER = os.environ.get("TFHPC_LAUNCHER", _LAUNCHER)

# Set by tfhpc_stub.py, so that the launcher can find this prefix's module when none is loaded.
_OWN_PREFIX = globals().get("_OWN_PREFIX")

# What to call once a module is imported: "HELPER.FUNCTION", for FUNCTION(module) of the file
# tfhpc_HELPER.py beside this one. That file is not read until then.
_AFTER_IMPORT = {
    "tensorflow.python.client.session": ["pools.fill_in_configs"],
    "tensorflow.python.training.server_lib": ["pools.fill_in_configs"],
    "tensorflow.python.eager.context": ["pools.fill_in_configs"],
    "multiprocessing.process": ["workers.watch_processes"],
    "multiprocessing.spawn": ["workers.watch_spawning"],
    "multiprocessing.pool": ["workers.size_pools"],
    "concurrent.futures.process": ["workers.size_pools"],
    "joblib._parallel_backends": ["workers.watch_joblib"],
}


def _abi():
    # type: () -> str
    flags = getattr(sys, "abiflags", "mu" if sys.maxunicode > 0xFFFF else "m")
    return "cp%d%d%s" % (sys.version_info[0], sys.version_info[1], flags)


def _start(command, output):
    # type: (List[str], int) -> int
    if sys.version_info >= (3, 8):
        return os.posix_spawn(command[0], command, os.environ,
                              file_actions=[(os.POSIX_SPAWN_DUP2, output, 1)])
    child = os.fork()
    if child == 0:
        try:
            os.dup2(output, 1)
            os.execv(command[0], command)
        finally:
            os._exit(127)
    return child


def _ask_launcher():
    # type: () -> List[str]
    command = [_LAUNCHER, "--python-hook", _abi()]
    if _OWN_PREFIX:
        command += ["--python-prefix", _OWN_PREFIX]
    command += ["--", sys.executable or "python"]
    reader, writer = os.pipe()
    try:
        try:
            child = _start(command, writer)
        finally:
            os.close(writer)
        data = b"".join(iter(lambda: os.read(reader, 1 << 16), b""))
    finally:
        os.close(reader)
    try:
        os.waitpid(child, 0)
    except OSError:  # SIGCHLD is ignored, so the system has reaped it
        pass
    if not data:
        raise OSError("%s gave no answer" % _LAUNCHER)
    return getattr(os, "fsdecode", str)(data).split("\0")


def _instructions():
    # type: () -> List[Tuple[str, str, str]]
    fields = os.environ.pop("TFHPC_ORDERS", "").split("\x1f")
    fields = fields[1:] if fields[0] == str(os.getpid()) else _ask_launcher()
    return list(zip(fields[0::3], fields[1::3], fields[2::3]))


def _code_of(path):
    # type: (str) -> Any
    """Takes the byte code that tfhpc_pack.py has left, if that is current."""
    machinery = sys.modules.get("_frozen_importlib_external")  # type: Any
    if machinery:
        loader = machinery.SourceFileLoader("hook", path)
        loader.set_data = lambda *_, **__: None  # an admin's umask might close it to users
        return loader.get_code("hook")
    with open(path, "rb") as source:
        return compile(source.read(), path, "exec")


def _helper(name):
    # type: (str) -> Any
    """The module in tfhpc_NAME.py, whose directory is not on sys.path."""
    name = "tfhpc_" + name
    if name not in sys.modules:
        module = type(sys)(name)
        module.__file__ = path = os.path.join(_HERE, name + ".py")
        eval(_code_of(path), vars(module))
        sys.modules.setdefault(name, module)
    return sys.modules[name]


def _call(action, *arguments):
    # type: (str, *Any) -> Any
    """Calls "HELPER.FUNCTION". A fault in it must not cost the user a job."""
    helper, _, function = action.partition(".")
    try:
        return getattr(_helper(helper), function)(*arguments)
    except Exception as error:
        sys.stderr.write("tfhpc: warning: tfhpc_%s failed: %r\n" % (action, error))


class _ImportWatcher(object):
    """Keeps the launcher's instructions, and calls tfhpc_watch.py at the imports they concern."""

    def __init__(self):
        # type: () -> None
        self.refusals = {}  # type: Dict[str, str]
        self.offers = {}  # type: Dict[str, str]
        self.warnings = []  # type: List[str]
        self.node = self.threads = self.scope = ""
        self.openmp = None  # type: Optional[str]
        self.bases = []  # type: List[str]
        self.libraries = {}  # type: Dict[str, str]
        self.cpus = None  # type: Optional[Tuple[str, str]]
        self.counters = {}  # type: Dict[str, List[str]]

    def become_worker(self, cpus):
        # type: (int) -> None
        _call("watch.become_worker", cpus)

    def _concerns(self, name):
        # type: (str) -> bool
        return name in self.offers or name in _AFTER_IMPORT or name in ("numpy", "torch")

    def find_spec(self, name, path=None, target=None):
        # type: (str, Any, Any) -> Any
        return _call("watch.find_spec", name, path, target) if self._concerns(name) else None

    def find_module(self, name, path=None):
        # type: (str, Any) -> Any
        """Python 2 asks this in place of find_spec."""
        return _call("watch.find_module", name) if self._concerns(name) else None


def _is_among(entry, directories):
    # type: (str, List[str]) -> bool
    """Whether an entry of sys.path is one of these site-packages, through any symlink."""
    if entry in directories or not entry.endswith("-packages"):
        return entry in directories
    # A site may have hundreds, so the user's own are not compared with each.
    is_venv = getattr(sys, "base_prefix", sys.prefix) != sys.prefix
    is_own = entry == site.USER_SITE or (is_venv and entry.startswith(sys.prefix + "/"))
    for directory in directories if len(directories) == 1 or not is_own else []:
        try:
            if os.path.samefile(entry, directory):
                return True
        except OSError:
            pass
    return False


def _position(directory):
    # type: (str) -> int
    """The index of a directory on sys.path, through any symlink; len(sys.path) if absent."""
    if directory in sys.path:
        return sys.path.index(directory)
    found = [at for at, entry in enumerate(sys.path) if _is_among(entry, [directory])]
    return min(found + [len(sys.path)])


def _remove_site_packages(directory):
    # type: (str) -> None
    """Takes a site-packages off the path, with all that its .pth files have brought in."""
    def is_within(path):
        # type: (Any) -> bool
        return isinstance(path, str) and (path + "/").startswith(directory + "/")

    sys.path[:] = [entry for entry in sys.path if not is_within(entry)]
    for name, module in list(sys.modules.items()):
        if any(is_within(entry) for entry in getattr(module, "__dict__", {}).get("__path__", [])):
            del sys.modules[name]


def _use_base(directory, others):
    # type: (str, List[str]) -> str
    """Puts the chosen site-packages on sys.path in place of `others`, and returns its entry."""
    at = _position(directory)
    if at == len(sys.path):
        for entry in [entry for entry in sys.path if _is_among(entry, others)]:
            _remove_site_packages(entry)
        at = len(sys.path)
        site.addsitedir(directory)
    return sys.path[at]


def _use_wheel(directory, base):
    # type: (str, str) -> None
    """Puts a wheel and the paths of its .pth files before the base, and so after a virtual
    environment's own packages."""
    at = _position(base)
    sys.path.insert(at, directory)
    known = len(sys.path)
    site.addsitedir(directory)
    sys.path[at + 1:] = sys.path[known:] + sys.path[at + 1:known]


def _apply(instructions):
    # type: (List[Tuple[str, str, str]]) -> None
    for kind, key, value in instructions:
        if kind == "env":  # a variable, and its value
            os.environ[key] = value
        elif kind == "cpus":  # the path of libtfhpc-cpus.so, and the number of CPUs
            watcher.cpus = (key, value)
        elif kind == "count":  # a package, and "LIBRARY FUNCTION..." for limit_cpus
            watcher.counters.setdefault(key, []).append(value)
        elif kind == "after":  # a module, and one more entry for _AFTER_IMPORT
            _AFTER_IMPORT.setdefault(key, []).append(value)
        elif kind == "say":  # a package, and warnings to print at its import or that of an offer
            watcher.offers.setdefault(key, "")
            watcher.warnings = value.splitlines()
        elif kind == "offer":  # a package, and "BUILD DIRECTORY" of the module's copy
            watcher.offers[key] = value
        elif kind == "job":  # the node, and the thread counts in words, for the start-up line
            watcher.node, watcher.threads = key, value
        elif kind == "scope":  # where a worker's TFHPC_SHARE holds
            watcher.scope = key
        elif kind == "refuse":  # a package, and why it may not be imported
            watcher.refusals[key] = value
        elif kind == "base":  # the chosen site-packages, and those of other builds
            watcher.libraries[key] = _use_base(key, value.split(":") if value else [])
            watcher.bases.append(watcher.libraries[key])
        elif kind == "build":  # an installed wheel's directory, and its base's site-packages
            _use_wheel(key, value)
            watcher.libraries[key] = key
    watcher.openmp = os.environ.get("OMP_NUM_THREADS")
    sys.meta_path.insert(0, watcher)
    if "TFHPC_NOTES" in os.environ:
        _call("watch.note")


def _import_shadowed_module():
    # type: () -> None
    """Imports the sitecustomize or usercustomize that this file shadows, if there is one."""
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if __name__ not in str(error):
            raise
    finally:
        sys.modules.setdefault(__name__, this)


watcher = _ImportWatcher()
# Leave sys.path, so that later imports do not search this entry on a shared file system.
sys.path[:] = [entry for entry in sys.path if entry != _ENTRY]
# Only the first copy of the hook acts. The reference also keeps Python 2 from clearing the module.
if sys.modules.setdefault("_tfhpc_hook", sys.modules[__name__]) is sys.modules[__name__]:
    try:
        _apply(_instructions())
    except OSError as failure:
        sys.stderr.write("tfhpc: warning: no build was chosen for this Python: %s\n" % failure)
    if "TFHPC_RESUME" in os.environ:
        _call("resume.start", _AFTER_IMPORT)
if __name__ != "_tfhpc_hook":
    _import_shadowed_module()

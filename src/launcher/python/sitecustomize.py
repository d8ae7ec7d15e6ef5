"""Gives each Python that starts this node's build and the job's thread counts.

The choice is made as Python starts, and not when the module is loaded, because sbatch carries the
login node's modules to whatever node the job gets. A module's `python` is the launcher, which
leaves its orders in the environment. A Python that is started by its own path asks for them. It
finds this file on PYTHONPATH, or through tfhpc_stub.py in a prefix that tfhpc made.

Runs on Python 2.7 and 3, at every start, so it imports only what Python has already loaded. It is
also there as usercustomize.py, for when a user's own sitecustomize comes first on the path.
"""
import os
import site
import sys

MYPY = False
if MYPY:
    from typing import Any, Dict, List, Optional, Tuple  # noqa: F401

# Its place on the path: a directory, or an archive there that tfhpc_pack.py made.
_ENTRY = os.path.abspath(__file__).rpartition("customize")[0].rpartition("/")[0]
_HERE = os.path.dirname(_ENTRY) if _ENTRY.endswith(".zip") else _ENTRY
_LAUNCHER = os.path.join(os.path.dirname(_HERE), "bin", "tfhpc-run")
if not _HERE.endswith("/runtime/python"):  # not a site's copy, so `tfhpc run` has put it here
    _LAUNCHER = os.environ.get("TFHPC_LAUNCHER", _LAUNCHER)

# The stub gives its prefix, since an installed build serves its module even where none is loaded.
_OWN_PREFIX = globals().get("_OWN_PREFIX")

# Modules with a class that takes a ConfigProto and starts thread pools.
_POOL_OWNERS = {
    "tensorflow.python.client.session": "BaseSession",
    "tensorflow.python.training.server_lib": "Server",
    "tensorflow.python.eager.context": "Context",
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
    reader, writer = os.pipe()
    with os.fdopen(reader, "rb") as answer:
        try:
            child = _start(command, writer)
        finally:
            os.close(writer)
        data = answer.read()
    try:
        os.waitpid(child, 0)
    except OSError:  # SIGCHLD is ignored, so the system has reaped it
        pass
    if not data:
        raise OSError("%s gave no answer" % _LAUNCHER)
    return getattr(os, "fsdecode", str)(data).split("\0")


def _orders():
    # type: () -> List[Tuple[str, str, str]]
    fields = os.environ.pop("TFHPC_ORDERS", "").split("\x1f")
    fields = fields[1:] if fields[0] == str(os.getpid()) else _ask_launcher()
    return list(zip(fields[0::3], fields[1::3], fields[2::3]))


class _Refusal(object):
    """The loader of a package that would crash here. Looking for the package does no harm."""

    def __init__(self, reason):
        # type: (str) -> None
        self.reason = reason

    def create_module(self, *_):
        # type: (*Any) -> None
        raise ImportError(self.reason)

    exec_module = load_module = create_module


class _ImportWatcher(object):
    """Stops the import of a build that would crash, and sizes the pools that no variable does."""

    def __init__(self):
        # type: () -> None
        self.refusals = {}  # type: Dict[str, str]
        self.news = {}  # type: Dict[str, str]
        self.bases = []  # type: List[str]
        self.cpus = None  # type: Optional[Tuple[str, str]]
        self.counters = {}  # type: Dict[str, List[str]]
        self._loading = []  # type: List[str]
        self._pools = {}  # type: Dict[str, Any]

    def _helper(self, name):
        # type: (str) -> Any
        if not self._pools:
            with open(os.path.join(_HERE, "tfhpc_pools.py"), "rb") as source:
                eval(compile(source.read(), source.name, "exec"), self._pools)
        return self._pools[name]

    def _prepare(self, name):
        # type: (str) -> None
        news = self.news.get(name)
        if news:
            self.news = {}
            os.environ["TFHPC_SAID"] = news
            sys.stderr.write(news + "\n")
        if name == "tensorflow" and self.cpus:
            self._helper("limit_cpus")(self.cpus[0], int(self.cpus[1]))

    def _refuses(self, name):
        # type: (str) -> bool
        if name not in self.refusals:
            return False
        for directory in sys.path:
            package = os.path.join(directory, name)
            if directory not in self.bases and (
                    os.path.isfile(package + "/__init__.py") or os.path.isfile(package + ".py")):
                return False  # the user's own copy
        return True

    def _limit(self, module, name):
        # type: (Any, str) -> None
        if name in _POOL_OWNERS:
            self._helper("fill_in_config")(getattr(module, _POOL_OWNERS[name], None))
        elif self.cpus:
            self._helper("limit_cpus")(self.cpus[0], int(self.cpus[1]), self.counters[name])

    def find_spec(self, name, path=None, target=None):
        # type: (str, Any, Any) -> Any
        if self._refuses(name):
            from importlib.machinery import ModuleSpec
            return ModuleSpec(name, _Refusal(self.refusals[name]))  # type: ignore
        self._prepare(name)
        if name not in _POOL_OWNERS and name not in self.counters:
            return None
        from importlib.machinery import PathFinder
        spec = PathFinder.find_spec(name, path)  # type: Any
        if spec is not None and spec.loader is not None:
            execute = spec.loader.exec_module

            def exec_module(module):
                # type: (Any) -> None
                execute(module)
                self._limit(module, name)
            spec.loader.exec_module = exec_module
        return spec

    # Python 2 asks these two in place of find_spec.
    def find_module(self, name, path=None):
        # type: (str, Any) -> Any
        if self._refuses(name):
            return _Refusal(self.refusals[name])
        self._prepare(name)
        watched = name in _POOL_OWNERS or name in self.counters
        return self if watched and name not in self._loading else None

    def load_module(self, name):
        # type: (str) -> Any
        self._loading.append(name)
        try:
            __import__(name)
        finally:
            self._loading.remove(name)
        self._limit(sys.modules[name], name)
        return sys.modules[name]


def _position(directory):
    # type: (str) -> int
    """Where a directory is on sys.path, under any name; else the end."""
    if directory in sys.path:
        return sys.path.index(directory)
    for at, entry in enumerate(sys.path):
        try:
            if entry.endswith("-packages") and os.path.samefile(entry, directory):
                return at
        except OSError:
            pass
    return len(sys.path)


def _forget(directory):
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
    """Puts the chosen base on the path, in the place of any other that this Python stands on."""
    at = _position(directory)
    if at == len(sys.path):
        for other in others:
            if _position(other) < len(sys.path):
                _forget(sys.path[_position(other)])
        at = len(sys.path)
        site.addsitedir(directory)
    return sys.path[at]


def _apply(orders):
    # type: (List[Tuple[str, str, str]]) -> None
    watcher = _ImportWatcher()
    for kind, key, value in orders:
        if kind == "env":  # a variable, and its value
            os.environ[key] = value
        elif kind == "cpus":  # the library that can stand in for a count of CPUs, and the count
            watcher.cpus = (key, value)
        elif kind == "count":  # a package, and one of its libraries with the functions that count
            watcher.counters.setdefault(key, []).append(value)
        elif kind == "say":  # a package, and what to print at its import
            watcher.news[key] = value
        elif kind == "refuse":  # a package, and why it may not be imported
            watcher.refusals[key] = value
        elif kind == "base":  # the chosen site-packages, and those of other builds
            watcher.bases.append(_use_base(key, value.split(":") if value else []))
        elif kind == "build":  # an installed wheel, and its base
            # Before the base, and so after a virtual environment's own packages.
            sys.path.insert(_position(value), key)
    sys.meta_path.insert(0, watcher)


def _import_hidden_module():
    # type: () -> None
    """Imports the module of this name that Python would have found without this one."""
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if __name__ not in str(error):
            raise
    finally:
        sys.modules.setdefault(__name__, this)


# Off the path, it costs later imports no look at a shared file system.
sys.path[:] = [entry for entry in sys.path if entry != _ENTRY]
# The first copy to run does the work. Python 2 would also empty a module that nothing holds.
if sys.modules.setdefault("_tfhpc_hook", sys.modules[__name__]) is sys.modules[__name__]:
    try:
        _apply(_orders())
    except OSError as failure:
        sys.stderr.write("tfhpc: warning: no build was chosen for this Python: %s\n" % failure)
if __name__ != "_tfhpc_hook":
    _import_hidden_module()

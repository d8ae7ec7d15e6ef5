"""Serves folders' listings and modules' byte code from bundles, which tfhpc_make_bundle.py writes.

Python still walks sys.path and each package's __path__, and makes its usual specs and loaders. Only
the finder of each folder is exchanged, for one that knows the answer. Whatever a bundle lacks, or
has from before a change, is left to the finder that Python would have used.

Runs on Python 2.7 and 3, and acts from 3.5 on.
"""
import marshal
import os
import sys

MYPY = False
if MYPY:
    from typing import Any, Dict, List, Optional, Set, Tuple  # noqa: F401

_machinery = sys.modules.get("_frozen_importlib_external")  # type: Any
_FileFinder = getattr(_machinery, "FileFinder", object)  # type: Any

# A bundle is its records, then its index, and then this mark with the index's offset and size.
# Each record starts with the bundle's stamp, and holds a module's code or a folder's table.
MARK = b"tfhpc bundle 1 " + getattr(_machinery, "MAGIC_NUMBER", b"")
_END_SIZE = len(MARK) + 32
# A table gives each name that may be imported from its folder one of these, or a file: its suffix,
# its time, and the offset and size of its code, which an extension module lacks.
ASK_THE_DISK, PACKAGE = 0, 1
_CHUNK = 1 << 20

_has_started = _spares_linecache = False
_loaders = []  # type: List[Tuple[str, Any]]
_folders = {}  # type: Dict[str, _Folder]
_top_names = set()  # type: Set[str]
_served_files = set()  # type: Set[str]


def loader_details():
    # type: () -> List[Tuple[Any, List[str]]]
    """What Python looks for in a folder, in its order."""
    return list(_machinery._get_supported_file_loaders())


def suffixes():
    # type: () -> List[str]
    return [suffix for _, some in loader_details() for suffix in some]


class _Import(object):
    """The import that the user's code waits for. While it lasts, nothing is looked at twice."""
    spec = None  # type: Any
    seen = {}  # type: Dict[str, Any]

    @classmethod
    def is_running(cls):
        # type: () -> bool
        return getattr(cls.spec, "_initializing", False)


def _is_unchanged(path, time):
    # type: (str, float) -> bool
    found = _Import.seen.get(path)
    if found is None:
        try:
            found = _Import.seen[path] = os.stat(path).st_mtime
        except OSError:
            return False
    return bool(abs(found - time) < 1e-4)  # some file servers round it


class Bundle(object):
    """Reads by offset, so threads and forked workers share its descriptor. A mapped file would
    kill the job if another node replaced it."""

    def __init__(self, file, library):
        # type: (str, str) -> None
        """Raises OSError or ValueError unless the file is a bundle for this Python."""
        self._descriptor = os.open(file, os.O_RDONLY)
        self.library = library
        self._chunks = set()  # type: Set[int]
        try:
            size = os.fstat(self._descriptor).st_size
            end = os.pread(self._descriptor, _END_SIZE, size - _END_SIZE)
            if not end.startswith(MARK):
                raise ValueError(file)
            self.stamp = b""
            index = self.read(int(end[-32:-16], 16), int(end[-16:], 16))
            if not isinstance(index, dict) or index.get("suffixes") != suffixes():
                raise ValueError(file)
            self.stamp, self.roots = index["stamp"], index["roots"]
            self.may_change = index["may_change"]
        except Exception:
            os.close(self._descriptor)
            raise

    def read(self, offset, size):
        # type: (int, int) -> Any
        """A record, or None. The script may have closed the descriptor, and opened another file."""
        try:
            chunk = offset // _CHUNK
            if chunk not in self._chunks:  # its neighbours will be wanted too
                self._chunks.add(chunk)
                os.posix_fadvise(self._descriptor, chunk * _CHUNK, _CHUNK, os.POSIX_FADV_WILLNEED)
            data = os.pread(self._descriptor, size, offset)
            if data.startswith(self.stamp):
                return marshal.loads(memoryview(data)[len(self.stamp):])
        except Exception:  # marshal has many ways to say that it was damaged
            pass
        return None


class _Folder(object):
    __slots__ = "bundle", "path", "top", "time", "place", "_table"

    def __init__(self, bundle, path, top, record):
        # type: (Bundle, str, Optional[_Folder], Any) -> None
        self.bundle, self.path, self.top = bundle, path, top or self
        self.time, self.place = record[0], record[1:]
        self._table = None  # type: Any

    def table(self):
        # type: () -> Any
        """None if the folder may have changed. Any installer changes the one at the top."""
        if not _is_unchanged(self.top.path, self.top.time):
            return None
        if self.bundle.may_change and not _is_unchanged(self.path, self.time):
            return None
        if self._table is None:
            self._table = self.bundle.read(*self.place)
        return self._table


def _lend_code(loader, bundle, place):
    # type: (Any, Bundle, Any) -> None
    """Answers the loader's next get_code, after which it is as Python made it."""
    def get_code(name):
        # type: (str) -> Any
        vars(loader).pop("get_code", None)
        code = bundle.read(*place) if name == loader.name else None
        if code is None:
            return loader.get_code(name)
        _machinery._imp._fix_co_filename(code, loader.path)
        return code
    loader.get_code = get_code
    _served_files.add(loader.path)


def _spare_linecache():
    # type: () -> None
    """TensorFlow takes a traceback for each function that it registers, and linecache would ask
    about the files in it each time. After the import, it asks as usual."""
    global _spares_linecache
    linecache = sys.modules.get("linecache")  # type: Any
    if not hasattr(linecache, "updatecache"):
        return
    _spares_linecache = True
    check, update = linecache.checkcache, linecache.updatecache

    def checkcache(filename=None):
        # type: (Optional[str]) -> None
        if not (_Import.is_running() and filename in _served_files):
            check(filename)

    def updatecache(filename, module_globals=None):
        # type: (str, Any) -> Any
        if _Import.is_running() and filename in _served_files:
            try:
                import tokenize  # from Python 3.13 on, linecache has not yet done so
                with tokenize.open(filename) as source:
                    status, lines = os.fstat(source.fileno()), source.readlines()
                if lines[-1].endswith("\n"):
                    linecache.cache[filename] = status.st_size, status.st_mtime, lines, filename
                    return lines
            except Exception:  # linecache knows what to do about it
                pass
        return update(filename, module_globals)

    for wrapper, plain in [(checkcache, check), (updatecache, update)]:  # type: Any, Any
        for attribute in ("__doc__", "__module__"):
            setattr(wrapper, attribute, getattr(plain, attribute, None))
        wrapper.__qualname__, wrapper.__wrapped__ = wrapper.__name__, plain
        setattr(linecache, wrapper.__name__, wrapper)


class _Finder(_FileFinder):  # type: ignore
    """The finder of a bundled folder, or of another entry of sys.path."""
    _listing = None  # type: Any

    def invalidate_caches(self):
        # type: () -> None
        _Import.seen = {}
        _FileFinder.invalidate_caches(self)

    def find_spec(self, name, target=None):
        # type: (str, Any) -> Any
        is_outermost = not _Import.is_running()
        if is_outermost:
            _Import.seen = {}
        folder = _folders.get(self.path)
        if not folder:
            return self._find_unbundled(name, target)
        spec = ASK_THE_DISK if target else self._find_bundled(folder, name)  # target: a reload
        if spec == ASK_THE_DISK:
            spec = _FileFinder.find_spec(self, name, target)
        if spec and is_outermost:
            _Import.spec = spec
            _adopt_finders(sys.path)
        return spec

    def _find_bundled(self, folder, name):
        # type: (_Folder, str) -> Any
        stem = name.rpartition(".")[2]
        table = folder.table()
        entry = ASK_THE_DISK if table is None else table.get(stem)
        path, places = folder.path + "/" + stem, None
        if entry == PACKAGE:
            table = _folders[path].table() if path in _folders else None
            entry = (table or {}).get("__init__", ASK_THE_DISK)
            path, places = path + "/__init__", [path]
        if not isinstance(entry, tuple):
            return None if entry is None else ASK_THE_DISK
        suffix, time, place = entry
        path += suffix
        # An edit in place changes no folder. It is looked for where it is likeliest.
        is_front = folder.bundle.may_change and folder.path == folder.bundle.library
        if is_front and not _is_unchanged(path, time):
            return ASK_THE_DISK
        loader = dict(_loaders)[suffix](name, path)
        if place and not sys.flags.optimize:
            _lend_code(loader, folder.bundle, place)
        if not _spares_linecache:
            _spare_linecache()
        return _machinery.spec_from_file_location(
            name, path, loader=loader, submodule_search_locations=places)

    def _find_unbundled(self, name, target):
        # type: (str, Any) -> Any
        """The script's folder is searched first for each of the hundreds of top-level modules."""
        stems = _Import.seen.get(self.path + "/")
        if stems is not None and name in _top_names and name not in stems:
            return None
        spec = _FileFinder.find_spec(self, name, target)
        if not self._listing or self._listing[0] is not self._path_cache:
            self._listing = self._path_cache, {one.partition(".")[0] for one in self._path_cache}
        _Import.seen[self.path + "/"] = self._listing[1]
        return spec


def _adopt_finders(paths):
    # type: (List[str]) -> None
    """Leaves alone those to which a tool has given loaders of its own."""
    for path in paths:
        try:
            finder = sys.path_importer_cache.get(path or os.getcwd())  # type: Any
        except (OSError, TypeError):
            continue
        if type(finder) is _FileFinder and finder._loaders == _loaders:
            finder.__class__ = _Finder


def _path_hook(path):
    # type: (str) -> Any
    if path in _folders and _folders[path].table() is not None:
        finder = _Finder(path, *loader_details())
        if finder._loaders == _loaders:
            return finder
    raise ImportError("not in a bundle")


def _add(file, entry):
    # type: (str, str) -> None
    try:
        bundle = Bundle(file, entry)
    except (OSError, ValueError):
        return
    for root, records in bundle.roots.items():
        root = root or entry
        if root not in _folders:
            top = _folders[root] = _Folder(bundle, root, None, records.pop(""))
            _top_names.update(top.table() or ())
            for below, record in records.items():
                _folders[root + below] = _Folder(bundle, root + below, top, record)


def start(directory, libraries):
    # type: (str, Dict[str, str]) -> None
    """`libraries` are the builds' directories of packages, each with its name on sys.path."""
    global _has_started
    if _has_started or not _machinery or os.environ.get("TFHPC_NO_BUNDLE"):
        return
    _has_started = True
    # A virtual environment may stand on another level's base, and have its standard library.
    own = os.path.dirname(os.__file__) + "/site-packages"
    for library, entry in dict({own: own}, **libraries).items():
        _add(directory + library + ".bundle", entry)
    names = [getattr(hook, "__name__", "") for hook in sys.path_hooks]
    if _folders and "zipimporter" in names:
        _loaders.extend(_FileFinder("/", *loader_details())._loaders)
        sys.path_hooks.insert(names.index("zipimporter"), _path_hook)  # after any tool's own
        _adopt_finders(sys.path + list(_folders))

"""tfhpc_make_bundle.py FILE LIBRARY [--with-stdlib] [--may-change]: writes the bundle of a
directory of packages for the Python that runs this, unless FILE is up to date.

It imports none of them, so it works on a CPU that they do not run on. tfhpc_bundle.py describes the
format. Runs on Python 3.5 and later, with -I -S -B.
"""
import hashlib
import marshal
import os
import stat
import struct
import sys
import warnings
from importlib.machinery import SourceFileLoader
from importlib.util import MAGIC_NUMBER, cache_from_source

STDLIB = [entry for entry in sys.path if os.path.isdir(entry)]
sys.path.append(os.path.dirname(__file__))
from tfhpc_bundle import ASK_THE_DISK, MARK, PACKAGE, Bundle, suffixes  # noqa: E402

MYPY = False
if MYPY:
    from typing import Any, BinaryIO, Dict, Iterator, Optional, Tuple  # noqa: F401

SUFFIXES = suffixes()
OPEN_FOLDER = stat.S_IROTH | stat.S_IXOTH


def is_worth_entering(entry, is_top):
    # type: (os.DirEntry[str], bool) -> bool
    """A link may lead to someone's working copy."""
    is_tests = entry.name == "tests" or (is_top and entry.name == "test")
    return (entry.name.isidentifier() and entry.name != "__pycache__" and not is_tests
            and not entry.is_symlink())


def list_folder(path, is_top):
    # type: (str, bool) -> Dict[str, Any]
    """A folder's table, with a suffix, a time and a size for each file."""
    entries = {entry.name: entry for entry in os.scandir(path)}
    "".join(entries).encode("ascii")  # other names depend on the user's locale
    table = {}  # type: Dict[str, Any]
    for stem in sorted({name.partition(".")[0] for name in entries}):
        if stem in entries and entries[stem].is_dir():
            table[stem] = PACKAGE if is_worth_entering(entries[stem], is_top) else ASK_THE_DISK
            continue
        for suffix in SUFFIXES:
            if stem + suffix in entries and entries[stem + suffix].is_file():
                status = entries[stem + suffix].stat()
                is_open = status.st_mode & stat.S_IROTH  # all may read the bundle
                table[stem] = (suffix, status.st_mtime, status.st_size) if is_open else ASK_THE_DISK
                break
    return table


def walk(root, below="", is_in_a_bare_folder=False):
    # type: (str, str, bool) -> Iterator[Tuple[str, float, Dict[str, Any]]]
    """Two folders without a module, one in the other, are taken for headers or data."""
    try:
        status = os.stat(root + below)  # first, so that a change during the walk shows later
        table = list_folder(root + below, not below)
    except (OSError, UnicodeError):
        return
    is_bare = bool(below) and not any(isinstance(entry, tuple) for entry in table.values())
    is_closed = below and status.st_mode & OPEN_FOLDER != OPEN_FOLDER
    if is_closed or (is_bare and is_in_a_bare_folder):
        return
    yield below, status.st_mtime, table
    for stem in sorted(stem for stem in table if table[stem] == PACKAGE):
        for folder in walk(root, below + "/" + stem, is_bare):
            yield folder


def byte_code(path, time, size):
    # type: (str, float, int) -> Optional[bytes]
    """What Python would run, or None if it should find the file's fault for itself."""
    header = MAGIC_NUMBER + b"\0" * (4 if sys.version_info >= (3, 7) else 0)
    header += struct.pack("<II", int(time) & 0xFFFFFFFF, size & 0xFFFFFFFF)
    try:
        with open(cache_from_source(path), "rb") as cached:
            if cached.read(len(header)) == header:
                return cached.read()
    except OSError:
        pass
    try:
        return marshal.dumps(SourceFileLoader("module", path).get_code("module"))
    except Exception:
        return None


def write(output, index, folders):
    # type: (BinaryIO, Dict[str, Any], Any) -> None
    def add(data):
        # type: (bytes) -> Tuple[int, int]
        return output.tell(), output.write(index["stamp"] + data)

    for name, root, below, time, table in folders:
        for stem, entry in sorted(table.items()):
            if isinstance(entry, tuple):
                path = root + below + "/" + stem + entry[0]
                code = byte_code(path, *entry[1:]) if entry[0] == ".py" else None
                table[stem] = entry[:2] + (code and add(code),)
        index["roots"].setdefault(name, {})[below] = (time,) + add(marshal.dumps(table))
    place = output.tell(), output.write(marshal.dumps(index))
    output.write(MARK + b"%016x%016x" % place)


def is_closed_to_others(directory, file):
    # type: (str, str) -> bool
    """Whether some who can reach the file cannot reach the directory."""
    directory = os.path.realpath(directory)
    while not os.path.realpath(file).startswith(directory.rstrip("/") + "/"):
        if not os.stat(directory).st_mode & stat.S_IXOTH:
            return True
        directory = os.path.dirname(directory)
    return False


def make(file, library, options):
    # type: (str, str, Any) -> None
    # The library has no name, since a virtual environment may know it by another.
    roots = [(root, root) for root in STDLIB if "--with-stdlib" in options] + [("", library)]
    folders = [(name, root) + folder for name, root in roots for folder in walk(root)]
    mode = 0o600 if is_closed_to_others(library, file) else 0o644
    facts = [mode, options] + [one[:-1] + (sorted(one[-1].items()),) for one in folders]
    stamp = hashlib.sha256(ascii(facts).encode()).digest()[:8]
    try:
        if Bundle(file, library).stamp == stamp:
            return
    except (OSError, ValueError):
        pass
    index = dict(stamp=stamp, suffixes=SUFFIXES, may_change="--may-change" in options, roots={})
    new = "%s.new-%s-%d" % (file, os.uname().nodename, os.getpid())
    try:
        with open(os.open(new, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode), "wb") as output:
            os.fchmod(output.fileno(), mode)
            write(output, index, folders)
            output.flush()
            os.fsync(output.fileno())
        os.rename(new, file)
    finally:
        if os.path.exists(new):
            os.remove(new)


warnings.simplefilter("ignore")  # of the compiler
try:
    make(sys.argv[1], sys.argv[2], sys.argv[3:])
except OSError as error:
    sys.exit(error.strerror)

"""tfhpc_pack.py [DIRECTORY]: prints a zip archive of the hook, with byte code for the Python that
runs this, and compiles the hook's most used files in DIRECTORY, where users cannot.

Python stats a directory on sys.path again for each import, but reads an archive's index only once.
Runs on Python 2.7 and 3.
"""
import __future__
import io
import marshal
import os
import sys
import zipfile

if sys.version_info[0] == 2:
    from imp import get_magic
    MAGIC = get_magic()
else:
    from importlib.machinery import SourceFileLoader
    from importlib.util import MAGIC_NUMBER as MAGIC
    sys.dont_write_bytecode = False
    for directory in sys.argv[1:]:
        for name in "sitecustomize tfhpc_watch tfhpc_bundle tfhpc_pools tfhpc_workers".split():
            SourceFileLoader(name, os.path.join(directory, name + ".py")).get_code(name)
    sys.dont_write_bytecode = True

with open(os.path.join(os.path.dirname(__file__), "sitecustomize.py"), "rb") as source:
    text = source.read()
header = MAGIC + b"\0" * (12 if sys.version_info >= (3, 7) else 4 * (sys.version_info[0] - 1))
flags = __future__.absolute_import.compiler_flag  # else Python 2 looks inside the package first


def compiled(program):
    # type: (bytes) -> bytes
    return marshal.dumps(compile(program, "<tfhpc hook>", "exec", flags))


# zipimport unmarshals a module twice, so it is given one that holds the hook as a single string.
code = header + compiled(("eval(__import__('marshal').loads(%r))" % compiled(text)).encode())
buffer = io.BytesIO()
with zipfile.ZipFile(buffer, "w") as archive:
    for name in ("sitecustomize", "usercustomize"):
        # A .pyc beside its source is validated by timestamp, which depends on the time zone. As a
        # package's __init__ it is not, and another Python version still falls back on the source.
        archive.writestr(zipfile.ZipInfo(name + "/__init__.pyc"), code)
        archive.writestr(zipfile.ZipInfo(name + ".py"), text)
with io.open(1, "wb") as output:
    output.write(buffer.getvalue())

"""A small conda channel for real micromamba: conda-forge's Python, and packages of the tests' own.

Its package `net` is laid out as conda-forge's TensorFlow is. It has builds for the x86-64 baseline
with Python 3.10 and 3.11, and for x86-64-v3 with 3.12 as well.
"""

import hashlib
import io
import json
import os
import shutil
import tarfile
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from helpers import AVX, AVX2, SSE4, fetched, need
from wheels import KERNEL, compile_library

LEVEL = "_x86_64-microarch-level"
PACKAGES = "lib/python3.11/site-packages"
SHOW = "import net, os; print(net.MARCH, os.environ['NET_THREADS'])"
PACKAGE_FILE = """title = "Net"
proof = "net.py"
conda = { name = "net", gpu = ["net=*=cuda*"] }
threads.intra = ["NET_THREADS"]
"""


class Channel:
    def __init__(self, root):
        self.root = root
        self.records = []
        downloads = fetched("downloads")
        for record in json.loads((downloads / "packages-python.json").read_text())["packages"]:
            name = record.pop("url").rsplit("/", 1)[1]
            self._file(record["subdir"], name).symlink_to(downloads / record["sha256"][:12] / name)
            self.records.append({**record, "fn": name})
        for number, archspec in enumerate(["x86_64", "x86_64_v2", "x86_64_v3", "x86_64_v4"], 1):
            self.add(LEVEL, str(number), archspec, [f"__archspec 1.* {archspec}"], subdir="noarch")
        for python in ("3.10", "3.12"):
            self.add("python", python + ".0")
        self.add("extra", "1.0", files={f"{PACKAGES}/extra.py": "VERSION = 1"})
        self.add("extra", "2.0", files={f"{PACKAGES}/extra.py": "VERSION = 2"})
        for version in ("1.0", "2.0"):
            self.add("blas", version, files={f"lib/blas-{version}": os.urandom(1 << 20)})
        for python in ("3.10", "3.11", "3.12"):
            if python != "3.12":
                self.add_net("1.2.1", python, "x86-64", 1)
            self.add_net("1.2.1", python, "haswell", 3)
        self.add_net("1.2.0", "3.11", "x86-64", 1)

    def _file(self, subdir, name):
        (self.root / subdir).mkdir(parents=True, exist_ok=True)
        return self.root / subdir / name

    def add(self, name, version, build="0", depends=(), files=None, number=0, subdir="linux-64"):
        record = {"name": name, "version": version, "build": build, "build_number": number}
        record.update(depends=list(depends), subdir=subdir)
        members = {**(files or {}), "info/index.json": json.dumps(record)}
        members["info/files"] = "".join(path + "\n" for path in files or {})
        archive = self._file(subdir, f"{name}-{version}-{build}.tar.bz2")
        with tarfile.open(archive, "w:bz2", compresslevel=1) as tar:
            for path, content in members.items():
                data = content if isinstance(content, bytes) else content.encode()
                member = tarfile.TarInfo(path)
                member.size, member.mode = len(data), 0o755 if path.startswith("bin/") else 0o644
                tar.addfile(member, io.BytesIO(data))
        data = archive.read_bytes()
        record.update(fn=archive.name, size=len(data), sha256=hashlib.sha256(data).hexdigest())
        self.records.append(record)
        for own in {"noarch", subdir, "linux-64"}:
            index = {"packages": {}, "packages.conda": {}}
            for one in (one for one in self.records if one["subdir"] == own):
                index["packages.conda" if one["fn"].endswith(".conda") else "packages"][
                    one["fn"]
                ] = one
            self._file(own, "repodata.json").write_text(json.dumps(index))

    def add_net(self, version, python, march, level, depends=("blas",), kind="cpu", glibc="2.17"):
        """`march` is what its code is compiled for, and `level` what it says that it needs."""
        library = compile_library(self.root / "kernel.so", KERNEL, f"-march={march}")
        files = {
            f"{PACKAGES}/net/__init__.py": f"MARCH = '{march}'\n",
            f"{PACKAGES}/net/kernel.so": library.read_bytes(),
            f"{PACKAGES}/net/weights.bin": b"the same at each level" * 100,
            "bin/net-board": f'#!/bin/sh\nexec "${{0%/*}}/python" -c "{SHOW}"\n',
        }
        after = f"3.{int(python[2:]) + 1}"
        needs = [f"python >={python},<{after}.0a0", f"{LEVEL} >={level}", f"__glibc >={glibc}"]
        build = f"{kind}_py{python.replace('.', '')}_v{level}_{glibc}"
        self.add("net", version, build, [*needs, *depends], files, number=level)


def use_channel(site, url):
    need(shutil.which("micromamba"), "micromamba")
    site.env["PATH"] += ":" + os.path.dirname(shutil.which("micromamba"))
    site.env.update(MAMBA_REMOTE_MAX_RETRIES="0", MAMBA_REMOTE_RETRY_TIMEOUT="0")
    site.write("site.toml", f'[build]\nchannel = "{url}"\n')
    site.write("packages/net.toml", PACKAGE_FILE)
    site.write("packages/net.py", "import net\nprint(net.MARCH)\n")
    return site


def add_usual_nodes(site):
    for name, features in [("n1", SSE4), ("n2", AVX), ("n3", AVX2)]:
        site.add_node(name, features)
    return site


@contextmanager
def serving(directory, refuses=lambda path: False):
    """The URL of a web server on loopback, which also answers as a proxy, and what it is asked."""
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def send_head(self):
            asked.append(self.path)
            if refuses(self.path):
                return self.send_error(404)
            if self.path.startswith("http://"):
                self.path = "/" + self.path.split("/", 3)[3]
            return super().send_head()

        def log_message(self, *arguments):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=str(directory)))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.server_port}", asked
    finally:
        server.shutdown()
        server.server_close()

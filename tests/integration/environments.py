"""Small environments with real machine code, as an admin would import them."""

import shutil

from helpers import run
from wheels import KERNEL, compile_library

# It loads the kernel, and leaves a line for each time that it runs.
PROOF = "import os, thing; open({runs!r}, 'a').write(os.uname()[1] + '\\n')\n"


class Environment:
    """A virtual environment of the system's Python, with the package `thing`."""

    def __init__(self, site, name="env", march="x86-64", version="1.0", *flags):
        self.site = site
        self.prefix = site.home / name
        run("/usr/bin/python3", "-m", "venv", "--without-pip", self.prefix, umask=0o022)
        self.packages = next(self.prefix.glob("lib/python*/site-packages"))
        self.install(march, version, *flags)

    def install(self, march="x86-64", version="1.0", *flags):
        """Replaces the package in place, as pip would."""
        self.empty()
        info = self.packages / f"thing-{version}.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Name: thing\nVersion: {version}\n")
        (info / "top_level.txt").write_text("thing\n")
        (self.packages / "thing").mkdir()
        (self.packages / "thing/__init__.py").write_text(
            f"import ctypes\nMARCH = {march!r}\n"
            "multiply_add = ctypes.CDLL(__path__[0] + '/kernel.so').multiply_add\nmultiply_add()\n"
        )
        compile_library(self.packages / "thing/kernel.so", KERNEL, f"-march={march}", *flags)

    def empty(self):
        for entry in self.packages.iterdir():
            shutil.rmtree(entry)

    def publish(self, *options, before="", **more):
        """Imports it. Its proof first runs the Python code `before`."""
        proof = self.site.home / "proof.py"
        proof.write_text(before + "\n" + PROOF.format(runs=str(self.site.home / "runs")))
        options = ["--package", "thing", "--proof", proof, *options]
        return self.site.tfhpc("import", self.prefix, *options, **more)


def proofs_run(site):
    """The hosts on which a proof has passed since the last call."""
    runs = site.home / "runs"
    hosts = runs.read_text().split() if runs.exists() else []
    runs.unlink(missing_ok=True)
    return sorted(hosts)

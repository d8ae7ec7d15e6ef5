"""kill -9 at seeded moments. strace delivers it as tfhpc enters a chosen system call."""

import glob
import json
import random
import re
import shutil

from helpers import need
from wheels import kernel_wheel

CALLS = "openat,write,fsync,rename,mkdir,unlink,unlinkat,rmdir,flock,clone,clone3,vfork,sendfile"


class Victim:
    """A site with a bystander's build, whose other builds are changed again and again."""

    def __init__(self, site, base):
        self.site, self.base, self.edition = site, base, 0
        site.write("site.toml", 'build.grace = "1s"')
        self.on_slurm = "SLURM_CONF" in site.env
        site.import_kernel(base, "x86-64", "bystander")
        (site.home / "check.py").write_text("import thing\n")

    def prepare(self, verb):
        """The arguments of a command that has work to do."""
        site = self.site
        self.edition += 1
        if verb == "survey":
            for record in (site.root / "nodes").glob("*.json"):
                record.write_text(record.read_text().replace('"sse2",', ""))
            return ["survey", "--cluster", "--nodes=n4"] if self.on_slurm else ["survey"]
        if verb == "build":
            return ["build", site.tiny_recipe(self.base, edition=self.edition), "--target", "sse4"]
        wheel = kernel_wheel(site.home, "x86-64", edition=self.edition)
        importing = ["import", wheel, "--base", self.base, "--proof", "check.py"]
        if verb == "import":
            return importing
        site.tfhpc(*importing)
        return ["remove", "thing/1.0-sse2"]

    def moments(self, verb):
        """Each call that the command makes from its first look at the site, as (name, count)."""
        trace = self.site.home / "trace"
        self.site.tfhpc(*self.prepare(verb))  # so that the traced run replaces something
        self.site.run("strace", "-o", trace, "-e", CALLS, "tfhpc", *self.prepare(verb))
        counts, found = {}, []
        for name, rest in re.findall(r"(?m)^(\w+)\((.*)", trace.read_text()):
            counts[name] = counts.get(name, 0) + 1
            if name != "openat" or "O_CREAT" in rest:
                found.append((name, counts[name]))
        return found

    def kill(self, arguments, name, count):
        inject = f"inject={name}:signal=KILL:when={count}"
        trace = ["strace", "-o", "/dev/null", "-e", name, "-e", inject]
        status = self.site.run(*trace, "tfhpc", *arguments, status=None).returncode
        assert status in (0, -9)
        return status == -9

    def edition_of(self, package):
        show = f"""import ctypes, {package} as it
ctypes.CDLL(it.__path__[0] + "/kernel.so"); print(it.EDITION)"""
        return int(self.site.shell(f"ml {package}; python -c '{show}'").stdout)

    def editions(self):
        """What each module that Lmod offers gives a user."""
        files = self.site.root.glob("modulefiles/*/1.0.lua")
        packages = {file.parent.name for file in files if "been removed" not in file.read_text()}
        return {package: self.edition_of(package) for package in packages}

    def formats(self):
        """Each record's format. A job that outlives the kill may be deleting old attempts."""
        # This glob leaves out hidden folders, which are locks and trash.
        for name in glob.glob("**/*.json", root_dir=self.site.root, recursive=True):
            record = self.site.root / name
            try:
                yield json.loads(record.read_text())["format"]
            except FileNotFoundError:
                assert not record.parent.exists(), "an attempt goes whole or not at all"


def survive(site, base, verb, kills):
    need(shutil.which("strace"), "strace")
    victim = Victim(site, base)
    moments, chance = victim.moments(verb), random.Random(verb)
    package = "tiny" if verb == "build" else "thing"
    while kills > 0:
        arguments = victim.prepare(verb)
        before = victim.editions() if verb != "survey" else {"bystander": 0}
        moment = chance.choice(moments)
        print("killed at", moment)
        kills -= victim.kill(arguments, *moment)

        after = victim.editions()
        assert after["bystander"] == 0
        if verb in ("build", "import"):
            assert after[package] in (before[package], victim.edition)
        assert set(victim.formats()) == {1}

        again = site.tfhpc(*arguments, status=None)
        assert again.returncode == 0, again
        assert victim.editions().get(package) == (
            victim.edition if verb in ("build", "import") else None
        )
        if verb == "remove":
            # Its file stays, hidden, for the jobs that were queued, until the short grace ends.
            assert "thing" not in site.shell("module --terse avail 2>&1 | grep -v :").stdout
            said = site.shell("module load thing/1.0", status=1).stderr
            folder = site.root / "modulefiles/thing"
            assert "has been removed" in said or not folder.exists(), (said, [*folder.iterdir()])
        assert {one["id"] for one in site.findings("--no-jobs")} <= {"not-surveyed"}
        assert '"sse2",' in next(site.root.glob("nodes/*.json")).read_text()

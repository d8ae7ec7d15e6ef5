"""An admin's year on the private cluster, in which no user's job is lost."""

import datetime
import json

from environments import Environment
from helpers import run, wait_until
from machines import updated

SETTINGS = """usage.record = true
build.grace = "1s"
"""
JOB = """#!/bin/bash
module load {module} || exit
python -c 'import importlib.metadata as m, thing; print("ran", m.version("thing"), thing.MARCH)'
"""


class Admin:
    """Changes the site only by editing site.toml and applying it."""

    def __init__(self, site):
        self.site = site
        self.proof = site.home / "proof.py"
        self.proof.write_text("import thing\n")

    def declare(self, *served):
        text = SETTINGS
        for environments, lines in served:
            for one in environments:
                text += f'[[serve]]\nimport = "{one.prefix}"\npackage = "thing"\n'
                text += f'proof = "{self.proof}"\n{lines}\n'
        self.site.write("site.toml", text)

    def apply(self, *options):
        assert self.site.json("apply", *options)["changed"]
        assert not self.site.json("apply", *options)["changed"]


class User:
    def __init__(self, site):
        self.site = site

    def submit(self, module, node, *options):
        (self.site.home / "job.sh").write_text(JOB.format(module=module))
        line = f"sbatch --parsable --nodelist {node} {' '.join(options)} job.sh"
        return self.site.shell(line).stdout.strip()

    def output(self, job):
        wait_until(lambda: not run("squeue", "--noheader", "--jobs", job).stdout)
        return (self.site.home / f"slurm-{job}.out").read_text()

    def gets(self, module, node):
        """The version and the code that a new job runs."""
        return self.output(self.submit(module, node)).split("ran ")[1].strip()


def test_a_year_of_changes_loses_no_job(site):
    admin, user = Admin(site), User(site)
    old = [Environment(site, "old", "x86-64", "1.0")]
    new = [
        Environment(site, "plain", "x86-64", "1.1"),
        Environment(site, "fast", "haswell", "1.1", "-Wl,--no-as-needed", "-l:libgomp.so.1"),
    ]
    site.tfhpc("survey", "--cluster")

    # Declare.
    admin.declare((old, "default = true"))
    admin.apply()
    assert user.gets("thing", "n1") == "1.0 x86-64"

    # Stage.
    admin.declare((old, "default = true"), (new, 'stage = "hidden"'))
    admin.apply()
    assert "1.1" not in site.shell("module --terse avail 2>&1 | grep -v :").stdout
    assert user.gets("thing/1", "n4") == "1.0 x86-64"
    assert user.gets("thing/1.1", "n4") == "1.1 haswell"

    # Release.
    admin.declare((old, ""), (new, "default = true"))
    admin.apply()
    assert user.gets("thing", "n3") == "1.1 haswell"

    # Update a node, which loses a library that one build needs, and prove.
    waiting = user.submit("thing", "n3", "--hold")
    with updated("n3", without="libgomp.so.1", system="Minimal Linux 2"):
        (lost,) = site.json("prove", status=1)["lost"]
        assert (lost["build"], lost["nodes"]) == ("thing/1.1-avx2", ["n3"])
        assert lost["instead"] == "thing/1.1-sse2" and "libgomp" in json.dumps(lost)
        run("scontrol", "release", waiting)
        assert "ran 1.1 x86-64" in user.output(waiting)

        # Roll back.
        admin.declare((old, "default = true"), (new, ""))
        admin.apply()
        assert user.gets("thing", "n4") == "1.0 x86-64"
    assert site.json("prove")["regained"]

    # Deprecate.
    end = datetime.date.today() + datetime.timedelta(days=90)
    admin.declare((old, "default = true"), (new, f"remove_on = {end}"))
    admin.apply()
    said = " ".join(user.output(user.submit("thing/1.1", "n4")).split())
    assert f"removed on {end}. Use thing/1.0 instead" in said and "ran 1.1 haswell" in said

    # Remove under a queued job, which outlasts even the grace period.
    queued = user.submit("thing/1.1", "n4", "--hold")
    plan = site.json("remove", "thing/1.1", "--dry-run")
    assert [job["id"] for job in plan["jobs"]] == [queued] and plan["unread_jobs"] == 0
    admin.declare((old, "default = true"))
    admin.apply("--prune")
    assert "thing/1.1 has been removed" in user.output(user.submit("thing/1.1", "n4"))
    kept = f"job {queued} still needs them"
    wait_until(lambda: site.tfhpc("apply").stderr.count(kept) == len(new), 20)
    run("scontrol", "release", queued)
    assert "ran 1.1 haswell" in user.output(queued)
    admin.apply()
    assert not json.loads((site.root / "index.json").read_text())["retired"]

    assert site.findings() == []
    log = (site.root / "changes.log").read_text()
    for change in (
        "published thing/1.1-sse2, hidden",
        "released thing/1.1-sse2",
        "moved thing from thing/1.0 to thing/1.1",
        "withdrew thing/1.1-avx2 from n3",
        "moved thing from thing/1.1 to thing/1.0",
        f"deprecated thing/1.1-sse2 until {end}",
        "removed thing/1.1-sse2",
    ):
        assert change in log
        log = log.split(change, 1)[1]

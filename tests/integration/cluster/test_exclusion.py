"""A node that is to have no TensorFlow, on real Slurm, and doctor as cron would run it."""

import json

from helpers import open_to_all, run
from sites import Site


def test_doctor_is_green_once_the_node_is_excluded_and_no_job_goes_there(tmp_path, base):
    open_to_all(tmp_path)
    site = Site(tmp_path)
    cron = {name: value for name, value in site.env.items() if name not in ("HOME", "LANG")}

    def tfhpc(*arguments, **options):
        return json.loads(run(site.program, *arguments, "--json", env=cron, **options).stdout)

    site.write("site.toml", 'groups.exclude = "n[1-2]"')
    assert [node["node"] for node in tfhpc("survey", "--cluster")["nodes"]] == ["n3", "n4"]
    assert not tfhpc("survey", "--cluster")["changed"]
    assert tfhpc("survey", "--cluster", "--nodes", "n1")["nodes"][0]["excluded"]
    site.import_kernel(base, "sandybridge", env={"SUDO_USER": "alice"})
    log = (site.root / "changes.log").read_text().splitlines()
    assert log[0].endswith(" surveyed n[3-4]") and " alice(" in log[-1]
    tfhpc("doctor", status=0)
    placed = site.tfhpc("jobgen", "--placement")
    assert "--exclude=n[1-2]" in placed.stdout and "has not seen" not in placed.stderr

    site.write("site.toml", "")
    found = [(one["id"], one["module"], one["nodes"]) for one in site.findings("--no-jobs")]
    assert found == [("not-surveyed", None, ["n2"]), ("no-build", "thing/1.0", ["n1"])]

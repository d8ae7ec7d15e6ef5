"""Surveys and builds on real Slurm when things go wrong."""

import json
import signal
from pathlib import Path

import pytest

from helpers import wait_until
from machines import with_no_controller


def queue(site):
    return site.run("squeue", "--noheader", "--format=%j").stdout.split()


@pytest.fixture
def drained_n2(site):
    site.run("scontrol", "update", "nodename=n2", "state=drain", "reason=test")
    yield
    site.run("scontrol", "update", "nodename=n2", "state=resume")


def test_a_drained_node_is_listed_as_not_surveyed(awkward_site, drained_n2):
    answer = awkward_site.json("survey", "--cluster", "--nodes", "n[2,4]", status=1)
    assert [node["node"] for node in answer["nodes"]] == ["n4"]
    assert answer["not_surveyed"] == {"n2": "drained"}


def test_ctrl_c_cancels_the_surveys_jobs_and_keeps_what_has_arrived(site):
    busy = site.run(
        "sbatch", "--parsable", "--nodelist=n3", "--exclusive", "--wrap=sleep 600"
    ).stdout
    survey = site.start("survey", "--cluster", "--nodes", "n[3-4]")
    wait_until((site.root / "nodes/n4.json").exists)
    survey.send_signal(signal.SIGINT)
    assert "Not surveyed: n3 (interrupted)" in survey.communicate()[0]
    assert survey.returncode == 130
    wait_until(lambda: "tfhpc-survey" not in queue(site), 30)
    site.run("scancel", busy.strip())


def test_a_build_needs_a_survey_and_a_survey_needs_real_names(site):
    assert "tfhpc survey --cluster" in site.tfhpc("build", "example-op", status=2).stderr
    assert "It has n[1-4]" in site.tfhpc("survey", "--cluster", "--nodes", "n9", status=2).stderr


def test_a_failed_job_shows_its_log_and_leaves_nothing_queued(surveyed):
    recipe = surveyed.recipe("echo the compiler is on fire; exit 9", "burning")
    done = surveyed.tfhpc("build", recipe, "--group", "avx", status=1)
    assert "the compiler is on fire" in done.stderr and "status 9 on n4" in done.stderr
    assert "burning/1.0-avx" not in surveyed.published()
    wait_until(lambda: not any("burning" in job for job in queue(surveyed)), 30)


def test_a_job_cancelled_from_outside_fails_its_build_with_nobody_waiting(surveyed):
    recipe = surveyed.recipe("sleep 600", "sleepy")
    build = surveyed.json("build", recipe, "--group", "avx", "--no-wait")["builds"][0]
    record = Path(build["directory"], "build.json")
    surveyed.run("scancel", json.loads(record.read_text())["build"]["id"])
    wait_until(lambda: json.loads(record.read_text())["state"] == "failed")
    assert "CANCELLED" in json.loads(record.read_text())["detail"]


def test_a_proof_ends_in_publication_with_nobody_waiting(awkward_site, base):
    site = awkward_site
    site.tfhpc("survey", "--cluster", "--nodes", "n2")
    site.import_kernel(base, "sandybridge", "thing", "1.0", "--no-wait")
    wait_until(lambda: site.published() == ["thing/1.0-avx"])


def test_a_job_that_slurm_refuses_is_told(site):
    site.write("site.toml", '[slurm]\nreservation = "none"\n')
    assert "reservation" in site.tfhpc("survey", "--cluster", "--nodes", "n4", status=1).stdout


def test_a_controller_that_does_not_answer_is_told(surveyed):
    env = with_no_controller(surveyed.home)
    assert "does not answer" in surveyed.tfhpc("survey", "--cluster", env=env, status=1).stderr
    assert surveyed.json("groups", env=env)["mixed_partitions"] == ["mixed"]

"""Each task's share in real Slurm jobs of every shape, and `explain` on real jobs."""

import json
import re

import pytest

from helpers import run, wait_until
from machines import reconfigured

# The nodes claim four CPUs each, which may be more than this machine has.
SHOW = "tfhpc-run --print --assume-cpus 64"


@pytest.mark.parametrize(
    "request_, script, shares",
    [
        ("-w n4 -c4", SHOW, [4]),
        ("-w n4 -n4", SHOW, [4]),
        ("-w n4 -n4", f"srun {SHOW}", [1] * 4),
        ("-w n4 -n2 -c2", f"srun {SHOW}", [2, 2]),
        ("-w n[3-4] --ntasks-per-node=2 -c2", f"{SHOW}; srun {SHOW}", [2] * 5),
        ("-w n4 --exclusive", f"{SHOW}; srun {SHOW}", [4, 4]),
        ("-w n4 -c4 --hint=nomultithread", f"srun {SHOW}", [4]),
        ("-w n[2-4] -n10", f"srun {SHOW}", [1] * 10),
        ("-w n4 -c2 : -w n3 -c3", SHOW, [2]),
        ("-w n4 -n4", f"tfhpc-run srun {SHOW}", [1] * 4),
    ],
)
def test_each_task_gets_its_share(site, request_, script, shares):
    (site.home / "job.sh").write_text(f"#!/bin/sh\n{script}\n")
    site.run("sbatch", "--wait", "--output=out", *request_.split(), "job.sh")
    output = (site.home / "out").read_text()
    assert [int(count) for count in re.findall(r'"intra": (\d+)', output)] == shares


def test_a_step_gets_what_it_holds_whether_or_not_it_inherits_the_jobs_cpus(site):
    inherits = not run("sbatch", "--version").stdout.split()[1].startswith(("22.05", "23.02"))
    test_each_task_gets_its_share(site, "-w n4 -c2", f"srun --exact {SHOW}", [2 if inherits else 1])


def test_explain_knows_a_job_even_after_the_controller_has_forgotten_it(site, stock_tensorflow):
    site.tfhpc("survey", "--cluster", "--nodes", "n1")
    crash = f"ulimit -c 0; {stock_tensorflow}/bin/python -c 'import tensorflow'"
    job = site.run("sbatch", "--parsable", "--wait", "-w", "n1", "--wrap", crash, status=132)
    job = job.stdout.strip()

    def check():
        answer = json.loads(site.tfhpc("explain", "--json", "--job", job).stdout)
        assert answer["findings"][0]["id"] == "illegal-instruction"
        assert answer["nodes"][0].startswith("n1 is a Nehalem without AVX")

    check()
    with reconfigured("MinJobAge=2"):
        wait_until(lambda: run("scontrol", "show", "job", job, status=None).returncode != 0)
    check()

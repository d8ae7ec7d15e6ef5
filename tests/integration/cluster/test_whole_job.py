"""From the survey to a training job, on real Slurm with old CPUs."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from helpers import ROOT
from wheels import compile_library

OLD_NODES = {"n1": "sse4", "n2": "avx", "n3": "avx2"}
KERNELS = {"sse4": "SSE4.2", "avx": "AVX", "avx2": "AVX2", "avx512": "AVX-512"}


@pytest.fixture(scope="module")
def levels(surveyed):
    return {**OLD_NODES, "n4": surveyed.json("survey", "--no-save")["isa"]}


@pytest.fixture(scope="module")
def op(surveyed):
    return surveyed.json("build", "example-op")["builds"]


@pytest.fixture(scope="module")
def site(surveyed, stock_tensorflow):
    shutil.copy(ROOT / "tests/demo/which_kernel.py", surveyed.home)
    shutil.copy(Path(__file__).parent / "train_v1.py", surveyed.home / "train.py")
    assert "vector functions use it" in surveyed.tfhpc("import", stock_tensorflow).stdout
    return surveyed


def sbatch(site, *options, status=0):
    """Runs job.sh from a shell that has the module loaded, and returns the job's output."""
    site.shell(
        "module load tensorflow/1.x-avx\n"
        f"sbatch --wait --output=job.out {' '.join(options)} job.sh",
        status=status,
    )
    return (site.home / "job.out").read_text()


def session_threads(output):
    return int(re.search(r"the session has (\d+) threads", output)[1])


def test_each_node_is_in_its_group_and_the_partition_is_mixed(surveyed, levels):
    answer = surveyed.json("groups")
    assert {node: group["name"] for group in answer["groups"] for node in group["nodes"]} == levels
    assert answer["mixed_partitions"] == ["mixed"]
    assert "Partition mixed mixes sse4, avx" in surveyed.tfhpc("groups").stdout


def test_each_group_gets_a_wheel_that_was_proved_on_its_own_node(surveyed, levels, op):
    assert sorted(build["build"] for build in op) == sorted(
        {"example-op/1.0-" + level for level in levels.values()}
    )
    for build in op:
        level = build["build"].split("-")[-1]
        directory = Path(build["directory"])
        record = json.loads((directory / "build.json").read_text())
        assert (record["state"], record["scheduler"]) == ("published", "slurm")
        assert record["provenance"]["gcc_version"] == "7.3.0"
        assert levels[record["proofs"][0]["passed_on"]] == level
        assert f"the {KERNELS[level]} kernel agrees" in (directory / "proof-1.log").read_text()
        wheel = directory / "wheel" / record["provenance"]["wheel"]
        # This kernel has no use for what SSE4 adds.
        needed = "sse2" if level == "sse4" else level
        assert surveyed.json("check", wheel, status=None)["requires"]["isa"] == needed


def test_one_module_gives_each_node_its_own_wheel(site, levels, op):
    output = site.shell("module load example-op; srun --nodes=4 python which_kernel.py").stdout
    assert sorted(output.splitlines()) == [
        f"{node}: example-op/1.0-{level}, {KERNELS[level]} kernel, 6 x 7 = 42"
        for node, level in levels.items()
    ]


def test_stock_tensorflow_is_published_as_needing_avx(site):
    assert "tensorflow/1.10.0-avx" in site.published()
    assert "Prove, on n2" in site.tfhpc("logs", "tensorflow/1.x-avx").stdout


def test_a_generated_job_keeps_off_the_nehalem_and_trains(site):
    site.tfhpc(
        "jobgen", "--module", "tensorflow/1.x-avx", "--cpus", "1", "-o", "job.sh", "train.py"
    )
    assert "#SBATCH --exclude=n1\n" in (site.home / "job.sh").read_text()
    output = sbatch(site)
    assert re.search("tensorflow/1.10.0-avx on n[234]", output)
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", output)]
    assert losses[-1] < losses[0] / 10
    assert session_threads(output) == 2


def test_pools_have_the_jobs_size_on_a_node_faked_to_have_64_cpus(site, stock_tensorflow):
    fake = compile_library(
        site.home / "fake.so", (Path(__file__).parent / "fake_large_node.c").read_text()
    )
    stock = site.run(
        "srun",
        "--nodelist=n4",
        "env",
        f"LD_PRELOAD={fake}",
        "OMP_NUM_THREADS=1",
        stock_tensorflow / "bin/python",
        "train.py",
    )
    assert session_threads(stock.stdout) == 128
    cpus = min(3, len(os.sched_getaffinity(0)))
    site.tfhpc(
        "jobgen", "--cpus", cpus, "-o", "job.sh", "env", f"LD_PRELOAD={fake}", "python", "train.py"
    )
    # This cluster binds no task, so only a job that has all of the machine is confined.
    inter = cpus if cpus == len(os.sched_getaffinity(0)) else 1
    assert session_threads(sbatch(site, "--nodelist=n4", "--export=NONE")) == cpus + inter


def test_a_scripts_own_pool_size_wins(site):
    script = (
        (site.home / "train.py")
        .read_text()
        .replace("Session()", "Session(config=tf.ConfigProto(intra_op_parallelism_threads=7))")
    )
    (site.home / "own.py").write_text(script)
    done = site.shell("module load tensorflow; srun --nodelist=n4 --cpus-per-task=1 python own.py")
    assert session_threads(done.stdout) == 8


def test_on_the_nehalem_the_job_stops_in_words_where_stock_crashes(site, stock_tensorflow):
    site.tfhpc("jobgen", "--module", "tensorflow/1.x-avx", "-o", "job.sh", "train.py")
    output = sbatch(site, "--exclude=", "--nodelist=n1", status=125)
    assert "tensorflow/1.10.0-avx cannot run on n1: it lacks AVX" in output

    bare = site.shell(
        "module load tensorflow/1.x-avx; srun --nodelist=n1 python train.py", status=1
    )
    assert "it lacks AVX" in bare.stderr and "Illegal" not in bare.stderr
    stock = site.run(
        "prlimit",
        "--core=0",
        "srun",
        "--nodelist=n1",
        stock_tensorflow / "bin/python",
        "train.py",
        status=132,
    )
    assert "Illegal instruction" in stock.stderr


def test_jobgen_submits_and_refuses_a_partition_where_the_module_cannot_run(site):
    assert "Submitted batch job" in site.tfhpc("jobgen", "--submit", "true").stdout
    assert "It runs in mixed" in site.tfhpc("jobgen", "--partition", "old", "true", status=2).stderr

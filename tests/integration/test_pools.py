"""Real TensorFlows count their threads, on a node faked to have 64 CPUs."""

import json
import os
from pathlib import Path

import pytest

from helpers import LAUNCHER, fetched
from wheels import compile_library

# Prints the threads that each step has added.
SCRIPT = """
import os, sys
import numpy
def threads(): return len(os.listdir("/proc/self/task"))
import tensorflow as tf
v1 = tf.compat.v1 if tf.__version__[0] == "2" else tf
before = threads()
with tf.Graph().as_default():
    config = v1.ConfigProto(use_per_session_threads=True) if "own" in sys.argv else None
    x = tf.ones((64, 64))
    with v1.Session(config=config) as session:
        session.run(tf.matmul(x, x))
        session_threads = threads() - before
        if tf.__version__ >= "1.14" and not tf.__version__.startswith("1.9"):
            data = tf.data.Dataset.range(500).map(lambda i: i * 2, num_parallel_calls=-1).batch(9)
            session.run(tf.compat.v1.data.make_one_shot_iterator(data).get_next())
        most = threads()
if tf.__version__[0] == "2":
    tf.function(lambda a: tf.matmul(a, a), jit_compile=True)(tf.ones((256, 256)))
print("%d %d" % (session_threads, max(most, threads())))
"""


def count(site, version, *arguments, **env):
    source = (Path(__file__).parent / "cluster/fake_large_node.c").read_text()
    env["LD_PRELOAD"] = str(compile_library(site.home / "fake.so", source))
    (site.home / "count.py").write_text(SCRIPT)
    command = [fetched("tensorflow-" + version) / "bin/python", "count.py", *arguments]
    done = site.run(*([LAUNCHER] if "SLURM_CPUS_PER_TASK" in env else []), *command, env=env)
    return [int(word) for word in done.stdout.split()]


def check_pools(site, version):
    assert count(site, version, OMP_NUM_THREADS="1")[0] >= 128
    cpus = min(2, len(os.sched_getaffinity(0)))
    for arguments in ([], ["own"]):
        session, total = count(site, version, *arguments, SLURM_CPUS_PER_TASK=str(cpus))
        assert cpus + 1 <= session <= 4 * cpus + 2  # XLA's device has pools of its own
        assert total < 32


@pytest.mark.parametrize("version", ["1.1", "1.10", "1.14"])
def test_no_pool_is_sized_to_the_node(site, version):
    check_pools(site, version)


def test_nor_is_any_of_xla_in_tensorflow_2(site):
    check_pools(site, "2.19")


@pytest.mark.parametrize(
    "job, mask, inter",
    [
        ("", 8, 8),
        ("SLURM_CPUS_PER_TASK=8 SLURM_CPUS_ON_NODE=8", 8, 8),
        ("SLURM_CPUS_PER_TASK=8 SLURM_CPUS_ON_NODE=8", 9, 2),
        ("SLURM_CPUS_PER_TASK=4 SLURM_CPUS_ON_NODE=4", 64, 1),
        # Whole cores with SMT, and tasks that share their job's cpuset.
        ("SLURM_CPUS_PER_TASK=3 SLURM_CPUS_ON_NODE=4", 4, 3),
        ("SLURM_CPUS_ON_NODE=16 SLURM_STEP_TASKS_PER_NODE=4", 16, 4),
        ("SLURM_CPUS_ON_NODE=16 SLURM_STEP_TASKS_PER_NODE=4", 64, 1),
        # Tasks that overcommit their job's CPUs do not make the node theirs.
        ("SLURM_CPUS_PER_TASK=4 SLURM_CPUS_ON_NODE=4 SLURM_STEP_TASKS_PER_NODE=16", 64, 1),
        ("NSLOTS=8 MPI_LOCALNRANKS=2", 8, 4),
        ("NSLOTS=8 MPI_LOCALNRANKS=2", 64, 1),
        ("PBS_JOBID=1.head NCPUS=4", 4, 4),
        ("PBS_JOBID=1.head NCPUS=4", 64, 1),
        ("NSLOTS=4 TF_NUM_INTEROP_THREADS=1", 4, 1),
    ],
)
def test_the_inter_op_pool_is_full_only_if_the_mask_is_the_jobs_own(site, job, mask, inter):
    env = dict(word.split("=") for word in job.split())
    shown = site.tfhpc("run", "--print", "--assume-cpus", str(mask), env=env).stdout
    assert json.loads(shown)["inter"] == inter

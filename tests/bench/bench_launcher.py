"""What the launcher, the hook and a module cost, and what the thread policy gains."""

import os
import statistics
import subprocess
import tempfile
from pathlib import Path

from measure import BUILD, ENVS, TFHPC, compare, medians, report

LAUNCHER = BUILD / "bin/tfhpc-run"
PYTHON = ENVS / "tensorflow-1.14/bin/python"
LMOD = "/usr/share/lmod/lmod/libexec/lmod"
FAKE_NODE = Path(__file__).parents[1] / "integration/cluster/fake_large_node.c"
TRAIN = """
import os, time, numpy as np, tensorflow as tf
x = tf.constant(np.random.rand(128, 256).astype("f"))
for _ in range(3):
    x = tf.layers.dense(x, 256, tf.nn.relu)
step = tf.train.AdamOptimizer().minimize(tf.reduce_mean(x * x))
with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    session.run(step)
    start, used = time.time(), time.process_time()
    for _ in range(400):
        session.run(step)
    print(time.time() - start, time.process_time() - used)
"""


def train(env, jobs=1):
    """The slowest job's seconds of training, and the CPUs that it kept busy."""
    quiet = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    started = [subprocess.Popen([PYTHON, "-c", TRAIN], env=env, **quiet) for _ in range(jobs)]
    wall, used = max([*map(float, job.communicate()[0].split())] for job in started)
    return wall, used / wall


def training_medians(environments, jobs=1):
    rounds = [[train(env, jobs)[0] for env in environments] for _ in range(5)]
    return [statistics.median(times) for times in zip(*rounds)]


def file_operations(env, trace):
    subprocess.run(
        [
            "strace",
            "-f",
            "-qq",
            "-e",
            "trace=%file",
            "-e",
            "signal=none",
            "-o",
            trace,
            PYTHON,
            "-c",
            "pass",
        ],
        env=env,
        check=True,
    )
    return sum("resumed>" not in line for line in trace.read_text().splitlines())


with tempfile.TemporaryDirectory() as directory:
    home = Path(directory)
    bare = {"PATH": os.defpath, "HOME": directory, "TFHPC_SITE": f"{home}/site"}
    subprocess.run([TFHPC, "import", PYTHON.parents[1]], env=bare, check=True, capture_output=True)
    shown = subprocess.check_output(
        [LAUNCHER, "--module", "tensorflow", "env"], env=bare, text=True
    )
    loaded = dict(line.split("=", 1) for line in shown.splitlines())
    module = {name: loaded[name] for name in (*bare, "PYTHONPATH", "TFHPC_MODULES")}
    slot = {"SLURM_JOB_ID": "1", "SLURM_CPUS_PER_TASK": "1"}

    times = medians([[LAUNCHER, "true"], ["env", "true"]], 300, {**bare, **slot})
    compare("tfhpc-run true / env true", *times, at_most=1.5)
    link = next(home.glob("site/runtime/commands/tensorflow/*/python"))
    starts = [
        ["env", *(f"{name}={value}" for name, value in env.items()), python, "-c", "pass"]
        for env, python in ((module, link), (module, PYTHON), (bare, PYTHON))
    ]
    by_link, by_path, without = medians(starts, 100, slot)
    compare("Python's start, with the module / without", by_link, without, at_most=1.2)
    compare("the same, started by its own path", by_path, without, at_most=1.2)
    counts = [file_operations({**env, **slot}, home / "trace") for env in (module, bare)]
    report("its added file operations", counts[0] - counts[1], at_most=20)

    (home / "other/plain").mkdir(parents=True)
    (home / "other/plain/1.lua").write_text('setenv("A", "b")\nprepend_path("PATH", "/opt")\n')
    lmod = {**bare, "MODULEPATH": f"{home}/site/modulefiles:{home}/other"}
    loads = [[LMOD, "bash", "load", name] for name in ("tensorflow/1.x", "plain/1")]
    compare("module load / that of a two-line module", *medians(loads, 15, lmod), at_most=1.5)

    subprocess.run(["cc", "-shared", "-fPIC", FAKE_NODE, "-o", home / "fake.so"], check=True)
    large = {"LD_PRELOAD": f"{home}/fake.so", **slot}
    report("CPUs that a one-slot job keeps busy", train({**module, **large})[1], at_most=1.1)
    pairs = training_medians([{**env, **large} for env in (bare, module)], jobs=2)
    compare("two jobs on a fake 64-CPU node, without / with", *pairs, at_least=1.5)

    cpus = str(len(os.sched_getaffinity(0)))
    whole = {**module, **slot, "SLURM_CPUS_PER_TASK": cpus}
    others = [{"TF_NUM_INTEROP_THREADS": cpus, "TF_NUM_INTRAOP_THREADS": n} for n in ("1", cpus)]
    policy, *rest = training_medians([{**whole, **sizes} for sizes in [{}, *others]])
    compare("training by the policy / by the best other sizes", policy, min(rest), at_most=1.2)

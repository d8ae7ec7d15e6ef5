"""What the launcher, the hook and a module cost, and what the thread policy gains."""

import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import BUILD, ENVS, TFHPC, compare, medians, report

sys.path.insert(0, str(Path(__file__).parents[1] / "integration"))
from large_site import grow  # noqa: E402

SLOT = {"SLURM_JOB_ID": "1", "SLURM_CPUS_PER_TASK": "1"}
LAUNCHER = BUILD / "bin/tfhpc-run"
PYTHON = ENVS / "tensorflow-1.14/bin/python"
LMOD = "/usr/share/lmod/lmod/libexec/lmod"
FAKE_NODE = Path(__file__).parents[1] / "integration/cluster/fake_large_node.c"
RELAY = """#include <unistd.h>
int main(int count, char** words) { return execv(words[1], words + 1); }"""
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


def in_turns(starts, runs):
    """The median seconds of each (command, variables), with no other program in between."""

    def once(command, env):
        start = time.perf_counter()
        _, status = os.waitpid(os.posix_spawn(command[0], command, {**env, **SLOT}), 0)
        assert status == 0
        return time.perf_counter() - start

    # A start is quicker after one like it, so the order differs in each round.
    order, times = random.Random(1), [[] for _ in starts]
    for _ in range(runs + 1):
        for index in order.sample(range(len(starts)), len(starts)):
            times[index].append(once(*starts[index]))
    return [statistics.median(own[1:]) for own in times]


def without_and_with_module(site):
    bare = {"PATH": os.defpath, "HOME": str(site.parent), "TFHPC_SITE": str(site)}
    shown = subprocess.check_output(
        [LAUNCHER, "--module", "tensorflow", "env"], env=bare, text=True
    )
    loaded = dict(line.split("=", 1) for line in shown.splitlines())
    return bare, {name: loaded[name] for name in (*bare, "PYTHONPATH", "TFHPC_MODULES")}


def three_sites(home, prefix):
    """One with this build alone, a copy with 300 builds, and one of that which records use."""
    sites = [home / name for name in ("site", "large", "recording")]

    def tfhpc(site, *arguments):
        subprocess.run([TFHPC, "--site", site, *arguments], env={}, check=True, capture_output=True)

    tfhpc(sites[0], "import", prefix)
    subprocess.run(["cp", "-a", sites[0], sites[1]], check=True)
    grow(sites[1], 300)
    tfhpc(sites[1], "modules")
    subprocess.run(["cp", "-a", sites[1], sites[2]], check=True)
    (sites[2] / "site.toml").write_text("usage.record = true")
    tfhpc(sites[2], "modules")
    return sites


def compare_starts(sites, python):
    """Also shows what the added time is made of."""
    bare, _ = without_and_with_module(sites[0])
    modules = [without_and_with_module(site)[1] for site in sites]
    links = [(env["PATH"].split(":")[1] + "/python", env) for env in modules]
    starts = [(python, bare), *links, *((python, env) for env in modules[:2])]
    starts = [([program, "-c", "pass"], env) for program, env in starts]
    # Without `site`, Python runs no hook.
    starts += [([program, "-S", "-c", "pass"], env) for program, env in [(python, bare), links[0]]]
    relay = sites[0].with_name("relay")
    subprocess.run(["cc", "-static", "-xc", "-", "-o", relay], input=RELAY, text=True, check=True)
    starts.append(([relay, python, "-S", "-c", "pass"], bare))
    without, one, many, recording, by_path, by_path_many, *no_hook = in_turns(starts, 300)
    name = subprocess.check_output([python, "-V"], text=True).strip()
    compare(f"{name}'s start, with the module / without", one, without, at_most=1.1)
    compare("  with 300 builds", many, without, at_most=1.1)
    compare("  with 300 builds and records of use", recording, without, at_most=1.1)
    compare("  started by its own path", by_path, without, at_most=1.1)
    compare("  started by its own path, with 300 builds", by_path_many, without, at_most=1.1)
    launcher = no_hook[1] - no_hook[0]
    report("  milliseconds added by the launcher", launcher * 1000)
    report("  by a static program that only starts Python", (no_hook[2] - no_hook[0]) * 1000)
    report("  by the hook", (one - without - launcher) * 1000)
    report("  by starting the launcher from the hook", (by_path - one) * 1000)


with tempfile.TemporaryDirectory() as directory:
    newer = ENVS / "tensorflow-2.19"
    compare_starts(three_sites(Path(directory), newer), newer / "bin/python")

with tempfile.TemporaryDirectory() as directory:
    home = Path(directory)
    sites = three_sites(home, PYTHON.parents[1])
    compare_starts(sites, PYTHON)
    bare, module = without_and_with_module(sites[0])

    runs = [([LAUNCHER, "true"], {**bare, "TFHPC_SITE": str(site)}) for site in sites[:2]]
    one, many, peer = in_turns([*runs, (["/usr/bin/env", "true"], bare)], 300)
    compare("tfhpc-run true / env true", one, peer, at_most=1.5)
    compare("  with 300 builds", many, peer, at_most=1.5)
    counts = [file_operations({**env, **SLOT}, home / "trace") for env in (module, bare)]
    report("its added file operations", counts[0] - counts[1], at_most=20)

    (home / "other/plain").mkdir(parents=True)
    (home / "other/plain/1.lua").write_text('setenv("A", "b")\nprepend_path("PATH", "/opt")\n')
    lmod = {**bare, "MODULEPATH": f"{home}/site/modulefiles:{home}/other"}
    loads = [[LMOD, "bash", "load", name] for name in ("tensorflow/1.x", "plain/1")]
    compare("module load / that of a two-line module", *medians(loads, 15, lmod), at_most=1.5)

    subprocess.run(["cc", "-shared", "-fPIC", FAKE_NODE, "-o", home / "fake.so"], check=True)
    large = {"LD_PRELOAD": f"{home}/fake.so", **SLOT}
    report("CPUs that a one-slot job keeps busy", train({**module, **large})[1], at_most=1.1)
    pairs = training_medians([{**env, **large} for env in (bare, module)], jobs=2)
    compare("two jobs on a fake 64-CPU node, without / with", *pairs, at_least=1.5)

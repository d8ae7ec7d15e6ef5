"""The thread policy beside pools that are set by hand, and beside settings that it does not make.

Each choice has a process that stays alive. They take turns in slices of a twentieth of a second, so
that the two times of a ratio are close together, however the machine's speed drifts. All parts
together take about ten minutes.
"""

import argparse
import contextlib
import json
import math
import os
import random
import resource
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from measure import BUILD, ENVS, report

VERSIONS = ["1.14", "2.19"]
MODELS = ["small dense", "wide dense", "convolutional", "recurrent", "input-bound"]
CPUS = len(os.sched_getaffinity(0))
ALLOCATORS = {
    "bfc": "TF_CPU_ALLOCATOR_USE_BFC=true",
    "late-trim": f"MALLOC_MMAP_THRESHOLD_={32 << 20} MALLOC_TRIM_THRESHOLD_={256 << 20}",
    "no-mmap": f"MALLOC_MMAP_MAX_=0 MALLOC_TRIM_THRESHOLD_={256 << 20} MALLOC_ARENA_MAX=1",
    "huge-pages": "GLIBC_TUNABLES=glibc.malloc.hugetlb=1",
    "tcmalloc": "LD_PRELOAD=libtcmalloc_minimal.so.4",
}
SETTINGS = {
    **ALLOCATORS,
    # TensorFlow's own choice depends on the CPU, so one of these two changes nothing.
    "onednn-on": "TF_ENABLE_ONEDNN_OPTS=1",
    "onednn-off": "TF_ENABLE_ONEDNN_OPTS=0",
    "spin": "OMP_WAIT_POLICY=active",
    "sleep": "OMP_WAIT_POLICY=passive",
}


@contextlib.contextmanager
def trainer(version, variables):
    """A Python under the launcher, in a job that has all of this machine's CPUs unless told."""
    with tempfile.TemporaryDirectory() as home:
        env = {"PATH": os.defpath, "HOME": home, "NSLOTS": str(CPUS)}
        env.update(word.split("=", 1) for word in variables.split())
        python = ENVS / f"tensorflow-{version}/bin/python"
        command = [BUILD / "bin/tfhpc-run", python, Path(__file__).with_name("train_models.py")]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        with open(f"{home}/log", "w") as log:
            process = subprocess.Popen(command, env=env, stderr=log, **pipes)
        process.log = Path(log.name)
        with process:
            yield process
            process.kill()


def answer(process):
    line = process.stdout.readline()
    assert line and "cannot be preloaded" not in process.log.read_text(), process.log.read_text()
    return json.loads(line)


def used_by_others():
    """A clock of the CPU time of all processes that are not this one's ended children."""
    fields = [int(field) for field in Path("/proc/stat").read_text().split()[1:9]]
    own = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (sum(fields) - sum(fields[3:5])) / os.sysconf("SC_CLK_TCK") - own.ru_utime - own.ru_stime


def take_turns(version, choices, seconds, models):
    """By model and choice, one slice from each round. A choice is a list of variables."""
    slices = {model: {choice: [] for choice in choices} for model in models}
    order = random.Random(1)
    start, others = time.monotonic(), used_by_others()
    with contextlib.ExitStack() as stack:
        running = {choice: stack.enter_context(trainer(version, choice)) for choice in choices}
        for process in running.values():
            print(*models, sep="\n", file=process.stdin)
        for process in [*running.values()] * len(models):
            answer(process)
        end, rounds = time.monotonic() + seconds, 0
        while time.monotonic() < end or rounds < 6:
            rounds += 1
            for model in models:
                for choice in order.sample(choices, len(choices)):
                    print(model, file=running[choice].stdin)
                    slices[model][choice].append(answer(running[choice]))
    others = (used_by_others() - others) / (time.monotonic() - start)
    print(f"TensorFlow {version}: {rounds} rounds on {CPUS} CPUs, others using {others:.2f}")
    return slices


def ratio(first, second):
    """The median of the rounds' ratios, and in words its 95% confidence interval."""
    ratios = sorted(a["seconds"] / b["seconds"] for a, b in zip(first, second))
    outside = max(0, int(len(ratios) / 2 - 0.98 * math.sqrt(len(ratios))) - 1)
    return statistics.median(ratios), f"({ratios[outside]:.2f} to {ratios[-1 - outside]:.2f})"


def median_of(slices, field):
    return statistics.median(one[field] for one in slices)


def compare_pools(version, options):
    # One of these is the policy's own, so its ratio shows how far two like processes differ.
    sizes = sorted({(1, 1), (1, CPUS), (CPUS, 1), (CPUS, 2), (CPUS, CPUS), (CPUS, 2 * CPUS)})
    by_hand = {size: "TF_NUM_INTRAOP_THREADS=%d TF_NUM_INTEROP_THREADS=%d" % size for size in sizes}
    choices, models = ["", *by_hand.values()], options.models or MODELS
    for model, slices in take_turns(version, choices, options.seconds, models).items():
        ratios = {size: ratio(slices[""], slices[choice]) for size, choice in by_hand.items()}
        step = f"{median_of(slices[''], 'seconds') * 1000:.1f} ms a step"
        report(f"{model}: the policy / the best pools", max(ratios.values())[0], step, at_most=1.1)
        for size, (value, spread) in ratios.items():
            busy = f"{spread}, {median_of(slices[by_hand[size]], 'busy'):.1f} CPUs busy"
            report("  / %d intra-op and %d inter-op threads" % size, value, busy)


def count_busy_cpus(version, options):
    for model, slices in take_turns(version, ["NSLOTS=1"], 0, options.models or MODELS).items():
        busy = median_of(slices["NSLOTS=1"], "busy")
        report(f"{model}: CPUs busy in an unbound job of one", busy, at_most=1.1)


def compare_settings(version, options):
    models = options.models or ["large tensors", *MODELS]
    settings = [SETTINGS[name] for name in options.settings]
    if version.startswith("1."):
        settings = [setting for setting in settings if "ONEDNN" not in setting]  # it came with 2.5
    slices = take_turns(version, ["", *settings], options.seconds, models)
    last = slices[models[-1]]
    for setting in settings:
        print(setting)
        for model in models:
            report(f"  {model}: with / without", *ratio(slices[model][setting], slices[model][""]))
        report("  peak memory", last[setting][-1]["memory"] / last[""][-1]["memory"])


def compare_memory(version, options):
    def peak(setting):
        with trainer(version, setting) as process:
            print("growing batches", file=process.stdin)
            return answer(process)["memory"]

    without = peak("")
    print(f"TensorFlow {version}: growing batches need {without // 1024} MiB")
    for setting in (ALLOCATORS[name] for name in options.settings if name in ALLOCATORS):
        report("  peak memory with / without", peak(setting) / without, setting)


PARTS = {
    "pools": compare_pools,
    "busy": count_busy_cpus,
    "settings": compare_settings,
    "memory": compare_memory,
}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
parser.add_argument("--versions", nargs="+", choices=VERSIONS, default=VERSIONS)
parser.add_argument("--models", nargs="+", choices=["large tensors", *MODELS])
parser.add_argument("--settings", nargs="+", choices=SETTINGS, default=list(SETTINGS))
parser.add_argument("--seconds", type=float, default=60, help="of timing, for a part and a version")
chosen = parser.parse_args()
if CPUS < 2:
    raise SystemExit("The benchmark of threads needs two CPUs")
for part in chosen.parts:
    for tensorflow in chosen.versions:
        PARTS[part](tensorflow, chosen)

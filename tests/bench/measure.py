"""Times commands side by side, and prints ratios beside their targets."""

import json
import os
import statistics
import subprocess
import time
from pathlib import Path

BUILD = Path(os.environ["TFHPC_BUILD_DIR"]).resolve()
ENVS = Path(os.environ["TFHPC_CACHE"]) / "envs"
TFHPC = BUILD / "bin/tfhpc"


def local_site(directory):
    """A function that runs tfhpc in a new site, as a job of one slot, and returns its output."""
    downloads = json.dumps(os.environ["TFHPC_CACHE"] + "/downloads")
    Path(directory, "site.toml").write_text(f"scheduler = 'local'\nbuild.downloads = {downloads}")

    def tfhpc(*arguments):
        done = subprocess.run(
            [TFHPC, "--site", directory, *arguments],
            env={**os.environ, "NSLOTS": "1"},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return tfhpc


def once(command, env=None):
    start = time.perf_counter()
    subprocess.run(
        command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True
    )
    return time.perf_counter() - start


def medians(commands, runs, env=None):
    """Median seconds of each. They take turns, so that a busy spell hits all alike."""
    rounds = [[once(command, env) for command in commands] for _ in range(runs + 1)]
    return [statistics.median(times) for times in zip(*rounds[1:])]


def peak_megabytes(command):
    done = subprocess.run(
        ["/usr/bin/time", "-f", "%M", *command], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    return int(done.stderr.split()[-1]) * 1024 / 1e6


def report(what, value, detail="", at_most=None, at_least=None):
    target = ""
    if at_most is not None:
        target = f"<= {at_most:<5} {'met' if value <= at_most else 'MISSED'}"
    if at_least is not None:
        target = f">= {at_least:<5} {'met' if value >= at_least else 'MISSED'}"
    print(f"{what:<52} {value:8.2f}  {target:<15}  {detail}", flush=True)


def compare(what, first, second, **target):
    report(what, first / second, f"{first * 1000:.1f} ms, {second * 1000:.1f} ms", **target)

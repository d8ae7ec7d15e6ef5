"""check beside auditwheel, objdump and an earlier release, and explain on a large log."""

import os
import shutil
import statistics
import subprocess
import tempfile
import time
import zipfile
from pathlib import Path

from measure import ENVS, TFHPC, compare, local_site, medians, once, peak_megabytes, report

EARLIER = "e01740c"
# No directory can be made there, so check remembers nothing.
FORGETFUL = {**os.environ, "XDG_CACHE_HOME": os.devnull}


def earlier_release():
    """Its program, which is built from git's history once. None if there is no history."""
    source = ENVS.parent / f"release-{EARLIER}"
    if not (source / "built").exists():
        archive = ["git", "-C", Path(__file__).parents[2], "archive", EARLIER]
        done = subprocess.run(archive, capture_output=True)
        if done.returncode != 0:
            return print(f"The comparison with {EARLIER} is left out, since git does not have it")
        source.mkdir(exist_ok=True)
        subprocess.run(["tar", "-xC", source], input=done.stdout, check=True)
        subprocess.run([source / "bootstrap", "build"], check=True)
        (source / "built").touch()
    return source / "build/bin/tfhpc"


def after_forgetting(commands, home, runs):
    """The median seconds of each, where the first starts with an empty cache."""
    env = {**os.environ, "XDG_CACHE_HOME": str(home / "cache")}
    rounds = []
    for _ in range(runs + 1):
        shutil.rmtree(home / "cache", ignore_errors=True)
        rounds.append([once(command, env) for command in commands])
    return [statistics.median(times) for times in zip(*rounds[1:])]


def official_wheel(home):
    """conda-forge's TensorFlow 1.10 is the official wheel, unpacked."""
    packages = next((ENVS / "tensorflow-1.10").glob("lib/python3.*/site-packages"))
    files = [path for path in (packages / "tensorflow").rglob("*") if path.is_file()]
    members = {str(p.relative_to(packages)): p.read_bytes() for p in files if p.suffix != ".pyc"}
    info, tag = "tensorflow-1.10.0.dist-info", "cp36-cp36m-manylinux1_x86_64"
    members[f"{info}/METADATA"] = "Metadata-Version: 2.1\nName: tensorflow\nVersion: 1.10.0\n"
    members[f"{info}/WHEEL"] = f"Wheel-Version: 1.0\nTag: {tag}\n"
    members[f"{info}/RECORD"] = "".join(name + ",,\n" for name in members)
    wheel = home / f"tensorflow-1.10.0-{tag}.whl"
    with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return wheel, packages / "tensorflow/python/_pywrap_tensorflow_internal.so"


def peak_heap_megabytes(command):
    """The most anonymous memory seen. Files that it maps do not count."""
    peak = 0
    with subprocess.Popen(command, env=FORGETFUL, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            for line in Path(f"/proc/{process.pid}/status").read_text().splitlines():
                if line.startswith("RssAnon:"):
                    peak = max(peak, int(line.split()[1]))
            time.sleep(0.01)
    return peak * 1024 / 1e6


def write_log(path, megabytes):
    block = (
        b"[1,234 / 9,876] Compiling tensorflow/core/kernels/cwise_op_add_1.cc; 12s local\n" * 12500
    )
    with path.open("wb") as log:
        for _ in range(megabytes):
            log.write(block)
        log.write(b"gcc: internal compiler error: Killed (program cc1plus)\n")
    return path


def compare_with_peers(home, check):
    wheel, library = official_wheel(home)
    ours = after_forgetting([[*check, wheel]], home, 9) + medians([[*check, library]], 9, FORGETFUL)
    auditwheel = once([ENVS / "auditwheel/bin/auditwheel", "show", wheel])
    compare("auditwheel show / check, TensorFlow 1.10", auditwheel, ours[0], at_least=25)
    if earlier := earlier_release():
        now, then = after_forgetting([[*check, wheel], [earlier, *check[1:], wheel]], home, 15)
        compare(f"check at {EARLIER} / now, that wheel", then, now, at_least=1.5)
    objdump = once(["objdump", "-d", library])
    compare("objdump -d / check, its largest library", objdump, ours[1], at_least=20)


def compare_second_times(home, check):
    v3, v1 = ([*check, ENVS / name] for name in ("tensorflow-2.19", "tensorflow-2.19-v1"))
    first, again, other = after_forgetting([v3, v3, v1], home, 7)
    compare("check of TensorFlow 2.19, again / first", again, first, at_most=0.2)
    (alone,) = after_forgetting([v1], home, 7)
    compare("  its other level, after it / alone", other, alone, at_most=0.2)

    # Levels have the same files where conda-forge has one build for all, as of TensorFlow 1.
    subprocess.run(["cp", "-a", v3[-1], home / "copy"], check=True)
    os.sync()
    first, copy = after_forgetting([v3, [*check, home / "copy"]], home, 7)
    compare("  a level with the same files, after it / alone", copy, first, at_most=0.2)

    (home / "jobs").mkdir()
    local_site(home / "jobs")("survey")
    (home / "train.py").touch()
    own = ENVS / "tensorflow-2.19"
    active = ["env", f"CONDA_PREFIX={own}", f"PATH={own}/bin:{os.defpath}"]
    jobgen = [*active, TFHPC, "--site", home / "jobs", "jobgen", home / "train.py"]
    first, again = after_forgetting([jobgen, jobgen], home, 15)
    compare("jobgen with that environment, again / first", again, first, at_most=0.2)


with tempfile.TemporaryDirectory() as directory:
    home = Path(directory)
    check = [TFHPC, "--site", home / "site", "check"]
    compare_with_peers(home, check)
    compare_second_times(home, check)
    heap = peak_heap_megabytes([*check, ENVS / "tensorflow-2.19"])
    report("heap of check, TensorFlow 2.19's environment, MB", heap, at_most=1000)

    small, large = ([TFHPC, "explain", write_log(home / f"{mb}.log", mb)] for mb in (100, 1000))
    compare("explain, 1 GB / 100 MB", *medians([large, small], 5), at_most=12)
    ratio = peak_megabytes(large) / peak_megabytes(small)
    report("its memory, 1 GB / 100 MB", ratio, at_most=1.1)

"""Where things are, and how tests run programs, wait and skip."""

import os
import subprocess
import time
from pathlib import Path

import pytest

from remedies import check_remedies_in

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TFHPC_BUILD_DIR", ROOT / "build"))
TFHPC = BUILD / "bin/tfhpc"
LAUNCHER = BUILD / "bin/tfhpc-run"
FETCHED = BUILD / "tests/fetched"
CLUSTER = ROOT / "tests/testbed/cluster"
STATE = Path("/var/spool/testbed")  # of the private cluster, which alone sees it
DATA = ROOT.parent / "shared/data"
LMOD = Path("/usr/share/lmod/lmod/init/bash")

# A directory name that breaks whatever does not quote it. It is ASCII, since Lmod 8.6 cannot unload
# some modules from a path that is not.
AWKWARD = 'it\'s a "site" $(touch pwned) 100%j'


def need(present, what):
    """Skips a test that lacks its prerequisite. In CI that is a failure."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs " + what)


def fetched(name):
    need(
        (FETCHED / "done").exists() and (FETCHED / name).exists(),
        "the downloads of ./bootstrap test",
    )
    return (FETCHED / name).resolve()


def data(pattern):
    """Sample files as a test's parameters, or a skip where they are absent, as for `need`."""
    found = sorted(DATA.glob(pattern))
    if os.environ.get("CI"):
        need(found, f"../shared/data/{pattern}")
    absent = pytest.param(None, marks=pytest.mark.skip(reason="needs ../shared/data"))
    return [pytest.param(path, id=path.name) for path in found] or [absent]


def sample(name):
    need((DATA / name).exists(), f"../shared/data/{name}")
    return DATA / name


def run(*command, status=0, env=None, cwd=None, stdin="", timeout=900, **identity):
    done = subprocess.run(
        [str(word) for word in command],
        env=env,
        cwd=cwd,
        input=stdin,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=timeout,
        **identity,
    )
    said = f"{command} exited with {done.returncode}\n{done.stdout}\n{done.stderr}"
    assert status in (None, done.returncode), said
    if TFHPC.exists():
        check_remedies_in(TFHPC, done.stdout + done.stderr)
    return done


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.2)


def open_to_all(directory):
    """Lets other users into one of pytest's directories, and those of pytest's above it."""
    for one in (directory, *directory.parents):
        if one.stat().st_mode & 0o001:
            break
        one.chmod(0o755)


def processes_marked(mark):
    """The command lines of the living processes that have this text in their environment."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if mark.encode() in (process / "environ").read_bytes():
                found.append((process / "cmdline").read_text().replace("\0", " "))
        except OSError:
            pass
    return found


SSE4 = "sse sse2 pni ssse3 sse4_1 sse4_2 popcnt cx16 lahf_lm"
AVX = SSE4 + " avx"
AVX2 = AVX + " avx2 fma f16c bmi1 bmi2 abm movbe"

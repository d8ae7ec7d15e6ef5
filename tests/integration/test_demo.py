"""The demo, played whole. Slow."""

import os
import signal
import subprocess

import pytest

from helpers import CLUSTER, ROOT, need, processes_marked, run, wait_until
from sites import Site

DEMO = [ROOT / "tests/demo/demo"]
# The limit is set in a user namespace of the test's own, and holds only there.
WITHOUT_NAMESPACES = [
    "unshare",
    "--map-root-user",
    "sh",
    "-c",
    'echo 0 >/proc/sys/user/max_user_namespaces; exec "$0"',
    *DEMO,
]


@pytest.fixture
def env(tmp_path):
    need(run(CLUSTER, "true", status=None).returncode == 0, "the private cluster")
    Site(tmp_path).share_downloads()
    return {
        **os.environ,
        "TFHPC_DEMO_DIR": str(tmp_path),
        "LOGNAME": tmp_path.name + str(os.getpid()),
    }  # which also reaches local jobs


def test_the_demo_tells_its_whole_story(env):
    output = run(*DEMO, env=env).stdout
    for line in [
        "Partition mixed mixes",
        "built on n4, proved on n1",
        "installed, proved on n1 and n2",
        "tfhpc: tensorflow/2.19.1-sse4 on n1",
        "tfhpc: tensorflow/2.19.1-avx2 on n4",
        "n2: example-op/1.0-avx, AVX kernel",
    ]:
        assert line in output
    assert output.count("the model has learnt") == 2
    assert processes_marked(env["LOGNAME"]) == []


def test_without_a_cluster_the_demo_says_why_and_uses_this_machine(env):
    output = run(*WITHOUT_NAMESPACES, env=env).stdout
    assert "cannot start: no user namespaces" in output
    assert "6 x 7 = 42" in output and "the model has learnt" in output


@pytest.mark.parametrize("command", [DEMO, WITHOUT_NAMESPACES], ids=["cluster", "alone"])
def test_ctrl_c_during_a_build_leaves_only_the_site(env, tmp_path, command):
    demo = subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, start_new_session=True)
    wait_until(lambda: any("bazel" in process for process in processes_marked(env["LOGNAME"])))
    os.killpg(demo.pid, signal.SIGINT)
    assert demo.wait() == 130
    wait_until(lambda: not processes_marked(env["LOGNAME"]), 15)
    assert list(tmp_path.glob("site/nodes/*.json"))

"""`tfhpc prove` after nodes are updated, repaired, drained and filled."""

import json
from contextlib import ExitStack, contextmanager

import pytest

from environments import Environment, proofs_run
from helpers import STATE, run, wait_until
from machines import updated
from sites import Site

LIBRARY = "libgomp.so.1"


@contextmanager
def like_n4(node):
    """Stops emulating a node's CPU, by the switch of its own binfmt_misc."""
    switch = ["srun", "-w", node, "tee", STATE / node / "binfmt" / node]
    run(*switch, stdin="0")
    try:
        yield
    finally:
        run(*switch, stdin="1")


@contextmanager
def drained(nodes):
    run("scontrol", "update", f"nodename={nodes}", "state=drain", "reason=test")
    try:
        yield
    finally:
        run("scontrol", "update", f"nodename={nodes}", "state=resume")
        wait_until(lambda: "*" not in run("sinfo", "-h", "-o", "%t").stdout)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """n1 is a Nehalem, and n[2-4] are of one kind. Only the AVX2 build needs OpenMP's library."""
    site = Site(tmp_path_factory.mktemp("home"))
    with like_n4("n2"), like_n4("n3"):
        site.tfhpc("survey", "--cluster")
        Environment(site, "plain").publish()
        Environment(site, "fast", "haswell", "1.0", "-Wl,--no-as-needed", f"-l:{LIBRARY}").publish()
        yield site


def build_on(site, node):
    script = "import thing; print(thing.MARCH)"
    return site.shell(f"module load thing; srun -w {node} python -c '{script}'").stdout.strip()


def shifts(report, way):
    return [(one["build"], one["nodes"]) for one in report[way]]


def test_an_updated_node_is_found_and_loses_a_build_until_it_is_repaired(site):
    with updated("n3", without=LIBRARY, system="Minimal Linux 2"):
        proofs_run(site)
        report = site.json("prove", status=1)
        (lost,) = report["lost"]
        assert shifts(report, "lost") == [("thing/1.0-avx2", ["n3"])]
        assert (lost["partitions"], lost["instead"]) == (["mixed"], "thing/1.0-sse2")
        assert lost["changes"][0].endswith("-> Minimal Linux 2") and LIBRARY in lost["why"]
        # The lower build ran on each of three kinds, and the higher on one.
        ran = proofs_run(site)
        assert len(ran) == 4 and ran.count("n1") == ran.count("n3") == 1
        assert (build_on(site, "n3"), build_on(site, "n4")) == ("x86-64", "haswell")
    with drained("n3"):
        report = site.json("prove", "thing/1.0-avx2")
        assert report["unreached"][0]["nodes"] == ["n3"] and report["regained"] == []
    report = site.json("prove", "thing/1.0-avx2", "--nodes", "n[3-4]")
    assert shifts(report, "regained") == [("thing/1.0-avx2", ["n3"])]
    assert build_on(site, "n3") == "haswell"


def test_one_sick_node_does_not_condemn_its_kind_but_two_do(site):
    def prove(**options):
        return site.json("prove", "thing/1.0-avx2", "--nodes", "n[2-4]", **options)

    with ExitStack() as n2, ExitStack() as others:
        # Slurm takes the first node that is free.
        n2.enter_context(updated("n2", without=LIBRARY))
        report = prove(status=1)
        assert shifts(report, "lost") == [("thing/1.0-avx2", ["n2"])]
        assert report["proofs"][0]["nodes"] == ["n3", "n4"]
        for node in ("n3", "n4"):
            others.enter_context(updated(node, without=LIBRARY))
        assert shifts(prove(status=1), "lost") == [("thing/1.0-avx2", ["n3", "n4"])]
        others.close()
        report = prove(status=1)
        assert sorted(sum((one["nodes"] for one in report["regained"]), [])) == ["n3", "n4"]
        assert shifts(report, "still_without") == [("thing/1.0-avx2", ["n2"])]
    assert shifts(prove(), "regained") == [("thing/1.0-avx2", ["n2"])]


def test_nodes_that_are_down_or_busy_are_not_proved_and_not_waited_for(site):
    with drained("n[1-2]"):
        report = site.json("prove", "thing/1.0-sse2", status=1)
        results = [(one["result"], one["nodes"]) for one in report["proofs"]]
        assert results == [("unproved", ["n1"]), ("passed", ["n3", "n4"])]
        site.write("site.toml", 'groups.exclude = "n1"')
        assert site.json("prove", "thing/1.0-sse2")["unreached"][0]["nodes"] == ["n2"]
        (site.root / "site.toml").unlink()
    hog = run(*"sbatch --parsable -w n4 --exclusive -o /dev/null".split(), "--wrap=sleep 999")
    try:
        wait_until(lambda: run("squeue", "-h", "-t", "running").stdout)
        done = site.tfhpc("prove", "--nodes", "n4", "--wait", "2s", status=1)
        assert "not proved: gave up waiting" in done.stdout and "lost" not in done.stdout
        assert run("squeue", "-h", "-o", "%i").stdout == hog.stdout
    finally:
        run("scancel", hog.stdout.strip())


def test_a_step_job_withdraws_the_build_when_nobody_waits(site):
    with updated("n3", without=LIBRARY):
        site.tfhpc("prove", "thing/1.0-avx2", "--nodes", "n3", "--no-wait")
        wait_until(lambda: not run("squeue", "-h").stdout)
    builds = json.loads((site.root / "index.json").read_text())["builds"]
    assert [build.get("withdrawn_from") for build in builds] == [None, ["n3"]]

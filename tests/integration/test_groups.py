"""Groups and targets, without a controller."""

import re

import pytest

from helpers import AVX, AVX2, SSE4
from wheels import kernel_wheel


@pytest.fixture
def surveyed(site):
    for name in ("n008", "n009", "n010"):
        site.add_node(name, AVX2, ["batch"])
    site.add_node("old1", SSE4, ["batch", "old"])
    site.add_node("g1", AVX2, ["gpu"], gpus=["3.5"])
    site.add_node("g2", AVX, ["gpu"], gpus=["6.0", "6.0"])
    return site


def builds(site):
    groups = site.json("groups")["groups"]
    return {
        node: build
        for group in groups
        for build, nodes in group["builds"].items()
        for node in nodes
    }


def test_the_table_has_a_cell_for_each_partition_and_group(surveyed):
    rows = [line.split() for line in surveyed.tfhpc("groups").stdout.split("\n\n")[1].splitlines()]
    assert rows == [
        ["PARTITION", "sse4", "avx-sm60", "avx2", "avx2-sm35"],
        ["batch", "old1", "-", "n[008-010]", "-"],
        ["gpu", "-", "g2", "-", "g1"],
        ["old", "old1", "-", "-", "-"],
    ]
    assert surveyed.json("groups")["safe_builds"] == {"batch": "sse4", "gpu": "avx"}


def test_partitions_are_in_the_order_of_their_numbers(site):
    site.add_node("n1", AVX2, ["part10", "part2"])
    table = site.tfhpc("groups").stdout.split("\n\n")[1]
    assert [row.split()[0] for row in table.splitlines()] == ["PARTITION", "part2", "part10"]


def test_fewer_targets_than_groups_leave_a_node_with_none(surveyed):
    surveyed.write("site.toml", 'groups.targets = ["AVX", "avx-sm35-sm60"]')
    assert builds(surveyed) == {
        "g1": "avx-sm35-sm60",
        "g2": "avx-sm35-sm60",
        "n008": "avx",
        "n009": "avx",
        "n010": "avx",
    }
    assert surveyed.json("groups")["safe_builds"] == {"batch": None, "gpu": "avx-sm35-sm60"}
    assert "No build: old1" in surveyed.tfhpc("groups").stdout


def test_a_target_that_no_group_has_is_built_too(site):
    site.add_node("n1", AVX2)
    site.write("site.toml", 'groups.targets = ["avx", "avx2"]')
    script = site.tfhpc("build", "example-op", "--dry-run").stdout
    assert re.findall(r"Build job of .* for (\w+)", script) == ["avx", "avx2"]
    assert builds(site) == {"n1": "avx2"}


def test_a_gpu_newer_than_a_targets_code_gets_the_cpu_build(surveyed):
    surveyed.write("site.toml", 'groups.targets = ["sse4", "avx-sm60"]')
    assert (builds(surveyed)["g1"], builds(surveyed)["g2"]) == ("sse4", "avx-sm60")


def test_a_bad_target_names_its_line(site):
    site.write("site.toml", '[groups]\ntargets = ["avx3"]')
    assert (
        "site.toml:2: groups.targets has a bad entry: 'avx3'"
        in site.tfhpc("groups", status=2).stderr
    )


def test_systems_and_drivers_that_differ_have_rows_of_their_own(site):
    site.add_node("n1", AVX2, glibc="2.17")
    assert site.tfhpc("groups").stdout.split()[:4] == ["GROUP", "COUNT", "NODES", "avx2"]
    site.add_node("n2", AVX2, glibc="2.34")
    site.add_node("g1", AVX2, glibc="2.34", gpus=["7.0"], gpu_driver="470.82")
    site.add_node("g2", AVX2, glibc="2.34", gpus=["7.0"], gpu_driver="535.54")
    assert [line.split() for line in site.tfhpc("groups").stdout.splitlines()] == [
        ["GROUP", "COUNT", "NODES", "GLIBC", "DRIVER"],
        ["avx2", "1", "n1", "2.17", "-"],
        ["avx2", "1", "n2", "2.34", "-"],
        ["avx2-sm70", "1", "g1", "2.34", "470.82"],
        ["avx2-sm70", "1", "g2", "2.34", "535.54"],
    ]
    cpu, gpu = site.json("groups")["groups"]
    assert cpu["glibc"] == {"2.17": ["n1"], "2.34": ["n2"]}
    assert gpu["drivers"] == {"470.82": ["g1"], "535.54": ["g2"]}


def test_nodes_that_run_nothing_are_without_a_build(surveyed, base):
    assert surveyed.json("groups")["without_build"] == []
    surveyed.tfhpc("import", kernel_wheel(surveyed.home, "haswell"), "--base", base, "--unproved")
    assert surveyed.json("groups")["without_build"] == ["g2", "old1"]
    surveyed.write("site.toml", 'groups.exclude = "old1"')
    shown = surveyed.tfhpc("groups").stdout
    assert "No build: g2 (" in shown and "Excluded: old1 (" in shown


def test_long_lists_of_nodes_are_cut_short_but_for_json(site):
    for number in range(600):
        site.add_node(f"n{number}", AVX2 if number % 2 else SSE4, ["batch"])
    shown = site.tfhpc("groups").stdout
    assert max(map(len, shown.splitlines())) <= 120
    listed, more = re.search(r"sse4 +300 +n\[(\S+)\] and (\d+) more", shown).groups()
    assert len(listed.split(",")) + int(more) == 300
    assert [len(group["nodes"]) for group in site.json("groups")["groups"]] == [300, 300]

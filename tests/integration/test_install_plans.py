"""What `install --dry-run` gives each group, as real micromamba solves it."""

import re

import pytest

from channels import Channel, add_usual_nodes, use_channel
from helpers import AVX2, ROOT, SSE4

AVX512 = AVX2 + " avx512f avx512bw avx512cd avx512dq avx512vl"


@pytest.fixture
def channel(tmp_path):
    return Channel(tmp_path / "channel")


@pytest.fixture
def site(site, channel):
    return use_channel(site, channel.root.as_uri())


def plan(site, *arguments, **options):
    return site.json("install", "--dry-run", *arguments, **options)


def groups(answer):
    return {build["module"]: build["groups"] for build in answer["builds"]}


def versions(answer, name):
    return [
        package["version"]
        for build in answer["builds"]
        for package in build["packages"]
        if package["name"] == name
    ]


def test_each_group_gets_the_best_build_whatever_this_machine_claims(site):
    add_usual_nodes(site).add_node("n4", AVX512)
    before = sorted(site.root.rglob("*"))
    claims = {"CONDA_OVERRIDE_ARCHSPEC": "x86_64_v4", "CONDA_SUBDIR": "linux-aarch64"}
    answer = plan(site, "net/1.2", env={**claims, "CONDA_OVERRIDE_GLIBC": "2.5"})
    assert groups(answer) == {
        "net/1.2.1-sse3": ["sse4", "avx"],
        "net/1.2.1-avx2": ["avx2", "avx512"],
    }
    assert (answer["python"], answer["unserved"], answer["changed"]) == ("3.11", [], False)
    assert all(build["bytes"] > 20e6 for build in answer["builds"])
    assert "sse4 avx" in site.tfhpc("install", "Net/1.x", "--dry-run").stdout
    assert sorted(site.root.rglob("*")) == before


def test_the_python_is_the_newest_that_serves_the_most_groups(site):
    site.add_node("n3", AVX2)
    assert plan(site, "net")["python"] == "3.12"
    site.add_node("n1", SSE4)
    answer = plan(site, "net", "--group", "avx2")
    assert (answer["python"], groups(answer)) == ("3.11", {"net/1.2.1-avx2": ["avx2"]})
    answer = plan(site, "net", "--python", "3.12", "--suffix", "py312", status=1)
    assert groups(answer) == {"net/1.2.1-py312-avx2": ["avx2"]}
    (unserved,) = answer["unserved"]
    assert unserved["group"] == "sse4" and "3.12, n1 lacks AVX" in unserved["reasons"][0]


def test_all_builds_have_the_same_versions_as_far_as_they_can(site, channel):
    channel.add_net("2.0", "3.11", "x86-64", 1, ["blas", "extra >=2"])
    channel.add_net("2.0", "3.11", "haswell", 3, ["blas <2", "extra <2"])
    answer = plan(add_usual_nodes(site), "net")
    assert list(groups(answer)) == ["net/2.0-sse3", "net/2.0-avx2"]
    assert versions(answer, "blas") == ["1.0", "1.0"]
    assert versions(answer, "extra") == ["2.0", "1.0"]


def test_with_adds_packages_and_a_conflict_names_them(site, channel):
    add_usual_nodes(site)
    assert versions(plan(site, "net", "--with", "extra<2"), "extra") == ["1.0", "1.0"]
    channel.add("rival", "1.0", depends=["blas >=3"])
    done = site.tfhpc("install", "net", "--dry-run", "--with", "rival", status=1)
    assert "rival cannot be installed with net 1.2.1" in done.stderr and "blas >=3" in done.stderr


def test_a_system_gets_a_build_of_its_own_only_where_it_needs_one(site, channel):
    site.add_node("el7", AVX2, glibc="2.17")
    site.add_node("el9", AVX2, glibc="2.34")
    channel.add("blas", "3.0", depends=["__glibc >=2.28"])
    answer = plan(site, "net")
    assert groups(answer) == {"net/1.2.1-avx2": ["avx2"]} and versions(answer, "blas") == ["2.0"]
    channel.add_net("2.0", "3.11", "x86-64", 1)
    channel.add_net("2.0", "3.11", "haswell", 3, glibc="2.28")
    assert list(groups(plan(site, "net"))) == ["net/2.0-sse3", "net/2.0-avx2"]


def test_a_gpu_group_gets_the_newest_cuda_that_its_driver_and_its_gpus_take(site, channel):
    for cuda in ("11.4", "12.2", "12.9"):
        channel.add("cuda-version", cuda)
        needs = ["__cuda", f"cuda-version {cuda}.*"]
        channel.add_net("1.2.1", "3.11", "x86-64", 1, needs, "cuda" + cuda.replace(".", ""))
    site.add_node("cpu", SSE4)
    site.add_node("k80", AVX2, gpus=["3.7"], gpu_driver="570.26")
    site.add_node("v100", AVX2, gpus=["7.0"], gpu_driver="535.104.05")
    site.add_node("stale", AVX2, gpus=["6.0"], gpu_driver="418.39")
    answer = plan(site, "net")
    assert groups(answer) == {
        "net/1.2.1-sse3": ["sse4"],
        "net/1.2.1-avx2": ["avx2-sm60"],
        "net/1.2.1-sse3-sm37": ["avx2-sm37"],
        "net/1.2.1-sse3-sm70": ["avx2-sm70"],
    }
    assert versions(answer, "cuda-version") == ["11.4", "12.2"]
    assert [one["nodes"] for one in answer["only_on_cpu"]] == [["stale"]]


def test_a_group_that_nothing_serves_is_told_why_and_what_to_build(site):
    site.write("recipes/net-1.2.toml", "")
    site.add_node("n3", AVX2)
    site.add_node("el6", SSE4, glibc="2.12")
    site.add_node("k8", "sse sse2")
    site.add_node("arm", "fp asimd", arch="aarch64")
    said = site.tfhpc("install", "net", "--dry-run", status=1).stderr
    assert re.search("group sse4 .el6. gets no .* has glibc 2.12, not 2.17 or later", said)
    assert "group sse2 (k8) gets no net/1.2.1: all of conda-forge needs SSE3" in said
    assert "has no net 1.2.1 for linux-aarch64" in said
    assert "tfhpc build net-1.2 --group neon" in said


def test_a_package_that_needs_more_than_it_declares_is_kept_from_older_nodes(site):
    site.write("conda.toml", 'undeclared.blas = { from = "2", level = "sse4" }')
    site.add_node("n1", SSE4)
    assert groups(plan(site, "net")) == {"net/1.2.1-sse4": ["sse4"]}
    site.add_node("core2", "sse sse2 pni")
    answer = plan(site, "net")
    assert groups(answer) == {"net/1.2.1-sse3": ["sse3", "sse4"]}
    assert versions(answer, "blas") == ["1.0"]


@pytest.mark.parametrize(
    "arguments, cause",
    [
        (["net/1.3"], "Its newest versions are 1.2.1 and 1.2.0"),
        (["nte"], "Did you mean 'net'?"),
        (["torch"], "Did you mean 'pytorch'?"),
        (["tensorflow-2.19"], "Did you mean 'tensorflow/2.19'?"),
        (["net/1.2-avx"], "is not a version"),
        (["net", "--python", "3"], "Write it like 3.11"),
        (["net", "--python", "3.9"], "It has builds for 3.12, 3.11 and 3.10"),
        (["net", "--with", "extar"], "--with extar: conda-forge has no such package"),
        (["net", "--with=--offline"], "is not a package"),
        (["net", "--with", "extra>>>1"], "Error parsing version"),
        (["net", "--suffix", "a/b"], "cannot be in a module's name"),
        (["net", "--group", "avx512"], "The groups are sse4, avx and avx2"),
    ],
)
def test_bad_input_is_named(site, arguments, cause):
    assert cause in add_usual_nodes(site).tfhpc("install", "--dry-run", *arguments, status=2).stderr


def test_a_mistake_in_a_package_file_names_its_line(site):
    site.write("packages/net.toml", '[conda]\nnmae = "net"\n')
    said = site.tfhpc("install", "net", "--dry-run", status=2).stderr
    assert "net.toml:2: conda.nmae is not a known key" in said and "'name'" in said
    assert [one["id"] for one in site.findings("--no-jobs")].count("configuration") == 1


def test_the_source_has_no_word_of_pytorch_or_jax():
    sources = [path for path in (ROOT / "src").rglob("*") if path.suffix in (".cpp", ".hpp", ".c")]
    assert len(sources) > 100
    assert [path for path in sources if re.search("torch|jax", path.read_text().lower())] == []

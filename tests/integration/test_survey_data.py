"""The survey against public recordings. The names in the dumps' file names are model-labelled."""

import csv
import json
import re

import pytest

from helpers import data, fetched, run, sample
from wheels import KERNEL, compile_library

PSABI = {"sse2": 1, "sse3": 1, "sse4": 2, "avx": 2, "avx2": 3, "avx512": 4}
# libcpuid's spelling, and the kernel's.
FLAGS = {
    "bmi1": "bmi1",
    "bmi2": "bmi2",
    "fma3": "fma",
    "pclmul": "pclmulqdq",
    "avx512vnni": "avx512_vnni",
    **{x: x for x in "pni ssse3 sse4_1 sse4_2 aes avx avx2 f16c movbe avx512f avx512vl".split()},
}
# archspec has no name of their own for these, or the dump has AES switched off.
OTHER_NAMES = (
    "atom",
    "emeraldrapids",
    "jaguar",
    "k8",
    "knl",
    "netburst",
    "noavx",
    "rocketlake",
    "vm",
    "haswell--intel-xeon-cpu-e5-2699",
    "zen--hygon",
)


@pytest.mark.parametrize("dump", data("cpuid/*.raw"))
def test_each_cpuid_dump(site, dump):
    with open(dump.parent / "INDEX.tsv") as index:
        row = next(x for x in csv.DictReader(index, delimiter="\t") if x["name"] == dump.stem)
    node = site.json("survey", "--cpuid", dump)
    assert f"x86-64-v{PSABI[node['isa']]}" == row["psabi_level"]
    assert node["cpu_model"] == " ".join(row["brand"].split())
    assert ("hypervisor" in node["features"]) == (row["hypervisor_bit"] == "yes")
    if not dump.name.startswith(OTHER_NAMES):
        assert node["microarch"] == dump.name.split("--")[0]
    if dump.with_suffix(".expected").exists():
        expected = dump.with_suffix(".expected").read_text().splitlines()[-1].split()
        for theirs, ours in FLAGS.items():
            assert (ours in node["features"]) == (theirs in expected), ours


def test_avx_does_not_count_where_the_kernel_has_not_turned_xsave_on(site):
    text = sample("cpuid/zen4--amd-epyc-9124-16-core-processor.raw").read_text()
    node = site.json("survey", "--cpuid", "-", stdin=text.replace("-7EFA320B-", "-76FA320B-"))
    assert node["isa"] == "sse4" and "does not save the registers" in node["warnings"][0]


def test_a_dump_that_was_cut_short_is_refused(site):
    text = sample("cpuid/zen4--amd-epyc-9124-16-core-processor.raw").read_text()
    assert (
        "not a whole CPUID dump"
        in site.tfhpc("survey", "--cpuid", "-", stdin=text[:400], status=2).stderr
    )


@pytest.mark.parametrize("cpuinfo", data("cpuinfo/archspec/linux-*"))
def test_each_archspec_sample_gets_its_name(site, cpuinfo):
    name = re.sub(r"^(power\d+)$", r"\1le", cpuinfo.name.split("-")[-1])
    node = site.json("survey", "--cpuinfo", cpuinfo)
    assert node["microarch"] == name
    assert node["isa"] and node["warnings"] == []


@pytest.mark.parametrize("cpuinfo", data("cpuinfo/eessi/**/*.cpuinfo"))
def test_each_eessi_sample_gets_its_name(site, cpuinfo):
    arch, *_, name = cpuinfo.with_suffix(".output").read_text().strip().split("/")
    node = site.json("survey", "--cpuinfo", cpuinfo)
    assert node["arch"] == arch
    assert node["microarch"] == {"axion": "neoverse_v2", "grace": "neoverse_v2"}.get(name, name)


TOPOLOGIES = {
    "cts1-quartz-smt1": ("2/2/36/36", []),
    "cts1-pascal": ("2/2/36/72", 2 * ["6.0"]),
    "g4dnmetal": ("2/2/48/96", 8 * ["7.5"]),
    "epyc-corona": ("2/8/48/96", 4 * ["amd"]),
    "eas-tioga": ("1/4/64/128", 8 * ["amd"]),
    "knl-snc4-flat-hwloc1": ("1/8/68/272", []),
    "coral-lassen": ("2/2/40/160", 4 * ["7.0"]),
    "arm64-ulna-hwloc1": ("2/2/64/256", 2 * ["amd"]),
    "32em64t-2n8c2t-pci-normalio": ("2/2/16/32", ["amd"] + 3 * ["2.0"]),
    "24em64t-2n6c2t-pci": ("2/2/12/24", 3 * ["2.0"]),
    "16amd64-8n2c-cpusets": ("6/3/10/10", None),
    "16em64t-4s2c2t-offlines": ("4/1/6/7", None),
}


@pytest.mark.parametrize("xml", data("hwloc/*.xml"))
def test_each_topology(site, xml):
    counts, gpus = TOPOLOGIES[xml.stem]
    node = site.json("survey", "--topology", xml)
    assert "{sockets}/{numa_nodes}/{cores}/{threads}".format(**node) == counts
    assert (node["gpus"] and [gpu["capability"] or gpu["vendor"] for gpu in node["gpus"]]) == gpus
    assert (node["isa"], node["features"]) == (None, None)
    is_partial = xml.stem.startswith(("16", "coral-lassen", "cts1-quartz"))
    assert ["CPUs are counted" in text for text in node["warnings"]] == [True] * is_partial


@pytest.mark.parametrize("output", data("cpuinfo/nvidia-smi/*.txt"))
def test_each_nvidia_smi_output(site, output):
    node = site.json("survey", "--nvidia-smi", output)
    rows = [line.split(", ") for line in output.read_text().splitlines() if "," in line]
    assert [(gpu["name"], gpu["capability"]) for gpu in node["gpus"]] == [
        (r[0], r[3]) for r in rows
    ]
    assert node["gpu_driver"] == (rows[0][2] if rows else None)


def test_a_vms_default_cpu_is_told_to_pass_the_hosts_through(site):
    report = site.tfhpc("survey", "--cpuid", sample("cpuid/vm--qemu-2.5-default-model.raw")).stdout
    assert report.index("-cpu host") < report.index("Group     sse3") < report.index("tfhpc build")


@pytest.mark.parametrize("by, group", [("level", "avx2"), ("microarch", "zen3")])
def test_a_cloud_milan_without_pku_is_in_one_group_with_a_bare_one(site, by, group):
    site.write("site.toml", f'groups.by = "{by}"')
    cloud = sample("cpuinfo/eessi/x86_64/amd/zen3/Azure-CentOS7-7V73X.cpuinfo")
    site.tfhpc("survey", "--cpuinfo", cloud, "--name", "cloud")
    site.tfhpc(
        "survey",
        "--cpuid",
        sample("cpuid/zen3--amd-epyc-7713-64-core-processor.raw"),
        "--name",
        "bare",
    )
    assert [(g["name"], g["nodes"]) for g in site.json("groups")["groups"]] == [
        (group, ["bare", "cloud"])
    ]
    script = site.tfhpc("build", "example-op", "--dry-run").stdout
    flags = re.findall(r"--copt=(-m[\w.=-]+) ", script)
    macros = run("cc", "-dM", "-E", "-x", "c", "/dev/null", *flags).stdout
    assert "__AVX2__" in macros and "__PKU__" not in macros
    assert ("znver3" in script) == (by == "microarch")


def test_other_architectures_get_groups_of_their_own(site):
    for name in ("rhel8-neoverse_v1", "amazon-neoverse_v1", "rhel8-power9", "rhel7-haswell"):
        site.tfhpc(
            "survey",
            "--cpuinfo",
            sample("cpuinfo/archspec/linux-" + name),
            "--name",
            name,
            "--partition",
            "all",
        )
    answer = site.json("groups")
    assert [(g["name"], len(g["nodes"])) for g in answer["groups"]] == [
        ("avx2", 1),
        ("sve", 2),
        ("power9", 1),
    ]
    assert answer["safe_builds"] == {"all": None}


@pytest.mark.parametrize(
    "dump, needs, verdict",
    [
        ("westmere--intel-xeon-cpu-x5650", "-mavx", "lacks AVX (flag avx)"),
        ("ivybridge--intel-xeon-cpu-e5-2697-v2", "-mavx2 -mfma", "lacks FMA"),
        ("ivybridge--intel-xeon-cpu-e5-2697-v2", "-mavx", "runs"),
    ],
)
def test_a_recorded_node_is_judged_like_any_other(site, dump, needs, verdict):
    site.tfhpc("survey", "--cpuid", sample(f"cpuid/{dump}.raw"), "--name", "old", "--glibc", "2.36")
    library = compile_library(site.home / "kernel.so", KERNEL, *needs.split())
    assert verdict in site.tfhpc("check", library, status=None).stdout


def test_a_cpu_with_just_the_features_that_archspec_lists_gets_its_name(site):
    table = next(
        fetched("archspec").glob("lib/*/site-packages/archspec/json/cpu/microarchitectures.json")
    )
    compared = []
    for name, entry in json.loads(table.read_text())["microarchitectures"].items():
        features = set(entry["features"])
        if (
            entry["vendor"] not in ("GenuineIntel", "AuthenticAMD")
            or name in ("pentium4", "prescott")
            or "sse2" not in features
        ):
            continue
        # What archspec leaves implied, as all CPUs of these kinds have it.
        features |= {"pni", "lahf_lm", "cx16"} | ({"abm"} if "avx2" in features else set())
        features |= {"popcnt", "ssse3"} if "sse4_2" in features else set()
        text = f"vendor_id: {entry['vendor']}\nflags: {' '.join(features)}\n"
        compared.append((name, site.json("survey", "--cpuinfo", "-", stdin=text)["microarch"]))
    assert len(compared) >= 25
    assert [pair for pair in compared if pair[0] != pair[1]] == []

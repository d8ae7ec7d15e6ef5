"""Surveys as records: saving, comparing, carrying and forgetting them."""

import json

import pytest

from helpers import AVX, AVX2, SSE4, TFHPC
from machines import fake_gpus
from wheels import kernel_wheel


def plan(site, name, flags, *options):
    return site.tfhpc(
        "survey", "--cpuinfo", "-", "--name", name, *options, stdin="flags : " + flags
    )


def survey_of(site, name):
    return site.tfhpc("survey", "--name", name, "--no-save", "--json").stdout


def surveyed(site):
    return sorted(path.stem for path in site.root.glob("nodes/*.json"))


def test_a_flags_line_is_enough_to_build_for_another_machine(site):
    assert plan(site, "old", SSE4).stdout.endswith("tfhpc build tensorflow-1.12 --target sse4\n")
    script = site.tfhpc("build", "tensorflow-1.12", "--group", "sse4", "--dry-run").stdout
    assert "--copt=-msse4.2" in script and "-mavx" not in script


def test_a_new_node_is_told_its_builds_and_the_command_for_what_is_missing(site, base):
    site.tfhpc("import", kernel_wheel(site.home, "sandybridge"), "--base", base, "--unproved")
    (site.home / "my op.toml").write_text('extends = "example-op"\npackage = "thing"')
    index = json.loads((site.root / "index.json").read_text())
    index["builds"][0]["recipe"] = "my op.toml"
    site.write("index.json", json.dumps(index))
    assert plan(site, "a", AVX).stdout.splitlines()[-1].split() == ["Builds", "thing/1.0-avx"]
    assert [line.split(None, 1) for line in plan(site, "b", AVX2).stdout.splitlines()[-3:]] == [
        ["Group", "avx2"],
        ["Builds", "thing/1.0-avx"],
        ["To", "build  tfhpc build 'my op.toml' --target avx2"],
    ]


def test_a_node_that_changed_shows_the_difference_and_keeps_its_partitions(site):
    plan(site, "n1", AVX2, "--partition", "a,b", "--glibc", "2.17")
    assert "Changed" not in plan(site, "n1", AVX2 + " pku", "--glibc", "2.17").stdout
    report = plan(site, "n1", AVX2.replace("fma", ""), "--glibc", "2.28").stdout
    for change in ("group: avx2 -> avx", "features lost: fma", "glibc: 2.17 -> 2.28"):
        assert "Changed   " + change in report
    assert site.json("groups")["groups"][0]["partitions"] == ["a", "b"]


def test_what_is_recorded_replays_as_the_same_node(site):
    env = fake_gpus(site.home / "gpu", ["10de:102d"], ["Tesla K80:3.7:102d"])
    live = site.json("survey", "--no-save", "--record", "out", env=env)
    assert live.pop("changed") is False
    assert site.json("survey", "--ingest", "out/recording.json")["nodes"] == [live]
    replayed = site.json(
        "survey",
        "--cpuid",
        "out/cpuid.txt",
        "--cpuinfo",
        "out/cpuinfo.txt",
        "--topology",
        "out/topology.xml",
        "--nvidia-smi",
        "out/nvidia-smi.txt",
    )
    assert {key for key in live if live[key] != replayed[key]} == {
        "node",
        "os",
        "glibc",
        "glibcxx",
        "cxxabi",
    }


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_recordings_read_the_same_however_they_were_saved(site, encoding):
    site.tfhpc(
        "survey",
        "--no-save",
        "--record",
        ".",
        env=fake_gpus(site.home / "gpu", driver=["A:7.0:1db1"]),
    )
    for name in ("cpuid.txt", "cpuinfo.txt", "topology.xml", "nvidia-smi.txt"):
        text = "\n" + (site.home / name).read_text().replace("\n", " \n\n")
        (site.home / "saved").write_bytes(text.replace("\n", "\r\n").encode(encoding))
        option = "--" + name.split(".")[0]
        assert site.json("survey", option, "saved") == site.json("survey", option, name)


@pytest.mark.parametrize("mode", [0o555, 0o000])
def test_a_site_that_cannot_be_written_says_so_and_takes_the_output_later(site, mode):
    site.root.mkdir(mode)
    # Root without its powers is what a squashing mount sees.
    squashed = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
    done = site.run(*squashed, TFHPC, "survey", "--json", "--name", "n1", status=1)
    assert "tfhpc survey --ingest" in done.stderr
    site.root.chmod(0o755)
    site.tfhpc("survey", "--ingest", "-", stdin=done.stdout + done.stderr)
    assert surveyed(site) == ["n1"]


def interleaved(outputs):
    rows = zip(
        *([f"{host}: {line}\n" for line in text.splitlines()] for host, text in outputs.items())
    )
    return "".join(line for row in rows for line in row)


def gathered(outputs):
    return "".join(f"{'-' * 15}\n{host}\n{'-' * 15}\n{text}" for host, text in outputs.items())


@pytest.mark.parametrize(
    "collect",
    [
        interleaved,
        gathered,
        lambda outputs: "Saved in /x\n".join(outputs.values()),
        lambda outputs: json.dumps([json.loads(text) for text in outputs.values()]),
        lambda outputs: json.dumps({"nodes": [json.loads(x) for x in outputs.values()]}, indent=1),
        lambda outputs: "".join(json.dumps(json.loads(text)) + "\n" for text in outputs.values()),
    ],
)
def test_ingest_takes_surveys_however_they_were_collected(site, collect):
    (site.home / "all").write_text(collect({name: survey_of(site, name) for name in ("n1", "n2")}))
    assert "n[1-2]" in site.tfhpc("survey", "--ingest", "all").stdout
    assert surveyed(site) == ["n1", "n2"]


def test_ingest_lists_hosts_that_failed_and_a_cut_survey_spoils_no_other(site):
    text = (
        interleaved({"n1": survey_of(site, "n1")})
        + "pdsh@login: n5: ssh exited with exit code 255\n"
    )
    answer = site.json("survey", "--ingest", "-", stdin=text, status=1)
    assert answer["not_surveyed"] == {"n5": "ssh exited with exit code 255"}
    cut = "".join(survey_of(site, "n2").splitlines(True)[:12])
    (site.home / "a").write_text(cut + survey_of(site, "n3"))
    (site.home / "b").write_text(survey_of(site, "n4"))
    assert "a:1: " in site.tfhpc("survey", "--ingest", "a", "b", status=2).stderr
    assert surveyed(site) == ["n1", "n3", "n4"]


def test_two_hosts_of_one_name_are_not_merged(site):
    text = interleaved({host: survey_of(site, "localhost") for host in "ab"})
    assert (
        "both call themselves" in site.tfhpc("survey", "--ingest", "-", stdin=text, status=2).stderr
    )


def test_forget_drops_just_those_nodes(site):
    for name in ("n1", "n2", "n3"):
        plan(site, name, AVX)
    assert site.tfhpc("survey", "--forget", "n[1-2]").stdout == "Forgot n[1-2]\n"
    assert surveyed(site) == ["n3"]

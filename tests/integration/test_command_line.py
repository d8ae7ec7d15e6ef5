"""Usage, exit statuses, the site's place, and dry runs."""

import re

import pytest

from helpers import AVX, SSE4

COMMANDS = (
    "init survey groups fetch build import status logs cancel remove promote export modules check"
    " explain which jobgen run doctor container install prove apply"
).split()


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help_with_an_example(site, command):
    assert re.search(rf"^  {command} ", site.tfhpc("--help").stdout, re.M)
    assert re.search(rf"Example:\n  tfhpc .*{command}", site.tfhpc(command, "--help").stdout)


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ("", "subcommand is required"),
        ("biuld", "Did you mean 'build'?"),
        ("build", "RECIPE is required"),
        ("build example-op --frobnicate", "--frobnicate"),
        ("build tensorflow-1.21", "Did you mean 'tensorflow-1.12'?"),
        ("build missing.toml", "missing.toml: No such file"),
        ("build example-op --target avx3", "'avx3' is not an ISA level"),
        ("build example-op --dry-run --group sparc", "group 'sparc'"),
        ("import nowhere", "nowhere does not exist"),
        ("import .", "has no bin/python"),
        ("import /etc/passwd", "not a zip archive"),
        ("check nowhere", "nowhere does not exist"),
        ("check /bin/sh --node n9", "'n9' is not surveyed"),
        ("jobgen", "no script"),
        ("jobgen train.py", "no module 'tensorflow'"),
        ("jobgen --time soon train.py", "--time 'soon'"),
        ("jobgen --cpus 0 train.py", "--cpus '0'"),
        ("jobgen --mem 4X train.py", "--mem '4X'"),
        ("jobgen --array 9-1 train.py", "--array '9-1'"),
        ("jobgen --index {} train.py {}", "--index needs --array"),
        ("jobgen --scheduler slrum train.py", "Did you mean 'slurm'?"),
        ("container example-op --target avx -o x --format oci", "no format 'oci'"),
        ("logs nothing/1.0-avx", "no build 'nothing/1.0-avx'"),
        ("survey --cluster", "needs Slurm"),
        ("survey --nodes n1", "only go with --cluster"),
        ("survey --cluster --cpuinfo x", "do not go together"),
        ("survey --cpuinfo /etc/passwd", "/etc/passwd has no whole list of CPU flags"),
        ("survey --cpuid /etc/passwd", "/etc/passwd is not a whole CPUID dump"),
        ("survey --topology /etc/passwd", "/etc/passwd is not a whole topology"),
        ("survey --nvidia-smi /etc/passwd", "/etc/passwd:1:"),
        ("survey --cpuinfo /dev/zero", "limit of 16 MiB"),
        ("survey --ingest /etc/passwd", "/etc/passwd holds no survey"),
        ("survey --name ../x", "--name may hold"),
        ("survey --forget n9", "'n9' is not surveyed"),
        ("--site a:b survey", "colon"),
        ("--site /etc/passwd groups", "not a directory"),
    ],
)
def test_bad_input_exits_2_and_names_the_cause(site, arguments, cause):
    done = site.tfhpc(*arguments.split(), status=2)
    assert cause in done.stderr
    assert done.stdout == ""
    assert not site.root.exists()


def test_the_site_is_the_flag_then_the_variable_then_the_data_directory(site):
    for arguments, env, place in [
        (["--site", "a", "init"], {}, "a"),
        (["init", "--site=b"], {}, "b"),
        (["init"], {}, "site"),
        (["init"], {"TFHPC_SITE": "", "XDG_DATA_HOME": str(site.home / "c")}, "c/tfhpc"),
        (["init"], {"TFHPC_SITE": ""}, ".local/share/tfhpc"),
    ]:
        assert site.tfhpc(*arguments, env=env).stdout == f"Wrote {site.home / place}/site.toml\n"


def test_init_never_overwrites(site):
    config = site.write("site.toml", "not even TOML")
    site.tfhpc("init")
    assert config.read_text() == "not even TOML"


def test_what_is_stored_is_readable_whatever_the_umask(site):
    site.run("sh", "-c", "umask 077; tfhpc survey")
    modes = {path.stat().st_mode & 0o777 for path in [site.root, *site.root.rglob("[!.]*")]}
    assert modes == {0o755, 0o644}


def test_a_damaged_record_is_reported_and_spoils_nothing_else(site):
    site.add_node("n1", SSE4, ["batch"])
    site.add_node("n2", AVX, ["batch"])
    site.write("nodes/n3.json", '{"format": 1, "node": "n3"')
    assert "n3.json is damaged" in site.tfhpc("groups").stderr
    assert site.json("groups")["mixed_partitions"] == ["batch"]


def test_a_missing_slurm_configuration_is_told_and_not_taken_for_a_lone_machine(site):
    done = site.tfhpc("build", "example-op", env={"SLURM_CONF": "/nonexistent"}, status=1)
    assert "SLURM_CONF names /nonexistent" in done.stderr


def test_a_dry_run_prints_tensorflows_sequence_and_needs_nothing(awkward_site):
    done = awkward_site.tfhpc(
        "build",
        "tensorflow-1.12",
        "--dry-run",
        "--target",
        "avx",
        env={"PATH": "/nonexistent", "SLURM_CONF": "/nonexistent"},
    )
    steps = [
        "v1.12.3.tar.gz",
        "TF_NEED_CUDA=0",
        "--copt=-mavx ",
        "//tensorflow/tools/pip_package:build_pip_package",
        "bazel-bin/tensorflow/tools/pip_package/build_pip_package",
        "sha256sum --check",
        "    bazel build",
        '"$fact_packager" "$wheels"',
        "./configure </dev/null",
        "\nwithin_memory Compile compile\n",
        "proof.py",
    ]
    places = [done.stdout.index(step) for step in steps]
    assert places == sorted(places)
    assert "native" not in done.stdout and "-mavx2" not in done.stdout
    assert "never on TensorFlow's own source" in done.stderr
    assert not awkward_site.root.exists()


def test_a_site_overrides_a_template(site):
    site.write("templates/proof.sh.mustache", "\ufeff\r\n#!/bin/sh\r\nown {{directory}}\r\n")
    assert "\n#!/bin/sh\nown /" in site.tfhpc("build", "example-op", "--dry-run").stdout

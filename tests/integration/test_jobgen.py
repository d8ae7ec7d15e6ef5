"""Job scripts as they are written from the survey alone, and what is refused."""

import json

import pytest

from helpers import AVX, SSE4
from jobs import write_job
from sites import Site


@pytest.fixture(scope="module")
def served(tmp_path_factory, base):
    site = Site(tmp_path_factory.mktemp("home"))
    site.import_kernel(base, "sandybridge", "thing", "1.0", "--unproved")
    for name in ("n1", "n2", "n3"):
        site.add_node(name, SSE4, ["batch", "old"])
    for name in ("n4", "n5"):
        site.add_node(name, AVX, ["batch"], threads=16, memory_mib=32768)
    return site


@pytest.fixture
def site(served):
    served.write("site.toml", "")
    return served


def test_a_script_follows_the_sites_defaults(site):
    site.write(
        "site.toml",
        '[jobs]\nmodule = "thing/1.x"\naccount = "physics"\nqos = "long"\ntime = "2h"\n'
        'partition = "batch"\nalso_load = ["slurm"]\n',
    )
    script = write_job(site, "--cpus", "8", "--mem", "4gb", "train.py", "--cpus", "3")
    for line in [
        "--account=physics",
        "--qos=long",
        "--partition=batch",
        "--time=02:00:00",
        "--mem=4G",
        "--exclude=n[1-3]\n# The excluded nodes are not known to run this job.\n",
        "--ntasks=1",
        "module load slurm || exit",
        "module load thing/1.0 || exit",
        "--cpus-per-task=8",
        " tfhpc-run -- python train.py --cpus 3 &",
    ]:
        assert line + "\n" in script


@pytest.mark.parametrize(
    "flag, typed, written",
    [
        ("time", "90", "01:30:00"),
        ("time", "1:30:00", "01:30:00"),
        ("time", "2h", "02:00:00"),
        ("time", "1-00:00", "1-00:00:00"),
        ("mem", "4G", "4G"),
        ("mem", "4gb", "4G"),
        ("mem", "500", "500M"),
    ],
)
def test_times_and_sizes_mean_what_they_do_to_sbatch(site, flag, typed, written):
    assert f"#SBATCH --{flag}={written}\n" in site.tfhpc("jobgen", "--" + flag, typed, "x").stdout


@pytest.mark.parametrize(
    "arguments, remedy",
    [
        (["--cpus", "17"], "--cpus 16 would start"),
        (["--cpus", "9", "--tasks-per-node", "2"], "--cpus 8 would start"),
        (["--mem", "1T"], "--mem 32G would start"),
        (["--nodes", "3"], "--nodes 2 would start"),
        (["--gpus", "1"], "Leave out --gpus"),
        (["--partition", "old"], "It runs in batch"),
        (["--module", "thnig/1.x"], "Did you mean 'thing/1.x'?"),
        (["--name", "a\nb"], "line break"),
        (["--account", "a\rb"], "line break"),
        (["--scheduler", "sge", "--name", "a b"], "Use ASCII, without blanks"),
        (["--scheduler", "sge", "--array", "0-3"], "Write it like 1-100"),
        (["-o", "check.py"], "Choose another name"),
    ],
)
def test_what_could_never_start_is_refused_with_what_would(site, arguments, remedy):
    done = site.tfhpc("jobgen", *arguments, "check.py", status=2)
    assert remedy in done.stderr and done.stdout == ""


def test_grid_engine_gets_memory_for_each_slot(site):
    script = write_job(site, *"--scheduler sge --cpus 4 --mem 8G --time 90 train.py".split())
    for line in ["-cwd", "-pe smp 4", "-l h_rt=01:30:00", "-l mem_free=2G", "-l h=n4|n5"]:
        assert f"#$ {line}\n" in script


def test_a_site_replaces_the_template(site):
    own = site.write("templates/slurm-job.sh.mustache", "#!/bin/sh\n{{module}} {{{command}}}\n")
    answer = json.loads(site.tfhpc("jobgen", "--json", "echo", "a b").stdout)
    own.unlink()
    assert answer == {
        "module": "thing/1.0",
        "modules": ["thing/1.0"],
        "environment": None,
        "script": "#!/bin/sh\nthing/1.0 echo 'a b'\n",
        "job": None,
        "refusal": None,
    }


@pytest.mark.parametrize(
    "options, said",
    [
        *[(["--scheduler", name], "only under Slurm") for name in ("sge", "pbs", "lsf")],
        (["--option=--no-requeue"], "cannot go with --no-requeue"),
        (["--option=--open-mode=truncate"], "adds to its log"),
    ],
)
def test_resume_is_refused_where_it_could_not_work(site, options, said):
    assert said in site.tfhpc("jobgen", "--resume", *options, "train.py", status=2).stderr


def test_resume_works_through_a_sites_own_template_or_is_refused(site):
    assert "#SBATCH --open-mode=append\n" in write_job(site, "--resume", "train.py")
    own = site.write("templates/slurm-job.sh.mustache", "#!/bin/bash\n{{{setup}}}\n{{{wait}}}\n")
    assert "scontrol requeue" in site.tfhpc("jobgen", "--resume", "train.py").stdout
    own.write_text("#!/bin/bash\n{{{setup}}}\n{{{command}}}\n")
    said = site.tfhpc("jobgen", "--resume", "train.py", status=2).stderr
    own.unlink()
    assert "has no place for --resume" in said


def test_a_job_keeps_off_the_nodes_that_the_site_excludes(site):
    site.write("site.toml", 'groups.exclude = "n5"')
    done = site.tfhpc("jobgen", "--placement")
    assert "--exclude=n[1-3,5]" in done.stdout and "has not seen" not in done.stderr
    site.write("site.toml", 'groups.exclude = "n[4-5]"')
    assert "keeps its modules off n[4-5]" in site.tfhpc("jobgen", "true", status=2).stderr


def test_without_slurm_it_says_why_this_machine_does_not_count_and_of_an_end_date(tmp_path, base):
    site = Site(tmp_path)
    site.import_kernel(base, "sandybridge")
    site.add_node("old", SSE4)
    said = site.tfhpc("jobgen", "true", status=2).stderr
    assert "It runs on this machine" in said and "`tfhpc survey --partition NAME`" in said
    site.tfhpc("survey", "--partition", "NAME")
    assert "will be removed" not in site.tfhpc("jobgen", "true").stderr
    site.tfhpc("remove", "thing/1.0", "--on", "2999-01-01")
    assert "thing/1.0 will be removed on 2999-01-01" in site.tfhpc("jobgen", "true").stderr

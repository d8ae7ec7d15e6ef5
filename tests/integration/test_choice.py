"""Which build a Python gets: by fake GPUs, on an old system, and however it is started."""

import json
import os
import socket

import pytest

from helpers import AVX, LAUNCHER, fetched, need
from machines import add_fake_gpu_build, fake_gpus, in_mount_namespace, in_old_root
from wheels import kernel_wheel

WHICH = "import tensorflow; print(tensorflow.MARCH)"
V100, K80 = "Tesla V100:7.0:1db4", "Tesla K80:3.7:102d"
GPU_JOB = {"SLURM_JOB_ID": "1", "SLURM_JOB_GPUS": "0", "CUDA_VISIBLE_DEVICES": "0"}


@pytest.fixture
def served(site, base):
    (site.home / "proof.py").write_text(WHICH)
    wheel = kernel_wheel(site.home, "x86-64", "tensorflow", "1.12.0")
    site.tfhpc("import", wheel, "--base", base, "--proof", "proof.py")
    return site


@pytest.fixture
def with_gpu_build(served):
    return add_fake_gpu_build(served)


def start(site, gpus, status=0, **env):
    env = fake_gpus(site.home / "gpus", driver=gpus, **env)
    return site.tfhpc(
        "run", "--module", "tensorflow", "python", "-c", WHICH, env=env, status=status
    )


def test_the_build_follows_the_gpus_that_the_job_can_see(with_gpu_build):
    site = with_gpu_build
    assert "tensorflow/1.12.0-sse2-sm70 on" in start(site, [V100], **GPU_JOB).stderr
    second = {**GPU_JOB, "CUDA_VISIBLE_DEVICES": "1"}
    assert "sse2-sm70 on" in start(site, [K80, V100], **second).stderr
    assert "sse2 on" in start(site, [V100], SLURM_JOB_ID="1", CUDA_VISIBLE_DEVICES="").stderr
    assert "sse2 on" in start(site, [], SLURM_JOB_ID="1").stderr
    assert "sse2 on" in start(site, [V100], SLURM_JOB_ID="1").stderr
    assert "sse2-sm70 on" in start(site, [V100], PBS_JOBID="1").stderr


@pytest.mark.parametrize("gpus", [[K80], []])
def test_a_job_that_holds_a_gpu_falls_back_only_when_told_to(with_gpu_build, gpus):
    assert "this job holds a GPU" in start(with_gpu_build, gpus, 125, **GPU_JOB).stderr
    assert start(with_gpu_build, gpus, TFHPC_ALLOW_CPU="1", **GPU_JOB).stdout == "x86-64\n"


def test_the_launcher_needs_nothing_of_an_old_node(served, base, qemu):
    root = in_old_root(next(fetched("glibc-2.12").glob("x86_64*/sysroot")), served.home)
    (served.home / "qemu").write_bytes(qemu.read_bytes())
    (served.home / "qemu").chmod(0o755)
    old = [*root, served.home / "qemu", "-cpu", "core2duo", LAUNCHER]
    env = {"NSLOTS": "1"}
    shown = json.loads(served.run(*old, "--print", env=env).stdout)
    assert (shown["cpus"], shown["source"]) == (1, "NSLOTS")
    # The launcher looks for the build's Python, which this test does not start.
    stand_in = served.home / f"root{base}/bin/python"
    stand_in.parent.mkdir(parents=True)
    stand_in.touch(0o755)
    chosen = served.run(*old, "--module", "tensorflow", LAUNCHER, "--print", env=env)
    assert "tensorflow/1.12.0-sse2" in chosen.stdout


def test_scripts_and_their_children_get_the_build_and_the_job_hears_of_it_once(served):
    script = served.home / "train"
    script.write_text(
        "#!/usr/bin/env python\nimport multiprocessing\n"
        f"def show(): {WHICH}\n"
        "if __name__ == '__main__':\n"
        "    show()\n"
        "    for method in ('spawn', 'forkserver', 'fork'):\n"
        "        child = multiprocessing.get_context(method).Process(target=show)\n"
        "        child.start(); child.join()\n"
    )
    script.chmod(0o755)
    done = served.shell("module load tensorflow/1.x; ./train", env={"NSLOTS": "1"})
    assert done.stdout == "x86-64\n" * 4
    assert done.stderr.count("tfhpc: tensorflow/1.12.0-sse2 on") == 1


def test_pip_in_a_virtual_environment_sees_tensorflow(served):
    done = served.shell(
        "module load tensorflow; python -m venv --without-pip mine; . mine/bin/activate\n"
        f"PYTHONPATH=$PYTHONPATH:{next(fetched('archspec').glob('lib/python3.11/site-packages'))} "
        "python -m pip install --no-index tensorflow"
    )
    assert "already satisfied: tensorflow" in done.stdout


def test_a_site_caps_login_nodes_and_keeps_its_spider_cache_fresh(served):
    update = "/usr/share/lmod/lmod/libexec/update_lmod_system_cache_files"
    command = [update, "-d", f"{served.home}/cache", "-t", f"{served.home}/stamp"]
    served.write(
        "site.toml",
        "[threads]\nlogin_cpus = 1\n"
        f"[modules]\nupdate_cache = {json.dumps(command + [f'{served.root}/modulefiles'])}\n",
    )
    served.tfhpc("modules")
    assert "tensorflow/1.12.0" in (served.home / "cache/spiderT.lua").read_text()
    shown = json.loads(served.tfhpc("run", "--print", "--assume-cpus", "64").stdout)
    assert (shown["cpus"], shown["source"]) == (1, "threads.login_cpus")
    served.add_node(socket.gethostname().split(".")[0], AVX, ["batch"])
    assert json.loads(served.tfhpc("run", "--print", "--assume-cpus", "64").stdout)["cpus"] == 64
    assert "login-cpus" in [one["id"] for one in served.json("doctor", status=None)["findings"]]


def test_doctor_finds_the_profiles_thread_count_and_the_site_makes_it_a_default(served):
    (served.home / "profile").write_text("echo Welcome; export OMP_NUM_THREADS=1\n")
    start = in_mount_namespace('mount --bind "$1" /etc/profile', served.home / "profile")

    def causes():
        done = served.run(*start, "tfhpc", "doctor", "--json", status=None)
        return "".join(one["cause"] for one in json.loads(done.stdout)["findings"])

    def team():
        arguments = ["run", "--module", "tensorflow", "--print", "--assume-cpus", "8"]
        done = served.tfhpc(*arguments, env={"OMP_NUM_THREADS": "1"})
        return json.loads(done.stdout)["env"]["OMP_NUM_THREADS"]

    assert "profile sets OMP_NUM_THREADS=1" in causes() and team() == "1"
    served.write("site.toml", 'threads.profile_sets = ["OMP_NUM_THREADS"]')
    assert "site.toml:1" in causes()
    served.write("site.toml", 'threads.profile_sets = ["OMP_NUM_THREAD=1"]')
    assert "Did you mean 'OMP_NUM_THREADS'?" in causes()
    served.write("site.toml", 'threads.profile_sets = ["OMP_NUM_THREADS=1"]')
    served.tfhpc("modules")
    assert "OMP_NUM_THREAD" not in causes() and team() == "8"


def test_openmp_gets_a_thread_for_each_core_of_the_mask(site):
    cpus = sorted(os.sched_getaffinity(0))[:2]
    need(len(cpus) == 2, "two CPUs")

    def team(siblings):
        """On a machine whose two CPUs are faked to have these siblings."""
        for cpu, text in zip(cpus, siblings):
            (site.home / f"cpu/cpu{cpu}/topology").mkdir(parents=True, exist_ok=True)
            (site.home / f"cpu/cpu{cpu}/topology/thread_siblings_list").write_text(text)
        start = in_mount_namespace('mount --bind "$1" /sys/devices/system/cpu', site.home / "cpu")
        done = site.run(*start, "taskset", "-c", "%d,%d" % tuple(cpus), LAUNCHER, "--print")
        return json.loads(done.stdout)["env"]["OMP_NUM_THREADS"]

    assert team(["%d,%d\n" % tuple(cpus)] * 2) == "1"
    assert team([f"{cpu},{cpu + 512}\n" for cpu in cpus]) == "2"


def test_tfhpc_has_a_module_of_its_own(served):
    done = served.shell("PATH=/usr/bin:/bin; module load tfhpc; tfhpc status; tfhpc-run true")
    assert "tensorflow" in done.stdout


def test_mpirun_and_a_jupyter_kernel_get_the_build(site):
    tools = fetched("starters")
    (site.home / "proof.py").write_text(WHICH)
    wheel = kernel_wheel(site.home, "x86-64", "tensorflow", "1.12.0")
    site.tfhpc("import", wheel, "--base", tools, "--proof", "proof.py", "--isa", "sse4")
    share = WHICH + "; import os; print(os.environ['TF_NUM_INTRAOP_THREADS'])"
    cpus = len(os.sched_getaffinity(0))
    ranks = site.shell(f'module load tensorflow; mpirun -n {cpus} python -c "{share}"').stdout
    assert sorted(ranks.split()) == ["1"] * cpus + ["x86-64"] * cpus
    (site.home / "cell.py").write_text(WHICH)
    done = site.shell("module load tensorflow; jupyter run --transport=ipc cell.py")
    assert done.stdout == "x86-64\n"


def test_a_list_of_devices_on_a_node_without_gpus_stops_nothing(with_gpu_build):
    done = start(with_gpu_build, [], SLURM_JOB_ID="1", CUDA_VISIBLE_DEVICES="0")
    assert done.stdout == "x86-64\n" and "warning" not in done.stderr
    done = start(with_gpu_build, [K80], 125, PBS_JOBID="1", NCPUS="1", CUDA_VISIBLE_DEVICES="0")
    assert "this job holds a GPU" in done.stderr


@pytest.mark.parametrize("value, status", [("false", 125), ("No", 125), ("0", 125), ("true", 0)])
def test_allowing_the_cpu_means_what_it_says(served, value, status):
    start(served, [K80], status, TFHPC_ALLOW_CPU=value, **GPU_JOB)


@pytest.mark.parametrize("name", ["glibcxx", "cxxabi"])
def test_the_launcher_asks_of_the_systems_libstdcxx_what_check_asks(served, name):
    index = json.loads((served.root / "index.json").read_text())
    index["builds"][0]["requires"]["system_" + name] = "9.9"
    served.write("index.json", json.dumps(index))
    assert f"it has {name.upper()} " in start(served, [], 125).stderr


def test_modules_that_cannot_go_together_are_both_named(served, base, python27):
    served.import_kernel(python27, "x86-64")
    served.import_kernel(base, "x86-64", "tensorflow", "2.0")
    for other in ("thing/1.0", "tensorflow/2.0"):
        done = served.tfhpc("run", "--module", "tensorflow", "--module", other, "true", status=125)
        assert f"tensorflow/1.12.0 and {other}" in done.stderr

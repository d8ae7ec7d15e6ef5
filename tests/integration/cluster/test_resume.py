"""Jobs with --resume, against the time limits and the preemption of real Slurm.

A limit is a minute at least, so all the jobs run side by side, and mostly sleep.
"""

import json
import re
import time

import pytest

from helpers import AWKWARD, SSE4, run, wait_until
from jobs import write_job
from machines import reconfigured
from sites import Site

PARTITIONS = """PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
PartitionName=requeue Nodes=n3 PreemptMode=REQUEUE
PartitionName=cancel Nodes=n3 PreemptMode=CANCEL
PartitionName=grace Nodes=n3 PreemptMode=CANCEL GraceTime=60
PartitionName=urgent Nodes=n3 PriorityTier=9"""

# It stalls in a later epoch in each run that is to be stopped, however fast the machine is.
TRAIN = """import json, os, sys, time, keras, numpy as np
run, stalls = int(os.environ.get("SLURM_RESTART_COUNT", 0)), [int(x) for x in sys.argv[1:]]
class Stalls(keras.callbacks.Callback):
    def on_epoch_begin(self, epoch, logs=None):
        if stalls[run:run + 1] == [epoch]:
            open("stalled", "w").close()
            time.sleep(600)
keras.utils.set_random_seed(1)
x = np.random.normal(size=(40, 3))
model = keras.Sequential([keras.layers.Dense(4), keras.layers.Dropout(0.3), keras.layers.Dense(1)])
model.compile("adam", "mse")
slower = keras.callbacks.LearningRateScheduler(lambda epoch, rate: rate * 0.9)
model.fit(x, x.sum(1), 8, epochs=6, verbose=2, callbacks=[slower, Stalls()])
json.dump([float(w) for array in model.get_weights() for w in array.flat], open("weights", "w"))
"""
# It saves only when told to stop, in a place that nothing names, and exits as if all were well.
COUNT = """import os, signal, sys, time
path = os.path.expanduser("~/elsewhere/{SLURM_JOB_ID}-{SLURM_PROCID}".format(**os.environ))
count = int(open(path).read()) if os.path.exists(path) else 0
def save(*_):
    with open(path, "w") as file:
        file.write(str(count + 1))
    sys.exit(0)
signal.signal(signal.SIGTERM, save)
print("count", count)
if count < int(sys.argv[1]):
    time.sleep(600)
"""
FILES = {
    "train.py": TRAIN,
    "count.py": COUNT,
    "idle.sh": "echo begun; sleep 600",
    "once.sh": "[ -e saved ] && echo again || { touch saved; echo begun; sleep 600; }",
    "deaf.sh": "trap '' TERM; . ./once.sh",
    "same.sh": "echo settings >settings; sleep 600",
    "table.csv": "stops\n0\n1\n",
    "fails.sh": "touch saved; exit 3",
}


class Job:
    """A job in a directory of its own."""

    def __init__(self, site, name, *arguments, sbatch="-w n4", before=""):
        # Slurm would read a % in the directory as a pattern for the log.
        self.site, self.directory = site, site.home / f"{name} {AWKWARD.replace('%', '')}"
        self.directory.mkdir()
        for file, text in FILES.items():
            (self.directory / file).write_text(text)
            (site.home / file).write_text(text)
        # A busy machine may need most of a minute to import TensorFlow.
        module, minutes = ("tensorflow", 2) if "train.py" in arguments else ("none", 1)
        options = ["--module", module, "--cpus", "1", "--mem", "100M"]
        script = write_job(site, "--resume", *options, *arguments)
        sbatch = f"--time {minutes} {sbatch}"
        (self.directory / "job.sh").write_text(script)
        self.submit(sbatch, before)

    def submit(self, options, before=""):
        script = f'cd "$DIRECTORY"; {before} sbatch --parsable -o log {options} job.sh'
        self.id = self.site.shell(script, env={"DIRECTORY": str(self.directory)}).stdout.strip()

    def field(self, name):
        found = re.findall(rf"\b{name}=(\S+)", run("scontrol", "show", "job", self.id).stdout)
        return " ".join(sorted(set(found)))

    @property
    def log(self):
        return "".join(file.read_text() for file in self.directory.glob("log*"))

    def ended(self, state, restarts):
        assert (self.field("JobState"), self.field("Restarts")) == (state, str(restarts)), self.log
        assert not re.search(r"slurm_script: line|Traceback", self.log), self.log
        return self.log

    def keeps_state(self):
        return any(self.directory.glob("tfhpc-resume-*"))

    def weights(self):
        return json.loads((self.directory / "weights").read_text())


def drain(before_restart=lambda job: None, also=lambda: None):
    """Waits for all jobs, but not for the two minutes that Slurm holds a requeued one back."""

    def is_empty():
        also()
        jobs = run("squeue", "--noheader", "--array", "--format", "%i %T %r").stdout.splitlines()
        for job, *state in map(str.split, jobs):
            if state == ["PENDING", "BeginTime"]:
                before_restart(job)
                time.sleep(1.1)  # a node refuses a job in the second in which it revoked it
                run("scontrol", "update", f"JobId={job}", "StartTime=now", status=None)
        return not jobs

    wait_until(is_empty, 900)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("home")).use_fetched_packages()
    (site.home / "elsewhere").mkdir()
    # A proof under emulation would take longer than all the rest.
    site.tfhpc("survey", "--cluster", "--nodes", "n4")
    site.add_node("gone", SSE4)
    site.tfhpc("install", "tensorflow/2.19", "--unproved")
    site.tfhpc("survey", "--forget", "gone")
    site.tfhpc("survey", "--cluster", "--nodes", "n[1-3]")
    with reconfigured(PARTITIONS):
        yield site
    assert not list(site.home.rglob("pwned"))


@pytest.fixture(scope="module")
def jobs(site):
    jobs = {}

    def add(name, *arguments, **options):
        jobs[name] = Job(site, name, *arguments, **options)

    python = "/usr/bin/python3"
    add("whole", "train.py")
    add("twice", "train.py", "2", "4")
    add("moved", "train.py", "3")
    add("stuck", "train.py", "2", "2")
    each = "-w n4 -o log%a"
    add("array", "--array", "0-1", "--index", "{}", python, "count.py", "{}", sbatch=each)
    add("sweep", "--sweep", "table.csv", python, "count.py", "{stops}", sbatch=each)
    add("tasks", "--tasks-per-node", "2", python, "count.py", "1", sbatch="-w n1")
    add("bounded", python, "count.py", "9", sbatch="-w n1", before="TFHPC_REQUEUES=1")
    for name in ("same", "deaf", "fails", "idle"):
        add(name, name + ".sh", sbatch="-w n2")
    add("cancelled", "once.sh", sbatch="-w n2")
    add("cancelled late", "deaf.sh", sbatch="-w n2")
    add("shortened", "once.sh", sbatch="-w n1 --time 20")
    for partition in ("requeue", "cancel", "grace"):
        add(partition, "once.sh", sbatch=f"-p {partition} --time 20")

    def has_begun(*names):
        return all("begun" in jobs[name].log for name in names)

    shorten = ["scontrol", "update", "JobId=" + jobs["shortened"].id, "TimeLimit=1"]
    events = [
        (lambda: has_begun("shortened"), shorten),
        (lambda: has_begun("cancelled"), ["scancel", jobs["cancelled"].id]),
        (lambda: "SIGTERM" in jobs["cancelled late"].log, ["scancel", jobs["cancelled late"].id]),
        (
            lambda: has_begun("requeue", "cancel", "grace"),
            "sbatch -p urgent -c 4 -o /dev/null --wrap true".split(),
        ),
    ]

    def intervene():
        for event in [event for event in events if event[0]()]:
            events.remove(event)
            run(*event[1])

    def move(job):
        if job == jobs["moved"].id:
            run("scontrol", "update", f"JobId={job}", "ReqNodeList=n1", "TimeLimit=15")

    drain(move, intervene)
    assert not events, "\n".join(f"== {name}\n{job.log}" for name, job in jobs.items())
    return jobs


def test_a_seeded_training_that_is_stopped_twice_ends_with_the_same_weights(jobs):
    log = jobs["twice"].ended("COMPLETED", 2)
    assert jobs["twice"].weights() == jobs["whole"].weights()
    assert re.findall(r"goes on after epoch (\d) of 6", log) == ["2", "4"]
    assert re.findall(r"loss: .*", log) == re.findall(r"loss: .*", jobs["whole"].log) != []
    assert not jobs["twice"].keeps_state() and not jobs["whole"].keeps_state()


def test_it_goes_on_with_the_build_for_another_level(jobs):
    first, second = jobs["moved"].ended("COMPLETED", 1).split("run 2 of this job begins on n1")
    assert "2.19.1-avx2 on n4" in first and "2.19.1-sse4 on n1" in second
    assert "goes on after epoch 3 of 6" in second
    assert jobs["moved"].weights() == pytest.approx(jobs["whole"].weights(), abs=1e-5)


def test_a_fit_that_finishes_no_epoch_is_not_requeued_and_a_new_job_can_take_it_up(jobs):
    job = jobs["stuck"]
    log = job.ended("FAILED", 1)
    assert "not requeued: in this run it finished no epoch" in log
    (advice,) = re.findall(r"TFHPC_RESUME_FROM=\d+", log)
    (job.directory / "train.py").write_text("# It is mended.\n" + TRAIN.replace("600", "0"))
    job.submit("-w n4", advice)
    drain()
    assert job.ended("COMPLETED", 0).count("goes on after epoch 2 of 6") == 2
    assert job.weights() == jobs["whole"].weights() and not job.keeps_state()


@pytest.mark.parametrize("name", ["array", "sweep"])
def test_each_task_of_an_array_is_requeued_by_itself(jobs, name):
    job = jobs[name]
    assert job.field("JobState") == "COMPLETED", job.log
    counts = [re.findall(r"count (\d)", x.read_text()) for x in sorted(job.directory.glob("log*"))]
    assert counts == [["0"], ["0", "1"]] and not job.keeps_state()


def test_each_task_of_a_job_is_warned_and_started_again(jobs):
    log = jobs["tasks"].ended("COMPLETED", 1)
    assert log.count("count") == 4 and re.search(r"has written \S+/elsewhere/", log)


def test_a_file_that_is_written_again_just_as_before_is_no_progress(jobs):
    assert "wrote no new checkpoint" in jobs["same"].ended("FAILED", 1)


def test_the_requeues_are_bounded(jobs):
    assert "TFHPC_REQUEUES allows (1)" in jobs["bounded"].ended("TIMEOUT", 1)


def test_a_script_that_ignores_the_warning_is_requeued_in_time(jobs):
    log = jobs["deaf"].ended("COMPLETED", 1)
    assert "has written ./saved" in log and "again" in log and "TIME LIMIT" not in log


def test_a_limit_that_is_shortened_while_the_job_runs_is_heeded(jobs):
    log = jobs["shortened"].ended("COMPLETED", 1)
    assert "time is nearly up" in log and "again" in log


@pytest.mark.parametrize("partition", ["requeue", "cancel", "grace"])
def test_a_job_outlives_each_kind_of_preemption(jobs, partition):
    log = jobs[partition].ended("COMPLETED", 1)
    assert "begun" in log and "again" in log


@pytest.mark.parametrize(
    "name, state",
    [
        ("idle", "FAILED"),
        ("fails", "FAILED"),
        ("cancelled", "CANCELLED"),
        ("cancelled late", "CANCELLED"),
    ],
)
def test_a_job_that_is_idle_or_fails_or_is_cancelled_is_not_requeued(jobs, name, state):
    log = jobs[name].ended(state, 0)
    assert ("wrote no new checkpoint" in log) == (name == "idle")
    assert state == "CANCELLED" or not jobs[name].keeps_state()  # SIGKILL may come first

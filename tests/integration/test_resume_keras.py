"""Real Keras trainings that are killed and started again, as in a job with --resume."""

import json
import re
from pathlib import Path

import pytest

from helpers import LAUNCHER, fetched, run

TRAININGS = Path(__file__).with_name("interrupted_trainings.py")
# Each with the number of epochs that its stops cut short.
EXACT = {
    "arrays": 2,
    "two_stages": 2,
    "endless_generator": 2,
    "py_dataset": 2,
    "two_optimisers": 2,
    "folds": 2,
    "skipped_folds": 2,
    "own_loop": 0,
    "own_remainder": 0,
    "trials": 1,
    "own_epoch": 2,
    "stops_at_sigterm": 2,
    "sigterm_while_saving": 0,
}
SAID = {
    "own_backup": ["fit is left to its own BackupAndRestore"],
    "changed_model": ["fit starts again, since its model or optimiser has changed"],
    "not_all_is_carried": [
        "cannot carry over Opaque.thing",
        "not carried over: the numbers that the model draws from tf.random",
        "fit has other data than before",
        "fit goes on after epoch 2 of 3",
    ],
}


def start(directory, restarts, environment, *arguments, **options):
    """Runs Python with what a job's script would give it. `restarts` is None outside of a job."""
    directory.mkdir(exist_ok=True)
    env = {"HOME": str(directory), "PATH": "/usr/bin:/bin"}
    if environment.startswith("tensorflow-1."):
        # Adam of TensorFlow 1.1 reads its variables while it updates them, so with more threads
        # even two trainings that are never stopped may end apart.
        env["TF_NUM_INTEROP_THREADS"] = "1"
    if restarts is not None:
        (directory / f"state/run-7.{restarts}").mkdir(parents=True)
        env.update(SLURM_JOB_ID="7", SLURM_RESTART_COUNT=str(restarts))
        env.update(TFHPC_RESUME=str(directory / "state"))
    python = fetched(environment) / "bin/python"
    return run(LAUNCHER, "--", python, *arguments, env=env, cwd=directory, **options)


@pytest.fixture(scope="module")
def top(tmp_path_factory, request):
    """Runs the trainings of the tests that were selected."""
    chosen = [item.callspec.params for item in request.session.items if hasattr(item, "callspec")]
    cases = [parameters["case"] for parameters in chosen if "case" in parameters]
    top = tmp_path_factory.mktemp("trainings")
    start(top / "whole", None, "tensorflow-2.19", TRAININGS, *set(cases) - set(SAID))
    for restarts in range(3):
        left = [case for case in cases if restarts < 2 or case in EXACT]
        start(top / "stopped", restarts, "tensorflow-2.19", TRAININGS, *left)
    return top


def outcome(directory):
    log = (directory / "log").read_text()
    assert "Traceback" not in log and (directory / "result.json").exists(), log
    return json.loads((directory / "result.json").read_text()), log


@pytest.mark.parametrize("case", EXACT)
def test_a_training_that_is_stopped_twice_ends_as_one_that_never_was(top, case):
    whole, whole_log = outcome(top / "whole" / case)
    stopped, log = outcome(top / "stopped" / case)
    assert stopped == whole, log
    assert log.count("training epoch") == whole_log.count("training epoch") + EXACT[case], log
    assert "carr" not in log and "tfhpc: warning" not in log


@pytest.mark.parametrize("case", SAID)
def test_the_log_says_what_is_not_carried_over(top, case):
    _, log = outcome(top / "stopped" / case)
    assert all(words in log for words in SAID[case]), log
    assert log.count("training epoch") == (6 if case == "changed_model" else 4)


@pytest.mark.parametrize("case", ["slow_data"])
def test_data_that_are_too_slow_to_read_again_still_come_in_the_same_order(top, case):
    stopped, log = outcome(top / "stopped" / case)
    assert stopped == outcome(top / "whole" / case)[0]
    assert "would take too long" in log


OLD = """import os, sys, numpy as np, tensorflow as tf
keras = getattr(tf, "keras", None) or tf.contrib.keras
run = int(os.environ.get("SLURM_RESTART_COUNT", -1))
class Dies(keras.callbacks.Callback):
    def on_epoch_begin(self, epoch, logs=None):
        if (run, epoch) == (0, 3): os._exit(9)
        sys.stderr.write("training epoch\\n")
    def on_epoch_end(self, epoch, logs=None):
        logs["score"] = [5, 1, 3, 2, 4, 3, 2, 2, 2, 2][epoch]
x = np.random.RandomState(1).normal(size=(40, 3))
model = keras.models.Sequential(
    [keras.layers.Dense(1, input_shape=(3,), kernel_initializer="ones")])
model.compile("adam", "mse")
model.fit(x, x[:, 0], 8, 2, 0, shuffle=False)
past = model.fit(x, x[:, 1], 8, 10, 0, shuffle=False, validation_split=0.2, callbacks=[
    Dies(), keras.callbacks.EarlyStopping("score", patience=4, mode="min"),
    keras.callbacks.ReduceLROnPlateau("score", patience=1, mode="min")])
for x in list(model.get_weights()[0].flat) + past.epoch + past.history["val_loss"]: print(x)
"""


@pytest.mark.parametrize("version", ["1.1", "1.10", "1.14"])
def test_the_keras_of_tensorflow_1_goes_on_too(tmp_path, version):
    (tmp_path / "train.py").write_text(OLD)
    command = f"tensorflow-{version}", tmp_path / "train.py"
    whole = start(tmp_path / "whole", None, *command)
    start(tmp_path / "stopped", 0, *command, status=9)
    rest = start(tmp_path / "stopped", 1, *command)
    assert " 1 inter-op" in rest.stderr
    ours, theirs = ([float(x) for x in done.stdout.split()] for done in (rest, whole))
    assert ours == pytest.approx(theirs, abs=1e-6), rest.stderr
    assert rest.stderr.count("training epoch") == whole.stderr.count("training epoch") - 3 > 0
    assert "fit number 2 goes on after epoch 3 of 10" in rest.stderr
    assert "not carried over with Keras 2: the order of the data" in rest.stderr


def test_a_damaged_state_is_named_and_the_fit_starts_again(tmp_path):
    (tmp_path / "train.py").write_text(OLD)
    command = "tensorflow-1.10", tmp_path / "train.py"
    start(tmp_path, 0, *command, status=9)
    for state in tmp_path.glob("state/task-0/*/*/*/state"):
        state.write_bytes(state.read_bytes()[:-20])
    said = start(tmp_path, 1, *command).stderr
    assert len(re.findall(r"starts again, since \S+/state cannot be read", said)) == 2
    assert "goes on" not in said

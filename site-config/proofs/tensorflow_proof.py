"""Runs a matrix product, a convolution and a training step, and compares each with numpy.

It then does in small what else users do with TensorFlow, and names each part that does not work.
The first line must stay as it is, since `apply --adopt` knows earlier releases' copies by it.

For TensorFlow 1 and 2, on Python 2.7 and 3. The proof job sets these:

TFHPC_PROVE_FEATURES    the recipe's features that are on, such as "cuda xla"
TFHPC_PROVE_ON_GPU      if the kernels must run on a GPU
TFHPC_PROVE_READY_MADE  if the build was installed or imported. It then needs only the essential
                        parts, and the last line names the others that do not work
"""

import contextlib
import importlib
import io
import json
import os
import re
import runpy
import shutil
import signal
import socket
import sys
import tempfile
import threading
import time
import traceback

import numpy as np  # type: ignore

if sys.version_info >= (3,):
    from http.client import HTTPConnection, HTTPException
else:
    from httplib import HTTPConnection, HTTPException

MYPY = False
if MYPY:
    from typing import Any, Callable, Dict, Iterator, List, Tuple  # noqa: F401

FEATURES = os.environ.get("TFHPC_PROVE_FEATURES", "").split()
ON_GPU = "TFHPC_PROVE_ON_GPU" in os.environ
READY_MADE = "TFHPC_PROVE_READY_MADE" in os.environ
CPU = "/cpu:0"
DEVICE = "/gpu:0" if ON_GPU else CPU

# The other parts rest on another package, or on a choice of whoever made the build.
ESSENTIAL = ("import", "matrix product", "convolution", "training", "GPU")
# A part that hangs must leave time for the rest, in a job of 15 minutes.
SECONDS_FOR_A_PART = 300
SECONDS_FOR_TENSORBOARD = 240

random = np.random.RandomState(0)
A, B = random.randn(67, 129).astype("f"), random.randn(129, 45).astype("f")
IMAGE, KERNEL = random.randn(1, 9, 9, 8).astype("f"), random.randn(3, 3, 8, 16).astype("f")
# Every way of training fits the same linear model, from zero, by the mean squared error.
INPUTS, TARGETS = A[:16, :4].copy(), A[:16, :4].sum(axis=1, keepdims=True)
START = np.zeros((4, 1), "f")
RATE, STEPS = 0.1, 3

# Set by load_tensorflow. v1 is the API of TensorFlow 1, in any release.
tf = v1 = None  # type: Any
release = ()  # type: Tuple[int, ...]


class Wrong(Exception):
    """Something ran, and did not give what it should."""


def compare(what, found, expected):
    # type: (str, Any, Any) -> None
    found, expected = np.asarray(found), np.asarray(expected)
    if found.shape != expected.shape:
        raise Wrong("%s has the shape %s, not %s" % (what, found.shape, expected.shape))
    error = np.abs(found - expected).max()
    if not error <= 1e-3:  # also if it is NaN
        raise Wrong("%s is off by %.3g" % (what, error))


def check_training(losses, weights):
    # type: (List[Any], Any) -> None
    if not all(later < earlier for earlier, later in zip(losses, losses[1:])):
        raise Wrong("the loss does not fall: " + ", ".join("%.3g" % loss for loss in losses))
    expected = START
    for _ in range(STEPS):
        errors = np.dot(INPUTS, expected) - TARGETS
        expected = expected - RATE * 2 * np.dot(INPUTS.T, errors) / len(INPUTS)
    compare("the trained model", weights, expected)


def loss_of(weights, inputs=INPUTS, targets=TARGETS):
    # type: (Any, Any, Any) -> Any
    return tf.reduce_mean(tf.square(tf.matmul(inputs, weights) - targets))


@contextlib.contextmanager
def session_on(device):
    # type: (str) -> Iterator[Any]
    # TensorFlow falls back to the CPU in silence, unless a device is named and placement is strict.
    config = v1.ConfigProto(
        allow_soft_placement=False, intra_op_parallelism_threads=1, inter_op_parallelism_threads=1
    )
    with tf.Graph().as_default(), tf.device(device), v1.Session(config=config) as session:
        yield session


def compute(device, function, *arrays):
    # type: (str, Callable[..., Any], *Any) -> Any
    with session_on(device) as session:
        # Inputs are fed, since constants would be folded on the CPU.
        fed = [v1.placeholder("float32", array.shape) for array in arrays]
        return session.run(function(*fed), dict(zip(fed, arrays)))


def convolve(image, kernel):
    # type: (Any, Any) -> Any
    return tf.nn.conv2d(image, kernel, [1, 1, 1, 1], "VALID")


def prove_matrix_product():
    # type: () -> None
    compare("the product", compute(DEVICE, tf.matmul, A, B), np.dot(A, B))


def prove_convolution():
    # type: () -> None
    expected = sum(
        np.dot(IMAGE[:, y:y + 7, x:x + 7], KERNEL[y, x]) for y in range(3) for x in range(3)
    )
    compare("the convolved image", compute(DEVICE, convolve, IMAGE, KERNEL), expected)


def prove_gpu():
    # type: () -> None
    def network(image, kernel):
        # type: (Any, Any) -> Any
        features = tf.tanh(convolve(image, kernel) / 8)
        pooled = tf.nn.avg_pool(features, [1, 2, 2, 1], [1, 2, 2, 1], "VALID")
        scores = tf.nn.softmax(tf.reshape(pooled, [9, 16]) * 8)
        return [scores] + tf.gradients(tf.nn.l2_loss(scores), [image, kernel])

    names = ("the network's output", "the image's gradient", "the kernel's gradient")
    on_gpu, on_cpu = [compute(device, network, IMAGE, KERNEL) for device in (DEVICE, CPU)]
    for name, found, expected in zip(names, on_gpu, on_cpu):
        compare("against the CPU's, " + name, found, expected)


def prove_training():
    # type: () -> None
    with session_on(DEVICE) as session:
        weights = v1.Variable(START)
        loss = loss_of(weights)
        step = v1.train.GradientDescentOptimizer(RATE).minimize(loss)
        session.run(weights.initializer)
        losses = []
        for _ in range(STEPS):
            session.run(step)
            losses.append(session.run(loss))
        check_training(losses, session.run(weights))


def prove_eager_training():
    # type: () -> None
    was_soft = tf.config.get_soft_device_placement()
    tf.config.set_soft_device_placement(False)
    try:
        with tf.device(DEVICE):
            weights = tf.Variable(START)
            losses = []
            for _ in range(STEPS):
                with tf.GradientTape() as tape:
                    losses.append(loss_of(weights))
                weights.assign_sub(RATE * tape.gradient(losses[-1], weights))
        check_training([loss.numpy() for loss in losses], weights.numpy())
    finally:
        tf.config.set_soft_device_placement(was_soft)


def prove_data():
    # type: () -> None
    def batches():
        # type: () -> Any
        # tf.negative has nothing for AutoGraph to convert, which is a part of its own.
        return tf.data.Dataset.from_tensor_slices(INPUTS).map(tf.negative).batch(8).prefetch(1)

    if release >= (2, 0):
        found = [batch.numpy() for batch in batches()]
    else:
        with session_on(CPU) as session:
            batch = batches().make_one_shot_iterator().get_next()
            found = [session.run(batch), session.run(batch)]
    compare("what the pipeline gives", found, -INPUTS.reshape(2, 8, 4))


def prove_saving():
    # type: () -> None
    if release >= (2, 0):
        model = tf.Module()
        model.weights = tf.Variable(B[:4])
        model.apply = tf.function(
            lambda inputs: tf.matmul(inputs, model.weights),
            input_signature=[tf.TensorSpec(INPUTS.shape)],
            autograph=False,
        )
        tf.saved_model.save(model, "model")
        loaded = tf.saved_model.load("model")
        found = loaded.apply(INPUTS).numpy()
    else:
        with session_on(CPU) as session:
            weights = tf.Variable(B[:4])
            tf.matmul(tf.placeholder("float32", INPUTS.shape, "inputs"), weights, name="product")
            session.run(weights.initializer)
            path = tf.train.Saver().save(session, os.path.abspath("model"))
        with session_on(CPU) as session:
            tf.train.import_meta_graph(path + ".meta").restore(session, path)
            found = session.run("product:0", {"inputs:0": INPUTS})
    compare("the loaded model's answer", found, np.dot(INPUTS, B[:4]))


def prove_autograph():
    # type: () -> None
    def magnitude(numbers):
        # type: (Any) -> Any
        number = tf.identity(numbers[0], name="first")
        if number < 0:
            number = -number
        return number

    # tf.function would only warn if it could not convert the function, as with too new a gast.
    converted = tf.autograph.to_graph(magnitude)
    compare("the converted function's answer", compute(CPU, converted, np.array([-2.0])), 2)


def prove_keras():
    # type: () -> None
    keras = tf.keras
    inputs = keras.layers.Input(shape=(4,))
    layer = keras.layers.Dense(1, use_bias=False, kernel_initializer="zeros")
    model = keras.models.Model(inputs, layer(inputs))
    model.compile(optimizer=keras.optimizers.SGD(RATE), loss="mean_squared_error")
    losses = model.fit(INPUTS, TARGETS, epochs=STEPS, verbose=0).history["loss"]
    check_training(losses, model.get_weights()[0])
    if release >= (1, 11):  # earlier ones do not ask for h5py
        path = "model.keras" if release >= (2, 16) else "model.h5"
        model.save(path)
        loaded = keras.models.load_model(path, compile=False)
        compare("the loaded model", loaded.get_weights(), model.get_weights())


def prove_estimator():
    # type: () -> None
    def model_fn(features, labels, mode):
        # type: (Any, Any, Any) -> Any
        loss = loss_of(v1.get_variable("weights", initializer=START), features, labels)
        step = v1.train.GradientDescentOptimizer(RATE).minimize(loss, v1.train.get_global_step())
        return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=step)

    estimator = tf.estimator.Estimator(model_fn, os.path.abspath("estimator"))
    estimator.train(lambda: (tf.constant(INPUTS), tf.constant(TARGETS)), steps=STEPS)
    checkpoint = v1.train.NewCheckpointReader(tf.train.latest_checkpoint(estimator.model_dir))
    check_training([], checkpoint.get_tensor("weights"))


def prove_contrib():
    # type: () -> None
    with session_on(CPU) as session:
        cell = tf.contrib.rnn.GRUBlockCell(4)  # whose kernel is in a library of contrib's own
        with tf.variable_scope("zeros", initializer=tf.zeros_initializer()):
            output, _ = cell(tf.constant(INPUTS), tf.constant(INPUTS))
        session.run(tf.global_variables_initializer())
        # With no weights, the cell keeps the share of its state that its gate's bias of 1 gives.
        compare("the recurrent cell's output", session.run(output), INPUTS / (1 + np.exp(-1)))


def prove_xla():
    # type: () -> None
    # A request to compile can be ignored in silence. So these use a device, or an operation, that
    # only XLA has.
    if release >= (2, 4):
        xla = importlib.import_module("tensorflow.compiler.tf2xla.python.xla")
        option = {"jit_compile" if release >= (2, 5) else "experimental_compile": True}
        product = tf.function(
            lambda a, b: tf.tanh(xla.einsum(a, b, "ij,jk->ik")), autograph=False, **option
        )
        with tf.device(DEVICE):
            found = product(INPUTS, B[:4, :2]).numpy()
    else:
        device = "/device:XLA_GPU:0" if ON_GPU else "/device:XLA_CPU:0"
        found = compute(device, lambda a, b: tf.tanh(tf.matmul(a, b)), INPUTS, B[:4, :2])
    compare("the compiled function's answer", found, np.tanh(np.dot(INPUTS, B[:4, :2])))


def prove_grpc():
    # type: () -> None
    importlib.import_module("grpc")


def prove_h5py():
    # type: () -> None
    importlib.import_module("h5py")


def serve_tensorboard(port, orders, log):
    # type: (int, int, int) -> None
    """Runs what the tensorboard command runs, from the first byte on a pipe until it is closed."""
    def end_with_the_pipe():
        # type: () -> None
        os.read(orders, 1)
        os._exit(0)

    try:
        os.dup2(log, 1)
        os.dup2(log, 2)
        if os.read(orders, 1):
            threading.Thread(target=end_with_the_pipe).start()
            sys.argv[1:] = ["--logdir=logs", "--host=127.0.0.1", "--port=%d" % port]
            main = "tensorboard.main" if release >= (1, 3) else "tensorflow.tensorboard.tensorboard"
            runpy.run_module(main, run_name="__main__", alter_sys=True)
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stderr.flush()
        os._exit(1)


def write_summary(value):
    # type: (float) -> None
    if release >= (2, 0):
        writer = tf.summary.create_file_writer("logs/proof")
        with writer.as_default():
            tf.summary.scalar("loss", value, step=1)
    else:
        writer = tf.summary.FileWriter("logs/proof")
        writer.add_summary(compute(CPU, lambda: tf.summary.scalar("loss", value)), 1)
    writer.close()


def tensorboard_log():
    # type: () -> str
    with io.open("tensorboard.log", encoding="ascii", errors="ignore") as log:
        return str(log.read())


def get_page(server, port, path, deadline):
    # type: (int, int, str, float) -> bytes
    """Asks TensorBoard until it has the page, since it starts and reads its logs at leisure."""
    answer = "none"
    while time.time() < deadline:
        ended, status = os.waitpid(server, os.WNOHANG)
        if ended:
            last_line = tensorboard_log().strip().split("\n")[-1]
            raise Wrong("it %s: %s" % (how_it_ended(status), last_line))
        try:
            link = HTTPConnection("127.0.0.1", port, timeout=max(deadline - time.time(), 1))
            with contextlib.closing(link):
                link.request("GET", path)
                response = link.getresponse()
                page = response.read()
            if response.status == 200 and page != b"[]":
                return page
            answer = "%d %s" % (response.status, response.reason)
        except (socket.error, HTTPException) as error:
            answer = str(error)
        time.sleep(0.25)
    raise Wrong("it did not serve %s in time. Its last answer: %s" % (path, answer))


def prove_tensorboard():
    # type: () -> None
    # The port stays bound, so that the system gives it to nobody else before TensorBoard listens.
    reserved = socket.socket()
    reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reserved.bind(("127.0.0.1", 0))
    port = reserved.getsockname()[1]
    log = os.open("tensorboard.log", os.O_WRONLY | os.O_CREAT)
    # A fork saves importing TensorFlow again. It is safe only before TensorFlow has its threads.
    orders, to_server = os.pipe()
    server = os.fork()
    if not server:
        os.close(to_server)
        serve_tensorboard(port, orders, log)
    try:
        os.setpgid(server, server)  # a group, since TensorBoard may start a data server
        write_summary(0.625)
        os.write(to_server, b"!")
        deadline = time.time() + SECONDS_FOR_TENSORBOARD
        get_page(server, port, "/", deadline)
        scalars = "/data/plugin/scalars/scalars" if release >= (1, 3) else "/data/scalars"
        page = get_page(server, port, scalars + "?run=proof&tag=loss", deadline)
        points = [point[1:] for point in json.loads(page.decode())]
        compare("the summary that it serves", points, [[1, 0.625]])
    except Exception:
        sys.stderr.write(tensorboard_log())
        raise
    finally:
        stop(server, os.killpg)
        os.close(to_server)
        reserved.close()


def stop(child, kill):
    # type: (int, Callable[[int, int], None]) -> None
    try:
        if not os.waitpid(child, os.WNOHANG)[0]:
            kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
    except OSError:  # it has ended, and was waited for
        pass


def parts():
    # type: () -> List[Tuple[str, Callable[[], None]]]
    """What this release must have. Its version decides, or a missing part would go unnoticed."""
    # Nothing says whether a ready-made build has XLA. From 1.12, it does by default.
    has_xla = "xla" in FEATURES or (READY_MADE and release >= (1, 12))
    table = [
        ("TensorBoard", prove_tensorboard, True),  # first, because it forks
        ("matrix product", prove_matrix_product, True),
        ("convolution", prove_convolution, True),
        ("GPU", prove_gpu, ON_GPU),
        ("training", prove_training, True),
        ("eager training", prove_eager_training, release >= (2, 0)),
        ("tf.data", prove_data, release >= (1, 4)),
        ("saving", prove_saving, True),
        ("AutoGraph", prove_autograph, release >= (1, 14)),
        ("Keras", prove_keras, release >= (1, 4)),
        ("Estimator", prove_estimator, (1, 1) <= release < (2, 16)),
        ("tf.contrib", prove_contrib, release < (2, 0)),
        ("XLA", prove_xla, has_xla),
        # These load C++ libraries of their own, which must get on with those already loaded.
        ("grpc", prove_grpc, release >= (1, 6)),
        ("h5py", prove_h5py, release >= (1, 11)),
    ]
    return [(name, prove) for name, prove, is_there in table if is_there]


def load_tensorflow():
    # type: () -> None
    global tf, v1, release
    tf = importlib.import_module("tensorflow")
    release = tuple(int(number) for number in tf.__version__.split(".")[:2])
    v1 = tf.compat.v1 if release >= (2, 0) else tf


def cause_of(error):
    # type: (BaseException) -> str
    """One line of ASCII, which any Python can save and print in any locale."""
    try:
        text = str(error)
    except UnicodeError:
        text = repr(error)
    text = re.sub("[^ -~]", "?", text.strip().split("\n")[0][:300])
    return text if isinstance(error, Wrong) else "%s: %s" % (type(error).__name__, text)


def signal_of(status):
    # type: (int) -> int
    return os.WTERMSIG(status) if os.WIFSIGNALED(status) else 0


def how_it_ended(status):
    # type: (int) -> str
    if signal_of(status) == signal.SIGALRM:
        return "had not finished it after %d seconds" % SECONDS_FOR_A_PART
    if signal_of(status) == signal.SIGILL:
        return "met an illegal instruction"
    if signal_of(status):
        return "was killed by signal %d" % signal_of(status)
    return "exited with status %d" % os.WEXITSTATUS(status)


def is_required(name):
    # type: (str) -> bool
    return not READY_MADE or name in ESSENTIAL


class Progress(object):
    """How far the proof is, in a file that outlives a crash."""

    def __init__(self):
        # type: () -> None
        self.version = ""
        self.begun = ["import"]
        self.failures = []  # type: List[Tuple[str, str]]
        self.fatal_signal = 0
        if os.path.exists("progress.json"):
            with open("progress.json") as saved:
                vars(self).update(json.load(saved))

    def begin(self, name):
        # type: (str) -> None
        self.begun.append(name)
        with open("progress.new", "w") as saved:
            json.dump(vars(self), saved)
        os.rename("progress.new", "progress.json")
        # The essential parts have no limit, since a GPU's driver may first compile all kernels.
        signal.alarm(0 if name in ESSENTIAL else SECONDS_FOR_A_PART)


def prove_remaining_parts(progress):
    # type: (Progress) -> None
    def attempt(name, prove):
        # type: (str, Callable[[], None]) -> bool
        progress.begin(name)
        print("Proving: " + name)
        sys.stdout.flush()
        try:
            prove()
        except Exception as error:
            traceback.print_exc()
            progress.failures.append((name, cause_of(error)))
            return False
        return True

    if attempt("import", load_tensorflow):
        progress.version = tf.__version__
        for name, prove in parts():
            if name not in progress.begun:
                attempt(name, prove)
    progress.begin("exit")


def prove_all_parts():
    # type: () -> Progress
    """The parts run in a child, so that after a crash another can go on with the next part."""
    progress = Progress()
    while True:
        child = os.fork()
        if not child:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            prove_remaining_parts(progress)
            sys.exit()
        try:
            _, status = os.waitpid(child, 0)
        finally:
            stop(child, os.kill)
        progress = Progress()
        last, killer = progress.begun[-1], signal_of(status)
        if status or last != "exit":
            progress.failures.append((last, "Python " + how_it_ended(status)))
        # By these signals tfhpc knows a job that was ended from outside, or code for another CPU.
        is_from_outside = killer in (signal.SIGKILL, signal.SIGTERM)
        if is_from_outside or (killer == signal.SIGILL and is_required(last)):
            progress.fatal_signal = killer
        if progress.fatal_signal or last in ("import", "exit"):
            return progress


@contextlib.contextmanager
def in_scratch_directory():
    # type: () -> Iterator[None]
    """Also takes what Keras, AutoGraph and TensorBoard leave in the home and in $TMPDIR."""
    owner, scratch = os.getpid(), os.path.abspath(tempfile.mkdtemp())
    try:
        os.environ["HOME"] = os.environ["TMPDIR"] = tempfile.tempdir = scratch
        os.chdir(scratch)
        yield
    finally:
        if os.getpid() == owner:  # the children leave by this way too
            shutil.rmtree(scratch, ignore_errors=True)


def main():
    # type: () -> int
    os.environ["NVIDIA_TF32_OVERRIDE"] = "0"  # that format is too coarse for the comparisons
    os.environ["no_grpc_proxy"] = "localhost"  # where TensorBoard finds its data server
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with in_scratch_directory():
        progress = prove_all_parts()

    for name, cause in progress.failures:
        sys.stderr.write("%s does not work: %s\n" % (name, cause))
    failed = [name for name, _ in progress.failures]
    title = ("TensorFlow " + progress.version).strip()
    if progress.fatal_signal or any(map(is_required, failed)):
        sys.stderr.write("%s fails its proof in: %s\n" % (title, ", ".join(failed)))
        return 128 + progress.fatal_signal if progress.fatal_signal else 1
    lacks = "; not working: " + ", ".join(failed) if failed else ""
    print("%s agrees with numpy on %s%s" % (title, DEVICE, lacks))
    return 0


sys.exit(main())

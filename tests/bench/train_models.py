"""Trains for bench_threads.py, in TensorFlow 1 or 2: one slice for each model named on stdin.

Of "growing batches", only the peak memory counts.
"""

import json
import resource
import sys
import time

import numpy as np
import tensorflow as tf

SLICE = 0.05
layers = tf.keras.layers
is_graph_mode = tf.__version__.startswith("1.")


def constant(*shape):
    # A variable, since a constant would let the graph's optimiser do some of the work once.
    batch = tf.Variable(np.random.rand(*shape).astype("f"), trainable=False)
    return lambda: tf.identity(batch)


def photographs():
    """Batches of JPEG images, which are decoded in parallel and fetched ahead."""
    pixels = np.random.randint(0, 255, (192, 192, 3), np.uint8)
    tuned = tf.data.experimental.AUTOTUNE
    data = (
        tf.data.Dataset.from_tensors(tf.image.encode_jpeg(pixels))
        .repeat()
        .map(lambda file: tf.image.resize(tf.image.decode_jpeg(file, 3), (16, 16)) / 255, tuned)
        .batch(16, drop_remainder=True)
        .prefetch(1)
    )
    return (tf.compat.v1.data.make_one_shot_iterator if is_graph_mode else iter)(data).get_next


def dense(units):
    return [layers.Dense(units, "relu") for _ in range(3)]


MODELS = {
    "small dense": lambda: (constant(128, 256), dense(256)),
    "wide dense": lambda: (constant(128, 768), dense(768)),
    "convolutional": lambda: (
        constant(12, 32, 32, 3),
        [layers.Conv2D(filters, 3, activation="relu") for filters in (32, 32, 64)],
    ),
    # Its tensors are of 36 MiB. Above 32, malloc gets fresh pages from the kernel for each.
    "large tensors": lambda: (constant(36, 128, 128, 3), [layers.Conv2D(16, 1, activation="relu")]),
    "recurrent": lambda: (constant(32, 20, 32), [layers.LSTM(128)]),
    "input-bound": lambda: (photographs(), [layers.Flatten(), layers.Dense(32, "relu")]),
}


def training_step(next_batch, body):
    model = tf.keras.Sequential(body)

    def loss():
        # The target keeps the gradients from fading to denormal numbers, which are slow.
        output = model(next_batch())
        return tf.reduce_mean(tf.square(output - tf.random.uniform(tf.shape(output)[-1:])))

    if is_graph_mode:
        update = tf.train.AdamOptimizer(1e-5).minimize(loss())
        session = tf.Session()
        session.run(tf.global_variables_initializer())
        return lambda: session.run(update)
    optimizer = tf.keras.optimizers.Adam(1e-5)

    @tf.function(autograph=False)
    def step():
        with tf.GradientTape() as tape:
            value = loss()
        optimizer.apply(tape.gradient(value, model.trainable_weights), model.trainable_weights)

    return step


def prepare(name):
    if not is_graph_mode:
        return training_step(*MODELS[name]())
    with tf.Graph().as_default():
        return training_step(*MODELS[name]())


def time_slice(step, unmeasured):
    for _ in range(unmeasured):
        step()
    start, used, steps = time.perf_counter(), time.process_time(), 0
    while time.perf_counter() < start + SLICE:
        step()
        steps += 1
    wall, used = time.perf_counter() - start, time.process_time() - used
    # Threads that still spin or fetch ahead would run in the next process's slice.
    before = 0
    while time.process_time() > before + 0.0005:
        before = time.process_time()
        time.sleep(0.003)
    return {"seconds": wall / steps, "busy": used / wall}


def grow_batches():
    """As when sequences are sorted by length: no block that was freed is large enough again."""
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        rows = tf.compat.v1.placeholder(tf.int32, ())
        x = tf.fill((rows, 1 << 18), 0.5)
        total = tf.reduce_sum(tf.transpose(x)) + tf.reduce_sum(x)
        for megabytes in range(40, 300, 20):
            session.run(total, {rows: megabytes})


prepared = {}
for name in map(str.strip, sys.stdin):
    if name == "growing batches":
        grow_batches()
        result = {}
    else:
        prepared[name] = prepared.get(name) or prepare(name)
        # The first steps warm the caches, and use up the batches that were fetched in the pause.
        result = time_slice(prepared[name], 4 if name == "input-bound" else 1)
    result["memory"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(json.dumps(result), flush=True)

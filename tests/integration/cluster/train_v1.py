"""A researcher's script: a small network learns a sine. It sets no thread counts."""

import os

import numpy as np
import tensorflow as tf


def threads():
    return len(os.listdir("/proc/self/task"))


tf.set_random_seed(0)
x = np.linspace(-3, 3, 128, dtype=np.float32).reshape(-1, 1)
hidden = tf.layers.dense(tf.constant(x), 16, tf.tanh)
loss = tf.losses.mean_squared_error(np.sin(x), tf.layers.dense(hidden, 1))
step = tf.train.AdamOptimizer(0.03).minimize(loss)

before = threads()
with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    for i in range(151):
        value, _ = session.run([loss, step])
        if i % 50 == 0:
            print("step %3d  loss %.4f" % (i, value))
    print(
        "the session has %d threads, on a node with %d CPUs" % (threads() - before, os.cpu_count())
    )

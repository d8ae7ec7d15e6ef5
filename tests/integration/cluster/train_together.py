"""Two workers fit one line, each on its own points, with the cluster that TF_CONFIG names."""

import json
import os
import time

import numpy as np
import tensorflow as tf

config = json.loads(os.environ["TF_CONFIG"])
own = config["task"]["index"]
server = tf.train.Server(tf.train.ClusterSpec(config["cluster"]), "worker", own)

with tf.device("/job:worker/task:0"):
    slope = tf.Variable(0.0)
losses = []
for worker in range(2):
    with tf.device("/job:worker/task:%d" % worker):
        x = np.linspace(worker, worker + 1, 16, dtype=np.float32)
        losses.append(tf.reduce_mean(tf.square(slope * x - (3 + 2 * worker) * x / 2)))
descent = tf.train.GradientDescentOptimizer(0.1)
step = descent.minimize(sum(losses), colocate_gradients_with_ops=True)

# The test holds all workers here, so that both jobs have their ports at once.
open("listening.%s.%d" % (os.environ["SLURM_JOB_ID"], own), "w").close()
while not os.path.exists("go"):
    time.sleep(0.2)
if own == 0:
    with tf.Session(server.target) as session:
        session.run(slope.initializer)
        for _ in range(40):
            session.run(step)
        print("slope %.2f on %s" % (session.run(slope), " ".join(config["cluster"]["worker"])))
    open("done." + os.environ["SLURM_JOB_ID"], "w").close()
while not os.path.exists("done." + os.environ["SLURM_JOB_ID"]):
    time.sleep(0.2)

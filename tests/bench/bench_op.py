"""example-op's matrix product on one core, built for each level that this machine runs."""

import json
import statistics
import tempfile

from measure import compare, local_site

LEVELS = ["sse4", "avx", "avx2", "avx512"]
MULTIPLY = """
import time, numpy as np, tensorflow as tf, example_op
a = tf.Variable(np.random.rand(768, 768).astype("f"))
product = example_op.matmul(a, a)[0, 0]
with tf.Session() as session:
    session.run(a.initializer)
    times = []
    for _ in range(30):
        start = time.perf_counter()
        session.run(product)
        times.append(time.perf_counter() - start)
print(sorted(times)[15])
"""

with tempfile.TemporaryDirectory() as site:
    tfhpc = local_site(site)
    levels = LEVELS[: LEVELS.index(json.loads(tfhpc("survey", "--json"))["isa"]) + 1]
    tfhpc("build", "example-op", *(f"--target={level}" for level in levels))
    runs = [("run", f"--module=example-op/1.0-{x}", "python", "-c", MULTIPLY) for x in levels]
    rounds = [[float(tfhpc(*run)) for run in runs] for _ in range(3)]
    slowest, *others = (statistics.median(times) for times in zip(*rounds))
    for level, seconds in zip(levels[1:], others):
        compare(f"example-op built for sse4 / for {level}", slowest, seconds)

"""A training step of conda-forge's TensorFlow 2.19 on one core: its x86-64-v1 build, and its v3."""

import json
import statistics
import tempfile
from pathlib import Path

from measure import local_site, report

TRAIN = """
import json, time, numpy as np, tensorflow as tf
from tensorflow.keras import layers
MODELS = {
    "dense": ((128, 512), [layers.Dense(512, "relu") for _ in range(3)]),
    "convolutional": ((32, 32, 32, 3), [layers.Conv2D(32, 3, activation="relu") for _ in range(3)]),
    "recurrent": ((32, 40, 32), [layers.LSTM(128)]),
    "element-wise": ((256, 4096), [layers.LayerNormalization(), layers.Activation("gelu")]),
}
seconds = {}
for name, (shape, body) in MODELS.items():
    model = tf.keras.Sequential([*body, layers.Flatten(), layers.Dense(1)])
    model.compile("adam", "mse")
    x, y = tf.random.normal(shape), tf.random.normal((shape[0], 1))
    times = []
    for _ in range(45):
        start = time.perf_counter()
        model.train_on_batch(x, y)
        times.append(time.perf_counter() - start)
    seconds[name] = float(np.median(times[5:]))
print(json.dumps(seconds))
"""

with tempfile.TemporaryDirectory() as site:
    tfhpc = local_site(site)
    # A record of a node without AVX makes the site install the v1 build too.
    here = json.loads(tfhpc("survey", "--json"))
    if "avx2" not in here["features"]:
        raise SystemExit("The benchmark of levels needs a CPU with AVX2")
    features = [name for name in here["features"] if not name.startswith("avx")]
    Path(site, "old.json").write_text(json.dumps({**here, "node": "old", "features": features}))
    tfhpc("survey", "--ingest", f"{site}/old.json")
    builds = json.loads(tfhpc("install", "tensorflow/2.19", "--json"))["builds"]
    runs = [("run", f"--module={build['module']}", "python", "-c", TRAIN) for build in builds]
    rounds = [[json.loads(tfhpc(*run)) for run in runs] for _ in range(5)]
    for model in rounds[0][0]:
        ratios = [v1[model] / v3[model] for v1, v3 in rounds]
        spread = f"from {min(ratios):.2f} to {max(ratios):.2f}"
        report(f"a step of the {model} model, v1 / v3", statistics.median(ratios), spread)

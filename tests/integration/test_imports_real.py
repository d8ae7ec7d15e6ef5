"""Bundles under real TensorFlows, PyTorch and JAX. Slow."""

import pytest

from bundles import gain, traced
from helpers import fetched

USE = {
    "tensorflow-2.19": """import numpy, inspect, tensorflow as tf
print(tf.autograph.to_code(tf.keras.activations.relu), inspect.getsource(tf.nn.softmax))
@tf.function
def halve(x):
    while x > 1:
        x //= 2
    return x
print(halve(tf.constant(9)))
try:
    tf.matmul([[1.0, 2.0]], [[1.0, 2.0]])
except tf.errors.OpError:
    print(__import__("traceback").format_exc())
""",
    "tensorflow-1.14": """import inspect, pkg_resources, tensorflow as tf
print(inspect.getsource(tf.nn.softmax), pkg_resources.get_distribution("numpy"))
print(tf.Session().run(tf.ones(2) + 1))
""",
    "tensorflow-1.10": "import tensorflow as tf; print(tf.contrib.layers.__file__)",
    "pytorch": """import torch
print(torch.jit.script(torch.nn.Linear(2, 2)).code)
""",
    "jax": "import jax; print(jax.make_jaxpr(jax.nn.relu)(1.0))",
}


@pytest.mark.parametrize("name", ["tensorflow-1.10", "tensorflow-1.14", "tensorflow-2.19"])
def test_an_imported_tensorflow_is_the_same_in_a_fifth_of_the_calls(site, name):
    site.tfhpc("import", fetched(name), "--unproved")
    assert gain(site, "tensorflow", "import tensorflow", env={"PYTHONHASHSEED": "0"}) > 5
    assert gain(site, "tensorflow", USE[name], env={"PYTHONHASHSEED": "0"}) > 1.5


# PyTorch calls inspect.getmodule as it is imported, which resolves the path of every module.
@pytest.mark.parametrize("package, least", [("pytorch", 1.2), ("jax", 3)])
def test_another_framework_is_served_by_the_same_code(site, package, least):
    site.use_fetched_packages().tfhpc("install", package)
    assert gain(site, package, USE[package], env={"PYTHONHASHSEED": "0"}) > least
    _, paths = traced(site, package, USE[package])
    assert sum(path.endswith(".pyc") for path in paths) < 50

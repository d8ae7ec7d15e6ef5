"""Compiles a matrix product, a convolution and a gradient, and compares each with numpy."""

import os

import jax  # type: ignore
import numpy as np  # type: ignore

# JAX falls back to the CPU with only a warning, but asking for a device that it lacks is an error.
device = jax.devices("gpu" if "TFHPC_PROVE_ON_GPU" in os.environ else "cpu")[0]
jax.config.update("jax_default_matmul_precision", "highest")
random = np.random.RandomState(0)
a, b = random.randn(67, 129).astype("f"), random.randn(129, 45).astype("f")
image, kernel = random.randn(1, 8, 9, 9).astype("f"), random.randn(16, 8, 3, 3).astype("f")

product = jax.jit(jax.numpy.matmul)(*jax.device_put((a, b), device))
np.testing.assert_allclose(product, a @ b, atol=1e-3)

convolved = sum(
    np.einsum("nchw,oc->nohw", image[:, :, y:y + 7, x:x + 7], kernel[:, :, y, x])
    for y in range(3) for x in range(3)
)
np.testing.assert_allclose(
    jax.lax.conv(*jax.device_put((image, kernel), device), (1, 1), "VALID"), convolved, atol=1e-3
)

gradient = jax.jit(jax.grad(lambda w: ((a @ w) ** 2).sum() / 2))(jax.device_put(b, device))
np.testing.assert_allclose(gradient, a.T @ (a @ b), atol=1e-2)

print("JAX %s agrees with numpy on %s" % (jax.__version__, device.platform))

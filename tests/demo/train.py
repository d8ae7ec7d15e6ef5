"""A researcher's script: a small Keras model learns a sine. It knows nothing of tfhpc."""

import numpy as np
import tensorflow as tf

tf.keras.utils.set_random_seed(0)
x = np.linspace(-3, 3, 256, dtype=np.float32).reshape(-1, 1)
model = tf.keras.Sequential([tf.keras.layers.Dense(16, "tanh"), tf.keras.layers.Dense(1)])
model.compile(tf.keras.optimizers.Adam(0.03), "mse")
losses = model.fit(x, np.sin(x), epochs=15, verbose=0).history["loss"]

print("TensorFlow", tf.__version__, "from", tf.__file__.split("/lib/")[0])
assert losses[-1] < losses[0] / 10
print("the model has learnt: its loss fell from %.3f to %.3f" % (losses[0], losses[-1]))

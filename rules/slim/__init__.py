"""slim and `tf.contrib.layers`."""

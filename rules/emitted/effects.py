"""Side effects, which Keras runs only inside a layer that leads to an output."""

import tensorflow as tf


class PyFunc(tf.keras.layers.Layer):
    """Calls Python on each forward pass, with arrays or, if `eager`, with tensors."""

    def __init__(self, function, dtype_out, eager=False, **kwargs):
        super().__init__(autocast=False, **kwargs)
        self.function, self.dtype_out, self.eager = function, dtype_out, eager

    def call(self, inputs):
        run = tf.py_function if self.eager else tf.numpy_function
        results = run(self.function, [tf.convert_to_tensor(x) for x in inputs], self.dtype_out)
        # Eager mode unwraps a list of one result, and has no tensor to wait for when there is none.
        if isinstance(self.dtype_out, (list, tuple)):
            if not self.dtype_out:
                with tf.control_dependencies([] if tf.executing_eagerly() else [results]):
                    return tf.constant(0)
            return tf.nest.flatten(results)
        return results


class After(tf.keras.layers.Layer):
    """Passes its first input on once the others have been computed."""

    def call(self, inputs):
        with tf.control_dependencies(tf.nest.flatten(inputs[1:])):
            return tf.identity(inputs[0])


def after(effects, value):
    """Makes the tensors in `value` wait for `effects`."""
    return tf.nest.map_structure(
        lambda x: After(autocast=False)([x, *effects]) if tf.is_tensor(x) else x, value
    )


class UpdatingBatchNormalization(tf.keras.layers.BatchNormalization):
    """Moves its statistics within a training pass, in graph mode as in eager mode."""

    def build(self, shape):
        super().build(shape)
        if self.fused:  # TensorFlow 1's kernel took nothing smaller.
            self.epsilon = max(self.epsilon, 1.001e-5)

    def add_update(self, update):
        self.collect(update())

    def call(self, inputs, training=False):
        updates = []
        self.collect = updates.append
        outputs = super().call(inputs, training=training)
        with tf.control_dependencies(updates):
            return tf.identity(outputs)


class SlimBatchNormalization(UpdatingBatchNormalization):
    """Normalises a matrix as an image of one pixel, whose moving variance is the unbiased one."""

    def __call__(self, inputs, *args, **kwargs):
        if len(inputs.shape) != 2 or self.fused is False:
            return super().__call__(inputs, *args, **kwargs)
        return super().__call__(inputs[:, None, None], *args, **kwargs)[:, 0, 0]


class SonnetBatchNorm(UpdatingBatchNormalization):
    """Uses the batch's own statistics outside training too, unless told not to."""

    def __init__(self, **kwargs):
        super().__init__(fused=False, **kwargs)

    def call(self, inputs, is_training, test_local_stats=True):
        outputs = super().call(inputs, training=is_training)
        mean, variance = tf.nn.moments(inputs, list(range(len(inputs.shape) - 1)))
        local = tf.nn.batch_normalization(
            inputs, mean, variance, self.beta, self.gamma, self.epsilon
        )
        return tf.where(test_local_stats, local, outputs)

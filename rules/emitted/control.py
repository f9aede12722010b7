"""Control flow over functions that may make layers. Each function is built once, as a model."""

import tensorflow as tf

from .effects import After


class ControlFlow(tf.keras.layers.Layer):
    """Runs an operation on real tensors, and holds the models that it calls."""

    def __init__(self, operation, bodies, **kwargs):
        super().__init__(autocast=False, **kwargs)
        self.operation, self.bodies = operation, bodies

    def call(self, inputs):
        return self.operation(*inputs)


def tensors_in(structure):
    return [x for x in tf.nest.flatten(structure) if tf.is_tensor(x)]


def build_body(function, arguments, captured):
    """Returns `function` as a model, and a way to call that on a list of all its tensors."""

    def stand_in(x):
        return tf.keras.Input(batch_shape=x.shape, dtype=x.dtype) if tf.is_tensor(x) else x

    anchor = tf.keras.Input(())  # Ties constant results to the model.
    arguments, captured = tf.nest.map_structure(stand_in, (arguments, captured))
    result = function(*arguments, **captured)
    outputs = [After(autocast=False)([x, anchor]) for x in tf.nest.flatten(result)]
    model = tf.keras.Model([anchor, *tensors_in([arguments, captured])], outputs)

    def call(*tensors):
        outputs = model([tf.zeros([1]), *tensors_in(tensors)])
        return tf.nest.pack_sequence_as(result, tf.nest.flatten(outputs))

    return model, call


def cond(predicate, true_fn, false_fn, **captured):
    """`tf.cond`, where `captured` holds what the two functions use from around them."""
    if_true, call_true = build_body(true_fn, [], captured)
    if_false, call_false = build_body(false_fn, [], captured)

    def run(predicate, *outer):
        return tf.cond(predicate, lambda: call_true(outer), lambda: call_false(outer))

    return ControlFlow(run, [if_true, if_false])([predicate, *tensors_in(captured)])


def scan(function, elements, initializer, **captured):
    """`tf.scan`, where `captured` holds what the function uses from around it."""
    initializer = tf.nest.map_structure(tf.identity, initializer)
    first = tf.nest.map_structure(lambda x: x[0], elements)
    body, call = build_body(function, [initializer, first], captured)

    def run(elements, initializer, *outer):
        return tf.scan(lambda carry, element: call(carry, element, outer), elements, initializer)

    return ControlFlow(run, [body])([elements, initializer, *tensors_in(captured)])


def map_fn(function, elements, dtype, **captured):
    """`tf.map_fn`, where `captured` holds what the function uses from around it."""
    first = tf.nest.map_structure(lambda x: x[0], elements)
    body, call = build_body(function, [first], captured)

    def run(elements, *outer):
        return tf.map_fn(lambda element: call(element, outer), elements, fn_output_signature=dtype)

    return ControlFlow(run, [body])([elements, *tensors_in(captured)])

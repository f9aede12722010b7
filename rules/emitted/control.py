"""Control flow over functions that may make layers. Each function is built once, as a model."""

import collections

import tensorflow as tf

from .scopes import in_force


class ControlFlow(tf.keras.layers.Layer):
    """Runs an operation on real tensors, and holds the models that it calls."""

    def __init__(self, operation, bodies, **kwargs):
        super().__init__(autocast=False, **kwargs)
        self.operation, self.bodies = operation, bodies

    def __call__(self, inputs, *args, **kwargs):
        # In graph mode, Keras takes a constant only from an operation on one of its own tensors.
        inputs = tf.nest.pack_sequence_as(inputs, tf.identity_n(tf.nest.flatten(inputs)))
        return super().__call__(inputs, *args, **kwargs)

    def call(self, inputs):
        return self.operation(*inputs)


def tensors_in(structure):
    return [x for x in tf.nest.flatten(structure) if tf.is_tensor(x)]


def build_body(function, arguments, captured):
    """Returns `function` as a model, and a way to call that on all its tensors."""
    inputs = [tf.keras.Input(())]  # The first ties constant results to the model.

    def stand_in(x):
        if not tf.is_tensor(x):
            return x
        inputs.append(tf.keras.Input(x.shape, 1, dtype=x.dtype))  # Keras wants a batch axis.
        return inputs[-1][0]

    arguments, captured = tf.nest.map_structure(stand_in, (arguments, captured))
    with in_force("input", inputs[0]):
        result = function(*arguments, **captured)
    outputs = [tf.identity_n([x, inputs[0]])[0] for x in tf.nest.flatten(result)]
    model = tf.keras.Model(inputs, outputs)

    def call(*tensors):
        outputs = model([tf.zeros([1]), *(x[None] for x in tensors_in(tensors))])
        return tf.nest.pack_sequence_as(result, tf.nest.flatten(outputs))

    return model, call


def check(assertion, *args, **kwargs):
    """A tensor that is computed only once the assertion has held."""

    def run(*tensors):
        given = iter(tensors)
        real = tf.nest.map_structure(
            lambda x: next(given) if tf.is_tensor(x) else x, (args, kwargs)
        )
        with tf.control_dependencies([assertion(*real[0], **real[1])]):
            return tf.identity(tensors[0])

    return ControlFlow(run, [])(tensors_in((args, kwargs)))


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


def scan_from_first(function, elements, **captured):
    """`scan` that starts from the first element."""
    first = tf.nest.map_structure(lambda x: x[0], elements)
    rest = scan(function, tf.nest.map_structure(lambda x: x[1:], elements), first, **captured)
    return tf.nest.map_structure(lambda a, b: tf.concat([a[None], b], 0), first, rest)


def scan_backwards(function, elements, initializer, **captured):
    """`scan` from the last element to the first, with the results in the elements' order."""

    def flip(structure):
        return tf.nest.map_structure(lambda x: tf.reverse(x, [0]), structure)

    return flip(scan(function, flip(elements), initializer, **captured))


def map_fn(function, elements, dtype=None, **captured):
    """`tf.map_fn`, where `captured` holds what the function uses from around it."""
    first = tf.nest.map_structure(lambda x: x[0], elements)
    body, call = build_body(function, [first], captured)

    def run(elements, *outer):
        return tf.map_fn(lambda element: call(element, outer), elements, fn_output_signature=dtype)

    return ControlFlow(run, [body])([elements, *tensors_in(captured)])


class Rows(collections.namedtuple("Rows", ["values"])):
    """A tensor array that is full."""

    def read(self, index):
        return tf.gather(self.values, index)

    def stack(self):
        return self.values


class TensorArray:
    """An empty tensor array: to unstack a tensor into, or for `while_loop` to write once a step."""

    def __init__(self, dtype, size=0, dynamic_size=False):
        self.dtype, self.size, self.dynamic_size = dtype, tf.identity(size), dynamic_size

    def unstack(self, values):
        return Rows(values)

    def write(self, index, value):
        self.shape = value.shape
        return index, value


def while_loop(condition, body, loop_vars, **captured):
    """`tf.while_loop`, where `captured` holds what the two functions use from around them."""
    arrays = {i: part for i, part in enumerate(loop_vars) if isinstance(part, TensorArray)}
    start = [
        part if i in arrays else tf.nest.map_structure(tf.identity, part)
        for i, part in enumerate(loop_vars)
    ]
    test_model, test = build_body(condition, start, captured)
    step_model, step = build_body(body, start, captured)

    def step_and_write(state, outer):
        new = step([part for i, part in enumerate(state) if i not in arrays], outer)
        return [state[i].write(*part) if i in arrays else part for i, part in enumerate(new)]

    def run(*tensors):
        given = iter(tensors)
        state = tf.nest.map_structure(lambda x: next(given) if tf.is_tensor(x) else x, start)
        for i, array in arrays.items():
            size, grows = next(given), array.dynamic_size
            state[i] = tf.TensorArray(array.dtype, size, grows, element_shape=array.shape)
        outer = list(given)
        state = tf.while_loop(
            lambda *now: test([part for i, part in enumerate(now) if i not in arrays], outer),
            lambda *now: step_and_write(now, outer),
            state,
        )
        return [part.stack() if i in arrays else part for i, part in enumerate(state)]

    sizes = [array.size for array in arrays.values()]
    final = ControlFlow(run, [test_model, step_model])(tensors_in([start, sizes, captured]))
    return [Rows(part) if i in arrays else part for i, part in enumerate(final)]

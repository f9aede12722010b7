"""The common modules of Sonnet 1."""

import collections
import itertools
import math
import re
from typing import Any, Dict, Optional, Sequence, Tuple

import numpy as np
import tensorflow.compat.v1 as tf

SAME, VALID = "SAME", "VALID"
LSTMState = collections.namedtuple("LSTMState", ["hidden", "cell"])


class AbstractModule:
    """Makes its variables in the first call, in the scope where it was constructed."""

    def __init__(self, _sentinel: Any = None, custom_getter: Any = None, name: Any = None) -> None:
        if name is None:
            name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])", "_", type(self).__name__)
            name = name.lower().strip("_")
        self._template = tf.make_template(name, self._build, True, custom_getter_=custom_getter)
        self.variable_scope = self._template.variable_scope
        self.scope_name = self.variable_scope.name

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._template(*args, **kwargs)

    def _build(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError

    def _enter_variable_scope(self, reuse: Any = None, check_same_graph: bool = True) -> Any:
        return tf.variable_scope(self.variable_scope, reuse=reuse)

    def get_variables(self) -> Tuple[Any, ...]:
        return tuple(tf.trainable_variables(re.escape(self.scope_name) + "/"))


class _Weighted(AbstractModule):
    def __init__(
        self,
        name: str,
        initializers: Any = None,
        regularizers: Any = None,
        partitioners: Any = None,
        custom_getter: Any = None,
    ) -> None:
        super().__init__(custom_getter=custom_getter, name=name)
        self._initializers, self._regularizers = initializers or {}, regularizers or {}

    def _weight(self, key: str, shape: Sequence[Any], default: Any = None, **more: Any) -> Any:
        start, penalty = self._initializers.get(key, default), self._regularizers.get(key)
        return tf.get_variable(key, shape, initializer=start, regularizer=penalty, **more)


def _by_fan_in(fan_in: Any) -> Any:
    return tf.truncated_normal_initializer(stddev=1 / math.sqrt(int(fan_in)))


class Linear(_Weighted):
    def __init__(
        self,
        output_size: Any,
        use_bias: bool = True,
        initializers: Any = None,
        name: str = "linear",
        **more: Any,
    ) -> None:
        super().__init__(name, initializers, **more)
        self.output_size, self._use_bias = output_size, use_bias

    def _build(self, inputs: Any) -> Any:
        _, width = inputs.shape.as_list()
        self.w = self._weight("w", [width, self.output_size], _by_fan_in(width))
        if not self._use_bias:
            return tf.matmul(inputs, self.w)
        self.b = self._weight("b", [self.output_size], tf.zeros_initializer())
        return tf.matmul(inputs, self.w) + self.b


class Conv2D(_Weighted):
    _axes = 2

    def __init__(
        self,
        output_channels: int,
        kernel_shape: Any,
        stride: Any = 1,
        rate: Any = 1,
        padding: str = SAME,
        use_bias: bool = True,
        initializers: Any = None,
        data_format: str = "NHWC",
        name: str = "conv_2d",
        **more: Any,
    ) -> None:
        super().__init__(name, initializers, **more)
        self.output_channels, self._use_bias = output_channels, use_bias
        self._window = self._per_axis(kernel_shape)
        self._arguments = {"strides": self._per_axis(stride), "dilation_rate": self._per_axis(rate)}
        self._padding, self._format = padding, data_format

    def _build(self, inputs: Any) -> Any:
        shape = [*self._window, int(inputs.shape[self._format.index("C")]), self.output_channels]
        self.w = self._weight("w", shape, _by_fan_in(np.prod(shape[:-1])))
        outputs = tf.nn.convolution(
            inputs, self.w, self._padding, data_format=self._format, **self._arguments
        )
        if not self._use_bias:
            return outputs
        self.b = self._weight("b", [self.output_channels], tf.zeros_initializer())
        return tf.nn.bias_add(outputs, self.b, "NCHW" if self._format[1] == "C" else "NHWC")

    def _per_axis(self, value: Any) -> Any:
        sizes = np.ravel(value).tolist()
        return sizes[1:-1] if len(sizes) == self._axes + 2 else (sizes * self._axes)[: self._axes]


class Conv1D(Conv2D):
    _axes = 1

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **{"data_format": "NWC", "name": "conv_1d", **kwargs})


class Embed(_Weighted):
    def __init__(
        self,
        vocab_size: int,
        embed_dim: Optional[int] = None,
        trainable: bool = True,
        name: str = "embed",
        **more: Any,
    ) -> None:
        more.pop("densify_gradients", None)
        super().__init__(name, **more)
        self.vocab_size, self._trainable = vocab_size, trainable
        self.embed_dim = embed_dim or round(6 * vocab_size**0.25)

    def _build(self, ids: Any) -> Any:
        shape, start = [self.vocab_size, self.embed_dim], tf.random_normal_initializer()
        self.embeddings = self._weight("embeddings", shape, start, trainable=self._trainable)
        return tf.nn.embedding_lookup(self.embeddings, ids)


class LayerNorm(_Weighted):
    def __init__(
        self,
        axis: Any = None,
        offset: bool = True,
        scale: bool = True,
        eps: float = 1e-5,
        name: str = "layer_norm",
        **more: Any,
    ) -> None:
        super().__init__(name, **more)
        self._axis, self._offset, self._scale, self._eps = axis, offset, scale, eps

    def _build(self, inputs: Any) -> Any:
        axes = range(1, len(inputs.shape)) if self._axis is None else np.ravel(self._axis).tolist()
        shape = inputs.shape[-1:]
        gamma = self._weight("gamma", shape, tf.ones_initializer()) if self._scale else None
        beta = self._weight("beta", shape, tf.zeros_initializer()) if self._offset else None
        mean, variance = tf.nn.moments(inputs, list(axes), keep_dims=True)
        return tf.nn.batch_normalization(inputs, mean, variance, beta, gamma, self._eps)


class BatchNorm(_Weighted):
    def __init__(
        self,
        offset: bool = True,
        scale: bool = False,
        decay_rate: float = 0.999,
        eps: float = 1e-3,
        update_ops_collection: Optional[str] = "update_ops",
        fused: bool = False,
        name: str = "batch_norm",
    ) -> None:
        if fused:
            raise NotImplementedError("a fused snt.BatchNorm needs --legacy-python")
        super().__init__(name)
        self._offset, self._scale, self._decay, self._eps = offset, scale, decay_rate, eps
        self._collection = update_ops_collection

    def _build(self, inputs: Any, is_training: Any, test_local_stats: Any = True) -> Any:
        axes = list(range(len(inputs.shape) - 1))
        shape = [1] * len(axes) + [inputs.shape[-1]]
        zeros, ones = tf.zeros_initializer(), tf.ones_initializer()
        moving = [
            self._weight("moving_mean", shape, zeros, trainable=False),
            self._weight("moving_variance", shape, ones, trainable=False),
        ]
        beta = self._weight("beta", shape, zeros) if self._offset else None
        gamma = self._weight("gamma", shape, ones) if self._scale else None
        batch = tf.nn.moments(inputs, axes, keep_dims=True)
        is_local = tf.logical_or(is_training, test_local_stats)
        mean, variance = tf.cond(is_local, lambda: list(batch), lambda: tf.identity_n(moving))
        outputs = tf.nn.batch_normalization(inputs, mean, variance, beta, gamma, self._eps)
        rate = tf.cast(is_training, tf.float32) * (1 - self._decay)
        updates = [old.assign_sub(rate * (old - new)) for old, new in zip(moving, batch)]
        for update in updates if self._collection else ():
            tf.add_to_collection(self._collection, update)
        with tf.control_dependencies([] if self._collection else updates):
            return tf.identity(outputs)


class MLP(AbstractModule):
    def __init__(
        self,
        output_sizes: Sequence[int],
        activation: Any = tf.nn.relu,
        activate_final: bool = False,
        initializers: Any = None,
        use_dropout: bool = False,
        name: str = "mlp",
        **more: Any,
    ) -> None:
        super().__init__(name=name)
        self._activation, self._activate_final = activation, activate_final
        self._use_dropout = use_dropout
        with self._enter_variable_scope():
            self.layers = [
                Linear(size, initializers=initializers, name="linear_{}".format(index), **more)
                for index, size in enumerate(output_sizes)
            ]
        self.output_size = self.layers[-1].output_size

    def _build(self, inputs: Any, is_training: Any = True, dropout_keep_prob: float = 0.5) -> Any:
        for layer in self.layers:
            inputs = layer(inputs)
            if self._activate_final or layer is not self.layers[-1]:
                if self._use_dropout:
                    rate = tf.cast(is_training, tf.float32) * (1 - dropout_keep_prob)
                    inputs = tf.nn.dropout(inputs, rate=rate)
                inputs = self._activation(inputs)
        return inputs


class ConvNet2D(AbstractModule):
    def __init__(
        self,
        output_channels: Sequence[int],
        kernel_shapes: Sequence[Any],
        strides: Sequence[Any],
        paddings: Sequence[str],
        rates: Sequence[Any] = (1,),
        activation: Any = tf.nn.relu,
        activate_final: bool = False,
        normalize_final: Any = None,
        use_batch_norm: Any = None,
        use_bias: Any = True,
        name: str = "conv_net_2d",
        **more: Any,
    ) -> None:
        if use_batch_norm:
            raise NotImplementedError("a snt.nets.ConvNet2D with batch norm needs --legacy-python")
        super().__init__(name=name)
        self._activation, self._activate_final = activation, activate_final
        settings = (kernel_shapes, strides, rates, paddings, np.ravel(use_bias))
        rows = zip(output_channels, *map(itertools.cycle, settings))
        with self._enter_variable_scope():
            self.layers = [
                Conv2D(*row, name="conv_2d_{}".format(index), **more)  # type: ignore[misc]
                for index, row in enumerate(rows)
            ]

    def _build(self, inputs: Any) -> Any:
        for layer in self.layers:
            inputs = layer(inputs)
            if self._activate_final or layer is not self.layers[-1]:
                inputs = self._activation(inputs)
        return inputs


class Sequential(AbstractModule):
    def __init__(self, layers: Sequence[Any], name: str = "sequential") -> None:
        super().__init__(name=name)
        self.layers = tuple(layers)

    def _build(self, *values: Any) -> Any:
        result: Any = values
        for layer in self.layers:
            result = layer(*result) if isinstance(result, tuple) else layer(result)
        return result


def _regroup(tensor: Any, start: int, stop: Optional[int], sizes: Sequence[Any]) -> Any:
    """Reshape the axes from start to stop into `sizes`, keeping what is known of the others."""
    static, dynamic = tensor.shape.as_list(), tf.shape(tensor)
    shape = [dynamic[axis] if size is None else size for axis, size in enumerate(static)]
    shape[start:stop] = sizes
    return tf.reshape(tensor, shape)


def _merge(tensor: Any, start: int, stop: Optional[int]) -> Any:
    return _regroup(tensor, start, stop, [tensor.shape[start:stop].num_elements() or -1])


class MergeDims(AbstractModule):
    def __init__(self, start: int, size: int, name: str = "merge_dims") -> None:
        super().__init__(name=name)
        self._start, self._size = start, size

    def _build(self, inputs: Any) -> Any:
        def merge(tensor: Any) -> Any:
            start = self._start % len(tensor.shape)
            return _merge(tensor, start, start + self._size)

        return tf.nest.map_structure(merge, inputs)


class BatchFlatten(AbstractModule):
    def __init__(self, preserve_dims: int = 1, name: str = "batch_flatten") -> None:
        super().__init__(name=name)
        self._kept = preserve_dims

    def _build(self, inputs: Any) -> Any:
        return _merge(inputs, self._kept, None)


class BatchReshape(AbstractModule):
    def __init__(self, shape: Any, preserve_dims: int = 1, name: str = "batch_reshape") -> None:
        super().__init__(name=name)
        self._shape, self._kept = shape, preserve_dims

    def _build(self, inputs: Any) -> Any:
        sizes = np.empty(inputs.shape.as_list()[self._kept :], bool).reshape(self._shape).shape
        return _regroup(inputs, self._kept, None, sizes)


class BatchApply(AbstractModule):
    def __init__(
        self,
        module_or_op: Any,
        n_dims: int = 2,
        input_example_index: int = 0,
        name: str = "batch_apply",
    ) -> None:
        super().__init__(name=name)
        self._module, self._count, self._example = module_or_op, n_dims, input_example_index

    def _build(self, *args: Any, **kwargs: Any) -> Any:
        example = tf.nest.flatten([args, kwargs])[self._example]
        static = example.shape.as_list()[: self._count]
        leading = [size or tf.shape(example)[axis] for axis, size in enumerate(static)]

        def fold(value: Any) -> Any:
            return _merge(value, 0, self._count) if tf.is_tensor(value) else value

        args, kwargs = tf.nest.map_structure(fold, (args, kwargs))
        results = self._module(*args, **kwargs)
        return tf.nest.map_structure(lambda tensor: _regroup(tensor, 0, 1, leading), results)


class RNNCore(_Weighted):
    state_size: Any

    def initial_state(self, batch_size: Any, dtype: Any = tf.float32) -> Any:
        return tf.nest.map_structure(
            lambda s: tf.zeros([batch_size, *s.as_list()], dtype), self.state_size
        )

    zero_state = initial_state


class LSTM(RNNCore):
    def __init__(
        self,
        hidden_size: int,
        forget_bias: float = 1.0,
        use_layer_norm: bool = False,
        name: str = "lstm",
        **more: Any,
    ) -> None:
        super().__init__(name, **more)
        self._units, self._forget_bias, self._normalizes = hidden_size, forget_bias, use_layer_norm
        self.output_size = tf.TensorShape([hidden_size])
        self.state_size = LSTMState(self.output_size, self.output_size)

    def _build(self, inputs: Any, prev_state: Any) -> Tuple[Any, Any]:
        hidden, cell = prev_state
        joined = tf.concat([inputs, hidden], 1)
        rows, width = joined.shape[1], 4 * self._units
        gates = tf.matmul(joined, self._weight("w_gates", [rows, width], _by_fan_in(rows)))
        bias = self._weight("b_gates", [width], _by_fan_in(rows))
        i, j, f, o = tf.split((LayerNorm()(gates) if self._normalizes else gates) + bias, 4, 1)
        cell = tf.sigmoid(f + self._forget_bias) * cell + tf.sigmoid(i) * tf.tanh(j)
        hidden = tf.sigmoid(o) * tf.tanh(cell)
        return hidden, LSTMState(hidden, cell)


class GRU(RNNCore):
    def __init__(self, hidden_size: int, name: str = "gru", **more: Any) -> None:
        super().__init__(name, **more)
        self._units = hidden_size
        self.state_size = self.output_size = tf.TensorShape([hidden_size])

    def _build(self, inputs: Any, prev_state: Any) -> Tuple[Any, Any]:
        def gate(letter: str, state: Any) -> Any:
            shapes: Dict[str, Any] = {"w": [inputs.shape[1]], "u": [self._units], "b": []}
            w, u, b = (
                self._weight(key + letter, [*rows, self._units]) for key, rows in shapes.items()
            )
            return tf.matmul(inputs, w) + tf.matmul(state, u) + b

        update = tf.sigmoid(gate("z", prev_state))
        candidate = tf.tanh(gate("h", tf.sigmoid(gate("r", prev_state)) * prev_state))
        state = (1 - update) * prev_state + update * candidate
        return state, state


class VanillaRNN(RNNCore):
    def __init__(
        self, hidden_size: int, activation: Any = tf.tanh, name: str = "vanilla_rnn"
    ) -> None:
        super().__init__(name)
        self._units, self._activation = hidden_size, activation
        self.state_size = self.output_size = tf.TensorShape([hidden_size])

    def _build(self, inputs: Any, prev_state: Any) -> Tuple[Any, Any]:
        from_inputs = Linear(self._units, name="in_to_hidden")(inputs)
        from_state = Linear(self._units, name="hidden_to_hidden")(prev_state)
        state = self._activation(from_inputs + from_state)
        return state, state


class DeepRNN(RNNCore):
    def __init__(
        self,
        cores: Sequence[Any],
        skip_connections: bool = True,
        concat_final_output_if_skip: bool = True,
        name: str = "deep_rnn",
    ) -> None:
        super().__init__(name)
        self._cores, self._skips = tuple(cores), skip_connections
        self._joins = skip_connections and concat_final_output_if_skip
        self.state_size = tuple(c.state_size for c in self._cores if isinstance(c, RNNCore))
        sizes = [tf.TensorShape(c.output_size) for c in self._cores if hasattr(c, "output_size")]
        joined = tf.TensorShape([sum(int(size[0]) for size in sizes)])
        self.output_size = joined if self._joins else sizes[-1]

    def _build(self, inputs: Any, prev_state: Any) -> Tuple[Any, Any]:
        x, previous, states, outputs = inputs, iter(prev_state), [], []
        for index, core in enumerate(self._cores):
            x = tf.concat([inputs, x], -1) if self._skips and index else x
            if isinstance(core, RNNCore):
                x, state = core(x, next(previous))
                states.append(state)
            else:
                x = core(x)
            outputs.append(x)
        return tf.concat(outputs, -1) if self._joins else x, tuple(states)

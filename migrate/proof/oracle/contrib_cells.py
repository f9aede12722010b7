"""The cells of tf.contrib.rnn that TensorFlow 2 dropped."""

import functools
from typing import Any, Tuple

import tensorflow.compat.v1 as tf

cells = tf.nn.rnn_cell
LayerRNNCell = cells.BasicRNNCell.__base__


class LayerNormBasicLSTMCell(tf.nn.rnn_cell.RNNCell):
    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        input_size: Any = None,
        activation: Any = tf.tanh,
        layer_norm: bool = True,
        norm_gain: float = 1.0,
        norm_shift: float = 0.0,
        dropout_keep_prob: Any = 1.0,
        dropout_prob_seed: Any = None,
        reuse: Any = None,
    ) -> None:
        super().__init__(_reuse=reuse)
        self._num_units, self._forget_bias, self._activation = num_units, forget_bias, activation
        self._layer_norm, self._gain, self._shift = layer_norm, norm_gain, norm_shift
        self._keep_prob = dropout_keep_prob

    @property
    def state_size(self) -> Any:
        return cells.LSTMStateTuple(self._num_units, self._num_units)

    @property
    def output_size(self) -> int:
        return self._num_units

    def call(self, inputs: Any, state: Any) -> Tuple[Any, Any]:
        c, h = state
        joined, width = tf.concat([inputs, h], 1), 4 * self._num_units
        gates = tf.matmul(joined, tf.get_variable("kernel", [joined.shape[1], width]))
        if not self._layer_norm:
            gates += tf.get_variable("bias", [width])
        names = ("input", "transform", "forget", "output")
        i, j, f, o = map(self._normalized, tf.split(gates, 4, 1), names)
        candidate = self._activation(j)
        if not isinstance(self._keep_prob, float) or self._keep_prob < 1:
            candidate = tf.nn.dropout(candidate, self._keep_prob)
        c = c * tf.sigmoid(f + self._forget_bias) + tf.sigmoid(i) * candidate
        c = self._normalized(c, "state")
        h = self._activation(c) * tf.sigmoid(o)
        return h, cells.LSTMStateTuple(c, h)

    def _normalized(self, x: Any, name: str) -> Any:
        if not self._layer_norm:
            return x
        with tf.variable_scope(name):
            gamma, beta = (
                tf.get_variable(role, x.shape[-1:], initializer=tf.constant_initializer(start))
                for role, start in (("gamma", self._gain), ("beta", self._shift))
            )
        mean, variance = tf.nn.moments(x, [1], keep_dims=True)
        return tf.nn.batch_normalization(x, mean, variance, beta, gamma, 1e-12)


class LSTMBlockCell(tf.nn.rnn_cell.LSTMCell):
    """A faster kernel for the same arithmetic and variables as LSTMCell."""

    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        cell_clip: Any = None,
        use_peephole: bool = False,
        dtype: Any = None,
        reuse: Any = None,
        name: str = "lstm_cell",
    ) -> None:
        if use_peephole:
            raise NotImplementedError("LSTMBlockCell with peepholes needs --legacy-python")
        clip = cell_clip if cell_clip is not None and cell_clip > 0 else None
        super().__init__(
            num_units, cell_clip=clip, forget_bias=forget_bias, reuse=reuse, name=name, dtype=dtype
        )


class LSTMBlockFusedCell:
    def __init__(self, *args: Any, name: str = "lstm_fused_cell", **kwargs: Any) -> None:
        self._cell = LSTMBlockCell(*args, name=name, **kwargs)  # type: ignore[misc]

    def __call__(
        self, inputs: Any, initial_state: Any = None, dtype: Any = None, sequence_length: Any = None
    ) -> Tuple[Any, Any]:
        start = initial_state and cells.LSTMStateTuple(*initial_state)
        outputs, final = tf.nn.dynamic_rnn(
            self._cell,
            tf.convert_to_tensor(inputs),
            sequence_length,
            start,
            dtype,
            time_major=True,
            scope=tf.get_variable_scope(),
        )
        return tf.unstack(outputs) if isinstance(inputs, list) else outputs, final


class GRUBlockCellV2(tf.nn.rnn_cell.GRUCell):
    def __init__(
        self,
        num_units: Any = None,
        cell_size: Any = None,
        reuse: Any = None,
        name: str = "gru_cell",
    ) -> None:
        super().__init__(num_units or cell_size, reuse=reuse, name=name)


class GRUBlockCell(GRUBlockCellV2):
    def build(self, shape: Any) -> None:
        def pair(gates: str, bias: float) -> Any:
            width = len(gates) * self._num_units
            kernel = self.add_weight("w_" + gates, [int(shape[-1]) + self._num_units, width])
            start = tf.constant_initializer(bias)
            return kernel, self.add_weight("b_" + gates, [width], initializer=start)

        self._gate_kernel, self._gate_bias = pair("ru", 1.0)
        self._candidate_kernel, self._candidate_bias = pair("c", 0.0)
        self.built = True


class ConvLSTMCell(tf.nn.rnn_cell.RNNCell):
    def __init__(
        self,
        conv_ndims: int,
        input_shape: Any,
        output_channels: int,
        kernel_shape: Any,
        use_bias: bool = True,
        skip_connection: bool = False,
        forget_bias: float = 1.0,
        initializers: Any = None,
        name: str = "conv_lstm_cell",
    ) -> None:
        if skip_connection:
            raise NotImplementedError("ConvLSTMCell with a skip connection needs --legacy-python")
        super().__init__(name=name)
        self._size = tf.TensorShape([*input_shape[:-1], output_channels])
        self._window, self._use_bias, self._forget_bias = kernel_shape, use_bias, forget_bias

    @property
    def state_size(self) -> Any:
        return cells.LSTMStateTuple(self._size, self._size)

    @property
    def output_size(self) -> Any:
        return self._size

    def call(self, inputs: Any, state: Any) -> Tuple[Any, Any]:
        c, h = state
        joined, width = tf.concat([inputs, h], -1), 4 * int(self._size[-1])
        kernel = tf.get_variable("kernel", [*self._window, joined.shape[-1], width])
        gates = tf.nn.convolution(joined, kernel, "SAME")
        if self._use_bias:
            gates += tf.get_variable("biases", [width], initializer=tf.zeros_initializer())
        i, j, f, o = tf.split(gates, 4, -1)
        c = c * tf.sigmoid(f + self._forget_bias) + tf.sigmoid(i) * tf.tanh(j)
        h = tf.tanh(c) * tf.sigmoid(o)
        return h, cells.LSTMStateTuple(c, h)


Conv1DLSTMCell = functools.partial(ConvLSTMCell, conv_ndims=1, name="conv_1d_lstm_cell")
Conv2DLSTMCell = functools.partial(ConvLSTMCell, conv_ndims=2, name="conv_2d_lstm_cell")
Conv3DLSTMCell = functools.partial(ConvLSTMCell, conv_ndims=3, name="conv_3d_lstm_cell")


class _Projection(tf.nn.rnn_cell.RNNCell):
    def __init__(self, cell: Any, width: int, activation: Any, reuse: Any) -> None:
        super().__init__(_reuse=reuse)
        self._cell, self._width, self._activation = cell, width, activation

    @property
    def state_size(self) -> Any:
        return self._cell.state_size

    def _project(self, x: Any) -> Any:
        with tf.variable_scope(tf.get_variable_scope(), reuse=tf.AUTO_REUSE):
            kernel = tf.get_variable("kernel", [x.shape[1], self._width])
            bias = tf.get_variable("bias", [self._width], initializer=tf.zeros_initializer())
        return (self._activation or tf.identity)(tf.matmul(x, kernel) + bias)


class InputProjectionWrapper(_Projection):
    def __init__(
        self,
        cell: Any,
        num_proj: int,
        activation: Any = None,
        input_size: Any = None,
        reuse: Any = None,
    ) -> None:
        super().__init__(cell, num_proj, activation, reuse)

    @property
    def output_size(self) -> Any:
        return self._cell.output_size

    def call(self, inputs: Any, state: Any) -> Any:
        return self._cell(self._project(inputs), state)


class OutputProjectionWrapper(_Projection):
    def __init__(
        self, cell: Any, output_size: int, activation: Any = None, reuse: Any = None
    ) -> None:
        super().__init__(cell, output_size, activation, reuse)

    @property
    def output_size(self) -> int:
        return self._width

    def call(self, inputs: Any, state: Any) -> Tuple[Any, Any]:
        outputs, state = self._cell(inputs, state)
        return self._project(outputs), state


class HighwayWrapper(tf.nn.rnn_cell.RNNCell):
    def __init__(
        self, cell: Any, couple_carry_transform_gates: bool = True, carry_bias_init: float = 1.0
    ) -> None:
        if not couple_carry_transform_gates:
            raise NotImplementedError("HighwayWrapper with two gates needs --legacy-python")
        super().__init__()
        self._cell, self._bias = cell, tf.constant_initializer(carry_bias_init)

    @property
    def state_size(self) -> Any:
        return self._cell.state_size

    @property
    def output_size(self) -> Any:
        return self._cell.output_size

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> Tuple[Any, Any]:
        outputs, state = self._cell(inputs, state, scope=scope)
        width = inputs.shape[1]
        kernel = tf.get_variable("carry_w", [width, width])
        bias = tf.get_variable("carry_b", [width], initializer=self._bias)
        carry = tf.sigmoid(tf.matmul(inputs, kernel) + bias)
        return outputs + carry * (inputs - outputs), state


def stack_bidirectional_dynamic_rnn(
    cells_fw: Any,
    cells_bw: Any,
    inputs: Any,
    initial_states_fw: Any = None,
    initial_states_bw: Any = None,
    dtype: Any = None,
    sequence_length: Any = None,
    scope: Any = None,
    **options: Any,
) -> Any:
    unset = [None] * len(cells_fw)
    rows = zip(cells_fw, cells_bw, initial_states_fw or unset, initial_states_bw or unset)
    finals = []
    with tf.variable_scope(scope or "stack_bidirectional_rnn"):
        for index, (forward, backward, *starts) in enumerate(rows):
            with tf.variable_scope("cell_{}".format(index)):
                outputs, final = tf.nn.bidirectional_dynamic_rnn(
                    forward, backward, inputs, sequence_length, *starts, dtype=dtype, **options
                )
            inputs = tf.concat(outputs, 2)
            finals.append(final)
    return (inputs, *zip(*finals))

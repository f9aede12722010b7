"""The cells of tf.contrib.rnn that TensorFlow 2 dropped."""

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


class GRUBlockCellV2(tf.nn.rnn_cell.GRUCell):
    def __init__(self, num_units: Any = None, reuse: Any = None, name: str = "gru_cell") -> None:
        super().__init__(num_units, reuse=reuse, name=name)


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

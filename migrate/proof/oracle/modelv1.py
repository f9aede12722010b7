"""`Model`, and the three networks that came with it."""

from typing import Any, Dict, List, Tuple

import numpy as np
import tensorflow.compat.v1 as tf
import tf_slim

from rnn_migrate.proof.oracle import misc, release
from rnn_migrate.proof.oracle.preprocessors import restore_original_dimensions

Options = Dict[str, Any]
Ends = Tuple[Any, Any]  # outputs and last layer


class Model:
    def __init__(
        self,
        input_dict: Options,
        obs_space: Any,
        action_space: Any,
        num_outputs: int,
        options: Options,
        state_in: Any = None,
        seq_lens: Any = None,
    ) -> None:
        if not isinstance(input_dict, dict):
            raise AssertionError("the first argument must be the input dict")
        self.input_dict, self.options = input_dict, options
        self.obs_space, self.action_space = obs_space, action_space
        self.num_outputs = self._num_outputs = num_outputs
        self.state_in, self.state_init, self.state_out = state_in or [], [], []  # type: Any, Any, Any
        self.scope, self.session = tf.get_variable_scope(), tf.get_default_session()
        self.seq_lens = (
            tf.placeholder(tf.int32, [None], "seq_lens") if seq_lens is None else seq_lens
        )

        learns_std = options.get("free_log_std")
        if learns_std and num_outputs % 2:
            raise AssertionError("free_log_std needs an even number of outputs")
        width = num_outputs // 2 if learns_std else num_outputs
        try:
            restored = dict(
                input_dict, obs=restore_original_dimensions(input_dict["obs"], obs_space)
            )
            ends = self._build_layers_v2(restored, width, options)
        except NotImplementedError:
            ends = self._build_layers(input_dict["obs"], width, options)
        self.outputs, self.last_layer = ends
        if learns_std:
            log_std = tf.get_variable("log_std", [width], initializer=tf.zeros_initializer())
            self.outputs = tf.concat([self.outputs, log_std + 0.0 * self.outputs], 1)

    def _build_layers_v2(self, input_dict: Options, num_outputs: int, options: Options) -> Ends:
        raise NotImplementedError

    def _build_layers(self, inputs: Any, num_outputs: int, options: Options) -> Ends:
        raise NotImplementedError

    def value_function(self) -> Any:
        return value_head(self.last_layer, "value")

    def custom_loss(self, policy_loss: Any, loss_inputs: Any) -> Any:
        return policy_loss

    def custom_stats(self) -> Options:
        return {}

    def loss(self) -> Any:
        return None


def value_head(features: Any, name: str) -> Any:
    return tf.reshape(misc.linear(features, 1, name, misc.normc_initializer(1.0)), [-1])


def _uses_slim() -> bool:
    """Only the variables' names show it."""
    return release.version < (0, 7, 0)


class FullyConnectedNetwork(Model):
    def _build_layers(self, inputs: Any, num_outputs: int, options: Options) -> Ends:
        def dense(x: Any, size: int, function: Any, std: float, name: str) -> Any:
            start = misc.normc_initializer(std)
            if _uses_slim():
                return tf_slim.fully_connected(
                    x, size, function, weights_initializer=start, scope=name
                )
            return tf.layers.dense(x, size, function, kernel_initializer=start, name=name)

        activation = misc.get_activation_fn(options.get("fcnet_activation"))
        sizes = list(options["fcnet_hiddens"])
        ends_activated = sizes and options.get("no_final_linear") and release.version >= (0, 7, 3)
        flattens = len(inputs.shape) > 2 and release.version >= (0, 7, 4)
        hidden = misc.flatten(inputs) if flattens else inputs
        for index, size in enumerate(sizes[:-1] if ends_activated else sizes):
            hidden = dense(hidden, size, activation, 1.0, "fc{}".format(index + 1))
        if ends_activated:
            outputs = dense(hidden, num_outputs, activation, 1.0, "fc_out")
            return outputs, outputs
        return dense(hidden, num_outputs, None, 0.01, "fc_out"), hidden


class VisionNetwork(Model):
    def _build_layers_v2(self, input_dict: Options, num_outputs: int, options: Options) -> Ends:
        def conv(x: Any, row: Any, padding: str, function: Any, name: str) -> Any:
            if _uses_slim():
                return tf_slim.conv2d(x, *row, padding, activation_fn=function, scope=name)
            return tf.layers.conv2d(x, *row, padding.lower(), activation=function, name=name)

        image = input_dict["obs"]
        rows = options.get("conv_filters") or _get_filter_config(image.shape.as_list()[1:])
        activation = misc.get_activation_fn(options.get("conv_activation"))
        for index, row in enumerate(rows[:-1]):
            image = conv(image, row, "SAME", activation, "conv{}".format(index + 1))
        if options.get("no_final_linear") and release.version >= (0, 7, 3):
            last = [num_outputs, *rows[-1][1:]]
            outputs = misc.flatten(conv(image, last, "VALID", activation, "fc_out"))
            return outputs, outputs
        features = conv(image, rows[-1], "VALID", activation, "fc1")
        outputs = conv(features, [num_outputs, [1, 1], 1], "SAME", None, "fc2")
        return misc.flatten(outputs), misc.flatten(features)


def _get_filter_config(shape: Any) -> List[Any]:
    size = list(shape)[:2] if len(shape) == 3 else None
    if size not in ([84, 84], [42, 42]):
        raise ValueError("observations of shape {} need `conv_filters`".format(list(shape)))
    stride = size[0] // 21
    return [[16, [2 * stride] * 2, stride], [32, [4, 4], 2], [256, [11, 11], 1]]


class LSTM(Model):
    def _build_layers_v2(self, input_dict: Options, num_outputs: int, options: Options) -> Ends:
        units, features = options["lstm_cell_size"], input_dict["obs"]
        if options.get("lstm_use_prev_action_reward"):
            action = misc.flatten(tf.cast(input_dict["prev_actions"], tf.float32))
            features = tf.concat([features, action, misc.flatten(input_dict["prev_rewards"])], 1)
        cells = tf.nn.rnn_cell
        cell = (cells.BasicLSTMCell if _uses_slim() else cells.LSTMCell)(units)
        self.state_init = [np.zeros(units, np.float32) for _ in "ch"]
        self.state_in = self.state_in or [
            tf.placeholder(tf.float32, [None, units], n) for n in "ch"
        ]
        steps = misc.add_time_dimension(features, self.seq_lens)
        start = cells.LSTMStateTuple(*self.state_in)
        outputs, final = tf.nn.dynamic_rnn(cell, steps, self.seq_lens, start)
        self.state_out = [final.c, final.h]
        features = tf.reshape(outputs, [-1, units])
        return misc.linear(features, num_outputs, "action", misc.normc_initializer(0.01)), features

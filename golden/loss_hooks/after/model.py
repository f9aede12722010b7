"""custom_loss and custom_stats over tensors that the hook kept, and a py_func that watches."""
import copy

import numpy as np
import tensorflow as tf
from ray.rllib.models.tf.misc import normc_initializer
from ray.rllib.models.tf.recurrent_net import RecurrentNetwork
from ray.rllib.models.tf.tf_modelv2 import TFModelV2
from ray.rllib.policy.rnn_sequencing import add_time_dimension

SEEN = []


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


class Reconstructing(TFModelV2):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        if model_config["free_log_std"] or model_config["use_lstm"]:
            raise ValueError("This model needs free_log_std=False and use_lstm=False.")
        obs = tf.keras.Input(obs_space.shape, name="obs")
        critic = copy.copy(self)  # The value network keeps its own attributes.

        outputs, features = self._build_network(obs, num_outputs, model_config)
        self.last_layer = features
        if model_config["vf_share_layers"]:
            values = tf.keras.layers.Dense(
                1, kernel_initializer=normc_initializer(1.0), name="value_function")(features)
        else:
            values, _ = critic._build_network(obs, 1, model_config)
        self.base_model = tf.keras.Model(
            obs, [outputs, values, self.rebuilt, self.seen, self.last_layer])

    def _build_network(self, obs, num_outputs, options):
        self.weight = options["custom_model_config"]["weight"]
        self.seen = obs
        penalty = tf.keras.regularizers.L2(0.05)
        code = tf.keras.layers.Dense(
            3, activation=tf.nn.tanh, kernel_regularizer=penalty)(self.seen)
        self.rebuilt = tf.keras.layers.Dense(5)(code)
        return tf.keras.layers.Dense(num_outputs)(code), code

    def _add_custom_loss(self, policy_loss, loss_inputs):
        self.error = tf.reduce_mean(tf.math.squared_difference(self.rebuilt, self.seen))
        return policy_loss + self.weight * self.error

    def metrics(self):
        return {"error": self.error, "activity": tf.reduce_mean(tf.abs(self.last_layer))}

    def forward(self, input_dict, state, seq_lens):
        outputs, self._value_out, self.rebuilt, self.seen, self.last_layer = self.base_model(
            input_dict["obs"])
        return outputs, state

    def value_function(self):
        return tf.reshape(self._value_out, [-1])

    def custom_loss(self, policy_loss, loss_inputs):
        # RLlib passes a list of losses.
        return tf.nest.map_structure(
            lambda loss: self._add_custom_loss(loss, loss_inputs), policy_loss)


class Watched(RecurrentNetwork):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        inputs = tf.keras.Input((None, int(np.prod(obs_space.shape))), name="inputs")
        seq_lens = tf.keras.Input((), dtype=tf.int32, name="seq_lens")
        obs = tf.reshape(inputs, [-1, *obs_space.shape])

        def watch(steps, state):
            SEEN.append((steps.shape, state.shape))
            return 0

        self.state_init = [np.zeros(3, np.float32)]
        state_in = [tf.keras.Input((3,))]
        steps = add_time_dimension(obs, seq_lens=seq_lens)
        rnn = tf.keras.layers.SimpleRNN(
            3, recurrent_initializer="glorot_uniform", return_sequences=True, return_state=True,
            zero_output_for_mask=True)
        outputs, final = rnn(
            steps, mask=tf.sequence_mask(seq_lens, tf.shape(steps)[1]), initial_state=state_in[0])
        state_out = [final]
        watched = PyFunc(watch, tf.int64)([steps, state_out])
        features = after([watched], tf.reshape(outputs, [-1, 3]))
        logits = tf.keras.layers.Dense(num_outputs)(features)
        values = tf.keras.layers.Dense(
            1, kernel_initializer=normc_initializer(1.0), name="value_function")(features)

        self.rnn_model = tf.keras.Model([inputs, seq_lens, *state_in], [logits, values, *state_out])

    def forward_rnn(self, inputs, state, seq_lens):
        logits, self._value_out, *state = self.rnn_model([inputs, seq_lens, *state])
        return add_time_dimension(logits, seq_lens=seq_lens), state

    def get_initial_state(self):
        return self.state_init

    def value_function(self):
        return tf.reshape(self._value_out, [-1])

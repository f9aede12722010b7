"""Pieces that several agents share."""
import numpy as np
import tensorflow as tf
from ray.rllib.models.tf.misc import normc_initializer
from ray.rllib.models.tf.recurrent_net import RecurrentNetwork
from ray.rllib.policy.rnn_sequencing import add_time_dimension
from ray.rllib.policy.sample_batch import SampleBatch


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


def block(x, size, training, name):
    with tf.name_scope(name):
        x = tf.keras.layers.Dense(size, use_bias=False)(x)
        return tf.nn.elu(UpdatingBatchNormalization()(x, training=training))


class RecurrentBase(RecurrentNetwork):
    units = 8

    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        inputs = tf.keras.Input((None, int(np.prod(obs_space.shape))), name="inputs")
        is_training = tf.keras.Input((), dtype=tf.bool, name="is_training")
        self.seq_lens = tf.keras.Input((), dtype=tf.int32, name="seq_lens")
        obs = tf.reshape(inputs, [-1, *obs_space.shape])

        logits, features = self._build_network(
            {"obs": obs, "is_training": is_training[0]}, num_outputs, model_config)
        values = tf.keras.layers.Dense(
            1, kernel_initializer=normc_initializer(1.0), name="value_function")(features)

        self.rnn_model = tf.keras.Model(
            [inputs, is_training, self.seq_lens, *self.state_in], [logits, values, *self.state_out])

    def encode(self, obs, training):
        raise NotImplementedError

    def _build_network(self, inputs, n, opts):
        features = self._remember(self.encode(inputs["obs"], inputs["is_training"]))
        return tf.keras.layers.Dense(n, name="pi")(features), features

    def _remember(self, x):
        self.state_init = [np.zeros(self.units, np.float32) for _ in range(2)]
        self.state_in = [tf.keras.Input((self.units,)) for _ in range(2)]
        lstm = tf.keras.layers.LSTM(
            self.units, recurrent_initializer="glorot_uniform", return_sequences=True,
            return_state=True, zero_output_for_mask=True)
        steps = add_time_dimension(x, seq_lens=self.seq_lens)
        outputs, h, c = lstm(
            steps, mask=tf.sequence_mask(self.seq_lens, tf.shape(steps)[1]),
            initial_state=[*reversed(self.state_in)])
        self.state_out = [c, h]
        return tf.reshape(outputs, [-1, self.units])

    def forward(self, input_dict, state, seq_lens):
        self._extra_inputs = [tf.reshape(self._is_training, [1])]
        return super().forward(input_dict, state, seq_lens)

    def forward_rnn(self, inputs, state, seq_lens):
        logits, self._value_out, *state = self.rnn_model(
            [inputs, *self._extra_inputs, seq_lens, *state])
        return add_time_dimension(logits, seq_lens=seq_lens), state

    def get_initial_state(self):
        return self.state_init

    def value_function(self):
        return tf.reshape(self._value_out, [-1])

    def __call__(self, input_dict, state=None, seq_lens=None):
        # `forward` is handed a copy of the batch, which has lost this flag.
        if isinstance(input_dict, SampleBatch):
            self._is_training = input_dict.is_training
        else:  # Tracing leaves a plain dict, which holds actions only in training.
            self._is_training = input_dict.get("is_training", "actions" in input_dict)
        return super().__call__(input_dict, state, seq_lens)

"""The last action and reward go into a GRU."""
from ray.rllib.policy.rnn_sequencing import add_time_dimension
from ray.rllib.policy.view_requirement import ViewRequirement
import numpy as np
from ray.rllib.models.tf.recurrent_net import RecurrentNetwork
from ray.rllib.utils.framework import try_import_tf

tf1, tf, tfv = try_import_tf()


class Hindsight(RecurrentNetwork):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        seen = tf.keras.Input((None, obs_space.shape[0] + action_space.n + 1))
        before, lengths = tf.keras.Input((5,)), tf.keras.Input((), dtype=tf.int32)
        gru = tf.keras.layers.GRU(5, return_sequences=True, return_state=True, reset_after=False)
        x, after = gru(seen, mask=tf.sequence_mask(lengths), initial_state=before)
        heads = [tf.keras.layers.Dense(size)(x) for size in (num_outputs, 1)]
        self.net = tf.keras.Model([seen, lengths, before], [*heads, after])
        self.view_requirements["prev_actions"] = ViewRequirement("actions", action_space, shift=-1)
        self.view_requirements["prev_rewards"] = ViewRequirement("rewards", shift=-1)

    def get_initial_state(self):
        return [np.zeros(5, np.float32)]

    def forward(self, input_dict, state, seq_lens):
        action = tf.one_hot(tf.cast(input_dict["prev_actions"], tf.int32), self.action_space.n)
        reward = tf.reshape(tf.cast(input_dict["prev_rewards"], tf.float32), [-1, 1])
        rows = tf.concat([input_dict["obs_flat"], action, reward], 1)
        steps = tf.shape(rows)[0] // tf.shape(seq_lens)[0]
        inputs = add_time_dimension(rows, max_seq_len=steps, framework="tf")
        logits, self._value, after = self.net([inputs, seq_lens, state[0]])
        return tf.reshape(logits, [-1, self.num_outputs]), [after]

    def value_function(self):
        return tf.reshape(self._value, [-1])

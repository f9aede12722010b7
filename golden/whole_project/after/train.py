"""A script that holds the model too."""
import argparse

import gym
import numpy as np
import ray
import tensorflow as tf
from ray.rllib.agents.ppo import PPOTrainer
from ray.rllib.models import ModelCatalog
from ray.rllib.models.tf.misc import normc_initializer
from ray.rllib.models.tf.recurrent_net import RecurrentNetwork
from ray.rllib.policy.rnn_sequencing import add_time_dimension

from agents.blocks import encoder_keras, remember

parser = argparse.ArgumentParser()
parser.add_argument("env")
args = parser.parse_args()


class Agent(RecurrentNetwork):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        inputs = tf.keras.Input((None, int(np.prod(obs_space.shape))), name="inputs")
        self.seq_lens = tf.keras.Input((), dtype=tf.int32, name="seq_lens")
        obs = tf.reshape(inputs, [-1, *obs_space.shape])

        features = remember(self, encoder_keras(obs), model_config["custom_model_config"]["units"])
        logits = tf.keras.layers.Dense(num_outputs)(features)
        values = tf.keras.layers.Dense(
            1, kernel_initializer=normc_initializer(1.0), name="value_function")(features)

        self.rnn_model = tf.keras.Model(
            [inputs, self.seq_lens, *self.state_in], [logits, values, *self.state_out])

    def unused_memory(self):
        return tf.placeholder(tf.float32, [None, 4])

    def forward_rnn(self, inputs, state, seq_lens):
        logits, self._value_out, *state = self.rnn_model([inputs, seq_lens, *state])
        return add_time_dimension(logits, seq_lens=seq_lens), state

    def get_initial_state(self):
        return self.state_init

    def value_function(self):
        return tf.reshape(self._value_out, [-1])


ray.init()
ModelCatalog.register_custom_model("agent", Agent)
config = {
    "sample_batch_size": 50,
    "model": {
        "vf_share_layers": True,
        "custom_model": "agent",
        "lstm_use_prev_action": False,
        "lstm_use_prev_reward": False,
        "custom_model_config": {"units": 4},  # the LSTM's width
    },
}
print(gym.make(args.env), PPOTrainer(config, args.env).train())

"""A script that holds the model too."""
import argparse

import gym
import ray
import tensorflow as tf
from ray.rllib.agents.ppo import PPOTrainer
from ray.rllib.models import Model, ModelCatalog

from agents.blocks import encoder, remember

parser = argparse.ArgumentParser()
parser.add_argument("env")
args = parser.parse_args()


class Agent(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        features = remember(self, encoder(input_dict["obs"]), options["custom_options"]["units"])
        return tf.layers.dense(features, num_outputs), features

    def unused_memory(self):
        return tf.placeholder(tf.float32, [None, 4])


ray.init()
ModelCatalog.register_custom_model("agent", Agent)
config = {
    "vf_share_layers": True,
    "sample_batch_size": 50,
    "model": {
        "custom_model": "agent",
        "state_shape": [4, 4],
        "lstm_use_prev_action_reward": False,
        "custom_options": {"units": 4},  # the LSTM's width
    },
}
print(gym.make(args.env), PPOTrainer(config, args.env).train())

"""Networks on observations that today's RLlib would read in another way."""
import gym
import numpy as np
import tensorflow as tf
from gym.spaces import Box, Dict, Discrete, MultiDiscrete
from ray.rllib.agents.ppo import PPOTrainer
from ray.rllib.models import ModelCatalog
from ray.rllib.models.tf.tf_modelv2 import TFModelV2

OBS = {"at": np.array([2, 3]), "map": np.arange(4.0).reshape(2, 2, 1), "turn": 1, "way": np.array([1])}


class Board(gym.Env):
    action_space = Discrete(2)
    observation_space = Dict({
        "at": MultiDiscrete([3, 5]), "map": Box(0, 9, (2, 2, 1)), "turn": Discrete(2), "way": MultiDiscrete([2]),
    })

    def __init__(self, config):
        pass

    def reset(self):
        return OBS

    def step(self, action):
        return OBS, 1.0, True, {}


class Sums(TFModelV2):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        flat = tf.keras.layers.Input(obs_space.shape)
        self.net = tf.keras.Model(flat, tf.keras.layers.Dense(num_outputs)(flat))
        self.register_variables(self.net.variables)

    def forward(self, input_dict, state, seq_lens):
        self.total = tf.reduce_sum(input_dict["obs"]["at"], 1) + 10 * tf.reduce_sum(input_dict["obs_flat"], 1)
        return self.net(input_dict["obs_flat"]), state

    def value_function(self):
        return self.total


SMALL = {"num_workers": 0, "sample_batch_size": 8, "train_batch_size": 8, "sgd_minibatch_size": 8, "num_sgd_iter": 1}
trainer = PPOTrainer(dict(SMALL, model={"fcnet_hiddens": [3]}), Board)
trainer.train()
policy = trainer.get_policy()
policy.set_weights({name: np.sin(np.arange(w.size)).reshape(w.shape) / 4 for name, w in policy.get_weights().items()})
print("CHECK value %.5f" % trainer.compute_action(OBS, full_fetch=True)[2]["vf_preds"])

ModelCatalog.register_custom_model("sums", Sums)
trainer = PPOTrainer(dict(SMALL, model={"custom_model": "sums"}), Board)
trainer.train()
print("CHECK custom %.5f" % trainer.compute_action(OBS, full_fetch=True)[2]["vf_preds"])

trainer = PPOTrainer(dict(SMALL, vf_share_layers=True, model={"fcnet_hiddens": [3], "use_lstm": True, "lstm_cell_size": 2}), Board)
print("CHECK recurrent", (9, 3) in [w.shape for w in trainer.get_policy().get_weights().values()])

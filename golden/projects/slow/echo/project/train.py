import gym
import numpy as np
import ray
from ray.rllib.agents import ppo
from ray.rllib.models import ModelCatalog
from ray.rllib.models.modelv2 import ModelV2
from ray.rllib.models.preprocessors import Preprocessor, get_preprocessor
from ray.rllib.models.tf.recurrent_tf_modelv2 import RecurrentTFModelV2
from ray.rllib.models.tf.tf_action_dist import Categorical
from ray.rllib.utils import try_import_tf
from ray.rllib.utils.annotations import override

tf = try_import_tf()


class Echo(gym.Env):
    def __init__(self, config):
        self.observation_space = gym.spaces.Box(0, 255, (2, 2), np.uint8)
        self.action_space = gym.spaces.Discrete(3)

    def reset(self):
        self.left = 4
        return np.full((2, 2), 255, np.uint8)

    def step(self, action):
        self.left -= 1
        return np.zeros((2, 2), np.uint8), float(action == 2), not self.left, {}


class Scaled(Preprocessor):
    def _init_shape(self, obs_space, options):
        self.by = options["custom_options"]["scale"]
        return (4,)

    def transform(self, observation):
        return observation.ravel() / self.by


class AlwaysLast(Categorical):
    def __init__(self, inputs, model):
        super().__init__(inputs + tf.constant([-50.0, -50.0, 0.0]), model)

    @staticmethod
    def required_model_output_shape(action_space, model_config):
        return action_space.n


class Gru(RecurrentTFModelV2):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        self.size = model_config["custom_options"]["size"]
        obs = tf.keras.layers.Input((None, obs_space.shape[0]))
        h, lens = tf.keras.layers.Input((self.size,)), tf.keras.layers.Input((), dtype=tf.int32)
        out, last = tf.keras.layers.GRU(self.size, return_sequences=True, return_state=True)(
            obs, mask=tf.sequence_mask(lens), initial_state=[h])
        heads = [tf.keras.layers.Dense(n)(out) for n in (num_outputs, 1)]
        self.rnn = tf.keras.Model([obs, lens, h], heads + [last])
        self.register_variables(self.rnn.variables)

    @override(RecurrentTFModelV2)
    def forward_rnn(self, inputs, state, seq_lens):
        logits, self._value, h = self.rnn([inputs, seq_lens] + state)
        return logits, [h]

    @override(ModelV2)
    def get_initial_state(self):
        return [np.zeros(self.size, np.float32)]

    def value_function(self):
        return tf.reshape(self._value, [-1])


ModelCatalog.register_custom_model("gru", Gru)
ModelCatalog.register_custom_preprocessor("scaled", Scaled)
ModelCatalog.register_custom_action_dist("last", AlwaysLast)
ray.init()
trainer = ppo.PPOTrainer(env=Echo, config={
    "num_workers": 0, "sample_batch_size": 16, "train_batch_size": 32, "sgd_minibatch_size": 16, "num_sgd_iter": 1,
    "evaluation_interval": 1, "evaluation_num_episodes": 2, "evaluation_config": {"gamma": 1.0},
    "model": {"custom_model": "gru", "custom_preprocessor": "scaled", "custom_action_dist": "last", "max_seq_len": 4,
              "custom_options": {"size": 3, "scale": 255}},
})
result = trainer.train()
print("CHECK", float(result["episode_reward_mean"]), float(result["evaluation"]["episode_reward_mean"]))
env = Echo({})
action, state, _ = trainer.compute_action(env.reset(), state=trainer.get_policy().get_initial_state())
print("CHECK", int(action), state[0].shape, trainer.get_policy().model.rnn.count_params())

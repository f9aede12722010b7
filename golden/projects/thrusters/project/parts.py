import gym
import numpy as np
from ray.rllib.models import ModelCatalog
from ray.rllib.models.preprocessors import Preprocessor
from ray.rllib.models.tf.tf_action_dist import TFActionDistribution
from ray.rllib.utils import try_import_tf

tf = try_import_tf()


class Probe(gym.Env):
    action_space = gym.spaces.Box(-0.25, 0.25, (2,))
    observation_space = gym.spaces.Box(-9, 9, (3,))

    def __init__(self, _):
        self.largest = 0.0

    def reset(self):
        self.t = 0
        return np.zeros(3)

    def step(self, a):
        self.t += 1
        self.largest = max(self.largest, float(np.abs(a).max()))
        return np.ones(3) * self.t, 0.5, self.t > 3, {}


class Squares(Preprocessor):
    def _init_shape(self, obs_space, options):
        return (obs_space.shape[0] * 2,)

    def transform(self, observation):
        return np.concatenate([observation, observation ** 2]) / 81


class UnitGaussian(TFActionDistribution):
    @staticmethod
    def required_model_output_shape(action_space, model_config):
        return action_space.shape[0]

    def _build_sample_op(self):
        return self.inputs + tf.random_normal(tf.shape(self.inputs))

    def logp(self, x):
        return -0.5 * tf.reduce_sum(tf.square(x - self.inputs), reduction_indices=[1]) - tf.log(2 * np.pi)

    def kl(self, other):
        return 0.5 * tf.reduce_sum(tf.square(self.inputs - other.inputs), 1)

    def entropy(self):
        return tf.ones_like(self.inputs[:, 0])


ModelCatalog.register_custom_preprocessor("squares", Squares)
ModelCatalog.register_custom_action_dist("unit", UnitGaussian)

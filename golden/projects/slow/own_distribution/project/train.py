import gym
import gym.wrappers
import numpy as np
import ray
from ray.rllib.agents.a3c import A2CTrainer
from ray.rllib.agents.trainer import with_common_config
from ray.rllib.models import ModelCatalog
from ray.rllib.models.tf.tf_action_dist import TFActionDistribution
from ray.tune.registry import register_env
import tensorflow as tf


class Coin(TFActionDistribution):
    @staticmethod
    def required_model_output_shape(action_space, model_config):
        return 2

    def _build_sample_op(self):
        return tf.squeeze(tf.multinomial(self.inputs, 1), axis=1)

    def logp(self, x):
        return tf.log(tf.reduce_sum(tf.nn.softmax(self.inputs) * tf.one_hot(tf.to_int32(x), 2), reduction_indices=[1]))

    def entropy(self):
        p = tf.nn.softmax(self.inputs)
        return -tf.squeeze(tf.reduce_sum(p * tf.log(p), 1, keep_dims=True), 1)


ray.init()
ModelCatalog.register_custom_action_dist("coin", Coin)
register_env("served", lambda _: gym.wrappers.TimeLimit(gym.make("CartPole-v1").env, max_episode_steps=4))
settings = {"num_workers": 0, "min_iter_time_s": 0, "sample_batch_size": 12, "train_batch_size": 24}
settings["model"] = {"custom_action_dist": "coin", "fcnet_hiddens": [4]}
trainer = A2CTrainer(settings, "served")
result = trainer.train()
print("CHECK", float(result["episode_reward_mean"]), float(result["episode_len_mean"]))

from __future__ import absolute_import
from __future__ import division
from __future__ import print_function

import numpy as np
import gym
import ray
import tensorflow as tf
import tensorflow.contrib.slim as slim
from gym.envs.registration import EnvSpec
from gym.spaces import Box, Discrete
from ray.rllib.agents import ppo
from ray.rllib.models import Model, ModelCatalog
from ray.rllib.models.preprocessors import Preprocessor


class Corridor(gym.Env):
    def __init__(self, config):
        self.end = config["length"]
        self.action_space = Discrete(2)
        self.observation_space = Box(0.0, self.end, shape=(1, ), dtype=np.float32)
        self.spec = EnvSpec("Corridor-v0", max_episode_steps=5)

    def reset(self):
        self.pos = 0
        return [self.pos]

    def step(self, action):
        self.pos = min(self.pos + action, self.end)
        return [self.pos], 2, self.pos >= self.end, {}


class Halves(Preprocessor):
    def _init_shape(self, obs_space, options):
        return (2, )

    def transform(self, observation):
        return np.array([observation[0] / 2, 1.0])


class Net(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        last = input_dict["obs"]
        for i, size in enumerate(options["fcnet_hiddens"]):
            last = slim.fully_connected(last, size, scope="fc{}".format(i))
        return slim.fully_connected(last, num_outputs, activation_fn=None, scope="out"), last


class Runner(object):
    defaults = dict(num_workers=0, sample_batch_size=25, train_batch_size=50, sgd_minibatch_size=25)

    def __init__(self, **overrides):
        self.config = dict(self.defaults)
        self.config.update(overrides)
        self.config["model"] = {"custom_model": "net", "custom_preprocessor": "halves", "fcnet_hiddens": [4]}
        self.agent = ppo.PPOAgent(config=self.config, env=Corridor)

    def run(self, iterations):
        for _ in range(iterations):
            yield self.agent.train()

    def lengthen(self, length):
        self.agent.optimizer.foreach_evaluator(lambda ev: setattr(ev.env, "end", length))


if __name__ == "__main__":
    ray.init()
    ModelCatalog.register_custom_model("net", Net)
    ModelCatalog.register_custom_preprocessor("halves", Halves)
    runner = Runner(num_sgd_iter=1, env_config={"length": 50})
    for result in runner.run(2):
        print("CHECK", float(result["episode_len_mean"]), float(result["episode_reward_mean"]), result["info"]["num_steps_sampled"])
    runner.lengthen(40)
    print("CHECK", runner.agent.local_evaluator.env.end, runner.agent.compute_action([3]) in (0, 1))

from collections import OrderedDict

import gym
import numpy as np
import ray
import tensorflow as tf
from gym import spaces
from ray.rllib.agents.ppo import PPOTrainer
from ray.rllib.models import Model, ModelCatalog
from ray.tune.registry import register_env


class Shop(gym.Env):
    def __init__(self, items):
        self.items = items
        self.action_space = spaces.Discrete(items)
        self.observation_space = spaces.Dict(OrderedDict([
            ("stock", spaces.Box(0, 5, (items,))), ("mask", spaces.Box(0, 1, (items,)))]))

    def reset(self):
        self.stock = np.ones(self.items)
        return self.state

    @property
    def state(self):
        return OrderedDict([("stock", self.stock * 3), ("mask", self.stock.copy())])

    def step(self, item):
        assert self.stock[item]
        self.stock[item] = 0
        done = self.stock.sum() == 1
        return self.state, np.float32(1), done, {}


class Penalty(gym.Wrapper):
    def __init__(self, env, cost):
        super(Penalty, self).__init__(env)
        self.cost = cost

    def reset(self):
        return self.env.reset()

    def step(self, action):
        observation, reward, done, info = super().step(action)
        return observation, reward - self.cost * self.items, done, info


class Offset(gym.ActionWrapper):
    def action(self, action):
        return int(action)


class Masked(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        hidden = tf.layers.dense(input_dict["obs"]["stock"], 4, tf.nn.tanh)
        logits = tf.layers.dense(hidden, num_outputs)
        return logits + tf.maximum(tf.log(input_dict["obs"]["mask"]), tf.float32.min), hidden


def creator(config):
    env = Shop(config["items"])
    for wrapper in (Offset, lambda e: Penalty(e, 0.125)):
        env = wrapper(env)
    return env


if __name__ == "__main__":
    ray.init()
    register_env("shop", creator)
    ModelCatalog.register_custom_model("masked", Masked)
    results = []
    for lr, shared in [(0.01, True), (0.001, True)]:
        trainer = PPOTrainer(env="shop", config={
            "lr": lr, "vf_share_layers": shared, "env_config": {"items": 4}, "num_workers": 0,
            "simple_optimizer": True, "num_envs_per_worker": 2, "sample_batch_size": 9, "train_batch_size": 18,
            "sgd_minibatch_size": 9, "num_sgd_iter": 1, "model": {"custom_model": "masked"}})
        results.append(trainer.train())
    best = max(results, key=lambda r: r["episode_reward_mean"])
    print("CHECK", float(best["episode_reward_mean"]), best["episodes_this_iter"], best["config"]["num_sgd_iter"])
    env = creator({"items": 3})
    first = env.reset()
    print("CHECK", list(first), env.step(0)[1:3] == (0.625, False))

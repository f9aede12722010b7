"""Prints whether each algorithm trains a layer that two policies share. Run on old Ray."""

import json

import gym
import numpy as np
import ray
import tensorflow as tf
from ray.rllib.agents.registry import get_agent_class
from ray.rllib.env.multi_agent_env import MultiAgentEnv
from ray.rllib.models import Model, ModelCatalog
from ray.tune.registry import register_env

SPACES = gym.spaces.Box(-1, 1, (4,)), gym.spaces.Discrete(2)
SETTINGS = {
    "PPO": {"sgd_minibatch_size": 10, "num_sgd_iter": 1, "vf_share_layers": True},
    "PG": {},
    "A2C": {"min_iter_time_s": 0},
    "DQN": {"learning_starts": 10, "timesteps_per_iteration": 60, "min_iter_time_s": 0},
}


class Pair(MultiAgentEnv):
    def reset(self):
        self.steps = 0
        return {agent: SPACES[0].sample() for agent in "ab"}

    def step(self, actions):
        self.steps += 1
        seen = {agent: SPACES[0].sample() for agent in "ab"}
        return seen, {a: float(actions[a]) for a in "ab"}, {"__all__": self.steps == 10}, {}


class Net(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        with tf.variable_scope(tf.VariableScope(tf.AUTO_REUSE, "team"), reuse=tf.AUTO_REUSE):
            x = tf.layers.dense(input_dict["obs"], 4, tf.tanh, name="eyes")
        return tf.layers.dense(x, num_outputs, name="own"), x


def is_trained(algorithm):
    policies = {name: (None, *SPACES, {}) for name in "ab"}
    config = dict(SETTINGS[algorithm], num_workers=0, sample_batch_size=20, train_batch_size=20)
    config.update(multiagent={"policies": policies, "policy_mapping_fn": str})
    trainer = get_agent_class(algorithm)(dict(config, model={"custom_model": "net"}), "pair")
    session = trainer.get_policy("a")._sess
    variables = session.graph.get_collection("trainable_variables")
    before = session.run(variables)
    trainer.train()
    pairs = zip(variables, before, session.run(variables))  # noqa: B905 (Python 3.7)
    moved = [variable.name for variable, old, new in pairs if not np.array_equal(old, new)]
    assert any("/own/" in name for name in moved), moved
    return "team/eyes/kernel:0" in moved


ray.cluster_resources = lambda: {"CPU": 2}
register_env("pair", lambda _: Pair())
ModelCatalog.register_custom_model("net", Net)
print(json.dumps({algorithm: is_trained(algorithm) for algorithm in SETTINGS}))

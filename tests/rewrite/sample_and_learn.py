"""Lets today's PPO sample and learn with migrated classes: sample_and_learn.py FOLDER CASES_JSON

It runs a bare worker, so Ray itself is never started.
"""

import json
import os
import sys

os.environ.update(TF_USE_LEGACY_KERAS="1", RAY_ENABLE_AUTO_CONNECT="0")
os.environ["RLLIB_TEST_NO_TORCH_IMPORT"] = "1"

import pkgutil
import traceback

import gymnasium as gym
import numpy as np
import tensorflow as tf
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.algorithms.ppo.ppo_tf_policy import PPOTF1Policy, PPOTF2Policy
from ray.rllib.evaluation.rollout_worker import RolloutWorker

ACTIONS = {
    "Discrete": gym.spaces.Discrete(3),
    "Tuple": gym.spaces.Tuple([gym.spaces.Discrete(3), gym.spaces.Box(-1, 1, (2,))]),
}


class Noise(gym.Env):
    observation_space = gym.spaces.Box(-1, 1, (4,))

    def __init__(self, action):
        self.action_space = ACTIONS[action]

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return self.observation_space.sample(), {}

    def step(self, action):
        self.steps += 1
        return self.observation_space.sample(), 1.0, self.steps == 3, False, {}


def learn(framework, model_class, action, model, in_parts=False):
    config = PPOConfig().framework(framework, eager_tracing=False)
    config.api_stack(enable_rl_module_and_learner=False, enable_env_runner_and_connector_v2=False)
    config.env_runners(num_env_runners=0, rollout_fragment_length=6)
    config.training(model={**model, "custom_model": pkgutil.resolve_name(model_class)})
    config.experimental(_disable_action_flattening=in_parts)
    config.simple_optimizer = True
    policy_class = PPOTF1Policy if framework == "tf" else PPOTF2Policy
    worker = RolloutWorker(
        env_creator=lambda _: Noise(action), default_policy_class=policy_class, config=config
    )
    results = worker.learn_on_batch(worker.sample())["default_policy"]
    assert np.isfinite(results["learner_stats"]["total_loss"])


sys.path.insert(0, sys.argv[1])
tf.compat.v1.enable_eager_execution()
failures = {}
for case in json.loads(sys.argv[2]):
    try:
        learn(*case)
    except Exception:
        failures[str(case)] = traceback.format_exc()[-1500:]
print(json.dumps(failures))

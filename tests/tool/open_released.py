"""Builds an algorithm from each folder that release 0.1.0 converted, and acts with it."""

import sys
from pathlib import Path

import gymnasium
import numpy as np
import tensorflow  # noqa: F401  (before RLlib, which would otherwise switch eager mode off)
import torch
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.policy.sample_batch import SampleBatch

from rnn_migrate import Converted

RELEASED, ANSWERS = Path(sys.argv[1]), np.load(sys.argv[2])  # those of real Ray 0.7.7
STEP = {key: ANSWERS[key][:1] for key in ("obs", "prev_actions", "prev_rewards")}
STATE = [ANSWERS[f"state_in_{index}"][:1] for index in range(2)]


class Still(gymnasium.Env):
    def __init__(self, config=None):
        self.observation_space = gymnasium.spaces.Box(-1, 1, (6,))
        self.action_space = gymnasium.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        return np.zeros(6, np.float32), {}

    def step(self, action):
        return np.zeros(6, np.float32), 0.0, True, False, {}


def logits_of(algorithm, target):
    if target == "rlmodule":
        batch = {key: torch.tensor(rows)[None] for key, rows in STEP.items()}
        batch["state_in"] = {str(index): torch.tensor(part) for index, part in enumerate(STATE)}
        return algorithm.get_module().forward_inference(batch)["action_dist_inputs"][0].detach()
    batch = SampleBatch(STEP, state_in_0=STATE[0], state_in_1=STATE[1], seq_lens=np.ones(1, "i"))
    return algorithm.get_policy().compute_actions_from_input_dict(batch)[2]["action_dist_inputs"]


sys.path.insert(0, str(RELEASED / "new"))
for target in ("tf", "torch", "rlmodule"):
    config = PPOConfig().environment(Still).env_runners(num_env_runners=0)
    algorithm = Converted(RELEASED / f"converted-{target}").build(config)
    np.testing.assert_allclose(logits_of(algorithm, target), ANSWERS["logits"][:1], atol=1e-5)
    assert algorithm.config.minibatch_size == 64
    algorithm.stop()

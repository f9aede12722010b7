"""Trains on Ray 1.13, from an experiment file. The agent must repeat what it saw two steps ago."""
import tempfile
from pathlib import Path

import gym
import numpy as np
import torch
import yaml
from ray import tune
from ray.rllib.models import ModelCatalog
from ray.rllib.models.torch.torch_modelv2 import TorchModelV2
from ray.rllib.policy.view_requirement import ViewRequirement
from torch import nn


class Echo(gym.Env):
    observation_space = gym.spaces.Discrete(3)
    action_space = gym.spaces.Discrete(2)

    def reset(self):
        self.cue, self.steps = np.random.randint(2), 0
        return self.cue

    def step(self, action):
        self.steps += 1
        done = self.steps == 3
        return 2, float(done and action == self.cue), done, {}


class Frames(TorchModelV2, nn.Module):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, frames=1):
        nn.Module.__init__(self)
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        self.heads = nn.Linear(frames * obs_space.shape[0], num_outputs + 2)
        self.view_requirements["frames"] = ViewRequirement("obs", obs_space, shift=f"{1 - frames}:0")

    def forward(self, input_dict, state, seq_lens):
        self.out = self.heads(input_dict["frames"].flatten(1).float())
        return self.out[:, 2:], state

    def value_function(self):
        return self.out[:, 0]

    def custom_loss(self, policy_loss, loss_inputs):
        self.error = (self.out[:, 1] - loss_inputs["new_obs"][:, 2]).square().mean()
        return [loss + self.error for loss in policy_loss]

    def metrics(self):
        return {"error": self.error.item()}


ModelCatalog.register_custom_model("frames", Frames)
tune.register_env("echo", lambda config: Echo())
experiments = yaml.safe_load(Path(__file__).with_name("experiment.yaml").read_text())
(trial,) = tune.run_experiments(experiments, verbose=0)
print("score", trial.last_result["episode_reward_mean"])

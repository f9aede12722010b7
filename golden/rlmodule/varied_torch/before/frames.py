"""Frame stacking through the trajectory view API."""
import torch
from ray.rllib.models.torch.torch_modelv2 import TorchModelV2
from ray.rllib.policy.view_requirement import ViewRequirement
from torch import nn


class Frames(TorchModelV2, nn.Module):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, frames=3):
        nn.Module.__init__(self)
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        self.body = nn.Linear(frames * (obs_space.shape[0] + action_space.n + 1), num_outputs + 1)
        self.view_requirements["last_obs"] = ViewRequirement(
            data_col="obs", shift="-{}:0".format(frames - 1), space=obs_space
        )
        self.view_requirements["last_rewards"] = ViewRequirement("rewards", shift=f"-{frames}:-1")
        self.view_requirements["last_actions"] = ViewRequirement(
            "actions", shift=f"-{frames}:-1", space=self.action_space
        )

    def forward(self, input_dict, states, seq_lens):
        actions = nn.functional.one_hot(input_dict["last_actions"].long(), self.action_space.n)
        parts = input_dict["last_obs"], actions, input_dict["last_rewards"]
        self.out = self.body(torch.cat([part.flatten(1).float() for part in parts], 1))
        return self.out[:, 1:], []

    def value_function(self):
        return self.out[:, 0]

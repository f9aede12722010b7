"""Batch norm and dropout, switched by `is_training`."""
from ray.rllib.models.torch.torch_modelv2 import TorchModelV2
from torch import nn


class Normed(TorchModelV2, nn.Module):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        TorchModelV2.__init__(self, obs_space, action_space, num_outputs, model_config, name)
        nn.Module.__init__(self)
        self.body = nn.Sequential(nn.Linear(obs_space.shape[0], 8), nn.BatchNorm1d(8), nn.Dropout(0.2))
        self.pi, self.vf = nn.Linear(8, num_outputs), nn.Linear(8, 1)

    def forward(self, input_dict, state, seq_lens):
        self.body.train(mode=bool(input_dict.get("is_training", False)))
        self.hidden = self.body(input_dict["obs"])
        return self.pi(self.hidden), []

    def value_function(self):
        return self.vf(self.hidden).squeeze(-1)

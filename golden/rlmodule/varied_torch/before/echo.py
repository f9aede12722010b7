"""The value is read from ModelV2's last output."""
from ray.rllib.models.torch.torch_modelv2 import TorchModelV2
from torch import nn


class Echo(TorchModelV2, nn.Module):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        TorchModelV2.__init__(self, obs_space, action_space, num_outputs, model_config, name)
        nn.Module.__init__(self)
        self.pi, self.v = nn.Linear(obs_space.shape[0], num_outputs), nn.Linear(num_outputs, 1)

    def forward(self, input_dict, state, seq_lens):
        return self.pi(input_dict["obs"]), state

    def value_function(self):
        return self.v(self.last_output()).squeeze(1)

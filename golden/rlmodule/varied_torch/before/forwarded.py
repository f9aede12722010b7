"""Calls the `forward` of RLlib's network, and leaves `vf_share_layers` unset."""
import torch
from ray.rllib.models.torch.torch_modelv2 import TorchModelV2
from torch import nn
from ray.rllib.models.torch.fcnet import FullyConnectedNetwork as TorchFC


class Forwarded(TorchModelV2, nn.Module):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        TorchModelV2.__init__(self, obs_space, action_space, num_outputs, model_config, name)
        nn.Module.__init__(self)
        self.torch_sub_model = TorchFC(obs_space, action_space, num_outputs, model_config, name)

    def forward(self, input_dict, state, seq_lens):
        input_dict["obs"] = input_dict["obs"].float()
        fc_out, _ = self.torch_sub_model.forward(input_dict, state, seq_lens)
        return fc_out, []

    def value_function(self):
        return torch.reshape(self.torch_sub_model.value_function(), [-1])

"""A feed-forward trunk for `use_lstm`."""
from ray.rllib.models.torch.torch_modelv2 import TorchModelV2
from torch import nn


class Trunk(TorchModelV2, nn.Module):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, width=16):
        TorchModelV2.__init__(self, obs_space, action_space, num_outputs, model_config, name)
        nn.Module.__init__(self)
        self.num_outputs = width
        self.net = nn.Sequential(nn.Linear(obs_space.shape[0], width), nn.LayerNorm(width), nn.ELU())

    def forward(self, input_dict, state, seq_lens):
        return self.net(input_dict["obs"].float()), state

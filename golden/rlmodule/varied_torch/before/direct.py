"""With `nn.Module` first, `forward` gets its Dict observations flat."""
from ray.rllib.models.torch.torch_modelv2 import TorchModelV2
from torch import nn


class Direct(nn.Module, TorchModelV2):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        nn.Module.__init__(self)
        TorchModelV2.__init__(self, obs_space, action_space, num_outputs, model_config, name)
        self.body = nn.Sequential(nn.Linear(obs_space.shape[0], 8), nn.Tanh())
        self.pi, self.v = nn.Linear(8, num_outputs), nn.Linear(8, 1)

    def forward(self, input_dict, state, seq_lens):
        self.z = self.body(input_dict["obs"].float())
        return self.pi(self.z), state

    def value_function(self):
        return self.v(self.z).squeeze(-1)

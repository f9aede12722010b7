"""A mask around another model of the project."""
import torch
from ray.rllib.models.torch.recurrent_net import RecurrentNetwork
from ray.rllib.models.torch.torch_modelv2 import TorchModelV2
from torch import nn


class Core(RecurrentNetwork, nn.Module):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, units=4):
        nn.Module.__init__(self)
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        self.rnn = nn.RNN(obs_space.shape[0], units, batch_first=True)
        self.heads = nn.Linear(units, num_outputs + 1)

    def get_initial_state(self):
        return [torch.zeros(self.rnn.hidden_size)]

    def forward_rnn(self, inputs, state, seq_lens):
        steps, h = self.rnn(inputs, state[0][None])
        self.out = self.heads(steps)
        return self.out[..., 1:], [h[0]]

    def value_function(self):
        return self.out[..., 0].reshape(-1)


class Wrapped(TorchModelV2, nn.Module):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        TorchModelV2.__init__(self, obs_space, action_space, num_outputs, model_config, name)
        nn.Module.__init__(self)
        seen = obs_space.original_space["seen"]
        self.core = Core(seen, action_space, num_outputs, model_config, "core", units=6)

    def get_initial_state(self):
        return self.core.get_initial_state()

    def forward(self, input_dict, state, seq_lens):
        logits, state = self.core({"obs": input_dict["obs"]["seen"]}, state, seq_lens)
        return logits.masked_fill(input_dict["obs"]["mask"] == 0, -1e9), state

    def value_function(self):
        return self.core.value_function()

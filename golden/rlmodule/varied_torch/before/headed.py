"""A mixin with a constructor and the value function."""
import torch
from ray.rllib.models.torch.recurrent_net import RecurrentNetwork
from torch import nn


class Heads:
    """Shared by this project's models."""

    def __init__(self, width, num_outputs):
        self.pi, self.v = nn.Linear(width, num_outputs), nn.Linear(width, 1)

    def heads(self, z):
        self._value = self.v(z).reshape(-1)
        return self.pi(z)

    def value_function(self):
        return self._value


class Headed(Heads, RecurrentNetwork, nn.Module):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        nn.Module.__init__(self)
        RecurrentNetwork.__init__(self, obs_space, action_space, num_outputs, model_config, name)
        Heads.__init__(self, 6, num_outputs)
        self.gru = nn.GRU(obs_space.shape[0], 6, batch_first=True)

    def forward_rnn(self, inputs, state, seq_lens):
        z, h = self.gru(inputs, state[0][None])
        return self.heads(z), [h[0]]

    def get_initial_state(self):
        return [torch.zeros(6)]

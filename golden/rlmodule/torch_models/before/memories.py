"""A base class that leaves the memory to its subclasses."""
import torch
from ray.rllib.models.torch.recurrent_net import RecurrentNetwork
from torch import nn


class Memory(RecurrentNetwork, nn.Module):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, units=6):
        nn.Module.__init__(self)
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        self.units = units
        self.core = self.make_core(obs_space.shape[0], not self.time_major)
        self.actor = nn.Linear(units, num_outputs)
        self.critic = nn.Linear(units, 1)

    def make_core(self, width, batch_first):
        raise NotImplementedError

    def get_initial_state(self):
        return [torch.zeros(self.units)]

    def forward_rnn(self, inputs, state, seq_lens):
        self.features, h = self.core(inputs, state[0][None])
        return self.actor(self.features), [h[0]]

    def value_function(self):
        return self.critic(self.features).reshape(-1)


class Gated(Memory):
    def make_core(self, width, batch_first):
        return nn.GRU(width, self.units, batch_first=batch_first)


class Counting(Gated):
    """Also knows how many times it has been called."""

    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        super().__init__(obs_space, action_space, num_outputs, model_config, name, units=4)
        self.drift = nn.Parameter(torch.ones(num_outputs))

    def get_initial_state(self):
        return super().get_initial_state() + [torch.ones(1)]

    def forward_rnn(self, inputs, state, seq_lens):
        logits, memory = super().forward_rnn(inputs, state[:1], seq_lens)
        steps = state[1][:, None] + torch.arange(inputs.shape[1])[:, None]
        return logits + self.drift * steps / 10, memory + [state[1] + inputs.shape[1]]

"""Time-major, with a cell that is stepped by hand."""
import torch
from ray.rllib.models.torch.misc import SlimFC
from ray.rllib.models.torch.recurrent_net import RecurrentNetwork
from torch import nn


class ByStep(RecurrentNetwork, nn.Module):
    def __init__(self, *args, **kwargs):
        nn.Module.__init__(self)
        RecurrentNetwork.__init__(self, *args)
        self.cell = nn.GRUCell(self.obs_space.shape[0], kwargs.get("units", 7))
        self.start = nn.Parameter(torch.zeros(self.cell.hidden_size))
        self.head = SlimFC(self.cell.hidden_size, self.num_outputs + 1)

    def get_initial_state(self):
        return [self.start.detach()]

    def forward_rnn(self, inputs, state, seq_lens):
        h, steps = state[0], []
        for x in inputs.unbind(0 if self.is_time_major() else 1):
            h = self.cell(x, h)
            steps.append(h + self.start)
        self.out = self.head(torch.stack(steps, 0 if self.time_major else 1))
        return self.out[..., 1:], [h]

    def value_function(self):
        return self.out[..., 0].reshape(-1)

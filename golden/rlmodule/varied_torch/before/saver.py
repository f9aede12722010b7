"""A method whose name an RLModule has too."""
import torch
from ray.rllib.models.torch.recurrent_net import RecurrentNetwork
from torch import nn


class Core(nn.Module):
    def __init__(self, width, size):
        super().__init__()
        self.gru = nn.GRU(width, size, batch_first=True)

    def forward(self, x, h):
        z, h = self.gru(x, h[None])
        return z, h[0]

    def get_initial_state(self):
        return [torch.zeros(self.gru.hidden_size)]


class Saver(RecurrentNetwork, nn.Module):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, pretrained=None, freeze=False):
        nn.Module.__init__(self)
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        self.core = Core(obs_space.shape[0], 6)
        self.pi, self.v = nn.Linear(6, num_outputs), nn.Linear(6, 1)
        if pretrained:
            self.load_state_dict(torch.load(pretrained))
        if freeze:
            self.core.requires_grad_(False)

    def forward_rnn(self, inputs, state, seq_lens):
        self.z, h = self.core(inputs, *state)
        return self.pi(self.z), [h]

    def get_initial_state(self):
        return self.core.get_initial_state()

    def value_function(self):
        return self.v(self.get_state()).flatten()

    def get_state(self):
        return self.z

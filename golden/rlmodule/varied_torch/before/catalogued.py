"""An encoder that the catalog picks, under a GRU."""
import torch
from ray.rllib.models import MODEL_DEFAULTS, ModelCatalog
from ray.rllib.models.torch.recurrent_net import RecurrentNetwork
from torch import nn


class Catalogued(RecurrentNetwork, nn.Module):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        nn.Module.__init__(self)
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        config = {**MODEL_DEFAULTS, "conv_filters": [[4, [3, 3], 2], [5, [3, 3], 1]]}
        self.eyes = ModelCatalog.get_model_v2(obs_space, action_space, 7, config, "torch", "eyes")
        self.gru = nn.GRU(7, 5, batch_first=True)
        self.pi, self.vf = nn.Linear(5, num_outputs), nn.Linear(5, 1)

    def get_initial_state(self):
        return [torch.zeros(5)]

    def forward(self, input_dict, state, seq_lens):
        input_dict["obs_flat"], _ = self.eyes(input_dict, [], None)
        return super().forward(input_dict, state, seq_lens)

    def forward_rnn(self, inputs, state, seq_lens):
        self.z, h = self.gru(inputs, state[0][None])
        return self.pi(self.z), [h[0]]

    def value_function(self):
        return self.vf(self.z).reshape(-1)

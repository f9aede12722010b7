"""A GRU that also sees its last reward."""
import torch
from ray.rllib.models.torch.recurrent_net import RecurrentNetwork
from torch import nn


class Keeper(RecurrentNetwork, nn.Module):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, units=64):
        nn.Module.__init__(self)
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        self.core = nn.GRU(obs_space.shape[0] + 1, units, batch_first=True)
        self.actor = nn.Linear(units, num_outputs)
        self.critic = nn.Linear(units, 1)

    def get_initial_state(self):
        return [torch.zeros(self.core.hidden_size)]

    def forward(self, input_dict, state, seq_lens):
        parts = [input_dict["obs_flat"], input_dict["prev_rewards"].reshape(-1, 1)]
        input_dict["obs_flat"] = torch.cat(parts, 1)
        return super().forward(input_dict, state, seq_lens)

    def forward_rnn(self, inputs, state, seq_lens):
        self.features, h = self.core(inputs, state[0][None])
        return self.actor(self.features), [h[0]]

    def value_function(self):
        return self.critic(self.features).reshape(-1)

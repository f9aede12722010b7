"""A plain PyTorch network as a second base."""
import torch
from ray.rllib.models.torch.recurrent_net import RecurrentNetwork
from ray.rllib.policy.rnn_sequencing import add_time_dimension
from ray.rllib.policy.view_requirement import ViewRequirement
from torch import nn


class Body(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.gru = nn.GRU(width, 6, batch_first=True)


class Bodied(RecurrentNetwork, Body):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        Body.__init__(self, obs_space.shape[0] + 1)
        RecurrentNetwork.__init__(self, obs_space, action_space, num_outputs, model_config, name)
        self.pi, self.vf = nn.Linear(6, num_outputs), nn.Linear(6, 1)
        self.view_requirements.update(prev_rewards=ViewRequirement("rewards", shift=-1))

    def get_initial_state(self):
        return [torch.zeros(6)]

    def forward(self, input_dict, state, seq_lens):
        rows = torch.cat([input_dict["obs"], input_dict["prev_rewards"][:, None]], 1)
        steps = len(rows) // len(state[0])
        x = add_time_dimension(rows, max_seq_len=steps, framework="torch", time_major=self.time_major)
        self.z, h = self.gru(x, state[0][None])
        return self.pi(self.z).flatten(0, 1), [h[0]]

    def value_function(self):
        return self.vf(self.z).flatten()

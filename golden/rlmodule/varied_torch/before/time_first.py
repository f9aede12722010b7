"""Time-major, in a `forward` of its own."""
import torch
from ray.rllib.models.torch.torch_modelv2 import TorchModelV2
from torch import nn
from ray.rllib.policy.rnn_sequencing import add_time_dimension


class TimeFirst(TorchModelV2, nn.Module):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        TorchModelV2.__init__(self, obs_space, action_space, num_outputs, model_config, name)
        nn.Module.__init__(self)
        self.gru = nn.GRU(obs_space.shape[0], 6, batch_first=not self.is_time_major())
        self.pi, self.v = nn.Linear(6, num_outputs), nn.Linear(6, 1)

    def get_initial_state(self):
        return [torch.zeros(6)]

    def forward(self, input_dict, state, seq_lens):
        flat = input_dict["obs_flat"].float()
        x = add_time_dimension(flat, seq_lens=seq_lens, framework="torch", time_major=self.time_major)
        z, h = self.gru(x, state[0][None])
        self.z = (z.transpose(0, 1) if self.time_major else z).reshape(-1, 6)
        return self.pi(self.z), [h[0]]

    def value_function(self):
        return self.v(self.z)[:, 0]

"""A convolution, an LSTM and a mask, on a nested observation."""
import torch
from ray.rllib.models.torch.misc import SlimConv2d, SlimFC, same_padding
from ray.rllib.models.torch.torch_modelv2 import TorchModelV2
from ray.rllib.policy.rnn_sequencing import add_time_dimension
from ray.rllib.utils.torch_utils import FLOAT_MIN
from torch import nn


class Maze(TorchModelV2, nn.Module):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        nn.Module.__init__(self)
        height, width, channels = obs_space.original_space["view"].shape
        padding, size = same_padding((height, width), [3, 3], 2)
        self.conv = SlimConv2d(channels, 4, [3, 3], 2, padding, activation_fn="relu")
        self.goal = SlimFC(obs_space.original_space["task"][0].n, 3)
        self.rnn = nn.LSTM(int(4 * size[0] * size[1] + 5), 8, batch_first=True)
        self.logits, self.values = SlimFC(8, num_outputs), SlimFC(8, 1)

    def get_initial_state(self):
        return [self.values._model[0].weight.new(8).zero_()] * 2

    def forward(self, input_dict, state, seq_lens):
        obs = input_dict["obs"]
        seen = self.conv(obs["view"].float().permute(0, 3, 1, 2) / 255).flatten(1)
        rows = torch.cat([seen, self.goal(obs["task"][0]), obs["task"][1]], 1)
        steps = add_time_dimension(rows, seq_lens=seq_lens, framework="torch", time_major=False)
        out, (h, c) = self.rnn(steps, [s.unsqueeze(0) for s in state])
        self._features = out.reshape(-1, 8)
        mask = torch.clamp(torch.log(obs["legal"]), min=FLOAT_MIN)
        return self.logits(self._features) + mask, [h.squeeze(0), c.squeeze(0)]

    def value_function(self):
        return self.values(self._features).squeeze(1)

"""An image encoder, which `use_lstm` gives its memory."""
from ray.rllib.models.torch.misc import SlimConv2d, SlimFC
from ray.rllib.models.torch.torch_modelv2 import TorchModelV2
from torch import nn


class Eyes(TorchModelV2, nn.Module):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        TorchModelV2.__init__(self, obs_space, action_space, num_outputs, model_config, name)
        nn.Module.__init__(self)
        rows, columns, channels = obs_space.shape
        self.num_outputs = num_outputs or 8
        self.look = SlimConv2d(channels, 3, 3, 1, padding=(1, 1, 1, 1))
        self.sum_up = SlimFC(rows * columns * 3, self.num_outputs, activation_fn="tanh")
        self.worth = SlimFC(rows * columns * 3, 1)

    def forward(self, input_dict, state, seq_lens):
        # PyTorch wants the channels first.
        pixels = input_dict["obs"].permute(0, 3, 1, 2) / 255
        self.seen = self.look(pixels).flatten(1)
        return self.sum_up(self.seen), state

    def value_function(self):
        return self.worth(self.seen).squeeze(1)

"""An image encoder, which `use_lstm` gives its memory."""
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.rllib.models.torch.misc import SlimConv2d, SlimFC

from rlmodule_helpers import ForwardOnRows, build_layers
from rlmodule_networks import LSTMOnTop


class Eyes(ForwardOnRows, TorchRLModule, ValueFunctionAPI):
    def setup(self):
        build_layers(self)

    def setup_layers(self, obs_space, action_space, num_outputs, model_config, name):
        self.obs_space, self.num_outputs = obs_space, num_outputs
        rows, columns, channels = obs_space.shape
        self.num_outputs = num_outputs or 8
        self.look = SlimConv2d(channels, 3, 3, 1, padding=(1, 1, 1, 1))
        self.sum_up = SlimFC(rows * columns * 3, self.num_outputs, activation_fn="tanh")
        self.worth = SlimFC(rows * columns * 3, 1)

    def forward_rows(self, input_dict, state, seq_lens):
        # PyTorch wants the channels first.
        pixels = input_dict["obs"].permute(0, 3, 1, 2) / 255
        self.seen = self.look(pixels).flatten(1)
        return self.sum_up(self.seen), state

    def value_function(self):
        return self.worth(self.seen).squeeze(1)


class EyesLSTM(LSTMOnTop, Eyes):
    """Eyes as it ran under `use_lstm`."""

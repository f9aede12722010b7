from ray.rllib.models.torch.torch_modelv2 import TorchModelV2
from torch import nn


class Stash(TorchModelV2, nn.Module):
    """The critic runs only when it is asked."""

    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        TorchModelV2.__init__(self, obs_space, action_space, num_outputs, model_config, name)
        nn.Module.__init__(self)
        self.pi = nn.Linear(4, num_outputs)
        self.v = nn.Linear(5, 1)
        self._last_batch = None

    def forward(self, input_dict, state, seq_lens):
        self._last_batch = input_dict
        return self.pi(input_dict["obs"]["own"]), []

    def value_function(self):
        assert self._last_batch is not None, "call forward first"
        return self.v(self._last_batch["obs"]["world"])[:, 0]

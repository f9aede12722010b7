"""Chooses among the legal moves, with RLlib's own network inside."""
import torch
from ray.rllib.models.modelv2 import ModelV2
from ray.rllib.models.torch.fcnet import FullyConnectedNetwork as TorchFC
from ray.rllib.models.torch.torch_modelv2 import TorchModelV2
from ray.rllib.utils.annotations import override
from ray.rllib.utils.torch_ops import FLOAT_MIN
from torch import nn


class Masked(TorchModelV2, nn.Module):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        TorchModelV2.__init__(self, obs_space, action_space, num_outputs, model_config, name)
        nn.Module.__init__(self)
        parts = obs_space.original_space
        self.inner = TorchFC(parts["board"], action_space, num_outputs, model_config, name + "_in")
        self.turn = nn.Linear(parts["turn"].n, num_outputs)
        self.config = kwargs

    @override(ModelV2)
    def forward(self, input_dict, state, seq_lens):
        obs = input_dict["obs"]
        logits, _ = self.inner({"obs": obs["board"]})
        logits = logits + self.turn(obs["turn"])
        if self.config.get("unmasked"):
            return logits, state
        return (
            logits + torch.clamp(torch.log(obs["legal"]), min=FLOAT_MIN),
            state,
        )

    @override(ModelV2)
    def value_function(self):
        return self.inner.value_function()

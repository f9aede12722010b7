"""Chooses among the legal moves, with RLlib's own network inside."""
import torch
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.rllib.utils.annotations import override
from ray.rllib.utils.torch_utils import FLOAT_MIN
from torch import nn

from rlmodule_helpers import acting_values, nested_inputs, prepare_module, row_outputs
from rlmodule_networks import NETWORK_DEFAULTS, FullyConnectedNetwork as TorchFC


class Masked(TorchRLModule, ValueFunctionAPI):
    def setup(self):
        obs_space, num_outputs = prepare_module(self, **NETWORK_DEFAULTS)
        action_space, model_config, name = self.action_space, self.model_config, "default_model"
        kwargs = dict(self.model_config["custom_model_config"])
        parts = obs_space.original_space
        self.inner = TorchFC(parts["board"], action_space, num_outputs, model_config, name + "_in")
        self.turn = nn.Linear(parts["turn"].n, num_outputs)
        self.own_config = kwargs

    @override(TorchRLModule)
    def _forward(self, batch, **kwargs):
        input_dict, state, _ = nested_inputs(self, batch)
        obs = input_dict["obs"]
        logits, _ = self.inner({"obs": obs["board"]})
        logits = logits + self.turn(obs["turn"])
        if self.own_config.get("unmasked"):
            return row_outputs(self, batch, logits, state)
        return row_outputs(
            self,
            batch,
            logits + torch.clamp(torch.log(obs["legal"]), min=FLOAT_MIN),
            state,
        )

    def value_function(self):
        return self.inner.value_function()

    def compute_values(self, batch, embeddings=None):
        return acting_values(self, batch) if embeddings is None else embeddings

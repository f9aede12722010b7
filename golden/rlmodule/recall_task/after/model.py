"""A GRU that also sees its last reward."""
import torch
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.torch import TorchRLModule
from torch import nn

from rlmodule_helpers import (
    acting_values,
    forward_in_time,
    prepare_module,
    row_inputs,
    row_outputs,
)


class Keeper(TorchRLModule, ValueFunctionAPI):
    def setup(self):
        obs_space, num_outputs = prepare_module(self)
        units = self.model_config["custom_model_config"].get("units", 64)
        self.num_outputs = num_outputs
        self.core = nn.GRU(obs_space.shape[0] + 1, units, batch_first=True)
        self.actor = nn.Linear(units, num_outputs)
        self.critic = nn.Linear(units, 1)

    def get_initial_state(self):
        return {"0": torch.zeros(self.core.hidden_size)}

    def _forward(self, batch, **kwargs):
        input_dict, state, seq_lens = row_inputs(self, batch)
        parts = [input_dict["obs_flat"], input_dict["prev_rewards"].reshape(-1, 1)]
        input_dict["obs_flat"] = torch.cat(parts, 1)
        return row_outputs(self, batch, *forward_in_time(self, input_dict, state, seq_lens))

    def forward_rnn(self, inputs, state, seq_lens):
        self.features, h = self.core(inputs, state[0][None])
        return self.actor(self.features), [h[0]]

    def value_function(self):
        return self.critic(self.features).reshape(-1)

    def compute_values(self, batch, embeddings=None):
        return acting_values(self, batch) if embeddings is None else embeddings

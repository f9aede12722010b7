"""A base class that leaves the memory to its subclasses."""
import torch
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.torch import TorchRLModule
from torch import nn

from rlmodule_helpers import (
    acting_values,
    build_layers,
    row_outputs,
    sequence_inputs,
    state_dict_of,
    state_list,
)


class Memory(TorchRLModule, ValueFunctionAPI):
    def setup(self):
        build_layers(self)

    def setup_layers(self, obs_space, action_space, num_outputs, model_config, name, units=6):
        self.time_major = self.model_config.get("_time_major", False)
        self.units = units
        self.core = self.make_core(obs_space.shape[0], not self.time_major)
        self.actor = nn.Linear(units, num_outputs)
        self.critic = nn.Linear(units, 1)

    def make_core(self, width, batch_first):
        raise NotImplementedError

    def get_initial_state(self):
        return {"0": torch.zeros(self.units)}

    def forward_rnn(self, inputs, state, seq_lens):
        self.features, h = self.core(inputs, state[0][None])
        return self.actor(self.features), [h[0]]

    def value_function(self):
        return self.critic(self.features).reshape(-1)

    def _forward(self, batch, **kwargs):
        logits, state = self.forward_rnn(*sequence_inputs(self, batch))
        return row_outputs(self, batch, logits, state)

    def compute_values(self, batch, embeddings=None):
        return acting_values(self, batch) if embeddings is None else embeddings


class Gated(Memory):
    def make_core(self, width, batch_first):
        return nn.GRU(width, self.units, batch_first=batch_first)


class Counting(Gated):
    """Also knows how many times it has been called."""

    def setup_layers(self, obs_space, action_space, num_outputs, model_config, name):
        super().setup_layers(obs_space, action_space, num_outputs, model_config, name, units=4)
        self.drift = nn.Parameter(torch.ones(num_outputs))

    def get_initial_state(self):
        return state_dict_of(state_list(super().get_initial_state()) + [torch.ones(1)])

    def forward_rnn(self, inputs, state, seq_lens):
        logits, memory = super().forward_rnn(inputs, state[:1], seq_lens)
        steps = state[1][:, None] + torch.arange(inputs.shape[1])[:, None]
        return logits + self.drift * steps / 10, memory + [state[1] + inputs.shape[1]]

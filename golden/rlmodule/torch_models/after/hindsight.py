"""Remembers what it last did, and what that earned."""
import numpy as np
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.rllib.policy.rnn_sequencing import add_time_dimension
from ray.rllib.policy.sample_batch import SampleBatch
from ray.rllib.utils.framework import try_import_torch

from rlmodule_helpers import (
    acting_values,
    forward_in_time,
    prepare_module,
    row_inputs,
    row_outputs,
    state_dict_of,
)

torch, nn = try_import_torch()


class Hindsight(TorchRLModule, ValueFunctionAPI):
    def setup(self):
        obs_space, num_outputs = prepare_module(self, lstm_cell_size=256)
        self.obs_space, self.num_outputs = obs_space, num_outputs
        self.units = self.model_config["lstm_cell_size"]
        width = self.obs_space.shape[0] + self.action_space.n + 1
        self.core = nn.GRU(int(width), self.units, batch_first=True)
        self.pi, self.vf = nn.Linear(self.units, self.num_outputs), nn.Linear(self.units, 1)

    def get_initial_state(self):
        state = [np.full(self.units, 0.5, np.float32)]
        return state_dict_of(state)

    def _with_last_step(self, step):
        action = nn.functional.one_hot(step[SampleBatch.PREV_ACTIONS].long(), self.action_space.n)
        return torch.cat([step["obs_flat"], action, step["prev_rewards"][:, None]], 1)

    def _forward(self, batch, **kwargs):
        input_dict, state, seq_lens = row_inputs(self, batch)
        input_dict["obs_flat"] = self._with_last_step(input_dict)
        return row_outputs(self, batch, *forward_in_time(self, input_dict, state, seq_lens))

    def forward_rnn(self, inputs, state, seq_lens):
        self.features, h = self.core(inputs, state[0][None])
        return self.pi(self.features), [h[0]]

    def value_function(self):
        return self.vf(self.features).reshape(-1)

    def compute_values(self, batch, embeddings=None):
        return acting_values(self, batch) if embeddings is None else embeddings


class Packed(TorchRLModule, ValueFunctionAPI):
    """Keeps the padding from its LSTM."""

    def setup(self):
        obs_space, num_outputs = prepare_module(self)
        self.noise = nn.Dropout(0.0)
        self.core = nn.LSTM(obs_space.shape[0], 5, num_layers=2, batch_first=True)
        self.heads = nn.Linear(5, num_outputs + 1)

    def get_initial_state(self):
        return state_dict_of([torch.zeros(2, 5) for _ in "hc"])

    def _forward(self, batch, **kwargs):
        input_dict, state, seq_lens = row_inputs(self, batch)
        rows = self.noise(input_dict["obs_flat"].float())
        steps = add_time_dimension(rows, seq_lens=seq_lens, framework="torch")
        packed = nn.utils.rnn.pack_padded_sequence(steps, seq_lens.cpu(), True, False)
        packed, state = self.core(packed, [part.transpose(0, 1).contiguous() for part in state])
        out, _ = nn.utils.rnn.pad_packed_sequence(packed, True, total_length=steps.shape[1])
        self.both = self.heads(out).flatten(0, 1)
        return row_outputs(self, batch, self.both[:, 1:], [part.transpose(0, 1) for part in state])

    def value_function(self):
        return self.both[:, 0]

    def compute_values(self, batch, embeddings=None):
        return acting_values(self, batch) if embeddings is None else embeddings

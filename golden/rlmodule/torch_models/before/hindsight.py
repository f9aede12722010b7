"""Remembers what it last did, and what that earned."""
import numpy as np
from ray.rllib.models.torch.recurrent_net import RecurrentNetwork
from ray.rllib.models.torch.torch_modelv2 import TorchModelV2
from ray.rllib.policy.rnn_sequencing import add_time_dimension
from ray.rllib.policy.sample_batch import SampleBatch
from ray.rllib.policy.view_requirement import ViewRequirement
from ray.rllib.utils.framework import try_import_torch

torch, nn = try_import_torch()


class Hindsight(RecurrentNetwork, nn.Module):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        nn.Module.__init__(self)
        self.units = self.model_config["lstm_cell_size"]
        width = self.obs_space.shape[0] + self.action_space.n + 1
        self.core = nn.GRU(width, self.units, batch_first=True)
        self.pi, self.vf = nn.Linear(self.units, self.num_outputs), nn.Linear(self.units, 1)
        self.view_requirements[SampleBatch.PREV_ACTIONS] = ViewRequirement(
            SampleBatch.ACTIONS, space=self.action_space, shift=-1
        )
        self.view_requirements["prev_rewards"] = ViewRequirement("rewards", shift=-1)

    def get_initial_state(self):
        state = [np.full(self.units, 0.5, np.float32)]
        return state

    def _with_last_step(self, step):
        action = nn.functional.one_hot(step[SampleBatch.PREV_ACTIONS].long(), self.action_space.n)
        return torch.cat([step["obs_flat"], action, step["prev_rewards"][:, None]], 1)

    def forward(self, input_dict, state, seq_lens):
        input_dict["obs_flat"] = self._with_last_step(input_dict)
        return super().forward(input_dict, state, seq_lens)

    def forward_rnn(self, inputs, state, seq_lens):
        self.features, h = self.core(inputs, state[0][None])
        return self.pi(self.features), [h[0]]

    def value_function(self):
        return self.vf(self.features).reshape(-1)


class Packed(TorchModelV2, nn.Module):
    """Keeps the padding from its LSTM."""

    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        TorchModelV2.__init__(self, obs_space, action_space, num_outputs, model_config, name)
        nn.Module.__init__(self)
        self.noise = nn.Dropout(0.0)
        self.core = nn.LSTM(obs_space.shape[0], 5, num_layers=2, batch_first=True)
        self.heads = nn.Linear(5, num_outputs + 1)

    def get_initial_state(self):
        return [torch.zeros(2, 5) for _ in "hc"]

    def forward(self, input_dict, state, seq_lens):
        rows = self.noise(input_dict["obs_flat"].float())
        max_seq_len = rows.shape[0] // seq_lens.shape[0]
        steps = add_time_dimension(rows, max_seq_len=max_seq_len, framework="torch")
        packed = nn.utils.rnn.pack_padded_sequence(steps, seq_lens.cpu(), True, False)
        packed, state = self.core(packed, [part.transpose(0, 1).contiguous() for part in state])
        out, _ = nn.utils.rnn.pad_packed_sequence(packed, True, total_length=steps.shape[1])
        self.both = self.heads(out).flatten(0, 1)
        return self.both[:, 1:], [part.transpose(0, 1) for part in state]

    def value_function(self):
        return self.both[:, 0]

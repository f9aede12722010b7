"""MemoryPolicy as a PyTorch model.

Its sizes and branches are specific to the scenario below. For other spaces or options,
edit it or export it again.
"""

# Ray: 0.7.7
# Observation: Box(-1, 1, (6,))
# Action: Discrete(3)
# Options: {"lstm_cell_size": 8, "state_shape": [8, 8], "vf_share_layers": true}

import torch
from ray.rllib.models.torch.recurrent_net import RecurrentNetwork
from ray.rllib.policy.view_requirement import ViewRequirement
from torch import nn


@torch.no_grad()
def normc_(weight, std, dim=1):
    """Fills `weight` with random vectors of length `std`."""
    weight.normal_()
    weight *= std / weight.norm(dim=dim, keepdim=True)


def one_hot(indices, depth):
    """Unlike `F.one_hot`, gives zeros for an index that is out of range."""
    return (indices.unsqueeze(-1) == torch.arange(depth, device=indices.device)).float()


def run_lstm(lstm, inputs, h, c, lengths=None):
    """Returns the outputs, zero past each sequence's length, and h and c at that length."""
    state = (h.unsqueeze(0).contiguous(), c.unsqueeze(0).contiguous())
    if lengths is None:
        outputs, (h, c) = lstm(inputs, state)
        return outputs, h[0], c[0]
    steps = inputs.shape[1]
    # Packing refuses empty sequences, so they take one step whose results are dropped.
    packed = nn.utils.rnn.pack_padded_sequence(
        inputs, lengths.clamp(1, steps).cpu(), batch_first=True, enforce_sorted=False
    )
    outputs, (last_h, last_c) = lstm(packed, state)
    outputs, _ = nn.utils.rnn.pad_packed_sequence(outputs, batch_first=True, total_length=steps)
    ran = (lengths > 0).unsqueeze(1)
    return (
        outputs * ran.unsqueeze(2),
        torch.where(ran, last_h[0], h),
        torch.where(ran, last_c[0], c),
    )


class MemoryPolicy(RecurrentNetwork, nn.Module):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        nn.Module.__init__(self)
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        self.view_requirements["prev_actions"] = ViewRequirement("actions", action_space, shift=-1)
        self.view_requirements["prev_rewards"] = ViewRequirement("rewards", shift=-1)

        self.encoder = nn.Linear(6, 10)
        nn.init.xavier_uniform_(self.encoder.weight)
        nn.init.zeros_(self.encoder.bias)

        self.lstm = nn.LSTM(14, 8, batch_first=True)
        nn.init.xavier_uniform_(self.lstm.weight_ih_l0)
        nn.init.xavier_uniform_(self.lstm.weight_hh_l0)
        nn.init.zeros_(self.lstm.bias_ih_l0)
        nn.init.ones_(self.lstm.bias_ih_l0[8:16])
        # The original has one bias. Training the second would double its learning rate.
        nn.init.zeros_(self.lstm.bias_hh_l0).requires_grad_(False)

        self.value_function_layer = nn.Linear(8, 1)
        normc_(self.value_function_layer.weight, 1)
        nn.init.zeros_(self.value_function_layer.bias)

        self.pi = nn.Linear(8, 3)
        normc_(self.pi.weight, 0.01)
        nn.init.zeros_(self.pi.bias)

    def forward(self, input_dict, state, seq_lens):
        self._prev_actions = input_dict["prev_actions"]
        self._prev_rewards = input_dict["prev_rewards"]
        return super().forward(input_dict, state, seq_lens)

    def forward_rnn(self, inputs, state, seq_lens):
        batch_size = len(inputs)
        steps = inputs.shape[1]
        encoder = torch.tanh(self.encoder(inputs))
        encoded = one_hot(self._prev_actions.long().reshape(batch_size, steps), 3)
        prev_rewards = self._prev_rewards.float().reshape(batch_size, steps).unsqueeze(-1)
        joined = torch.cat([encoder, encoded, prev_rewards], -1)
        lstm, h, c = run_lstm(self.lstm, joined, state[1], state[0], seq_lens)
        self._values = self.value_function_layer(lstm).squeeze(-1)
        return self.pi(lstm), [c, h]

    def get_initial_state(self):
        return [torch.zeros(8), torch.zeros(8)]

    def value_function(self):
        return self._values.reshape(-1)

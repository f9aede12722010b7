"""Two LSTM layers over packed sequences, with a layer axis in the state."""
import numpy as np
import torch
import torch.nn as nn
from ray.rllib.models.modelv2 import ModelV2
from ray.rllib.models.preprocessors import get_preprocessor
from ray.rllib.models.torch.recurrent_net import RecurrentNetwork as TorchRNN
from ray.rllib.utils.annotations import override


class Stacked(TorchRNN, nn.Module):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, layers=2, **kw):
        nn.Module.__init__(self)
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        self.size = model_config["lstm_cell_size"]
        self.depth = layers
        width = get_preprocessor(obs_space)(obs_space).size
        self.lstm = nn.LSTM(width, self.size, layers, batch_first=True, dropout=0.1)
        self.pi = nn.Linear(self.size, num_outputs)
        self.vf = nn.Linear(self.size, 1)

    @override(ModelV2)
    def get_initial_state(self):
        return [np.zeros((self.depth, self.size), np.float32) for _ in range(2)]

    @override(TorchRNN)
    def forward_rnn(self, inputs, state, seq_lens):
        packed = nn.utils.rnn.pack_padded_sequence(
            inputs, seq_lens.cpu(), batch_first=True, enforce_sorted=False
        )
        out, state = self.lstm(packed, [s.transpose(0, 1).contiguous() for s in state])
        out, _ = nn.utils.rnn.pad_packed_sequence(out, True, total_length=inputs.shape[1])
        self._value = self.vf(out)
        return self.pi(out), [s.transpose(0, 1) for s in state]

    @override(ModelV2)
    def value_function(self):
        return self._value.flatten()

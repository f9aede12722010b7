"""A diamond: one branch adds memory, and the other a second head."""
from abc import ABC, abstractmethod

import torch
from ray.rllib.models.torch.torch_modelv2 import TorchModelV2
from torch import nn


class Predicts(TorchModelV2):
    def prediction(self):
        raise NotImplementedError


class Body(TorchModelV2, nn.Module, ABC):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name, **kwargs):
        TorchModelV2.__init__(self, obs_space, action_space, num_outputs, model_config, name)
        nn.Module.__init__(self)
        self.embed = nn.Linear(obs_space.shape[0], 6)
        self.pi, self.vf = nn.Linear(6, num_outputs), nn.Linear(6, 1)

    @abstractmethod
    def mix(self, rows, state, seq_lens): ...

    def forward(self, input_dict, state, seq_lens):
        self.z, state = self.mix(self.embed(input_dict["obs_flat"]), state, seq_lens)
        return self.pi(self.z), state

    def value_function(self):
        return self.vf(self.z)[:, 0]

    def priors(self, obs, state):
        logits, _ = self({"obs": obs}, state, torch.ones(len(obs), dtype=torch.long))
        return logits.softmax(-1)


class Remembers(Body):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.gru = nn.GRU(6, 6, batch_first=True)

    def get_initial_state(self):
        return super().get_initial_state() + [torch.zeros(6)]

    def mix(self, rows, state, seq_lens):
        steps, h = self.gru(rows.view(len(seq_lens), -1, 6), state[0][None])
        return steps.reshape(-1, 6), [h[0]]


class SecondHead(Body, Predicts):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.other = nn.Linear(6, self.num_outputs)

    def prediction(self):
        return self.other(self.z)


class Mixed(Remembers, SecondHead):
    pass

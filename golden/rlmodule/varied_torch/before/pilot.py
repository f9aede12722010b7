"""Continuous actions, with a critic that has a memory of its own."""
from typing import Dict, List, Tuple

import gym
import numpy as np
import torch
from ray.rllib.models.torch.misc import AppendBiasLayer, SlimFC
from ray.rllib.models.torch.recurrent_net import RecurrentNetwork
from ray.rllib.utils.typing import ModelConfigDict, TensorType


class Pilot(RecurrentNetwork, torch.nn.Module):
    def __init__(
        self,
        obs_space: gym.spaces.Space,
        action_space: gym.spaces.Space,
        num_outputs: int,
        model_config: ModelConfigDict,
        name: str,
    ) -> None:
        torch.nn.Module.__init__(self)
        super().__init__(obs_space, action_space, None, model_config, name)
        assert isinstance(action_space, gym.spaces.Box)
        self.num_outputs = num_outputs
        self.config = model_config["custom_model_config"]
        size, units = int(np.product(obs_space.shape)), self.config["units"]
        self.cores = torch.nn.ModuleList(torch.nn.GRU(size, units, batch_first=True) for _ in "av")
        self.mean = SlimFC(units, num_outputs // 2, activation_fn=model_config["fcnet_activation"])
        self.std, self.vf = AppendBiasLayer(num_outputs // 2), SlimFC(units, 1)

    def get_initial_state(self) -> List[TensorType]:
        state = []
        for core in self.cores:
            state.append(torch.full((core.hidden_size,), 0.1))
        return state

    def forward_rnn(self, inputs, state, seq_lens) -> Tuple[TensorType, List[TensorType]]:
        (a, ha), (v, hv) = (core(inputs, h[None]) for core, h in zip(self.cores, state))
        self._kept: Dict[str, TensorType] = {"value": self.vf(v)}
        return self.std(self.mean(a.flatten(0, 1))), [ha[0], hv[0]]

    def value_function(self) -> TensorType:
        return self._kept["value"].reshape(-1)

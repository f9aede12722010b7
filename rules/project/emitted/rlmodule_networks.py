"""Networks that RLlib's old API stack supplied, as plain PyTorch with the same state dict keys."""

import math

import torch
from gymnasium import spaces
from ray.rllib.models.torch.misc import AppendBiasLayer, SlimFC, normc_initializer
from ray.rllib.utils.torch_utils import one_hot
from torch import nn

NETWORK_DEFAULTS = {
    "fcnet_hiddens": [256, 256],
    "fcnet_activation": "tanh",
    "conv_filters": None,
    "conv_activation": "relu",
    "post_fcnet_hiddens": [],
    "post_fcnet_activation": "relu",
    "free_log_std": False,
    "no_final_linear": False,
    "vf_share_layers": False,
}


class FullyConnectedLayers:
    """With no `num_outputs`, it gives its last hidden layer."""

    def setup_layers(self, obs_space, action_space, num_outputs, model_config, name):
        option, width = model_config.get, math.prod(obs_space.shape)
        hiddens = [*option("fcnet_hiddens", []), *option("post_fcnet_hiddens", [])]
        kind = option("fcnet_activation" if option("fcnet_hiddens") else "post_fcnet_activation")
        self.num_outputs = num_outputs or [width, *hiddens][-1]
        self.obs_space, self.free_log_std = obs_space, option("free_log_std")
        if self.free_log_std:
            num_outputs //= 2

        def stack(sizes):
            pairs = zip([width, *sizes], sizes, strict=False)
            return nn.Sequential(*(SlimFC(*pair, normc_initializer(1.0), kind) for pair in pairs))

        self._logits = None
        if num_outputs and option("no_final_linear"):
            sizes = [*hiddens[:-1], num_outputs]
        else:
            sizes = hiddens
            if num_outputs:
                self._logits = SlimFC([width, *sizes][-1], num_outputs, normc_initializer(0.01))
                if self.free_log_std:
                    self._append_free_log_std = AppendBiasLayer(num_outputs)
        self._hidden_layers = stack(sizes)
        self._value_branch_separate = None if option("vf_share_layers") else stack(hiddens)
        self._value_branch = SlimFC([width, *sizes][-1], 1, normc_initializer(0.01))

    def forward_rows(self, input_dict, state, seq_lens):
        obs = input_dict["obs_flat"].float()
        self._last_flat_in = obs.reshape(len(obs), -1)
        self._features = self._hidden_layers(self._last_flat_in)
        logits = self._logits(self._features) if self._logits else self._features
        return self._append_free_log_std(logits) if self.free_log_std else logits, state or []

    def value_function(self):
        separate = self._value_branch_separate
        features = separate(self._last_flat_in) if separate else self._features
        return self._value_branch(features).squeeze(1)


class FullyConnectedNetwork(FullyConnectedLayers, nn.Module):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        super().__init__()
        self.setup_layers(obs_space, action_space, num_outputs, model_config, name)

    def get_initial_state(self):
        return []

    def __call__(self, input_dict, state=None, seq_lens=None):
        return super().__call__({"obs_flat": input_dict["obs"]}, state, seq_lens)

    forward = FullyConnectedLayers.forward_rows


class LSTMOnTop:
    """Goes before a feed-forward module's class, and stacks on it what `use_lstm` did."""

    def setup_layers(self, obs_space, action_space, num_outputs, model_config, name):
        model_config["use_lstm"] = True  # The class below may ask.
        super().setup_layers(obs_space, action_space, None, model_config, name)
        width = self.num_outputs or math.prod(obs_space.shape)
        self.num_outputs, self.cell_size = num_outputs, model_config.get("lstm_cell_size", 256)
        self.use_prev_action = model_config.get("lstm_use_prev_action", False)
        self.use_prev_reward = model_config.get("lstm_use_prev_reward", False)
        width += self.use_prev_action * int(spaces.flatdim(action_space)) + self.use_prev_reward
        self.lstm = nn.LSTM(int(width), self.cell_size, batch_first=True)
        self._logits_branch = SlimFC(self.cell_size, num_outputs, nn.init.xavier_uniform_)
        self._value_branch = SlimFC(self.cell_size, 1, nn.init.xavier_uniform_)

    def get_initial_state(self):
        return {"0": torch.zeros(self.cell_size), "1": torch.zeros(self.cell_size)}

    def forward_rows(self, input_dict, state, seq_lens):
        parts = [super().forward_rows(input_dict, [], None)[0]]
        if self.use_prev_action:
            actions = input_dict["prev_actions"].float()
            is_discrete = isinstance(self.action_space, (spaces.Discrete, spaces.MultiDiscrete))
            parts.append(one_hot(actions, self.action_space) if is_discrete else actions)
        if self.use_prev_reward:
            parts.append(input_dict["prev_rewards"])
        inputs = torch.cat([part.float().reshape(len(part), -1) for part in parts], 1)
        sequences = inputs.unflatten(0, (len(seq_lens), -1))
        self._features, (h, c) = self.lstm(sequences, [part.unsqueeze(0) for part in state])
        return self._logits_branch(self._features).flatten(0, 1), [h.squeeze(0), c.squeeze(0)]

    def value_function(self):
        return self._value_branch(self._features).reshape(-1)

"""RLlib's ModelV2 classes from Ray 0.8 to 2.x, and what their config held by default."""

from __future__ import annotations

import re
from typing import Any, Literal

# A base class is told by its own name and its module's, since its package has moved twice.
_TORCH_BASES = (
    r"torch_modelv2\.TorchModelV2|models\.torch\.(\w+\.)?[A-Z]\w*(Network|Net|ModelV2)"
    r"|\w+_torch_model\.\w+|torch\.\w+_net\.\w+Wrapper"
)
_KERAS_BASES = (
    r"tf_modelv2\.TFModelV2|models\.tf\.(\w+\.)?[A-Z]\w*(Network|Net|ModelV2)"
    r"|\w+_(tf|q)_model\.\w+"
)
BASE_WORDS = ("ModelV2", "Network", "TorchModel", "TFModel", "QModel", "Wrapper", "XLNet")

# Only the keys that a model has reason to read. `vf_share_layers` is as PPO set it.
MODEL_DEFAULTS: dict[str, Any] = {
    "fcnet_hiddens": [256, 256],
    "fcnet_activation": "tanh",
    "conv_filters": None,
    "conv_activation": "relu",
    "post_fcnet_hiddens": [],
    "post_fcnet_activation": "relu",
    "free_log_std": False,
    "no_final_linear": False,
    "vf_share_layers": False,
    "use_lstm": False,
    "max_seq_len": 20,
    "lstm_cell_size": 256,
    "lstm_use_prev_action": False,
    "lstm_use_prev_reward": False,
    "_time_major": False,
    "use_attention": False,
    "attention_num_transformer_units": 1,
    "attention_dim": 64,
    "attention_num_heads": 1,
    "attention_head_dim": 32,
    "attention_memory_inference": 50,
    "attention_memory_training": 50,
    "attention_position_wise_mlp_dim": 32,
    "attention_init_gru_gate_bias": 2.0,
    "attention_use_n_prev_actions": 0,
    "attention_use_n_prev_rewards": 0,
    "framestack": True,
    "dim": 84,
    "grayscale": False,
    "zero_mean": True,
    "custom_model_config": {},
    "custom_action_dist": None,
    "custom_preprocessor": None,
    "_disable_preprocessor_api": False,
    "_disable_action_flattening": False,
}


def kind_of_base(name: str) -> Literal["torch_modelv2", "keras_modelv2"] | None:
    """For the dotted name of a class of RLlib's that a model can derive from."""
    if re.fullmatch(rf"ray\.rllib\.(.*\.)?({_TORCH_BASES})", name):
        return "torch_modelv2"
    is_keras = re.fullmatch(rf"ray\.rllib\.(.*\.)?({_KERAS_BASES})", name)
    return "keras_modelv2" if is_keras and "_v1." not in name else None

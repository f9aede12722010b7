"""The keys of old RLlib's model config, to catch a slip before it changes what is proven."""

from __future__ import annotations

from typing import Any

from rnn_migrate.errors import MigrateError, closest

KEY_TYPES: dict[str, type] = {
    "_disable_action_flattening": bool,
    "_disable_preprocessor_api": bool,
    "_time_major": bool,
    "conv_activation": str,
    "conv_filters": list,
    "custom_action_dist": str,
    "custom_model": str,
    "custom_model_config": dict,
    "custom_options": dict,
    "custom_preprocessor": str,
    "dim": int,
    "fcnet_activation": str,
    "fcnet_hiddens": list,
    "framestack": bool,
    "free_log_std": bool,
    "grayscale": bool,
    "lstm_cell_size": int,
    "lstm_use_prev_action": bool,
    "lstm_use_prev_action_reward": bool,
    "lstm_use_prev_reward": bool,
    "max_seq_len": int,
    "no_final_linear": bool,
    "post_fcnet_activation": str,
    "post_fcnet_hiddens": list,
    "squash_to_range": bool,
    "state_shape": list,
    "use_attention": bool,
    "use_lstm": bool,
    "vf_share_layers": bool,
    "zero_mean": bool,
}
_TYPE_NAMES = {
    str: "text in quotes",
    list: "a list",
    dict: "a table",
    int: "a whole number",
    bool: "true or false",
}


def check_model_config(config: dict[str, Any]) -> dict[str, Any]:
    """Old RLlib let a model read keys of its own, so only near misses count as mistakes."""
    for key, value in config.items():
        if key in KEY_TYPES:
            if type(value) is not KEY_TYPES[key]:
                raise MigrateError(
                    f"{key} must be {_TYPE_NAMES[KEY_TYPES[key]]}, not {value!r}. "
                    "If the model really reads it so, put it in extra_config."
                )
        elif meant := closest(key, KEY_TYPES, likeness=0.8):
            raise MigrateError(
                f"unknown key {key!r}. Did you mean {meant!r}? "
                "If the model really reads this key, put it in extra_config."
            )
    return config

"""Plain values that a graph took as they were, and that need care today."""

import numpy as np
import tensorflow as tf
from ray.rllib.models import MODEL_DEFAULTS


def copy_arrays(value):
    """Keras keeps the arrays that an operation is given, so later changes would reach it."""
    return tf.nest.map_structure(lambda x: x.copy() if isinstance(x, np.ndarray) else x, value)


def filled_constant(value, dtype=None, shape=None, name="Const", verify_shape=False):
    """`tf.constant`, which fills the rest of `shape` with the last value."""
    given = tf.constant(value, dtype, name=name)
    count = int(np.size(value))
    if shape is None or count < 2:
        return tf.constant(value if count else 0, given.dtype, shape, name)
    sizes = [int(size) for size in shape]
    places = np.minimum(np.arange(np.prod(sizes, dtype=int)), count - 1)
    return tf.gather(tf.reshape(given, [-1]), places.reshape(sizes))


def int_if_whole(number):
    """As a size, TensorFlow 1 took 2.0 for 2."""
    return int(number) if isinstance(number, float) and number.is_integer() else number


def fixed_size(sizes):
    """Sizes as constants, where they are. In eager mode Keras fails if one turns negative."""

    def fix(size):
        known = getattr(size, "_inferred_value", None) or [None]
        return size if None in known else tf.constant(known, shape=size.shape)

    return tf.nest.map_structure(fix, sizes)


def old_options(model_config, *own_keys):
    """The model config with the keys that it used to have, and without the newer defaults."""
    if "custom_model_config" not in model_config:  # The same code also reads other dicts.
        return model_config
    old_keys = (
        "conv_filters conv_activation fcnet_activation fcnet_hiddens free_log_std no_final_linear "
        "vf_share_layers use_lstm max_seq_len lstm_cell_size lstm_use_prev_action framestack dim "
        "grayscale zero_mean custom_preprocessor custom_model custom_action_dist"
    )
    kept = {*old_keys.split(), "custom_model_config", *own_keys}
    options = {
        key: value
        for key, value in model_config.items()
        if key in kept or key not in MODEL_DEFAULTS or value != MODEL_DEFAULTS[key]
    }
    custom_key, previous_key = "custom_options", "lstm_use_prev_action_reward"
    options[custom_key] = custom = options["custom_model_config"]
    options[previous_key] = options["lstm_use_prev_action"]
    return {"squash_to_range": False, "state_shape": custom.get("state_shape"), **options}

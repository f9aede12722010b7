"""How RLlib's own networks changed from release to release."""

from __future__ import annotations

from typing import Any

from rnn_migrate.knowledge.releases import Releases

DEFAULTS: dict[str, Any] = {
    **{"fcnet_hiddens": [256, 256], "fcnet_activation": "tanh"},
    **{"conv_filters": None, "conv_activation": "relu"},
    **{"post_fcnet_hiddens": [], "post_fcnet_activation": "relu"},
    **{"free_log_std": False, "no_final_linear": False},
    **{"use_lstm": False, "lstm_cell_size": 256, "max_seq_len": 20},
}
PREVIOUS_STEP_KEYS = ("lstm_use_prev_action_reward", "lstm_use_prev_action", "lstm_use_prev_reward")
DQN_DEFAULTS: dict[str, Any] = {"hiddens": [256], "dueling": True}
# By the height and width of the image. No release changed a row while it had the old API stack,
# but for 64 by 64, whose two forms differ in every shape.
DEFAULT_FILTERS = {
    (480, 640): [[16, [24, 32], [14, 18]], [32, [6, 6], 4], [256, [9, 9], 1]],
    (240, 320): [[16, [12, 16], [7, 9]], [32, [6, 6], 4], [256, [9, 9], 1]],
    (96, 96): [[16, [8, 8], 4], [32, [4, 4], 2], [256, [11, 11], 2]],
    (84, 84): [[16, [8, 8], 4], [32, [4, 4], 2], [256, [11, 11], 1]],
    (64, 64): [[32, [4, 4], 2], [64, [4, 4], 2], [128, [4, 4], 2], [256, [4, 4], 2]],
    (42, 42): [[16, [4, 4], 2], [32, [4, 4], 2], [256, [11, 11], 1]],
    (10, 10): [[16, [5, 5], 2], [32, [5, 5], 2]],
}

# Observations.
ATARI_SCREEN, ATARI_MEMORY = (210, 160, 3), (128,)  # shapes that had preprocessors of their own
one_hots_multi_discrete = Releases((1, 2, 0))
wraps_atari_memory_around = Releases(end=(1, 3, 0))  # it subtracted 128 from unsigned bytes
takes_images_for_vectors = Releases((0, 7, 5), (0, 7, 7))  # unless `use_lstm` was set
# Which observations go to ComplexInputNetwork: those with an array of two or more dimensions...
splits_tuples_with_images = Releases((1, 3, 0))
splits_dicts_with_images = Releases((1, 7, 0))
# ...and a lone array that is neither a vector nor an image, or was not preprocessed.
splits_other_ranks = Releases((1, 10, 0))
has_network_for_each_part = Releases((1, 10, 0))  # before, only an image had one
torch_saves_each_part = Releases((2, 1, 0))
torch_saves_each_part_twice = Releases((2, 3, 0))
pg_skips_preprocessors = Releases((1, 10, 0))
has_optional_preprocessors = Releases((2, 1, 0))  # `preprocessor_pref=None` switched them off

# A Box of signed whole numbers as the action. Before, it was drawn from a Gaussian.
chooses_whole_actions = Releases((1, 4, 0))
shifts_whole_actions = Releases((1, 13, 0))  # by their lower bound, under `normalize_actions`

# Options.
has_no_final_linear = Releases((0, 7, 3))
has_post_fcnet = Releases((1, 3, 0))
dense_has_free_log_std = Releases((0, 8, 6))  # the ModelV1 networks always had

# TensorFlow.
builds_with_slim = Releases(end=(0, 7, 1))
has_basic_lstm_cell = Releases(end=(0, 7, 0))
builds_modelv1 = Releases(end=(0, 7, 4))
builds_modelv1_lstm = Releases(end=(0, 8, 5))
lstm_is_always_version_1 = Releases(end=(0, 8, 7))  # so its gates are hard sigmoids
shared_value_reads_logits = Releases((1, 3, 0), (1, 7, 0))  # with a vision network's post_fcnet
builds_q_heads_first = Releases((0, 7, 3), (0, 7, 4))  # before the ModelV1 under them
scopes_q_heads = Releases(end=(0, 8, 7))
numbers_q_heads_apart = Releases(end=(0, 8, 2))  # tf.layers counted within each scope

# The `use_lstm` wrapper of both frameworks.
has_lstm_wrapper = Releases((0, 8, 6))
wrapper_reads_previous_step = Releases((0, 8, 7))
wrapper_one_hots_actions = Releases((1, 1, 0))  # and has a switch each for action and reward
wrapper_one_hots_nested_actions = Releases((1, 11, 0))

# PyTorch.
torch_reads_more_options = Releases((0, 8, 5))  # conv_activation, and no_final_linear if dense
torch_dense_has_value_branch = Releases((0, 8, 6))
torch_vision_mirrors_keras = Releases((0, 8, 7))
torch_value_conv_has_relu = Releases((0, 8, 7), (1, 0, 0))
torch_q_heads_are_slim = Releases((0, 8, 7))
torch_has_plain_q_layer = Releases((0, 8, 5), (0, 8, 6))
torch_has_bare_state_value = Releases(end=(1, 6, 0))  # a dueling layer even with no `hiddens`
torch_swish_has_weight = Releases(end=(2, 5, 0))

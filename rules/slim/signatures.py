"""The layer functions of slim and `tf.contrib.layers`."""

from __future__ import annotations

import libcst as cst

from rnn_migrate.rules.site import Site

_COLLECTED = "reuse variables_collections outputs_collections trainable"
_NORMALIZED = "activation_fn normalizer_fn normalizer_params weights_initializer"
_REGULARIZED = f"weights_regularizer biases_initializer biases_regularizer {_COLLECTED} scope"
_WEIGHTED = f"{_NORMALIZED} {_REGULARIZED}"
_CONV = "inputs num_outputs kernel_size stride padding data_format"
_POOL = "inputs kernel_size stride padding data_format outputs_collections scope"
# Each function's signature, its `tf.layers` counterpart and its default scope.
FUNCTIONS = {
    "fully_connected": (f"inputs num_outputs {_WEIGHTED}", "dense", "fully_connected"),
    "conv": (f"{_CONV} rate {_WEIGHTED}", "", "Conv"),
    "conv1d": (f"{_CONV} rate {_WEIGHTED}", "conv1d", "Conv"),
    "conv2d": (f"{_CONV} rate {_WEIGHTED}", "conv2d", "Conv"),
    "conv3d": (f"{_CONV} rate {_WEIGHTED}", "conv3d", "Conv"),
    "conv2d_transpose": (f"{_CONV} {_WEIGHTED}", "conv2d_transpose", "Conv2d_transpose"),
    "separable_conv2d": (
        "inputs num_outputs kernel_size depth_multiplier stride padding data_format rate "
        f"{_NORMALIZED} pointwise_initializer {_REGULARIZED}",
        "separable_conv2d",
        "SeparableConv2d",
    ),
    "max_pool2d": (_POOL, "max_pooling2d", ""),
    "avg_pool2d": (_POOL, "average_pooling2d", ""),
    "flatten": ("inputs outputs_collections scope", "flatten", ""),
    "dropout": (
        "inputs keep_prob noise_shape is_training outputs_collections scope seed", "dropout", "",
    ),
    "batch_norm": (
        "inputs decay center scale epsilon activation_fn param_initializers param_regularizers "
        f"updates_collections is_training {_COLLECTED} batch_weights fused data_format "
        "zero_debias_moving_mean scope renorm renorm_clipping renorm_decay adjustment",
        "batch_normalization",
        "BatchNorm",
    ),
    "layer_norm": (
        f"inputs center scale activation_fn {_COLLECTED} begin_norm_axis begin_params_axis scope",
        "",
        "LayerNorm",
    ),
    "instance_norm": (
        f"inputs center scale epsilon activation_fn param_initializers {_COLLECTED} "
        "data_format scope",
        "",
        "InstanceNorm",
    ),
    "embed_sequence": (
        "ids vocab_size embed_dim unique initializer regularizer trainable scope reuse",
        "",
        "EmbedSequence",
    ),
}  # fmt: skip
SPELLINGS = {
    f"slim.{spelling}": name
    for name in FUNCTIONS
    for spelling in (name, name.replace("conv", "convolution"))
}


def slim_function(site: Site, node: cst.CSTNode | None) -> str | None:
    return SPELLINGS.get(site.external(node) or "")

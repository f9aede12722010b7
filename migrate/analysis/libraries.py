"""One name for each library object, however it was imported."""

from __future__ import annotations

import functools
import re

from rnn_migrate.knowledge.rllib_names import PASSED_ON

_CELL = "tf.nn.rnn_cell."
# The modules of old RLlib's networks, and what they had imported from their neighbours.
_NETWORK_MODULES = r"(model|(tf\.)?(fcnet|visionnet|lstm|modelv1_compat)(_v\d)?)"
_OF_NETWORKS = "Model|linear|normc_initializer|flatten|get_activation_fn|_get_filter_config"

# Applied in order, each to the start of the name.
_SYNONYMS = [
    (r"tensorflow\.compat\.v2", "tf2"),
    (r"tensorflow(\.compat\.v1)?", "tf"),
    (r"tf\.compat\.v1", "tf"),
    (r"tf\.dtypes\.|tf\.python\.framework\.(dtypes|constant_op)\.", "tf."),
    (r"tf\.python\.ops\.((array|math|init|clip|random)_ops|variable_scope)\.", "tf."),
    (r"tf\.python\.ops\.(nn_ops|nn_impl|embedding_ops)\.", "tf.nn."),
    (r"tf\.python\.util\.nest|tf\.contrib\.framework\.nest", "tf.nest"),
    (r"tf\.python\.keras|tf\.contrib\.keras|tf2\.keras|keras", "tf.keras"),
    (r"tf\.keras\.layers\.(core|convolutional|pooling|recurrent|merge)", "tf.keras.layers"),
    (r"tf\.keras\.layers\.normalization", "tf.keras.layers"),
    (r"tf\.keras\.models\.(?=Model$|Sequential$)|tf\.keras\.layers\.(?=Input$)", "tf.keras."),
    (r"tf\.python\.ops\.rnn_cell(_impl)?", "tf.nn.rnn_cell"),
    (r"tf\.contrib\.rnn\.(?=static_|stack_)|tf\.python\.ops\.rnn\.", "tf.nn."),
    (r"tf\.contrib\.rnn\.((core_)?rnn_cell\.)?", _CELL),
    (r"(tf\.contrib\.slim|tf_slim)(\.layers)?|tf\.contrib\.layers", "slim"),
    (r"slim\.python\.layers\.(layers|initializers|regularizers|normalization)", "slim"),
    (r"tf\.contrib\.framework\.(python\.ops\.)?(?=(add_)?arg_scope$)", "slim."),
    (r"tf\.contrib\.framework\.(?=((arg)?sort|is_tensor)$)", "tf."),
    (r"sonnet", "snt"),
    (r"ray\.rllib", "rllib"),
    (rf"rllib\.models\.{_NETWORK_MODULES}\.(?=({_OF_NETWORKS})(\.|$))", "rllib."),
    (r"rllib\.models\.(model\.)?Model", "rllib.Model"),
    (r"rllib\.models\.(tf\.)?misc\.", "rllib."),
    (r"rllib\.models\.model\.(?=restore_original_dimensions$)", "rllib."),
    (r"rllib\.models\.((tf\.)?(fcnet|visionnet|lstm)(_v1)?)\.(?=[A-Z_])(?<!tf\.fcnet\.)"
     r"(?<!tf\.visionnet\.)", "rllib."),
    (r"rllib\.models\.(?=(FullyConnectedNetwork|VisionNetwork|LSTM)(\.|$))", "rllib."),
    (r"rllib\.[\w.]+\.(?=(add_time_dimension|try_import_tf|override)$)", "rllib."),
    (r"rllib\.models\.tf\.([\w]+\.)?(?=(RecurrentTFModelV2|RecurrentNetwork|TFModelV2)(\.|$))",
     "rllib."),
    (r"rllib\.utils\.framework\.(?=get_activation_fn$)", "rllib."),
    (r"rllib\.models\.(catalog\.)?(?=ModelCatalog)", "rllib."),
]  # fmt: skip
_PATTERNS = [(re.compile(rf"(?:{old})(?:(?<=\.)|(?=\.|$))"), new) for old, new in _SYNONYMS]

BUILT_IN_NETWORKS = ("rllib.FullyConnectedNetwork", "rllib.VisionNetwork", "rllib.LSTM")
MODELV1_BASES = ("rllib.Model", *BUILT_IN_NETWORKS)
MODELV2_BASES = ("rllib.RecurrentTFModelV2", "rllib.RecurrentNetwork", "rllib.TFModelV2")
TENSOR_LIBRARIES = ("tf", "tf2", "slim", "snt")


@functools.cache
def original_of(name: str) -> str:
    """The library that `name` stands for, where an old RLlib module had only imported it."""
    module, _, last = name.rpartition(".")
    return PASSED_ON.get(last, name) if module.startswith("ray.rllib.models.") else name


@functools.cache
def canonical(name: str) -> str:
    for pattern, replacement in _PATTERNS:
        if match := pattern.match(name):
            name = replacement + name[match.end() :]
    return name


def library_of(name: str) -> str:
    return name.partition(".")[0]

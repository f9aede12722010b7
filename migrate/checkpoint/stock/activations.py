"""The activations that a model config can name, in NumPy, PyTorch and TensorFlow."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from rnn_migrate.errors import MigrateError


@dataclass(frozen=True)
class Activation:
    compute: Callable[[Any], Any]
    torch: str  # a template for the call
    keras: str  # the value of a layer's `activation`


def sigmoid(x: Any) -> Any:
    return (1 + np.tanh(x / 2)) / 2


def _elu(x: Any, alpha: float = 1.0) -> Any:
    return np.where(x > 0, x, alpha * np.expm1(np.minimum(x, 0)))


def _gelu(x: Any) -> Any:
    return x * (1 + np.vectorize(math.erf)(x / math.sqrt(2)).astype(x.dtype)) / 2


ACTIVATIONS = {
    "relu": Activation(lambda x: np.maximum(x, 0), "F.relu({})", '"relu"'),
    "tanh": Activation(np.tanh, "torch.tanh({})", '"tanh"'),
    "sigmoid": Activation(sigmoid, "torch.sigmoid({})", '"sigmoid"'),
    "elu": Activation(_elu, "F.elu({})", '"elu"'),
    "selu": Activation(
        lambda x: 1.0507009873554805 * _elu(x, 1.6732632423543772), "F.selu({})", '"selu"'
    ),
    "silu": Activation(lambda x: x * sigmoid(x), "F.silu({})", '"swish"'),
    "gelu": Activation(_gelu, "F.gelu({})", '"gelu"'),
    "softplus": Activation(lambda x: np.logaddexp(x, 0), "F.softplus({})", '"softplus"'),
    "softsign": Activation(lambda x: x / (1 + abs(x)), "F.softsign({})", '"softsign"'),
    "relu6": Activation(lambda x: np.clip(x, 0, 6), "F.relu6({})", "tf.nn.relu6"),
    # TensorFlow's, and then PyTorch's, which has another slope.
    "leaky_relu": Activation(
        lambda x: np.maximum(x, 0.2 * x), "F.leaky_relu({}, 0.2)", "tf.nn.leaky_relu"
    ),
    "leakyrelu": Activation(
        lambda x: np.maximum(x, 0.01 * x), "F.leaky_relu({})", "tf.keras.layers.LeakyReLU(0.01)"
    ),
}


def activation_named(name: object, key: str) -> str | None:
    """Its key in the table. None is the linear one."""
    spelled = name.lower() if isinstance(name, str) else name
    if spelled in (None, "linear", "identity"):
        return None
    if not isinstance(spelled, str) or spelled not in (*ACTIVATIONS, "swish"):
        raise MigrateError(f"{key} is {name!r}. These can be converted: {', '.join(ACTIVATIONS)}")
    return "silu" if spelled == "swish" else spelled

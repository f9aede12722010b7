"""What tf-slim lacks of tf.contrib, and what it needs mended on today's TensorFlow."""

import importlib
import sys
from typing import Any

import tensorflow.compat.v1 as tf
from tensorflow.python.framework import ops
from tensorflow.python.ops import control_flow_ops


def mend_slim_batch_norm() -> None:
    for module, name in ((ops, "Tensor"), (control_flow_ops, "cond")):  # Both have moved.
        vars(module).setdefault(name, getattr(tf, name))
    # TensorFlow's own loader of that layer misses the "src".
    legacy_layers = importlib.import_module("tf_keras.src.legacy_tf_layers")
    sys.modules.setdefault("tf_keras.legacy_tf_layers", legacy_layers)
    for name in ("base", "normalization"):
        module = importlib.import_module(f"{legacy_layers.__name__}.{name}")
        sys.modules.setdefault(f"tf_keras.legacy_tf_layers.{name}", module)


class MultivariateNormalDiag(tf.distributions.Normal):
    def __init__(self, loc: Any, scale_diag: Any, **kwargs: Any) -> None:
        super().__init__(loc, scale_diag, **kwargs)

    def _sample_n(self, n: Any, seed: Any = None) -> Any:
        # Drawn in one row, as tf.contrib did: the harness pins such noise in its own way.
        shape = tf.concat([[n], self.batch_shape_tensor()], 0)
        noise = tf.reshape(tf.random.normal([tf.reduce_prod(shape)], seed=seed), shape)
        return self.loc + self.scale * noise

    def log_prob(self, value: Any) -> Any:
        return tf.reduce_sum(super().log_prob(value), -1)

    def prob(self, value: Any) -> Any:
        return tf.exp(self.log_prob(value))

    def entropy(self) -> Any:
        return tf.reduce_sum(super().entropy(), -1)


def embed_sequence(
    ids: Any,
    vocab_size: int,
    embed_dim: int,
    unique: bool = False,
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool = True,
    scope: Any = None,
    reuse: Any = None,
) -> Any:
    with tf.variable_scope(scope, "EmbedSequence", reuse=reuse):
        table = tf.get_variable(
            "embeddings", [vocab_size, embed_dim], None, initializer, regularizer, trainable
        )
        return tf.nn.embedding_lookup(table, ids)

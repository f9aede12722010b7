"""Puts back what Keras did under TensorFlow 1, where today's does something else."""

import importlib
from typing import Any

import tensorflow.compat.v1 as tf

from rnn_migrate.proof.oracle import release


def hide_masks_from_batch_norm() -> None:
    """Today's layer leaves masked steps out of its statistics, which the old one did not."""
    base = tf.keras.layers.BatchNormalization.__base__
    todays = base.call

    def call(self: Any, inputs: Any, training: Any = None, mask: Any = None) -> Any:
        return todays(self, inputs, training)

    base.call = call


def restore_batch_dot() -> None:
    """It contracted one of the last two axes of each operand, whatever `axes` asked for."""
    backend = importlib.import_module("tf_keras.src.backend")
    todays = backend.batch_dot

    def batch_dot(x: Any, y: Any, axes: Any = None) -> Any:
        rank = max(x.shape.rank, y.shape.rank)
        if release.tensorflow_major != 1 or rank == 2:
            return todays(x, y, axes)
        if axes is None:
            axes = (x.shape.rank - 1, y.shape.rank - 2)
        of_x, of_y = (axes, axes) if isinstance(axes, int) else axes
        left = "k" if x.shape.rank < rank else "ik" if of_x == rank - 1 else "ki"
        right = "k" if y.shape.rank < rank else "jk" if of_y == rank - 1 else "kj"
        kept = (left + right).replace("k", "")
        return tf.einsum("...{},...{}->...{}".format(left, right, kept), x, y)

    for module in (backend, tf.keras.backend):
        vars(module)["batch_dot"] = batch_dot


def forget_masks_if_old() -> None:
    """A node holds the arguments with which its model calls the layer again."""
    node_class = importlib.import_module("tf_keras.src.engine.node").Node
    todays = node_class.__init__

    def initialize(self: Any, *args: Any, **kwargs: Any) -> None:
        if release.loses_masks and kwargs.get("call_kwargs"):
            kwargs["call_kwargs"] = {k: v for k, v in kwargs["call_kwargs"].items() if k != "mask"}
        todays(self, *args, **kwargs)

    node_class.__init__ = initialize

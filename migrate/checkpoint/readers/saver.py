"""Reads a `tf.train.Saver` checkpoint. Its graph, the `.meta` file, is never loaded."""

from __future__ import annotations

import os
import re
from pathlib import Path

import numpy as np

from rnn_migrate.checkpoint.saved import SavedPolicy
from rnn_migrate.errors import MigrateError
from rnn_migrate.knowledge.releases import DEFAULT_POLICY

# RLlib built each policy under a scope of its name, and these directly within that scope.
_POLICY_SCOPE = re.compile(r"([^/]+)/(default_model/.*|global_step|kl_coeff|lr)")


def read_saver(index: Path) -> dict[str, SavedPolicy | None]:
    arrays = _read_arrays(index)
    scopes = sorted({match[1] for name in arrays if (match := _POLICY_SCOPE.fullmatch(name))})
    if len(scopes) < 2:
        name = DEFAULT_POLICY if scopes in ([], ["default"]) else scopes[0]
        return {name: SavedPolicy(name, arrays)}
    policies: dict[str, SavedPolicy | None] = {}
    for scope in scopes:
        others = set(scopes) - {scope}
        own = {name: array for name, array in arrays.items() if name.split("/")[0] not in others}
        policies[scope] = SavedPolicy(scope, own)
    return policies


def _read_arrays(index: Path) -> dict[str, np.ndarray]:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    import tensorflow as tf

    try:
        reader = tf.train.load_checkpoint(str(index.with_suffix("")))
        names = sorted(reader.get_variable_to_shape_map())
        if "_CHECKPOINTABLE_OBJECT_GRAPH" in names:
            raise MigrateError("tf.train.Checkpoint or Keras wrote it, not tf.train.Saver")
        return {name: np.asarray(reader.get_tensor(name)) for name in names}
    except (tf.errors.OpError, RuntimeError, ValueError, IndexError) as error:
        raise MigrateError(f"it is cut short, damaged, or lacks a data file ({error})") from error

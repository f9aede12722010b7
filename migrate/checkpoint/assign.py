"""Gives each variable of the legacy model its trained value."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rnn_migrate.checkpoint import flat, named, sharing
from rnn_migrate.checkpoint.account import OPTIMIZER, Account, Unused
from rnn_migrate.checkpoint.choose import releases_for
from rnn_migrate.checkpoint.readers.read import read_checkpoint
from rnn_migrate.checkpoint.saved import SavedPolicy
from rnn_migrate.checkpoint.trial import Trial, params_for
from rnn_migrate.errors import MigrateError
from rnn_migrate.knowledge.checkpoint_formats import Layout
from rnn_migrate.knowledge.releases import RayOrigin
from rnn_migrate.proof.records.setup import Setup
from rnn_migrate.runtime.arrays import save_arrays
from rnn_migrate.weights.variables import Variable


def assign(
    policy: SavedPolicy,
    layout: Layout,
    variables: Sequence[Variable],
    trial: Trial,
    earlier: sharing.Earlier = (),
) -> Account:
    account = fit(policy, layout, variables, trial, earlier)
    account.unused += [Unused(name, x.size, OPTIMIZER) for name, x in policy.optimizer.items()]
    types = {variable.name: variable.dtype for variable in variables}
    for name, array in account.arrays.items():
        if not np.isfinite(array).all():
            raise MigrateError(f"{name} holds NaN or infinity: training had diverged")
        account.arrays[name] = array.astype(types[name], copy=False)
    return account


def fit(
    policy: SavedPolicy,
    layout: Layout,
    variables: Sequence[Variable],
    trial: Trial,
    earlier: sharing.Earlier = (),
) -> Account:
    """By names and shapes alone, which is quick enough to try many models."""
    if isinstance(policy.weights, np.ndarray):
        return flat.cut(policy.weights, layout, variables, trial, earlier)
    is_listed = policy.framework == "tf2"
    weights = named.name_list(policy.weights, variables) if is_listed else policy.weights
    return named.match(weights, policy.id, variables, trial)


def write_legacy_weights(
    checkpoint: Path, setup: Setup, variables: Sequence[Variable], out_npz: Path
) -> None:
    """The weights of a checkpoint's only policy, for a proof to compare with."""
    saved = read_checkpoint(checkpoint)
    if len(saved.policies) > 1:
        raise MigrateError(
            f"{saved.path} holds several policies. `rnn-migrate checkpoint` proves each of them."
        )
    (policy,) = saved.policies.values()
    try:
        releases = releases_for(saved, None, RayOrigin(setup.ray, "the scenario"))
        releases = (setup.ray,) if setup.ray in releases else releases
        trial = Trial(setup.algorithm, releases, params_for(saved, policy.id), policy.framework)
        save_arrays(out_npz, assign(policy, saved.layout, variables, trial).arrays.items())
    except MigrateError as error:
        raise MigrateError(f"cannot use {saved.path}: {error}.") from None

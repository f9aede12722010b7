"""How far a policy's training had come, so that it can go on from there."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from rnn_migrate.checkpoint import named
from rnn_migrate.checkpoint.account import Account
from rnn_migrate.checkpoint.saved import SavedCheckpoint, SavedPolicy
from rnn_migrate.checkpoint.trial import Trial
from rnn_migrate.knowledge.losses import schedules_count_agent_steps
from rnn_migrate.runtime.progress_files import Adam, Progress
from rnn_migrate.weights.variables import Variable

_STEP_COUNTS = re.compile(r"(.*/)?(beta[12]_power|iter|iteration|step)")


def progress_of(
    saved: SavedCheckpoint,
    policy: SavedPolicy,
    trial: Trial,
    variables: Sequence[Variable],
    account: Account,
) -> Progress:
    """Adam's moments come by the legacy variable's name. What is taken is no longer `unused`."""
    counters, adam = saved.counters, _adam(policy, variables, account)
    by_agent = counters.agent_steps if schedules_count_agent_steps(trial.releases[-1]) else None
    kl_coeff = account.kl_coeff if policy.kl_coeff is None else policy.kl_coeff
    moments = {
        id(x) for found in ((adam.first, adam.second) if adam else ()) for x in found.values()
    }
    arrays = {**(policy.weights if isinstance(policy.weights, dict) else {}), **policy.optimizer}
    for item in list(account.unused):
        is_adams = id(arrays.get(item.name)) in moments or (
            adam and _STEP_COUNTS.fullmatch(item.name)
        )
        if is_adams or item.name.endswith("kl_coeff"):
            account.unused.remove(item)
            account.resumed.append(item.name)
    timesteps = by_agent or counters.env_steps or policy.timestep
    return Progress(timesteps, kl_coeff, adam, counters.iteration)


def _adam(policy: SavedPolicy, variables: Sequence[Variable], account: Account) -> Adam | None:
    if not (adam := policy.adam):
        return None
    names = account.saved_as
    if policy.framework == "tf2":
        names = named.among(list(adam.first), policy.id, variables)
    names = {variable: name for variable, name in names.items() if name in adam.first}
    first, second = ({v: saved[n] for v, n in names.items()} for saved in (adam.first, adam.second))
    shapes = {variable.name: variable.shape for variable in variables}
    is_sound = len(names) == len(adam.first) and all(
        first[name].shape == second[name].shape == shapes[name]
        and np.isfinite(first[name]).all()
        and (second[name] >= 0).all()
        for name in names
    )
    if not is_sound:
        account.notes.append("Adam's moments do not fit the weights, so they start again at zero.")
    return Adam(adam.steps, first, second) if is_sound else None

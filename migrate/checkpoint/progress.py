"""How far a policy's training had come, so that it can go on from there."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from rnn_migrate.checkpoint import named
from rnn_migrate.checkpoint.account import Account
from rnn_migrate.checkpoint.readers.results import logged_stats
from rnn_migrate.checkpoint.readers.values import number
from rnn_migrate.checkpoint.saved import SavedCheckpoint, SavedPolicy
from rnn_migrate.checkpoint.trial import Trial
from rnn_migrate.knowledge.losses import schedules_count_agent_steps
from rnn_migrate.knowledge.old_defaults import flat_defaults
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
    if kl_coeff is None and trial.algorithm == "PPO":
        kl_coeff = _logged_kl_coeff(saved, policy.id, trial, account)
    _mark_resumed(policy, adam, account)
    timesteps = by_agent or counters.env_steps or policy.timestep
    return Progress(timesteps, kl_coeff, adam, counters.iteration)


def _mark_resumed(policy: SavedPolicy, adam: Adam | None, account: Account) -> None:
    arrays = {**(policy.weights if isinstance(policy.weights, dict) else {}), **policy.optimizer}
    moments = set(map(id, [*adam.first.values(), *adam.second.values()])) if adam else set()

    def is_resumed(name: str) -> bool:
        is_count = bool(adam and _STEP_COUNTS.fullmatch(name))
        return is_count or id(arrays.get(name)) in moments or name.endswith("kl_coeff")

    account.resumed = [item.name for item in account.unused if is_resumed(item.name)]
    account.unused = [item for item in account.unused if not is_resumed(item.name)]


def _logged_kl_coeff(
    saved: SavedCheckpoint, policy_id: str, trial: Trial, account: Account
) -> float | None:
    """The log has the one that the last iteration used, which PPO then adapted."""
    stats = logged_stats(saved.path, saved.counters.iteration, policy_id)
    target = {**flat_defaults("PPO", trial.releases[-1]), **trial.params}["kl_target"]
    used, kl, target = map(number, (stats.get("cur_kl_coeff"), stats.get("kl"), target))
    if used is not None and kl is not None and target is not None:
        return float(used * (1.5 if kl > 2 * target else 0.5 if kl < target / 2 else 1))
    if saved.counters.iteration:
        account.notes.append(
            "This release did not save kl_coeff, and no result.json gives it, so it starts again "
            "from the trial's setting."
        )
    return None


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

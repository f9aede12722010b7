"""Cuts a nameless flat vector into variables.

It holds, in the order of their creation, the variables that the loss reached: the model's, the
value branch's, `custom_loss`'s, and the algorithm's scalars. Releases differ in when they created
the scalars, so a wrong release gives a vector of the right length with everything shifted.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import groupby, pairwise

import numpy as np

from rnn_migrate.checkpoint import sharing
from rnn_migrate.checkpoint.account import (
    SCALAR,
    TARGET,
    USUAL_CAUSES,
    Account,
    Unused,
    was_trained,
)
from rnn_migrate.checkpoint.trial import Trial
from rnn_migrate.errors import MigrateError
from rnn_migrate.knowledge.checkpoint_formats import Layout, format_range
from rnn_migrate.knowledge.releases import RayVersion, saves_entropy_coeff, saves_ppo_scalars_last
from rnn_migrate.knowledge.stock_networks import builds_q_heads_first
from rnn_migrate.weights.variables import Variable

Order = tuple[tuple[str, tuple[int, ...]], ...]  # names and shapes
_DEFAULTS = {"kl_coeff": {"PPO": 0.2}, "entropy_coeff": {"PPO": 0.0, "IMPALA": 0.01}}
_Q_HEADS, _COPY = "/q_func/", "the target's "
_MOST_KL_INCREASES = 200
_TINY = float(np.finfo(np.float32).tiny)


def scalars(algorithm: str, release: RayVersion) -> tuple[list[str], list[str]]:
    """Those before the value branch, and those after it."""
    entropy = ["entropy_coeff"] if saves_entropy_coeff(release) else []
    if algorithm == "IMPALA":
        return entropy, []
    if algorithm != "PPO":
        return [], []
    names = ["kl_coeff", *entropy]
    return ([], names) if saves_ppo_scalars_last(release) else (names, [])


def orders_of(
    variables: Sequence[Variable], shared: Sequence[Variable], trial: Trial, release: RayVersion
) -> list[Order]:
    """Several, if it is unclear where the model's variables end and `custom_loss`'s begin."""
    before, after = ([(name, ()) for name in names] for names in scalars(trial.algorithm, release))
    own = [v for v in variables if was_trained(v, trial) and v not in shared]
    if trial.algorithm == "DQN":
        return [_with_target_network([*shared, *own], release)]

    def order(start: int, end: int) -> Order:
        """`start` and `end` are those of the value branch, in creation order."""
        spans = pairwise((0, start, end, len(variables)))
        parts = [shared, *([v for v in own if a <= v.index < b] for a, b in spans)]
        first, model, value, loss = ([(v.name, v.shape) for v in part] for part in parts)
        return (*first, *model, *before, *value, *after, *loss)

    if branch := [v.index for v in variables if v.value_branch]:
        return [order(branch[0], branch[-1] + 1)]
    # A head that only the loss reads may have been made by either.
    acting = max((v.index for v in variables if set(v.reached_by) - {"loss"}), default=-1)
    return list(dict.fromkeys(order(end, end) for end in range(acting + 1, len(variables) + 1)))


def _with_target_network(variables: Sequence[Variable], release: RayVersion) -> Order:
    """Each part of it was created straight after the part that it copies."""
    parts = groupby(variables, lambda v: builds_q_heads_first(release) and _Q_HEADS in v.name)
    listed = [list(part) for _, part in parts]
    return tuple((mark + v.name, v.shape) for part in listed for mark in ("", _COPY) for v in part)


def cut(
    vector: np.ndarray,
    layout: Layout,
    variables: Sequence[Variable],
    trial: Trial,
    earlier: sharing.Earlier,
) -> Account:
    trained = [variable for variable in variables if was_trained(variable, trial)]
    shared = sharing.leading(vector, trained, earlier)
    orders = {
        release: orders_of(variables, shared, trial, release) for release in layout.releases()
    }
    fitting = {r: found for r, found in orders.items() if _size(found[0]) == vector.size}
    possible = {order for found in fitting.values() for order in found}
    allowed = {order for release in trial.releases for order in fitting.get(release, ())}
    if not allowed:
        raise MigrateError(_size_mismatch(vector.size, orders[trial.releases[0]][0], list(fitting)))
    recognised = {order for order in possible if _is_recognised(vector, order, trial)}
    if recognised and not recognised & allowed:
        releases = format_range(
            [r for r, found in fitting.items() if recognised.intersection(found)]
        )
        raise MigrateError(
            f"the algorithm's scalars are where Ray {releases} put them, so the Ray version "
            f"{format_range(trial.releases)} is wrong"
        )
    allowed = allowed & recognised or allowed
    if len(allowed) > 1 and len(trial.releases) > 1:
        raise MigrateError(
            f"Ray {format_range(trial.releases)} ordered its flat vector in different ways. "
            "Give the exact Ray version in the scenario"
        )
    if len(allowed) > 1:
        raise MigrateError(
            "the algorithm's scalars cannot be found among the weights that only custom_loss "
            "uses. Put the last values of kl_coeff and entropy_coeff in params.json"
        )
    account = Account()
    if not recognised and len(possible) > 1 and trial.algorithm != "DQN":
        account.notes.append(
            "The algorithm's scalars do not confirm the Ray version, so it is taken at its word. "
            "A wrong one would shift the value branch's weights."
        )
    for name, (start, array) in _pieces(vector, allowed.pop()).items():
        if name.startswith(_COPY):
            account.unused.append(Unused(name, array.size, TARGET))
        elif name not in _DEFAULTS:
            account.arrays[name] = array
            account.saved_as[name] = f"[{start}:{start + array.size}]"
        elif array < 0:
            raise MigrateError(f"{name} would be {array:.3g}, which it never is. {USUAL_CAUSES}")
        else:
            account.unused.append(Unused(name, 1, SCALAR))
            account.kl_coeff = float(array) if name == "kl_coeff" else account.kl_coeff
    return account


def _size(order: Order) -> int:
    return sum(math.prod(shape) for _, shape in order)


def _pieces(vector: np.ndarray, order: Order) -> dict[str, tuple[int, np.ndarray]]:
    pieces, start = {}, 0
    for name, shape in order:
        pieces[name] = start, vector[start : start + math.prod(shape)].reshape(shape)
        start += math.prod(shape)
    return pieces


def _is_recognised(vector: np.ndarray, order: Order, trial: Trial) -> bool:
    """Whether `order` finds scalars that training could have made of the configured ones."""
    found = {name: float(x) for name, (_, x) in _pieces(vector, order).items() if name in _DEFAULTS}
    return bool(found) and all(_is_plausible(name, value, trial) for name, value in found.items())


def _is_plausible(name: str, value: float, trial: Trial) -> bool:
    start = trial.params.get(name, _DEFAULTS[name][trial.algorithm])
    if not isinstance(start, int | float):
        return False
    if name != "kl_coeff" or start <= 0:
        return math.isclose(value, start, rel_tol=1e-6)
    # PPO only ever multiplied it by 1.5 or by 0.5, and a long run halves it to nothing.
    if not _TINY <= value < math.inf:
        return 0 <= value < _TINY
    halvings = math.log2(start / value) + np.arange(_MOST_KL_INCREASES) * math.log2(1.5)
    return any((abs(halvings - halvings.round()) < 1e-6) & (halvings > -0.5))


def _size_mismatch(size: int, order: Order, fitting: Sequence[RayVersion]) -> str:
    if size > _size(order):
        where = f"{size - _size(order)} are left over after {order[-1][0] if order else 'none'}"
    else:
        ends = np.cumsum([math.prod(shape) for _, shape in order])
        where = f"it runs out in {order[int(np.searchsorted(ends, size, side='right'))][0]}"
    cause = f"That length fits the Ray version {format_range(fitting)}. " if fitting else ""
    return (
        f"its flat vector has {size} numbers where the model needs {_size(order)}: {where}. "
        f"{cause}{USUAL_CAUSES}"
    )

"""Matches weights that were saved by name to the legacy model's variables."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from rnn_migrate.checkpoint.account import (
    OPTIMIZER,
    SCALAR,
    TARGET,
    USUAL_CAUSES,
    Account,
    Unused,
    was_trained,
)
from rnn_migrate.checkpoint.trial import Trial
from rnn_migrate.errors import MigrateError
from rnn_migrate.knowledge.checkpoint_algorithms import WITH_TARGET_NETWORK
from rnn_migrate.knowledge.checkpoint_formats import has_modelv1
from rnn_migrate.knowledge.releases import DEFAULT_POLICY
from rnn_migrate.weights.variables import Variable

_SCALARS = re.compile(r"(.*/)?(kl_coeff|entropy_coeff|lr|global_step|timestep)(_\d+)?")
_SLOTS = re.compile(
    r".*/(Adam|RMSProp|Momentum|Adagrad|Adadelta)(_\d+)?|(.*/)?beta[12]_power(_\d+)?"
)
# Keras numbers unnamed layers through the whole graph, so a second policy's start higher.
_KERAS_NAMES = (
    r"dense|(?:depthwise_|separable_)?conv[123]d(?:_transpose)?|embedding|lstm|gru|simple_rnn|rnn"
    r"|(?:batch|layer)_normalization|bidirectional|(?:for|back)ward_(?:lstm|gru)|time_distributed"
    r"|(?:lstm|gru|simple_rnn)_cell|p_re_lu|sequential|model"
)
_OUTSIDE = " (Ray 0.7.7 to 0.8.7 did not save variables outside the model's own scope)"


def match(
    weights: Mapping[str, np.ndarray], policy: str, variables: Sequence[Variable], trial: Trial
) -> Account:
    account, saved = Account(), []
    wanted = {_local(variable.name, DEFAULT_POLICY): variable for variable in variables}
    for name, array in weights.items():
        if _SLOTS.fullmatch(name):
            account.unused.append(Unused(name, array.size, OPTIMIZER))
        elif array.ndim == 0 and _SCALARS.fullmatch(name) and _local(name, policy) not in wanted:
            account.unused.append(Unused(name, 1, SCALAR))
            account.kl_coeff = float(array) if name.endswith("kl_coeff") else account.kl_coeff
        else:
            saved.append(name)
    found = _saved_names(saved, policy, list(wanted), _automatic_name(variables))
    problems = []
    for local, variable in wanted.items():
        source = found.get(local)
        if source is None:
            # Old Ray did not save what custom_loss made, so its own restore began those afresh.
            if was_trained(variable, trial) and variable.reached_by != ("loss",):
                is_outside = not variable.name.startswith(f"{DEFAULT_POLICY}/")
                is_outside &= trial.framework == "tf" and has_modelv1(trial.releases[0])
                problems.append(f"{variable.name} is missing{_OUTSIDE * is_outside}")
        elif weights[source].shape != variable.shape:
            problems.append(f"{source} has shape {weights[source].shape}, not {variable.shape}")
        else:
            account.arrays[variable.name], account.saved_as[variable.name] = weights[source], source
    taken = set(found.values())
    left = [name for name in saved if name not in taken]
    is_copy = sorted(weights[name].shape for name in left) == sorted(
        weights[n].shape for n in taken
    )
    if is_copy and trial.algorithm in WITH_TARGET_NETWORK:
        account.unused += [Unused(name, weights[name].size, TARGET) for name in left]
    else:
        problems += [f"{name} is left over" for name in left]
    if problems:
        more = f"; and {len(problems) - 8} more" if len(problems) > 8 else ""
        raise MigrateError(f"{'; '.join(problems[:8])}{more}. {USUAL_CAUSES}")
    return account


def name_list(
    listed: Mapping[str, np.ndarray], variables: Sequence[Variable]
) -> dict[str, np.ndarray]:
    """Eager mode saved `model.variables()` without their names, and a target network's after."""
    places = {v.position: _local(v.name, DEFAULT_POLICY) for v in variables}
    return {
        places.get(place, f"array {place} of the list"): array
        for place, array in enumerate(listed.values())
    }


def among(names: Sequence[str], policy: str, variables: Sequence[Variable]) -> dict[str, str]:
    """For each variable that has one, its name among `names`."""
    wanted = {_local(variable.name, DEFAULT_POLICY): variable.name for variable in variables}
    found = _saved_names(names, policy, list(wanted), _automatic_name(variables))
    return {wanted[local]: name for local, name in found.items()}


def _local(name: str, policy: str) -> str:
    """A name without the scopes that RLlib put around the model, which changed between releases."""
    return re.sub(r"^(default_model|func)/", "", name.removeprefix(f"{policy}/"))


def _automatic_name(variables: Sequence[Variable]) -> re.Pattern[str]:
    """Matches what Keras calls an unnamed layer of a stock class, or of one of the model's own."""
    classes = {name for variable in variables for name in variable.layer_classes[:1]}
    own = [re.sub(r"(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", "_", c).lower() for c in classes]
    return re.compile(rf"({'|'.join([_KERAS_NAMES, *map(re.escape, own)])})(?:_(\d+))?")


def _saved_names(
    saved: Sequence[str], policy: str, wanted: Sequence[str], automatic: re.Pattern[str]
) -> dict[str, str]:
    """The saved name for each wanted one that has one."""
    # A script that used tf.train.Saver chose its own outer scope.
    scopes = {
        name.removesuffix(f"/{w}") for w in wanted[:1] for name in saved if name.endswith(f"/{w}")
    }
    best: dict[str, str] = {}
    for scope in (policy, *sorted(scopes, key=len)):
        local = {_local(name, scope): name for name in saved}
        for spell in (_as_written, lambda names: _renumbered(names, automatic)):
            have, want = spell(local), spell(wanted)
            found = {want[key]: local[have[key]] for key in want if key in have}
            if len(found) > len(best):
                best = found
    return best


def _as_written(names: Iterable[str]) -> dict[str, str]:
    return {name: name for name in names}


def _renumbered(names: Iterable[str], automatic: re.Pattern[str]) -> dict[str, str]:
    """Each name, keyed by how it would read had Keras started counting at zero."""
    names = list(names)
    numbers = defaultdict(set)
    for part in {part for name in names for part in name.split("/")}:
        if found := automatic.fullmatch(part):
            numbers[found[1]].add(int(found[2] or 0))

    def from_zero(part: str) -> str:
        found = automatic.fullmatch(part)
        return f"{found[1]}_{int(found[2] or 0) - min(numbers[found[1]])}" if found else part

    return {"/".join(map(from_zero, name.split("/"))): name for name in names}

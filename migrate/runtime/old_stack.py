"""Loads weights, filters and progress into policies of the old API stack."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rnn_migrate.errors import MigrateError
from rnn_migrate.runtime import optimizers
from rnn_migrate.runtime.arrays import is_key_of
from rnn_migrate.runtime.environment import check_filterable, check_key_order
from rnn_migrate.runtime.filter_files import FilterStatistics, load_filter
from rnn_migrate.runtime.progress_files import Progress, load_progress

_COUNTERS = [
    f"num_{unit}_steps_{verb}" for unit in ("env", "agent") for verb in ("sampled", "trained")
]


def load_policy(policy: Any, folder: Path, entry: Mapping[str, Any], any_key_order: bool) -> None:
    space = getattr(policy.observation_space, "original_space", policy.observation_space)
    if not any_key_order:
        check_key_order(space)
    weights = load_weights(policy, folder / entry["weights"])
    if entry["filter"]:
        statistics = load_filter(folder / entry["filter"])
        check_filterable(space, statistics.keeps_type)
        _load_filter(policy, statistics)
    resume_policy(policy, weights, load_progress(folder, entry.get("progress", {})))


def load_weights(policy: Any, path: Path) -> dict[str, Any]:
    """Returns the model's variables, by their keys in the file."""
    if policy.framework == "torch":
        import torch

        policy.model.load_state_dict(torch.load(path, weights_only=True))
        weights = dict(policy.model.named_parameters())
    else:
        weights = _load_variables(policy, path)
    if hasattr(policy, "update_target"):
        policy.update_target(1.0)
    return weights


def resume_policy(policy: Any, weights: Mapping[str, Any], progress: Progress) -> None:
    if progress.adam and policy.framework == "torch":
        optimizers.fill_torch(policy._optimizers[0], weights, progress.adam)
    elif progress.adam:
        optimizers.fill_tensorflow(policy, weights, progress.adam)
    if progress.kl_coeff is not None and hasattr(policy, "_set_kl_coeff"):
        policy._set_kl_coeff(progress.kl_coeff)
    elif progress.kl_coeff is not None and hasattr(policy, "kl_coeff"):
        policy.kl_coeff = progress.kl_coeff
    policy.on_global_var_update({"timestep": progress.timesteps or 0})


def spread(algorithm: Any, timesteps: int) -> None:
    """From the local policies to the algorithm and its other runners."""
    algorithm._counters.update(dict.fromkeys(_COUNTERS, timesteps))
    runners = getattr(algorithm, "env_runner_group", None) or algorithm.workers
    local = getattr(runners, "local_env_runner", None) or runners.local_worker()
    filters = {name: kept.as_serializable() for name, kept in local.filters.items()}
    runners.sync_weights(global_vars={"timestep": timesteps})
    on_each = getattr(runners, "foreach_env_runner", None) or runners.foreach_worker
    on_each(lambda runner: runner.sync_filters(filters))


def _load_variables(policy: Any, path: Path) -> dict[str, Any]:
    """RLlib's own `set_weights` skips names that it does not know, so this checks each one."""
    variables = policy.model.variables()
    with np.load(path) as saved:
        arrays = dict(saved)
    if len(arrays) != len(variables):
        raise MigrateError(f"{path} holds {len(arrays)} variables, the model {len(variables)}.")
    for variable, (key, array) in zip(variables, arrays.items(), strict=True):
        if not is_key_of(key, variable) or array.shape != tuple(variable.shape):
            raise MigrateError(
                f"{path} holds {key} {array.shape} where the model has {variable.name} "
                f"{tuple(variable.shape)}. The class, its options or the spaces have changed."
            )
    for variable, array in zip(variables, arrays.values(), strict=True):
        optimizers.assign(policy, variable, array)
    return dict(zip(arrays, variables, strict=True))


def _load_filter(policy: Any, statistics: FilterStatistics) -> None:
    from ray.rllib.connectors.agent.synced_filter import SyncedFilterAgentConnector

    (connector,) = policy.agent_connectors[SyncedFilterAgentConnector]
    running, connector.filter.clip = connector.filter.running_stats, statistics.clip or None
    # Ray 2.9 keeps the squares under another name.
    squares = "sum_sq_diff_array" if hasattr(running, "sum_sq_diff_array") else "std_array"
    running.num_pushes = statistics.count
    running.mean_array = statistics.mean.reshape(running.shape)
    setattr(running, squares, statistics.squares.reshape(running.shape))

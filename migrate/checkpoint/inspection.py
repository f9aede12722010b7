"""What a checkpoint holds, and what converting it would need. No framework is imported."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from rnn_migrate.checkpoint.choose import check_algorithm_of_class, possible_releases
from rnn_migrate.checkpoint.evidence import algorithm_for, spaces_for
from rnn_migrate.checkpoint.saved import SavedCheckpoint
from rnn_migrate.checkpoint.stock import catalog
from rnn_migrate.checkpoint.stock.plan import plan
from rnn_migrate.checkpoint.trial import Trial, params_for
from rnn_migrate.errors import MigrateError
from rnn_migrate.knowledge.checkpoint_formats import format_range
from rnn_migrate.knowledge.releases import RayVersion, wraps_modelv1
from rnn_migrate.scenario.record import Scenario

FORMAT = 1


def inspect(
    saved: SavedCheckpoint, scenarios: Sequence[Scenario], from_ray: RayVersion | None
) -> dict[str, Any]:
    return {
        "schema": FORMAT,
        "checkpoint": str(saved.path),
        "layout": saved.layout.description,
        "ray": format_range(saved.releases),
        "params": saved.params_file and str(saved.params_file),
        **asdict(saved.counters),
        "policies": {name: _policy(saved, name, scenarios, from_ray) for name in saved.policies},
        "weightless_policies": list(saved.weightless),
    }


def _policy(
    saved: SavedCheckpoint, name: str, scenarios: Sequence[Scenario], from_ray: RayVersion | None
) -> dict[str, Any]:
    policy = saved.policies[name]
    is_flat = isinstance(policy.weights, np.ndarray)
    arrays: Any = {"one flat vector": policy.weights} if is_flat else policy.weights
    algorithm, is_known = algorithm_for(saved, name, Scenario())
    found: dict[str, Any] = {
        "algorithm": algorithm if is_known else None,
        "policy_class": policy.own_class,
        "framework": policy.framework,
        "custom_model": None,
        "network": None,
        "observation": policy.spaces.observation and str(policy.spaces.observation),
        "action": policy.spaces.action and str(policy.spaces.action),
        "filter": "MeanStdFilter" if policy.filter else None,
        "adam_steps": policy.adam and policy.adam.steps,
        "kl_coeff": policy.kl_coeff,
        "layers": {key: list(array.shape) for key, array in arrays.items()},
        "needs": [],
        "notes": [],
    }
    try:
        if custom := params_for(saved, name).get("model", {}).get("custom_model"):
            found["custom_model"] = custom
            check_algorithm_of_class(Trial(algorithm, saved.releases, {}).algorithm)
            return found | {"needs": _needs_of_a_class(saved, name, scenarios, from_ray)}
        chosen = plan(saved, name, [s for s in scenarios if not s.model], from_ray)
    except MigrateError as error:
        return found | {"needs": [str(error)]}
    network = chosen.network
    if is_flat or policy.framework == "tf2":  # which saved no names
        found["layers"] = {v.name: list(v.shape) for v in catalog.variables_of(network)}
    spaces = {"observation": str(network.observation), "action": str(network.action)}
    described = {"algorithm": chosen.trial.algorithm, "network": network.name, **spaces}
    return found | described | {"notes": chosen.notes}


def _needs_of_a_class(
    saved: SavedCheckpoint, name: str, scenarios: Sequence[Scenario], from_ray: RayVersion | None
) -> list[str]:
    stated = next((s for s in scenarios if s.model and s.policy in (name, None)), Scenario())
    scenario, releases = (
        spaces_for(saved, name, stated),
        possible_releases(saved, from_ray or stated.ray),
    )
    needs = ["the project before and after the rewrite, as --old and --new"]
    if not (scenario.observation and scenario.action):
        needs.append(
            "its observation and action spaces, in a scenario unless --old spells them out"
        )
    if len(set(map(wraps_modelv1, releases))) > 1:
        needs.append("the Ray version, unless the imports of --old show it")
    return needs

"""How a policy was trained: its trial's config, joined with its scenario."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from rnn_migrate.checkpoint.saved import SavedCheckpoint
from rnn_migrate.errors import MigrateError
from rnn_migrate.knowledge.checkpoint_algorithms import CONVERTIBLE
from rnn_migrate.knowledge.checkpoint_formats import DEPRECATED, ppo_sets_value_sharing
from rnn_migrate.knowledge.releases import RayVersion
from rnn_migrate.knowledge.stock_networks import has_optional_preprocessors, pg_skips_preprocessors
from rnn_migrate.scenario.record import Framework

ACTION_KEYS = ("clip_actions", "normalize_actions")
# Elsewhere null is a choice: as an activation, it is the linear one.
_UNSET_AS_NULL = ("conv_filters", "state_shape", "custom_preprocessor", "custom_action_dist")


@dataclass(frozen=True)
class Trial:
    algorithm: str
    releases: tuple[RayVersion, ...]  # every Ray that may have written the checkpoint
    params: Mapping[str, Any]  # the trainer's config for this policy; empty if there is none
    framework: Framework = "tf"

    def __post_init__(self) -> None:
        if self.algorithm not in CONVERTIBLE:
            raise unsupported(self.algorithm)

    @property
    def trained_values(self) -> bool:
        return self.algorithm != "PG" and (
            self.algorithm != "PPO" or bool(self.params.get("use_gae", True))
        )


def unsupported(algorithm: str) -> MigrateError:
    return MigrateError(
        f"its algorithm is {algorithm}. Only checkpoints of {', '.join(CONVERTIBLE)} "
        "can be converted"
    )


def listed_policies(saved: SavedCheckpoint) -> dict[str, Any]:
    multiagent = (saved.params or {}).get("multiagent", {})
    policies = multiagent.get("policies") or multiagent.get("policy_graphs")
    return policies if isinstance(policies, dict) else {}


def params_for(saved: SavedCheckpoint, policy: str) -> dict[str, Any]:
    """The trainer's config, with what `multiagent` overrides and what the policy itself saved."""
    params, entry = dict(saved.params or {}), listed_policies(saved).get(policy)
    if isinstance(entry, list) and len(entry) == 4 and isinstance(entry[3], dict):
        params = merged(params, entry[3])
    if policy in saved.policies:
        params = merged(params, saved.policies[policy].config)
    if saved.releases[-1] < (2, 0, 0):  # whose sampler took these from the trainer alone
        params = {key: value for key, value in params.items() if key not in ACTION_KEYS}
        params |= {key: value for key, value in (saved.params or {}).items() if key in ACTION_KEYS}
    if not isinstance(params.get("model", {}), dict):
        raise MigrateError('its "model" in params.json is not an object')
    return params


def merged(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    result = dict(base)
    for key, value in overrides.items():
        is_table = isinstance(value, dict) and isinstance(base.get(key), dict)
        result[key] = merged(base[key], value) if is_table else value
    return result


def model_config(params: Mapping[str, Any], algorithm: str, ray: RayVersion) -> dict[str, Any]:
    """The old model config that `params` spells out."""
    given = params.get("model", {}).items()
    config = {key: value for key, value in given if value is not None or key not in _UNSET_AS_NULL}
    config = {key: value for key, value in config.items() if value != DEPRECATED}
    config.pop("custom_model", None)
    for key in ("custom_options", "custom_model_config"):
        if not isinstance(config.get(key, {}), dict):  # Ray 0.8's mark for "not set"
            del config[key]
    if algorithm == "PPO":  # whose own key overwrote the model's
        if ppo_sets_value_sharing(ray):
            config.pop("vf_share_layers", None)
        if params.get("vf_share_layers", DEPRECATED) != DEPRECATED:
            config["vf_share_layers"] = bool(params["vf_share_layers"])
    return config


def skips_preprocessors(trial: Trial, ray: RayVersion) -> bool:
    """Whether observations reached the filter and the model as the environment gave them."""
    is_default = trial.algorithm == "PG" and pg_skips_preprocessors(ray)
    is_unset = trial.params.get("preprocessor_pref", "") is None and has_optional_preprocessors(ray)
    return is_unset or bool(trial.params.get("_disable_preprocessor_api", is_default))


def conflicts(scenario: Mapping[str, Any], params: Mapping[str, Any]) -> list[str]:
    found = []
    for key in sorted(scenario.keys() & params.keys()):
        if isinstance(scenario[key], dict) and isinstance(params[key], dict):
            found += [f"{key}.{text}" for text in conflicts(scenario[key], params[key])]
        elif scenario[key] != params[key]:
            found.append(
                f"{key} is {scenario[key]!r} in the scenario, {params[key]!r} in params.json"
            )
    return found

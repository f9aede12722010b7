"""The way on: puts a converted checkpoint into an algorithm on current Ray."""

from __future__ import annotations

import importlib
import json
import os
import pkgutil
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from rnn_migrate.errors import MigrateError
from rnn_migrate.knowledge.releases import DEFAULT_POLICY
from rnn_migrate.runtime.arrays import is_key_of
from rnn_migrate.runtime.environment import check_filterable, check_key_order
from rnn_migrate.runtime.filter_files import load_filter

FORMAT = 1


class Converted:
    """A folder that `rnn-migrate checkpoint` or `rnn-migrate export` wrote.

    algorithm = Converted("out").build(PPOConfig().environment(MyEnv))
    """

    def __init__(self, folder: str | os.PathLike[str], *, any_key_order: bool = False) -> None:
        """`any_key_order` vouches that a Dict observation was in its unsorted order on old Ray."""
        self.folder, self.any_key_order = Path(folder).resolve(), any_key_order
        try:
            self.settings = json.loads((self.folder / "config.json").read_bytes())
            found, self.target = self.settings["format"], self.settings["target"]
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise MigrateError(f"{folder} holds no config.json that rnn-migrate wrote.") from error
        if found != FORMAT:
            raise MigrateError(f"{folder} has format {found}; this release reads {FORMAT}.")
        self.policies: dict[str, Any] = self.settings["policies"]

    def build(self, config: Any) -> Any:
        """An algorithm that holds the weights and filters, from a config with an environment."""
        algorithm = self.configure(config).build()
        self.restore(algorithm)
        return algorithm

    def configure(self, config: Any) -> Any:
        """Give an `AlgorithmConfig` the model, and the settings that keep its behaviour."""
        defaults = type(config)()
        carried = {
            key: value
            for key, value in self.settings["training"].items()
            if config.get(key, None) == defaults.get(key, None)  # the caller's choices win
        }
        if self.target == "rlmodule":
            return self._for_new_stack(config, carried)
        self._for_old_stack(config).update_from_dict(carried)
        own_class = config.model.get("custom_model") if self.target == "tf" else None
        if list(self.policies) == [DEFAULT_POLICY] and not _is_multi_agent(config):
            return config.update_from_dict(self._policy_settings(DEFAULT_POLICY, own_class))
        from ray.rllib.policy.policy import PolicySpec

        specs = _policy_specs(config)
        for policy_id in self.policies:
            spec = specs[policy_id] = specs.get(policy_id) or PolicySpec()
            spec.config = {**(spec.config or {}), **self._policy_settings(policy_id, own_class)}
        return config.multi_agent(policies=specs)

    def restore(self, algorithm: Any) -> None:
        """Load the weights and filters into an algorithm built from a configured config."""
        if self.target == "rlmodule":
            return  # its module spec names the weights, and its connector the statistics
        for policy_id in self.policies:
            self._load(algorithm.get_policy(policy_id), policy_id)
        runners = getattr(algorithm, "env_runner_group", None) or algorithm.workers
        local = getattr(runners, "local_env_runner", None) or runners.local_worker()
        filters = {name: kept.as_serializable() for name, kept in local.filters.items()}
        runners.sync_weights()
        on_each = getattr(runners, "foreach_env_runner", None) or runners.foreach_worker
        on_each(lambda runner: runner.sync_filters(filters))

    def _for_old_stack(self, config: Any) -> Any:
        if hasattr(config, "api_stack"):
            config.api_stack(
                enable_rl_module_and_learner=False, enable_env_runner_and_connector_v2=False
            )
        if self.target == "torch":
            return config.framework("torch")
        if os.environ.get("TF_USE_LEGACY_KERAS", "").lower() not in ("1", "true"):
            raise MigrateError("set TF_USE_LEGACY_KERAS=1 first: RLlib cannot train with Keras 3.")
        return config if config.framework_str in ("tf", "tf2") else config.framework("tf2")

    def _policy_settings(self, policy_id: str, model_class: Any = None) -> dict[str, Any]:
        entry = self.policies[policy_id]
        if self.target == "torch":
            self._exported_module(policy_id)
        try:
            model_class = model_class or pkgutil.resolve_name(entry["model_class"])
        except (ImportError, AttributeError) as error:
            raise MigrateError(
                f"cannot import {entry['model_class']} ({error}). Put the migrated project on "
                "PYTHONPATH."
            ) from error
        keys = ("observation_filter", "clip_actions", "normalize_actions", "clip_rewards")
        model = {**entry["model"], "custom_model": model_class}
        return {"model": model, **{key: entry[key] for key in keys}}

    def _exported_module(self, policy_id: str) -> ModuleType:
        from ray import cloudpickle

        if str(self.folder) not in sys.path:
            sys.path.insert(0, str(self.folder))
        module = importlib.import_module(self.policies[policy_id]["model_class"].split(":")[0])
        if Path(module.__file__ or "").resolve().parent != self.folder:
            raise MigrateError(f"{module.__name__} is already imported, from {module.__file__}.")
        cloudpickle.register_pickle_by_value(module)  # remote runners do not have it on their path
        return module

    def _for_new_stack(self, config: Any, training: dict[str, Any]) -> Any:
        from ray.rllib.core.rl_module import MultiRLModuleSpec

        for key in ("lr", "entropy_coeff"):  # today a schedule goes in the setting's own place
            if schedule := training.pop(f"{key}_schedule", None):
                training[key] = schedule
        config.update_from_dict(training)
        modules = {policy_id: self._exported_module(policy_id) for policy_id in self.policies}
        # Connectors serve all policies at once, so those of one module must do for the rest.
        needs = {
            module: {type(step).__name__ for step in module.connectors()}
            for module in modules.values()
        }
        fullest = max(needs, key=lambda module: len(needs[module]))
        if missing := set().union(*needs.values()) - needs[fullest]:
            raise MigrateError(
                f"the policies need different connectors. Call {fullest.__name__}.configure "
                f"yourself, and add {', '.join(sorted(missing))} from the other modules."
            )
        fullest.configure(config)
        if not _is_multi_agent(config) and list(modules) == [DEFAULT_POLICY]:
            return config
        specs = {policy_id: module.module_spec() for policy_id, module in modules.items()}
        config.multi_agent(policies={*_policy_specs(config), *modules})
        return config.rl_module(rl_module_spec=MultiRLModuleSpec(rl_module_specs=specs))

    def _load(self, policy: Any, policy_id: str) -> None:
        entry = self.policies[policy_id]
        space = getattr(policy.observation_space, "original_space", policy.observation_space)
        if not (self.any_key_order and self.target == "tf"):
            check_key_order(space)
        if self.target == "torch":
            import torch

            weights = torch.load(self.folder / entry["weights"], weights_only=True)
            policy.model.load_state_dict(weights)
        else:
            _load_variables(policy, self.folder / entry["weights"])
        if entry["filter"]:
            check_filterable(space)
            _load_filter(policy, self.folder / entry["filter"])


def _is_multi_agent(config: Any) -> bool:
    return list(config.policies) != [DEFAULT_POLICY]


def _policy_specs(config: Any) -> dict[str, Any]:
    from ray.rllib.policy.policy import PolicySpec

    if not _is_multi_agent(config):
        return {}
    specs = config.policies if isinstance(config.policies, dict) else dict.fromkeys(config.policies)
    return {
        name: PolicySpec(*spec) if isinstance(spec, tuple | list) else spec or PolicySpec()
        for name, spec in specs.items()
    }


def _load_variables(policy: Any, path: Path) -> None:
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
        if session := policy.get_session():
            session.run(variable.initializer, {variable.initializer.inputs[1]: array})
        else:
            variable.assign(array)


def _load_filter(policy: Any, path: Path) -> None:
    from ray.rllib.connectors.agent.synced_filter import SyncedFilterAgentConnector

    (connector,) = policy.agent_connectors[SyncedFilterAgentConnector]
    statistics, running = load_filter(path), connector.filter.running_stats
    # Ray 2.9 keeps the squares under another name.
    squares = "sum_sq_diff_array" if hasattr(running, "sum_sq_diff_array") else "std_array"
    running.num_pushes = statistics.count
    running.mean_array = statistics.mean.reshape(running.shape)
    setattr(running, squares, statistics.squares.reshape(running.shape))

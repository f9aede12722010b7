"""The way on: puts a converted checkpoint into an algorithm on current Ray."""

from __future__ import annotations

import os
import pkgutil
import warnings
from pathlib import Path
from typing import Any

from rnn_migrate.errors import MigrateError
from rnn_migrate.knowledge.releases import DEFAULT_POLICY
from rnn_migrate.runtime import new_stack, old_stack
from rnn_migrate.runtime.environment import end_episodes
from rnn_migrate.runtime.folder import exported_module, read_settings, saved_training
from rnn_migrate.runtime.learning import algorithm_of, carry_training
from rnn_migrate.runtime.progress_files import load_progress

_ACTING = ("observation_filter", "clip_actions", "normalize_actions", "clip_rewards")


class Converted:
    """A folder that `rnn-migrate checkpoint` or `rnn-migrate export` wrote.

    algorithm = Converted("out").build(PPOConfig().environment(MyEnv))
    """

    def __init__(self, folder: str | os.PathLike[str], *, any_key_order: bool = False) -> None:
        """`any_key_order` vouches that a Dict observation was in its unsorted order on old Ray."""
        self.folder, self.any_key_order = Path(folder).resolve(), any_key_order
        self.settings = read_settings(self.folder)
        self.target: str = self.settings["target"]
        self.policies: dict[str, Any] = self.settings["policies"]

    def build(self, config: Any) -> Any:
        """An algorithm that holds the weights and filters, from a config with an environment."""
        algorithm = self.configure(config).build()
        self.restore(algorithm)
        return algorithm

    def configure(self, config: Any) -> Any:
        """Give an `AlgorithmConfig` the model, and the algorithm and settings of the old trial."""
        chosen = algorithm_of(config)
        training = saved_training(self.folder, self.settings, chosen)
        if self.target != "rlmodule":
            self._for_old_stack(config)
        problems = list(carry_training(config, training))
        if episodes := self.settings.get("episodes"):
            problems += end_episodes(config, episodes)
        for warning in problems:
            warnings.warn(warning, stacklevel=2)
        own: dict[str, dict[str, Any]] = {
            policy_id: entry.get("training", {}) if chosen == training.base else {}
            for policy_id, entry in self.policies.items()
        }
        single = list(self.policies) == [DEFAULT_POLICY] and not _is_multi_agent(config)
        if single:
            config.update_from_dict(own[DEFAULT_POLICY])
        if self.target == "rlmodule":
            self._add_modules(config, own, single, is_appo=chosen == "APPO")
        else:
            self._add_models(config, own, single)
        trained = self.settings.get("policies_to_train")
        if trained is not None and config.policies_to_train is None and not single:
            config.multi_agent(policies_to_train=[p for p in trained if p in config.policies])
        return config

    def restore(self, algorithm: Any) -> None:
        """Load the weights, filters and progress into an algorithm of a configured config."""
        saved = {name: entry.get("progress", {}) for name, entry in self.policies.items()}
        timesteps = max(progress.get("timesteps", 0) for progress in saved.values())
        algorithm._iteration = max(progress.get("iterations", 0) for progress in saved.values())
        if self.target == "rlmodule":  # whose config has loaded the weights and filters
            progress = {name: load_progress(self.folder, entry) for name, entry in saved.items()}
            new_stack.resume(algorithm, progress, timesteps)
            return
        for policy_id in self.policies:
            self._load(algorithm.get_policy(policy_id), policy_id)
        old_stack.spread(algorithm, timesteps)

    def _for_old_stack(self, config: Any) -> Any:
        if hasattr(config, "api_stack"):
            config.api_stack(
                enable_rl_module_and_learner=False, enable_env_runner_and_connector_v2=False
            )
        if self.target == "torch":
            return config.framework("torch")
        if os.environ.get("TF_USE_LEGACY_KERAS", "").lower() not in ("1", "true"):
            raise MigrateError("set TF_USE_LEGACY_KERAS=1 first: RLlib cannot train with Keras 3.")
        own_class = config.model.get("custom_model")
        classes = [own_class or self._model_class(policy_id) for policy_id in self.policies]
        has_own_loss = any(map(_has_own_loss, classes))
        if config.framework_str == "tf2" and has_own_loss:
            warnings.warn('RLlib never calls custom_loss under "tf2". Use "tf".', stacklevel=3)
        if config.framework_str in ("tf", "tf2"):
            return config
        return config.framework("tf" if has_own_loss else "tf2")

    def _add_models(self, config: Any, own: dict[str, dict[str, Any]], single: bool) -> None:
        own_class = config.model.get("custom_model") if self.target == "tf" else None
        if single:
            config.update_from_dict(self._policy_settings(DEFAULT_POLICY, own_class))
            return
        specs = _policy_specs(config)
        for policy_id in self.policies:
            spec = specs[policy_id] = specs.get(policy_id) or _new_spec()
            settings = self._policy_settings(policy_id, own_class)
            spec.config = {**own[policy_id], **(spec.config or {}), **settings}
        # For single actions and for pooling filters, RLlib asks the algorithm and not the policy.
        first = next(iter(self.policies.values()))
        config.update_from_dict({key: first[key] for key in _ACTING if key != "clip_rewards"})
        config.multi_agent(policies=specs)

    def _add_modules(
        self, config: Any, own: dict[str, dict[str, Any]], single: bool, is_appo: bool
    ) -> None:
        modules = {
            policy_id: exported_module(self.folder, entry["configure"].partition(":")[0])
            for policy_id, entry in self.policies.items()
        }
        if not single:
            theirs = config.algorithm_config_overrides_per_module
            overrides = {name: {**own[name], **theirs.get(name, {})} for name in own if own[name]}
            config.multi_agent(policies={*_policy_specs(config), *modules})
            config.rl_module(algorithm_config_overrides_per_module=overrides)
        new_stack.set_up(config, modules, single, is_appo)

    def _policy_settings(self, policy_id: str, model_class: Any = None) -> dict[str, Any]:
        entry = self.policies[policy_id]
        model = {**entry["model"], "custom_model": model_class or self._model_class(policy_id)}
        return {"model": model, **{key: entry[key] for key in _ACTING}}

    def _model_class(self, policy_id: str) -> Any:
        name = self.policies[policy_id]["model_class"]
        module, _, own_name = name.partition(":")
        if self.target == "torch" or f"{module}.py" in self.settings["files"]:
            return getattr(exported_module(self.folder, module), own_name)
        try:
            return pkgutil.resolve_name(name)
        except (ImportError, AttributeError) as error:
            raise MigrateError(
                f"cannot import {name} ({error}). Put the migrated project on PYTHONPATH."
            ) from error

    def _load(self, policy: Any, policy_id: str) -> None:
        vouched = self.any_key_order and self.target == "tf"
        old_stack.load_policy(policy, self.folder, self.policies[policy_id], vouched)


def _has_own_loss(model_class: Any) -> bool:
    method = getattr(model_class, "custom_loss", None)
    return method is not None and not method.__module__.startswith("ray.")


def _is_multi_agent(config: Any) -> bool:
    return list(config.policies) != [DEFAULT_POLICY]


def _new_spec(*fields: Any) -> Any:
    from ray.rllib.policy.policy import PolicySpec

    return PolicySpec(*fields)


def _policy_specs(config: Any) -> dict[str, Any]:
    if not _is_multi_agent(config):
        return {}
    specs = config.policies if isinstance(config.policies, dict) else dict.fromkeys(config.policies)
    return {
        name: _new_spec(*spec) if isinstance(spec, tuple | list) else spec or _new_spec()
        for name, spec in specs.items()
    }

"""The settings of an old trial under today's names, and a line for each that is left behind."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from rnn_migrate.knowledge.checkpoint_formats import DEPRECATED
from rnn_migrate.knowledge.config_keys import Renamed, changed_keys, fate
from rnn_migrate.knowledge.losses import horizon_lifts_time_limit
from rnn_migrate.knowledge.old_defaults import flat_defaults, flattened, nested
from rnn_migrate.knowledge.releases import DEFAULT_POLICY, RayVersion
from rnn_migrate.knowledge.targets import NEWEST_TARGET, OLDEST_TARGET
from rnn_migrate.knowledge.todays_settings import carried, translated
from rnn_migrate.training.corrections import Correction, dqn_on_new_stack, for_replay, for_schedules
from rnn_migrate.training.recipe import ALGORITHMS, Recipe

# What a policy learns by. Each policy can have its own.
_POLICY_KEYS = """
    gamma lambda lr lr_schedule grad_clip use_gae use_critic kl_coeff kl_target use_kl_loss
    clip_param vf_clip_param vf_loss_coeff entropy_coeff entropy_coeff_schedule opt_type decay
    momentum epsilon vtrace_clip_rho_threshold vtrace_clip_pg_rho_threshold explore adam_epsilon
    n_step double_q dueling hiddens noisy sigma0 num_atoms v_min v_max tau exploration_config
    td_error_loss_fn categorical_distribution_temperature
"""
# What the algorithm samples and batches by.
_ALGORITHM_KEYS = """
    train_batch_size rollout_fragment_length batch_mode minibatch_size num_epochs simple_optimizer
    shuffle_batch_per_epoch update_worker_filter_stats use_worker_filter_stats preprocessor_pref
    broadcast_interval learner_queue_size minibatch_buffer_size replay_proportion
    replay_buffer_num_slots replay_buffer_config target_network_update_freq training_intensity
    num_steps_sampled_before_learning_starts
"""
POLICY_KEYS = frozenset(_POLICY_KEYS.split())
_CARRIED = POLICY_KEYS | frozenset(_ALGORITHM_KEYS.split())
# These reach the converted folder through each policy's entry, or choose the target.
_BY_OTHER_WAYS = (
    *("clip_actions", "normalize_actions", "clip_rewards", "observation_filter", "model"),
    *("framework", "eager", "use_pytorch", "vf_share_layers"),
)
_POLICIES = ("multiagent.policies", "multiagent.policy_graphs", "multiagent.policies_to_train")
_OLD_STACK_ONLY = ("exploration_config", "replay_buffer_config", "simple_optimizer")
_ON_BOTH_STACKS = re.compile(r"(_epsilon|_timesteps|_final_eps|buffer_size|capacity|_alpha|_beta)$")
_CLASS = re.compile(r"<(?:class ')?(?:ray\.[\w.]+\.)?([\w.]+)'?>")
_EPISODE_KEYS = ("horizon", "soft_horizon", "no_done_at_end")


@dataclass(frozen=True)
class Training:
    algorithm: str
    recipe: Recipe | None  # None for an algorithm that goes on with today's own loss
    settings: dict[str, Any]
    per_policy: dict[str, dict[str, Any]] = field(default_factory=dict)  # what differs from those
    policies_to_train: list[str] | None = None
    notes: list[str] = field(default_factory=list)
    episodes: dict[str, Any] | None = None  # how they ended, where the config had a say

    @property
    def runs_on(self) -> str:
        return self.recipe.base if self.recipe else self.algorithm

    def learns_as(self, other: Training) -> bool:
        parts = [training.recipe and training.recipe.parts for training in (self, other)]
        is_same = self.settings == other.settings and self.episodes == other.episodes
        return parts[0] == parts[1] and is_same


def training_of(
    algorithm: str,
    ray: RayVersion,
    trained_on: str,
    target: str,
    params: Mapping[str, Any],
    policies: Mapping[str, Mapping[str, Any]] | None = None,
    gaussian_actions: bool = True,
) -> Training:
    """`params` is the trainer's config, and `policies` each policy's with its overrides."""
    recipe = None
    if algorithm in ALGORITHMS:
        recipe = Recipe(algorithm, ray, target, trained_on).for_config(params)
        recipe = replace(recipe, gaussian_entropy=gaussian_actions)

    def corrections_of(given: Mapping[str, Any]) -> list[Correction]:
        old = _with_defaults(algorithm, ray, given)
        if recipe:
            return [*recipe.each_correction(old), Correction(recipe.fixed_settings)]
        return [*for_schedules(old, algorithm, ray, trained_on, target), *for_replay(old)]

    def settings_of(given: Mapping[str, Any]) -> dict[str, Any]:
        corrected = {k: v for one in corrections_of(given) for k, v in one.settings.items()}
        today = _settings(algorithm, ray, recipe, given, corrected)
        if target != "rlmodule":
            return today
        kept = {key: value for key, value in today.items() if key not in _OLD_STACK_ONLY}
        has_agents = any(name != DEFAULT_POLICY for name in policies or ())
        return kept | dqn_on_new_stack(today, has_agents) if algorithm == "DQN" else kept

    settings, per_policy = settings_of(params), {}
    notes = list(_left_behind(algorithm, ray, target, params))
    for policy_id, own in (policies or {}).items():
        differing = {k: v for k, v in settings_of(own).items() if settings.get(k) != v}
        if kept := {key: value for key, value in differing.items() if key in POLICY_KEYS}:
            per_policy[policy_id] = kept
        if shared := sorted(differing.keys() - POLICY_KEYS):
            notes.append(f"{policy_id} now has the algorithm's {', '.join(shared)}, not its own.")
        overrides = {key: value for key, value in own.items() if params.get(key) != value}
        notes += _left_behind(algorithm, ray, target, overrides)
    if algorithm not in ALGORITHMS:
        notes.append(f"{algorithm} goes on with today's loss, which is not held to the old one.")
    if algorithm == "APPO" and not _with_defaults(algorithm, ray, params)["vtrace"]:
        notes.append("This APPO ran without V-trace, which today's always uses.")
    for given in (params, *(policies or {}).values()):
        notes += [one.note for one in corrections_of(given) if one.note]
    trained = (params.get("multiagent") or {}).get("policies_to_train")
    if trained is not None and not isinstance(trained, list):
        notes.append("policies_to_train is not a list. Set it on your config.")
        trained = None
    if episodes := _episodes(params, ray):
        stated = ", ".join(f"{key}={episodes[key]}" for key in _EPISODE_KEYS if episodes[key])
        notes.append(f"Converted keeps {stated} by wrapping the environment of your config.")
    notes = list(dict.fromkeys(notes))
    return Training(algorithm, recipe, settings, per_policy, trained, notes, episodes)


def _episodes(params: Mapping[str, Any], ray: RayVersion) -> dict[str, Any] | None:
    given = {key: params.get(key) for key in _EPISODE_KEYS if params.get(key) != DEPRECATED}
    horizon = given.get("horizon")
    horizon = math.ceil(horizon) if horizon and horizon < math.inf else None
    found = {
        "horizon": horizon,
        "soft_horizon": bool(horizon and given.get("soft_horizon")),
        "no_done_at_end": bool(given.get("no_done_at_end")),
        "lifts_time_limit": bool(horizon) and horizon_lifts_time_limit(ray),
    }
    return found if any(found.values()) else None


def _with_defaults(algorithm: str, ray: RayVersion, params: Mapping[str, Any]) -> dict[str, Any]:
    return nested(flat_defaults(algorithm, ray) | flattened(params))


def _settings(
    algorithm: str,
    ray: RayVersion,
    recipe: Recipe | None,
    params: Mapping[str, Any],
    corrected: dict[str, Any],
) -> dict[str, Any]:
    """Defaults are written out too, so that a later Ray's do not take their place."""
    defaults = flat_defaults(algorithm, ray).items()
    today = {
        path: new
        for key, value in defaults
        for path, new in translated(key, value, NEWEST_TARGET).items()
        if path in _CARRIED and path != "simple_optimizer"
    }
    today |= carried(algorithm, params, ray, NEWEST_TARGET).settings
    today |= _under_todays_names(params) | corrected
    wanted = _CARRIED.union(recipe.fixed_settings if recipe else ())
    return {key: _with_type_named(value) for key, value in today.items() if key in wanted}


def _with_type_named(setting: Any) -> Any:
    """A class in a saved config is only a text about it. RLlib finds its own by their names."""
    if isinstance(setting, dict) and (match := _CLASS.fullmatch(str(setting.get("type")))):
        return {**setting, "type": match[1]}
    return setting


def _left_behind(
    algorithm: str, ray: RayVersion, target: str, params: Mapping[str, Any]
) -> Iterator[str]:
    defaults, stated = flat_defaults(algorithm, ray), flattened(params)
    lost = carried(algorithm, params, ray, NEWEST_TARGET).lost
    yours = []
    for key, value in stated.items():
        unset = [defaults[key]] if key in defaults else [None, False, {}, []]
        is_idle = value in (*unset, DEPRECATED)
        if (
            is_idle
            or key.partition(".")[0] in _BY_OTHER_WAYS
            or key in (*_POLICIES, *_EPISODE_KEYS, *_under_todays_names(params))
        ):
            continue
        if fate(key, NEWEST_TARGET) is None:  # of Ray 2, or of the user's own trainer
            yours.append(key)
        elif key in lost and key != "vtrace":
            yield f"{key} is not carried over: {lost[key]}."
        elif key not in lost and not _is_carried(key, value, target, algorithm):
            yours.append(key.removeprefix("multiagent.").partition(".")[0])
    if yours:
        yield f"These are left to your own config: {', '.join(sorted(set(yours)))}."


def _under_todays_names(params: Mapping[str, Any]) -> dict[str, int]:
    """The counts and switches that Ray 2 already spelled as today's does."""
    later = (key for key in params if key in _CARRIED and fate(key, NEWEST_TARGET) is None)
    return {key: params[key] for key in later if isinstance(params[key], int) and params[key] >= 0}


def _is_carried(key: str, value: Any, target: str, algorithm: str) -> bool:
    if not isinstance(fate(key, NEWEST_TARGET), Renamed):  # it counts towards other settings
        return target != "rlmodule" or algorithm == "DQN"
    if algorithm == "DQN" and _ON_BOTH_STACKS.search(key):
        return True
    sections = {path.partition(".")[0] for path in translated(key, value, NEWEST_TARGET)}
    is_gone = target == "rlmodule" and sections.intersection(_OLD_STACK_ONLY)
    return bool(sections & _CARRIED) and not is_gone


def learning_params(params: Mapping[str, Any]) -> dict[str, Any]:
    """The part of an old config that a policy's loss and optimizer can depend on."""
    wanted = POLICY_KEYS.union(("rollout_fragment_length", "batch_mode"))
    wanted -= {"exploration_config"}  # whose class is only a name in params.json
    return {
        key: value
        for key, value in params.items()
        if key.startswith("vtrace") or wanted.intersection(translated(key, value, NEWEST_TARGET))
    }


def earlier_names() -> dict[str, str]:
    """From a setting's name today to its name on the oldest target, where the two differ."""
    names: dict[str, str] = {}
    for key in changed_keys(NEWEST_TARGET):
        now, then = (translated(key, None, ray) for ray in (NEWEST_TARGET, OLDEST_TARGET))
        names |= {new: old for new, old in zip(now, then, strict=True) if new != old}
    return names

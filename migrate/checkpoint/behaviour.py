"""The settings around a model that keep it acting and learning as it did, and notes on the rest."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from rnn_migrate.checkpoint.trial import Trial
from rnn_migrate.delivery.behaviour import Behaviour
from rnn_migrate.errors import MigrateError
from rnn_migrate.knowledge.checkpoint_formats import has_connectors, normalizes_in_a_wrapper
from rnn_migrate.knowledge.old_defaults import flat_defaults
from rnn_migrate.knowledge.releases import (
    DEFAULT_POLICY,
    RayVersion,
    clips_rewards_to_a_limit,
    format_version,
)
from rnn_migrate.scenario.spaces import Space
from rnn_migrate.training.settings import Training, training_of

_ATARI = re.compile(r"^ALE/|(NoFrameskip|Deterministic)-v\d$")
_PREVIOUS_REWARD = ("lstm_use_prev_action_reward", "lstm_use_prev_reward")


def behaviour_of(
    trial: Trial,
    observation: Space,
    model: Mapping[str, Any],
    words: Collection[str],
    target: str,
    has_filter: bool,
) -> Behaviour:
    """`model` is the old model config, and `words` are the names that the model's code uses."""
    params = flat_defaults(trial.algorithm, max(trial.releases)) | dict(trial.params)
    found = Behaviour(
        bool(params["clip_actions"]), bool(params["normalize_actions"]), _reward_clipping(trial)
    )
    side = {**trial.params.get("model", {}), **model}.get("dim", params["model.dim"])
    may_be_atari = observation.shape[:-1] == (side, side)
    if target == "rlmodule" and may_be_atari and params["preprocessor_pref"] == "deepmind":
        _keep_atari_clipping(found, params["env"])
    reads_rewards = any(map(model.get, _PREVIOUS_REWARD)) or "prev_rewards" in words
    saw_them_clipped = params.get("enable_connectors", has_connectors(max(trial.releases)))
    if reads_rewards and saw_them_clipped and found.clip_rewards and target == "rlmodule":
        raise MigrateError(
            "its model learned from the clipped previous reward, which the new API stack does not "
            "give. Convert it --to torch"
        )
    if reads_rewards and not saw_them_clipped and target != "rlmodule":
        if found.clip_rewards:
            found.clip_rewards = False
            found.notes.append(
                "clip_rewards is now off, so training sees unclipped rewards. The model learned "
                "from the unclipped previous reward, which today's old API stack would clip too. "
                "--to rlmodule keeps both."
            )
        if may_be_atari:
            found.notes.append(
                "On an Atari game, today's old API stack always clips the previous reward, which "
                "the model saw unclipped. Use --to rlmodule there."
            )
    by_position = has_filter or "obs_flat" in words
    if by_position and any(len(part.keys) > 1 for part in _parts(observation)):
        found.notes.append(
            "The filter or the model reads the observation by position, with the keys of its Dict "
            "sorted. If the old space was an OrderedDict in another order, state it as a Tuple."
        )
    if name := model.get("custom_preprocessor"):
        found.notes.append(
            f"The custom preprocessor {name!r} is not carried over, as today's RLlib has none. "
            "Apply it in an environment wrapper."
        )
    return found


def keep_action_scale(found: Behaviour, action: Space, ray: RayVersion) -> None:
    if not (found.normalize_actions and normalizes_in_a_wrapper(ray)):
        return
    if action.kind != "Box":
        found.normalize_actions = False
    elif found.clip_actions and (np.max(action.low) > -1 or np.min(action.high) < 1):
        raise MigrateError(
            f"that Ray clipped each action to {action} before normalize_actions scaled it, and "
            "today's does not. Set normalize_actions to false in params.json, and scale the "
            "actions from [-1, 1] in an environment wrapper that keeps this space"
        )


def _keep_atari_clipping(found: Behaviour, env: object) -> None:
    """Old RLlib saw from the environment that it was Atari. The new API stack does not look."""
    wrappers = (
        "wrap the environment in ray.rllib.env.wrappers.atari_wrappers.wrap_deepmind, with "
        "noframeskip=True for a NoFrameskip id"
    )
    if isinstance(env, str) and _ATARI.search(env):
        found.clip_rewards = True if found.clip_rewards is None else found.clip_rewards
        found.notes.append(f"The new API stack does not prepare Atari frames: {wrappers}.")
    elif found.clip_rewards is None:
        found.notes.append(
            "If this is an Atari game, old RLlib prepared its frames and clipped its rewards: "
            f'{wrappers}, and convert with "clip_rewards": true in params.json.'
        )


def _reward_clipping(trial: Trial) -> float | bool | None:
    value = trial.params.get("clip_rewards")
    if value is None or isinstance(value, bool):
        return value
    if not isinstance(value, int | float):
        raise MigrateError(f"clip_rewards is {value!r} in params.json, not true, false or a number")
    is_limit = value and clips_rewards_to_a_limit(max(trial.releases))
    return float(value) if is_limit else bool(value)  # today's RLlib ignores a whole number


def _parts(space: Space) -> Iterator[Space]:
    yield space
    for child in space.children:
        yield from _parts(child)


def training_for(
    params: Mapping[str, Any] | None,
    trials: Mapping[str, Trial],
    ray: RayVersion,
    trained_on: str,
    target: str,
    actions: Collection[Space],
) -> Training:
    """`params` is the trainer's own config, and `trials` are by policy."""
    first = next(iter(trials.values()))
    policies = {policy_id: trial.params for policy_id, trial in trials.items()}
    common = first.params if list(trials) == [DEFAULT_POLICY] else params or {}
    is_gaussian = any(leaf.kind == "Box" for space in actions for leaf in space.leaves())

    def on(release: RayVersion) -> Training:
        try:
            return training_of(
                first.algorithm, release, trained_on, target, common, policies, is_gaussian
            )
        except (TypeError, ValueError, AttributeError) as error:
            raise MigrateError(
                f"the trial's config has a setting of the wrong kind: {error}."
            ) from None

    training = on(ray)
    if any(not training.learns_as(on(release)) for release in first.releases):
        span = " to ".join(map(format_version, (min(first.releases), max(first.releases))))
        note = (
            f"It is taken to be from Ray {format_version(ray)}. The releases that fit, {span}, "
            "trained in different ways: name the real one with --from-ray."
        )
        training = replace(training, notes=[note, *training.notes])
    return training

"""From a scenario, or the lack of one, to the setups that are worth trying."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from rnn_migrate.knowledge.releases import (
    RENAMED_MODEL_KEYS,
    USUAL_EARLY_RELEASE,
    USUAL_MODELV2_RELEASE,
    USUAL_WRAPPING_RELEASE,
    RayVersion,
    format_version,
    has_only_modelv2,
    wraps_modelv1,
)
from rnn_migrate.proof.infer.guesser import Guesser
from rnn_migrate.proof.infer.spaces import ACTIONS, CONTINUOUS_ACTIONS, VECTOR
from rnn_migrate.proof.records.setup import Setup
from rnn_migrate.proof.records.subjects import Subject
from rnn_migrate.scenario.record import Scenario

MOST_FLIPPED_OPTIONS = 3
USUAL_RELEASES = {"modelv1": USUAL_EARLY_RELEASE, "early_modelv2": USUAL_WRAPPING_RELEASE}
_PREVIOUS_STEP = "lstm_use_prev_action_reward"
_STOCK_NETWORK = re.compile(r"(?<!Slim)FC|(?<!Recurrent)Network$|get_model_v2")


def setup_of(
    subject: Subject, scenario: Scenario, real_ray: RayVersion | None
) -> tuple[Setup, Guesser | None, list[str]]:
    """The setup, a guesser that completes it if the scenario lacks a space, and what is assumed."""
    model, words = subject.model, subject.model.words
    ray, assumed = _release(subject, scenario, real_ray)
    complete = scenario.observation and scenario.action
    config = dict(scenario.config)
    if not config and not complete:
        # A stacked LSTM hides a class's own state, so that config was another model's.
        left_out = ("custom_model", "use_lstm") if model.recurrent else ("custom_model",)
        config = {k: v for k, v in model.project_config.items() if k not in left_out}
        assumed += [f"The model config is the project's own: {config}."] if config else []
    # The port refuses what the project never ran with. A switch that is missing is off.
    config |= {k: on for k, on in model.settled.items() if on or k in (*config, "vf_share_layers")}
    config |= scenario.config  # A checkpoint's trial may have run with something else.
    if subject.use_lstm and not model.recurrent:
        config.setdefault("use_lstm", True)
    if "custom_model_config" in words and not complete:
        config.setdefault("custom_model_config", {})
    own_state = model.recurrent and model.kind == "modelv1"
    sharing = _value_sharing(scenario.algorithm, config, own_state, ray, model.kind)
    setup = Setup(
        scenario.observation or VECTOR,
        scenario.action or ACTIONS[0],
        config | {"vf_share_layers": sharing[0]},
        ray,
        scenario.algorithm,
        model.tensorflow_major,
        own_state,
        "state_shape" in words,
        subject.port_value_function,
        scenario.arguments,
        scenario.weights,
        scenario.new_model,
        scenario.loses_masks,
        subject.framework or "tf",
        bool(subject.framework),
        bool(subject.framework) and "vf_share_layers" not in config,
        has_one_policy=model.has_one_policy,
    )
    setup = setup.with_options(setup.options)
    return setup, None if complete else Guesser(subject, scenario, setup, sharing), assumed


def _value_sharing(
    algorithm: str, config: dict[str, Any], own_state: bool, ray: RayVersion, kind: str
) -> list[bool]:
    """The effective `vf_share_layers`, and then what to try if the original fails with it."""
    if algorithm != "PPO" and kind == "modelv1" and not wraps_modelv1(ray):
        return [True]  # Only PPO had the choice.
    if "vf_share_layers" in config:
        return [config["vf_share_layers"]]
    # A second network has one output, which an action mask does not fit.
    return [True] if own_state or algorithm != "PPO" else [False, True]


def variations(subject: Subject, setup: Setup, guessed_action: bool) -> Iterator[tuple[str, Setup]]:
    """The setup with one switch flipped, for each switch that can change this model."""
    words, config = subject.model.words, setup.config
    is_v1, stacked = subject.model.kind == "modelv1", bool(config.get("use_lstm"))
    unrolls = any("rnn" in word for word in words)
    is_split = setup.is_modelv2 and has_only_modelv2(setup.ray)
    previous = RENAMED_MODEL_KEYS[_PREVIOUS_STEP] if is_split else (_PREVIOUS_STEP,)
    # The networks of RLlib's that a ModelV2 holds read this without its saying so.
    passes_config = setup.is_modelv2 and any(map(_STOCK_NETWORK.search, words))
    switches = {
        "vf_share_layers": passes_config
        or (is_v1 and not setup.own_state and setup.algorithm == "PPO"),
        # RLlib's own LSTM class reads it, so a subclass need not mention it.
        **dict.fromkeys(previous, stacked or (setup.own_state and not unrolls)),
        "free_log_std": is_v1 and setup.action.kind == "Box",
        "no_final_linear": False,
        "use_lstm": stacked,
    }
    for key, applies in switches.items():
        if applies or (key in words and key != "use_lstm"):
            flipped = not config.get(key)
            yield _label(key, flipped), setup.with_config(**{key: flipped})
    if is_v1 and guessed_action and setup.action.kind != "Box":
        continuous = replace(setup, action=CONTINUOUS_ACTIONS)
        yield "Box actions, free_log_std = true", continuous.with_config(free_log_std=True)
    flags = [key for key, value in setup.options.items() if isinstance(value, bool)]
    for key in flags[:MOST_FLIPPED_OPTIONS]:
        flipped = not setup.options[key]
        yield _label(key, flipped), setup.with_options(setup.options | {key: flipped})


def _label(key: str, value: bool) -> str:
    return f"{key} = {str(value).lower()}"


def _release(
    subject: Subject, scenario: Scenario, real_ray: RayVersion | None
) -> tuple[RayVersion, list[str]]:
    origin = subject.model.origin
    stated = origin.version if origin.evidence == "--from-ray" else scenario.ray
    known = stated or origin.version
    if real_ray:
        if known and known != real_ray:
            versions = format_version(known), format_version(real_ray)
            return real_ray, [
                "The model is from Ray {}, but ran on the installed {}.".format(*versions)
            ]
        return real_ray, []
    if stated:
        return stated, []
    if known:
        return known, [f"Ray {format_version(known)}, going by {origin.evidence}."]
    release = USUAL_RELEASES.get(subject.model.kind, USUAL_MODELV2_RELEASE)
    return release, [f"Ray {format_version(release)}: {origin.evidence}."]

"""From a scenario, or the lack of one, to the setups that are worth trying."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from rnn_migrate.harness import guessing
from rnn_migrate.harness.setup import Setup
from rnn_migrate.harness.subjects import Subject
from rnn_migrate.parsing import parse_module
from rnn_migrate.scenario.era import FIRST_WRAPPING_RELEASE, RayVersion, format_version
from rnn_migrate.scenario.record import Scenario

MOST_GUESSES = 12  # observation spaces; each is tried with each kind of action
MOST_FLIPPED_OPTIONS = 3
UNKNOWN_RELEASE: RayVersion = (0, 6, 6)


def candidate_setups(
    subject: Subject, scenario: Scenario, real_ray: RayVersion | None
) -> Iterator[tuple[Setup, list[str]]]:
    """Setups with what each assumes. A scenario that names both spaces gives exactly one."""
    model = subject.model
    ray, assumed = _release(subject, scenario, real_ray)
    reads = guessing.Reads(_reached_functions(subject))
    complete = scenario.observation and scenario.action
    config = dict(scenario.config)
    if not config and not complete and model.project_config:
        config = dict(model.project_config)
        assumed.append(f"The model config is the project's own: {config}.")
    options_key = "custom_model_config" if ray >= (0, 8, 6) else "custom_options"
    known = {**config.get("custom_options", {}), **config.get("custom_model_config", {})}
    guessed = {} if complete else reads.options(known)
    if guessed:
        assumed.append(f"The custom options {guessed} were guessed from their names.")
    if guessed or known or ray >= (0, 8, 6):
        config |= dict.fromkeys({"custom_options", options_key}, known | guessed)
    source = subject.hook_source()
    # RLlib's own default is chosen by the image's size, and only code that asks for it gets it.
    needs_filters = "conv_filters" in source and "_get_filter_config" not in source
    if needs_filters and not complete and not config.get("conv_filters"):
        config["conv_filters"] = guessing.CONV_FILTERS
        assumed.append(f"conv_filters is {guessing.CONV_FILTERS}.")
    if subject.use_lstm and not model.recurrent:
        config.setdefault("use_lstm", True)
    own_state = model.recurrent and model.kind == "modelv1"
    sharing = _value_sharing(scenario.algorithm, config, own_state, ray, model.kind)
    observations = [scenario.observation] if scenario.observation else reads.observations()
    choices = itertools.product(
        [scenario.action] if scenario.action else guessing.ACTION_SPACES,
        itertools.islice(observations, MOST_GUESSES),
        sharing[:1] if complete else sharing,
    )
    for action, observation, shared in choices:
        guesses = [
            f"The {kind} space {space} was guessed: the original runs with it."
            for kind, space in (("observation", observation), ("action", action))
            if getattr(scenario, kind) is None
        ]
        if "vf_share_layers" not in config:
            guesses.append(f"vf_share_layers is {str(shared).lower()}.")
        setup = Setup(
            observation,
            action,
            config | {"vf_share_layers": shared},
            ray,
            scenario.algorithm,
            model.tensorflow_major,
            own_state,
            "state_shape" in source,
            subject.port_value_function,
            scenario.arguments,
            scenario.weights,
            scenario.new_model,
        )
        yield setup, guesses + assumed


def _value_sharing(
    algorithm: str, config: dict[str, Any], own_state: bool, ray: RayVersion, kind: str
) -> list[bool]:
    """The effective `vf_share_layers`, and then what to try if the original fails with it."""
    if algorithm != "PPO" and kind == "modelv1" and ray < FIRST_WRAPPING_RELEASE:
        return [True]  # Only PPO had the choice.
    if "vf_share_layers" in config:
        return [config["vf_share_layers"]]
    # A second network has one output, which an action mask does not fit.
    return [True] if own_state or algorithm != "PPO" else [False, True]


def variations(subject: Subject, setup: Setup, guessed_action: bool) -> Iterator[tuple[str, Setup]]:
    """The setup with one switch flipped, for each switch that can change this model."""
    source, config = subject.hook_source(), setup.config
    is_v1, stacked = subject.model.kind == "modelv1", bool(config.get("use_lstm"))
    switches = {
        "vf_share_layers": is_v1 and not setup.own_state and setup.algorithm == "PPO",
        "lstm_use_prev_action_reward": stacked or (setup.own_state and "rnn" not in source),
        "free_log_std": is_v1 and setup.action.kind == "Box",
        "no_final_linear": False,
        "use_lstm": stacked,
    }
    for key, applies in switches.items():
        if applies or (key in source and key != "use_lstm"):
            flipped = not config.get(key)
            yield _label(key, flipped), setup.with_config(**{key: flipped})
    if is_v1 and guessed_action and setup.action.kind != "Box":
        continuous = replace(setup, action=guessing.CONTINUOUS_ACTIONS)
        yield "Box actions, free_log_std = true", continuous.with_config(free_log_std=True)
    options: dict[str, Any] = dict(config.get("custom_options", {}))
    flags = [key for key, value in options.items() if isinstance(value, bool)]
    for key in flags[:MOST_FLIPPED_OPTIONS]:
        changed = options | {key: not options[key]}
        tables = {
            name: changed for name in ("custom_options", "custom_model_config") if name in config
        }
        yield _label(key, changed[key]), setup.with_config(**tables)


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
    release = UNKNOWN_RELEASE if subject.model.kind == "modelv1" else (0, 7, 7)
    return release, [f"Ray {format_version(release)}: {origin.evidence}."]


def _reached_functions(subject: Subject) -> Iterator[ast.AST]:
    for path in dict.fromkeys(span.path for span in subject.model.reached):
        spans = [span for span in subject.model.reached if span.path == path]
        for node in ast.walk(parse_module(subject.old.read(path))):
            if isinstance(node, ast.FunctionDef) and any(
                span.first_line <= node.lineno <= span.last_line for span in spans
            ):
                yield node

"""Decides which class, scenario and Ray release a saved policy belongs to. It never guesses."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from rnn_migrate.checkpoint import sharing
from rnn_migrate.checkpoint.saved import Layout, SavedCheckpoint, SavedPolicy
from rnn_migrate.checkpoint.trial import (
    Trial,
    conflicts,
    listed_policies,
    merged,
    model_config,
    params_for,
)
from rnn_migrate.errors import MigrateError, suggestion
from rnn_migrate.knowledge.releases import (
    FIRST_WRAPPING_RELEASE,
    RayOrigin,
    RayVersion,
    format_version,
)
from rnn_migrate.proof.records.subjects import Subject
from rnn_migrate.scenario.record import Scenario

# A full params.json of Ray 0.6 has these, switched off. Today's RLlib rejects their names.
_RETIRED_SWITCHES = ("squash_to_range", "channel_major")


def keep_only(saved: SavedCheckpoint, wanted: Sequence[str]) -> list[str]:
    """Drop the other policies, and return their ids. Wanting none in particular keeps all."""
    for name in wanted:
        if name not in saved.policies:
            raise MigrateError(
                f"{saved.path} has no policy {name!r}. {suggestion(name, saved.policies)}"
            )
    dropped: list[SavedPolicy] = []
    for name in list(saved.policies) if wanted else ():
        if name not in wanted:
            dropped.append(saved.policies.pop(name))
        elif other := sharing.first_partner(saved.policies[name], dropped):
            raise MigrateError(
                f"the policy {name!r} shares weights with {other!r}, and its flat vector can only "
                f"be read after that one's. Add --policy {other}."
            )
    return [policy.id for policy in dropped]


def choose(
    saved: SavedCheckpoint, policy: str, subjects: Sequence[Subject], from_ray: RayVersion | None
) -> tuple[Subject, Trial]:
    """The subject comes back with exactly one scenario, completed from params.json."""
    params = params_for(saved, policy)
    subject, scenario = _scenario_for(
        policy, params, subjects, _classes_for(saved, policy, subjects)
    )
    releases = releases_for(saved.layout, from_ray or scenario.ray, subject.model.origin)
    trial = Trial(scenario.algorithm, releases, params)
    config = merged(model_config(params, scenario.algorithm), scenario.config)
    config = {key: value for key, value in config.items() if value or key not in _RETIRED_SWITCHES}
    model = subject.model
    if model.kind != "modelv1" and "use_lstm" not in subject.hook_source():
        config["use_lstm"] = False  # Old RLlib ignored it for a ModelV2, and today's would not.
    if model.origin.version not in releases:  # these all ran a model alike, so any will do
        model = replace(model, origin=RayOrigin(releases[0], "the checkpoint's layout"))
    scenario = replace(scenario, ray=model.origin.version, config=config, checkpoint=None)
    return replace(subject, model=model, scenarios=(scenario,)), trial


def _classes_for(saved: SavedCheckpoint, policy: str, subjects: Sequence[Subject]) -> list[Subject]:
    """Those that its `custom_model` names, or else those that no other policy's does."""

    def named_by(policy_id: str) -> list[Subject]:
        name = params_for(saved, policy_id).get("model", {}).get("custom_model")
        return [s for s in subjects if name == s.model.name or name in s.model.registered_as]

    taken = [subject for other in listed_policies(saved) for subject in named_by(other)]
    return named_by(policy) or [subject for subject in subjects if subject not in taken]


def _scenario_for(
    policy: str, params: Mapping[str, Any], subjects: Sequence[Subject], likely: Sequence[Subject]
) -> tuple[Subject, Scenario]:
    pairs = [(subject, scenario) for subject in subjects for scenario in subject.scenarios]
    candidates = [pair for pair in pairs if pair[1].policy == policy]
    if not candidates:
        candidates = [pair for pair in pairs if pair[1].policy is None and pair[0] in likely]
    has_custom_model = params.get("model", {}).get("custom_model")
    if not candidates and has_custom_model and len(likely) == 1 and not likely[0].scenarios:
        return likely[0], Scenario(likely[0].model.name)
    if not candidates:
        raise MigrateError(
            "no scenario describes it. Pass --scenario FILE with its class, its observation and "
            "action spaces and its Ray version, or leave it out by naming the others with --policy"
        )

    def spelled(scenario: Scenario) -> dict[str, Any]:
        return model_config(params, scenario.algorithm)

    agreeing = [pair for pair in candidates if not conflicts(pair[1].config, spelled(pair[1]))]
    if not agreeing:
        scenario = candidates[0][1]
        raise MigrateError("; ".join(conflicts(scenario.config, spelled(scenario))))
    if params and len(agreeing) > 1:  # what the trial did not set, it left at the default
        exact = [pair for pair in agreeing if pair[1].config.keys() <= spelled(pair[1]).keys()]
        agreeing = exact or agreeing
    if len(agreeing) > 1:
        names = ", ".join(scenario.model for _, scenario in agreeing)
        raise MigrateError(
            f'{len(agreeing)} scenarios could describe it ({names}). Add policy = "{policy}" to '
            "the right one"
        )
    return agreeing[0]


def releases_for(
    layout: Layout, stated: RayVersion | None, origin: RayOrigin
) -> tuple[RayVersion, ...]:
    """The releases that wrote `layout` and agree with what is known of the code."""
    span = f"Ray {format_version(layout.first)} to {format_version(layout.last)}"
    if stated:
        if not layout.first <= stated <= layout.last:
            raise MigrateError(
                f"it holds {layout.description}, which {span} wrote, but the Ray version is given "
                f"as {format_version(stated)}"
            )
        return (stated,)
    releases = layout.releases()
    if origin.version:
        releases = [r for r in releases if (r >= FIRST_WRAPPING_RELEASE) == origin.wraps_models]
    if len({release >= FIRST_WRAPPING_RELEASE for release in releases}) != 1:
        raise MigrateError(
            f"it holds {layout.description}, which {span} wrote. Give the Ray version, with "
            "--from-ray or in the scenario: it decides which value branch was trained"
        )
    return tuple(releases)

"""Decides which class, scenario and Ray release a saved policy belongs to. It never guesses."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from rnn_migrate.checkpoint import sharing
from rnn_migrate.checkpoint.evidence import algorithm_for, framework_for, spaces_for
from rnn_migrate.checkpoint.saved import SavedCheckpoint, SavedPolicy
from rnn_migrate.checkpoint.trial import (
    Trial,
    conflicts,
    listed_policies,
    merged,
    model_config,
    params_for,
)
from rnn_migrate.errors import MigrateError, suggestion
from rnn_migrate.knowledge.checkpoint_formats import (
    NAMED,
    format_range,
    has_modelv1,
    torch_named_weights_early,
)
from rnn_migrate.knowledge.releases import (
    RayOrigin,
    RayVersion,
    format_version,
    ignores_use_lstm_for_modelv2,
    wraps_modelv1,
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


def has_own_class(
    saved: SavedCheckpoint, policy: str, subjects: Sequence[Subject], stock: Sequence[Scenario]
) -> bool:
    """If not, its network is one of RLlib's. `stock` are the scenarios that name no class."""
    params = params_for(saved, policy)
    if params.get("model", {}).get("custom_model"):
        return True
    if any(scenario.policy in (policy, None) for scenario in stock):
        return any(s.policy == policy for subject in subjects for s in subject.scenarios)
    likely = _classes_for(saved, policy, subjects)
    return bool(_candidates(policy, subjects, likely) or (subjects and not params))


def choose(
    saved: SavedCheckpoint, policy: str, subjects: Sequence[Subject], from_ray: RayVersion | None
) -> tuple[Subject, Trial]:
    """The subject comes back with exactly one scenario, completed from params.json."""
    params = params_for(saved, policy)
    subject, scenario = _scenario_for(saved, policy, subjects)
    model = subject.model
    releases = releases_for(saved, from_ray or scenario.ray, model.origin)
    if model.kind == "modelv1":
        releases = tuple(filter(has_modelv1, releases)) or releases
    algorithm, _ = algorithm_for(saved, policy, scenario)
    check_algorithm_of_class(algorithm)
    trial = Trial(algorithm, releases, params, framework_for(saved, policy, scenario))
    config = merged(model_config(params, algorithm, releases[0]), scenario.config)
    config = {key: value for key, value in config.items() if value or key not in _RETIRED_SWITCHES}
    is_unread = model.kind != "modelv1" and "use_lstm" not in model.words
    if is_unread and ignores_use_lstm_for_modelv2(releases[0]):
        config["use_lstm"] = False  # today's RLlib would not ignore it
    if model.origin.version not in releases:  # these all ran a model alike, so any will do
        model = replace(model, origin=RayOrigin(releases[0], "the checkpoint's layout"))
    scenario = replace(
        spaces_for(saved, policy, scenario),
        ray=model.origin.version,
        algorithm=algorithm,
        framework=trial.framework,
        config=config,
        checkpoint=None,
    )
    return replace(subject, model=model, scenarios=(scenario,)), trial


def check_algorithm_of_class(algorithm: str) -> None:
    if algorithm == "DQN":
        raise MigrateError(
            "its algorithm is DQN, which can be converted only with RLlib's own model"
        )


def _classes_for(saved: SavedCheckpoint, policy: str, subjects: Sequence[Subject]) -> list[Subject]:
    """Those that its `custom_model` names, or else those that no other policy's does."""

    def named_by(policy_id: str) -> list[Subject]:
        name = params_for(saved, policy_id).get("model", {}).get("custom_model")
        return [s for s in subjects if name == s.model.name or name in s.model.registered_as]

    taken = [subject for other in listed_policies(saved) for subject in named_by(other)]
    return named_by(policy) or [subject for subject in subjects if subject not in taken]


def _candidates(
    policy: str, subjects: Sequence[Subject], likely: Sequence[Subject]
) -> list[tuple[Subject, Scenario]]:
    pairs = [(subject, scenario) for subject in subjects for scenario in subject.scenarios]
    return [pair for pair in pairs if pair[1].policy == policy] or [
        pair for pair in pairs if pair[1].policy is None and pair[0] in likely
    ]


def _scenario_for(
    saved: SavedCheckpoint, policy: str, subjects: Sequence[Subject]
) -> tuple[Subject, Scenario]:
    name = params_for(saved, policy).get("model", {}).get("custom_model")
    if not subjects:
        raise MigrateError(
            f"it has the custom model {name!r}. Give the project before and after the rewrite, "
            "with --old and --new"
        )
    likely = _classes_for(saved, policy, subjects)
    candidates = _candidates(policy, subjects, likely)
    if not candidates and name and len(likely) == 1 and not likely[0].scenarios:
        return likely[0], Scenario(likely[0].model.name)
    if not candidates:
        raise MigrateError(
            "no scenario describes it. Pass --scenario FILE with its class, its observation and "
            "action spaces and its Ray version, or leave it out by naming the others with --policy"
        )
    chosen = only_agreeing(saved, policy, [scenario for _, scenario in candidates])
    return next(pair for pair in candidates if pair[1] is chosen)


def only_agreeing(saved: SavedCheckpoint, policy: str, scenarios: Sequence[Scenario]) -> Scenario:
    """The one whose model config agrees with the trial's."""
    params = params_for(saved, policy)

    def spelled(scenario: Scenario) -> dict[str, Any]:
        algorithm, _ = algorithm_for(saved, policy, scenario)
        return model_config(params, algorithm, scenario.ray or saved.releases[0])

    agreeing = [one for one in scenarios if not conflicts(one.config, spelled(one))]
    if not agreeing:
        raise MigrateError("; ".join(conflicts(scenarios[0].config, spelled(scenarios[0]))))
    if params and len(agreeing) > 1:  # what the trial did not set, it left at the default
        agreeing = [x for x in agreeing if x.config.keys() <= spelled(x).keys()] or agreeing
    if len(agreeing) > 1:
        names = ", ".join(scenario.model or "RLlib's own" for scenario in agreeing)
        raise MigrateError(
            f'{len(agreeing)} scenarios could describe it ({names}). Add policy = "{policy}" to '
            "the right one"
        )
    return agreeing[0]


def possible_releases(saved: SavedCheckpoint, stated: RayVersion | None) -> tuple[RayVersion, ...]:
    is_torch = all(policy.framework == "torch" for policy in saved.policies.values())
    is_early = is_torch and saved.layout is NAMED and torch_named_weights_early(stated)
    if stated and not (saved.layout.includes(stated) or is_early):
        raise MigrateError(
            f"{_held(saved)}, but the Ray version is given as {format_version(stated)}"
        )
    return (stated,) if stated else saved.releases


def releases_for(
    saved: SavedCheckpoint, stated: RayVersion | None, origin: RayOrigin
) -> tuple[RayVersion, ...]:
    """The releases that may have written it, and agree with what is known of the code."""
    releases = possible_releases(saved, stated)
    if origin.version and len(releases) > 1:
        releases = tuple(r for r in releases if wraps_modelv1(r) == origin.wraps_models)
    if len(set(map(wraps_modelv1, releases))) != 1:
        raise MigrateError(
            f"{_held(saved)}. Give the Ray version, with --from-ray or in the scenario: it decides "
            "which value branch was trained"
        )
    return releases


def _held(saved: SavedCheckpoint) -> str:
    layout = saved.layout
    return f"it holds {layout.description}, which Ray {format_range(layout.releases())} wrote"

"""What a checkpoint's files say of a policy, joined with its scenario. The two must agree."""

from __future__ import annotations

from dataclasses import replace

from rnn_migrate.checkpoint.readers.locate import trial_folders
from rnn_migrate.checkpoint.saved import SavedCheckpoint, Spaces
from rnn_migrate.checkpoint.trial import params_for
from rnn_migrate.errors import MigrateError
from rnn_migrate.knowledge.checkpoint_algorithms import (
    SAME_POLICY,
    algorithm_of_config,
    algorithm_of_trial,
)
from rnn_migrate.scenario.record import Framework, Scenario
from rnn_migrate.scenario.spaces import Space


def algorithm_for(saved: SavedCheckpoint, policy: str, scenario: Scenario) -> tuple[str, bool]:
    """Its name, and whether anything says so. A scenario's PPO may be only its default."""
    stated = None if scenario.algorithm == Scenario.algorithm else scenario.algorithm
    of_folders = (algorithm_of_trial(folder.name) for folder in trial_folders(saved.path))
    named = stated or next(filter(None, of_folders), None)
    shown = saved.policies[policy].algorithm
    if shown == "A3C" and not named and algorithm_of_config(params_for(saved, policy)) == "A2C":
        named = "A2C"
    if shown and named not in SAME_POLICY.get(shown, ()):
        if stated and stated != shown:
            raise MigrateError(f"{shown} wrote it, but the scenario says {stated}")
        return shown, True
    is_rllibs = not saved.policies[policy].own_class  # another's config may borrow its keys
    found = named or (algorithm_of_config(params_for(saved, policy)) if is_rllibs else None)
    return found or scenario.algorithm, bool(found)


def notes_on_algorithm(saved: SavedCheckpoint, policy: str, scenario: Scenario) -> list[str]:
    """A wrong guess acts the same, and goes on training with another loss."""
    algorithm, is_known = algorithm_for(saved, policy, scenario)
    if own_class := saved.policies[policy].own_class:
        return [f"Whatever {own_class!r} did beyond {algorithm} is left behind."]
    note = f"No file names its algorithm, so it goes on as {algorithm}. A scenario can say which."
    return [] if is_known else [note]


def framework_for(saved: SavedCheckpoint, policy: str, scenario: Scenario) -> Framework:
    shown = saved.policies[policy].framework
    if scenario.framework and (scenario.framework == "torch") != (shown == "torch"):
        raise MigrateError(f"it ran on {shown}, but the scenario says {scenario.framework}")
    return shown


def spaces_for(saved: SavedCheckpoint, policy: str, scenario: Scenario) -> Scenario:
    """The scenario, with the spaces that it leaves out and the files hold.

    It may restate a saved space with other bounds or types, as some refusals advise.
    """
    held = saved.policies[policy].spaces, saved.trial_spaces.get(policy, Spaces())
    observation = next(filter(None, (spaces.observation for spaces in held)), None)
    action = next(filter(None, (spaces.action for spaces in held)), None)
    for kind, given, found in (
        ("observation", scenario.observation, observation),
        ("action", scenario.action, action),
    ):
        if given and found and _outline(given, kind) != _outline(found, kind):
            raise MigrateError(f"its {kind} space is {found}, but the scenario says {given}")
    observation, action = scenario.observation or observation, scenario.action or action
    problem = next(filter(None, (spaces.problem for spaces in held)), "")
    if problem and not (observation and action and observation.kind != "Dict"):
        raise MigrateError(problem)
    return replace(scenario, observation=observation, action=action)


def _outline(space: Space, kind: str) -> list[object]:
    """An observation's entries may be restated as numbers. An action's decide what logits mean."""
    leaves = list(space.leaves())
    if kind == "action":
        return [(leaf.sizes, leaf.shape) for leaf in leaves]
    return [
        leaf.sizes if leaf.kind == "Discrete" else leaf.shape or (len(leaf.sizes),)
        for leaf in leaves
    ]

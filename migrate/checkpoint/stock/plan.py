"""Works out which of RLlib's own networks a saved policy has. It asks for what it cannot tell."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from rnn_migrate.checkpoint.assign import fit
from rnn_migrate.checkpoint.choose import only_agreeing, possible_releases
from rnn_migrate.checkpoint.evidence import (
    algorithm_for,
    framework_for,
    notes_on_algorithm,
    spaces_for,
)
from rnn_migrate.checkpoint.saved import SavedCheckpoint, SavedPolicy
from rnn_migrate.checkpoint.stock import catalog
from rnn_migrate.checkpoint.stock.network import Network
from rnn_migrate.checkpoint.stock.options import NetworkOptions, sizes
from rnn_migrate.checkpoint.trial import (
    Trial,
    merged,
    model_config,
    params_for,
    skips_preprocessors,
)
from rnn_migrate.errors import MigrateError
from rnn_migrate.knowledge import stock_networks as known
from rnn_migrate.knowledge.checkpoint_formats import format_range
from rnn_migrate.knowledge.gym_spaces import spaces_of
from rnn_migrate.knowledge.releases import (
    RayVersion,
    came_with_tensorflow_2,
    format_version,
    wraps_modelv1,
)
from rnn_migrate.scenario.record import Scenario
from rnn_migrate.scenario.spaces import parse_space


@dataclass(frozen=True)
class StockPlan:
    network: Network
    options: NetworkOptions  # of the last release that fits
    trial: Trial
    stated: dict[str, Any]  # the model config, as the trial and the scenario give it
    notes: list[str]  # on what was assumed


def plan(
    saved: SavedCheckpoint,
    policy_id: str,
    scenarios: Sequence[Scenario],
    from_ray: RayVersion | None,
) -> StockPlan:
    """`scenarios` are those that name no class."""
    own = [s for s in scenarios if s.policy == policy_id] or [s for s in scenarios if not s.policy]
    scenario = only_agreeing(saved, policy_id, own) if own else Scenario()
    scenario = replace(scenario, ray=from_ray or scenario.ray)
    params, policy = params_for(saved, policy_id), saved.policies[policy_id]
    algorithm, _ = algorithm_for(saved, policy_id, scenario)
    framework = framework_for(saved, policy_id, scenario)
    trial = Trial(algorithm, _releases(saved, scenario.ray), params, framework)
    if policy.own_class and not own:
        raise MigrateError(
            f"its policy is a {policy.own_class!r}, which is not RLlib's and may act in a way "
            "of its own. To convert its network all the same, name an algorithm in a scenario"
        )
    notes = notes_on_algorithm(saved, policy_id, scenario)
    if algorithm == "DQN":
        catalog.check_q_settings(params)
    scenario = _with_spaces(spaces_for(saved, policy_id, scenario), params, notes)
    if saved.params is None and "model" not in params and not own:
        raise MigrateError(
            "no file holds its config, and weights do not show an activation. Pass --params FILE, "
            "or --scenario FILE with what differs from RLlib's defaults, as in:\n"
            '[[scenario]]\nconfig = { fcnet_activation = "relu" }'
        )
    fits = _fitting(saved, policy, trial, scenario)
    trial, last = replace(trial, releases=tuple(one.options.ray for one in fits)), fits[-1]
    if any((one.network, one.places) != (last.network, last.places) for one in fits):
        raise MigrateError(
            f"its weights fit Ray {format_range(trial.releases)}, which computed different things "
            "with them. Give the Ray version, with --from-ray or in the scenario"
        )
    for one in fits:
        catalog.check_spaces_are_kept(one.options)
    if last.network.memory and last.network.memory.hard_gates and not scenario.tensorflow:
        notes += _on_tensorflow_1(trial, scenario)
    stated = _stated(trial, scenario, last.options.ray)
    return StockPlan(last.network, last.options, trial, stated, notes)


def _releases(saved: SavedCheckpoint, stated: RayVersion | None) -> tuple[RayVersion, ...]:
    releases = possible_releases(saved, stated)
    if len(saved.releases) == 1 and releases[0][:2] != saved.releases[0][:2]:
        raise MigrateError(
            f"Ray {format_version(saved.releases[0])} wrote it, but the version is given as "
            f"{format_version(releases[0])}"
        )
    return saved.releases if len(saved.releases) == 1 else releases


class _Fit(NamedTuple):
    options: NetworkOptions
    network: Network
    places: list[str]  # where in the checkpoint each variable is


def _fitting(
    saved: SavedCheckpoint, policy: SavedPolicy, trial: Trial, scenario: Scenario
) -> list[_Fit]:
    """What each possible release would have built, if the weights fit that."""
    fits, failures = [], []
    for release in trial.releases:
        try:
            options = _options(trial, scenario, policy, release)
            network = catalog.build(options, _lstm_scope(policy))
            variables, alone = catalog.variables_of(network), replace(trial, releases=(release,))
            places = fit(policy, saved.layout, variables, alone).saved_as.values()
            fits.append(_Fit(options, network, list(places)))
        except MigrateError as error:
            failures.append(str(error))
    if not fits:
        unsaid = (
            ". There is no params.json, so the scenario must give its config. If it has a custom "
            "model, give --old and --new"
        )
        raise MigrateError(Counter(failures).most_common(1)[0][0] + unsaid * (not trial.params))
    return fits


def _on_tensorflow_1(trial: Trial, scenario: Scenario) -> list[str]:
    """No file shows it. Only a scenario's early Ray version stands for TensorFlow 1."""
    if all(map(known.lstm_is_always_version_1, trial.releases)):
        return []
    advice = (
        "Its LSTM computed differently on 2.0 and 2.1, which saved the same names: say which it "
        'was in the scenario, as in tensorflow = "1.15".'
    )
    if not scenario.ray or came_with_tensorflow_2(scenario.ray):
        raise MigrateError(f"it may have run on TensorFlow 1. {advice}")
    return [f"It is taken to have run on TensorFlow 1. {advice}"]


def _with_spaces(scenario: Scenario, params: dict[str, Any], notes: list[str]) -> Scenario:
    missing = [kind for kind in ("observation", "action") if getattr(scenario, kind) is None]
    if not missing:
        return scenario
    if not (usual := spaces_of(params.get("env"))):
        raise MigrateError(
            f"no file gives its {' and '.join(missing)} space. Pass --scenario FILE, as in:\n"
            '[[scenario]]\nobservation = "Box(-1, 1, (4,))"\naction = "Discrete(2)"'
        )
    notes.append(f"Its spaces are taken to be those of gym's {params['env']}.")
    observation, action = map(parse_space, usual)
    return replace(
        scenario, observation=scenario.observation or observation, action=scenario.action or action
    )


def _stated(trial: Trial, scenario: Scenario, ray: RayVersion) -> dict[str, Any]:
    return merged(model_config(trial.params, trial.algorithm, ray), scenario.config)


def _options(
    trial: Trial, scenario: Scenario, policy: SavedPolicy, ray: RayVersion
) -> NetworkOptions:
    assert scenario.observation and scenario.action
    is_ppo = trial.algorithm == "PPO"
    model = {**known.DEFAULTS, "vf_share_layers": not is_ppo, **_stated(trial, scenario, ray)}
    if skips_preprocessors(trial, ray):
        model["_disable_preprocessor_api"] = True
    if not is_ppo and not wraps_modelv1(ray):  # when only PPO could build a second network
        model["vf_share_layers"] = True
    is_torch = trial.framework == "torch"
    options = NetworkOptions(ray, is_torch, scenario.observation, scenario.action, model)
    options = replace(options, is_eager=trial.framework == "tf2")
    if trial.algorithm == "DQN":
        settings = {**known.DQN_DEFAULTS, **trial.params}
        hiddens = tuple(sizes(settings, "hiddens"))
        return replace(options, q_hiddens=hiddens, dueling=bool(settings["dueling"]))
    if model["use_lstm"] and known.has_lstm_wrapper(ray) and not is_torch:
        return replace(options, hard_gates=_ran_tensorflow_1(trial, scenario, policy, ray))
    return options


def _lstm_scope(policy: SavedPolicy) -> str:
    """From TensorFlow 2.2 the weights are named after the cell."""
    names = [*(policy.weights if isinstance(policy.weights, dict) else ()), *policy.optimizer]
    return "lstm/lstm_cell" if any("lstm/lstm_cell" in name for name in names) else "lstm"


def _ran_tensorflow_1(
    trial: Trial, scenario: Scenario, policy: SavedPolicy, ray: RayVersion
) -> bool:
    if known.lstm_is_always_version_1(ray):
        return True
    if _lstm_scope(policy) != "lstm" or trial.params.get("framework") == "tf2":
        return False
    return not scenario.tensorflow or scenario.tensorflow[0] == 1

"""Works out which of RLlib's own networks a saved policy has. It asks for what it cannot tell."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from rnn_migrate.checkpoint.assign import fit
from rnn_migrate.checkpoint.choose import only_agreeing, possible_releases
from rnn_migrate.checkpoint.evidence import algorithm_for, framework_for, spaces_for
from rnn_migrate.checkpoint.saved import SavedCheckpoint, SavedPolicy
from rnn_migrate.checkpoint.stock import catalog
from rnn_migrate.checkpoint.stock.network import Network
from rnn_migrate.checkpoint.stock.options import Options, sizes
from rnn_migrate.checkpoint.trial import Trial, merged, model_config, params_for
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
    options: Options  # of the last release that fits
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
    params, policy, notes = params_for(saved, policy_id), saved.policies[policy_id], []
    algorithm, is_known = algorithm_for(saved, policy_id, scenario)
    if not is_known and not own:
        notes.append(f"Nothing names its algorithm, so it is taken to be {algorithm}.")
    releases = possible_releases(saved, from_ray or scenario.ray)
    if len(saved.releases) == 1 and releases[0][:2] != saved.releases[0][:2]:
        raise MigrateError(
            f"Ray {format_version(saved.releases[0])} wrote it, but the version is given as "
            f"{format_version(releases[0])}"
        )
    trial = Trial(algorithm, releases, params, framework_for(saved, policy_id, scenario))
    scenario = _with_spaces(spaces_for(saved, policy_id, scenario), params, notes)
    if algorithm == "DQN":
        catalog.check_q_settings(params)
    fitting, failures = [], []
    for release in releases:
        try:
            options = _options(trial, scenario, policy, release)
            network = catalog.build(options, _lstm_scope(policy))
            alone = replace(trial, releases=(release,))
            account = fit(policy, saved.layout, catalog.variables_of(network), alone)
            fitting.append((options, network, list(account.saved_as.values())))
        except MigrateError as error:
            failures.append(str(error))
    if not fitting:
        unsaid = "" if params else ". There is no params.json, so the scenario must give its config"
        raise MigrateError(Counter(failures).most_common(1)[0][0] + unsaid)
    options, network, places = fitting[-1]
    trial = replace(trial, releases=tuple(found[0].ray for found in fitting))
    if any((other, its) != (network, places) for _, other, its in fitting):
        raise MigrateError(
            f"its weights fit Ray {format_range(trial.releases)}, which computed different things "
            "with them. Give the Ray version, with --from-ray or in the scenario"
        )
    if network.memory and network.memory.hard_gates and not scenario.tensorflow:
        if not known.lstm_is_always_version_1(options.ray):
            notes.append(f"It is taken to have run on TensorFlow 1. {_GATES}")
    return StockPlan(network, options, trial, _stated(trial, scenario, options.ray), notes)


_GATES = (
    "Its LSTM computed differently on 2.0 and 2.1, which saved the same names: say which it was "
    'in the scenario, as in tensorflow = "1.15".'
)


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


def _options(trial: Trial, scenario: Scenario, policy: SavedPolicy, ray: RayVersion) -> Options:
    assert scenario.observation and scenario.action
    is_ppo = trial.algorithm == "PPO"
    model = {**known.DEFAULTS, "vf_share_layers": not is_ppo, **_stated(trial, scenario, ray)}
    if not is_ppo and not wraps_modelv1(ray):  # when only PPO could build a second network
        model["vf_share_layers"] = True
    is_torch = trial.framework == "torch"
    options = Options(ray, is_torch, scenario.observation, scenario.action, model)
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
    if scenario.tensorflow:
        return scenario.tensorflow[0] == 1
    if came_with_tensorflow_2(ray) or not scenario.ray:
        raise MigrateError(f"it may have run on TensorFlow 1. {_GATES}")
    return True

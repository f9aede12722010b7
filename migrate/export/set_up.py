"""Prints the functions that give an `AlgorithmConfig` a module, its weights and its connectors."""

from __future__ import annotations

import json
from typing import Any

from ray.rllib.models.preprocessors import ATARI_RAM_OBS_SHAPE
from ray.rllib.utils.spaces.space_utils import flatten_space

from rnn_migrate.export.order import ExportOrder
from rnn_migrate.knowledge.releases import DEFAULT_POLICY


def set_up_source(
    order: ExportOrder,
    observation_space: Any,
    model_config: dict[str, Any],
    reads_previous: bool,
    steps: list[str] | None = None,
    lookback: int | None = None,
) -> str:
    """The module's class, `order.name`, is defined or imported by the code before this.

    `steps` are the connectors that prepare an observation, where it is not to be flattened.
    `lookback` is how many earlier steps the module's view requirements need, if it has any.
    """
    history = "AddViews" if lookback else "AddPreviousStep" if reads_previous else None
    steps = _flattening(observation_space) if steps is None else steps
    functions = {
        "module_spec()": _module_spec(order, model_config),
        **_connectors(order, steps, history),
        "configure(config)": _configure(order, history, lookback),
    }
    return "\n\n\n".join(
        "\n    ".join([f"def {signature}:", *body]) for signature, body in functions.items()
    )


def _module_spec(order: ExportOrder, model_config: dict[str, Any]) -> list[str]:
    listed = ", ".join(f"{json.dumps(key)}: {value!r}" for key, value in model_config.items())
    arguments = f"{order.name}, model_config={{{listed}}}" if model_config else order.name
    return [
        f"weights = Path(__file__).resolve().with_name({json.dumps(order.policy)})",
        f"return RLModuleSpec({arguments}, load_state_path=str(weights))",
    ]


def _flattening(space: Any) -> list[str]:
    steps = ["FlattenObservations(multi_agent=multi_agent)"]
    if any(leaf.shape == ATARI_RAM_OBS_SHAPE for leaf in flatten_space(space)):
        steps.insert(0, "ScaleAtariMemory()")
    return steps


def _connectors(order: ExportOrder, steps: list[str], history: str | None) -> dict[str, list[str]]:
    later = [f"{history}()"] if history else []
    if not order.has_filter:
        return {"connectors(multi_agent=False)": [f"return [{', '.join([*steps, *later])}]"]}
    policy = "" if order.policy == DEFAULT_POLICY else f", {json.dumps(order.policy)}"
    return {
        "connectors(multi_agent=False, statistics=None)": [
            f"steps = [{', '.join(steps)}]",
            "statistics = statistics or saved_statistics(Path(__file__).resolve().parent)",
            f"return [{', '.join([f'RestoredFilter(steps, statistics{policy})', *later])}]",
        ]
    }


def _configure(order: ExportOrder, history: str | None, lookback: int | None) -> list[str]:
    settings = ", ".join(f"{k}={v}" for k, v in order.settings.items() if v is not None)
    lines = [
        '"""Sets up an `AlgorithmConfig` for this module and the weights beside it."""',
        "# Remote runners and learners do not have this file on their path.",
        "cloudpickle.register_pickle_by_value(sys.modules[__name__])",
        f"config.environment({settings})",
    ]
    arguments = "config.is_multi_agent"
    if order.has_filter:
        lines.append("statistics = saved_statistics(Path(__file__).resolve().parent)")
        arguments += ", statistics"
    lines.append(f"config.env_runners(env_to_module_connector=lambda *_: connectors({arguments}))")
    lines += [f"config.env_runners(episode_lookback_horizon={lookback})"] if lookback else []
    learner = [f"{history}(for_learner=True)"] if history else []
    if limit := order.settings.get("clip_rewards"):
        learner.append(f"ClipRewards(limit={limit})")
    if learner:
        lines.append(f"config.learners(learner_connector=lambda *_: [{', '.join(learner)}])")
    return [
        *lines,
        "spec = module_spec()",
        "load_at_start(config, {DEFAULT_MODULE_ID: spec.load_state_path})",
        "return config.rl_module(rl_module_spec=replace(spec, load_state_path=None))",
    ]

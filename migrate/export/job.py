"""Runs beside the migrated model: writes its PyTorch twin, and runs that from the written files."""

from __future__ import annotations

import copy
import shutil
import sys
from types import ModuleType
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from ray.rllib.connectors.connector_pipeline_v2 import ConnectorPipelineV2
from ray.rllib.core.rl_module import RLModule
from ray.rllib.env.single_agent_episode import SingleAgentEpisode

from rnn_migrate.export.modules import print_module
from rnn_migrate.export.order import ExportOrder
from rnn_migrate.export.values import Untranslatable
from rnn_migrate.knowledge.modelv2_names import LOSES_IS_TRAINING
from rnn_migrate.proof.worker.pytorch import TorchModel
from rnn_migrate.proof.worker.rlmodule import ModuleRunner
from rnn_migrate.proof.worker.runner import Runner

SAMPLED_OBSERVATIONS = 8


def write(port: Any, **fields: Any) -> dict[str, Any]:
    """Write the module and its weights. Returns notes, and where each variable went."""
    order, model = ExportOrder(**fields), port.model
    is_late = port.setup["is_modelv2"] and tuple(port.setup["ray"]) >= LOSES_IS_TRAINING
    printed = print_module(model, port.observation_space, order, sees_training=not is_late)
    module, members = order.run(printed.source), printed.network.members
    twin = _build(module, model, order)
    twin.load_state_dict(
        {key: torch.tensor(array.copy()) for key, array in members.weights.items()}
    )
    if order.target == "torch":
        torch.save(twin.state_dict(), order.weights)
    else:
        _check_observations(module, port)
        shutil.rmtree(order.weights, ignore_errors=True)
        twin.save_to_path(order.weights)
    positions = {id(variable): place for place, variable in enumerate(model.variables())}
    left_out = [place for key, place in positions.items() if key not in members.variables]
    places = {
        key: {
            "position": positions[id(origin.variable)],
            "shape": members.weights[key].shape,
            "axes": origin.axes,
            "row": origin.row,
        }
        for key, origin in members.origins.items()
    }
    return {"notes": printed.notes, "left_out": left_out, "places": places}


def _build(module: ModuleType, model: Any, order: ExportOrder) -> Any:
    kind = getattr(module, order.name)
    if order.target == "torch":
        return kind(
            model.obs_space, model.action_space, model.num_outputs, model.model_config, "twin"
        )
    return kind(
        observation_space=spaces.Box(-np.inf, np.inf, (int(np.prod(model.obs_space.shape)),)),
        action_space=model.action_space,
        model_config=module.module_spec().model_config,
    )


def _check_observations(module: ModuleType, port: Any) -> None:
    """The proof feeds an RLModule through the old preprocessors. Its connectors must agree."""
    steps = module.connectors()
    steps = getattr(steps[0], "steps", steps)  # a filter holds those that come before it
    last = [type(step).__name__ for step in steps].index("FlattenObservations")
    space = copy.deepcopy(port.observation_space)
    space.seed(0)
    pipeline = ConnectorPipelineV2(space, port.model.action_space, connectors=steps[: last + 1])
    for observation in (space.sample() for _ in range(SAMPLED_OBSERVATIONS)):
        episode = SingleAgentEpisode(observations=[observation], len_lookback_buffer=0)
        pipeline(rl_module=None, batch={}, episodes=[episode])
        wanted = np.float32(port.preprocess(observation)).ravel()
        if not np.array_equal(episode.get_observations(-1), wanted):
            raise Untranslatable(f"the observation {space}: no connector preprocesses it as before")


def make_side(port: Any, **fields: Any) -> Runner:
    """The proof's plugin. What it runs is what was saved, loaded as a user would load it."""
    write(port, **fields)
    order = ExportOrder(**fields)
    if order.target == "rlmodule":
        return ModuleRunner(RLModule.from_checkpoint(order.weights))
    twin = _build(sys.modules[order.module], port.model, order)
    twin.load_state_dict(torch.load(order.weights, weights_only=True))
    return TorchModel(twin.eval())

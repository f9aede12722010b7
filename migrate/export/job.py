"""Runs beside the migrated model: writes its PyTorch twin, and runs that from the written files."""

from __future__ import annotations

import copy
import shutil
import sys
from collections.abc import Mapping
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

SAMPLED_OBSERVATIONS = 8


def write(port: Any, **fields: Any) -> dict[str, Any]:
    """Write the module and its weights. Returns notes, and the variables that were left out."""
    order, model = ExportOrder(**fields), port.model
    printed = print_module(model, port.observation_space, order)
    order.source.write_text(printed.source, "utf-8")
    module, members = _run_source(order), printed.network.members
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
    left_out = [
        i for i, variable in enumerate(model.variables()) if id(variable) not in members.variables
    ]
    return {"notes": printed.notes, "left_out": left_out}


def _run_source(order: ExportOrder) -> ModuleType:
    # Not through `import`, whose caches cannot tell this file from the last one of its name.
    module = sys.modules[order.module] = ModuleType(order.module)
    module.__file__ = str(order.source)
    exec(compile(order.source.read_text("utf-8"), order.source, "exec"), vars(module))
    return module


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


def make_side(port: Any, **fields: Any) -> TorchSide | RLModuleSide:
    """The harness's plugin. What it runs is what was saved, loaded as a user would load it."""
    write(port, **fields)
    order = ExportOrder(**fields)
    if order.target == "rlmodule":
        return RLModuleSide(RLModule.from_checkpoint(order.weights))
    twin = _build(sys.modules[order.module], port.model, order)
    twin.load_state_dict(torch.load(order.weights, weights_only=True))
    return TorchSide(twin.eval())


def _tensors(inputs: Mapping[str, np.ndarray]) -> tuple[dict[str, Any], list[Any]]:
    batch = {key: torch.tensor(array) for key, array in inputs.items() if array is not None}
    count = sum(key.startswith("state_in_") for key in batch)
    return batch, [batch.pop(f"state_in_{index}") for index in range(count)]


def _answers(logits: Any, values: Any, state: list[Any]) -> dict[str, np.ndarray]:
    outputs = {f"state_out_{index}": part for index, part in enumerate(state)}
    outputs.update(logits=logits, values=values)
    return {key: tensor.detach().numpy() for key, tensor in outputs.items()}


class TorchSide:
    def __init__(self, model: Any) -> None:
        self.model = model

    def initial_state(self) -> list[np.ndarray]:
        return [part.numpy() for part in self.model.get_initial_state()]

    @torch.no_grad()
    def forward(self, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        batch, state = _tensors(inputs)
        logits, state = self.model(batch, state, batch.pop("seq_lens", None))
        return _answers(logits, self.model.value_function(), state)


class RLModuleSide:
    def __init__(self, module: Any) -> None:
        self.module = module

    def initial_state(self) -> list[np.ndarray]:
        return [part.numpy() for part in self.module.get_initial_state().values()]

    @torch.no_grad()
    def forward(self, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        batch, state = _tensors(inputs)
        if state:
            for key in ("obs", "prev_actions", "prev_rewards"):
                batch[key] = batch[key].unflatten(0, (len(state[0]), -1))
            batch["state_in"] = {str(index): part for index, part in enumerate(state)}
        outputs = self.module.forward_inference(batch)
        logits, values = outputs["action_dist_inputs"], self.module.compute_values(batch)
        if not state:
            return _answers(logits, values, [])
        return _answers(logits.flatten(0, 1), values.flatten(), list(outputs["state_out"].values()))

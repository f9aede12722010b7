"""Prints a migrated model as a torch ModelV2 or as an RLModule."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.rllib.models.torch.recurrent_net import RecurrentNetwork

from rnn_migrate.export.network import TracedNetwork, translate_model
from rnn_migrate.export.order import ExportOrder
from rnn_migrate.export.templates import ModelInterface, module_source
from rnn_migrate.export.torch_code import feed_for

# What the base classes set on an instance, and what the printed classes add.
_INSTANCE_ATTRIBUTES = (
    "obs_space observation_space action_space num_outputs model_config name config catalog "
    "view_requirements time_major inference_only learner_only action_dist_cls training "
    "tower_stats compute_values"
)
_ATTRIBUTES = [*dir(RecurrentNetwork), *dir(TorchRLModule), *_INSTANCE_ATTRIBUTES.split()]


@dataclass(frozen=True)
class ExportedModule:
    source: str
    network: TracedNetwork
    notes: list[str]


def print_module(
    model: Any, observation_space: Any, order: ExportOrder, sees_training: bool
) -> ExportedModule:
    feed = feed_for(order.target, has_state=len(model.get_initial_state()) > 0)
    network = translate_model(model, feed, [*_ATTRIBUTES, order.name], sees_training)
    notes = [*network.members.notes, *_left_behind(model)]
    interface = ModelInterface(
        observation_space, model.action_space, model.model_config["max_seq_len"]
    )
    return ExportedModule(module_source(network, interface, order, notes), network, notes)


def _left_behind(model: Any) -> list[str]:
    """Training hooks are Python around the graph, not part of it."""
    notes = [
        f"{hook}() is not exported. The model acts the same, but port it by hand before training."
        for hook in ("custom_loss", "metrics")
        if not getattr(type(model), hook).__module__.startswith("ray.")
    ]
    trained = [id(variable) for variable in model.trainable_variables()]
    if len(set(trained)) < len(trained):
        notes.append("Some weights were listed twice, so each got every update twice. Now, once.")
    if name := model.model_config.get("custom_action_dist"):
        notes.append(f"The action distribution {name!r} is not exported. Port it before acting.")
    return notes

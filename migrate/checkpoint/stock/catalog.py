"""Picks the network that a release's model catalog built, and refuses the others by name."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from rnn_migrate.checkpoint.stock import complex_input, keras_models, modelv1, torch_models
from rnn_migrate.checkpoint.stock.network import Network, names_of, whole_choices, width
from rnn_migrate.checkpoint.stock.options import NetworkOptions
from rnn_migrate.errors import MigrateError
from rnn_migrate.knowledge import stock_networks as known
from rnn_migrate.knowledge.releases import DEFAULT_POLICY, format_version
from rnn_migrate.weights.variables import Variable

_OTHER_MODELS = {
    "use_attention": "it has RLlib's attention network",
    "custom_action_dist": "it has a custom action distribution",
    "custom_preprocessor": "it has a custom preprocessor",
    "_use_default_native_models": "it has RLlib's native Keras models",
    "squash_to_range": "it has squash_to_range, which Ray 0.6 already refused",
}


def build(options: NetworkOptions, lstm_scope: str = "lstm") -> Network:
    """`lstm_scope` is what Keras called the LSTM's weights, which TensorFlow 2.2 changed."""
    _check_model(options)
    _check_spaces(options)
    ray, has_lstm = options.ray, options.model["use_lstm"]
    if options.is_torch:
        network = torch_models.build(options)
    elif known.builds_modelv1_lstm(ray) if has_lstm else known.builds_modelv1(ray):
        network = modelv1.build(options, options.has_image)
    else:
        network = keras_models.build(options, lstm_scope)
    _check_sizes(network, options)
    return network


def _check_model(options: NetworkOptions) -> None:
    ray, has_lstm = options.ray, options.model["use_lstm"]
    for key, problem in _OTHER_MODELS.items():
        if options.model.get(key):
            raise MigrateError(f"{problem} ({key}), which cannot be converted")
    if options.q_hiddens is not None and has_lstm:
        raise MigrateError("it is a DQN with use_lstm, which cannot be converted")
    has_own_lstm = known.builds_modelv1_lstm(ray) and not options.is_torch
    if has_lstm and not has_own_lstm and not known.has_lstm_wrapper(ray):
        raise MigrateError(f"Ray {format_version(ray)} had no use_lstm for this framework")


def _check_spaces(options: NetworkOptions) -> None:
    observation, is_split = options.observation, complex_input.is_used(options)
    leaves = list(observation.leaves())
    if len(observation.shape) > 3 and not is_split:
        raise MigrateError(f"RLlib had no network for {observation}")
    is_flattened = observation.kind not in ("Box", "MultiBinary") and not is_split
    is_scaled = any(leaf.shape == known.ATARI_MEMORY for leaf in leaves)
    if (is_flattened or is_scaled) and options.model.get("_disable_preprocessor_api"):
        raise MigrateError(f"{observation} reached it without a preprocessor")
    if any(leaf.shape == known.ATARI_SCREEN for leaf in leaves):
        raise MigrateError(
            "RLlib resized Atari screens before the network saw them. Give what it saw as the "
            "observation, usually Box(0, 255, (84, 84, 4), dtype=uint8), and wrap the environment"
        )
    _check_action(options)


def check_spaces_are_kept(options: NetworkOptions) -> None:
    """Refuses what that Ray could run, and today's would read or act on in another way."""
    leaves, ray = options.observation.leaves(), options.ray
    has_bytes = any((leaf.shape, leaf.dtype) == (known.ATARI_MEMORY, "uint8") for leaf in leaves)
    if has_bytes and known.wraps_atari_memory_around(ray):
        raise MigrateError(
            "old RLlib subtracted 128 from these bytes with wrap-around, and today's does not. "
            "Give the environment and the scenario Box(128, 383, (128,)), and return "
            "(obs ^ 128) + 128.0"
        )
    if whole_choices(options.action) and np.any(options.action.low):
        if not known.shifts_whole_actions(ray):
            raise MigrateError(
                f"before 1.13 Ray counted the actions of {options.action} from zero. Name a later "
                "one with --from-ray, or start the Box at zero in the environment and a scenario"
            )


def _check_action(options: NetworkOptions) -> None:
    action, is_chosen = options.action, known.chooses_whole_actions(options.ray)
    if options.q_hiddens is not None and action.kind != "Discrete":
        raise MigrateError(f"DQN cannot have had the action space {action}")
    for leaf in () if is_chosen and whole_choices(action) else action.leaves():
        if leaf.sizes or (leaf.kind == "Box" and leaf.dtype.startswith("float")):
            continue
        if leaf.kind != "Box" or (is_chosen and leaf.dtype.startswith("int")):
            raise MigrateError(f"the action space {action} cannot be converted")
        raise MigrateError(
            f"that Ray drew real numbers for the action {leaf}, and today's does not. Make it "
            "float32 in the environment and a scenario"
        )


def _check_sizes(network: Network, options: NetworkOptions) -> None:
    """Old Ray could not have run what fails here, so the options are not those of the trial."""
    features = network.features(options.flat_inputs)
    core = network.memory.units if network.memory else features
    read = {"inputs": None, "features": features, "core": core}
    chains = [(None, network.encoder), (core, network.policy)]
    for size, chain in [*chains, (read[network.value_reads], network.value)]:
        for layer in chain:
            if size and not layer.window and layer.inputs != size:
                raise MigrateError(f"{layer.kernel} would get {size} inputs, not {layer.inputs}")
            size = layer.width
    wanted = options.action.sizes[0] if network.is_q else options.outputs
    if (logits := width(network.policy, core) * (2 if network.log_std else 1)) != wanted:
        raise MigrateError(f"it would give {logits} logits, where {options.action} takes {wanted}")


def variables_of(network: Network) -> list[Variable]:
    """As a proof describes those of a custom model, so that a checkpoint fills both alike."""
    found: dict[str, tuple[tuple[int, ...], tuple[str, ...]]] = {}
    acting = sum((branch.layers for branch in network.branches), ()) + network.encoder
    uses = {"logits": acting + network.policy, "values": network.value, "": network.dead}
    for output, layers in uses.items():
        reach = ("logits" if network.is_q else output,) if output else ()
        for layer in layers:
            found[layer.kernel] = network.kernel_shape(layer), reach
            found[layer.bias] = (layer.outputs,), reach
            if layer.beta:
                found[layer.beta] = (), reach
    if network.memory:
        shapes = zip(network.memory.saved, network.memory.shapes, strict=True)
        found |= {name: (shape, ("logits",)) for name, shape in shapes}
    if network.log_std:
        found[network.log_std] = ((network.policy or network.encoder)[-1].outputs,), ("logits",)
    late = names_of(network.value) if network.late_value_branch else ()
    return [
        Variable(
            index,
            variable_name(network, name),
            name.rpartition("/")[2],
            found[name][0],
            "float32",
            trainable=True,
            layer=index,
            reached_by=found[name][1],
            value_branch=name in late,
            position=network.listed.index(name) if name in network.listed else None,
        )
        for index, name in enumerate(network.created or found)
    ]


def variable_name(network: Network, name: str) -> str:
    return name if network.is_torch else f"{DEFAULT_POLICY}/{name}"


def check_q_settings(params: Mapping[str, Any]) -> None:
    exploration = params.get("exploration_config")
    kind = exploration.get("type") if isinstance(exploration, dict) else None
    others = {
        "noisy": params.get("noisy"),
        "distributional": params.get("num_atoms", 1) != 1,
        "parameter-noise": params.get("parameter_noise") is True or "ParameterNoise" in str(kind),
    }
    for name, is_set in others.items():
        if is_set:
            raise MigrateError(f"it is a {name} DQN. Only plain and dueling ones can be converted")

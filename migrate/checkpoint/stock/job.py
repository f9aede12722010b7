"""Runs in a process of its own: writes a network's source and weights, and runs what it wrote."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from rnn_migrate.checkpoint.saved import Arrays
from rnn_migrate.checkpoint.stock import layouts
from rnn_migrate.checkpoint.stock.network import Network, encoded_size
from rnn_migrate.checkpoint.stock.torch_source import torch_code
from rnn_migrate.export.order import ExportOrder
from rnn_migrate.proof.worker.runner import COLUMNS, numbered, state_in
from rnn_migrate.proof.worker.spaces import to_gym
from rnn_migrate.runtime.arrays import keys_for, save_arrays
from rnn_migrate.runtime.folder import read_settings
from rnn_migrate.scenario.spaces import parse_space


@dataclass(frozen=True)
class StockJob:
    network: Network
    order: ExportOrder
    model_config: dict[str, Any]
    saved: Path  # the weights, under the names and in the layout that they had
    inputs: Path  # by sequence and step
    answers: Path


def write(job: StockJob) -> dict[str, str]:
    """Returns the key of each array in the weights' file, by its key in `layouts`."""
    with np.load(job.saved) as saved, np.load(job.inputs) as given:
        to_torch = job.order.target != "tf"
        moves = [m for m in layouts.moves(job.network, to_torch) if m.sources[0] in saved.files]
        keys, answers = (_torch if to_torch else _keras)(job, moves, saved, _as_rows(given))
        leading = given["obs"].shape[:2]
    answers["logits"] = answers["logits"].reshape(*leading, -1)
    answers["values"] = answers["values"].reshape(leading)
    save_arrays(job.answers, answers.items())
    return keys


def write_native(place: tuple[Path, str]) -> None:
    from gymnasium import spaces
    from ray.rllib.models import ModelCatalog

    from rnn_migrate.delivery import jobs

    folder, policy_id = place
    entry = read_settings(folder)["policies"][policy_id]
    observation, action = (
        to_gym(asdict(parse_space(entry[key])), spaces)
        for key in ("observation_space", "action_space")
    )
    seen = ModelCatalog.get_preprocessor_for_space(observation).observation_space
    port = SimpleNamespace(
        model=SimpleNamespace(obs_space=seen), model_class=None, action_space=action
    )
    jobs.write_native(port, str(folder), policy_id)


def _as_rows(given: Arrays) -> dict[str, np.ndarray]:
    sequences, steps = given["obs"].shape[:2]
    rows = {key: given[key].reshape(sequences * steps, *given[key].shape[2:]) for key in COLUMNS}
    state = numbered("state_in", state_in(dict(given)))
    return {**rows, **state, "seq_lens": np.full(sequences, steps, np.int32)}


def _spaces(network: Network) -> tuple[Any, Any, Any]:
    """The observation as the environment gives it and as the model gets it, and the action."""
    from gymnasium import spaces

    flat = spaces.Box(-np.inf, np.inf, (encoded_size(network.observation),))
    return to_gym(asdict(network.observation), spaces), flat, to_gym(asdict(network.action), spaces)


def _old_stack_model(kind: Any, job: StockJob) -> Any:
    from ray.rllib.models import MODEL_DEFAULTS, ModelCatalog

    _, flat, action = _spaces(job.network)
    config = {**MODEL_DEFAULTS, **job.model_config}
    _, outputs = ModelCatalog.get_action_dist(action, config)
    return kind(flat, action, int(outputs), config, "model")


def _torch(
    job: StockJob, moves: Iterable[layouts.Move], saved: Arrays, rows: Arrays
) -> tuple[dict[str, str], dict[str, np.ndarray]]:
    import torch

    from rnn_migrate.checkpoint.stock.q_module import q_module_source
    from rnn_migrate.export.templates import ModelInterface, module_source
    from rnn_migrate.proof.worker.pytorch import TorchModel
    from rnn_migrate.proof.worker.rlmodule import ModuleRunner

    order, network = job.order, job.network
    observation, flat, action = _spaces(network)
    interface = ModelInterface(observation, action, job.model_config["max_seq_len"])
    is_q_module = network.is_q and order.target == "rlmodule"
    code = torch_code(network, order.target)
    source = (q_module_source if is_q_module else module_source)(code, interface, order, ())
    module = order.run(source)
    if order.target == "torch":
        model = _old_stack_model(getattr(module, order.name), job)
    else:
        options = module.module_spec().model_config
        kind = getattr(module, order.name)
        model = kind(observation_space=flat, action_space=action, model_config=options)
    keys = {move.key: "network." * is_q_module + move.key for move in moves}
    held = model.state_dict(keep_vars=True)
    for move in moves:
        parameter, shape = held[keys[move.key]], held[keys[move.key]].shape
        parameter.data = torch.empty(0)  # so that memory never holds a large layer twice
        parameter.data = torch.from_numpy(move.weight(saved)).float()
        assert parameter.shape == shape, move.key
    if is_q_module:
        model.make_target_networks()
    if order.target == "torch":
        torch.save(model.state_dict(), order.weights)
    else:
        arrays = {key: tensor.numpy() for key, tensor in model.state_dict().items()}
        model.save_to_path(order.weights, state=arrays)  # Its own `get_state` copies them all.
    return keys, (TorchModel if order.target == "torch" else ModuleRunner)(model.eval()).forward(
        dict(rows)
    )


def _keras(
    job: StockJob, moves: Iterable[layouts.Move], saved: Arrays, rows: Arrays
) -> tuple[dict[str, str], dict[str, np.ndarray]]:
    import tensorflow as tf

    from rnn_migrate.checkpoint.stock import keras_source

    order, network = job.order, job.network
    model = _old_stack_model(
        getattr(order.run(keras_source.source(network, order)), order.name), job
    )
    listed = model.variables()
    variables = dict(zip(keys_for(listed), listed, strict=True))
    by_role = {f"{key.partition('/')[0]}/{key.rpartition('/')[2]}": key for key in variables}
    for move in moves:
        variables[by_role[move.key]].assign(move.weight(saved))
    save_arrays(order.weights, variables.items())
    tensors = {key: tf.constant(array) for key, array in rows.items()}
    batch = {key: tensors[key] for key in COLUMNS}
    logits, state = model(batch, state_in(tensors), tensors["seq_lens"])
    answers = {"logits": logits, "values": model.value_function(), **numbered("state_out", state)}
    return by_role, {key: tensor.numpy() for key, tensor in answers.items()}

"""Computes a network's answers in NumPy, from its weights just as they were saved.

It shares nothing with the source and the layouts that are written, and so can check them.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rnn_migrate.checkpoint.saved import Arrays
from rnn_migrate.checkpoint.stock.activations import ACTIVATIONS, sigmoid
from rnn_migrate.checkpoint.stock.network import Chain, Layer, Memory, Network, Shape, Window


def answers(network: Network, weights: Arrays, given: Arrays) -> dict[str, np.ndarray]:
    """`given` is by sequence and step. An untrained value branch that was not saved gives none."""
    obs = given["obs"].reshape(-1, given["obs"].shape[-1])
    inputs = np.concatenate(
        [
            np.float32(obs[:, start:end].argmax(1)[:, None]) if is_index else obs[:, start:end]
            for start, end, is_index in network.spans()
        ],
        1,
    )
    leading, found = given["obs"].shape[:2], {}
    parts = [
        _run(network, part.layers, weights, inputs[:, part.start : part.end], part.shape)
        for part in network.branches
    ]
    joined = np.concatenate(parts, 1) if parts else inputs
    features = core = _run(network, network.encoder, weights, joined)
    if memory := network.memory:
        steps = [features.reshape(*leading, -1), *_previous(network, memory, given)]
        state = {name: given[f"state_in_{index}"] for index, name in enumerate(memory.state)}
        outputs = []
        for step in np.concatenate(steps, -1).swapaxes(0, 1):
            state = _lstm_step(memory, [weights[name] for name in memory.saved], step, **state)
            outputs.append(state["h"])
        core = np.stack(outputs, 1).reshape(len(obs), -1)
        found = {f"state_out_{index}": state[name] for index, name in enumerate(memory.state)}
    logits = _run(network, network.policy, weights, core)
    if network.log_std:
        logits = np.concatenate(
            [logits, np.broadcast_to(weights[network.log_std], logits.shape)], 1
        )
    if network.value and all(layer.kernel in weights for layer in network.value):
        source = {"inputs": inputs, "features": features, "core": core}[network.value_reads]
        values = _run(network, network.value, weights, source)
        if network.is_q:
            logits = values + (logits - logits.mean(1, keepdims=True))
        else:
            found["values"] = values.reshape(leading)
    elif network.dueling:
        logits = core + (logits - logits.mean(1, keepdims=True))
    return {"logits": logits.reshape(*leading, -1), **found}


def _run(network: Network, chain: Chain, weights: Arrays, x: Any, shape: Shape = ()) -> np.ndarray:
    def flat(x: np.ndarray) -> np.ndarray:
        is_planar = network.is_torch and x.ndim == 4
        return (x.transpose(0, 3, 1, 2) if is_planar else x).reshape(len(x), -1)

    for layer in chain:
        kernel = weights[layer.kernel]
        if layer.window:
            images = x if x.ndim == 4 else x.reshape(-1, *(shape or network.observation.shape))
            x = _convolve(images, kernel, layer.window, network.is_torch)
        else:
            x = flat(x) @ _matrix(layer, kernel, network.is_torch)
        x = x + weights[layer.bias]
        if layer.beta:
            x = x * sigmoid(weights[layer.beta] * x)
        elif layer.activation:
            x = ACTIVATIONS[layer.activation].compute(x)
    return flat(x)


def _matrix(layer: Layer, kernel: np.ndarray, is_torch: bool) -> np.ndarray:
    return kernel.reshape(layer.outputs, -1).T if is_torch else kernel.reshape(-1, layer.outputs)


def _convolve(images: np.ndarray, kernel: np.ndarray, window: Window, is_torch: bool) -> Any:
    for axis, (before, after) in enumerate(window.padding, 1):
        widths = [(max(before, 0), max(after, 0)) if i == axis else (0, 0) for i in range(4)]
        padded = np.pad(images, widths)
        images = padded.take(range(max(-before, 0), padded.shape[axis] - max(-after, 0)), axis)
    patches = sliding_window_view(images, window.kernel, (1, 2))
    patches = patches[:, :: window.stride[0], :: window.stride[1]]
    return np.tensordot(patches, kernel, ([3, 4, 5], [1, 2, 3] if is_torch else [2, 0, 1]))


def _previous(network: Network, memory: Memory, given: Arrays) -> list[np.ndarray]:
    actions = np.float32(given["prev_actions"]).reshape(*given["obs"].shape[:2], -1)
    parts = [actions] if memory.previous_action == "raw" else []
    for start, end, choices in network.action_spans():
        part = actions[..., start:end]
        parts.append((part == np.arange(choices)).astype(np.float32) if choices else part)
    return [*parts, given["prev_rewards"][..., None]] if memory.previous_reward else parts


def _lstm_step(memory: Memory, weights: list[Any], x: Any, h: Any, c: Any) -> dict[str, Any]:
    if memory.kind == "cell":
        gates = np.concatenate([x, h], 1) @ weights[0] + weights[1]
        admit, candidate, keep, show = np.split(gates, 4, 1)
        keep = keep + 1
    else:
        kernel, recurrent = (w.T if memory.kind == "torch" else w for w in weights[:2])
        gates = x @ kernel + h @ recurrent + sum(weights[2:])
        admit, keep, candidate, show = np.split(gates, 4, 1)
    gate = (lambda x: np.clip(0.2 * x + 0.5, 0, 1)) if memory.hard_gates else sigmoid
    c = gate(keep) * c + gate(admit) * np.tanh(candidate)
    return {"h": gate(show) * np.tanh(c), "c": c}

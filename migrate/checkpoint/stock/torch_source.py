"""Prints one of RLlib's own networks as PyTorch statements."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from rnn_migrate.checkpoint.stock.activations import ACTIVATIONS
from rnn_migrate.checkpoint.stock.network import (
    Layer,
    Memory,
    Named,
    Network,
    Pair,
    Shape,
    Window,
    whole_choices,
)
from rnn_migrate.export.torch_code import Feed, TorchCode, feed_for


def torch_code(network: Network, target: str) -> TorchCode:
    memory, chains = network.memory, dict(network.chains())
    feed = feed_for(target, has_state=bool(memory))
    statements = list(_observation(network))
    statements += _branches(network, chains)
    joined = "features" if network.branches else "inputs"
    features = "features" if network.encoder else joined
    statements += _run(network, chains["encoder"], joined, "features")
    if memory:
        statements += _remember(network, memory, feed, features)
    sources = {"inputs": "inputs", "features": features, "core": "core" if memory else features}
    logits = _ending(statements, network, chains["policy"], sources["core"], "hidden")
    if network.log_std:
        statements.append(f"means = {logits}")
        logits = "torch.cat([means, self.log_std.expand_as(means)], -1)"
    values = ""
    if network.value:
        values = _ending(
            statements, network, chains["value"], sources[network.value_reads], "critic"
        )
    if network.dueling:
        statements.append(f"advantages = {logits}")
        statements.append("centred = advantages - advantages.mean(-1, keepdim=True)")
        logits = f"{values or features} + centred"
    if network.is_q:
        statements.append(f"q_values = {logits}")
        logits, values = "q_values", "q_values.amax(-1)"
    reads = {
        "seq_lens": memory and memory.kind != "torch",
        "prev_actions": memory and memory.previous_action,
        "prev_rewards": memory and memory.previous_reward,
    }
    layers = list(filter(None, _constructor(network, chains)))
    if target == "rlmodule" and (choices := whole_choices(network.action)):
        layers.append(
            [
                "# The new API stack has no distribution of its own for a Box of whole numbers.",
                f"choices = spaces.MultiDiscrete({choices})",
                'chosen = Catalog._get_dist_cls_from_action_space(choices, framework="torch")',
                "self.action_dist_cls = chosen",
            ]
        )
    return TorchCode(
        layers,
        statements,
        logits,
        values if network.is_q else f"{values}.squeeze(-1)",
        list(memory.state) if memory else [],
        [np.zeros(memory.units, np.float32)] * 2 if memory else [],
        frozenset(name for name, is_read in reads.items() if is_read),
    )


def _constructor(network: Network, chains: dict[str, Named]) -> Iterator[list[str]]:
    def built(part: str) -> list[str]:
        lines = []
        for name, layer in chains[part]:
            lines.append(f"self.{name} = {_layer(layer)}")
            lines += [f"self.{name}_beta = nn.Parameter(torch.ones(()))"] * bool(layer.beta)
        return lines

    yield from (built(part) for part in list(chains)[: len(network.branches)])
    yield built("encoder")
    if (memory := network.memory) and memory.hard_gates:
        yield [f"self.lstm = LSTMCell({memory.inputs}, {memory.units}, gate=hard_sigmoid)"]
    elif memory:
        yield [f"self.lstm = nn.LSTM({memory.inputs}, {memory.units}, batch_first=True)"]
        if memory.kind != "torch":
            yield [
                "# TensorFlow's LSTM has one bias, so the second stays at zero.",
                "nn.init.zeros_(self.lstm.bias_hh_l0).requires_grad_(False)",
            ]
    size = (network.encoder + network.policy)[-1].outputs if network.log_std else 0
    yield built("policy") + [f"self.log_std = nn.Parameter(torch.zeros({size}))"] * bool(size)
    yield built("value")


def pair(numbers: Pair) -> str:
    return str(numbers[0] if numbers[0] == numbers[1] else numbers)


def _pads_evenly(window: Window) -> bool:
    return all(before == after >= 0 for before, after in window.padding)


def _layer(layer: Layer) -> str:
    if not (window := layer.window):
        return f"nn.Linear({layer.inputs}, {layer.outputs})"
    arguments = [str(layer.inputs), str(layer.outputs), pair(window.kernel)]
    arguments += [f"stride={pair(window.stride)}"] if window.stride != (1, 1) else []
    (above, _), (left, _) = window.padding
    if _pads_evenly(window) and (above or left):
        arguments.append(f"padding={pair((above, left))}")
    return f"nn.Conv2d({', '.join(arguments)})"


def _observation(network: Network) -> Iterator[str]:
    if network.raw_multi_discrete:
        parts = [
            f"inputs[..., {start}:{end}]" + ".argmax(-1, keepdim=True)" * is_index
            for start, end, is_index in network.spans()
        ]
        yield "# It learned from each MultiDiscrete as numbers, which today arrive one-hot."
        yield f"parts = [{', '.join(parts)}]"
        yield "inputs = torch.cat(parts, -1).float()"
    if network.encoder and network.encoder[0].window:
        yield _as_images("inputs", network.observation.shape)


def _as_images(source: str, shape: Shape) -> str:
    return f"images = {source}.reshape(-1, {', '.join(map(str, shape))}).permute(0, 3, 1, 2)"


def _branches(network: Network, chains: dict[str, Named]) -> Iterator[str]:
    results = []
    for branch, (name, chain) in zip(network.branches, chains.items(), strict=False):
        part = f"inputs[..., {branch.start}:{branch.end}]"
        if chain and chain[0][1].window:
            yield _as_images(part, branch.shape)
        yield from _run(network, chain, part, name)
        results.append(name if chain else part)
    if results:
        yield f"features = torch.cat([{', '.join(results)}], -1)"


def _call(name: str, layer: Layer, x: str) -> str:
    if layer.window and not _pads_evenly(layer.window):
        vertical, horizontal = layer.window.padding
        x = f"F.pad({x}, {(*horizontal, *vertical)})"
    call = f"self.{name}({x})"
    if layer.beta:  # x * sigmoid(beta * x)
        return f"F.silu(self.{name}_beta * {call}) / self.{name}_beta"
    return ACTIVATIONS[layer.activation].torch.format(call) if layer.activation else call


def _run(network: Network, chain: Named, source: str, result: str) -> Iterator[str]:
    for index, (name, layer) in enumerate(chain):
        first = "images" if layer.window else source
        yield f"{result} = {_call(name, layer, result if index else first)}"
        if layer.window and not any(later.window for _, later in chain[index + 1 :]):
            is_reordered = not network.is_torch and layer.window.pixels != (1, 1)
            pixels = f"{result}.permute(0, 2, 3, 1)" if is_reordered else result
            flatten = "reshape(*inputs.shape[:2], -1)" if network.memory else "flatten(1)"
            yield f"{result} = {pixels}.{flatten}"


def _ending(statements: list[str], network: Network, chain: Named, source: str, name: str) -> str:
    """Adds the statements of all but the last layer, and returns the call of that one."""
    if not chain:
        return source
    if chain[-1][1].window or chain[-1][1].beta:
        statements += _run(network, chain, source, name)
        return name
    statements += _run(network, chain[:-1], source, name)
    return _call(*chain[-1], name if chain[:-1] else source)


def _remember(network: Network, memory: Memory, feed: Feed, features: str) -> Iterator[str]:
    def previous(column: str) -> str:
        return f"{feed.previous.format(f'prev_{column}')}.reshape(*inputs.shape[:2], -1).float()"

    parts = [features]
    if memory.previous_action:
        yield f"actions = {previous('actions')}"
        parts += [
            f"one_hot(actions[..., {start}], {size})" if size else f"actions[..., {start}:{end}]"
            for start, end, size in network.action_spans()
        ] or ["actions"]
    if memory.previous_reward:
        yield f"rewards = {previous('rewards')}"
        parts.append("rewards")
    if parts[1:]:
        yield f"joined = torch.cat([{', '.join(parts)}], -1)"
    steps = "joined" if parts[1:] else features
    yield f"{', '.join(memory.state)} = {feed.state.format(0)}, {feed.state.format(1)}"
    if memory.kind == "keras":
        yield "# Padding repeats the last output, as in Keras. Some losses read it."
        yield f"mask = sequence_mask({feed.seq_lens}, inputs.shape[1])"
    if memory.hard_gates:
        yield f"core, h, c = unroll(self.lstm, {steps}, (h, c), mask, repeat_last=True)"
        return
    if memory.kind == "torch":  # which ran on over padding
        yield f"core, h, c = run_whole_lstm(self.lstm, {steps}, h, c)"
        return
    yield f"core, h, c = run_lstm(self.lstm, {steps}, h, c, {feed.seq_lens})"
    if memory.kind == "keras":
        yield "core = torch.where(mask.unsqueeze(2), core, h.unsqueeze(1))"

"""Prints one of RLlib's own networks as a Keras ModelV2."""

from __future__ import annotations

from collections.abc import Iterator

from rnn_migrate.checkpoint.stock.activations import ACTIVATIONS
from rnn_migrate.checkpoint.stock.network import (
    Layer,
    Memory,
    Named,
    Network,
    encoded_size,
    raw_size,
)
from rnn_migrate.checkpoint.stock.torch_source import pair
from rnn_migrate.emitting import Library
from rnn_migrate.errors import MigrateError
from rnn_migrate.export.order import ExportOrder
from rnn_migrate.export.templates import block, class_block, header

_IMPORTS = """
import numpy as np
from ray.rllib.models.tf.recurrent_net import RecurrentNetwork
from ray.rllib.models.tf.tf_modelv2 import TFModelV2
from ray.rllib.policy.view_requirement import ViewRequirement
from tensorflow.keras import layers
"""
_ARGUMENTS = "obs_space, action_space, num_outputs, model_config, name"
_PREVIOUS = {"actions": '"actions", action_space', "rewards": '"rewards"'}


def source(network: Network, order: ExportOrder) -> str:
    library = Library(["checkpoint/stock/emitted/keras_parts.py"], _IMPORTS)
    return library.complete(header(order, ()), _class(network))


def _class(network: Network) -> str:
    memory = network.memory
    reads = [
        column for column in _PREVIOUS if memory and getattr(memory, f"previous_{column[:-1]}")
    ]
    views = [
        f'self.view_requirements["prev_{x}"] = ViewRequirement({_PREVIOUS[x]}, shift=-1)'
        for x in reads
    ]
    constructor = [f"super().__init__({_ARGUMENTS})", *views, "", *_wiring(network, reads)]
    methods = {f"__init__(self, {_ARGUMENTS}, **kwargs)": constructor}
    methods |= _recurrent(memory, reads) if memory else _feed_forward()
    methods["value_function(self)"] = ["return tf.reshape(self._values, [-1])"]
    blocks = [block(f"def {signature}:", body) for signature, body in methods.items()]
    base = "RecurrentNetwork" if memory else "TFModelV2"
    return "\n".join(class_block(f"class {network.name}({base}):", *blocks))


def _feed_forward() -> dict[str, list[str]]:
    body = [
        'inputs = tf.cast(input_dict["obs_flat"], tf.float32)',
        "logits, self._values = self.network(inputs)",
        "return logits, state",
    ]
    return {"forward(self, input_dict, state, seq_lens)": body}


def _recurrent(memory: Memory, reads: list[str]) -> dict[str, list[str]]:
    methods = {}
    if reads:
        methods["forward(self, input_dict, state, seq_lens)"] = [
            *(
                f'self._{column} = tf.cast(input_dict["prev_{column}"], tf.float32)'
                for column in reads
            ),
            "return super().forward(input_dict, state, seq_lens)",
        ]
    shaped = [
        f"{x} = tf.reshape(self._{x}, [*tf.unstack(tf.shape(inputs)[:2]), -1])" for x in reads
    ]
    methods["forward_rnn(self, inputs, state, seq_lens)"] = [
        *shaped,
        f"given = [{', '.join(['inputs', *reads])}, seq_lens, *state]",
        "logits, self._values, *state = self.network(given)",
        "return logits, state",
    ]
    zeros = f"np.zeros({memory.units}, np.float32)"
    return methods | {"get_initial_state(self)": [f"return [{zeros}, {zeros}]"]}


def _wiring(network: Network, reads: list[str]) -> Iterator[str]:
    memory, chains, inputs = network.memory, dict(network.chains()), "inputs"
    yield f"inputs = {_input(network, encoded_size(network.observation))}"
    if network.raw_multi_discrete:
        parts = [
            f"index_of(inputs[..., {start}:{end}])" if is_index else f"inputs[..., {start}:{end}]"
            for start, end, is_index in network.spans()
        ]
        yield "# It learned from each MultiDiscrete as numbers, which today arrive one-hot."
        yield f"parts = [{', '.join(parts)}]"
        yield "numbers = tf.concat(parts, -1)"
        inputs = "numbers"
    if network.encoder and network.encoder[0].window:
        yield f"images = layers.Reshape({_timed(network, *network.observation.shape)})(inputs)"
    yield from _branches(network, chains)
    joined = "features" if network.branches else inputs
    yield from _run(network, chains["encoder"], joined, "features")
    features = "features" if network.encoder else joined
    if memory:
        yield from _remember(network, memory, features)
    sources = {"inputs": inputs, "features": features, "core": "core" if memory else features}
    yield from _run(network, chains["policy"], sources["core"], "logits")
    if not network.policy:
        yield f"logits = {sources['core']}"
    if network.log_std:
        yield 'logits = AppendLogStd(name="log_std")(logits)'
    yield from _run(network, chains["value"], sources[network.value_reads], "values")
    if network.dueling:
        values = "values" if network.value else features
        yield f"logits = {values} + (logits - tf.reduce_mean(logits, -1, keepdims=True))"
    if network.is_q:
        yield "values = tf.reduce_max(logits, -1)"
    given, results = "inputs", "[logits, values]"
    if memory:
        state = [f"{name}_in" for name in memory.state]
        given = f"[{', '.join(['inputs', *reads, 'seq_lens', *state])}]"
        results = f"[logits, values, {', '.join(memory.state)}]"
    yield f"self.network = tf.keras.Model({given}, {results})"


def _branches(network: Network, chains: dict[str, Named]) -> Iterator[str]:
    results = []
    for branch, (name, chain) in zip(network.branches, chains.items(), strict=False):
        part = f"inputs[..., {branch.start}:{branch.end}]"
        if chain and chain[0][1].window:
            yield f"images = layers.Reshape({_timed(network, *branch.shape)})({part})"
        yield from _run(network, chain, part, name)
        results.append(name if chain else part)
    if results:
        yield f"features = tf.concat([{', '.join(results)}], -1)"


def _timed(network: Network, *shape: int) -> tuple[int, ...]:
    return (-1, *shape) if network.memory else shape


def _input(network: Network, size: int) -> str:
    return f"layers.Input({(None, size) if network.memory else (size,)})"


def _layer(name: str, layer: Layer) -> str:
    arguments = [str(layer.outputs)]
    if window := layer.window:
        if min(min(sides) for sides in window.padding) < 0:
            raise MigrateError(
                "a stride is longer than its kernel, where PyTorch cropped the image and "
                "TensorFlow does not. Convert it --to torch or --to rlmodule"
            )
        arguments += [pair(window.kernel), pair(window.stride)]
        arguments += ['"same"'] if any(map(any, window.padding)) else []
    if layer.activation and not layer.beta:
        arguments.append(f"activation={ACTIVATIONS[layer.activation].keras}")
    kind = "Conv2D" if window else "Dense"
    return f'layers.{kind}({", ".join(arguments)}, name="{name}")'


def _run(network: Network, chain: Named, source: str, result: str) -> Iterator[str]:
    for index, (name, layer) in enumerate(chain):
        first = "images" if layer.window else source
        yield f"{result} = {_layer(name, layer)}({result if index else first})"
        if layer.beta:
            yield f'{result} = Swish(name="{name}_swish")({result})'
        if layer.window and not any(later.window for _, later in chain[index + 1 :]):
            if network.is_torch and layer.window.pixels != (1, 1):
                order = (1, 4, 2, 3) if network.memory else (3, 1, 2)
                yield f"{result} = layers.Permute({order})({result})"
            yield f"{result} = layers.Reshape({_timed(network, layer.width)})({result})"


def _remember(network: Network, memory: Memory, features: str) -> Iterator[str]:
    parts = [features]
    yield ""
    if memory.previous_action:
        yield f"actions = {_input(network, raw_size(network.action))}"
        if memory.previous_action == "one_hot":
            yield "choices = tf.cast(actions, tf.int32)"
        parts += [
            f"tf.one_hot(choices[..., {start}], {size})" if size else f"actions[..., {start}:{end}]"
            for start, end, size in network.action_spans()
        ] or ["actions"]
    if memory.previous_reward:
        yield f"rewards = {_input(network, 1)}"
        parts.append("rewards")
    if memory.kind == "torch":
        yield "# PyTorch's LSTM trained two biases. The second is the weight of this input."
        parts.append("tf.ones_like(inputs[..., :1])")
    if parts[1:]:
        yield f"joined = tf.concat([{', '.join(parts)}], -1)"
    options = ', recurrent_activation="hard_sigmoid"' if memory.hard_gates else ""
    options += ", zero_output_for_mask=True" if memory.kind == "cell" else ""
    yield "seq_lens = layers.Input((), dtype=tf.int32)"
    yield f"h_in, c_in = layers.Input(({memory.units},)), layers.Input(({memory.units},))"
    yield (
        f"lstm = layers.LSTM({memory.units}{options}, return_sequences=True, return_state=True, "
        'name="lstm")'
    )
    is_masked = memory.kind != "torch"  # which ran on over padding
    if is_masked:
        yield "mask = tf.sequence_mask(seq_lens, tf.shape(inputs)[1])"
    steps = "joined" if parts[1:] else features
    yield f"core, h, c = lstm({steps}, [h_in, c_in]{', mask=mask' * is_masked})"
    yield ""

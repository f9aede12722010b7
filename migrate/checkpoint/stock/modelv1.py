"""The ModelV1 networks of early Ray, and what old RLlib built around them."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace

from rnn_migrate.checkpoint.stock.keras_models import with_q_heads
from rnn_migrate.checkpoint.stock.network import Chain, Layer, Network, names_of, width
from rnn_migrate.checkpoint.stock.options import Names, NetworkOptions, dense, pointwise
from rnn_migrate.knowledge import stock_networks as known
from rnn_migrate.knowledge.releases import wraps_modelv1


def build(options: NetworkOptions, is_image: bool) -> Network:
    if options.q_hiddens is not None:
        return _q_network(options, None if is_image else options.flat_inputs)
    log_std = "log_std" if options.model["free_log_std"] else None
    outputs = options.outputs // 2 if log_std else options.outputs
    encoder, policy = _layers(options, "", None if is_image else options.flat_inputs, outputs)
    created, memory = names_of(encoder, policy), None
    dead: Chain = ()
    value: Chain
    features = core = width(encoder, options.flat_inputs)
    if options.model["use_lstm"]:
        cell = "rnn/basic_lstm_cell" if known.has_basic_lstm_cell(options.ray) else "rnn/lstm_cell"
        memory = options.memory("cell", (f"{cell}/kernel", f"{cell}/bias"), features)
        core = memory.units
        dead, policy = policy, (Layer("action/w", "action/b", core, outputs),)
        created += (*memory.saved, *names_of(policy))
    is_wrapped = wraps_modelv1(options.ray)
    if options.shares_layers:
        scope = "value_function/value_function" if is_wrapped else "value"
        value, reads = (Layer(f"{scope}/w", f"{scope}/b", core, 1),), "core"
    else:
        # The second copy was given the inputs of the first, which under `use_lstm` are features.
        reads = "features" if memory and is_wrapped else "inputs"
        inputs = features if reads == "features" else None if is_image else options.flat_inputs
        value = sum(_layers(options, "value_function/", inputs, 1), ())
    return options.network(
        encoder=encoder,
        memory=memory,
        policy=policy,
        log_std=log_std,
        value=value,
        value_reads=reads,
        dead=dead,
        created=(*created, *filter(None, [log_std]), *names_of(value)),
        late_value_branch=True,
    )


def _q_network(options: NetworkOptions, inputs: int | None) -> Network:
    encoder, last = _layers(options, "", inputs, options.outputs)
    if known.builds_q_heads_first(options.ray):
        network = with_q_heads(options, options.network(encoder=encoder, policy=last))
        return replace(network, created=network.created + names_of(encoder, last))
    # The heads read `last_layer`, and with no `hiddens` the outputs were the advantages.
    network = with_q_heads(options, options.network(encoder=encoder))
    policy = network.policy or last
    return replace(network, policy=policy, created=names_of(encoder, policy, network.value))


def _layers(
    options: NetworkOptions, scope: str, inputs: int | None, outputs: int
) -> tuple[Chain, Chain]:
    """Up to `last_layer`, and from there to the outputs. Without `inputs` they read an image."""

    def named(name: str) -> Names:
        roles = ("weights", "biases") if known.builds_with_slim(options.ray) else ("kernel", "bias")
        return f"{scope}{name}/{roles[0]}", f"{scope}{name}/{roles[1]}"

    def numbered(stem: str, count: int, last: str) -> Iterator[Names]:
        return map(named, itertools.chain((f"{stem}{i}" for i in range(1, count)), [last]))

    if inputs is None:
        activation, count = options.activation("conv_activation"), len(options.filters())
        if options.no_final_linear:
            return options.convolutions(numbered("conv", count, "fc_out"), activation, outputs), ()
        body = options.convolutions(numbered("conv", count, "fc1"), activation)
        return body, (pointwise(named("fc2"), body[-1].outputs, outputs),)
    widths, activation = options.dense_stack()
    if options.no_final_linear and widths:
        names = numbered("fc", len(widths), "fc_out")
        return dense(names, inputs, [*widths[:-1], outputs], activation), ()
    body = dense(numbered("fc", len(widths) + 1, "fc_out"), inputs, widths, activation)
    return body, (Layer(*named("fc_out"), width(body, inputs), outputs),)

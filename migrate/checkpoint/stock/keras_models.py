"""The Keras networks that RLlib has had since Ray 0.7.4."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace

from rnn_migrate.checkpoint.stock import complex_input
from rnn_migrate.checkpoint.stock.network import Chain, Layer, Network, names_of, width
from rnn_migrate.checkpoint.stock.options import (
    Names,
    NetworkOptions,
    dense,
    ending_linear,
    pointwise,
)
from rnn_migrate.knowledge import stock_networks as known

LSTM_NAMES = ("kernel", "recurrent_kernel", "bias")


def build(options: NetworkOptions, lstm_scope: str) -> Network:
    outputs = None if options.model["use_lstm"] else options.outputs
    if complex_input.is_used(options):
        network = complex_input.build(options, outputs, _body)
    else:
        network = _body(options, outputs)
    if outputs is None:
        return _with_lstm(options, network, lstm_scope)
    return network if options.q_hiddens is None else with_q_heads(options, network)


def _body(options: NetworkOptions, outputs: int | None) -> Network:
    is_image = options.has_image and not known.takes_images_for_vectors(options.ray)
    return (_vision if is_image else _fully_connected)(options, outputs)


def _named(name: str) -> Names:
    return f"{name}/kernel", f"{name}/bias"


def _numbered(stem: str, first: int = 1) -> Iterator[Names]:
    return (_named(f"{stem}{number}") for number in itertools.count(first))


def _fully_connected(options: NetworkOptions, outputs: int | None) -> Network:
    (widths, activation), inputs = options.dense_stack(), options.flat_inputs
    has_log_std = options.model["free_log_std"] and known.dense_has_free_log_std(options.ray)
    outputs = outputs // 2 if outputs and has_log_std else outputs
    is_bare = bool(outputs and options.no_final_linear)
    encoder = dense(_numbered("fc_"), inputs, widths[:-1] if is_bare else widths, activation)
    policy: Chain = ()
    if outputs:
        features = width(encoder, inputs)
        policy = (Layer(*_named("fc_out"), features, outputs, activation if is_bare else None),)
    own = () if options.shares_layers else dense(_numbered("fc_value_"), inputs, widths, activation)
    last = width(encoder if options.shares_layers else own, inputs)
    value = (*own, Layer(*_named("value_out"), last, 1))
    network = _joined(options, encoder, policy, value, deeper=int(has_log_std))
    if has_log_std:
        created, listed = ("log_std", *network.created), ("log_std", *network.listed)
        return replace(network, log_std="log_std", created=created, listed=listed)
    return network


def _vision(options: NetworkOptions, outputs: int | None) -> Network:
    activation, post = options.activation("conv_activation"), options.post_hiddens
    after = options.activation("post_fcnet_activation") if post else None
    if outputs and options.no_final_linear:
        names = [
            *itertools.islice(_numbered("conv"), len(options.filters()) - 1),
            _named("conv_out"),
        ]
        layers = options.convolutions(names, activation, None if post else outputs)
        widths = [*post[:-1], outputs] if post else []
        layers += dense(_numbered("post_fcnet_", 0), layers[-1].outputs, widths, after)
    else:
        layers = options.convolutions(_numbered("conv"), activation)
        if outputs is None:
            layers += dense(_numbered("post_fcnet_", 0), width(layers), post, after)
        else:
            widths = [*post, outputs]
            layers += (pointwise(_named("conv_out"), layers[-1].outputs, widths[0], after),)
            layers += dense(_numbered("post_fcnet_"), widths[0], widths[1:], after)
            layers = ending_linear(layers)
    reads_logits = post and options.shares_layers and known.shared_value_reads_logits(options.ray)
    has_head = outputs and not layers[-1].window and not reads_logits
    encoder, policy = (layers[:-1], layers[-1:]) if has_head else (layers, ())
    if options.shares_layers:
        return _joined(options, encoder, policy, (Layer(*_named("value_out"), width(encoder), 1),))
    own = options.convolutions(_numbered("conv_value_"), activation)
    value = (*own, pointwise(_named("conv_value_out"), own[-1].outputs, 1))
    # A squeeze ends the value branch, and a Flatten stands among the layers of a wrapped network.
    network = _joined(options, encoder, policy, value, deeper=-1)
    if outputs is None:
        convolutions = len(own)
        flattened = (*encoder[:convolutions], None, *encoder[convolutions:])
        return replace(network, listed=_by_depth(flattened, (*value, None)))
    return network


def _joined(
    options: NetworkOptions, encoder: Chain, policy: Chain, value: Chain, deeper: int = 0
) -> Network:
    """`deeper` counts the layers without weights that end the policy, less those of the value."""
    created = listed = names_of(encoder, policy, value)
    if not options.shares_layers:
        listed = _by_depth((*encoder, *policy, *[None] * deeper), (*value, *[None] * -deeper))
    reads = "core" if options.shares_layers else "inputs"
    return options.network(
        encoder=encoder,
        policy=policy,
        value=value,
        value_reads=reads,
        created=created,
        listed=listed,
    )


def _by_depth(*branches: tuple[Layer | None, ...]) -> tuple[str, ...]:
    """Keras lists first the layers that are farthest from an output."""
    placed = [(index - len(one), layer) for one in branches for index, layer in enumerate(one)]
    return names_of(tuple(layer for _, layer in sorted(placed, key=lambda pair: pair[0]) if layer))


def _with_lstm(options: NetworkOptions, network: Network, scope: str) -> Network:
    features = network.features(options.flat_inputs)
    memory = options.memory("keras", tuple(f"{scope}/{name}" for name in LSTM_NAMES), features)
    policy = (Layer(*_named("logits"), memory.units, options.outputs),)
    value = (Layer(*_named("values"), memory.units, 1),)
    added = (*memory.saved, *names_of(policy, value))
    return replace(
        network,
        memory=memory,
        policy=policy,
        value=value,
        value_reads="core",
        dead=network.dead + network.value,
        created=network.created + added,
        listed=network.listed + added,
    )


def with_q_heads(options: NetworkOptions, network: Network) -> Network:
    hiddens, actions = list(options.q_hiddens or ()), options.action.sizes[0]
    scoped = known.scopes_q_heads(options.ray)
    features = width(network.policy, network.features(options.flat_inputs))
    action, state = (f"q_func/{x}_value/" if scoped else "" for x in ("action", "state"))

    def unnamed(scope: str, first: int) -> Iterator[Names]:
        return (_named(f"{scope}dense_{n}".removesuffix("_0")) for n in itertools.count(first))

    policy = dense(_numbered(f"{action}hidden_", 0), features, hiddens, "relu")
    if hiddens:
        policy += dense(unnamed(action, 0), hiddens[-1], [actions], None)
    value: Chain = ()
    if options.dueling:
        first = 0 if known.numbers_q_heads_apart(options.ray) else len(policy[-1:])
        value = ending_linear(dense(unnamed(state, first), features, [*hiddens, 1], "relu"))
    added = names_of(policy, value)
    network = network.as_q_network(policy, value, options.dueling)
    return replace(network, created=network.created + added, listed=network.listed + added)

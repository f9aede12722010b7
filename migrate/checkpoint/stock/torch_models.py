"""RLlib's own PyTorch networks."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace

from rnn_migrate.checkpoint.stock import complex_input
from rnn_migrate.checkpoint.stock.network import Chain, Layer, Network, width
from rnn_migrate.checkpoint.stock.options import (
    Names,
    NetworkOptions,
    dense,
    ending_linear,
    pointwise,
)
from rnn_migrate.knowledge import stock_networks as known

_LSTM_NAMES = ("weight_ih_l0", "weight_hh_l0", "bias_ih_l0", "bias_hh_l0")


def build(options: NetworkOptions) -> Network:
    outputs = None if options.model["use_lstm"] else options.outputs
    if complex_input.is_used(options):
        network = complex_input.build(options, outputs, _body)
    else:
        network = _body(options, outputs)
    if outputs is None:
        return _with_lstm(options, network)
    return network if options.q_hiddens is None else _with_q_heads(options, network)


def _body(options: NetworkOptions, outputs: int | None) -> Network:
    return (_vision if options.has_image else _fully_connected)(options, outputs)


def _slim(path: str, is_padded: bool = False) -> Names:
    """A SlimFC or a SlimConv2d, whose padding is a module of its own."""
    return f"{path}._model.{is_padded:d}.weight", f"{path}._model.{is_padded:d}.bias"


def _sequence(path: str, first: int = 0, padded: int = 0) -> Iterator[Names]:
    return (_slim(f"{path}.{index}", index < padded) for index in itertools.count(first))


def _fully_connected(options: NetworkOptions, outputs: int | None) -> Network:
    (widths, activation), inputs = options.dense_stack(), options.flat_inputs
    has_log_std = options.model["free_log_std"] and known.dense_has_free_log_std(options.ray)
    outputs = outputs // 2 if outputs and has_log_std else outputs
    policy: Chain = ()
    if outputs and options.no_final_linear and known.torch_reads_more_options(options.ray):
        encoder = dense(_sequence("_hidden_layers"), inputs, [*widths[:-1], outputs], activation)
    else:
        encoder = dense(_sequence("_hidden_layers"), inputs, widths, activation)
        policy = (Layer(*_slim("_logits"), width(encoder, inputs), outputs),) if outputs else ()
    own: Chain = ()
    if not options.shares_layers and known.torch_dense_has_value_branch(options.ray):
        own = dense(_sequence("_value_branch_separate"), inputs, widths, activation)
    return options.network(
        encoder=encoder,
        policy=policy,
        log_std="_append_free_log_std.log_std" if has_log_std else None,
        value=(*own, Layer(*_slim("_value_branch"), width(encoder, inputs), 1)),
        value_reads="inputs" if own else "core",
    )


def _vision(options: NetworkOptions, outputs: int | None) -> Network:
    reads_activation = known.torch_reads_more_options(options.ray)
    activation = options.activation("conv_activation") if reads_activation else "relu"
    is_later, count = known.torch_vision_mirrors_keras(options.ray), len(options.filters())
    is_bare = bool(outputs and options.no_final_linear and is_later)
    names = _sequence("_convs", padded=count - 1)
    encoder = options.convolutions(names, activation, outputs if is_bare else None)
    channels = encoder[-1].outputs
    policy: Chain = ()
    if outputs and not is_bare:
        if post := options.post_hiddens:  # after a Flatten, which takes a place in the sequence
            after = options.activation("post_fcnet_activation")
            encoder += dense(_sequence("_convs", count + 1), channels, post, after)
            encoder = ending_linear(encoder)  # unlike in the Keras network
        if post or not is_later:
            policy = (Layer(*_slim("_logits"), encoder[-1].outputs, outputs),)
        else:
            policy = (pointwise(_slim("_logits", is_padded=True), channels, outputs),)
    if options.shares_layers or not is_later:
        value = (Layer(*_slim("_value_branch"), channels, 1),)
        return options.network(encoder=encoder, policy=policy, value=value)
    own = options.convolutions(_sequence("_value_branch_separate", padded=count - 1), activation)
    clipped = "relu" if known.torch_value_conv_has_relu(options.ray) else None
    last = pointwise(_slim(f"_value_branch_separate.{count}"), own[-1].outputs, 1, clipped)
    return options.network(encoder=encoder, policy=policy, value=(*own, last), value_reads="inputs")


def _with_lstm(options: NetworkOptions, network: Network) -> Network:
    features = network.features(options.flat_inputs)
    memory = options.memory("torch", tuple(f"lstm.{name}" for name in _LSTM_NAMES), features)
    value = Layer(*_slim("_value_branch"), memory.units, 1)  # in place of the wrapped network's
    return replace(
        network,
        memory=memory,
        policy=(Layer(*_slim("_logits_branch"), memory.units, options.outputs),),
        value=(value,),
        value_reads="core",
        dead=network.dead + tuple(x for x in network.value if x.kernel != value.kernel),
    )


def _with_q_heads(options: NetworkOptions, network: Network) -> Network:
    hiddens, actions = list(options.q_hiddens or ()), options.action.sizes[0]
    is_slim = known.torch_q_heads_are_slim(options.ray)

    def head(module: str, letter: str, widths: list[int], outputs: int) -> Chain:
        paths = [f"{module}.dueling_{letter}_{index}" for index in range(len(widths))]
        paths.append(f"{module}.{letter}")
        names = [_slim(x) if is_slim else (f"{x}.weight", f"{x}.bias") for x in paths]
        return ending_linear(dense(names, options.outputs, [*widths, outputs], "relu"))

    policy: Chain = ()
    if hiddens if is_slim else options.dueling:
        policy = head("advantage_module", "A", hiddens, actions)
    elif known.torch_has_plain_q_layer(options.ray):
        policy = head("advantage_module", "Q", [], actions)
    has_value = options.dueling and (hiddens or known.torch_has_bare_state_value(options.ray))
    value = head("value_module", "V", hiddens, 1) if has_value else ()
    return network.as_q_network(policy, value, options.dueling)

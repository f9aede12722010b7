"""Sets PyTorch statements into a torch ModelV2, or into an RLModule with its set-up."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces

from rnn_migrate.emitting import LINE_LENGTH
from rnn_migrate.export.helpers import complete
from rnn_migrate.export.order import ExportOrder
from rnn_migrate.export.set_up import set_up_source
from rnn_migrate.export.torch_code import TorchCode
from rnn_migrate.export.values import literal, number

_PREVIOUS = {"prev_actions": '"actions", action_space', "prev_rewards": '"rewards"'}


@dataclass(frozen=True)
class ModelInterface:
    observation_space: Any  # gymnasium's, before preprocessing
    action_space: Any
    max_seq_len: int


def module_source(
    network: TorchCode, interface: ModelInterface, order: ExportOrder, notes: Sequence[str]
) -> str:
    if order.target == "torch":
        constructor = _model_constructor(network, interface.observation_space)
        template = _recurrent_model if network.initial_state else _feed_forward_model
        code = template(network, order, constructor)
    else:
        options = {"max_seq_len": int(interface.max_seq_len)} if network.initial_state else {}
        reads_previous = not network.reads.isdisjoint(_PREVIOUS)
        set_up = set_up_source(order, interface.observation_space, options, reads_previous)
        code = [*_rl_module(network, order, interface), "", "", set_up]
    return complete(header(order, notes), "\n".join([*network.classes, *code]))


def header(order: ExportOrder, notes: Sequence[str]) -> str:
    kind = {"tf": "a Keras model", "torch": "a PyTorch model", "rlmodule": "an RLModule"}[
        order.target
    ]
    lines = [
        f'"""{order.name} as {kind}.',
        "",
        "Its sizes and branches are specific to the scenario below. For other spaces or",
        "options, edit it or export it again.",
        '"""',
        "",
    ]
    for text in (*order.scenario, *(f"Note: {note}" for note in notes)):
        lines += textwrap.wrap(text, LINE_LENGTH, initial_indent="# ", subsequent_indent="#     ")
    return "\n".join(lines)


def block(opening: str, body: Iterable[str]) -> list[str]:
    lines = [opening]
    for line in body:
        if line or lines[-1] not in ("", opening):
            lines.append(f"    {line}".rstrip())
    return lines


def class_block(opening: str, *methods: list[str]) -> list[str]:
    return block(opening, [line for method in methods if method for line in ("", *method)])


def layer_lines(network: TorchCode) -> list[str]:
    return [line for group in network.layers for line in ("", *group)]


def _initial_state(network: TorchCode) -> list[str]:
    def tensor(part: np.ndarray) -> str:
        if not part.any():
            return f"torch.zeros({', '.join(map(str, part.shape)) or '()'})"
        if part.min() == part.max():
            return f"torch.full({list(part.shape)}, {number(part.flat[0])})"
        return f"torch.tensor({literal(part)})"

    return [tensor(part) for part in network.initial_state]


def _has_keys(space: Any) -> bool:
    is_tuple = isinstance(space, spaces.Tuple)
    return any(map(_has_keys, space)) if is_tuple else isinstance(space, spaces.Dict)


def _order_check(network: TorchCode, space: Any) -> list[str]:
    """RLlib writes a dict's parts in sorted order, and reads them back in the space's."""
    if not isinstance(space, spaces.Dict) or any(map(_has_keys, space.values())):
        return ["require_sorted_keys(obs_space)"] if _has_keys(space) else []
    # RLlib's own writing fails if Boxes of different sizes change places.
    sizes = {np.prod(part.shape) for part in space.values() if isinstance(part, spaces.Box)}
    if len(space) == 1 or (len(sizes) == len(space) and not network.reads_flat):
        return []
    refusal = 'raise ValueError("Sort the keys of the observation space.")'
    keys = 'keys = list(getattr(obs_space, "original_space", {}))'
    return [keys, *block("if keys != sorted(keys):", [refusal])]


def _size_check(network: TorchCode, space: str) -> list[str]:
    size = network.observation_size
    refusal = f'raise ValueError("This model slices an observation of {size} numbers.")'
    return block(f"if spaces.flatdim({space}) != {size}:", [refusal]) if size else []


def _model_constructor(network: TorchCode, observation_space: Any) -> list[str]:
    arguments = "obs_space, action_space, num_outputs, model_config, name"
    views = [
        f'self.view_requirements["{name}"] = ViewRequirement({source}, shift=-1)'
        for name, source in _PREVIOUS.items()
        if name in network.reads
    ]
    body = ["nn.Module.__init__(self)", f"super().__init__({arguments})", *views]
    body += _order_check(network, observation_space)
    body += _size_check(network, "obs_space") + layer_lines(network)
    return block(f"def __init__(self, {arguments}, **kwargs):", body)


def _recurrent_model(network: TorchCode, order: ExportOrder, constructor: list[str]) -> list[str]:
    kept = [f'self._{name} = input_dict["{name}"]' for name in _PREVIOUS if name in network.reads]
    forward = block(
        "def forward(self, input_dict, state, seq_lens):",
        [*kept, "return super().forward(input_dict, state, seq_lens)"],
    )
    results = [
        f"self._values = {network.values}",
        f"return {network.logits}, [{', '.join(network.state)}]",
    ]
    return class_block(
        f"class {order.name}(RecurrentNetwork, nn.Module):",
        constructor,
        forward if kept else [],
        block("def forward_rnn(self, inputs, state, seq_lens):", network.statements + results),
        block("def get_initial_state(self):", [f"return [{', '.join(_initial_state(network))}]"]),
        block("def value_function(self):", ["return self._values.reshape(-1)"]),
    )


def _feed_forward_model(
    network: TorchCode, order: ExportOrder, constructor: list[str]
) -> list[str]:
    body = [
        *['inputs = input_dict["obs_flat"].float()'] * network.reads_flat,
        *network.statements,
        f"self._values = {network.values}",
        f"return {network.logits}, state",
    ]
    return class_block(
        f"class {order.name}(TorchModelV2, nn.Module):",
        constructor,
        block("def forward(self, input_dict, state, seq_lens):", body),
        block("def value_function(self):", ["return self._values"]),
    )


def _keyed(parts: Sequence[str]) -> str:
    return "{" + ", ".join(f'"{index}": {part}' for index, part in enumerate(parts)) + "}"


def _rl_module(network: TorchCode, order: ExportOrder, interface: ModelInterface) -> list[str]:
    has_state = bool(network.initial_state)
    setup = _size_check(network, "self.observation_space") + layer_lines(network) or ["pass"]
    if not isinstance(interface.action_space, spaces.Discrete | spaces.Box):
        choose = 'Catalog._get_dist_cls_from_action_space(self.action_space, framework="torch")'
        setup += ["", f"self.action_dist_cls = {choose}"]
    body = [f"inputs = batch[Columns.OBS].float().flatten({1 + has_state})"]
    outputs = ["Columns.ACTION_DIST_INPUTS: logits", "Columns.VF_PREDS: values"]
    if has_state:
        body.append("state = batch[Columns.STATE_IN]")
        outputs.append(f"Columns.STATE_OUT: {_keyed(network.state)}")
    if "seq_lens" in network.reads:
        whole = f"inputs.new_full([len(inputs)], {'inputs.shape[1]' if has_state else 1})"
        body += [f"whole = {whole}", "seq_lens = batch.get(Columns.SEQ_LENS, whole).long()"]
    body += [*network.statements, f"logits = {network.logits}", f"values = {network.values}"]
    flag = ", training=False" if "is_training" in network.reads else ""
    train = [
        f"outputs = self._forward(batch{flag.replace('False', 'True')})",
        "# The learner hands these to compute_values, which saves a second pass.",
        "outputs[Columns.EMBEDDINGS] = outputs.pop(Columns.VF_PREDS)",
        "return outputs",
    ]
    values = "self._forward(batch)[Columns.VF_PREDS] if embeddings is None else embeddings"
    initial = block("def get_initial_state(self):", [f"return {_keyed(_initial_state(network))}"])
    return class_block(
        f"class {order.name}(TorchRLModule, ValueFunctionAPI):",
        block("def setup(self):", setup),
        block(
            f"def _forward(self, batch{flag}, **kwargs):",
            [*body, f"return {{{', '.join(outputs)}}}"],
        ),
        block("def _forward_train(self, batch, **kwargs):", train),
        block("def compute_values(self, batch, embeddings=None):", [f"return {values}"]),
        initial if has_state else [],
    )

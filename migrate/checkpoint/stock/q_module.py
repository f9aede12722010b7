"""Prints DQN's network as an RLModule."""

from __future__ import annotations

from collections.abc import Sequence

from rnn_migrate.export.helpers import complete
from rnn_migrate.export.order import ExportOrder
from rnn_migrate.export.set_up import set_up_source
from rnn_migrate.export.templates import ModelInterface, block, class_block, header, layer_lines
from rnn_migrate.export.torch_code import TorchCode


def q_module_source(
    code: TorchCode, interface: ModelInterface, order: ExportOrder, notes: Sequence[str]
) -> str:
    forward = [
        "inputs = observations.float().flatten(1)",
        *code.statements,
        f"return {code.logits}",
    ]
    network = class_block(
        "class QNetwork(nn.Module):",
        block("def __init__(self):", ["super().__init__()", *layer_lines(code)]),
        block("def forward(self, observations):", forward),
    )
    module = block(f"class {order.name}(QModule):", ["network_class = QNetwork"])
    set_up = set_up_source(order, interface.observation_space, {}, reads_previous=False)
    return complete(header(order, notes), "\n".join([*network, "", "", *module, "", "", set_up]))

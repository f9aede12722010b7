"""The convolutional, fused and wrapping cells of `tf.contrib.rnn`."""

from __future__ import annotations

import libcst as cst

from rnn_migrate.rules import codes
from rnn_migrate.rules.arguments import Arguments, bind, call_text
from rnn_migrate.rules.naming import name_for_unnamed
from rnn_migrate.rules.recurrent.cells import (
    CELL,
    SEQUENCE_FLAGS,
    SIGNATURES,
    Cell,
    inner_cell,
    wrapped,
)
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.site import Site

RULE = Rule(
    "contrib-cells",
    "Convolutional and fused LSTM cells, and projection and highway wrappers, are carried over.",
    before="cell = tf.contrib.rnn.OutputProjectionWrapper(self.cell, 4)",
    after="cell = OutputProjection(self.cell, tf.keras.layers.Dense(4))",
)

_CONVOLUTIONAL = [f"{CELL}Conv{axes}LSTMCell" for axes in ("", "1D", "2D", "3D")]
_FUSED = CELL + "LSTMBlockFusedCell"
_HIGHWAY = CELL + "HighwayWrapper"
_PROJECTIONS = {
    CELL + "InputProjectionWrapper": ("InputProjection", "num_proj"),
    CELL + "OutputProjectionWrapper": ("OutputProjection", "output_size"),
}
# These have variables, which are not followed from one scope to another.
UNSHARED = (*_CONVOLUTIONAL, _FUSED, _HIGHWAY, *_PROJECTIONS)


def _bind_unshared(site: Site, call: cst.Call, signature: str) -> Arguments:
    site.require_construction(call)
    if site.needs.shared_cells:
        message = f"`{site.module.code(call.func)}` may share variables by scope here"
        site.decline(call, codes.UNSUPPORTED_SHARING, message)
    given = bind(site, call, signature)
    given.only("reuse", None, False)
    return given


@RULE.on_call(*_CONVOLUTIONAL)
def convert_convolutional(site: Site, call: cst.Call) -> str:
    sizes = ("input_shape", "output_channels", "kernel_shape")
    is_general = site.callee(call) == _CONVOLUTIONAL[0]
    signature = f"conv_ndims {' '.join(sizes)} use_bias skip_connection forget_bias"
    given = _bind_unshared(site, call, signature if is_general else "name")
    given.only("skip_connection", False)
    given.drop("conv_ndims", "name", "initializers")  # The cell never read its initializers.
    if site.needs.scope_initializers:
        site.decline(call, codes.UNKNOWN_ARGUMENT, "this cell may take its scope's initializer")
    cell = call_text(
        site.helper("ConvLSTMCell"),
        *map(given.need, sizes),
        **given.keywords("use_bias", "forget_bias"),
    )
    given.finish()
    name = name_for_unnamed(site, call, "RNN")
    layer = call_text(site.tf("keras.layers.RNN"), cell, **SEQUENCE_FLAGS, name=name)
    return f"{site.helper('LSTMRecurrence')}({layer})"


@RULE.on_call(_FUSED)
def convert_fused(site: Site, call: cst.Call) -> str:
    for member in site.members_read(call):
        site.decline(call, codes.UNKNOWN_API, f"`.{member}` of a fused cell is used")
    signature = SIGNATURES["LSTMBlockCell"].replace("dtype reuse", "reuse dtype")
    cell = Cell("LSTMBlockFusedCell", _bind_unshared(site, call, signature))
    return f"{site.helper('time_major_rnn')}({wrapped(site, cell)})"


@RULE.on_call(*_PROJECTIONS)
def convert_projection(site: Site, call: cst.Call) -> str:
    helper, size = _PROJECTIONS[site.callee(call)]
    given = _bind_unshared(site, call, f"cell {size} activation")
    given.drop("input_size")
    given.inherit_initializer("kernel_initializer")
    cell = inner_cell(given, "cell")
    dense = call_text(
        site.tf("keras.layers.Dense"),
        given.need(size),
        **given.keywords("activation", "kernel_initializer"),
        name=name_for_unnamed(site, call, "Dense"),
    )
    given.finish()
    return call_text(site.helper(helper), cell, dense)


@RULE.on_call(_HIGHWAY)
def convert_highway(site: Site, call: cst.Call) -> str:
    given = _bind_unshared(site, call, "cell couple_carry_transform_gates carry_bias_init")
    given.only("couple_carry_transform_gates", True)
    given.inherit_initializer("kernel_initializer")
    code = call_text(
        site.helper("HighwayRecurrence"),
        inner_cell(given, "cell"),
        **given.keywords("carry_bias_init", "kernel_initializer"),
        name=name_for_unnamed(site, call, "Dense"),
    )
    given.finish()
    return code

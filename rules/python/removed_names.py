"""Names that today's Python and NumPy no longer have."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from typing import NoReturn

import libcst as cst

from rnn_migrate.analysis.hooks.flow import Flow
from rnn_migrate.analysis.hooks.objects import gives_array
from rnn_migrate.analysis.models.reach import Unit
from rnn_migrate.analysis.module import Module
from rnn_migrate.analysis.syntax import elements, is_name, string_value
from rnn_migrate.knowledge.python_names import REMOVED, RENAMED, SCALARS, SMALL_INTEGERS
from rnn_migrate.knowledge.tensorflow_names import TODAY
from rnn_migrate.rules import codes
from rnn_migrate.rules.python.built_ins import built_in
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.site import Site
from rnn_migrate.rules.tf1.shapes import sees_keras_tensors

RULE = Rule(
    "numpy-names",
    "Aliases that NumPy and Python have removed are replaced by what they stood for.",
    before="width = np.product(x.shape.as_list()[1:]).astype(np.int)",
    after="width = np.prod(x.shape.as_list()[1:]).astype(int)",
    portable=True,
)

_SCALAR_CLASS = re.compile(r"numpy\.((float|u?int)\d+|bool_|float_|int_|double|single)")


@RULE.on_reference(*RENAMED, "numpy.NINF", "numpy.math.*")
def convert_name(site: Site, node: cst.BaseExpression) -> str:
    name = site.external(node) or ""
    if name == "numpy.NINF":
        return f"-{site.imported('numpy')}.inf"
    today = RENAMED.get(name) or name.removeprefix("numpy.")
    return site.imported(today) if "." in today else built_in(site, today)


@RULE.on_unit
def plan_dtypes(site: Site, unit: Unit) -> None:
    """Keras takes a class such as `np.float32` for an array, and fails on its `shape`."""
    if not any(map(_SCALAR_CLASS.fullmatch, site.group.library_names)):
        return
    flow, module = site.flow, site.module
    for call in unit.calls if sees_keras_tensors(site) else ():
        is_state = is_name(getattr(call.func, "attr", None), "zero_state", "get_initial_state")
        is_operation = is_state or site.callee(call).removeprefix("tf.") in TODAY
        for value in _given(site, call) if is_operation and flow.is_symbolic(module, call) else ():
            if not elements(value) and flow.may_be(_is_scalar_class, module, value):
                site.replace(value, functools.partial(_as_dtype, site, value))


def _given(site: Site, call: cst.Call) -> Iterator[cst.BaseExpression]:
    for arg in call.args:
        table = site.module.only_value(arg.value) if arg.star else None
        items = getattr(table, "args", None) or getattr(table, "elements", ())
        yield from (item.value for item in items) if arg.star else [arg.value]


def _is_scalar_class(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    return bool(_SCALAR_CLASS.fullmatch(flow.names.external(module, node) or ""))


def _as_dtype(site: Site, value: cst.CSTNode) -> str:
    name = (site.external(value) or "").removeprefix("numpy.")
    return site.tf(name) if name in TODAY else f"{site.tf('as_dtype')}({site.code(value)})"


@RULE.on_call(*SCALARS)
def keep_precision(site: Site, call: cst.Call) -> str | None:
    """A NumPy scalar used to leave a float32 array float32, as a Python number still does."""
    module, above = site.module, site.module.parent[call]
    if not isinstance(above, cst.BinaryOperation) or not site.flow.may_come_from(
        _is_float32, module, above
    ):
        return None
    is_scalar = not any(site.flow.may_come_from(gives_array, module, a.value) for a in call.args)
    other = above.left if above.right is call else above.right
    if is_scalar and not site.flow.is_symbolic(module, other):
        return f"{module.code(site.convert_children(call))}.tolist()"
    return None


@RULE.on_node(cst.BinaryOperation)
def widen_small_integers(site: Site, node: cst.BinaryOperation) -> None:
    """Beside a Python number, a `uint8` scalar used to become an int64. Now it overflows."""
    for side in (node.left, node.right):
        if isinstance(side, cst.Call | cst.Name) and _is_small_scalar(site, side):
            site.replace(side, functools.partial(_as_number, site, side))


def _is_small_scalar(site: Site, node: cst.CSTNode) -> bool:
    call = site.module.only_value(node) or node
    if not isinstance(call, cst.Call):
        return False
    name, given = site.callee(call), [arg.value for arg in call.args]
    if name in SMALL_INTEGERS:
        return len(given) == 1 and isinstance(given[0], cst.Integer)
    if isinstance(call.func, cst.Attribute) and not name:
        name, given = f"numpy.{call.func.attr.value}", [call.func.value, *given]
    is_bound = len(given) == 1 and is_name(getattr(given[0], "attr", None), "high", "low")
    return is_bound and name in ("numpy.max", "numpy.min", "numpy.amax", "numpy.amin")


def _as_number(site: Site, scalar: cst.CSTNode) -> str:
    return f"{site.operand(scalar)}.item()"


def _is_float32(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    return flow.names.external(module, node) == "numpy.float32" or string_value(node) == "float32"


@RULE.on_reference(*REMOVED)
def reject_name(site: Site, node: cst.BaseExpression) -> NoReturn:
    site.decline(node, codes.UNKNOWN_API, f"`{site.external(node)}` has been removed")

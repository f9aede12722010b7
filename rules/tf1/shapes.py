"""Shapes that mean something else to Keras, or under "tf2"."""

from __future__ import annotations

import functools
import re

import libcst as cst

from rnn_migrate.analysis.hooks.flow import Flow, is_static_read
from rnn_migrate.analysis.hooks.sizes import sizes_turning_negative
from rnn_migrate.analysis.libraries import TENSOR_LIBRARIES, library_of
from rnn_migrate.analysis.models.reach import Unit
from rnn_migrate.analysis.module import Module
from rnn_migrate.analysis.syntax import assignment, elements, is_name, walk
from rnn_migrate.rules.arguments import call_text
from rnn_migrate.rules.site import Site
from rnn_migrate.rules.tf1.operations import RULE

_SEVERAL_RESULTS = (
    "tf.split", "tf.unstack", "tf.nn.top_k", "tf.math.top_k", "tf.identity_n",
    "tf.dynamic_partition",
)  # fmt: skip
_TAKE_SIZES = ("tf.reshape", "tf.keras.backend.reshape", "tf.slice", "tf.split")
# What made a `TensorShape` of its arguments, with their places. Dense layers and filters still do.
_TAKE_A_SHAPE = [
    (re.compile(r"tf\.(get_variable|placeholder)|add_weight|add_variable"), (1,)),
    (re.compile(r"tf\.(zeros|ones|TensorShape|keras\.Input)"), (0,)),
    (re.compile(r"tf\.[\w.]+\.(Basic|Simple)?(LSTM|GRU|RNN)(Cell)?"), (0,)),
    (re.compile(r"tf\.keras\.layers\.Embedding"), (0, 1)),
]
_SHAPE_KEYWORDS = ("shape", "units", "num_units", "num_proj", "input_dim", "output_dim")


@RULE.on_unit
def plan_negative_sizes(site: Site, unit: Unit) -> None:
    """Keras takes an integer that it can work out for a size, and fails on one below zero."""
    sizes = sizes_turning_negative(site.flow)
    for node in sizes.intersection(unit.nodes) if sizes and sees_keras_tensors(site) else ():
        site.replace(node, functools.partial(_fixed, site, node))


def _fixed(site: Site, size: cst.CSTNode) -> str:
    return call_text(site.helper("fixed_size"), site.code(size))


@RULE.on_unit
def plan_whole_floats(site: Site, unit: Unit) -> None:
    """TensorFlow 1 took 2.0 for a size, as from `n / 2` or `np.ceil`."""
    flow, module = site.flow, site.module
    for call in unit.calls if site.ran_on_tensorflow_1 else ():
        for shape in _sizes_given(site, call):
            for size in elements(module.only_value(shape) or shape) or [shape]:
                is_here = module.contains(unit.node, size)
                if is_here and flow.may_come_from(_gives_a_float, module, size, _gives_no_float):
                    site.replace(size, functools.partial(_whole, site, size))


def _sizes_given(site: Site, call: cst.Call) -> list[cst.BaseExpression]:
    name = site.callee(call) or getattr(getattr(call.func, "attr", None), "value", "")
    places = next((at for pattern, at in _TAKE_A_SHAPE if pattern.fullmatch(name)), ())
    return [
        arg.value
        for place, arg in enumerate(call.args)
        if places and not arg.star
        if (is_name(arg.keyword, *_SHAPE_KEYWORDS) if arg.keyword else place in places)
    ]


def _gives_a_float(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    name = flow.names.callee(module, node) or ""
    is_rounded = name.startswith("numpy.") and name.endswith(("ceil", "floor", "round", "sqrt"))
    steps = (getattr(at, "operator", None) for at in (node, module.parent.get(node)))
    is_divided = any(map(isinstance, steps, (cst.Divide, cst.DivideAssign)))
    return is_rounded or is_divided or isinstance(node, cst.Float) or name == "math.sqrt"


def _gives_no_float(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    name = flow.names.callee(module, node) or ""
    is_whole = name in ("builtins.int", "builtins.len", "builtins.range", "math.ceil", "math.floor")
    return is_whole or is_static_read(node) or library_of(name) in TENSOR_LIBRARIES


def _whole(site: Site, size: cst.CSTNode) -> str:
    return call_text(site.helper("int_if_whole"), site.code(size))


@RULE.on_unit
def plan_constant_parts(site: Site, unit: Unit) -> None:
    """In graph mode, Keras fails on a constant that is not the first result of its operation."""
    for call in unit.calls:
        if site.callee(call) in _SEVERAL_RESULTS and sees_keras_tensors(site):
            if not site.flow.is_symbolic(site.module, call):
                site.replace(call, functools.partial(_each_apart, site, call))


def _each_apart(site: Site, call: cst.Call) -> str:
    return call_text(site.tf("nest.map_structure"), site.tf("identity"), site.code(call))


@RULE.on_call("tf.stack", "tf.concat")
def convert_sizes(site: Site, call: cst.Call) -> str | None:
    """Keras takes a short integer vector for a shape, and fails on a constant one that holds -1."""
    parts = elements(call.args[0].value) if call.args else None
    if not parts or not sees_keras_tensors(site) or not _only_gives_sizes(site, call):
        return None
    is_stack = site.callee(call) == "tf.stack"
    scalars = parts if is_stack else [size for part in parts for size in _listed(site, part)]
    if "-1" not in map(site.module.code, scalars) or not site.flow.is_symbolic(site.module, call):
        return None
    if is_stack:
        return f"[{', '.join(map(site.code, parts))}]"
    return call_text(site.helper("joined_shape"), *map(site.code, parts))


def sees_keras_tensors(site: Site) -> bool:
    """An early ModelV2 may hand them to any function but its own hooks."""
    function = site.unit.node
    if site.in_modelv1 or not isinstance(function, cst.FunctionDef):
        return site.runs_at_construction
    return function.name.value not in ("forward", "forward_rnn", "value_function", "custom_loss")


def _only_gives_sizes(site: Site, call: cst.Call) -> bool:
    value: cst.CSTNode = call
    while isinstance(site.module.parent[value], cst.IfExp):
        value = site.module.parent[value]
    target, _ = assignment(site.module.parent[value]) or (None, None)
    uses = [value]
    if isinstance(target, cst.Name):
        uses = [*site.module.uses(site.module.lookup(target.value, target)[0])]
    return all(site.given_to(use) in _TAKE_SIZES for use in uses)


def _listed(site: Site, part: cst.BaseExpression) -> list[cst.BaseExpression]:
    """The sizes that are written out in a part, as in `[-1]` or `tf.constant([-1])`."""
    is_constant = site.callee(part) == "tf.constant"
    return [
        size for node in (walk(part) if is_constant else [part]) for size in elements(node) or ()
    ]

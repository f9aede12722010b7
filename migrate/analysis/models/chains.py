"""A `Sequential` that starts from a tensor, and so only applies layers to it one by one."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

import libcst as cst

from rnn_migrate.analysis.hooks.order import function_of
from rnn_migrate.analysis.models.attributes import mentions_in_one_method
from rnn_migrate.analysis.models.classes import own_attribute
from rnn_migrate.analysis.models.model import Model
from rnn_migrate.analysis.models.reach import Unit
from rnn_migrate.analysis.syntax import assignment, is_name, sole_statement, string_value


@dataclass
class Chain:
    line: cst.CSTNode  # that makes it
    attribute: str | None  # that holds it, unless a variable does
    added: dict[cst.CSTNode, cst.Call] = field(default_factory=dict)  # each layer, by its line
    outputs: dict[cst.CSTNode, cst.Call | None] = field(default_factory=dict)  # of a layer, or all
    summaries: list[cst.CSTNode] = field(default_factory=list)


def chains_in(model: Model, unit: Unit) -> Iterator[Chain]:
    """Those that one function builds with `add`, and asks for nothing but outputs."""
    module, callee = unit.module, model.graph.classes.names.callee
    for call in unit.calls if model.kind == "modelv1" and unit not in model.loss.units else ():
        line = module.enclosing(call, cst.SimpleStatementLine)
        target, value = assignment(line) or (None, None)
        if (
            not line
            or value is not call
            or call.args
            or callee(module, call) != "tf.keras.Sequential"
        ):
            continue
        chain, uses = Chain(line, own_attribute(module, target)), list[cst.CSTNode]()
        if chain.attribute:
            mentions = mentions_in_one_method(model, chain.attribute)
            uses += mentions[1:] if mentions[:1] == [target] else []
        elif (
            isinstance(target, cst.Name) and len(bound := module.lookup(target.value, target)) == 1
        ):
            uses += module.uses(bound[0])
        is_near = all(function_of(module, use) is function_of(module, line) for use in uses)
        if uses and is_near and all(_note(model, unit, chain, use) for use in uses):
            start = next(iter(chain.added), None)
            if start and module.parent[start] is module.parent[line] and tensor_of(chain, start):
                yield chain


def tensor_of(chain: Chain, line: cst.CSTNode) -> cst.BaseExpression | None:
    """What an added `InputLayer` wraps."""
    given = (a.value for a in chain.added[line].args if is_name(a.keyword, "input_tensor"))
    return next((value for value in given if not is_name(value, "None")), None)


def _note(model: Model, unit: Unit, chain: Chain, use: cst.CSTNode) -> bool:
    module = unit.module
    member, line = module.parent[use], module.enclosing(use, cst.SimpleStatementLine)
    if not isinstance(member, cst.Attribute) or not line:
        return False
    call, name = module.parent[member], member.attr.value
    if name == "output":
        chain.outputs[member] = None
        return True
    if not isinstance(call, cst.Call) or call.func is not member:
        return False
    given = call.args[0].value if len(call.args) == 1 else None
    if name == "get_layer" and is_name(getattr(module.parent[call], "attr", None), "output"):
        named = [at for at in chain.added if name_of(chain.added[at]) == (string_value(given) or 0)]
        chain.outputs[module.parent[call]] = chain.added[named[0]] if named else None
        return len(named) == 1 and module.parent[named[0]] is module.parent[chain.line]
    if not isinstance(statement := sole_statement(line), cst.Expr) or statement.value is not call:
        return False
    if name == "add" and isinstance(given, cst.Call):
        chain.added[line] = given
        kind = model.graph.classes.names.callee(module, given) or ""
        return kind.startswith("tf.keras.layers.") and (len(chain.added) == 1) == ("Input" in kind)
    chain.summaries.append(line)
    return name == "summary" and not call.args


def name_of(layer: cst.Call) -> str | None:
    return next((string_value(a.value) for a in layer.args if is_name(a.keyword, "name")), None)

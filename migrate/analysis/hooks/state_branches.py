"""Follows "unpack the state or create it" both ways, to tell whether the two ways agree."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Literal

import libcst as cst

from rnn_migrate.analysis.hooks.flow import Flow
from rnn_migrate.analysis.models.classes import own_attribute
from rnn_migrate.analysis.module import Module
from rnn_migrate.analysis.syntax import (
    dotted,
    elements,
    index_of,
    literal,
    sole_statement,
    string_value,
    walk,
)

_STATE = "state_in"
_STATE_TUPLE = "tf.nn.rnn_cell.LSTMStateTuple"
# What each comparison says of a list that holds state, by what it is compared with.
_COMPARISONS: dict[type, dict[str, bool]] = {
    cst.Equal: {"0": False, "[]": False, "None": False},
    cst.Is: {"None": False},
    cst.NotEqual: {"0": True, "[]": True, "None": True},
    cst.IsNot: {"None": True},
    cst.GreaterThan: {"0": True},
    cst.GreaterThanEqual: {"1": True},
    cst.LessThan: {"1": False},
}


@dataclass(frozen=True)
class Items:
    """A list or tuple. Any other value stands only for itself."""

    values: tuple[Hashable, ...]
    has_fields: bool = False


@dataclass
class StateBranches:
    flow: Flow
    module: Module

    def is_state(self, node: cst.CSTNode | None) -> bool:
        """`self.state_in`, or its `getattr`."""
        return own_attribute(self.module, node) == _STATE or self._probes(node, "getattr")

    def stores_state(self, block: cst.CSTNode) -> bool:
        found = (node for node in walk(block) if self.is_state(node))
        return any(
            self.module.is_target(node) or isinstance(self.module.parent[node], cst.Attribute)
            for node in found
        )

    def makes_placeholders(self, block: cst.CSTNode) -> bool:
        callees = self.flow.callees_within(self.module, block)
        return any(name.startswith("tf.placeholder") for _, _, name in callees)

    def when_given(self, test: cst.CSTNode, by_alias: bool = False) -> bool | None:
        """What the test gives when RLlib has handed state in; None if it tests something else."""
        if isinstance(test, cst.UnaryOperation) and isinstance(test.operator, cst.Not):
            inner = self.when_given(test.expression, by_alias)
            return None if inner is None else not inner
        if isinstance(test, cst.BooleanOperation):
            left, right = (self.when_given(side, by_alias) for side in (test.left, test.right))
            if isinstance(test.operator, cst.And) and self._probes(test.left, "hasattr"):
                return right
            return left if left == right else None
        if isinstance(test, cst.Comparison) and len(test.comparisons) == 1:
            if not self.when_given(test.left, by_alias):
                return None
            operator, other = test.comparisons[0].operator, test.comparisons[0].comparator
            if isinstance(other, cst.Integer) and other.evaluated_value:
                if isinstance(operator, (cst.Equal, cst.NotEqual)):  # Else the model never ran.
                    return isinstance(operator, cst.Equal)
            return _COMPARISONS.get(type(operator), {}).get(self.module.code(other))
        if isinstance(test, cst.Call) and self.callee(test) in ("builtins.len", "builtins.bool"):
            test = test.args[0].value
        return self.is_state(test) or (by_alias and self.is_alias(test)) or None

    def compare(
        self,
        unpack: Sequence[cst.CSTNode],
        create: Sequence[cst.CSTNode],
        later: Sequence[cst.CSTNode],
    ) -> Literal["same", "different", "unknown"]:
        """Whether `unpack`, given the state that `create` makes, gives names the same values."""
        made = _Run(self, Items(()), is_given=False)
        for line in create:
            made.execute(line)
        values = dict(made.values)
        for line in later:
            if made.state != Items(()):
                break
            made.execute(line)
        if made.state == Items(()):
            return "unknown"
        given = _Run(self, made.state, is_given=True)
        repeated = {self.module.code(line).strip() for line in create}
        if not all(given.execute(x) or self.module.code(x).strip() in repeated for x in unpack):
            return "different"
        changed = {*given.values, *filter(lambda name: self._is_older(name, create), values)}
        is_same = all(given.values.get(name, name) == values.get(name, name) for name in changed)
        return "same" if is_same and given.state == made.state else "different"

    def _is_older(self, name: str, create: Sequence[cst.CSTNode]) -> bool:
        """Whether a variable that `create` sets was in use before it."""
        start = create[0].body[0] if isinstance(create[0], cst.SimpleStatementLine) else create[0]
        nodes = list(walk(self.module.scope_of(start)))
        return any(
            dotted(node) == name and self.module.is_target(node) and not self.is_alias(node)
            for node in nodes[: nodes.index(start)]
        )

    def is_alias(self, node: cst.CSTNode) -> bool:
        """A variable or parameter that is given `self.state_in` as a whole."""
        if not isinstance(node, cst.Name):
            return False
        bindings = self.module.lookup(node.value, node)
        values: list[tuple[Module, cst.CSTNode | None]]
        values = [(self.module, b.value) for b in bindings if b.kind == "assign"]
        for binding in (b for b in bindings if b.kind == "param"):
            values += self.flow.sources(self.module, binding.node)
        return any(own_attribute(*at) == _STATE for at in values)

    def _probes(self, node: cst.CSTNode | None, function: str) -> bool:
        if not isinstance(node, cst.Call) or self.callee(node) != f"builtins.{function}":
            return False
        return string_value(node.args[1].value) == _STATE

    def callee(self, node: cst.CSTNode) -> str:
        return self.flow.names.callee(self.module, node) or ""


@dataclass
class _Run:
    """Runs assignments on stand-ins. A name that it has not set stands for itself."""

    code: StateBranches
    state: Hashable
    is_given: bool
    values: dict[str, Hashable] = field(default_factory=dict)

    def execute(self, line: cst.CSTNode) -> bool:
        """False for a statement whose effect is not followed."""
        statement = sole_statement(line)
        call = statement.value if isinstance(statement, cst.Expr) else None
        if isinstance(statement, cst.Assign):
            value = self.value(statement.value)
            return all(self._bind(each.target, value) for each in statement.targets)
        if isinstance(statement, cst.AugAssign) and self.code.is_state(statement.target):
            self._extend(self.value(statement.value))
        elif isinstance(call, cst.Call) and self.code.is_state(getattr(call.func, "value", None)):
            added = self.value(call.args[0].value) if call.args else line
            is_one = self.code.module.code(call.func).endswith(".append")
            self._extend(Items((added,)) if is_one else added)
        elif self.code.stores_state(line):
            self.state = line
        else:
            is_print = call and self.code.callee(call) == "builtins.print"
            return bool(is_print) or isinstance(statement, (cst.Pass, cst.Assert))
        return not self.is_given

    def value(self, node: cst.CSTNode) -> Hashable:
        code, callee = self.code, self.code.callee(node)
        if code.is_state(node) or (dotted(node) not in self.values and code.is_alias(node)):
            return self.state
        if isinstance(node, cst.IfExp) and (first := code.when_given(node.test, True)) is not None:
            return self.value(node.body if first == self.is_given else node.orelse)
        if isinstance(node, cst.BooleanOperation) and code.when_given(node.left, True):
            return self.value(node.left if self.is_given else node.right)
        if (listed := elements(node)) is not None:
            return Items(tuple(map(self.value, listed)))
        if isinstance(node, cst.Call) and not any(arg.keyword for arg in node.args):
            given = [self.value(arg.value) for arg in node.args]
            if callee in ("builtins.list", "builtins.tuple") and given:
                return Items(given[0].values) if isinstance(given[0], Items) else given[0]
            if callee == _STATE_TUPLE:
                pair = _parts(given[0], 2) if node.args[0].star else tuple(given)
                return Items(pair, has_fields=True)
        if isinstance(node, cst.Subscript):
            whole, index = self.value(node.value), index_of(node)
            if isinstance(index, cst.Integer):
                return _parts(whole, index.evaluated_value + 1)[index.evaluated_value]
            if isinstance(whole, Items) and (span := self._span(node)):
                return Items(whole.values[span])
        if isinstance(node, cst.Attribute) and node.attr.value in ("c", "h"):
            if isinstance(owner := self.value(node.value), Items):
                return _parts(owner, 2)["ch".index(node.attr.value)]
        if name := dotted(node):
            return self.values.get(name, name)
        if code.makes_placeholders(node):
            return node
        read = (self.value(name) for name in walk(node) if dotted(name))
        return code.module.code(node), tuple(read)

    def _span(self, node: cst.Subscript) -> slice | None:
        span = node.slice[0].slice
        if not isinstance(span, cst.Slice) or span.step:
            return None
        ends = [end and literal(self.code.module.code(end)) for end in (span.lower, span.upper)]
        return slice(*ends) if all(isinstance(end, int | None) for end in ends) else None

    def _extend(self, added: Hashable) -> None:
        if isinstance(self.state, Items) and isinstance(added, Items):
            self.state = Items(self.state.values + added.values)
        else:
            self.state = added if self.state == Items(()) else (self.state, added)

    def _bind(self, target: cst.CSTNode, value: Hashable) -> bool:
        if self.code.is_state(target):
            self.state = Items(value.values) if isinstance(value, Items) else value
        elif (parts := elements(target)) is not None:
            pairs = zip(parts, _parts(value, len(parts)), strict=False)
            return all(self._bind(*pair) for pair in pairs)
        elif name := dotted(target):
            self.values[name] = value
        else:
            return False
        return True


def _parts(value: Hashable, count: int) -> tuple[Hashable, ...]:
    """The first `count` items."""
    known = value.values if isinstance(value, Items) else ()
    return tuple(known[i] if i < len(known) else (value, i) for i in range(count))


def lines_after(module: Module, statement: cst.CSTNode) -> Sequence[cst.CSTNode]:
    block = module.parent[statement]
    lines: Sequence[cst.CSTNode] = (
        block.body if isinstance(block, cst.IndentedBlock) else [statement]
    )
    return lines[lines.index(statement) + 1 :]

"""`slim.repeat` and `slim.stack`."""

from __future__ import annotations

from dataclasses import dataclass

import libcst as cst

from rnn_migrate.analysis.syntax import assignment, elements, is_name, literal, sole_statement, walk
from rnn_migrate.rules.arguments import Arguments, bind, is_spelled_out, presets
from rnn_migrate.rules.python.built_ins import built_in
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.site import Replacement, Site
from rnn_migrate.rules.slim.layers import slim_layer
from rnn_migrate.rules.slim.signatures import FUNCTIONS, slim_function

RULE = Rule(
    "slim-loops",
    "`slim.repeat` and `slim.stack` become the loops that they stood for.",
    before="x = slim.stack(x, slim.fully_connected, [8, 4])",
    after="for size in [8, 4]:\n    x = tf.keras.layers.Dense(size, activation=tf.nn.relu)(x)",
)

LOOPS = ("slim.repeat", "slim.stack")


@dataclass(frozen=True)
class Loop:
    site: Site
    call: cst.Call
    function: str
    reference: cst.BaseExpression  # to that function
    rows: cst.BaseExpression  # how many, for `repeat`
    columns: list[str]  # the parameters that each row of a `stack` sets

    def arguments(self) -> Arguments:
        names = "" if self.columns else FUNCTIONS[self.function][0].removeprefix("inputs")
        given = bind(self.site, self.call, names, skip=3)
        given.values = presets(self.site, self.reference) | given.values
        return given


def loop_of(site: Site, call: cst.Call) -> Loop | None:
    """None if the call cannot be written as a loop."""
    statement = site.module.parent[call]
    leading = [arg.value for arg in call.args[:3] if not arg.keyword and not arg.star]
    if site.callee(call) not in LOOPS or len(leading) != 3 or not is_spelled_out(site, call):
        return None
    target, _ = assignment(statement) or (None, None)
    later = (node for arg in call.args[1:] for node in walk(arg))
    reads_target = isinstance(target, cst.Name) and any(is_name(n, target.value) for n in later)
    is_alone = sole_statement(site.module.parent[statement]) is statement
    is_stack = site.callee(call) == "slim.stack"
    reference, rows = leading[1:] if is_stack else leading[:0:-1]
    function = slim_function(site, reference)
    if not (target or isinstance(statement, cst.Return)) or reads_target or not is_alone:
        return None
    width = _stack_width(site, rows, function) if is_stack else 0
    if not function or width is None:
        return None
    return Loop(site, call, function, reference, rows, FUNCTIONS[function][0].split()[1:][:width])


@RULE.on_node(cst.SimpleStatementLine)
def convert_repeat(site: Site, line: cst.SimpleStatementLine) -> Replacement | None:
    call = getattr(sole_statement(line), "value", None)
    if site.needs.slim_functions or not isinstance(call, cst.Call):
        return None
    if not (loop := loop_of(site, call)):
        return None
    target, _ = assignment(line) or (None, None)
    ending = []
    if not isinstance(target, cst.Name):
        result = site.fresh("net")
        ending = [f"{site.code(target)} = {result}" if target else f"return {result}"]
        target = cst.Name(result)
    given, index, rows = loop.arguments(), site.loop_variable("index"), site.code(loop.rows)
    header = numbered = f"for {index} in {built_in(site, 'range')}({rows}):"
    if loop.columns:
        variables = [site.loop_variable("size" if n == "num_outputs" else n) for n in loop.columns]
        given.values |= dict(zip(loop.columns, variables, strict=True))
        row = variables[0] if len(variables) == 1 else f"({', '.join(variables)})"
        header = f"for {row} in {rows}:"
        numbered = f"for {index}, {row} in {built_in(site, 'enumerate')}({rows}):"
    if scope := given.optional("scope"):
        text = literal(scope)
        is_plain = isinstance(text, str) and text.isidentifier()
        given.values["scope"] = (
            f'"{text}/{text}_%d" % ({index} + 1)'
            if is_plain
            else f'"{{0}}/{{0}}_{{1}}".format({scope}, {index} + 1)'
        )
        header = numbered
    given.values["inputs"] = target.value
    start = site.code(call.args[0].value)
    code = f"{header}\n    {target.value} = {slim_layer(loop.function, given)}"
    return [*([] if start == target.value else [f"{target.value} = {start}"]), code, *ending]


def _stack_width(site: Site, rows: cst.BaseExpression, function: str | None) -> int | None:
    """How many arguments each row of `slim.stack` holds, if that is known."""
    listed = elements(site.module.only_value(rows) or rows)
    if listed is None and function == "fully_connected":
        return 1
    widths = {len(elements(row) or [row]) for row in listed or ()}
    return widths.pop() if len(widths) == 1 else None

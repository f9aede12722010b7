"""`slim.repeat` and `slim.stack`."""

from __future__ import annotations

from collections.abc import Iterator

import libcst as cst

from rnn_migrate.analysis.syntax import assignment, elements, literal, sole_statement, walk
from rnn_migrate.rules.arguments import bind, is_spelled_out, presets
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.site import FeatureNeeded, Replacement, Site
from rnn_migrate.rules.slim.layers import slim_layer
from rnn_migrate.rules.slim.signatures import FUNCTIONS, slim_function

RULE = Rule(
    "slim-loops",
    "`slim.repeat` and `slim.stack` become the loops that they stood for.",
    before="x = slim.stack(x, slim.fully_connected, [8, 4])",
    after="for size in [8, 4]:\n    x = tf.keras.layers.Dense(size, activation=tf.nn.relu)(x)",
)


@RULE.on_node(cst.SimpleStatementLine)
def convert_repeat(site: Site, line: cst.SimpleStatementLine) -> Replacement | None:
    statement = sole_statement(line)
    target, call = assignment(line) or (
        None,
        statement.value if isinstance(statement, cst.Return) else None,
    )
    kind = site.callee(call)
    if kind not in ("slim.repeat", "slim.stack") or "slim_functions" in site.group.features:
        return None
    ending = []
    if not isinstance(target, cst.Name):
        result = site.fresh("net")
        ending = [f"{site.code(target)} = {result}" if target else f"return {result}"]
        target = cst.Name(result)
    assert isinstance(call, cst.Call)
    leading = [arg.value for arg in call.args[:3] if not arg.keyword and not arg.star]
    function = len(leading) == 3 and slim_function(site, leading[2 if kind == "slim.repeat" else 1])
    reads_target = any(name.value == target.value for name in _names(call))
    if not function or reads_target or not is_spelled_out(site, call):
        raise FeatureNeeded("slim_functions")
    names, index = FUNCTIONS[function][0].split()[1:], site.loop_variable("index")
    if kind == "slim.repeat":
        given = bind(site, call, " ".join(names), skip=3)
        header = numbered = f"for {index} in range({site.code(leading[1])}):"
    else:
        given = bind(site, call, "", skip=3)
        taken = names[: _stack_width(site, leading[2], function)]
        variables = [
            site.loop_variable("size" if name == "num_outputs" else name) for name in taken
        ]
        given.values |= dict(zip(taken, variables, strict=True))
        row = variables[0] if len(variables) == 1 else f"({', '.join(variables)})"
        header = f"for {row} in {site.code(leading[2])}:"
        numbered = f"for {index}, {row} in enumerate({site.code(leading[2])}):"
    given.values = presets(site, leading[2 if kind == "slim.repeat" else 1]) | given.values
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
    start = site.code(leading[0])
    loop = f"{header}\n    {target.value} = {slim_layer(function, given)}"
    return [*([] if start == target.value else [f"{target.value} = {start}"]), loop, *ending]


def _names(call: cst.Call) -> Iterator[cst.Name]:
    later = (name for arg in call.args[1:] for name in walk(arg))
    return (name for name in later if isinstance(name, cst.Name))


def _stack_width(site: Site, rows: cst.BaseExpression, function: str) -> int:
    """How many arguments each row of `slim.stack` holds."""
    listed = elements(site.module.only_value(rows) or rows)
    if listed is None and function == "fully_connected":
        return 1
    widths = {len(elements(row) or [row]) for row in listed or ()}
    if len(widths) != 1:
        site.group.require("slim_functions")
    return widths.pop()

"""TensorFlow 1 spellings of plain operations."""

from __future__ import annotations

import math
import re

import libcst as cst

from rnn_migrate.analysis.hooks.definite_values import is_number
from rnn_migrate.analysis.syntax import (
    assignment,
    elements,
    sole_statement,
    string_value,
)
from rnn_migrate.knowledge.tensorflow_names import ADDED_SINCE, CASTS, RANDOM, RESIGNED, TODAY
from rnn_migrate.rules import codes
from rnn_migrate.rules.arguments import Arguments, arguments_of, bind, call_text
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.site import Replacement, Site
from rnn_migrate.rules.slim.layers import one_minus
from rnn_migrate.rules.tf1.tf_layers import dropout_function

RULE = Rule(
    "operations",
    "Moved operations, renamed keywords and `tf.where`'s rows keep their meaning.",
    before="x = tf.reduce_sum(tf.log(x), 1, keep_dims=True)",
    after="x = tf.reduce_sum(tf.math.log(x), 1, keepdims=True)",
    portable=True,
)

_ACTIVATIONS = ("tf.nn", "tf.math", "tf.keras.activations")
_LOOKUP = "params ids partition_strategy name validate_indices max_norm"
_DTYPES = ("float16", "float32", "float64", "int32", "int64", "uint8")


@RULE.on_reference(
    *(f"tf.{name}" for name in TODAY if name != "Tensor"), *(f"tf.{name}.*" for name in _DTYPES)
)
def convert_name(site: Site, node: cst.BaseExpression) -> Replacement:
    name = (site.external(node) or "").removeprefix("tf.")
    if name in RESIGNED and getattr(site.module.parent[node], "func", None) is not node:
        if name == "constant" and not site.is_aliased(node):
            return site.helper("filled_constant")
        is_lookup = name == "nn.embedding_lookup" and not site.is_aliased(node)
        if is_lookup or _is_given_old_arguments(site, node, name):
            return site.tf(f"compat.v1.{name}")
        for module, call in site.flow.calls_of(site.module, node):
            if not site.names.callee(module, call) and not _is_current(call, name):
                site.decline(
                    node,
                    codes.UNKNOWN_ARGUMENT,
                    f"`{name}` is chosen at run time, and given old arguments",
                )
    return site.respell(node, f"tensorflow.{TODAY.get(name, name)}")


def _is_given_old_arguments(site: Site, function: cst.CSTNode, name: str) -> bool:
    """By `functools.partial`, after which the places of later arguments are not followed."""
    if site.given_to(function) != "functools.partial":
        return False
    call = cst.ensure_type(site.module.enclosing(function, cst.Call), cst.Call)
    rest = call.with_changes(args=call.args[1:])
    return not _is_current(rest, name) or not all(arg.keyword for arg in rest.args)


@RULE.on_reference("tf.__version__", "tf.VERSION", "tf.__version__.*")
def convert_version(site: Site, node: cst.BaseExpression) -> Replacement:
    """A test of the version must go on choosing the branch that ran."""
    if any(model.tensorflow_major != 1 for model in site.models):
        return node
    return re.sub(r"tf\.\w+", '"1.15.5"', site.external(node) or "", count=1)


@RULE.on_reference("tf.image.ResizeMethod.*")
def convert_resize_method(site: Site, node: cst.BaseExpression) -> Replacement:
    bindings = site.module.lookup(node.value, node) if isinstance(node, cst.Name) else ()
    if bindings and all(site.module.contains(site.unit.node, one.node) for one in bindings):
        return node  # a local variable, whose value is converted where it is set
    return site.tf((site.external(node) or "").replace("tf", "compat.v1", 1))


@RULE.on_reference("tf2.*")
def keep_tensorflow_2(site: Site, node: cst.BaseExpression) -> Replacement:
    name = (site.external(node) or "").removeprefix("tf2.")
    if name not in (*TODAY.values(), "where"):
        site.decline(node, codes.UNKNOWN_API, f"`{site.module.code(node)}` has no rule")
    return node


@RULE.on_reference(
    *_ACTIVATIONS,
    "tf",
    "tf.keras",
    "tf.keras.layers",
    "tf.keras.backend",
    "tf.keras.initializers",
    "tf.nest",
)
def convert_namespace(site: Site, node: cst.BaseExpression) -> Replacement:
    """An alias, whose uses are followed, or the lookup of an activation by its name."""
    name, above = site.external(node) or "", site.module.parent[node]
    target, _ = assignment(above) or (None, None)
    is_alias = isinstance(target, cst.Name) and site.external(target) == name
    is_lookup = (
        name in _ACTIVATIONS and site.callee(site.module.parent[above]) == "builtins.getattr"
    )
    if is_lookup:
        key = cst.ensure_type(site.module.parent[above], cst.Call).args[1].value
        named = (
            f"{name}.{string_value(text)}" for _, text in site.flow.candidates(site.module, key)
        )
        if added := ADDED_SINCE.intersection(named) if site.ran_on_tensorflow_1 else None:
            site.decline(key, codes.UNKNOWN_API, f"TensorFlow 1 had no `{min(added)}` to find here")
    elif not is_alias:
        site.decline(node, codes.OPAQUE_CODE, f"`{site.module.code(node)}` is passed around")
    return site.respell(node, name.replace("tf", "tensorflow", 1))


@RULE.on_call(*(f"tf.{name}" for name in RESIGNED if name not in RANDOM))
def convert_parameters(site: Site, call: cst.Call) -> Replacement:
    name = site.callee(call).removeprefix("tf.")
    today, signature, by_position = RESIGNED[name]
    entries = [entry.partition(">") for entry in signature.split()]
    if name == "constant" and _may_be_short(site, call):
        return call_text(site.helper("filled_constant"), *arguments_of(site, call))
    if name == "nn.embedding_lookup" and _may_deal_out_ids(bind(site, call, _LOOKUP)):
        return call_text(site.tf("compat.v1.nn.embedding_lookup"), *arguments_of(site, call))
    if _is_current(call, name):
        return site.convert_children(call)
    given = bind(site, call, " ".join(old.lstrip("-") for old, _, _ in entries))
    leading = entries[
        : min(by_position, sum(not arg.keyword and not arg.star for arg in call.args))
    ]
    positional = [given.need(old) for old, _, _ in leading]
    given.drop(*(old[1:] for old, _, _ in entries if old[0] == "-"))
    renamed = {old: new or old for old, _, new in entries}
    rest = {renamed[old]: given.take(old) for old in list(given.values) if old in renamed}
    given.finish()
    return call_text(site.tf(today), *positional, **rest)


def _is_current(call: cst.Call, name: str) -> bool:
    """Whether today's function takes these arguments as they stand."""
    _, signature, by_position = RESIGNED[name]
    current = {entry for entry in signature.split() if entry.isidentifier()}
    keywords = {arg.keyword.value for arg in call.args if arg.keyword}
    is_spelled_out = not any(arg.star for arg in call.args)
    return is_spelled_out and keywords <= current and len(call.args) - len(keywords) <= by_position


@RULE.on_reference("tf.logging.*")
def convert_logging(site: Site, node: cst.BaseExpression) -> str:
    return site.tf((site.external(node) or "").replace("tf", "compat.v1", 1))


@RULE.on_call(*(f"tf.{name}" for name in CASTS))
def convert_cast(site: Site, call: cst.Call) -> str:
    given = bind(site, call, "x name")
    dtype = site.tf(CASTS[site.callee(call).removeprefix("tf.")])
    code = call_text(site.tf("cast"), given.need("x"), dtype, **given.keywords("name"))
    given.finish()
    return code


@RULE.on_call("tf.nn.dropout")
def convert_dropout(site: Site, call: cst.Call) -> str:
    given = bind(site, call, "x keep_prob noise_shape seed name rate")
    function = dropout_function(given, given.node("x"))
    inputs, keep = given.need("x"), given.optional("keep_prob")
    rate = one_minus(keep) if keep else given.need("rate")
    code = call_text(function, inputs, rate=rate, **given.keywords("noise_shape", "seed", "name"))
    given.finish()
    return code


@RULE.on_call("tf.keras.backend.dropout")
def convert_keras_dropout(site: Site, call: cst.Call) -> str | None:
    given = bind(site, call, "x level noise_shape seed")
    function = dropout_function(given, given.node("x"))
    if function == site.tf("nn.dropout"):
        return None
    arguments = given.need("x"), given.need("level")
    return call_text(function, *arguments, **given.keywords("noise_shape", "seed"))


@RULE.on_call("tf.nn.softmax_cross_entropy_with_logits")
def convert_cross_entropy(site: Site, call: cst.Call) -> str:
    """The old function let no gradient into the labels."""
    given = bind(site, call, "")
    labels = f"{site.tf('stop_gradient')}({given.need('labels')})"
    axis = given.take("axis") or given.take("dim")
    function = site.tf("nn.softmax_cross_entropy_with_logits")
    code = call_text(function, labels=labels, **given.keywords("logits", "name"), axis=axis)
    given.finish()
    return code


@RULE.on_call("tf.where")
def convert_where(site: Site, call: cst.Call) -> str:
    given = bind(site, call, "condition x y name")
    given.drop("name")
    lists = [name for name in ("condition", "x") if elements(given.node(name))]
    for name in lists:  # The helper asks for their shapes.
        given.values[name] = call_text(site.tf("stack"), given.need(name))
    operands = [given.need(name) for name in ("condition", "x", "y") if name in given]
    given.finish()
    return call_text(
        site.helper("where_rows") if len(operands) == 3 else site.tf("where"), *operands
    )


@RULE.on_node(cst.SimpleStatementLine)
def convert_set_shape(site: Site, line: cst.SimpleStatementLine) -> Replacement | None:
    """Keras replays operations, and `set_shape` is not one."""
    statement = sole_statement(line)
    call = statement.value if isinstance(statement, cst.Expr) else None
    if not (isinstance(call, cst.Call) and isinstance(call.func, cst.Attribute)):
        return None
    if call.func.attr.value != "set_shape" or not site.runs_at_construction:
        return None
    tensor = site.code(call.func.value)
    return [
        f"{tensor} = {site.tf('ensure_shape')}({tensor}, {bind(site, call, 'shape').need('shape')})"
    ]


def _may_be_short(site: Site, call: cst.Call) -> bool:
    """TensorFlow 1 filled the shape up with the last value."""
    given = bind(site, call, "value dtype shape name verify_shape")
    source, values, shape = given.node("value"), given.certain("value"), given.certain("shape")
    if source is None or shape is None:
        return False
    if isinstance(values, list | tuple) and isinstance(shape, list | tuple):
        return any(isinstance(v, list | tuple) for v in values) or len(values) != math.prod(shape)
    return not is_number(site.flow, site.module, source)


def _may_deal_out_ids(given: Arguments) -> bool:
    """TensorFlow 1 dealt ids out to a list of tables in turn, and today's gives each a range."""
    site, table = given.site, given.node("params")
    if table is None or given.certain("partition_strategy") == "div":
        return False
    for module, node in site.flow.candidates(site.module, table):
        name = site.names.callee(module, node) or ""
        is_one = name.startswith(("tf.", "slim.")) and not re.search("split|unstack|partit", name)
        if not (is_one or site.flow.sources(module, node) or isinstance(node, cst.IfExp)):
            return True
    return False

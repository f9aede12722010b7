"""TensorFlow 1 spellings of plain operations."""

from __future__ import annotations

import math
import re

import libcst as cst

from rnn_migrate.analysis.classes import own_attribute
from rnn_migrate.analysis.libraries import TENSOR_LIBRARIES, library_of
from rnn_migrate.analysis.syntax import (
    assignment,
    elements,
    index_of,
    is_name,
    sole_statement,
    string_value,
)
from rnn_migrate.knowledge.tensorflow_names import CASTS, RANDOM, RESIGNED, TODAY
from rnn_migrate.rules import codes
from rnn_migrate.rules.arguments import bind, call_text
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.site import Replacement, Site
from rnn_migrate.rules.slim.layers import one_minus
from rnn_migrate.rules.tf1.side_effects import runs_once

RULE = Rule(
    "operations",
    (
        "Moved operations, renamed keywords, "
        "`Dimension.value` and `tf.where`'s rows keep their meaning."
    ),
    before="x = tf.reduce_sum(tf.log(x), 1, keep_dims=True) / x.shape[1].value",
    after="x = tf.reduce_sum(tf.math.log(x), 1, keepdims=True) / x.shape.as_list()[1]",
    portable=True,
)

_ACTIVATIONS = ("tf.nn", "tf.math", "tf.keras.activations")
_DTYPES = ("float16", "float32", "float64", "int32", "int64", "uint8")


@RULE.on_reference(*(f"tf.{name}" for name in TODAY), *(f"tf.{name}.*" for name in _DTYPES))
def convert_name(site: Site, node: cst.BaseExpression) -> Replacement:
    name = (site.external(node) or "").removeprefix("tf.")
    if name in RESIGNED and getattr(site.module.parent[node], "func", None) is not node:
        for module, call in site.flow.calls_of(site.module, node):
            if not site.names.callee(module, call) and not _is_current(call, name):
                site.decline(
                    node,
                    codes.UNKNOWN_ARGUMENT,
                    f"`{name}` is chosen at run time, and given old arguments",
                )
    return site.respell(node, f"tensorflow.{TODAY.get(name, name)}")


@RULE.on_reference("tf.__version__", "tf.VERSION", "tf.__version__.*")
def convert_version(site: Site, node: cst.BaseExpression) -> Replacement:
    """A test of the version must go on choosing the branch that ran."""
    if any(model.tensorflow_major != 1 for model in site.models):
        return node
    return re.sub(r"tf\.\w+", '"1.15.5"', site.external(node) or "", count=1)


@RULE.on_call("tf.executing_eagerly")
def convert_mode_test(site: Site, call: cst.Call) -> str | None:
    """A ModelV1 hook only ever ran in graph mode."""
    return "False" if runs_once(site, call) else None


@RULE.on_reference("tf.image.ResizeMethod.*")
def convert_resize_method(site: Site, node: cst.BaseExpression) -> str:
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
    if not is_alias and not is_lookup:
        site.decline(node, codes.OPAQUE_CODE, f"`{site.module.code(node)}` is passed around")
    return site.respell(node, name.replace("tf", "tensorflow", 1))


@RULE.on_call(*(f"tf.{name}" for name in RESIGNED if name not in RANDOM))
def convert_parameters(site: Site, call: cst.Call) -> Replacement:
    name = site.callee(call).removeprefix("tf.")
    today, signature, by_position = RESIGNED[name]
    entries = [entry.partition(">") for entry in signature.split()]
    if name == "constant" and not any(arg.star for arg in call.args):
        _reject_short_constant(site, call)
    if name == "nn.embedding_lookup":
        _reject_shards(site, call)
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


@RULE.on_call("builtins.isinstance")
def convert_tensor_test(site: Site, call: cst.Call) -> str | None:
    """What stands for a tensor while Keras builds is not a `tf.Tensor`."""
    kinds = elements(call.args[-1].value) or [call.args[-1].value]
    if not any(site.external(kind) in ("tf.Tensor", "tf.Variable") for kind in kinds):
        return None
    if [site.external(kind) for kind in kinds] != ["tf.Tensor"]:
        site.decline(
            call, codes.UNKNOWN_API, "Keras tensors are neither `tf.Tensor` nor `tf.Variable`"
        )
    return f"{site.tf('is_tensor')}({site.code(call.args[0].value)})"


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
    inputs, keep = given.need("x"), given.optional("keep_prob")
    rate = one_minus(keep) if keep else given.need("rate")
    code = call_text(
        site.tf("nn.dropout"), inputs, rate=rate, **given.keywords("noise_shape", "seed", "name")
    )
    given.finish()
    return code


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
    operands = [given.need(name) for name in ("condition", "x", "y") if name in given]
    given.finish()
    return call_text(
        site.helper("where_rows") if len(operands) == 3 else site.tf("where"), *operands
    )


@RULE.on_node(cst.Attribute)
def convert_dimension_value(site: Site, node: cst.Attribute) -> Replacement | None:
    """A dimension is an int under "tf2", but still a `Dimension` under "tf"."""
    dimension = node.value
    if (
        node.attr.value != "value"
        or site.module.is_target(node)
        or own_attribute(site.module, node)
    ):
        return None
    if not site.flow.is_dimension(site.module, dimension):
        if not site.flow.may_come_from_a_shape(site.module, dimension):
            return None
        code = site.code(dimension)
        return f'getattr({code}, "value", {code})'
    if isinstance(dimension, cst.Subscript) and (index := index_of(dimension)):
        shape = dimension.value.func if isinstance(dimension.value, cst.Call) else dimension.value
        if isinstance(shape, cst.Attribute) and shape.attr.value in ("shape", "get_shape"):
            return f"{site.code(dimension.value)}.as_list()[{site.code(index)}]"
    return f"{site.tf('compat.dimension_value')}({site.code(dimension)})"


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


@RULE.on_node(cst.Comparison)
def reject_tensor_equality(site: Site, node: cst.Comparison) -> None:
    """`==` compared tensors by identity. Today it does so under "tf" but not under "tf2"."""
    first = node.comparisons[0]
    if not isinstance(first.operator, (cst.Equal, cst.NotEqual)) or not site.in_modelv1:
        return
    sides, above = (node.left, first.comparator), site.module.parent[node]
    is_operand = isinstance(above, cst.Arg) and site.callee(site.module.parent[above]).startswith(
        "tf."
    )
    if any(is_name(side, "None") for side in sides) and not is_operand:
        return
    for side in sides:
        if site.flow.is_symbolic(site.module, side) and (is_operand or _is_tensor(site, side)):
            message = "`==` and `!=` told if two tensors were one object; write `tf.equal` or `is`"
            site.decline(node, codes.UNKNOWN_API, message)


@RULE.on_node(cst.Comparison, cst.DictElement, cst.Subscript)
def reject_tensor_as_key(site: Site, node: cst.CSTNode) -> None:
    """Under "tf2" a tensor has no hash, and `in` compares its entries."""
    key = None
    if isinstance(node, cst.Comparison):
        key = node.left if isinstance(node.comparisons[0].operator, cst.In | cst.NotIn) else None
    elif isinstance(node, cst.DictElement):
        key = node.key
    elif site.module.is_target(node):
        key = index_of(node)
    if key and site.runs_at_construction and _is_tensor(site, key):
        if site.flow.is_symbolic(site.module, key):
            message = "a tensor is looked up by identity; look up its `id` instead"
            site.decline(key, codes.UNKNOWN_API, message)


def _is_tensor(site: Site, node: cst.CSTNode, seen: tuple[cst.CSTNode, ...] = ()) -> bool:
    """Certainly one, and not a counter, a key or a size that came with one."""
    if isinstance(node, cst.Name) and node not in seen:
        values = (b.value for b in site.module.lookup(node.value, node) if b.kind == "assign")
        return any(_is_tensor(site, value, (*seen, node)) for value in values if value)
    if isinstance(node, cst.BinaryOperation):
        return _is_tensor(site, node.left, seen) or _is_tensor(site, node.right, seen)
    if isinstance(node, cst.Subscript):
        is_input = string_value(index_of(node)) in ("obs", "prev_actions", "prev_rewards")
        return is_input or _is_tensor(site, node.value, seen)
    name = site.callee(node)
    return library_of(name) in TENSOR_LIBRARIES and not re.search(r"dimension|nest\.|is_", name)


def _reject_short_constant(site: Site, call: cst.Call) -> None:
    """TensorFlow 1 filled the shape up with the last value."""
    given = bind(site, call, "value dtype shape name verify_shape")
    values, shape = given.literal("value"), given.literal("shape")
    if isinstance(values, list | tuple) and isinstance(shape, list | tuple):
        is_flat = not any(isinstance(value, list | tuple) for value in values)
        if is_flat and 1 < len(values) < math.prod(shape):
            site.decline(call, codes.UNKNOWN_ARGUMENT, "the list is shorter than `shape`")


def _reject_shards(site: Site, call: cst.Call) -> None:
    """TensorFlow 1 dealt ids out to a list of tables in turn, and today's gives each a range."""
    table = bind(site, call, "params ids partition_strategy name validate_indices max_norm")
    given = table.node("params") or call
    value = site.module.only_value(given) or given
    if isinstance(value, cst.ListComp) or len(elements(value) or ()) > 1:
        site.decline(call, codes.UNKNOWN_ARGUMENT, "ids are spread over shards differently today")

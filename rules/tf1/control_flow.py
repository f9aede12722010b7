"""`tf.cond`, `scan`, `map_fn` and `while_loop`, whose functions Keras cannot trace in place."""

from __future__ import annotations

import functools

import libcst as cst

from rnn_migrate.analysis.hooks.value_graph import returned
from rnn_migrate.analysis.models.classes import own_attribute, receiver
from rnn_migrate.analysis.models.reach import Unit
from rnn_migrate.analysis.module import FUNCTIONS
from rnn_migrate.analysis.syntax import NOT_LITERAL, elements, literal, walk
from rnn_migrate.rules import codes
from rnn_migrate.rules.arguments import Arguments, bind, call_text
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.site import Replacement, Site

RULE = Rule(
    "control-flow",
    (
        "`tf.cond`, `scan`, `map_fn` and `while_loop` run as layers, "
        "with what their functions use passed in."
    ),
    before="x = tf.map_fn(lambda row: row - x[0], x)",
    after="x = map_fn(lambda row, x: row - x[0], x, x=x)",
)

_HINTS = "parallel_iterations back_prop swap_memory infer_shape"
# The signature, and which of its parameters are functions.
FORMS = {
    "tf.cond": ("pred true_fn false_fn strict name", ("true_fn", "false_fn")),
    "tf.scan": (f"fn elems initializer {_HINTS} reverse name", ("fn",)),
    "tf.map_fn": (f"fn elems dtype {_HINTS} name", ("fn",)),
    "tf.while_loop": ("cond body loop_vars shape_invariants parallel_iterations", ("cond", "body")),
}
_HELPER_PARAMETERS = {
    "predicate",
    "true_fn",
    "false_fn",
    "function",
    "elements",
    "initializer",
    "dtype",
    "condition",
    "body",
    "loop_vars",
}


@RULE.on_unit
def plan(site: Site, unit: Unit) -> None:
    for call in unit.calls:
        if site.ran_on_tensorflow_1 and _gives_a_list_of_one(site, call):
            site.decline(call, codes.UNKNOWN_ARGUMENT, "TensorFlow 1 unpacked this list of one")
        if site.callee(call) in FORMS and site.runs_at_construction:
            given = bind(site, call, FORMS[site.callee(call)][0])
            if site.callee(call) == "tf.cond" and _chooses_between_numbers(site, given):
                site.replace(call, functools.partial(_where, given))
                continue
            functions = [_local_function(site, given, key) for key in FORMS[site.callee(call)][1]]
            read = [node for f in functions if f for node in _captured(site, f)]
            captured = _parameters_for(site, read)
            if (captured and not all(functions)) or _HELPER_PARAMETERS.intersection(captured):
                site.decline(
                    call,
                    codes.UNKNOWN_ARGUMENT,
                    "the tensors that its functions use cannot be passed in",
                )
            for function in filter(None, functions):
                site.replace(
                    function, functools.partial(_with_parameters, site, function, list(captured))
                )
            site.replace(call, functools.partial(_helper_call, given, captured))


@RULE.on_reference(*FORMS)
def keep_on_real_tensors(site: Site, node: cst.BaseExpression) -> Replacement:
    if site.runs_at_construction:
        site.decline(node, codes.UNKNOWN_API, f"`{site.module.code(node)}` is not called in place")
    return site.respell(node, (site.external(node) or "").replace("tf.", "tensorflow.", 1))


@RULE.on_call("tf.TensorArray")
def convert_array(site: Site, call: cst.Call) -> str:
    site.require_construction(call)
    module = site.module
    for node in (node for node in site.unit.references if isinstance(node, cst.Attribute)):
        is_loop_write = node.attr.value == "write" and module.scope_of(node) is not module.scope_of(
            call
        )
        is_known = node.attr.value in ("read", "stack", "unstack") or is_loop_write
        if not is_known and (module, call) in site.flow.candidates(module, node.value):
            site.decline(
                node, codes.UNKNOWN_API, f"`.{node.attr.value}` of a tensor array is used here"
            )
    given = bind(site, call, "dtype size dynamic_size clear_after_read")
    given.drop("clear_after_read", "element_shape", "name")
    dtype, sizes = given.need("dtype"), given.keywords("size", "dynamic_size")
    code = call_text(site.helper("TensorArray"), dtype, **sizes)
    given.finish()
    return code


def _gives_a_list_of_one(site: Site, call: cst.Call) -> bool:
    name, module = site.callee(call), site.module
    if name not in ("tf.cond", "tf.while_loop") or any(arg.star for arg in call.args):
        return False
    given = bind(site, call, FORMS[name][0] + " _" * len(call.args))
    branches = site.flow.functions(module, given.node("true_fn") or call)
    results = [(at, value) for at, function in branches for value in returned(at, function)]
    results += [(module, start)] if (start := given.node("loop_vars")) else []
    listed = (elements(at.only_value(value) or value) for at, value in results)
    return any(items and len(items) == 1 for items in listed)


def _chooses_between_numbers(site: Site, given: Arguments) -> bool:
    branches = (given.node("true_fn"), given.node("false_fn"))
    return all(
        isinstance(branch, cst.Lambda) and literal(site.module.code(branch.body)) is not NOT_LITERAL
        for branch in branches
    )


def _where(given: Arguments) -> str:
    site = given.site
    branches = (
        cst.ensure_type(given.node(key), cst.Lambda).body for key in ("true_fn", "false_fn")
    )
    return call_text(site.tf("where"), given.need("pred"), *map(site.code, branches))


def _local_function(site: Site, given: Arguments, key: str) -> cst.FunctionDef | cst.Lambda | None:
    """The lambda or nested function given as `key`; None for one that can capture nothing."""
    module, node = site.module, given.node(key)
    if node is None or isinstance(node, cst.Lambda):
        return node
    found = site.flow.functions(module, node)
    if not found and not site.external(node):
        site.decline(node, codes.OPAQUE_CODE, f"`{module.code(node)}` is not a plain function")
    for at, function in found:
        assert isinstance(function, FUNCTIONS)
        if isinstance(at.scope_of(function), FUNCTIONS):
            uses = (
                module.uses(module.lookup(node.value, node)[0])
                if isinstance(node, cst.Name)
                else []
            )
            if uses != [node] and _captured(site, function):
                site.decline(
                    node, codes.UNKNOWN_ARGUMENT, f"`{module.code(node)}` is also called elsewhere"
                )
            return function if uses == [node] else None
    return None


def _parameters_for(site: Site, read: list[cst.CSTNode]) -> dict[str, str]:
    """A parameter for each captured variable or attribute, and what to pass for it."""
    names: dict[str, str] = {}
    for node in read:
        code = site.module.code(node)
        if isinstance(node, cst.Attribute):
            code = site.member(node.value, node.attr.value)
            names[code] = names.get(code) or site.fresh(node.attr.value)
            site.replace(node, names[code].__str__)
        names.setdefault(code, code)
    return {name: code for code, name in names.items()}


def _captured(site: Site, function: cst.FunctionDef | cst.Lambda) -> list[cst.CSTNode]:
    """Where `function` reads tensors of the enclosing function, or of the model."""
    module = site.module
    found: list[cst.CSTNode] = []
    for node in walk(function):
        if own_attribute(module, node) and not site.flow.functions(module, node):
            if site.flow.is_symbolic(module, node) and not site.flow.holds_layers(module, node):
                if module.is_target(node):
                    message = f"`{module.code(node)}` is set inside a loop or a branch"
                    site.decline(node, codes.UNKNOWN_ARGUMENT, message)
                found.append(node)
        if not isinstance(node, cst.Name) or not module.is_read(node):
            continue
        bindings = module.lookup(node.value, node)
        if not bindings or receiver(module, node) or not isinstance(bindings[0].scope, FUNCTIONS):
            continue
        if module.contains(function, bindings[0].scope):
            continue
        if bindings[0].kind == "def" and isinstance(inner := bindings[0].node, cst.FunctionDef):
            if inner is not function and _captured(site, inner):
                site.decline(
                    node, codes.UNKNOWN_ARGUMENT, f"`{node.value}` uses tensors from around it"
                )
        elif site.flow.is_symbolic(module, node):
            found.append(node)
    return found


def _with_parameters(
    site: Site, function: cst.FunctionDef | cst.Lambda, names: list[str]
) -> cst.CSTNode:
    converted = site.convert_children(function)
    assert isinstance(converted, FUNCTIONS)
    own = converted.params.params
    if names and any(parameter.default or parameter.name.value in names for parameter in own):
        site.decline(
            function, codes.UNKNOWN_ARGUMENT, "this function's parameters cannot be extended"
        )
    added = [cst.Param(cst.Name(name)) for name in names]
    if isinstance(converted.params.star_arg, cst.Param):
        params = converted.params.with_changes(
            kwonly_params=[*converted.params.kwonly_params, *added]
        )
    else:
        params = converted.params.with_changes(params=[*own, *added])
    if isinstance(converted, cst.Lambda):
        converted = converted.with_changes(whitespace_after_lambda=cst.MaybeSentinel.DEFAULT)
    return converted.with_changes(params=params)


def _helper_call(given: Arguments, captured: dict[str, str]) -> str:
    site = given.site
    kind = site.callee(given.call).removeprefix("tf.")
    given.drop("name", "parallel_iterations", "swap_memory")
    for name, default in (
        ("back_prop", True),
        ("infer_shape", True),
        ("strict", False),
    ):
        given.only(name, default)
    parameters = FORMS[f"tf.{kind}"][0].split()[:3]
    if kind in ("map_fn", "scan") and given.literal(parameters[-1]) is None:
        kind, parameters = kind.replace("scan", "scan_from_first"), parameters[:2]
    if kind == "scan" and given.only("reverse", False, True):
        kind = "scan_backwards"
    given.only("reverse", False)
    leading = [given.need(name) for name in parameters]
    given.finish()
    return call_text(site.helper(kind), *leading, **captured)

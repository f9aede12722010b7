"""The calls with which a constructor runs those of its bases, and what it passes to them."""

from __future__ import annotations

import ast
from dataclasses import dataclass

from rnn_migrate.analysis.node_index import position
from rnn_migrate.analysis.source_text import PythonFile
from rnn_migrate.rules.torch import codes
from rnn_migrate.rules.torch.family import Family, Unconvertible, is_nn_module, is_super, parameters

ARGUMENTS = ("obs_space", "action_space", "num_outputs", "model_config", "name")
# An RLModule holds these too, and is built again from them when it is restored.
SHARED = ("action_space", "model_config")


@dataclass(frozen=True)
class UpCall:
    """A call of `__init__` in a base class."""

    file: PythonFile
    node: ast.Call
    method: ast.FunctionDef
    target: str  # "nn.Module", "ModelV2" or "project"
    arguments: dict[str, str]  # the code of each of ModelV2's, where it can be told


def builds_mixin(family: Family, file: PythonFile, use: ast.Attribute) -> bool:
    """Whether the call stays: it is of a base that is no model, or that base's of `nn.Module`."""
    mixins = {*family.lineages} - {cls.definition for cls in family.members}
    caller = next((each for each in mixins if each.node in file.ancestors(use)), None)
    if caller and is_super(use.value):
        # It is sure to be next only after the bases that are models.
        is_last = not any(map(family.mixin_constructor_first, family.members))
        return is_last and family.is_layer(caller) and len(mixins) == 1
    is_module = is_nn_module(family.view.name(file, use.value))
    return family.view.resolve(file, use.value) in mixins or (is_module and caller is not None)


def up_call(family: Family, file: PythonFile, use: ast.Attribute) -> UpCall:
    call, method = file.parent[use], file.enclosing(use, ast.FunctionDef)
    assert isinstance(call, ast.Call) and method
    skipped = getattr(use.value, "args", [])[:1] if is_super(use.value) else []
    owner = family.holding(file, use)
    is_plain = all(file.code(name) in (owner.node.name, "self.__class__") for name in skipped)
    is_plain &= owner.node is file.parent[method]
    is_plain &= not (is_super(use.value) and family.mixin_constructor_first(owner))
    if not is_plain or method.name != "__init__" or file.parent[call] is not file.statement(use):
        raise Unconvertible(file, use, codes.UNCLEAR_CONSTRUCTION, "this call skips a base")
    if is_nn_module(family.view.name(file, use.value)):
        return UpCall(file, call, method, "nn.Module", {})
    target = "ModelV2" if family.goes_to_library(file, use) else "project"
    arguments = _bound(file, call, method, is_unbound=not is_super(use.value))
    if target == "ModelV2" and len(arguments) < len(ARGUMENTS):
        message = "the arguments of ModelV2's constructor cannot be told apart"
        raise Unconvertible(file, call, codes.UNCLEAR_CONSTRUCTION, message)
    return UpCall(file, call, method, target, arguments)


def check_order(calls: list[UpCall]) -> None:
    """`calls` are those of one constructor."""
    calls = sorted(calls, key=lambda call: position(call.node))
    for index, call in enumerate(calls):
        before = [other.target for other in calls[:index]]
        if call.target == "nn.Module" and "project" in before:
            message = "this call discards the layers that the base class made"
            raise Unconvertible(call.file, call.node, codes.UNCLEAR_CONSTRUCTION, message)


def _bound(
    file: PythonFile, call: ast.Call, method: ast.FunctionDef, is_unbound: bool
) -> dict[str, str]:
    """The catalog passed all five by position, so `*args` holds those that have no name."""
    codes: list[str] = []
    for argument in call.args[is_unbound:]:
        if not isinstance(argument, ast.Starred):
            codes.append(file.code(argument))
        elif method.args.vararg and file.code(argument.value) == method.args.vararg.arg:
            count = 1 + len(ARGUMENTS) - len(parameters(method))
            codes += [f"{method.args.vararg.arg}[{index}]" for index in range(count)]
        else:
            break
    bound = dict(zip(ARGUMENTS, codes, strict=False))
    return bound | {k.arg: file.code(k.value) for k in call.keywords if k.arg in ARGUMENTS}


def is_as_given(file: PythonFile, method: ast.FunctionDef | None, name: str, code: str) -> bool:
    """Whether `code` is the constructor's own argument of that name, never bound again."""
    if not method or method.name != "__init__" or name not in SHARED:
        return False
    given = [each.arg for each in parameters(method)[1:]]
    if rest := method.args.vararg:
        given += [f"{rest.arg}[{index}]" for index in range(len(ARGUMENTS))]
    is_rebound = len(file.lookup(code.partition("[")[0], method.body[0])) != 1
    return given[ARGUMENTS.index(name) :][:1] == [code] and not is_rebound

"""Which keys a model reads of `input_dict`, followed through the functions that it goes to."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from rnn_migrate.analysis.source_text import PythonFile
from rnn_migrate.rules.torch import codes
from rnn_migrate.rules.torch.family import Family, Unconvertible, parameters

PREVIOUS_STEP = {"prev_actions", "prev_rewards"}
_SUPPLIED = {"obs", "obs_flat", *PREVIOUS_STEP}
_COPIES = ("copy", "dict", "SampleBatch")

Variable = tuple[PythonFile, ast.AST, str]  # by a node in its scope


def keys_read(family: Family) -> set[str]:
    """Raises `Unconvertible` for any that the new stack does not supply."""
    pending: list[Variable] = [
        (cls.file, method.body[0], parameters(method)[1].arg)
        for cls, method in family.methods("forward")
        if len(parameters(method)) > 1
    ]
    seen: set[ast.Name] = set()
    accesses: list[tuple[PythonFile, ast.expr, str, bool]] = []
    while pending:
        file, place, name = pending.pop()
        for use in set(file.uses(name, place)) - seen:
            seen.add(use)
            if key := _key_node(file, use):
                is_stored = isinstance(getattr(file.parent[use], "ctx", None), ast.Store)
                accesses.append((file, key, column(family, file, key), is_stored))
            else:
                pending += _receivers(family, file, use)
    own = {name for _, _, name, is_stored in accesses if is_stored}
    for file, key, name, _ in sorted(accesses, key=lambda access: access[1].lineno):
        # The old stack supplied these only to a model that read them, so a test for one varied.
        is_probed = isinstance(file.parent[key], ast.Compare) and name in PREVIOUS_STEP
        if name not in _SUPPLIED | own or is_probed:
            message = f"the new stack does not supply the input `{file.code(key)}` as the old did"
            raise Unconvertible(file, key, codes.UNSUPPLIED_INPUT, message)
    return {name for _, _, name, _ in accesses}


def column(family: Family, file: PythonFile, key: ast.expr) -> str:
    meant = family.view.resolve(file, key)
    if isinstance(meant, str) and ".SampleBatch." in meant:
        return meant.rpartition(".")[2].lower().removeprefix("cur_")
    return str(getattr(getattr(meant, "node", None), "value", file.code(key)))


def _key_node(file: PythonFile, use: ast.Name) -> ast.expr | None:
    above = file.parent[use]
    if isinstance(above, ast.Subscript) and above.value is use:
        return above.slice
    if isinstance(above, ast.Compare) and isinstance(above.ops[0], (ast.In, ast.NotIn)):
        return above.left
    call = file.parent[above]
    is_lookup = isinstance(above, ast.Attribute) and above.attr in ("get", "pop")
    return call.args[0] if is_lookup and isinstance(call, ast.Call) and call.args else None


def _receivers(family: Family, file: PythonFile, value: ast.AST) -> Iterator[Variable]:
    """The variables that the whole dict, or a copy of it, goes on to."""
    above = file.parent[value]
    if isinstance(above, ast.Attribute) and above.attr == "copy":
        yield from _receivers(family, file, file.parent[above])
    elif isinstance(above, ast.Dict) and above.keys[above.values.index(value)] is None:  # type: ignore[arg-type]
        yield from _receivers(family, file, above)
    elif isinstance(above, ast.Assign) and all(isinstance(t, ast.Name) for t in above.targets):
        yield from ((file, above, ast.unparse(target)) for target in above.targets)
    elif isinstance(above, (ast.Call, ast.keyword)):
        call = above if isinstance(above, ast.Call) else file.parent[above]
        assert isinstance(call, ast.Call)
        if _last_name(call.func) in _COPIES:
            yield from _receivers(family, file, call)
        else:
            yield from _parameters_for(family, file, call, value)
    elif not isinstance(above, (ast.Compare, ast.FormattedValue)):
        message = f"`{file.code(above).splitlines()[0]}` may read any input of the old batch"
        raise Unconvertible(file, value, codes.UNSUPPLIED_INPUT, message)


def _parameters_for(
    family: Family, file: PythonFile, call: ast.Call, value: ast.AST
) -> Iterator[Variable]:
    """Of every function that the call may run. Calling a layer runs some `forward`."""
    functions = [*family.reached(ast.FunctionDef)]
    named = [each for each in functions if each[1].name == _last_name(call.func)]
    keyword = getattr(file.parent[value], "arg", None)
    is_unbound = any(getattr(first, "id", "") == "self" for first in call.args[:1])
    for home, function in named or [each for each in functions if each[1].name == "forward"]:
        names = [each.arg for each in parameters(function)]
        names = names[names[:1] == ["self"] and not is_unbound :]
        position = call.args.index(value) if value in call.args else len(names)
        if (name := keyword or next(iter(names[position:]), None)) in names:
            yield home, function.body[0], str(name)


def _last_name(node: ast.expr) -> str:
    return getattr(node, "attr", getattr(node, "id", ""))

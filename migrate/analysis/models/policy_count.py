"""Whether the project's runs give a model to one policy only."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from rnn_migrate.analysis.models.configs import dict_items
from rnn_migrate.analysis.source_text import PythonFile
from rnn_migrate.analysis.workspace import Workspace

_WORDS = ("multiagent", "multi_agent(")


def has_one_policy(workspace: Workspace, path: Path) -> bool:
    """For the models in a file. A script that nothing imports answers for its own."""
    paths = workspace.mentioning(*_WORDS)
    if path in paths and not any(workspace.importers(path)):
        return _has_one(workspace.outline(path))
    is_in_data = any(_WORDS[0] in workspace.text(p) for p in workspace.sources.other_files())
    return not is_in_data and all(_has_one(workspace.outline(other)) for other in paths)


def _has_one(file: PythonFile) -> bool:
    configs = [
        items for node in file.nodes(ast.Dict) if "multiagent" in (items := dict(dict_items(node)))
    ]
    if len(configs) != 1 or len(re.findall(r"""multiagent["'=]""", file.text)) != 1:
        return False
    table = dict(dict_items(configs[0]["multiagent"])).get("policies")
    specs = _specs(file, table) if table else None
    # With an empty config, a policy has the model of the trainer's config.
    has_common_model = "model" in configs[0] or "model" in _subscripts(file)
    owners = [spec for spec in specs or () if has_common_model or not _is_unconfigured(spec)]
    return len(owners) == 1


def _subscripts(file: PythonFile) -> Iterator[object]:
    return (getattr(node.slice, "value", None) for node in file.nodes(ast.Subscript))


def _is_unconfigured(spec: ast.expr) -> bool:
    return isinstance(spec, ast.Tuple) and ast.unparse(spec.elts[-1]) == "{}"


def _specs(file: PythonFile, table: ast.expr) -> list[ast.expr] | None:
    """One for each policy, or None where the source does not show them."""
    if not isinstance(table, ast.Name):
        return list(found.values()) if (found := _entries(file, table)) else None
    made = next(iter(bindings := file.lookup(table.id, table)), None)
    if bindings[1:] or not made or not made.value or not (found := _entries(file, made.value)):
        return None
    for use in file.uses(table.id, table):
        above, line = file.parent[use], file.statement(use)
        if isinstance(above, ast.Subscript) and isinstance(line, ast.Assign):
            is_in_turn = file.block(line) is file.block(file.statement(made.node))
            if line.targets != [above] or not is_in_turn or line.lineno > table.lineno:
                return None
            found[_key(file, above.slice, {})] = line.value
        elif use not in (table, made.node) and not _only_reads(above):
            return None
    return list(found.values())


def _only_reads(above: ast.AST) -> bool:
    function = getattr(above, "func", None)
    is_listed = getattr(function, "id", "") in ("print", "list", "len", "sorted")
    return is_listed or getattr(above, "attr", "") == "keys"


def _entries(file: PythonFile, table: ast.expr) -> dict[str, ast.expr]:
    match table:
        case ast.Dict(keys, values) if None not in keys:
            return {_key(file, k, {}): v for k, v in zip(keys, values, strict=True) if k}
        case ast.DictComp(
            key,
            spec,
            [ast.comprehension(ast.Name(counter), ast.Call(ast.Name("range"), [count]), [])],
        ) if (size := _number(file, count, {})) is not None:
            return {_key(file, key, {counter: index}): spec for index in range(min(size, 99))}
    return {}


def _key(file: PythonFile, node: ast.expr, counters: Mapping[str, int]) -> str:
    """Its code with each number worked out, so that equal texts are equal keys."""
    if (number := _number(file, node, counters)) is not None:
        return str(number)
    if isinstance(node, ast.Name):  # which may hold another value at each use
        return f"{id(node)} {counters}"
    fields = (value for _, field in ast.iter_fields(node) for value in _each(field))
    parts = (_key(file, v, counters) if isinstance(v, ast.expr) else _text(v) for v in fields)
    return f"({' '.join(parts)})"


def _each(field: object) -> list[object]:
    return field if isinstance(field, list) else [field]


def _text(value: object) -> str:
    return ast.dump(value) if isinstance(value, ast.AST) else repr(value)


def _number(file: PythonFile, node: ast.expr, counters: Mapping[str, int]) -> int | None:
    match node:
        case ast.Constant(int(value)):
            return value
        case ast.Name(name) if name in counters:
            return counters[name]
        case ast.Name(name):
            values = [binding.value for binding in file.lookup(name, node)]
            if len(values) == 1 and isinstance(values[0], ast.Constant):
                return _number(file, values[0], {})
        case ast.BinOp(left, ast.Sub(), right):
            first, second = _number(file, left, counters), _number(file, right, counters)
            return None if first is None or second is None else first - second
    return None

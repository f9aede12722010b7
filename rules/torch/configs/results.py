"""The keys of a result. A stop rule on one that is missing never fires, so none may be left."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from rnn_migrate.analysis.source_text import PythonFile, last_name
from rnn_migrate.analysis.values.syntax import looked_up, text_of
from rnn_migrate.knowledge.modelv2_names import NEW_STACK_RESULTS, OLD_STACK_RESULTS
from rnn_migrate.knowledge.ray_names import SAMPLER_RESULTS
from rnn_migrate.rules import codes as shared_codes
from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.rules.project.trainers.results import rename_key
from rnn_migrate.rules.torch import codes

_SECTION, _OLD_SECTION = "env_runners", "sampler_results"


def nest_results(draft: Draft, file: PythonFile) -> None:
    """From Ray 2.9's keys to those of today's old stack."""
    for node, path in _paths(file):
        lookup = looked_up(file.parent[node])
        if _OLD_SECTION in path:
            draft.replace(file, node, file.code(node).replace(_OLD_SECTION, _SECTION))
        elif path[0] not in SAMPLER_RESULTS or (lookup and _is_section(lookup[0])):
            continue
        elif lookup and _is_result(file, lookup[0]):
            draft.wrap(file, lookup[0], "", f'["{_SECTION}"]')
        elif _is_for_tune(file, node):
            rename_key(draft, file, node, path[0], f"{_SECTION}/{path[0]}")
        else:
            message = f"in a result, `{path[0]}` is now under `{_SECTION}`"
            draft.report(file, node, shared_codes.OLD_CONFIG, message)


def rename_results(draft: Draft, file: PythonFile, keeps_old: bool) -> None:
    """From the keys of today's old stack to those of the new, unless a result `keeps_old` ones."""
    for node, path in _paths(file):
        lookup = looked_up(file.parent[node])
        is_nested = _SECTION in path or bool(lookup and _is_section(lookup[0]))
        if path[-1] in NEW_STACK_RESULTS and (is_nested or path[-1] not in SAMPLER_RESULTS):
            old = path[-1]
            new = old if keeps_old else NEW_STACK_RESULTS[old]
            rename_key(draft, file, node, old, new)
        elif gone := {*path} & {*OLD_STACK_RESULTS}:
            message = f"a result of the new stack has no `{min(gone)}`"
            draft.report(file, node, codes.OLD_STACK_CALL, message)


def _paths(file: PythonFile) -> Iterator[tuple[ast.AST, list[str]]]:
    for node in file.nodes(ast.Constant):
        if isinstance(node.value, str) and not isinstance(file.parent[node], ast.JoinedStr):
            yield node, node.value.split("/")
    for word in (word for call in file.calls("dict") for word in call.keywords):
        yield from [(word, [word.arg])] if word.arg in SAMPLER_RESULTS else ()


def _is_section(node: ast.AST) -> bool:
    lookup = looked_up(node)
    return lookup is not None and (text_of(lookup[1]) or "") in (_SECTION, _OLD_SECTION)


def _is_result(file: PythonFile, node: ast.AST) -> bool:
    bindings = file.lookup(node.id, node) if isinstance(node, ast.Name) else []
    values: list[ast.AST | None] = [binding.value for binding in bindings] or [node]
    return any(last_name(value) in ("train", "metrics", "last_result") for value in values)


def _is_for_tune(file: PythonFile, node: ast.AST) -> bool:
    holder = file.parent[node]
    is_key = isinstance(holder, ast.Dict) or isinstance(node, ast.keyword)
    above = file.parent[holder] if is_key else holder
    name = getattr(above, "arg", None) or last_name(getattr(above, "targets", [above])[0])
    return any(word in name.lower() for word in ("stop", "metric", "score"))

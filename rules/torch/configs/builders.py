"""Configs of Ray 2.x, which are built by chains of calls: `PPOConfig().training(lr=1e-4)`."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from rnn_migrate.analysis.source_text import PythonFile
from rnn_migrate.knowledge.algorithms import algorithm_of_class
from rnn_migrate.rules.project.configs.layout import relaid
from rnn_migrate.rules.project.draft import Draft

_ENDS = ("build", "build_algo", "to_dict", "get", "items", "keys", "validate")


@dataclass(frozen=True)
class Builder:
    file: PythonFile
    start: ast.Call
    algorithm: str
    steps: list[ast.Call]  # those of its chain, then those on the variable that holds it
    chain: list[ast.Call]
    stores: list[ast.expr]  # each `config.key` or `config[key]` that is assigned or changed

    def called(self, *methods: str) -> list[ast.Call]:
        return [step for step in self.steps if method_of(step) in methods]

    def keywords(self, *names: str) -> list[ast.keyword]:
        return [word for step in self.steps for word in step.keywords if word.arg in names]


def method_of(call: ast.Call) -> str:
    return getattr(call.func, "attr", "")


def builders(draft: Draft) -> Iterator[Builder]:
    for file in draft.python_files("Config", "get_default_config"):
        for call in file.nodes(ast.Call):
            owner = re.sub(
                r"(Config|\.get_default_config)$", "", name := draft.name(file, call.func)
            )
            if owner != name and (algorithm := algorithm_of_class(owner)):
                yield _followed(file, call, algorithm)


def _followed(file: PythonFile, start: ast.Call, algorithm: str) -> Builder:
    chain = _chain(file, start)
    steps, stores = list(chain), list[ast.expr]()
    holder = file.parent[(chain or [start])[-1]]
    targets = getattr(holder, "targets", [getattr(holder, "target", None)])
    for target in (target for target in targets if isinstance(target, ast.Name)):
        for use in file.uses(target.id, target):
            steps += _chain(file, use)
            above = file.parent[use]
            if isinstance(above, (ast.Attribute, ast.Subscript)) and _is_changed(file, above):
                stores.append(above)
    return Builder(file, start, algorithm, steps, chain, stores)


def _chain(file: PythonFile, node: ast.expr) -> list[ast.Call]:
    method = file.parent[node]
    call = file.parent.get(method)
    if isinstance(method, ast.Attribute) and isinstance(call, ast.Call) and call.func is method:
        return [] if method.attr in _ENDS else [call, *_chain(file, call)]
    return []


def _is_changed(file: PythonFile, entry: ast.AST) -> bool:
    above = file.parent[entry]
    if isinstance(getattr(entry, "ctx", None), ast.Store) or getattr(above, "attr", "") == "update":
        return True
    return isinstance(above, ast.Subscript) and above.value is entry and _is_changed(file, above)


def escapes(draft: Draft, builder: Builder) -> bool:
    """Whether code that is not among its steps may change it."""
    file, end = builder.file, (builder.chain or [builder.start])[-1]
    holder = file.parent[end]
    names = getattr(holder, "targets", [getattr(holder, "target", None)])
    if len(names) > 1 or not isinstance(name := names[0], ast.Name):
        return not _is_used_up(draft, file, end, "")
    ends = ([use, *_chain(file, use)][-1] for use in file.uses(name.id, name))
    is_shared = file.scope(name) is file.tree and draft.is_taken(file.path, name.id)
    return is_shared or not all(_is_used_up(draft, file, end, name.id) for end in ends)


def _is_used_up(draft: Draft, file: PythonFile, config: ast.AST, name: str) -> bool:
    above = file.parent[config]
    if isinstance(above, ast.Attribute) and above.attr == "to_dict":
        return _is_used_up(draft, file, file.parent[above], "")
    if isinstance(above, ast.Assign):
        return list(map(file.code, above.targets)) == [name]
    call = file.parent[above] if isinstance(above, ast.keyword) else above
    if isinstance(call, ast.Call):
        meant = draft.name(file, call.func)
        return meant.startswith(("ray.", "builtins.print")) or "Classic" in file.code(call.func)
    return isinstance(above, (ast.Expr, ast.Attribute, ast.Subscript, ast.FormattedValue))


def key_of(store: ast.expr) -> str:
    return str(getattr(store, "attr", getattr(getattr(store, "slice", None), "value", "")))


def add_step(draft: Draft, builder: Builder, step: str, after: ast.Call | None = None) -> None:
    """On a line of its own where the chain has one for each step."""
    file, before = builder.file, after or builder.start
    gap = (
        gap_before(file, after)
        if after
        else next(filter(None, (gap_before(file, s) for s in builder.chain)), "")
    )
    indent = gap.rpartition("\n")[2] if gap else file.indent(before)
    end = file.range(before)[1]
    draft.replace(file, (end, end), f"{gap}." + step.replace("\n", f"\n{indent}"))


def remove_keywords(
    draft: Draft, file: PythonFile, step: ast.Call, gone: list[ast.keyword], goes_on: bool = False
) -> None:
    """The step goes too, if nothing is left of it."""
    if step.args or any(word not in gone for word in step.keywords):
        for place, text in relaid(file, step, gone, {}, {}):
            draft.replace(file, place, text)
    else:
        remove_step(draft, file, step, goes_on)


def remove_step(draft: Draft, file: PythonFile, step: ast.Call, goes_on: bool = False) -> None:
    """And its statement, if it is all of it and no other step `goes_on` from it."""
    above, receiver = file.parent[step], file.code(_receiver(step))
    targets = [file.code(target) for target in getattr(above, "targets", ())]
    is_all = receiver.isidentifier() and (isinstance(above, ast.Expr) or targets == [receiver])
    if is_all and not goes_on:
        draft.remove(file, file.statement(step))
    else:
        dot = file.text.rindex(".", *file.range(step.func))
        start = dot - len(gap_before(file, step).replace("\n", file.newline))
        draft.replace(file, (start, file.range(step)[1]), "")


def _receiver(step: ast.Call) -> ast.expr:
    assert isinstance(step.func, ast.Attribute)
    return step.func.value


def gap_before(file: PythonFile, step: ast.Call) -> str:
    """The line break and the space before its dot."""
    between = file.text[file.range(_receiver(step))[1] : file.range(step.func)[1]]
    match = re.search(r"( *\\)?\r?\n[ \t]*(?=\.\w+$)", between)
    return match[0].replace("\r", "") if match else ""

"""Follows a renamed key to where the project reads it back."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from rnn_migrate.analysis.source_text import PythonFile
from rnn_migrate.analysis.values.dicts import spread
from rnn_migrate.analysis.values.flow import ValueFlow
from rnn_migrate.analysis.values.syntax import Function, last_name, looked_up, parameters, text_of
from rnn_migrate.knowledge.config_keys import Renamed, changed_keys, fate
from rnn_migrate.knowledge.releases import RayVersion
from rnn_migrate.rules import codes
from rnn_migrate.rules.project.configs.launches import Launches
from rnn_migrate.rules.project.configs.settings import Settings
from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.rules.project.trainers.kinds import Kinds

_GIVE_TRIALS = ("get_best_trial", "best_trial", "trials", "run_experiments")


@dataclass(frozen=True)
class Read:
    file: PythonFile
    node: ast.AST
    key: ast.expr
    path: str
    is_live: bool  # of a running algorithm's config, which has every key in today's place


def reads_of(launches: Launches, dicts: Collection[ast.AST], target: RayVersion) -> Iterator[Read]:
    """Of old keys, in any of `dicts` or in the config of a trainer or policy."""
    paths = {path.rpartition(".")[2]: path for path in reversed(changed_keys(target))}
    for file in map(launches.view.python, launches.writers):
        if not any(key in file.text for key in paths):
            continue
        for node in (*file.nodes(ast.Subscript), *file.nodes(ast.Call), *file.nodes(ast.Compare)):
            whole, key = looked_up(node) or (None, None)
            if not whole or not key or (name := text_of(key)) not in paths:
                continue
            if _is_being_explored(launches, file, whole):
                yield Read(file, node, key, paths[str(name)], True)
            elif not _is_entry(file, node):
                if name == "vf_share_layers" and text_of(getattr(whole, "slice", None)) == "model":
                    continue
                if any(value.node in dicts for value in launches.flow.definitions(file, whole)):
                    yield Read(file, node, key, paths[str(name)], False)
                elif is_live(launches, file, whole):
                    yield Read(file, node, key, paths[str(name)], True)
        for node in file.nodes(ast.Attribute):
            if node.attr in paths and last_name(node.value) == "config":
                if any(last_name(above) == "sample_from" for above in file.ancestors(node)):
                    yield Read(file, node, node, paths[node.attr], False)


@dataclass(frozen=True)
class Lookup:
    file: PythonFile
    node: ast.AST
    whole: ast.expr
    key: ast.expr
    dicts: frozenset[ast.AST]  # what `whole` can be

    @property
    def has_fallback(self) -> bool:
        return not isinstance(self.node, ast.Subscript)


def lookups_of(launches: Launches, keys: Collection[str], dicts: set[ast.AST]) -> Iterator[Lookup]:
    """Of these keys in anything, and of computed keys in `dicts`."""
    for file in map(launches.view.python, launches.writers):
        for node in (*file.nodes(ast.Subscript), *file.nodes(ast.Call), *file.nodes(ast.Compare)):
            whole, key = looked_up(node) or (None, None)
            if not whole or not key or isinstance(getattr(node, "ctx", None), ast.Store):
                continue
            is_computed = isinstance(key, ast.Name) and "conf" in file.code(whole).lower()
            if text_of(key) in keys or is_computed:
                made = frozenset(value.node for value in launches.flow.definitions(file, whole))
                if not is_computed or made & dicts:
                    yield Lookup(file, node, whole, key, made)


def list_computed_reads(draft: Draft, launches: Launches, lookups: list[Lookup]) -> None:
    renamed = set(changed_keys(draft.request.to_ray))
    for lookup in (lookup for lookup in lookups if not text_of(lookup.key)):
        names = (
            text_of(value.node) for value in launches.flow.definitions(lookup.file, lookup.key)
        )
        for name in sorted(renamed.intersection(names))[:1]:
            message = f"this key can be `{name}`, which the config no longer has under that name"
            draft.report(lookup.file, lookup.key, codes.OLD_CONFIG, message)


def list_other_readers(draft: Draft, launches: Launches, config: Settings) -> None:
    """Of a dict whose keys are renamed: format strings, parameters and the environment."""
    target, flow = draft.request.to_ray, launches.flow
    old = [e for e in config.own if e.key and fate(e.key, target) not in (None, Renamed((e.key,)))]
    files = {entry.file for entry in old}
    uses = [(e.file, e.value, "") for e in config.entries("env_config")] if old else []
    for file in files:
        for call in file.nodes(ast.Call):
            for given in spread(call):
                callees = (callee.node for callee in flow.definitions(file, call.func))
                named = (p.arg for c in callees if isinstance(c, Function) for p in parameters(c))
                uses.append((file, given, " ".join([file.code(call.func), *named])))
        formats = (node for node in file.nodes(ast.BinOp) if isinstance(node.op, ast.Mod))
        uses += [(file, node.right, file.code(node.left)) for node in formats]
    for file, given, reader in uses:
        own = Settings(flow, flow.definitions(file, given)).own
        for entry in [e for e in old if e in own and (not reader or str(e.key) in reader)][:1]:
            message = f"this dict is RLlib's config too, and no longer has `{entry.key}`"
            draft.report(file, given, codes.OLD_CONFIG, message)


def _is_being_explored(launches: Launches, file: PythonFile, whole: ast.expr) -> bool:
    """Population-based training hands a trial's config to this function."""
    given = (word for word in file.nodes(ast.keyword) if word.arg == "custom_explore_fn")
    functions = {f.node for word in given for f in launches.flow.definitions(file, word.value)}
    if file.scope(whole) not in functions:
        return False
    return any(isinstance(value.node, ast.arg) for value in launches.flow.definitions(file, whole))


def _is_entry(file: PythonFile, node: ast.AST) -> bool:
    if isinstance(getattr(node, "ctx", None), ast.Store):
        return isinstance(file.parent[node], ast.Assign)
    return last_name(node) == "setdefault"


def is_live(launches: Launches, file: PythonFile, whole: ast.expr) -> bool:
    if isinstance(whole, ast.Subscript) and text_of(whole.slice) == "config":
        return Kinds(launches).is_result(file, whole.value)
    whole = whole.value if isinstance(whole, ast.Subscript) else whole
    trainers = {launch.node for launch in launches.all if launch.can_run}
    for value in launches.flow.definitions(file, whole):
        if last_name(value.node) in ("get_best_config", "best_config"):
            return True
        if isinstance(value.node, ast.Attribute) and value.node.attr == "config":
            if is_trial(launches.flow, value.file, value.node.value):
                return True
            for owner in launches.flow.definitions(value.file, value.node.value):
                if owner.node in trainers or last_name(owner.node) == "get_policy":
                    return True
    return False


def is_trial(flow: ValueFlow, file: PythonFile, node: ast.expr) -> bool:
    """One of Tune's, by where it comes from."""
    for value in flow.definitions(file, node):
        listed = value.node.value if isinstance(value.node, ast.Subscript) else value.node
        if any(last_name(one.node) in _GIVE_TRIALS for one in flow.definitions(value.file, listed)):
            return True
    return False


def follow(draft: Draft, read: Read, moved: Collection[str], may_be_old: bool) -> None:
    """`moved` holds the keys whose entries went into another dict.

    A dict that takes entries from where the source does not show `may_be_old` when it is read.
    """
    file, row = read.file, fate(read.path, draft.request.to_ray)
    if not isinstance(row, Renamed) or not row.paths:
        if read.is_live:
            draft.report(file, read.key, codes.OLD_CONFIG, f"no config has `{read.path}` today")
        return
    keys = row.paths[0].split(".")[read.path.count(".") :]
    if len(keys) > 1 and not read.is_live and read.path not in moved:
        return
    whole = (looked_up(read.node) or [None])[0]
    if may_be_old and len(keys) == 1 and isinstance(whole, (ast.Name, ast.Attribute)):
        old = file.code(read.key)
        new = old.replace(str(text_of(read.key)), keys[0])
        either = f"{old} if {old} in {file.code(whole)} else {new}"
        draft.replace(
            file, read.key, f"({either})" if isinstance(read.node, ast.Compare) else either
        )
    elif isinstance(read.node, ast.Attribute):
        end = file.range(read.node)[1]
        draft.replace(file, (end - len(read.node.attr), end), ".".join(keys))
    elif len(keys) == 1 or isinstance(read.node, ast.Subscript):
        quote = file.code(read.key)[-1]
        draft.replace(file, read.key, "][".join(f"{quote}{key}{quote}" for key in keys))
    else:
        draft.report(file, read.key, codes.OLD_CONFIG, f"`{read.path}` is now `{row.paths[0]}`")

"""Follows a renamed key to where the project reads it back."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from rnn_migrate.analysis.project_view import Definition
from rnn_migrate.analysis.source_text import PythonFile, last_name
from rnn_migrate.analysis.values.dicts import spread
from rnn_migrate.analysis.values.flow import ValueFlow
from rnn_migrate.analysis.values.syntax import Function, looked_up, parameters, text_of
from rnn_migrate.knowledge.config_keys import Renamed, changed_keys, fate
from rnn_migrate.knowledge.releases import RayVersion
from rnn_migrate.rules import codes
from rnn_migrate.rules.project.configs.launches import Launches, is_ours, launches_in
from rnn_migrate.rules.project.configs.settings import Settings
from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.rules.project.trainers.kinds import Kinds

_GIVE_TRIALS = ("get_best_trial", "best_trial", "trials", "run_experiments")
_TRIAL_NAMERS = ("trial_name_creator", "trial_dirname_creator")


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
            if _is_being_sampled(file, whole):
                yield Read(file, node, key, paths[str(name)], False)
            elif _is_being_explored(launches, file, whole):
                yield Read(file, node, key, paths[str(name)], True)
            elif not _is_entry(file, node):
                if name == "vf_share_layers" and text_of(getattr(whole, "slice", None)) == "model":
                    continue
                if any(value.node in dicts for value in launches.flow.definitions(file, whole)):
                    yield Read(file, node, key, paths[str(name)], False)
                elif is_live(launches, file, whole):
                    yield Read(file, node, key, paths[str(name)], True)
        for node in file.nodes(ast.Attribute):
            if node.attr in paths and _is_being_sampled(file, node.value):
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


def lookups_of(launches: Launches, keys: Collection[str]) -> Iterator[Lookup]:
    """Of these keys, in anything."""
    for file in map(launches.view.python, launches.writers):
        for node in (*file.nodes(ast.Subscript), *file.nodes(ast.Call), *file.nodes(ast.Compare)):
            whole, key = looked_up(node) or (None, None)
            is_read = not isinstance(getattr(node, "ctx", None), ast.Store)
            if whole and key and is_read and text_of(key) in keys:
                made = frozenset(value.node for value in launches.flow.definitions(file, whole))
                yield Lookup(file, node, whole, key, made)


def list_other_readers(draft: Draft, launches: Launches, config: Settings) -> None:
    """Of a config that has today's keys, by the old ones: through a variable, as a format's or a
    function's arguments, or as `env_config`."""
    flow, now = launches.flow, {entry.key for entry in config.own}
    rows = ((key, fate(key, draft.request.to_ray)) for key in changed_keys(draft.request.to_ray))
    lost = {
        key: row.paths[0]
        for key, row in rows
        if isinstance(row, Renamed) and row.paths and row.paths[0] in now and key not in now
    }
    if not lost:
        return
    anywhere, uses = draft.shared(_uses_of_old_keys)
    as_env_config = [(entry.file, entry.value, anywhere) for entry in config.entries("env_config")]
    for file, dictionary, words in (*as_env_config, *uses):
        for key in (key for key in lost if key in words):
            if set(config.entries(lost[key])) & set(
                Settings(flow, flow.values(file, dictionary)).own
            ):
                message = f"this dict is RLlib's config too, so its `{key}` is now `{lost[key]}`"
                draft.report(file, dictionary, codes.OLD_CONFIG, message)


def _uses_of_old_keys(draft: Draft) -> tuple[set[str], list[tuple[PythonFile, ast.expr, set[str]]]]:
    """The renamed keys that the project has anywhere, and those that each reader of a dict has."""
    target, launches = draft.request.to_ray, launches_in(draft)
    keys = {key for key in changed_keys(target) if isinstance(fate(key, target), Renamed)}

    def held(text: str) -> set[str]:
        return keys.intersection(re.findall(r"\w+", text))

    paths = (path for path in draft.python_paths() if not is_ours(draft.text(path)))
    by_path = {path: held(" ".join(set(draft.text(path).split()))) for path in paths}
    files = (draft.python(p) for p, found in by_path.items() if found and p in launches.writers)
    readers = (use for file in files for use in _readers(launches.flow, file))
    uses = [(file, node, found) for file, node, text in readers if (found := held(text))]
    return set().union(*by_path.values()), uses


def _readers(flow: ValueFlow, file: PythonFile) -> Iterator[tuple[PythonFile, ast.expr, str]]:
    """Each dict that is read by other means than a written key, with the text that has the keys."""
    for call in file.nodes(ast.Call):
        for given in spread(call):
            callees = (callee.node for callee in flow.definitions(file, call.func))
            named = (p.arg for c in callees if isinstance(c, Function) for p in parameters(c))
            yield file, given, " ".join([file.code(call.func), *named])
    for node in file.nodes(ast.BinOp):
        if isinstance(node.op, ast.Mod):
            yield file, node.right, file.code(node.left)
    for lookup in (*file.nodes(ast.Subscript), *file.nodes(ast.Call)):
        whole, key = looked_up(lookup) or (None, None)
        is_read = not isinstance(getattr(lookup, "ctx", None), ast.Store)
        if whole and isinstance(key, ast.Name) and is_read:
            keys = (text_of(value.node) or "" for value in flow.definitions(file, key))
            yield file, whole, " ".join(keys)


def _is_being_sampled(file: PythonFile, whole: ast.expr) -> bool:
    """The `spec.config` of a function that `sample_from` gets."""
    is_config = "config" in (getattr(whole, "attr", ""), text_of(getattr(whole, "slice", None)))
    return is_config and any(last_name(above) == "sample_from" for above in file.ancestors(whole))


def _is_being_explored(launches: Launches, file: PythonFile, whole: ast.expr) -> bool:
    """Population-based training hands a trial's config to this function."""
    if file.scope(whole) not in _given_as(launches.flow, file, "custom_explore_fn"):
        return False
    return any(isinstance(value.node, ast.arg) for value in launches.flow.definitions(file, whole))


def _given_as(flow: ValueFlow, file: PythonFile, *keywords: str) -> set[ast.AST]:
    """What the file passes under one of the keywords, in any call."""
    given = (word for word in file.nodes(ast.keyword) if word.arg in keywords)
    return {value.node for word in given for value in flow.definitions(file, word.value)}


def _is_entry(file: PythonFile, node: ast.AST) -> bool:
    if isinstance(getattr(node, "ctx", None), ast.Store):
        return isinstance(file.parent[node], ast.Assign)
    return last_name(node) == "setdefault"


def is_live(launches: Launches, file: PythonFile, whole: ast.expr) -> bool:
    if isinstance(whole, ast.Subscript) and text_of(whole.slice) == "config":
        return Kinds(launches).is_result(file, whole.value)
    whole = whole.value if isinstance(whole, ast.Subscript) else whole
    for value in launches.flow.definitions(file, whole):
        if last_name(value.node) in ("get_best_config", "best_config"):
            return True
        if isinstance(value.node, ast.Attribute) and value.node.attr == "config":
            if is_trial(launches.flow, value.file, value.node.value):
                return True
    return is_running(launches, file, whole)


def is_running(launches: Launches, file: PythonFile, whole: ast.expr) -> bool:
    """Whether it is the config of an algorithm or a policy, which has no "multiagent" section."""
    for value in launches.flow.definitions(file, whole):
        if isinstance(value.node, ast.Attribute) and value.node.attr == "config":
            owners = launches.flow.definitions(value.file, value.node.value)
            is_policy = any(last_name(owner.node) == "get_policy" for owner in owners)
            if is_policy or Kinds(launches).is_trainer(value.file, value.node.value):
                return True
    return False


def is_trial(flow: ValueFlow, file: PythonFile, node: ast.expr) -> bool:
    """One of Tune's, by where it comes from."""
    for value in flow.definitions(file, node):
        if isinstance(value.node, ast.arg) and _names_trials(flow, value):
            return True
        listed = value.node.value if isinstance(value.node, ast.Subscript) else value.node
        if any(last_name(one.node) in _GIVE_TRIALS for one in flow.definitions(value.file, listed)):
            return True
    return False


def _names_trials(flow: ValueFlow, parameter: Definition) -> bool:
    file = parameter.file
    functions = _given_as(flow, file, *_TRIAL_NAMERS)
    is_named_so = getattr(parameter.node, "arg", "") == "trial"
    return is_named_so or file.parent[file.parent[parameter.node]] in functions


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
    if may_be_old and len(keys) == 1 and whole and "(" not in file.code(whole):
        old = file.code(read.key)
        new = old.replace(str(text_of(read.key)), keys[0])
        either = f"{old} if {old} in {file.code(whole)} else {new}"
        draft.replace(
            file, read.key, f"({either})" if isinstance(read.node, ast.Compare) else either
        )
    elif isinstance(read.node, ast.Attribute):
        draft.rename(file, read.node, ".".join(keys))
    elif len(keys) == 1 or isinstance(read.node, ast.Subscript):
        quote = file.code(read.key)[-1]
        draft.replace(file, read.key, "][".join(f"{quote}{key}{quote}" for key in keys))
    else:
        draft.report(file, read.key, codes.OLD_CONFIG, f"`{read.path}` is now `{row.paths[0]}`")

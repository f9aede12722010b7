"""The code that a config holds: the policy mapping, policy classes and callbacks."""

from __future__ import annotations

import ast

from rnn_migrate.analysis.project_view import Definition
from rnn_migrate.analysis.source_text import last_name
from rnn_migrate.analysis.values.dicts import Entry
from rnn_migrate.analysis.values.syntax import Function, parameters
from rnn_migrate.rules.project.configs.settings import Settings
from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.rules.project.supplying import supplied


def widen_mapping(draft: Draft, settings: Settings) -> None:
    """Today's RLlib calls it with `(agent_id, episode, worker=worker)`."""
    for entry in settings.entries("multiagent.policy_mapping_fn"):
        values = settings.flow.values(entry.file, entry.value)
        if all(isinstance(getattr(value, "node", None), ast.Constant) for value in values):
            continue
        functions = [value for value in values if isinstance(value, Definition)]
        if len(functions) == len(values) and all(_can_widen(draft, f) for f in functions):
            for function in functions:
                _widen(draft, function)
        elif entry.file.path.suffix in (".py", ".ipynb"):
            # As a default it is made once, and keeps any state that it has.
            before, after = "lambda agent_id, *args, mapping=", ", **kwargs: mapping(agent_id)"
            draft.wrap_once(entry.file, entry.value, before, after)


def _own_parameters(function: Definition) -> list[ast.arg]:
    assert isinstance(function.node, Function)
    listed = parameters(function.node)
    return listed[1:] if listed and listed[0].arg in ("self", "cls") else listed


def _can_widen(draft: Draft, function: Definition) -> bool:
    if not isinstance(function.node, Function) or function.file.path not in draft.scope:
        return False
    names, signature = [p.arg for p in _own_parameters(function)], function.node.args
    if len(names) != 1:
        return names[1:2] == ["episode"] or bool(signature.vararg)
    used = {name.id for name in ast.walk(function.node) if isinstance(name, ast.Name)}
    return not signature.defaults and not signature.kwonlyargs and "episode" not in used


def _widen(draft: Draft, function: Definition) -> None:
    assert isinstance(function.node, Function)
    listed, signature = _own_parameters(function), function.node.args
    added = ", episode=None" * (len(listed) == 1 and not signature.vararg)
    if not signature.kwarg and not signature.vararg and len(listed) < 3:
        added += ", **kwargs"
    if added:
        last = [listed[-1], *signature.defaults][-1]
        end = function.file.range(last)[1]
        draft.wrap_once(function.file, (end, end), added, "")


def adapt_callbacks(draft: Draft, settings: Settings) -> None:
    for entry in settings.entries("callbacks"):
        if _holds_dict(settings, entry) and entry.file.path.suffix in (".py", ".ipynb"):
            adapter = supplied(draft, entry.file, "trainer_compat", "InfoCallbacks")
            draft.wrap_once(entry.file, entry.value, f"{adapter}(", ")")


def _holds_dict(settings: Settings, entry: Entry) -> bool:
    values = settings.flow.definitions(entry.file, entry.value)
    is_dict = any(settings.flow.dicts.sources(value) is not None for value in values)
    return is_dict and last_name(entry.value) != "InfoCallbacks"

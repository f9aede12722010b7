"""A class's view requirements: the other steps of an episode that it asks for."""

from __future__ import annotations

import ast

from rnn_migrate.analysis.source_text import PythonFile
from rnn_migrate.rules.torch import codes
from rnn_migrate.rules.torch.family import Family, Unconvertible

_SHIFTED = {"prev_actions": "actions", "prev_rewards": "rewards"}
_SOURCES = ("obs", "actions", "rewards")
_PARAMETERS = ("data_col", "space", "shift")
_SWITCHES = ("used_for_compute_actions", "used_for_training")


class Views:
    """Those of the last action and reward go, unless there are others for `AddViews` to read."""

    def __init__(self, family: Family) -> None:
        self.family, self.keys = family, set[str]()
        self.removed: list[tuple[PythonFile, ast.stmt]] = []
        self.is_read = self.has_others = self.reads_outcomes = False
        own = family.uses("view_requirements")
        for file, use in own:
            self._follow(file, use)
        if self.has_others:
            self.removed = []
        for file, use in family.reached(ast.Attribute):
            is_theirs = file.enclosing(use, ast.ClassDef) in [c.node for c in family.classes.all]
            if use.attr == "view_requirements" and (file, use) not in own:
                if not (is_theirs and file.code(use.value) == "self"):
                    raise _unclear(file, use, "it uses the view requirements of another model")

    def _follow(self, file: PythonFile, use: ast.Attribute) -> None:
        above, statement = file.parent[use], file.statement(use)
        value = getattr(statement, "value", None)
        entries: list[tuple[ast.expr | None, ast.AST | None]]
        if isinstance(above, ast.Subscript) and getattr(statement, "targets", ()) == [above]:
            entries = [(above.slice, value)]
        elif isinstance(above, ast.Subscript) and self._reads_observations(file, above):
            self.is_read = True
            return
        elif getattr(above, "attr", "") == "update" and (given := _updates(value, above)):
            entries = given
        else:
            raise _unclear(file, use, "what this does with the view requirements cannot be told")
        self.removed.append((file, statement))
        for key, view in entries:
            self._add(file, use, self.family.column(file, key) if key else "", view)

    def _reads_observations(self, file: PythonFile, entry: ast.Subscript) -> bool:
        field = file.parent[entry]
        is_read = isinstance(field, ast.Attribute) and isinstance(field.ctx, ast.Load)
        return is_read and self.family.column(file, entry.slice) == "obs"

    def _add(self, file: PythonFile, use: ast.AST, key: str, view: ast.AST | None) -> None:
        if not key or key in _SOURCES or not isinstance(view, ast.Call):
            raise _unclear(file, use, "this view requirement has no name of its own")
        given = dict(zip(_PARAMETERS, view.args, strict=False))
        given |= {str(keyword.arg): keyword.value for keyword in view.keywords}
        source = self.family.column(file, given["data_col"]) if "data_col" in given else key
        is_view = self.family.view.name(file, view.func).endswith(".ViewRequirement")
        if not is_view or source not in _SOURCES or given.keys() - {*_PARAMETERS, *_SWITCHES}:
            raise _unclear(file, use, "only views of observations, actions and rewards are kept")
        is_last_step = source == _SHIFTED.get(key) and ast.unparse(given.get("shift", view)) == "-1"
        self.has_others |= not is_last_step or not given.keys().isdisjoint(_SWITCHES)
        self.reads_outcomes |= source != "obs"
        self.keys.add(key)


def _updates(call: ast.AST | None, method: ast.AST) -> list[tuple[ast.expr | None, ast.AST | None]]:
    """Each key and view. A key is None where only a run knows it."""
    if not isinstance(call, ast.Call) or call.func is not method:
        return []
    entries: list[tuple[ast.expr | None, ast.AST | None]] = []
    for given in call.args:
        if not isinstance(given, ast.Dict):
            return []
        entries += zip(given.keys, given.values, strict=True)
    return entries + [(ast.Constant(k.arg) if k.arg else None, k.value) for k in call.keywords]


def _unclear(file: PythonFile, node: ast.AST, message: str) -> Unconvertible:
    return Unconvertible(file, node, codes.UNSUPPLIED_INPUT, message)

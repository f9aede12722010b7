"""The definitions that migrated models get: those of rules/emitted, and generated ones."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Collection, Iterable, Mapping
from importlib import resources

from rnn_migrate.emitting.definitions import Helper, definitions, needed_for
from rnn_migrate.emitting.folding import Known, settled
from rnn_migrate.emitting.trimming import Given, given_in, overridden, with_methods, with_options


class Supply:
    """What one run can draw on, for code that names `members` and whose calls give `given`."""

    def __init__(
        self, generated: Mapping[str, Helper], members: Collection[str], given: Given, known: Known
    ) -> None:
        self.helpers, self.members, self.given = {**library(), **generated}, set(members), given
        self.known = known

    def needed_for(self, names: Iterable[str]) -> dict[str, Helper]:
        return needed_for(names, self.helpers, self._fitted)

    def _fitted(self, name: str, users: Mapping[str, Helper]) -> Helper:
        helper = settled(self.helpers[name], self.known)
        if self._is_plain_class(name):
            named = (members_in(user.source) for user in users.values())
            hidden = () if name in self.given else overridden(name, users.values())
            return with_methods(helper, self.members.union(*named), hidden)
        if isinstance(helper.node, ast.FunctionDef) and helper.node.args.defaults:
            among = given_in(user.node for user in users.values() if name in user.names)
            return with_options(helper, {*self.given.get(name, ()), *among.get(name, ())})
        return helper

    def _is_plain_class(self, name: str) -> bool:
        """No library calls the methods of a class that has no base but our own."""
        node = self.helpers[name].node if name in self.helpers else None
        return isinstance(node, ast.ClassDef) and all(
            self._is_plain_class(ast.unparse(base)) for base in node.bases
        )


def members_in(text: str) -> set[str]:
    """After a dot, or in quotes as for `getattr`."""
    return set(re.findall(r"""[."']\s*(\w+)""", text))


@functools.cache
def library() -> dict[str, Helper]:
    folder = resources.files("rnn_migrate.rules") / "emitted"
    files = (file for file in sorted(folder.iterdir(), key=str) if file.name.endswith(".py"))
    return {name: helper for file in files for name, helper in definitions(file.read_text("utf-8"))}

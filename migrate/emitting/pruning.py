"""Cuts a whole module of helpers down to what one project can reach."""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from rnn_migrate.emitting.definitions import Helper, definitions, needed_for
from rnn_migrate.emitting.folding import GONE, Change, Known, changed, settled, switches
from rnn_migrate.emitting.library import import_text
from rnn_migrate.parsing import parse_module


def pruned(text: str, known: Known, imported: Collection[str]) -> str:
    """With what is `known` worked out, and without what that leaves unreached.

    `imported` has the names that other files take from the module.
    """
    whole = dict(definitions(text))
    cut = _each_settled(whole, known)
    empty = {name: GONE for name, helper in cut.items() if _is_emptied(whole[name], helper)}
    cut = _each_settled(cut, {**empty, **_flags(cut.values())})
    inner = {name for helper in whole.values() for name in helper.names}
    kept = needed_for((name for name in whole if name in imported or name not in inner), cut)
    if kept == whole:
        return text
    return module_of(text, kept.values())


def module_of(text: str, kept: Collection[Helper]) -> str:
    """The module with only these definitions, and the imports that they read."""
    read = {name for helper in kept for name in helper.names}
    return "\n\n".join([_head(text, read), *(helper.source for helper in kept)])


def is_cut_from(part: str, whole: str) -> bool:
    """Whether pruning could have made the one of the other, however it was formatted since."""
    short, full = (re.findall(r"\w+", ast.unparse(parse_module(text))) for text in (part, whole))
    rest = iter(full)
    return len(short) < len(full) and all(word in rest for word in short if word != "pass")


def _each_settled(helpers: Mapping[str, Helper], known: Known) -> dict[str, Helper]:
    return {name: settled(helper, known) for name, helper in helpers.items()}


def _is_emptied(whole: Helper, cut: Helper) -> bool:
    """Of a mixin that has lost all its methods."""
    has_methods = ["    def " in helper.source for helper in (whole, cut)]
    return has_methods == [True, False] and not getattr(cut.node, "bases", True)


def _flags(helpers: Iterable[Helper]) -> dict[str, str]:
    """The switches of mixins that every class which takes the mixin sets alike."""
    classes = [helper.node for helper in helpers if isinstance(helper.node, ast.ClassDef)]
    own = {cls.name: dict(switches(cls.body)) for cls in classes}
    bases = {cls.name: [*map(ast.unparse, cls.bases)] for cls in classes}

    def inherited(name: str) -> dict[str, bool]:
        above = (inherited(base) for base in reversed(bases[name]) if base in own)
        return {flag: value for level in (*above, own[name]) for flag, value in level.items()}

    def is_whole(name: str) -> bool:
        """A mixin stands on no class of a library."""
        return any(base not in own or is_whole(base) for base in bases[name])

    values: dict[str, set[bool]] = defaultdict(set)
    for name in filter(is_whole, own):
        for flag, value in inherited(name).items():
            values[flag].add(value)
    return {f"self.{flag}": str(*each) for flag, each in values.items() if len(each) == 1}


def _head(text: str, read: Collection[str]) -> str:
    """The docstring, and the imports that are still read."""
    tree = parse_module(text)
    lines = [line for line in tree.body if isinstance(line, ast.Import | ast.ImportFrom)]
    changes: list[Change] = []
    for line in lines:
        names = [alias for alias in line.names if (alias.asname or alias.name) in read]
        if names != line.names:
            source = "." * getattr(line, "level", 0) + getattr(line, "module", "")
            changes.append((line, import_text(source, names) if names else ""))
    head = "".join(text.splitlines(keepends=True)[: (lines or tree.body[:1])[-1].end_lineno])
    return re.sub(r"\n{3,}", "\n\n", changed(head, changes)).rstrip() + "\n"

"""Cuts a whole module of helpers down to what one project can reach."""

from __future__ import annotations

import ast
import functools
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Set
from dataclasses import replace

from rnn_migrate.emitting.definitions import Helper, definitions, needed_for
from rnn_migrate.emitting.folding import Change, changed, folded
from rnn_migrate.emitting.library import import_text
from rnn_migrate.emitting.wrapping import wrapped
from rnn_migrate.parsing import parse_module

# By an expression as `ast.unparse` spells it, the code for its place. GONE is for the name of a
# mixin, of a method ("Class.method") or of a table's row ("TABLE.key").
Known = Mapping[str, str]
GONE = ""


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
    read = {name for helper in kept.values() for name in helper.names}
    return "\n\n".join([_head(text, read), *(helper.source for helper in kept.values())])


def is_cut_from(part: str, whole: str) -> bool:
    """Whether pruning could have made the one of the other, however it was formatted since."""
    short, full = (re.findall(r"\w+", ast.unparse(parse_module(text))) for text in (part, whole))
    rest = iter(full)
    return len(short) < len(full) and all(word in rest for word in short if word != "pass")


def settled(helper: Helper, known: Known) -> Helper:
    words = {"self", *re.findall(r"\w+", helper.source)}
    own = (item for item in known.items() if words.issuperset(re.findall(r"\w+", item[0])))
    return replace(helper, source=_settled(helper.source, tuple(own)))


def _each_settled(helpers: Mapping[str, Helper], known: Known) -> dict[str, Helper]:
    return {name: settled(helper, known) for name, helper in helpers.items()}


@functools.lru_cache(maxsize=512)
def _settled(original: str, known: tuple[tuple[str, str], ...]) -> str:
    if not known:
        return original
    top = parse_module(original).body[0]
    is_class = isinstance(top, ast.ClassDef)
    padded = original + "    pass\n" * is_class  # in case it loses every member
    source = changed(padded, _substitutions(top, dict(known)))
    source = _without_bases(source, {key for key, code in known if code == GONE})
    if source == padded:
        return original
    source = folded(source)
    while idle := next(_idle_statements(source), None):
        source = changed(source, [(idle, "")])
    source = re.sub(r"(?m)^(class .*:|\):)\n\n", r"\1\n", re.sub(r"\n{3,}", "\n\n", source))
    if is_class and not source.endswith(":\n    pass\n"):
        source = source.removesuffix("    pass\n")
    return source.rstrip() + "\n"


def _substitutions(node: ast.AST, known: Known) -> Iterator[Change]:
    match node:
        case ast.ClassDef(name, body=members):
            for member in members:
                is_flag = any(f"self.{flag}" in known for flag, _ in _switches([member]))
                if is_flag or f"{name}.{getattr(member, 'name', '')}" in known:
                    yield member, ""
                else:
                    yield from _substitutions(member, known)
        case ast.Assign([ast.Name(table)], ast.Dict(keys)) if not node.col_offset:
            rows = (key for key in keys if isinstance(key, ast.Constant))
            yield from ((key, "") for key in rows if f"{table}.{key.value!s}" in known)
        case ast.expr() if code := known.get(ast.unparse(node)):
            yield node, code
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _substitutions(child, known)


def _without_bases(source: str, gone: Set[str]) -> str:
    def head(found: re.Match[str]) -> str:
        bases = re.findall(r"[\w.]+", found[2])
        kept = ", ".join(base for base in bases if base not in gone)
        text = f"class {found[1]}({kept}):" if kept else f"class {found[1]}:"
        return found[0] if gone.isdisjoint(bases) else wrapped(text)

    return re.sub(r"(?m)^class (\w+)\(([^()]*)\):", head, source)


def _idle_statements(source: str) -> Iterator[ast.stmt]:
    """The variables, returns and methods that folding has left with nothing to do."""
    for function in ast.walk(parse_module(source)):
        if isinstance(function, ast.FunctionDef):
            if [*map(ast.unparse, function.body)] == [f"super().{function.name}()"]:
                yield function
            names = [node.id for node in ast.walk(function) if isinstance(node, ast.Name)]
            for line in function.body:
                target = line.targets[0] if isinstance(line, ast.Assign) else None
                is_unread = isinstance(target, ast.Name) and names.count(target.id) == 1
                yield from [line] * (is_unread or ast.unparse(line) == "return")


def _is_emptied(whole: Helper, cut: Helper) -> bool:
    """Of a mixin that has lost all its methods."""
    has_methods = ["    def " in helper.source for helper in (whole, cut)]
    return has_methods == [True, False] and not getattr(cut.node, "bases", True)


def _flags(helpers: Iterable[Helper]) -> dict[str, str]:
    """The switches of mixins that every class which takes the mixin sets alike."""
    classes = [helper.node for helper in helpers if isinstance(helper.node, ast.ClassDef)]
    own = {cls.name: dict(_switches(cls.body)) for cls in classes}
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


def _switches(members: Iterable[ast.stmt]) -> Iterator[tuple[str, bool]]:
    for line in members:
        match line:
            case ast.Assign([ast.Name(name)], ast.Constant(bool(value))):
                yield name, value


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

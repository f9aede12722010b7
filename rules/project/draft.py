"""The project as it will be: what a fixer reads, edits and reports on."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from rnn_migrate.analysis.inventory import Outcome
from rnn_migrate.analysis.project_origin import ProjectOrigin
from rnn_migrate.analysis.project_view import ProjectView
from rnn_migrate.analysis.request import Request
from rnn_migrate.analysis.source_text import Place, PythonFile, Range, SourceText
from rnn_migrate.analysis.workspace import Workspace
from rnn_migrate.diagnostics import Code, Diagnostic
from rnn_migrate.emitting.library import import_text
from rnn_migrate.rules.project import import_block
from rnn_migrate.rules.project.splicing import (
    Splice,
    indented,
    removal,
    shifted,
    spliced,
    spread_out,
    stands_alone,
    with_comments_above,
    with_parentheses,
)

T = TypeVar("T")


@dataclass
class _Remark:
    offset: int
    code: Code
    message: str
    model: str | None


class Draft(ProjectView):
    """Edits wait for `commit`, which follows each fixer. Until then nodes and text stay valid."""

    def __init__(
        self,
        workspace: Workspace,
        changes: Mapping[Path, str],
        request: Request,
        origin: ProjectOrigin,
        scope: Sequence[Path],
        frozen: Collection[Path],
    ) -> None:
        super().__init__(workspace, changes)
        self.request, self.origin = request, origin
        self.scope = dict.fromkeys(path for path in scope if path not in frozen)
        self.frozen = frozen  # the files of declined classes, which no edit reaches
        self.outcomes: list[Outcome] = []
        self.diagnostics: list[Diagnostic] = []  # of the model rewrite
        self.edited: set[Path] = set()
        self._created = {path.stem for path in changes if not self.existed(path)}
        self._named_python = set(request.files)
        self._shared: dict[Callable[[Draft], Any], Any] = {}
        self._remarks: dict[Path, list[_Remark]] = defaultdict(list)
        self._splices: dict[Path, list[Splice]] = defaultdict(list)
        self._removed: dict[PythonFile, list[ast.stmt]] = defaultdict(list)
        self._wanted: dict[Path, dict[str, str]] = defaultdict(dict)  # dotted, by local name
        self._dropped: dict[Path, set[str]] = defaultdict(set)

    @property
    def original(self) -> ProjectView:
        """The project before the run. Its nodes too are valid only until the next `commit`."""
        return ProjectView(self.workspace)

    def existed(self, path: Path) -> bool:
        return self.workspace.is_file(path)

    def python_files(self, *words: str) -> Iterator[PythonFile]:
        """Those of the run that hold one of the words, which spares parsing the others."""
        return map(self.python, self.python_paths(*words))

    def python_paths(self, *words: str) -> Iterator[Path]:
        for path, text in self.shared(_python_texts):
            if not words or any(map(text.__contains__, words)):
                yield path

    def shared(self, find: Callable[[Draft], T]) -> T:
        """What `find` gives for the draft, found once for as long as no file changes."""
        if find not in self._shared:
            self._shared[find] = find(self)
        return self._shared[find]

    def other_files(self, *suffixes: str) -> Iterator[SourceText]:
        paths = (path for path in self.scope if not self.is_python(path))
        return (self.source(p) for p in list(paths) if not suffixes or p.suffix in suffixes)

    def is_python(self, path: Path) -> bool:
        return path in self._named_python or path.suffix in (".py", ".ipynb")

    def replace(self, file: SourceText, place: Place, text: str) -> None:
        """Edits must not overlap: to change a node that holds other edits, use `wrap`."""
        self._splice(file, file.range(place), text)

    def rename(self, file: PythonFile, node: ast.Attribute | ast.keyword, name: str) -> None:
        start, end = file.range(node)
        if isinstance(node, ast.keyword):
            return self.replace(file, (start, start + len(node.arg or "")), name)
        self.replace(file, (end - len(node.attr), end), name)

    def wrap(self, file: SourceText, place: Place, before: str, after: str) -> None:
        start, end = _wrapped(file, place, before, after)
        self._splice(file, (start, start), before, rank=len(file.text) - (end - start))
        self._splice(file, (end, end), after, rank=end - start - len(file.text))

    def wrap_once(self, file: SourceText, place: Place, before: str, after: str) -> None:
        """For a place that several paths through the project may lead to."""
        start = _wrapped(file, place, before, after)[0]
        if not any((s.start, s.text) == (start, before) for s in self._splices[file.path]):
            self.wrap(file, place, before, after)

    def insert_before(self, file: PythonFile, statement: ast.stmt, code: str) -> None:
        """And before the comments that lead up to it."""
        if not stands_alone(file, statement):
            indent = self._spread_out(file, statement)
            return self.wrap(file, statement, indented(file, code, indent).lstrip() + indent, "")
        start = with_comments_above(file, statement)
        self.replace(file, (start, start), indented(file, code, file.indent(statement)))

    def insert_after(self, file: PythonFile, statement: ast.stmt, code: str) -> None:
        if not stands_alone(file, statement):
            lines = indented(file, code, self._spread_out(file, statement))
            return self.wrap(file, statement, "", f"\n{lines.rstrip()}")
        end = file.lines(statement)[1]
        text = "\n" * (file.text[end - 1] != "\n") + indented(file, code, file.indent(statement))
        self._splice(file, (end, end), text, rank=-statement.col_offset - 1)

    def remove(self, file: PythonFile, statement: ast.stmt) -> None:
        self._removed[file] += [statement] * (statement not in self._removed[file])

    def write(self, path: Path, text: str) -> None:
        """Gives a file, which may be new, its whole text at once."""
        if path not in self.frozen:
            self._created.update([] if self.exists(path) else [path.stem])
            self._change(path, text)
            self.include(path)

    def include(self, path: Path) -> None:
        if path not in self.scope:
            self.scope = {**self.scope, path: None}  # A fixer may be going through the old one.
            self._shared.clear()

    def freeze(self, paths: Collection[Path]) -> None:
        self.frozen = {*self.frozen, *paths}
        self._shared.clear()
        self.scope = dict.fromkeys(path for path in self.scope if path not in paths)

    def imported(self, file: PythonFile, name: str, alias: str | None = None) -> str:
        """How the file spells a dotted name, which is imported if need be.

        An import whose last use is edited away goes by itself.
        """
        for (scope, local), bindings in file.bindings.items():
            if scope is file.tree and local != "*" and name not in self._dropped[file.path]:
                if all(binding.imported == name for binding in bindings):
                    return local
        wanted = self._wanted[file.path]
        spellings = (local for local, dotted in wanted.items() if dotted == name)
        local = next(spellings, None) or self._free_name(file, alias or name.rpartition(".")[2])
        wanted[local] = name
        return local

    def redirect_import(self, file: PythonFile, alias: ast.alias, name: str) -> None:
        """What it binds keeps its spelling, and comes from the dotted name."""
        self.drop_import(file, alias)
        local, old = alias.asname or alias.name, file.imported_by(alias)
        others = {b.imported for b in file.bindings.get((file.tree, local), ())} - {old}
        if others - {name} and file.scope(alias) is not file.tree:
            source, new = _as_import(name, local)
            self.insert_before(file, file.statement(alias), import_text(source, [new]))
        elif name not in others:
            self._wanted[file.path][local] = name

    def drop_import(self, file: PythonFile, alias: ast.alias) -> None:
        """Takes it out, used or not, and frees its name for `imported`."""
        self._dropped[file.path].add(file.imported_by(alias))

    def report(
        self, file: SourceText, place: Place, code: Code, message: str, model: str | None = None
    ) -> None:
        if file.path not in self.frozen:
            self._remarks[file.path].append(_Remark(file.range(place)[0], code, message, model))

    def reported(self) -> Iterator[Diagnostic]:
        """At their places in the new text."""
        for path, remarks in self._remarks.items():
            for remark in remarks:
                line, column = self.source(path).line_and_column(remark.offset)
                yield Diagnostic(path, line, column, remark.code, remark.message, remark.model)

    def commit(self) -> None:
        for file, statements in self._removed.items():
            for statement in statements:
                block = file.block(statement)
                is_emptied = statement is block[0] and all(s in statements for s in block)
                self.replace(file, *removal(file, statement, is_emptied))
        for path in sorted({*self._splices, *self._wanted, *self._dropped} - {*self.frozen}):
            read_before = self.python(path).read_names if self.is_python(path) else None
            self._apply(self.source(path), self._splices[path])
            if read_before is not None:
                self._mend_imports(path, read_before)
        for pending in (self._splices, self._removed, self._wanted, self._dropped):
            pending.clear()

    def _spread_out(self, file: PythonFile, statement: ast.stmt) -> str:
        indent, edits = spread_out(file, statement)
        for at, text in edits:
            self.replace(file, at, text)
        return indent

    def _splice(self, file: SourceText, at: Range, text: str, rank: int = 0) -> None:
        assert file.text is self.text(file.path), f"{file.path} has changed since it was read"
        made = self._splices[file.path]
        if at[0] == at[1] or Splice(*at, 0, text) not in made:
            # Insertions at one place keep the order in which they were asked for.
            made.append(Splice(*at, rank * 10_000 + len(made) if at[0] == at[1] else 0, text))

    def _apply(self, file: SourceText, splices: Iterable[Splice]) -> None:
        text, made = spliced(file, splices)
        if text != file.text:
            self.retire(file.path)
            self._change(file.path, text)
            for remark in self._remarks.get(file.path, ()):
                remark.offset = shifted(remark.offset, made)

    def _change(self, path: Path, text: str) -> None:
        if text != self.changes.get(path):
            self.changes[path] = text
            self._shared.clear()
        self.edited.add(path)

    def _free_name(self, file: PythonFile, name: str) -> str:
        dropped = self._dropped[file.path]
        taken = set(self._wanted[file.path])
        for (_, local), bindings in file.bindings.items():
            if not all(binding.imported in dropped for binding in bindings):
                taken.add(local)
        while name in taken:
            name += "_"
        return name

    def _mend_imports(self, path: Path, read_before: set[str]) -> None:
        file, dropped = self.python(path), self._dropped[path]
        orphans = set() if path.stem == "__init__" else read_before - file.read_names
        dead = [
            alias
            for alias in file.nodes(ast.alias)
            for name in [alias.asname or alias.name.partition(".")[0]]
            if (dropped and file.imported_by(alias) in dropped)
            or (name in orphans and not self._is_still_needed(file, alias, name))
        ]
        edits = import_block.removals(file, dead)
        self._apply(file, [Splice(*at, 0, text) for at, text in edits])
        for source, alias in (_as_import(n, local) for local, n in self._wanted[path].items()):
            whole = self.source(path)
            top = file if whole is file else import_block.head_of(path, whole.text)
            at, text = import_block.addition(top, source, alias, lambda m: self._is_own(m, path))
            self._apply(whole, [Splice(*at, 0, text)])

    def _is_still_needed(self, file: PythonFile, alias: ast.alias, name: str) -> bool:
        """Importing a package of the project may be what registers its environments."""
        found = self.workspace.locate(file.imported_by(alias), file.path)
        return bool(found and found.stem == "__init__") or self.is_taken(file.path, name)

    def is_taken(self, source: Path, name: str) -> bool:
        """Whether another file imports the name from this one."""
        importers = (path for path, _ in self.workspace.importers(source))
        return any(self._takes(self.python(path), name, source) for path in importers)

    def _takes(self, importer: PythonFile, name: str, source: Path) -> bool:
        for alias in importer.nodes(ast.alias):
            if alias.name == name or (alias.name == "*" and name in importer.reads):
                module = importer.imported_by(alias).rpartition(".")[0]
                if module and self.workspace.locate(module, importer.path) == source:
                    return True
        return False

    def _is_own(self, module: str, importer: Path) -> bool:
        return module.rpartition(".")[2] in self._created or bool(
            self.workspace.locate(module, importer)
        )


def _wrapped(file: SourceText, place: Place, before: str, after: str) -> Range:
    """A call can go inside the node's own parentheses. A neighbour, as `, x`, cannot."""
    is_call = before.endswith("(") and after.endswith(")")
    if isinstance(file, PythonFile) and isinstance(place, ast.expr) and not is_call:
        return with_parentheses(file, place)
    return file.range(place)


def _as_import(name: str, local: str) -> tuple[str, ast.alias]:
    source, dot, last = name.rpartition(".")
    return source + dot * (not source.strip(".")), ast.alias(last, local if local != last else None)


def _python_texts(draft: Draft) -> list[tuple[Path, str]]:
    return [(path, draft.text(path)) for path in draft.scope if draft.is_python(path)]

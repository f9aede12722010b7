"""The requirements in a set-up file of any kind, and how that file spells one."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from rnn_migrate.analysis.source_text import PythonFile, Range, SourceText

_REQUIREMENT = (
    r"(?P<name>[A-Za-z][\w.-]*)(?P<extras>\[[\w, -]*\])?"
    r"(?P<version>[ \t]*[<>=!~][<>=!~\w.*+, ]*[\w*])?"
)
_LINE = rf"(?m)^[ \t]*(?P<dash>- +)?(?P<entry>{_REQUIREMENT})[ \t]*(?:[;#].*|\\)?\r?$"
_QUOTED = rf"""(?P<quote>["'])(?P<entry>{_REQUIREMENT})(?:\s*;.*?)?(?P=quote)"""
_KEYED = (
    r"""(?m)^(?P<entry>["']?(?P<name>[\w.-]+)["']?[ \t]*=[ \t]*"""
    r"""(?:\{[^}\n]*?version\s*=\s*)?["'](?P<version>[^"'\n]*)["'](?:[^}\n#]*\})?)"""
)


@dataclass(frozen=True)
class ListedRequirement:
    written: str
    extras: str
    version: str
    place: Range
    form: str  # "line", "conda", "keyed", or the quote around it

    @property
    def name(self) -> str:
        return re.sub(r"[_.]", "-", self.written.lower())

    def spelled(self, name: str, extras: str, version: str) -> str:
        if self.form != "keyed":
            return name + extras + version
        if extras:
            listed = ", ".join(f'"{extra}"' for extra in re.findall(r"[\w-]+", extras))
            return f'{name} = {{ version = "{version}", extras = [{listed}] }}'
        return f'{name} = "{version or "*"}"'


def entries(file: SourceText) -> list[ListedRequirement]:
    """Those of the lists in which a project says what it needs to run."""
    if isinstance(file, PythonFile):
        lists = (file.range(node) for node in file.nodes(ast.List))
        found = {entry.place: entry for at in lists for entry in _matches(file, at, _QUOTED)}
        return [entry for entry in found.values() if _is_in_requirements(file, entry)]
    if file.path.name in ("pyproject.toml", "Pipfile"):
        arrays = r"""(?m)^dependencies\s*=\s*\[(?:"[^"]*"|'[^']*'|#.*|[^]"'#])*\]"""
        tables = r"(?m)^\[(?:tool\.poetry\.dependencies|packages)\].*(?:\n(?!\[).*)*"
        extras = r"^\[project\.optional-dependencies\].*(?:\n(?!\[).*)*"
        return [*_within(file, f"{arrays}|{extras}", _QUOTED), *_within(file, tables, _KEYED)]
    if file.path.name == "setup.cfg":
        return list(_within(file, r"(?m)^install_requires\s*=.*(?:\n[ \t]+.*)*", _LINE))
    if file.path.suffix in (".yml", ".yaml"):
        found_in = list(_within(file, r"(?m)^dependencies:.*(?:\n(?![A-Za-z]).*)*", _LINE))
        pip = re.search(r"(?m)^([ \t]*)- pip:.*(?:\n\1[ \t]+.*)*", file.text)
        start, end = pip.span() if pip else (0, 0)
        return [e if start <= e.place[0] < end else replace(e, form="conda") for e in found_in]
    return list(_matches(file, (0, len(file.text)), _LINE))


def _within(file: SourceText, section: str, pattern: str) -> Iterator[ListedRequirement]:
    for match in re.finditer(section, file.text):
        yield from _matches(file, match.span(), pattern)


def _matches(file: SourceText, at: Range, pattern: str) -> Iterator[ListedRequirement]:
    for match in re.compile(pattern).finditer(file.text, *at):
        groups = match.groupdict("")
        form = groups.get("quote", "keyed" if pattern is _KEYED else "line")
        yield ListedRequirement(
            match["name"],
            groups.get("extras", ""),
            groups["version"].strip(),
            match.span("entry"),
            form,
        )


def _is_in_requirements(file: PythonFile, entry: ListedRequirement) -> bool:
    """Not a list of keywords or packages that happens to hold "gym"."""
    strings = (n for n in file.nodes(ast.Constant) if file.range(n)[0] == entry.place[0] - 1)
    holders = (above for node in strings for above in file.ancestors(node))
    names = (
        ast.unparse(n.targets[0]) if isinstance(n, ast.Assign) else getattr(n, "arg", None) or ""
        for n in holders
    )
    return any(re.search(r"(?i)req|dep", name) for name in names)

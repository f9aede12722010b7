"""Keeps each changed file passing the ruff checks that it passed, under the project's settings."""

from __future__ import annotations

import difflib
import functools
import json
import os
import re
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from ruff.__main__ import find_ruff_bin

from rnn_migrate.analysis.workspace import Workspace
from rnn_migrate.diagnostics import Diagnostic
from rnn_migrate.rewrite.text.narrowing import narrowed, with_new_statements_from

_PROGRAM = find_ruff_bin()  # Not in a thread: `sysconfig` fills its table without a lock.
_CHECK = ("check", "--no-fix-only", "--output-format=json", "--exit-zero")
_FIX_IMPORTS = ("check", "--select=I001", "--fix-only", "--exit-zero")
_RULES = "E,F,I"
_BATCH = 150  # files, whose names must fit on one command line
_BLACKS_WIDTH = re.compile(rb"\[tool\.black\][^[]*line[-_]length *= *(\d+)")
_MOST_REFORMATTED = 0.1  # of the lines of a file that counts as Black's
_TOO_LONG = re.compile(r"Line too long \(\d+ > (\d+)\)")


@dataclass(frozen=True)
class Style:
    is_formatted: bool
    is_sorted: bool
    is_clean: bool  # of pycodestyle's errors, Pyflakes' and isort's


def in_project_style(
    workspace: Workspace, groups: Sequence[Mapping[Path, str]]
) -> list[dict[Path, str]]:
    """Each group changes together. A new file keeps to whatever all the others kept to."""
    paths = [path for group in groups for path in group if path.suffix == ".py"]
    old = {path: workspace.text(path) for path in paths if workspace.sources.is_file(path)}
    root = workspace.sources.root  # Above the repository, if that is itself a package.
    inner = (f for path in paths[:1] for f in path.parents if f.parent == root)
    root = next((f for f in inner if _is_repository(f, paths)), root)
    ruff = Ruff(_PROGRAM, root, [path for path in paths if path not in old])
    styles = ruff.styles_of(old)
    for group in groups:
        own = [styles[path] for path in group if path in old]
        common = Style(all(s.is_formatted for s in own), True, all(s.is_clean for s in own))
        styles |= {path: common for path in group if path in ruff.unwritten}
    texts = {path: text for group in groups for path, text in group.items()}

    def restyled(path: Path) -> str:
        text = ruff.restyled(path, texts[path], styles[path])
        if path in old and not styles[path].is_formatted and _closes_as_black_does(old[path]):
            return ruff.formatted_where_new(path, text, old[path])
        return text

    with ThreadPoolExecutor() as threads:
        texts |= zip(paths, list(threads.map(restyled, paths)), strict=True)
    return [{path: texts[path] for path in group} for group in groups]


def _is_repository(folder: Path, paths: Sequence[Path]) -> bool:
    is_marked = any((folder / name).exists() for name in ("pyproject.toml", "setup.py", ".git"))
    return is_marked and all(path.is_relative_to(folder) for path in paths)


def _closes_as_black_does(text: str) -> bool:
    """Each parenthesis that ends a line is closed at the start of one."""
    opened = len(re.findall(r"\(\r?$", text, re.M))
    return 0 < opened <= len(re.findall(r"^ *\)", text, re.M))


def relocated(
    found: Iterable[Diagnostic], before: Mapping[Path, str], after: Mapping[Path, str]
) -> Iterator[Diagnostic]:
    """Diagnostics about the texts `before`, at their lines in the restyled ones."""

    @functools.cache
    def stretches(path: Path) -> Sequence[tuple[str, int, int, int, int]]:
        old, new = (texts[path].splitlines() for texts in (before, after))
        return difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()

    for one in found:
        if one.path in after and before[one.path] != after[one.path]:
            for _, start, end, new_start, new_end in stretches(one.path):
                if start < one.line <= end:
                    one = replace(one, line=max(1, min(one.line - start + new_start, new_end)))
                    break
        yield one


@dataclass(frozen=True)
class Ruff:
    """New text goes through pipes, so that no setting of the project can make it touch a file."""

    program: str
    root: Path
    unwritten: list[Path]

    def styles_of(self, texts: Mapping[Path, str]) -> dict[Path, Style]:
        """Starting ruff costs more than its work, so it is asked about saved files in batches."""
        saved = [p for p, text in texts.items() if p.is_file() and p.read_bytes() == text.encode()]
        found: dict[Path, Style] = {}
        for start in range(0, len(saved), _BATCH):
            found |= self._saved_styles(saved[start : start + _BATCH])
        return {path: found.get(path) or self._style_of(path, texts[path]) for path in texts}

    def _saved_styles(self, paths: Sequence[Path]) -> dict[Path, Style]:
        """Nothing where ruff rejects one of the files, or the settings for one."""
        checked = self._started(*_CHECK, "--no-fix", f"--select={_RULES}", *map(str, paths))
        compared = self._started("format", "--diff", *map(str, paths))
        if checked.returncode or compared.returncode > 1:
            return {}
        codes: dict[Path, set[str]] = defaultdict(set)
        for item in json.loads(checked.stdout):
            codes[Path(item["filename"])].add(item["code"])
        headers = re.findall(r"(?m)^--- (.*)\n\+\+\+ \1$", os.fsdecode(compared.stdout))
        unformatted = {self.root / name for name in headers}
        if bool(headers) != bool(compared.returncode) or not {*codes, *unformatted} <= {*paths}:
            return {}  # It has printed a name otherwise than it was given.
        return {p: Style(p not in unformatted, "I001" not in codes[p], not codes[p]) for p in paths}

    def _style_of(self, path: Path, text: str) -> Style:
        findings = self._findings(path, text, _RULES)
        is_sorted = findings is not None and "I001" not in findings
        return Style(self._run(path, text, "format") == text, is_sorted, findings == {})

    def restyled(self, path: Path, text: str, style: Style) -> str:
        if style.is_sorted:
            text = self._sorted(path, text)
        if style.is_formatted:
            text = self._run(path, text, "format") or text
        findings = style.is_clean and self._findings(path, text, "E501")
        if findings and (limit := _TOO_LONG.match(findings.get("E501", ""))):
            text = narrowed(text, int(limit[1]))
            text = (style.is_formatted and self._run(path, text, "format")) or text
        return text

    def formatted_where_new(self, path: Path, text: str, old: str) -> str:
        """For a file that Black formatted, with its own width or in an earlier year's style."""
        settings = self.root / "pyproject.toml"
        width = settings.is_file() and _BLACKS_WIDTH.search(settings.read_bytes())
        command = ["format", *([f"--line-length={int(width[1])}"] if width else [])]
        kept = set((self._run(path, old, *command) or "").splitlines())
        lines = old.splitlines()
        if sum(line not in kept for line in lines) > _MOST_REFORMATTED * len(lines):
            return text
        return with_new_statements_from(self._run(path, text, *command) or text, text, old)

    def _findings(self, path: Path, text: str, rules: str) -> dict[str, str] | None:
        output = self._run(path, text, *_CHECK, "--no-fix", f"--select={rules}")
        return {item["code"]: item["message"] for item in json.loads(output)} if output else None

    def _sorted(self, path: Path, text: str) -> str:
        """Ruff takes a module for the project's own only if it finds it, so new ones stand in."""
        named = [new for new in self.unwritten if new.stem in text]
        if not named:
            return self._run(path, text, *_FIX_IMPORTS) or text
        settings = self._run(path, "", "check", "--show-settings", on_disk=True) or ""
        listed = settings.partition("linter.src = [")[2].partition("\n]")[0]
        folders = re.findall(r'"(.*)"', listed)
        with tempfile.TemporaryDirectory() as spare:
            for new, folder in ((n, f) for n in named for f in folders if n.is_relative_to(f)):
                stand_in = spare / new.relative_to(folder)
                stand_in.parent.mkdir(parents=True, exist_ok=True)
                stand_in.touch()
            sources = f"--config=src={json.dumps([*folders, spare])}"
            return self._run(path, text, *_FIX_IMPORTS, sources) or text

    def _run(self, path: Path, text: str, *arguments: str, on_disk: bool = False) -> str | None:
        """None where ruff rejects the file or the project's settings, which then bind nobody."""
        file = str(path) if on_disk else f"--stdin-filename={path}"
        done = self._started(*arguments, file, text=text)
        return None if done.returncode else done.stdout.decode()

    def _started(self, *arguments: str, text: str = "") -> subprocess.CompletedProcess[bytes]:
        command = [self.program, *arguments, "--no-cache", "--force-exclude"]
        return subprocess.run(command, input=text.encode(), capture_output=True, cwd=self.root)

"""A Jupyter notebook as one Python text, and the way back into its cells."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from rnn_migrate.diagnostics import UNWRITABLE, Diagnostic, SourceError
from rnn_migrate.parsing import parse_module
from rnn_migrate.project.limits import MAX_SOURCE_BYTES, unreadable

# Statements, not comments: a comment would move or vanish with the import that follows it.
_BOUNDARY = "pass  # rnn-migrate: next cell\n"
_MASK = "pass  # rnn-migrate: IPython "
_MAGIC = re.compile(r"\s*([%!?]|[\w., ]+=\s*[%!]|[\w.]+\?+\s*$|(pip|conda|cd|ls|pwd)(\s|$))")
_PYTHON_CELL_MAGICS = ("%%time", "%%capture", "%%prun", "%%debug")
_SEPARATORS = re.compile(r"[\s,:]*")
_decoder = json.JSONDecoder()


@dataclass(frozen=True)
class _Cell:
    number: int  # among all cells, from 1
    source: str
    code: str  # the source as plain Python, ending in a newline
    span: tuple[int, int]  # of the source's JSON value in the file


class Notebook:
    def __init__(self, path: Path, data: bytes) -> None:
        self.path = path
        self.data = data
        try:
            self._json = data.decode("utf-8")
            self._cells = list(self._code_cells())
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            raise unreadable(path, "not a Jupyter notebook of format 4") from None
        self.text = _BOUNDARY.join(cell.code for cell in self._cells)

    def _code_cells(self) -> Iterator[_Cell]:
        start = int(self._json.startswith("\ufeff"))
        notebook = json.loads(self._json[start:])
        metadata = notebook.get("metadata", {})
        language = metadata.get("kernelspec", {}).get("language") or "python"
        if not language.lower().startswith("python"):
            return
        cells_at = dict(_members(self._json, self._json.index("{")))["cells"][0]
        size = 0
        for index, (cell_at, _) in _members(self._json, cells_at):
            cell = notebook["cells"][index]
            if cell["cell_type"] == "code":
                source = "".join(cell["source"])
                if (size := size + len(source)) > MAX_SOURCE_BYTES:
                    limit = MAX_SOURCE_BYTES // 1_000_000
                    raise unreadable(self.path, f"holds more than the limit of {limit} MB of code")
                span = dict(_members(self._json, cell_at))["source"]
                yield _Cell(int(index) + 1, source, _as_python(source), span)

    def locate(self, line: int) -> tuple[int, int]:
        """The cell, and the line in it, of a line of `text`."""
        for cell in self._cells:
            length = cell.code.count("\n") + 1
            if line <= length:
                return cell.number, line
            line -= length
        return 1, 1

    def encode(self, text: str) -> bytes:
        """Only the sources of changed cells are respelled: outputs and layout keep their bytes."""
        codes = re.split(f"(?m)^{re.escape(_BOUNDARY.rstrip())}\r?\n", text)
        if len(codes) != len(self._cells):
            message = "the change does not fit the notebook's cells; move the model to a .py file"
            raise SourceError(Diagnostic(self.path, 1, 1, UNWRITABLE, message))
        document = self._json
        for cell, code in reversed(list(zip(self._cells, codes, strict=True))):
            if code.strip("\r\n") != cell.code.strip("\r\n"):
                start, end = cell.span
                source = _restored(code, cell.source)
                document = document[:start] + self._spelled(source, start, end) + document[end:]
        return document.encode()

    def _spelled(self, source: str, start: int, end: int) -> str:
        """`source` as JSON in the layout of the value that it replaces."""
        old = self._json[start:end]
        escape = self._json.isascii()
        if old.startswith('"'):
            return json.dumps(source, ensure_ascii=escape)
        inner = old[1:-1]
        opening, closing = inner[: -len(inner.lstrip())], inner[len(inner.rstrip()) :]
        lines = [json.dumps(line, ensure_ascii=escape) for line in _lines(source)]
        return f"[{opening}{(',' + (opening or ' ')).join(lines)}{closing}]"


def _members(document: str, at: int) -> Iterator[tuple[str | int, tuple[int, int]]]:
    """The key or index, and the span, of each value in the JSON object or array at `at`."""

    def skip(position: int) -> int:
        match = _SEPARATORS.match(document, position)
        return match.end() if match else position

    is_object = document[at] == "{"
    at, index = skip(at + 1), 0
    while document[at] not in "]}":
        key: str | int = index
        if is_object:
            key, at = _decoder.raw_decode(document, at)
            at = skip(at)
        _, end = _decoder.raw_decode(document, at)
        yield key, (at, end)
        at, index = skip(end), index + 1


def _lines(source: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", source)


def _as_python(source: str) -> str:
    """Masks IPython's own syntax, line for line."""
    lines = _lines(source if source.endswith("\n") else source + "\n")
    opening = source.lstrip()
    if opening.startswith("%%") and not opening.startswith(_PYTHON_CELL_MAGICS):
        return "".join(_MASK + line for line in lines)
    # Only the parser can tell a magic from a continued line that starts with % or !=.
    while (index := _first_error("".join(lines))) is not None:
        if index >= len(lines) or not _MAGIC.match(lines[index]):
            break
        indent = lines[index][: -len(lines[index].lstrip())]
        lines[index] = indent + _MASK + lines[index]
        while lines[index].rstrip().endswith("\\") and index + 1 < len(lines):
            index += 1
            lines[index] = indent + _MASK + lines[index]
    return "".join(lines)


def _first_error(code: str) -> int | None:
    try:
        parse_module(code)
    except SyntaxError as error:
        return (error.lineno or 1) - 1
    except (ValueError, RecursionError, MemoryError):
        pass
    return None


def _restored(code: str, original: str) -> str:
    """Unmasked, with the blank lines that the cell had at its edges."""
    source = re.sub(f"(?m)^[ \t]*{re.escape(_MASK)}", "", code).strip("\r\n")
    before = original[: len(original) - len(original.lstrip("\r\n"))]
    return before + source + original[len(original.rstrip("\r\n")) :]

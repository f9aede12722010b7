"""Diagnostics: stable codes, and frozen records that only the printers format."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

# error: a file could not be read, parsed or written, or the tool is at fault (exit 2).
# decline: a class was left untouched (exit 1).
# note: advice, which leaves the exit code alone.
Severity = Literal["error", "decline", "note"]


class Code(NamedTuple):
    id: str
    name: str
    severity: Severity
    summary: str
    advice: str
    by_hand: bool = False  # a note on something that keeps the project from running as it did

    def __reduce__(self) -> tuple[object, tuple[str]]:
        return _defined, (self.id,)  # Codes are compared by identity.


@dataclass(frozen=True)
class Diagnostic:
    path: Path
    line: int
    column: int
    code: Code
    message: str
    model: str | None = None


CODES: dict[str, Code] = {}


def define(
    id: str, name: str, severity: Severity, summary: str, advice: str, by_hand: bool = False
) -> Code:
    if id in CODES:
        raise ValueError(f"{id} is defined twice")
    CODES[id] = Code(id, name, severity, summary, advice, by_hand)
    return CODES[id]


def _defined(id: str) -> Code:
    return CODES[id]


UNREADABLE = define(
    "RNN001", "unreadable-file", "error",
    "A file could not be read or decoded, or is past a limit.",
    "Fix the file's permissions, encoding or size, or exclude it.",
)  # fmt: skip
UNPARSABLE = define(
    "RNN002", "syntax-error", "error",
    "A file is not valid Python 3.",
    "Fix the syntax, or exclude the file.",
)  # fmt: skip
UNWRITABLE = define(
    "RNN003", "unwritable-file", "error",
    "A file could not be written, so the files that change with it were left as they were.",
    "Make the file and its folder writable, free disk space, and run again.",
)  # fmt: skip
OUR_FAULT = define(
    "RNN004", "internal-error", "error",
    "rnn-migrate failed, or its new text did not pass its own checks. The code was left as it was.",
    "This is a fault in rnn-migrate, not in your code: please report it with the file.",
)  # fmt: skip


class SourceError(Exception):
    """A source file cannot be used; the run reports it and goes on."""

    def __init__(self, diagnostic: Diagnostic) -> None:
        super().__init__(diagnostic.message)
        self.diagnostic = diagnostic

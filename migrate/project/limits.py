"""How large a file may be, and the error for one that cannot be used."""

from pathlib import Path

from rnn_migrate.diagnostics import UNREADABLE, Diagnostic, SourceError

MAX_SOURCE_BYTES = 5_000_000
MAX_NOTEBOOK_BYTES = 100_000_000  # mostly stored outputs; the code in it has the limit above


def unreadable(path: Path, message: str, line: int = 1) -> SourceError:
    return SourceError(Diagnostic(path, line, 1, UNREADABLE, message))

"""`# rnn-migrate: ignore` and `# rnn-migrate: ignore[CODE, ...]` comments."""

from __future__ import annotations

import re
from collections.abc import Iterator

_COMMENT = re.compile(r"#\s*rnn-migrate:\s*ignore(?:\[(?P<codes>[^\]]*)\])?(?![\w\[])")


def is_ignored(text: str, line: int, code: str | None = None) -> bool:
    """Whether a comment on the line, or alone on the one above, covers `code`, or everything."""
    for listed in _comments(text, line):
        if listed is None or code in re.split(r"[\s,]+", listed.upper()):
            return True
    return False


def _comments(text: str, line: int) -> Iterator[str | None]:
    if "rnn-migrate" not in text:
        return
    lines = ["", *re.split(r"\r\n?|\n", text)]
    above = lines[line - 1].lstrip() if line <= len(lines) else ""
    for candidate in ("".join(lines[line : line + 1]), above if above.startswith("#") else ""):
        if match := _COMMENT.search(candidate):
            yield match["codes"]

"""Edits as a patch that `git apply` and `patch -p1` take."""

from __future__ import annotations

import difflib
import io
import os

_ESCAPES = {b"\\": b"\\\\", b'"': b'\\"', b"\t": b"\\t", b"\n": b"\\n", b"\r": b"\\r"}


def unified_diff(name: str, old: bytes | None, new: bytes) -> bytes:
    """In bytes, so that encodings and line endings survive. `old` is None for a new file."""
    lines = difflib.diff_bytes(
        difflib.unified_diff,
        io.BytesIO(old or b"").readlines(),
        io.BytesIO(new).readlines(),
        b"/dev/null" if old is None else _label(f"a/{name}"),
        _label(f"b/{name}"),
    )
    ending = b"\n\\ No newline at end of file\n"
    return b"".join(line if line.endswith(b"\n") else line + ending for line in lines)


def _label(name: str) -> bytes:
    label = escaped = os.fsencode(name)
    for character, escape in _ESCAPES.items():
        escaped = escaped.replace(character, escape)
    if escaped != label:
        return b'"' + escaped + b'"'
    return label + b"\t" if b" " in label else label  # the tab marks where such a name ends

"""A file's bytes as text, and new text as bytes in the same encoding."""

from __future__ import annotations

import codecs
import io
import stat
import tokenize
from pathlib import Path
from typing import NamedTuple, Protocol

from rnn_migrate.diagnostics import UNWRITABLE, Diagnostic, SourceError
from rnn_migrate.project.limits import MAX_NOTEBOOK_BYTES, MAX_SOURCE_BYTES, unreadable


class Document(Protocol):
    @property
    def data(self) -> bytes: ...

    @property
    def text(self) -> str: ...

    def encode(self, text: str) -> bytes:
        """The file's bytes with `text` for its content. Raises SourceError."""


class TextFile(NamedTuple):
    path: Path
    data: bytes
    text: str
    encoding: str
    bom: bytes = b""
    newline: str = "\n"  # what stands in the file for each "\n" of the text

    def encode(self, text: str) -> bytes:
        try:
            # A few codecs have two spellings of one character, and would respell untouched text.
            if self._bytes(self.text) == self.data:
                return self._bytes(text)
        except UnicodeError:
            pass
        message = f"the new text cannot be saved exactly as {self.encoding}; convert it to UTF-8"
        raise SourceError(Diagnostic(self.path, 1, 1, UNWRITABLE, message))

    def _bytes(self, text: str) -> bytes:
        return self.bom + text.replace("\n", self.newline).encode(self.encoding)


def read_document(path: Path) -> Document:
    limit = MAX_NOTEBOOK_BYTES if path.suffix == ".ipynb" else MAX_SOURCE_BYTES
    try:
        if stat.S_IFMT(path.stat().st_mode) not in (stat.S_IFREG, stat.S_IFDIR):
            raise unreadable(path, "not a regular file")
        with path.open("rb") as file:
            data = file.read(min(path.stat().st_size, limit) + 1)
    except OSError as error:
        raise unreadable(path, f"cannot be read: {error.strerror}") from None
    return decode_document(path, data)


def decode_document(path: Path, data: bytes) -> Document:
    limit = MAX_NOTEBOOK_BYTES if path.suffix == ".ipynb" else MAX_SOURCE_BYTES
    if len(data) > limit:
        raise unreadable(path, f"larger than the limit of {limit // 1_000_000} MB")
    if path.suffix == ".ipynb":
        from rnn_migrate.project.notebook import Notebook

        return Notebook(path, data)
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        if path.suffix == ".py":
            raise unreadable(path, "saved as UTF-16, which Python cannot run; save it as UTF-8")
        # What `pip freeze > requirements.txt` writes in PowerShell.
        return TextFile(path, data, data.decode("utf-16", "replace"), "utf-16")
    bom = codecs.BOM_UTF8 if data.startswith(codecs.BOM_UTF8) else b""
    encoding = _declared_encoding(path, data)
    try:
        text = data[len(bom) :].decode(encoding)
        newline = "\n" if "\n" in text or "\r" not in text else "\r"  # which LibCST cannot keep
        return TextFile(path, data, text.replace(newline, "\n"), encoding, bom, newline)
    except LookupError:
        raise unreadable(path, f"{encoding} is not a text encoding") from None
    except UnicodeError as error:
        if path.suffix != ".py":
            return TextFile(path, data, data.decode("latin-1"), "latin-1")
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        advice = "save it as UTF-8, or name its encoding on line 1: # coding: latin-1"
        raise unreadable(path, f"not valid {encoding}; {advice}", line) from None


def _declared_encoding(path: Path, data: bytes) -> str:
    lines = io.BytesIO(data)
    try:
        # Only the declaration is wanted here: bytes that do not fit it are reported with a line.
        encoding, _ = tokenize.detect_encoding(
            lambda: lines.readline().decode("utf-8", "replace").encode()
        )
    except SyntaxError as error:
        raise unreadable(path, str(error.msg)) from None
    return "utf-8" if encoding == "utf-8-sig" else encoding

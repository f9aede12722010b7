"""Writes a group of files so that all of them change, or none does."""

from __future__ import annotations

import errno
import os
import signal
import stat
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from rnn_migrate.diagnostics import UNWRITABLE, Diagnostic, SourceError


@dataclass(frozen=True)
class Edit:
    old: bytes | None  # None for a new file
    new: bytes


def write_together(edits: Mapping[Path, Edit]) -> None:
    """Raises SourceError with every file as it was. Modes, owners and symlinks are kept."""
    with _signals_deferred(), ExitStack() as cleanup:
        replaced: list[tuple[Path, Path | None]] = []
        try:
            # All that can run out of space comes first, the way back included.
            staged = {}
            for path, edit in edits.items():
                target = path.resolve()
                _check_replaceable(target, edit)
                backup = None if edit.old is None else _stage(target, edit.old, cleanup)
                staged[path] = (target, _stage(target, edit.new, cleanup), backup)
            for path in edits:
                target, new, backup = staged[path]
                os.replace(new, target)
                replaced.append((target, backup))
        except OSError as error:
            for target, backup in replaced:
                if backup:
                    os.replace(backup, target)
                else:
                    target.unlink()
            message = f"cannot be written: {error.strerror}"
            raise SourceError(Diagnostic(path, 1, 1, UNWRITABLE, message)) from None


def _check_replaceable(target: Path, edit: Edit) -> None:
    if (target.read_bytes() if target.exists() else None) != edit.old:
        raise OSError(errno.EBUSY, "something else changed it during this run")
    # A rename needs only the folder's permission, and root needs none: ask the file itself.
    if edit.old is not None and not (target.stat().st_mode & 0o222 and os.access(target, os.W_OK)):
        raise OSError(errno.EACCES, "the file is read-only")


def _stage(target: Path, data: bytes, cleanup: ExitStack) -> Path:
    """A finished copy beside `target`, one rename away from replacing it."""
    staged = target.with_name(f".rnn-migrate-{os.urandom(6).hex()}.tmp")
    with staged.open("xb") as file:
        cleanup.callback(staged.unlink, missing_ok=True)
        if target.exists():
            status = target.stat()
            with suppress(OSError, AttributeError):  # only root may give a file away
                os.chown(staged, status.st_uid, status.st_gid)
            staged.chmod(stat.S_IMODE(status.st_mode))
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    return staged


@contextmanager
def _signals_deferred() -> Iterator[None]:
    """Ctrl-C or a termination request takes effect once the group is written."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    received: list[int] = []
    names = ("SIGINT", "SIGTERM", "SIGHUP")
    handlers = {
        number: signal.signal(number, lambda caught, _: received.append(caught))
        for number in (getattr(signal, name) for name in names if hasattr(signal, name))
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])

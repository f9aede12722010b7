"""Builds the output folder aside, so that it appears whole or not at all."""

from __future__ import annotations

import hashlib
import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rnn_migrate.errors import MigrateError


@contextmanager
def staged(out: Path) -> Iterator[Path]:
    """An empty folder on the same disk as `out`. It is gone afterwards, published or not."""
    _replaceable(out)
    parent = next(folder for folder in (out.resolve(), *out.resolve().parents) if folder.exists())
    try:
        with tempfile.TemporaryDirectory(prefix=".rnn-migrate-", dir=parent) as scratch:
            folder = Path(scratch, "new")
            folder.mkdir()
            yield folder
    except OSError as error:
        raise MigrateError(f"cannot write {out}: {error.strerror}.") from None


def listing(folder: Path) -> dict[str, str | None]:
    """What a conversion wrote, with a digest of the files that people go on to edit."""
    return {path.name: _digest(path) for path in sorted(folder.iterdir())}


def publish(folder: Path, out: Path) -> None:
    """Move the staged files into `out`, in place of those of an earlier conversion."""
    if not out.exists():
        out.resolve().parent.mkdir(parents=True, exist_ok=True)
        folder.rename(out.resolve())
        return
    earlier = _replaceable(out)
    for path in folder.iterdir():
        if (out / path.name).exists() and path.name not in earlier:
            raise MigrateError(f"{out / path.name} is in the way. Choose another --out.")
    aside = folder.with_name("earlier")
    aside.mkdir()
    moves = [(out / name, aside / name) for name in earlier]
    moves += [(path, out / path.name) for path in folder.iterdir()]
    done: list[tuple[Path, Path]] = []
    try:
        for source, target in moves:
            shutil.move(source, target)
            done.append((source, target))
    except BaseException:
        for source, target in reversed(done):
            shutil.move(target, source)
        raise


def _digest(path: Path) -> str | None:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.suffix == ".py" else None


def _replaceable(out: Path) -> list[str]:
    """The names that an earlier conversion left in `out`."""
    if out.exists() and not out.is_dir():
        raise MigrateError(f"--out {out} is a file, not a folder.")
    if not (out / "config.json").exists():
        return []
    try:
        files: dict[str, Any] = dict(json.loads((out / "config.json").read_bytes())["files"])
    except (OSError, ValueError, LookupError, TypeError):
        raise MigrateError(f"{out / 'config.json'} is in the way. Choose another --out.") from None
    present = [path for path in out.iterdir() if path.name in files]
    for path in present:
        if _digest(path) != files[path.name]:
            raise MigrateError(f"{path} was edited since it was exported. Choose another --out.")
    return [*(path.name for path in present), "config.json"]

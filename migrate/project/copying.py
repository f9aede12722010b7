"""A copy of a tree with some files changed. The original is never written to."""

from __future__ import annotations

import os
import shutil
import stat
import tempfile
from collections.abc import Mapping
from pathlib import Path

from rnn_migrate.errors import MigrateError
from rnn_migrate.project.discovery import is_tool_folder
from rnn_migrate.project.tree import Tree


def check_destination(out: Path) -> None:
    if os.path.lexists(out) and not (out.is_dir() and not any(out.iterdir())):
        raise MigrateError(f"{out} is not an empty folder. Name a new one, or remove it first.")


def write_copy(tree: Tree, changes: Mapping[Path, bytes], out: Path) -> None:
    """Copy all that was named to `out`, which ends up complete or as it was."""
    check_destination(out)
    out = out.resolve()
    # Files that change along with the named ones may lie further up.
    top = Path(os.path.commonpath([tree.base, *(path.parent for path in changes)]))
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".rnn-migrate-", dir=out.parent) as scratch:
            staged = Path(scratch) / "tree"
            staged.mkdir()
            for source in tree.arguments if top == tree.base else [top]:
                _copy(source, top, staged, skipped={out, Path(scratch)})
            _apply(changes, top, staged)
            if out.exists():  # it may be a mount point or someone's working directory: keep it
                for entry in staged.iterdir():
                    shutil.move(entry, out)
            else:
                staged.rename(out)
    except OSError as error:
        raise MigrateError(f"cannot write the copy in {out}: {error}") from None


def _copy(source: Path, top: Path, staged: Path, skipped: set[Path]) -> None:
    copy = staged / source.relative_to(top)
    if source in skipped or (os.path.lexists(copy) and not source.is_dir()):
        return
    copy.parent.mkdir(parents=True, exist_ok=True)
    if source.is_symlink():
        target = source.resolve()
        copy.unlink(missing_ok=True)
        inside = target.is_relative_to(top) and source.suffix != ".py"
        if inside or not target.is_file():
            copy.symlink_to(os.path.relpath(target, source.parent) if inside else target)
        else:
            shutil.copy(target, copy)
    elif source.is_dir():
        copy.mkdir(exist_ok=True)
        for entry in source.iterdir():
            if not (entry.is_dir() and is_tool_folder(entry)) and entry.name != ".git":
                _copy(entry, top, staged, skipped)
    elif source.is_file():
        shutil.copy2(source, copy)


def _apply(changes: Mapping[Path, bytes], top: Path, folder: Path) -> None:
    for path, data in changes.items():
        copy = folder / path.relative_to(top)
        if not copy.parent.resolve().is_relative_to(folder.resolve()):
            raise MigrateError(f"{path} must change, but lies behind a link that leaves {top}.")
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.unlink(missing_ok=True)  # never through a link, which may lead to the original
        copy.write_bytes(data)
        if path.exists():
            copy.chmod(stat.S_IMODE(path.stat().st_mode))

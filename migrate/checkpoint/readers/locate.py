"""Finds the checkpoint that a path means, and its trial's params.json."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

from rnn_migrate.errors import MigrateError

_RAY_FILE = re.compile(r"checkpoint-\d+")
_SAVER_SUFFIX = re.compile(r"\.(index|meta|data-\d+-of-\d+)$")
_FOLDER_MARKS = ("rllib_checkpoint.json", "class_and_ctor_args.pkl")
_STATE_FILE = re.compile(r"(algorithm|policy)_state\.(pkl|msgpck|msgpack)")


def find_checkpoint(path: Path) -> Path:
    """Ray's file or folder, or a Saver's `.index`, given it or a path beside or above it."""
    if path.is_dir():
        return _only_checkpoint_in(path)
    if path.name == "checkpoint" and any(path.parent.glob("*.index")):
        return _only_checkpoint_in(path.parent)
    index = path.with_name(_SAVER_SUFFIX.sub("", path.name) + ".index")
    if index.is_file():
        return index
    if path.suffix == ".tune_metadata":
        path = path.with_suffix("")
    if not path.is_file():
        raise MigrateError(f"{path}: no such checkpoint file or folder.")
    return path.parent if _is_part_of_folder(path) else path


def state_file(folder: Path, kind: str) -> Path | None:
    found = sorted(folder.glob(f"{kind}_state.*"), reverse=True)
    return next((path for path in found if _STATE_FILE.fullmatch(path.name)), None)


def _is_part_of_folder(file: Path) -> bool:
    return file.name in _FOLDER_MARKS or bool(_STATE_FILE.fullmatch(file.name))


def _only_checkpoint_in(folder: Path) -> Path:
    found = _checkpoints_in(folder) or [
        path for child in sorted(folder.glob("checkpoint*")) for path in _checkpoints_in(child)
    ]
    if not found:
        raise MigrateError(f"{folder} holds no checkpoint of RLlib's or of tf.train.Saver's.")
    if len(found) > 1:
        names = ", ".join(str(path.relative_to(folder)) for path in found[:6])
        raise MigrateError(f"{folder} holds {len(found)} checkpoints ({names}). Name one.")
    return found[0]


def _checkpoints_in(folder: Path) -> list[Path]:
    files = [path for path in sorted(folder.glob("*")) if path.is_file()]
    if any(map(_is_part_of_folder, files)):
        return [folder]
    return [path for path in files if _RAY_FILE.fullmatch(path.name) or path.suffix == ".index"]


def trial_folders(checkpoint: Path) -> list[Path]:
    """Where a trial's own files may be: beside the checkpoint, or one above its folder."""
    path = checkpoint.resolve() if checkpoint.is_dir() else checkpoint.absolute().parent
    path = path.parents[1] if path.parent.name == "policies" else path
    return [path, path.parent]


def find_params(checkpoint: Path) -> Path | None:
    files = (f / name for f in trial_folders(checkpoint) for name in ("params.json", "params.pkl"))
    return next(filter(Path.is_file, files), None)


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except OSError as error:
        raise MigrateError(f"cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise MigrateError(f"{path} is not valid JSON: {error}.") from None

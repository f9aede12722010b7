"""Finds the checkpoint that a path means, and its trial's params.json."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

from rnn_migrate.errors import MigrateError

_RAY_FILE = re.compile(r"checkpoint-\d+")
_SAVER_SUFFIX = re.compile(r"\.(index|meta|data-\d+-of-\d+)$")
_CURRENT_RAY_MARKERS = ("rllib_checkpoint.json", "algorithm_state.pkl", "policy_state.pkl")


def find_checkpoint(path: Path) -> Path:
    """Ray's pickle or a Saver's `.index`, given it, a file beside it, or a folder above it."""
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
    return path


def _only_checkpoint_in(folder: Path) -> Path:
    if any((folder / marker).exists() for marker in _CURRENT_RAY_MARKERS):
        raise MigrateError(
            f"{folder} was written by Ray 2, which reads it itself. Only checkpoints from "
            "Ray 0.6 to 0.8.7 need converting."
        )
    found = _checkpoints_in(folder) or [
        path for child in sorted(folder.glob("checkpoint*")) for path in _checkpoints_in(child)
    ]
    if not found:
        raise MigrateError(f"{folder} holds no checkpoint-N file and no tf.train.Saver checkpoint.")
    if len(found) > 1:
        names = ", ".join(str(path.relative_to(folder)) for path in found[:6])
        raise MigrateError(f"{folder} holds {len(found)} checkpoints ({names}). Name one.")
    return found[0]


def _checkpoints_in(folder: Path) -> list[Path]:
    files = [path for path in sorted(folder.glob("*")) if path.is_file()]
    return [path for path in files if _RAY_FILE.fullmatch(path.name) or path.suffix == ".index"]


def find_params(checkpoint: Path) -> Path | None:
    """Tune keeps params.json in the trial's folder, one above the checkpoint's own."""
    folders = checkpoint.absolute().parents[:2]
    return next((f / "params.json" for f in folders if (f / "params.json").is_file()), None)


def read_params(path: Path) -> dict[str, Any]:
    try:
        params = json.loads(path.read_bytes())
    except OSError as error:
        raise MigrateError(f"cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise MigrateError(f"{path} is not valid JSON: {error}.") from None
    if not isinstance(params, dict):
        raise MigrateError(f"{path} is not a trial's config: it holds no JSON object.")
    for key in ("model", "multiagent"):
        if not isinstance(params.get(key, {}), dict):
            raise MigrateError(f'{path} is not a trial\'s config: "{key}" is not an object.')
    return params

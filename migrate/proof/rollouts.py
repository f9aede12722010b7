"""Reads the user's own episodes, and cuts them into a padded batch of sequences."""

from __future__ import annotations

import base64
import io
import json
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from rnn_migrate.errors import MigrateError
from rnn_migrate.proof.records.setup import Setup
from rnn_migrate.proof.worker import draws, spaces

Columns = dict[str, Any]

MOST_STEPS = 5000  # that are taken from one file
LONGEST_SEQUENCE = 100
PER_STEP = ("obs", "actions", "prev_actions", "prev_rewards")
BOUNDARIES = ("eps_id", "agent_index")
USED = (*PER_STEP, *BOUNDARIES, "rewards", "dones", "seq_lens")


def convert_rollout(path: Path, setup: Setup, out: Path) -> int:
    """Write the batch that a trial reads, and return how many steps it holds."""
    described = setup.for_worker()
    width = spaces.flat_size(described["observation"])
    limit = min(MOST_STEPS, draws.MOST_INPUT_VALUES // width)
    try:
        columns = _read(path, limit)
        _check(columns, width, spaces.draw_actions(described["action"], draws.rng_for(), 1).size)
        batch = _already_padded(columns) if "seq_lens" in columns else _padded(columns, limit)
    except OSError as error:
        raise MigrateError(f"cannot read {path}: {error.strerror or error}.") from None
    except (MigrateError, ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise MigrateError(f"{path} is no usable rollout: {error}") from None
    np.savez(out, **batch)
    return int(batch["seq_lens"].sum())


def _read(path: Path, limit: int) -> Columns:
    if path.suffix == ".npz":
        with np.load(path) as file:
            return {key: file[key] for key in file.files if _is_used(key)}
    batches: list[Columns] = []
    for batch in _json_batches(path):
        batches.append({key: _column(value) for key, value in batch.items() if _is_used(key)})
        if sum(len(one.get("obs", ())) for one in batches) >= limit:
            break
    shared = [key for key in batches[0] if all(key in one for one in batches)] if batches else []
    return {key: np.concatenate([one[key] for one in batches]) for key in shared}


def _is_used(key: str) -> bool:
    return key in USED or key.startswith("state_in_")


def _json_batches(path: Path) -> Iterator[Columns]:
    for file in sorted(path.glob("*.json")) if path.is_dir() else [path]:
        with file.open(encoding="utf-8-sig") as lines:
            for batch in map(json.loads, filter(str.strip, lines)):
                if not isinstance(batch, dict):
                    raise ValueError("each line must be a sample batch")
                policies = list(batch.get("policy_batches", {"": batch}).values())
                if len(policies) != 1:
                    raise ValueError("it holds several policies; keep only this model's")
                yield policies[0]


def _column(value: Any) -> Any:
    """RLlib compressed observations: at first with Arrow, and later as a pickle."""
    if not isinstance(value, str):
        return np.array(value)
    import lz4.frame
    import pyarrow

    from rnn_migrate import unpickle

    try:
        data = lz4.frame.decompress(base64.b64decode(value))
    except RuntimeError:
        raise ValueError("a compressed column is damaged") from None
    if data.startswith(b"\x80"):
        return unpickle.as_array(unpickle.load(io.BytesIO(data)), "a compressed column")
    # Arrow no longer reads the envelope, but still reads the tensor that is aligned inside it.
    for offset in range(64, min(len(data), 4096), 64):
        try:
            return pyarrow.ipc.read_tensor(pyarrow.BufferReader(data[offset:])).to_numpy()
        except (OSError, pyarrow.ArrowException):
            continue
    raise ValueError("a compressed column holds no array")


def _check(columns: Columns, observation_width: int, action_width: int) -> None:
    if not np.ndim(columns.get("obs", 0)) or not len(columns["obs"]):
        raise ValueError("it has no `obs`")
    rows = len(columns["obs"])
    widths = {"obs": observation_width, "actions": action_width, "prev_actions": action_width}
    for key, column in columns.items():
        if column.dtype.kind not in "biuf" and key not in BOUNDARIES:
            raise ValueError(f"`{key}` does not hold numbers")
        width = widths.get(key, 1)
        if key in USED and key != "seq_lens" and column.size != rows * width:
            raise ValueError(
                f"`{key}` has shape {column.shape}, where the scenario needs {rows} rows of {width}"
            )


def _already_padded(columns: Columns) -> Columns:
    lengths, rows = columns["seq_lens"], len(columns["obs"])
    if not lengths.size or rows % len(lengths) or lengths.max() > rows // len(lengths):
        raise ValueError(f"{rows} rows are not {len(lengths)} sequences padded to one length")
    return columns


def _padded(columns: Columns, limit: int) -> Columns:
    rows = len(columns["obs"])
    starts = np.arange(rows) == 0
    for key in (key for key in BOUNDARIES if key in columns):
        starts[1:] |= columns[key][1:] != columns[key][:-1]
    if "dones" in columns:
        starts[1:] |= columns["dones"][:-1].astype(bool)
    for key in ("actions", "rewards"):
        if key in columns and f"prev_{key}" not in columns:
            columns[f"prev_{key}"] = np.roll(columns[key], 1, 0)
            columns[f"prev_{key}"][starts] = 0
    end = min(rows, limit)
    episodes = np.split(np.arange(end), np.flatnonzero(starts[:end])[1:])
    sequences = [
        e[n : n + LONGEST_SEQUENCE] for e in episodes for n in range(0, len(e), LONGEST_SEQUENCE)
    ]
    steps = max(map(len, sequences))
    # Padding repeats a sequence's own steps, which are sure to be valid observations.
    order = np.concatenate([np.resize(sequence, steps) for sequence in sequences])
    batch = {key: columns[key][order] for key in PER_STEP if key in columns}
    for key, column in columns.items():
        if key.startswith("state_in_") and len(column) == rows:
            batch[key] = column[order[::steps]]
    return batch | {"seq_lens": np.array(list(map(len, sequences)), np.int32)}

"""What each format's reader finds, and how it opens a file."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rnn_migrate import unpickle
from rnn_migrate.checkpoint.readers.policy_state import PolicyState
from rnn_migrate.errors import MigrateError
from rnn_migrate.knowledge.checkpoint_formats import Layout

_SIGNATURES = {
    b"PK\x03\x04": "a zip archive (an .npz or a PyTorch file)",
    b"\x89HDF": "an HDF5 file (Keras weights)",
    b"\x1f\x8b": "compressed with gzip",
    b"\x93NUMPY": "a numpy array",
    b"version https://git-lfs": "a Git LFS pointer whose content was never pulled",
}


@dataclass(frozen=True)
class Contents:
    layout: Layout
    policies: dict[Any, PolicyState]
    config: dict[str, Any] = field(default_factory=dict)  # the algorithm's
    algorithm: str | None = None
    ray_version: Any = None
    marks: dict[str, bool] = field(default_factory=dict)  # whether each telling key is there
    counters: dict[str, Any] = field(default_factory=dict)
    ignored: tuple[str, ...] = ()  # the parts that are not read


def load_file(file: Path) -> Any:
    with file.open("rb") as stream:
        start = stream.read(32)
        if not start:
            raise MigrateError("the file is empty")
        for signature, kind in _SIGNATURES.items():
            if start.startswith(signature):
                raise MigrateError(f"it is {kind}, not an RLlib checkpoint")
        stream.seek(0)
        return _unpack(stream.read()) if file.suffix.startswith(".msgp") else unpickle.load(stream)


def _unpack(data: bytes) -> Any:
    """Not through msgpack-numpy, which unpickles an array of objects."""
    import msgpack  # type: ignore[import-untyped]

    def decoded(found: dict[Any, Any]) -> Any:
        if b"nd" not in found or found.get(b"kind"):
            return found
        return unpickle.array_from(found[b"data"], found[b"type"], found.get(b"shape", ()))

    try:
        return msgpack.unpackb(data, object_hook=decoded, strict_map_key=False)
    except (ValueError, LookupError, TypeError, msgpack.UnpackException) as error:
        raise MigrateError("it is cut short, damaged, or not msgpack") from error

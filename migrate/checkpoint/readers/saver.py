"""Reads a `tf.train.Saver` checkpoint, without TensorFlow. Its graph is never loaded."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from rnn_migrate.checkpoint.readers.contents import Contents
from rnn_migrate.checkpoint.readers.policy_state import PolicyState
from rnn_migrate.errors import MigrateError
from rnn_migrate.knowledge.checkpoint_formats import SAVER
from rnn_migrate.knowledge.releases import DEFAULT_POLICY
from rnn_migrate.unpickle import array_from

# RLlib built each policy under a scope of its name, and these directly within that scope.
_POLICY_SCOPE = re.compile(r"([^/]+)/(default_model/.*|global_step|kl_coeff|lr)")
_TABLE_MAGIC = bytes.fromhex("57fb808b247547db")
_TYPES = {
    1: "<f4",
    2: "<f8",
    3: "<i4",
    4: "|u1",
    5: "<i2",
    6: "|i1",
    9: "<i8",
    10: "|b1",
    19: "<f2",
}


def read_saver(index: Path) -> Contents:
    arrays = _read_arrays(index)
    scopes = sorted({match[1] for name in arrays if (match := _POLICY_SCOPE.fullmatch(name))})
    if len(scopes) < 2:
        name = DEFAULT_POLICY if scopes in ([], ["default"]) else scopes[0]
        return Contents(SAVER, {name: PolicyState(arrays)})
    policies = {}
    for scope in scopes:
        others = set(scopes) - {scope}
        own = {name: array for name, array in arrays.items() if name.split("/")[0] not in others}
        policies[scope] = PolicyState(own)
    return Contents(SAVER, policies)


def _read_arrays(index: Path) -> dict[str, np.ndarray]:
    try:
        entries = {key.decode(): dict(_fields(value)) for key, value in _table(index.read_bytes())}
        if "_CHECKPOINTABLE_OBJECT_GRAPH" in entries:
            raise MigrateError("tf.train.Checkpoint or Keras wrote it, not tf.train.Saver")
        shards = entries.pop("")[1]
        return {name: _array(name, entries[name], index, shards) for name in sorted(entries)}
    except (FileNotFoundError, LookupError, OverflowError, TypeError, ValueError) as error:
        raise MigrateError("it is cut short, damaged, or lacks a data file") from error


def _array(name: str, entry: dict[int, Any], index: Path, shards: int) -> np.ndarray:
    """`entry` is a BundleEntryProto: type, shape, shard, offset, size, checksum and slices."""
    if entry[1] not in _TYPES or 7 in entry:
        raise MigrateError(f"{name!r} is partitioned, or is not an array of numbers")
    shape = [dict(_fields(size)).get(1, 0) for key, size in _fields(entry.get(2, b"")) if key == 2]
    file = index.with_suffix(f".data-{entry.get(3, 0):05}-of-{shards:05}")
    start, size = entry.get(4, 0), entry.get(5, 0)
    with file.open("rb") as stream:
        stream.seek(start)
        return array_from(stream.read(min(size, file.stat().st_size)), _TYPES[entry[1]], shape)


def _table(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """The index is a LevelDB table, which TensorFlow does not compress."""
    if not data.endswith(_TABLE_MAGIC):
        raise ValueError("not a table")
    footer = io.BytesIO(data[-48:])
    _, _, start, size = (_varint(footer) for _ in range(4))
    for _, handle in _block(data[start : start + size]):
        stream = io.BytesIO(handle)
        start, size = _varint(stream), _varint(stream)
        yield from _block(data[start : start + size])


def _block(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    end = len(data) - 4 * (int.from_bytes(data[-4:], "little") + 1)
    stream, key = io.BytesIO(data), b""
    while stream.tell() < end:
        shared, own, size = (_varint(stream) for _ in range(3))
        key = key[:shared] + stream.read(own)
        yield key, stream.read(size)


def _fields(message: bytes) -> Iterator[tuple[int, Any]]:
    """Of a protocol buffer."""
    stream = io.BytesIO(message)
    while stream.tell() < len(message):
        number, kind = divmod(_varint(stream), 8)
        if kind == 0:
            yield number, _varint(stream)
        else:
            yield number, stream.read(_varint(stream) if kind == 2 else {1: 8, 5: 4}[kind])


def _varint(stream: io.BytesIO) -> int:
    value = 0
    for shift in range(0, 70, 7):
        byte = stream.read(1)[0]
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            break
    return value

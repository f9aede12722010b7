"""Spaces for each part of an observation, going by its name and by how it is used."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from rnn_migrate.proof.infer.reads import OBS, KeyPath, Reads, Uses
from rnn_migrate.scenario.spaces import Space

PER_OUTPUT = -1  # in a shape: as many as the model has outputs, as in an action mask
VECTOR = Space("Box", (6,), -1, 1)
CONTINUOUS_ACTIONS = Space("Box", (2,), -1, 1)
ACTIONS = (
    Space("Discrete", sizes=(4,)),
    CONTINUOUS_ACTIONS,
    Space("MultiDiscrete", sizes=(3, 2)),
    Space("Tuple", children=(Space("Discrete", sizes=(2,)), CONTINUOUS_ACTIONS)),
)
IMAGE_SHAPES = ((11, 11, 3), (42, 42, 3), (84, 84, 3))
_IMAGE_NAMES = re.compile(r"image|img|board|map|screen|pixel|frame|cam|grid|view|rgb|conv", re.I)
_MASK_NAMES = re.compile(r"mask|legal|valid", re.I)
_CHOICE_NAMES = re.compile(r"avail\w*actions|action\w*embed", re.I)  # a row for each action
_INDEX_NAMES = re.compile(r"(length|_len|_ids?|index|indices|tokens)$", re.I)
_CONVOLUTION = re.compile(r"conv(?!ert)|vision|mobilenet|resnet|pool", re.I)
_TAKES_INDICES = re.compile(r"embed|one_hot|to_int|sequence_mask|^cast\b.*int(32|64)", re.I)


def leaf_paths(reads: Reads, path: KeyPath = (OBS,)) -> Iterator[KeyPath]:
    keys = reads.keys(path)
    names = [key for key in keys if isinstance(key, str)]
    numbers = [key for key in keys if isinstance(key, int)]
    children = names or range(max(numbers, default=-1) + 1)
    for key in children:
        yield from leaf_paths(reads, (*path, key))
    if not children:
        yield path


def leaf_spaces(reads: Reads, path: KeyPath, of_bytes: bool) -> list[Space]:
    """The likeliest first. `of_bytes` says that images seem to run up to 255."""
    name, uses = str(path[-1]), reads.uses.get(path, Uses())
    images = [Space("Box", shape, 0, 255 if of_bytes else 1) for shape in IMAGE_SHAPES]
    mask = Space("Box", (PER_OUTPUT,), 0, 1)
    indices = Space("Box", (3,), 1, 3, "int32")
    likely = [replace(VECTOR, shape=(size,)) for size in _stated_sizes(uses)]
    if _MASK_NAMES.search(name):
        likely.append(mask)
    if _CHOICE_NAMES.search(name):
        likely.append(replace(VECTOR, shape=(PER_OUTPUT, 6)))
    calls = [" ".join(map(str, call)) for call in uses.calls]
    if _INDEX_NAMES.search(name) or any(map(_TAKES_INDICES.search, calls)):
        likely += [indices, replace(indices, shape=(1,))]
    convolves = any(map(_CONVOLUTION.search, reads.called))
    if convolves and "expand_dims" in uses.passed_as:
        likely.append(replace(images[0], shape=images[0].shape[:2]))
    is_image = path == (OBS,) or _IMAGE_NAMES.search(name)
    if (convolves and is_image) or any(map(_CONVOLUTION.search, uses.passed_as)):
        likely += images
    others = [replace(VECTOR, shape=shape) for shape in ((4, 6), (PER_OUTPUT, 6), (11, 11))]
    others += [mask, *images, indices]
    if path == (OBS,):
        others.append(Space("Dict", keys=("a", "b"), children=(VECTOR, VECTOR)))
    return [*likely, VECTOR, *others]


def leaves_of(space: Space, path: KeyPath = (OBS,)) -> dict[KeyPath, Space]:
    keys = space.keys or range(len(space.children))
    parts = [
        leaves_of(child, (*path, key)) for key, child in zip(keys, space.children, strict=True)
    ]
    return {key: leaf for part in parts for key, leaf in part.items()} or {path: space}


def assemble(leaves: Mapping[KeyPath, Space], action: Space, path: KeyPath = (OBS,)) -> Space:
    """The inverse of `leaves_of`."""
    keys = {other[len(path)] for other in leaves if other[: len(path)] == path and other != path}
    if not keys:
        leaf = leaves.get(path, VECTOR)
        shape = tuple(_outputs(action) if size == PER_OUTPUT else size for size in leaf.shape)
        return replace(leaf, shape=shape)
    names = tuple(sorted(key for key in keys if isinstance(key, str)))
    children = tuple(
        assemble(leaves, action, (*path, key)) for key in names or range(max(keys) + 1)
    )
    return Space("Dict" if names else "Tuple", keys=names, children=children)


def value_count(space: Space) -> int:
    return sum(sum(leaf.sizes) or math.prod(leaf.shape) for leaf in space.leaves())


def _outputs(action: Space) -> int:
    return sum(value_count(leaf) * (2 if leaf.kind == "Box" else 1) for leaf in action.leaves())


def _stated_sizes(uses: Uses) -> Iterator[int]:
    for call in uses.calls:
        match call:
            case ["reshape", [-1, *sizes], *_] if all(type(n) is int and n > 0 for n in sizes):
                yield math.prod(sizes)
            case ["split", [*sizes], *_] if all(type(n) is int and n > 0 for n in sizes):
                yield sum(sizes)

"""Spaces, given as plain dictionaries: their gym form, and values drawn from them."""

import collections
from typing import Any, Dict, List, Tuple

import numpy as np

Space = Dict[str, Any]
UNBOUNDED = 1e6  # Past this a bound only says that nobody knew it.


def to_gym(space: Space, spaces: Any) -> Any:
    kind, children = space["kind"], [to_gym(child, spaces) for child in space["children"]]
    if kind == "Dict":
        return spaces.Dict(collections.OrderedDict(zip(space["keys"], children)))
    if kind == "Tuple":
        return spaces.Tuple(children)
    if kind == "Discrete":
        return spaces.Discrete(space["sizes"][0])
    if kind == "MultiDiscrete":
        return spaces.MultiDiscrete(space["sizes"])
    if kind == "MultiBinary":
        return spaces.MultiBinary(space["shape"][0] if len(space["shape"]) == 1 else space["shape"])
    dtype = np.dtype(space["dtype"])
    low, high = (bound.astype(dtype) for bound in _bounds(space))
    return spaces.Box(low, high, dtype=dtype.type)


def with_gym_spaces(options: Any, spaces: Any) -> Any:
    """A copy in which each table `{gym_space = ...}` is that space."""
    if isinstance(options, list):
        return [with_gym_spaces(item, spaces) for item in options]
    if not isinstance(options, dict):
        return options
    if list(options) == ["gym_space"]:
        return to_gym(options["gym_space"], spaces)
    return {key: with_gym_spaces(value, spaces) for key, value in options.items()}


def flat_size(space: Space) -> int:
    """The width of an observation as old RLlib flattened it."""
    if space["children"]:
        return sum(flat_size(child) for child in space["children"])
    if space["kind"] == "Discrete":
        return int(space["sizes"][0])
    return len(space["sizes"]) or int(np.prod(space["shape"]))


def draw(
    space: Space, rng: Any, count: int, at_bounds: bool = False, scale: float = 1
) -> List[Any]:
    """Raw values as an environment gives them; `at_bounds` puts many of them on a bound.

    `scale` widens the range of real numbers that lack a bound.
    """
    if space["children"]:
        parts = [draw(child, rng, count, at_bounds, scale) for child in space["children"]]
        return _nest(space, parts)
    if space["kind"] == "Discrete":
        return [int(value) for value in rng.randint(space["sizes"][0], size=count)]
    if space["kind"] == "MultiDiscrete":
        return list((rng.rand(count, len(space["sizes"])) * space["sizes"]).astype(np.int64))
    shape = [count] + list(space["shape"])
    if space["kind"] == "MultiBinary":
        return list(rng.randint(2, size=shape).astype(np.int8))
    low, high = _bounds(space)
    whole = np.dtype(space["dtype"]).kind != "f"
    has_low, has_high = low > -UNBOUNDED, high < UNBOUNDED
    span = 4 if whole else 4 * scale
    low = np.where(has_low, low, np.where(has_high, high - span, -span / 2))
    high = np.where(has_high, high, low + span)
    fraction = rng.rand(*shape)
    if at_bounds:
        fraction = np.clip(3 * fraction - 1, 0, 1)
    values = low + fraction * (high - low + whole)
    values = np.clip(np.floor(values) if whole else values, low, high).astype(space["dtype"])
    return [np.asarray(value) for value in values]


def rounded(space: Space, value: Any, factor: int) -> Any:
    """Each Box entry as a whole number times `factor`, where its bounds allow that."""
    if space["children"]:
        parts = value if space["kind"] == "Tuple" else value.values()
        pairs = zip(space["children"], parts)
        return _nest(space, [[rounded(child, part, factor)] for child, part in pairs])[0]
    if space["kind"] != "Box":
        return value
    low, high = _bounds(space)
    whole = np.round(value) * factor + 0  # Adding 0 turns -0.0 into 0.0.
    return np.where((low <= whole) & (whole <= high), whole, value).astype(value.dtype)


def draw_actions(space: Space, rng: Any, count: int) -> Any:
    """Actions as they stand in a sample batch, where a Tuple is one row of numbers."""
    if not space["children"]:
        return np.array(draw(space, rng, count))
    columns = [draw_actions(child, rng, count) for child in space["children"]]
    return np.concatenate([column.reshape(count, -1) for column in columns], 1)


def flatten(space: Space, value: Any) -> Any:
    """A raw observation as a row from which `unflatten` gets it back."""
    if space["children"]:
        parts = value if space["kind"] == "Tuple" else value.values()
        return np.concatenate([flatten(*pair) for pair in zip(space["children"], parts)])
    return np.arange(space["sizes"][0]) == value if space["kind"] == "Discrete" else np.ravel(value)


def unflatten(space: Space, rows: Any) -> List[Any]:
    """The raw observations behind rows that old RLlib preprocessed."""
    rows = rows.reshape(len(rows), -1)
    if space["children"]:
        ends = np.cumsum([flat_size(child) for child in space["children"]])
        parts = zip(space["children"], np.split(rows, ends[:-1], axis=1))
        return _nest(space, [unflatten(child, part) for child, part in parts])
    if space["kind"] == "Discrete":
        return [int(value) for value in rows.argmax(1)]
    if space["kind"] == "MultiDiscrete":
        return list(rows.round().astype(np.int64))
    dtype = np.int8 if space["kind"] == "MultiBinary" else space["dtype"]
    return [row.reshape(space["shape"]).astype(dtype) for row in rows]


def _nest(space: Space, columns: List[List[Any]]) -> List[Any]:
    if space["kind"] == "Tuple":
        return list(zip(*columns))
    return [collections.OrderedDict(zip(space["keys"], row)) for row in zip(*columns)]


def _bounds(space: Space) -> Tuple[Any, Any]:
    zeros = np.zeros(space["shape"])
    return np.asarray(zeros + space["low"]), np.asarray(zeros + space["high"])

"""The parts of a Dict or Tuple observation, which the trace has as slices of the flat one."""

from __future__ import annotations

import builtins
import json
from collections.abc import Iterable
from typing import Any

import numpy as np
import tree
from ray.rllib.models.modelv2 import restore_original_dimensions

from rnn_migrate.export.code import Expression, Identifiers
from rnn_migrate.export.values import BATCH, Value


class Observation:
    def __init__(self, space: Any, by_name: bool, taken: Iterable[str]) -> None:
        """With `by_name`, the module gets the parts from RLlib. Otherwise it slices them."""
        self.flat = Expression("inputs")
        self.sources: dict[Expression, str] = {}  # where each part is, if it is read by name
        self._by_name = by_name
        self._parts: dict[tuple[int, int], Value] = {}  # by their columns
        names = Identifiers([*taken, *dir(builtins)], "_in")
        columns = np.arange(np.prod(space.shape, dtype=int))[None]
        self._spans = {self.flat: range(columns.size)}  # the columns that each slice holds
        restored = restore_original_dimensions(columns, space, "numpy")
        for path, part in tree.flatten_with_path(restored):
            if path and isinstance(part, np.ndarray) and part.size:
                words = path if isinstance(path[0], str) else ("obs", *path)
                code = Expression(names.take("_".join(map(str, words))))
                self._parts[part.min(), part.max() + 1] = Value(code, (BATCH, *part.shape[1:]))
                if by_name:
                    keys = "".join(f"[{json.dumps(key, ensure_ascii=False)}]" for key in path)
                    self.sources[code] = f'input_dict["obs"]{keys}.float()'

    def part(self, whole: Expression, columns: slice, sliced: Expression) -> Value | None:
        """What to read in place of `sliced`, which is `whole[..., columns]`."""
        is_fixed = all(isinstance(end, int | None) for end in (columns.start, columns.stop))
        if whole not in self._spans or sliced is whole or not is_fixed:
            return None
        span = self._spans[sliced] = self._spans[whole][columns]
        part = self._parts.get((span.start, span.stop))
        if part and not self._by_name:
            sliced.name, sliced.stands_alone = part.code.template, True
        return part if self._by_name else None

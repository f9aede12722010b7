"""Variables in `.npz` files: written one at a time, and named so that a loader can check them."""

from __future__ import annotations

import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np


def save_arrays(path: Path, arrays: Iterable[tuple[str, Any]]) -> None:
    """Unlike `np.savez`, this never holds more than one array."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays:
            with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                np.lib.format.write_array(entry, np.asarray(array), allow_pickle=False)


def keys_for(variables: Sequence[Any]) -> Iterator[str]:
    """Each variable's name, numbered where two models use the same one."""
    seen: Counter[str] = Counter()
    for variable in variables:
        name = variable.name.rpartition(":")[0]
        seen[name] += 1
        yield name if seen[name] == 1 else f"{name}:{seen[name]}"


def is_key_of(key: str, variable: Any) -> bool:
    """Allows for the outer scopes and the numbers that depend on what was built before."""
    saved, built = (
        re.sub(r"(_\d+)+(?=/|$)", "", name.split(":")[0]) for name in (key, variable.name)
    )
    return f"/{built}".endswith(f"/{saved}")

"""Syntax trees live to the end of a run, so looking for cycles in them is wasted time."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def without_collecting() -> Iterator[None]:
    collects = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collects:
            # Freezing and thawing ages them unseen, or the next allocation would scan them all.
            gc.freeze()
            gc.unfreeze()
            gc.enable()

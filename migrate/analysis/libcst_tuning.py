"""Spares LibCST work that has no use here. Together this halves the time that it takes."""

from __future__ import annotations

from abc import ABCMeta
from contextlib import nullcontext

import libcst as cst
from libcst._nodes.internal import CodegenState


class _NodeClass(ABCMeta):
    """Nothing is registered as a node, so the quick test gives the same answer."""

    __instancecheck__ = type.__instancecheck__


# Nodes are keys everywhere. LibCST compares them by identity too, but in Python.
for _kind in vars(cst).values():
    if isinstance(_kind, type) and issubclass(_kind, cst.CSTNode):
        _kind.__hash__, _kind.__eq__ = object.__hash__, object.__eq__  # type: ignore[method-assign]
        _kind.__class__ = _NodeClass  # type: ignore[assignment]

# Its own does nothing too, by way of a generator for each node that is printed.
_NOTHING = nullcontext()
CodegenState.record_syntactic_position = lambda *_, **__: _NOTHING  # type: ignore[method-assign, assignment]
_VALIDATE = cst.CSTNode.__post_init__


def parse_trusted(text: str) -> cst.Module:
    """For text that Python has accepted, whose nodes need not each be validated."""
    cst.CSTNode.__post_init__ = lambda self: None  # type: ignore[method-assign]
    try:
        return cst.parse_module(text)
    finally:
        cst.CSTNode.__post_init__ = _VALIDATE  # type: ignore[method-assign]

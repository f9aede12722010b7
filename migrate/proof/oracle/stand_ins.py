"""Modules that stand in for those of old libraries, and an `__import__` that hands them out."""

import builtins
import collections.abc
import importlib
import math
import types
from typing import Any, Callable, Dict, Sequence

import gymnasium
import numpy as np


class StandInPackage(types.ModuleType):
    """A module of the given names, which looks for any other in `sources`."""

    def __init__(self, name: str, *sources: Any, **names: Any) -> None:
        super().__init__(name)
        vars(self).update(names)
        self._sources = sources

    def __getattr__(self, name: str) -> Any:
        for source in self._sources:
            if not name.startswith("__") and hasattr(source, name):
                return getattr(source, name)
        if name.startswith("__"):
            raise AttributeError(name)
        raise NotEmbedded(self.__name__ + "." + name)


class NotEmbedded(AttributeError):
    def __init__(self, name: str) -> None:
        super().__init__(
            "the embedded runtime has no {}; if the old libraries did, use --legacy-python".format(
                name
            )
        )


def walk(module: Any, names: Sequence[str]) -> Any:
    for name in names:
        module = getattr(module, name)
    return module


def importer_for(root_of: Callable[[str], Any]) -> Callable[..., Any]:
    """`root_of` gives the stand-in for a top-level package, or None to leave it as it is."""

    def old_import(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        top, *rest = name.split(".")
        root = None if level else root_of(top)
        if root is None:
            return builtins.__import__(name, globals, locals, fromlist, level)
        try:
            module = walk(root, rest)
            for wanted in fromlist or ():
                getattr(module, wanted)
        except AttributeError as error:
            if name.startswith(("tensorflow.python", "numpy.")):
                importlib.import_module(name)
                return builtins.__import__(name, globals, locals, fromlist)
            raise ImportError(str(error)) from None
        return module if fromlist else root

    return old_import


# Aliases that NumPy has since removed.
_NUMPY_NAMES = {"product": np.prod, "float": float, "int": int, "object": object, "Inf": np.inf}
_NUMPY_NAMES.update(asscalar=np.ndarray.item, math=math, NaN=np.nan, round_=np.round)
_NUMPY_NAMES.update(bool8=np.bool_, alltrue=np.all, sometrue=np.any, row_stack=np.vstack)
_NUMPY = StandInPackage("numpy", np, NINF=-np.inf, infty=np.inf, float_=np.float64, **_NUMPY_NAMES)
COMMON_ROOTS: Dict[str, Any] = {
    "gym": gymnasium,
    "numpy": _NUMPY,
    "collections": StandInPackage("collections", collections, collections.abc),
}

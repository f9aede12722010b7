"""Tells whether the user's code keeps a layer where the next policy would find it."""

import gc
import sys
import types
from typing import Any, Iterable, Set

from rnn_migrate.proof.worker import project
from rnn_migrate.proof.worker.variables import LAYER_BASES

HOLDERS = (dict, list, tuple, set, frozenset, staticmethod, classmethod, property)
HOLDING_MODULES = ("functools", "collections", "types", "argparse")


def keeps_layers(model_class: type, loaded: project.Project, more: Iterable[Any] = ()) -> bool:
    """In a global, a class attribute, a default argument, a closure or a cache."""
    modules = set(loaded.modules)
    pending = [model_class, *more, *(vars(sys.modules[n]) for n in modules if n in sys.modules)]
    seen = {}  # Holding each object keeps its id its own.
    while pending:
        value = pending.pop()
        if id(value) not in seen:
            seen[id(value)] = value
            if any(
                c.__name__ in LAYER_BASES or c.__name__ == "Variable" for c in type(value).__mro__
            ):
                return True
            if _may_hold(value, modules):
                pending += gc.get_referents(value)
    return False


def _may_hold(value: Any, modules: Set[str]) -> bool:
    """Libraries' own objects lead to everything, so they are left out."""
    kind = type(value)
    if kind is types.FunctionType:
        return value.__code__.co_filename in project.files
    if issubclass(kind, type):
        return value.__module__ in modules
    is_holder = issubclass(kind, HOLDERS) or kind.__name__ == "cell"
    return is_holder or kind.__module__ in modules or kind.__module__ in HOLDING_MODULES

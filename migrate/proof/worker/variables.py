"""Watches variables being created, and notes each one's layer and the user's line."""

import functools
import os
import sys
from typing import Any, Callable, Dict, List, Optional, Tuple

import numpy as np

from rnn_migrate.proof.worker import project

LAYER_BASES = {"Layer", "RNNCell", "AbstractModule"}
HELPER_FILE = "migrated_layers.py"
# Layer attributes whose defaults differ between the old and new libraries.
SETTINGS = ("recurrent_activation", "epsilon", "momentum", "padding", "strides", "dilation_rate")
LARGE = 8 * 2**20  # numbers in one variable
_skips_large_initializers = False


def skip_large_initializers(skips: bool) -> None:
    """For weights that will be loaded anyway. An initializer takes thrice its variable's memory."""
    global _skips_large_initializers
    _skips_large_initializers = skips


class VariableLog:
    """A variable creator. `variables` and `describe()` are in creation order."""

    def __init__(self) -> None:
        self.variables: List[Any] = []
        self.owners: List[Any] = []
        self.sites: List[Optional[Dict[str, Any]]] = []

    def __call__(self, create: Callable[..., Any], **arguments: Any) -> Any:
        initial = arguments.get("initial_value")
        if _skips_large_initializers and isinstance(initial, functools.partial) and initial.args:
            if np.prod(initial.args[0]) > LARGE:
                zeros = sys.modules["tensorflow"].zeros
                arguments["initial_value"] = lambda: zeros(initial.args[0], arguments["dtype"])
        variable = create(**arguments)
        owner, site = look_up_stack()
        # In eager mode a Keras model counts the batches of its own `fit`.
        if not ("Model" in class_names(owner) and variable.dtype.is_integer):
            self.add(variable, owner, site)
        return variable

    def add(self, variable: Any, owner: Any, site: Optional[Dict[str, Any]]) -> None:
        if not any(variable is known for known in self.variables):
            self.variables.append(variable)
            self.owners.append(owner)
            self.sites.append(site)

    def constrained(self) -> Dict[int, Any]:
        pairs = enumerate(self.variables)
        return {index: v.constraint(v) for index, v in pairs if getattr(v, "constraint", None)}

    def describe(self) -> List[Dict[str, Any]]:
        layers: Dict[Any, int] = {}
        described = []
        for variable, owner, site in zip(self.variables, self.owners, self.sites):
            name = variable.name.rpartition(":")[0]
            scope, _, role = name.rpartition("/")
            # Functions such as RLlib's `linear` have no layer: one line and scope stand for it.
            key = (scope, str(site)) if owner is None else id(owner)
            described.append(
                {
                    "name": name,
                    "role": role,
                    "shape": variable.shape.as_list(),
                    "dtype": variable.dtype.base_dtype.name,
                    "trainable": bool(getattr(variable, "trainable", True)),
                    "layer": layers.setdefault(key, len(layers)),
                    "layer_classes": class_names(owner),
                    "forget_bias": _forget_bias(owner),
                    "settings": _settings(owner),
                    "site": site,
                }
            )
        return described


def look_up_stack() -> Tuple[Any, Optional[Dict[str, Any]]]:
    """The innermost layer at work, and the user's line that called it."""
    owner, site, fallback = None, None, None
    frame: Any = sys._getframe(1)
    while frame and not site:
        code = frame.f_code
        instance = frame.f_locals.get("self") if code.co_varnames[:1] == ("self",) else None
        # A stack or wrapper of cells sees its inner cells' variables go through this getter.
        is_getter = code.co_name == "_rnn_get_variable"
        if owner is None and not is_getter and LAYER_BASES.intersection(class_names(instance)):
            owner = instance
        if code.co_filename in project.files:
            here = {"path": code.co_filename, "line": frame.f_lineno}
            fallback = fallback or here
            inside_owner = instance is not None and instance is owner
            if not inside_owner and os.path.basename(code.co_filename) != HELPER_FILE:
                site = here
        frame = frame.f_back
    return owner, site or fallback


def class_names(instance: Any) -> List[str]:
    return [] if instance is None else [cls.__name__ for cls in type(instance).__mro__]


def _forget_bias(owner: Any) -> float:
    value = getattr(owner, "_forget_bias", 0.0)
    return float(value) if isinstance(value, (int, float)) else 0.0


def _settings(owner: Any) -> Dict[str, str]:
    values = {name: getattr(owner, name, None) for name in SETTINGS}
    return {
        name: str(getattr(value, "__name__", value))
        for name, value in values.items()
        if value is not None
    }

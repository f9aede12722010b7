"""What is known of a variable on either side, and of the layer that it belongs to."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

NORM_ROLES = ("gamma", "beta", "moving_mean", "moving_variance")


@dataclass(frozen=True)
class SourceLine:
    path: str
    line: int
    text: str = ""

    def __str__(self) -> str:
        return f"{self.path}:{self.line}"


@dataclass(frozen=True)
class Variable:
    index: int  # in creation order
    name: str
    role: str  # the last part of the name
    shape: tuple[int, ...]
    dtype: str
    trainable: bool
    layer: int  # the same for all variables of one layer or cell
    layer_classes: tuple[str, ...] = ()  # the layer's class and its bases
    forget_bias: float = 0.0  # what the cell adds at run time
    settings: Mapping[str, str] = field(default_factory=dict)
    site: SourceLine | None = None
    outputs_first: bool = False  # as in PyTorch's kernels, where TensorFlow has them last
    # Legacy side only.
    reached_by: tuple[str, ...] = ()  # of "logits", "values", "state" and "loss"
    value_branch: bool = False
    # Outside the policy's scope, where few algorithms trained it. Early recordings do not say.
    of_policies: bool | None = None
    # Of a ModelV2 or an RLModule: its place in `model.variables()` or the state dict, if any.
    position: int | None = None


def variables_from_json(described: Sequence[Mapping[str, Any]]) -> tuple[Variable, ...]:
    def variable(index: int, data: Mapping[str, Any]) -> Variable:
        fields: Any = {k: tuple(v) if isinstance(v, list) else v for k, v in data.items()}
        return Variable(index, **{**fields, "site": data["site"] and SourceLine(**data["site"])})

    return tuple(variable(index, data) for index, data in enumerate(described))


def group_by_layer(variables: Sequence[Variable]) -> list[tuple[Variable, ...]]:
    """Layers in creation order. Libraries differ in a norm's order, so that goes by role."""
    layers: dict[int, list[Variable]] = {}
    for variable in variables:
        layers.setdefault(variable.layer, []).append(variable)
    for layer in layers.values():
        roles = [variable.role for variable in layer]
        if set(roles) <= set(NORM_ROLES) and len(set(roles)) == len(roles):
            layer.sort(key=lambda variable: NORM_ROLES.index(variable.role))
    return [tuple(layer) for layer in layers.values()]

"""The exported module's attributes: the lines that create them, and the weights that they hold."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rnn_migrate.export.code import Expression, Identifiers
from rnn_migrate.export.initializers import LONGEST_LITERAL, fill, initialise
from rnn_migrate.export.values import Untranslatable, literal, torch_type


class Origin(NamedTuple):
    variable: Any
    axes: list[int]
    row: int | None = None


class Members:
    def __init__(self, taken: Iterable[str], initializer_of: Callable[[Any], Any]) -> None:
        self.groups: dict[str, list[str]] = {}  # the statements for each attribute
        self.stems: dict[str, str] = {}  # what each would be called if it were alone
        self.held: dict[str, list[int]] = {}  # ids of the variables, for those that have any
        self.unnamed: set[str] = set()  # layers that Keras named
        self.weights: dict[str, np.ndarray] = {}  # the state dict
        self.origins: dict[str, Origin] = {}  # for those entries of it that are variables
        self.notes: list[str] = []
        self.variables: set[int] = set()  # ids of the TensorFlow variables that are carried over
        self._taken = [*taken]
        self._names = Identifiers(self._taken, "_layer")
        self._initializer_of = initializer_of
        self._known: dict[Any, str] = {}  # how each thing is spelled after "self."

    def module(self, layer: Any, constructor: str, variables: Sequence[Any]) -> tuple[str, bool]:
        """The attribute for a layer, and whether it is new. Layers that share weights share it."""
        key = (constructor, *map(id, variables)) if variables else id(layer)
        is_new = key not in self._known
        if is_new:
            self._known[key] = name = self._take(layer_name(layer), variables)
            self.add(f"self.{name} = {constructor}")
            if _is_unnamed(layer):
                self.unnamed.add(name)
        return self._known[key], is_new

    def weight(
        self,
        path: str,
        variable: Any,
        initializer: Any,
        axes: Sequence[int] | None = None,
        trainable: bool = True,
        default: float | None = None,
    ) -> None:
        """Carry a variable over to `self.<path>`, whose constructor fills it with `default`."""
        axes = range(len(variable.shape)) if axes is None else axes
        self.weights[path] = np.asarray(variable.numpy()).transpose(axes)
        self.origins[path] = Origin(variable, list(axes))
        if list(axes) == sorted(axes) or len(axes) == 2:  # for operations that read it too
            self._known[id(variable)] = path if list(axes) == sorted(axes) else f"{path}.T"
        target = f"self.{path}"
        lines = initializer and initialise(target, initializer, tuple(variable.shape), list(axes))
        if not lines:
            self.notes.append(
                f"The initializer of {path} has no translation. Its weights are carried over, "
                "but a model that is built afresh starts from other values."
            )
            lines = [f"# The original's initializer of {path} has no translation."]
        if default is None or lines != [fill(target, default)]:
            self.add(*lines)
        if not trainable:
            self.add(f"{target}.requires_grad_(False)")

    def add(self, *lines: str) -> None:
        self.groups[next(reversed(self.groups))].extend(lines)

    def parameter(self, variable: Any) -> Expression:
        """A variable that operations read directly."""
        if id(variable) not in self._known:
            scopes = variable.name.split(":")[0].removesuffix("/value").split("/")
            scopes = [scope for scope in scopes if not re.search(r"_cell(_\d+)?$", scope)]
            scopes = [re.sub(r"^(rnn|weight)_\d+$", r"\1", scope) for scope in scopes]
            name = self._take("_".join(dict.fromkeys(scopes[-2:])), [variable])
            shape = str(list(variable.shape))[1:-1] or "()"
            kind = torch_type(variable.dtype.name)
            zeros = f"torch.zeros({shape}){'' if kind == 'float' else f'.{kind}()'}"
            self.add(
                f"self.{name} = nn.Parameter({zeros})"
                if variable.trainable
                else f'self.register_buffer("{name}", {zeros})'
            )
            self.weight(name, variable, self._initializer_of(variable), default=0)
        return Expression(f"self.{self._known[id(variable)]}")

    def constant(self, array: np.ndarray) -> Expression:
        key = (array.dtype.name, array.shape, array.tobytes())
        if key not in self._known:
            self._known[key] = name = self._take("constant", [])
            kind = torch_type(array.dtype.name)
            dtype = f", dtype=torch.{kind}" if kind in ("double", "half") else ""
            if array.size <= LONGEST_LITERAL:
                tensor = f"torch.tensor({literal(array)}{dtype})"
                self.add(f'self.register_buffer("{name}", {tensor}, persistent=False)')
            else:
                self.weights[name] = array
                zeros = f"torch.zeros({list(array.shape)}, dtype=torch.{kind})"
                comment = "# A constant too large to print: its values are in the saved weights."
                self.add(comment, f'self.register_buffer("{name}", {zeros})')
                self.notes.append(f"The constant {name} is kept with the weights: load them.")
        return Expression(f"self.{self._known[key]}")

    def fresh_names(self, attributes: Iterable[str]) -> dict[str, str]:
        """What these would be called in a module of their own, numbered as they were made."""
        names = Identifiers(self._taken, "_layer")
        new = {name: names.take(self.stems[name]) for name in self.groups if name in attributes}
        return {name: new[name] for name in attributes}

    def nest(self, inner: Mapping[str, str], stem: str, constructor: str) -> str:
        """Moves attributes, under their `inner` names, into a new one that takes their place."""
        name = self._names.take(stem)
        last = next(old for old in reversed(self.groups) if old in inner)
        self.stems[last] = stem
        self.groups[last] = [f"self.{name} = {constructor}"]
        self.held[last] = [variable for old in inner for variable in self.held.pop(old, ())]
        for old in inner.keys() - {last}:
            del self.groups[old], self.stems[old]
        self._move_weights({old: f"{name}.{new}" for old, new in inner.items()})
        self._rekey({last: name})
        return name

    def rename(self, names: Mapping[str, str]) -> None:
        for lines in self.groups.values():
            lines[:] = [renamed(line, names) for line in lines]
        self._move_weights(names)
        self._rekey(names)

    def _rekey(self, names: Mapping[str, str]) -> None:
        self.groups, self.stems = _rekeyed(self.groups, names), _rekeyed(self.stems, names)
        self.held = _rekeyed(self.held, names)

    def _move_weights(self, paths: Mapping[str, str]) -> None:
        self.weights, self.origins = _rekeyed(self.weights, paths), _rekeyed(self.origins, paths)
        self.notes = [renamed(note, paths) for note in self.notes]

    def _take(self, stem: str, variables: Sequence[Any]) -> str:
        name = self._names.take(stem)
        self.groups[name], self.stems[name] = [], stem
        if variables:
            self.held[name] = [*map(id, variables)]
        for variable in variables:
            if id(variable) in self.variables:
                raise Untranslatable(f"it shares {variable.name} with a layer of another kind")
            self.variables.add(id(variable))
        return name


def renamed(text: str, names: Mapping[str, str]) -> str:
    """Code or a note, with other names for the attributes in it."""
    mention = r'(self\.(?:register_buffer\(")?|initializer of |The constant )(\w+)'
    return re.sub(mention, lambda it: it[1] + names.get(it[2], it[2]), text)


def _rekeyed(table: Mapping[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
    paths = (key.partition(".") for key in table)
    return {
        names.get(head, head) + dot + rest: table[head + dot + rest] for head, dot, rest in paths
    }


def _is_unnamed(layer: Any) -> bool:
    return re.sub(r"_\d+$|_", "", layer.name) == type(layer).__name__.lower()


def layer_name(layer: Any) -> str:
    """The user's name for a layer, without the number that Keras gives an unnamed one."""
    return re.sub(r"_\d+$", "", layer.name) if _is_unnamed(layer) else str(layer.name)

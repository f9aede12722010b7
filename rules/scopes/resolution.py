"""How a group's layers are named and shared, where no run-time scopes are needed for it."""

from __future__ import annotations

from dataclasses import dataclass, field

import libcst as cst


class Unresolved(Exception):
    """Which layers are one can be told only at run time."""


@dataclass(frozen=True)
class Prefix:
    """What goes before a layer's own name: perhaps the function's parameter, then some scopes."""

    from_parameter: bool = False
    scopes: tuple[str | cst.BaseExpression, ...] = ()


@dataclass
class Passing:
    """A value that goes from a hook down to the functions that need it."""

    name: str = ""
    takers: set[cst.CSTNode] = field(default_factory=set)  # the functions
    makers: set[cst.CSTNode] = field(default_factory=set)  # the steps of cells, which start it
    given: dict[cst.Call, Prefix] = field(default_factory=dict)


@dataclass
class Resolution:
    """Layers go by the call that makes them. One without a prefix gets a number at run time."""

    prefixes: dict[cst.CSTNode, Prefix] = field(default_factory=dict)
    optional: set[cst.CSTNode] = field(default_factory=set)  # whose names may be None
    keeps_names: bool = False  # whether every layer is called what it was
    # For shared layers that had no name: how many of their kind came before in their scope.
    numbers: dict[cst.CSTNode, int] = field(default_factory=dict)
    loops: dict[cst.CSTNode, cst.For] = field(default_factory=dict)  # whose rounds number them too
    # Shared layers that become a variable, by the statement before which it is set.
    hoisted: dict[cst.CSTNode, tuple[cst.CSTNode, str]] = field(default_factory=dict)
    # Shared layers that are looked up by name, in a dict that the hook makes.
    looked_up: set[cst.CSTNode] = field(default_factory=set)
    # Layers whose weights all policies have in common, with their scope and their own name.
    of_policies: dict[cst.CSTNode, tuple[Prefix, cst.BaseExpression]] = field(default_factory=dict)
    has_one_policy: bool = False  # so that only its own networks share those
    made_once: set[cst.CSTNode] = field(default_factory=set)  # of those, and so plain layers
    scope: Passing = field(default_factory=Passing)
    store: Passing = field(default_factory=Passing)

    def is_shared(self, call: cst.CSTNode) -> bool:
        return call in self.hoisted or call in self.looked_up

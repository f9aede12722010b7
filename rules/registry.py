"""The lists of rules and fixers. Each is a module in this package that registers itself."""

from __future__ import annotations

import functools
import importlib
import pkgutil
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum, auto
from typing import TYPE_CHECKING, Any, Literal, TypeVar

if TYPE_CHECKING:
    from rnn_migrate.rules.project.draft import Draft

# A handler takes the site and a node. It returns source text, nodes, or None for "not mine".
Handler = TypeVar("Handler", bound=Callable[[Any, Any], Any])
Entry = tuple["Rule", Callable[[Any, Any], Any]]

RULES: list[Rule] = []
CALLS: dict[str, Entry] = {}
REFERENCES: dict[str, Entry] = {}
NODES: dict[type, list[Entry]] = defaultdict(list)
PLANNERS: list[Entry] = []
_FIXERS: list[Fixer] = []


@dataclass(frozen=True)
class Rule:
    """`before` and `after` are lines of a hook; the tests run them and the docs show them."""

    name: str
    summary: str
    before: str
    after: str
    # A portable rule's output also works in TF1 graph code, so other callers are not harmed.
    portable: bool = False
    is_last: bool = False  # It sees only the nodes that no other rule has taken.

    def __post_init__(self) -> None:
        RULES.append(self)

    def on_call(self, *names: str) -> Callable[[Handler], Handler]:
        """Handles calls of library functions, by canonical name. "a.b.*" covers a namespace."""
        return self._named(CALLS, names)

    def on_reference(self, *names: str) -> Callable[[Handler], Handler]:
        """Handles the names themselves, wherever no call handler took them."""
        return self._named(REFERENCES, names)

    def on_node(self, *kinds: type) -> Callable[[Handler], Handler]:
        def register(handler: Handler) -> Handler:
            for kind in kinds:
                NODES[kind].append((self, handler))
            return handler

        return register

    def on_unit(self, handler: Handler) -> Handler:
        """Looks at a whole function first, to plan replacements that span statements."""
        PLANNERS.append((self, handler))
        return handler

    def _named(
        self, table: dict[str, Entry], names: tuple[str, ...]
    ) -> Callable[[Handler], Handler]:
        def register(handler: Handler) -> Handler:
            if taken := table.keys() & set(names):
                raise ValueError(f"two rules handle {sorted(taken)}")
            table.update(dict.fromkeys(names, (self, handler)))
            return handler

        return register


class Stage(IntEnum):
    """Fixers run in this order, and by name within a stage. Each sees the edits before it."""

    MODELS = auto()
    ENVIRONMENTS = auto()
    CONFIGS = auto()
    CALLS = auto()
    IMPORTS = auto()
    LAUNCHES = auto()
    NEW_STACK = auto()
    PRUNING = auto()
    SETUP = auto()
    LEFTOVERS = auto()  # These only report: the new texts are being checked meanwhile.


# "models" is the scope of `--models-only`, and so runs on any project.
RunsOn = Literal["old RLlib", "any RLlib", "models"]


@dataclass(frozen=True)
class Fixer:
    """A rule for the project around the models. Its example is a `file` of a Ray 0.7.7 project."""

    name: str
    summary: str
    stage: Stage
    before: str
    after: str  # a part of the new text, or "" where the fixer only reports
    run: Callable[[Draft], object]
    file: str = "train.py"
    runs_on: RunsOn = "old RLlib"
    to_rlmodule: bool = False  # runs only under `--to rlmodule`


def fixer(
    name: str, summary: str, stage: Stage, *, before: str, after: str, **options: Any
) -> Callable[[Callable[[Draft], None]], None]:
    return lambda run: _FIXERS.append(Fixer(name, summary, stage, before, after, run, **options))


def fixers() -> list[Fixer]:
    load()
    return sorted(_FIXERS, key=lambda fixer: (fixer.stage, fixer.name))


def find(table: dict[str, Entry], name: str) -> Entry | None:
    """The handler for the name itself, or else for the closest namespace around it."""
    entry = table.get(name)
    while not entry and name:
        name = name.rpartition(".")[0]
        entry = table.get(f"{name}.*")
    return entry


@functools.cache
def load() -> list[Rule]:
    package = importlib.import_module(__name__.rpartition(".")[0])
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        if ".emitted." not in module.name:
            importlib.import_module(module.name)
    # The first handler to answer wins, so their order must not depend on that of the imports.
    for entries in (*NODES.values(), PLANNERS):
        entries.sort(key=lambda entry: (entry[0].is_last, entry[0].name))
    return sorted(RULES, key=lambda rule: rule.name)

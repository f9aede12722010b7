"""What can be guessed for one model, and which change a failure suggests."""

from __future__ import annotations

import ast
import copy
import itertools
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from rnn_migrate.proof.infer import spaces
from rnn_migrate.proof.infer.clues import Clues
from rnn_migrate.proof.infer.declared import Declaration, Declarations
from rnn_migrate.proof.infer.options import CONV_FILTERS, SIZE, option_paths, option_values
from rnn_migrate.proof.infer.reads import (
    ACTION,
    CONFIG,
    OBS,
    OPTIONS,
    KeyPath,
    ReadFunction,
    Reads,
)
from rnn_migrate.proof.records.setup import Setup
from rnn_migrate.proof.records.subjects import Subject
from rnn_migrate.proof.worker.records import Failure
from rnn_migrate.scenario.record import Scenario
from rnn_migrate.scenario.spaces import Space

# A value for each unknown: the parts of the observation, ACTION, options and config keys.
Guess = Mapping[KeyPath, Any]

MOST_DECLARED = 3  # spaces of each kind that are tried
MOST_VALUES = 120_000  # in the spaces, unless the hook states more; they slow the proof
_FROM_OPTIONS = ("TypeError", "AttributeError", "IndexError", "AssertionError", "UnboundLocalError")


class Guesser:
    def __init__(
        self, subject: Subject, scenario: Scenario, base: Setup, sharing: Sequence[bool]
    ) -> None:
        """`base` holds what is known, and `sharing` the values that `vf_share_layers` may have."""
        self._subject, self._scenario, self._base = subject, scenario, base
        self._project = project = Declarations(subject.project, subject.model.path)
        functions = list(_reached_functions(subject, project))
        self._reads = reads = Reads(functions)
        nodes = (node for function in functions for node in ast.walk(function.node))
        self._of_bytes = any(isinstance(n, ast.Constant) and n.value == 255 for n in nodes)
        self._choices: dict[KeyPath, Sequence[Any]] = {(CONFIG, "vf_share_layers"): sharing}
        self._declared: dict[str, list[Declaration]] = {"observation": [], "action": []}
        if not scenario.observation:
            for path in spaces.leaf_paths(reads):
                self._choices[path] = spaces.leaf_spaces(reads, path, self._of_bytes)
            fitting = [d for d in project.spaces("observation") if self._shared_leaves(d.value)]
            fitting.sort(key=lambda declared: -self._shared_leaves(declared.value))
            self._declared["observation"] = fitting[:MOST_DECLARED]
        if not scenario.action:
            self._declared["action"] = project.spaces("action")[:MOST_DECLARED]
            self._choices[ACTION] = [*spaces.ACTIONS, *(d.value for d in self._declared["action"])]
        # RLlib's own default is chosen by the image's size, and only code that asks for it gets it.
        if "conv_filters" in subject.model.words and not base.config.get("conv_filters"):
            own_default = [None] if "_get_filter_config" in subject.model.words else []
            self._choices[CONFIG, "conv_filters"] = [*own_default, CONV_FILTERS, 4]
        if base.own_state and base.wraps and not base.config.get("state_shape"):
            # None has the worker ask the class, which fails if it cannot make its own state.
            self._choices[CONFIG, "state_shape"] = [None, *([SIZE] * n for n in (2, 1, 4, 3))]
        self._table = self._add_options(project)

    def first_guesses(self) -> list[Guess]:
        """What the project declares, and then what the code alone suggests."""
        plain = {path: choices[0] for path, choices in self._choices.items()}
        actions, guesses = self._declared["action"], []
        for declared in self._declared["observation"]:
            guess = {path: value for path, value in plain.items() if path != (OBS,)}
            guess |= spaces.leaves_of(declared.value)
            beside = [action.value for action in actions if action.path == declared.path]
            guesses.append(guess | {ACTION: beside[0]} if beside else guess)
        if actions and not guesses:
            guesses.append(plain | {ACTION: actions[0].value})
        return [*(guess for guess in guesses if _size(guess) <= MOST_VALUES), plain]

    def changes(self, guess: Guess, failure: Failure) -> Iterator[Guess]:
        """The guess with one thing changed. Each unknown takes its turn."""
        if failure.kind == "KeyError" and (key := re.fullmatch(r"'(.+)'", failure.message)):
            yield from self._with_key(guess, key[1])
        if missing := re.search(r"missing \d+ required .*arguments?: (.*)", failure.message):
            paths = [(OPTIONS, name) for name in re.findall(r"'(\w+)'", missing[1])]
            yield {**guess, **{path: self._values(path)[0] for path in paths}}
        clues = Clues(failure.message, self._numbers_at(failure.site))
        options_first = failure.kind in _FROM_OPTIONS
        paths = sorted(guess, key=lambda path: (path[0] == OPTIONS) != options_first)
        fitted = ([{p: v} for v in clues.fit(p, guess[p], self._values(p))] for p in paths)
        others = ([{p: v} for v in self._values(p) if v != guess[p]] for p in paths)
        for change in _in_turn([_in_turn(fitted), _in_turn(others)]):
            if _size({**guess, **change}) <= max(MOST_VALUES, _size(guess)):
                yield {**guess, **change}

    def setup_for(self, guess: Guess) -> Setup:
        action = self._scenario.action or guess[ACTION]
        leaves = {path: space for path, space in guess.items() if path[0] == OBS}
        observation = self._scenario.observation or spaces.assemble(leaves, action)
        config = {p[1]: value for p, value in guess.items() if p[0] == CONFIG and value is not None}
        setup = replace(self._base, observation=observation, action=action).with_config(**config)
        return setup.with_options(_nested(guess, self._base.options))

    def assumptions(self, guess: Guess) -> Iterator[str]:
        setup = self.setup_for(guess)
        for kind, declarations in self._declared.items():
            if getattr(self._scenario, kind) is None:
                space = getattr(setup, kind)
                source = next((d for d in declarations if d.value == space), None)
                how = f"is the one in {self._place(source)}" if source else "was guessed"
                yield f"The {kind} space {space} {how}: the original runs with it."
        options = {path: value for path, value in guess.items() if path[0] == OPTIONS}
        table = self._table.value if self._table else {}
        taken = {path: value for path, value in options.items() if _entry(table, path) == [value]}
        if self._table and taken:
            place = self._place(self._table)
            yield f"The custom options {_nested(taken, {})} are those in {place}."
        if guessed := {path: value for path, value in options.items() if path not in taken}:
            yield f"The custom options {_nested(guessed, {})} were guessed from how they are used."
        for path, value in guess.items():
            if path[0] == CONFIG and path[1] != "vf_share_layers" and value is not None:
                yield f"{path[1]} is {value}."

    def _shared_leaves(self, observation: Space) -> int:
        """How many of the parts that the hook reads a space has. 0 if it is another model's."""
        read, has = (
            [path for path in self._choices if path[0] == OBS],
            spaces.leaves_of(observation),
        )
        if read == [(OBS,)]:
            return 1 if observation.children else 2
        return sum(any(other[: len(path)] == path for other in has) for path in read)

    def _add_options(self, project: Declarations) -> Declaration | None:
        """Returns the project's table that has the most of them."""
        paths = [p for p in option_paths(self._reads) if not _entry(self._base.options, p)]
        tables = list(project.option_tables()) if paths else []
        best = max(tables, key=lambda t: sum(len(_entry(t.value, p)) for p in paths), default=None)
        for path in paths:
            declared = _entry(best.value, path) if best else []
            self._choices[path] = [*declared, *option_values(self._reads, path)]
        return best

    def _values(self, path: KeyPath) -> Sequence[Any]:
        if path in self._choices:
            return self._choices[path]
        if path[0] == OBS:
            return spaces.leaf_spaces(self._reads, path, self._of_bytes)
        return option_values(self._reads, path)

    def _with_key(self, guess: Guess, key: str) -> Iterator[Guess]:
        """Some table lacks the key, in a way that reading the code did not show."""
        tables = [path[:-1] for path in guess if path[0] in (OBS, OPTIONS) and path[1:]]
        tables += [path for path, value in guess.items() if value == {}]
        for table in dict.fromkeys([*reversed(tables), (OPTIONS,), (CONFIG,)]):
            others = {path: value for path, value in guess.items() if path != table}
            yield others | {(*table, key): self._values((*table, key))[0]}

    def _numbers_at(self, site: Mapping[str, Any] | None) -> list[int]:
        """The whole numbers that a line spells out or names, and the lengths of its lists."""
        if site is None:
            return []
        file = self._project.constants(self._subject.old.root / site["path"])
        plain = (node for node in ast.walk(file.tree) if isinstance(node, ast.Constant | ast.Name))
        values = (file.value(node) for node in plain if node.lineno == site["line"])
        sizes = (len(value) if isinstance(value, list) else value for value in values)
        return [size for size in sizes if type(size) is int]

    def _place(self, declared: Declaration) -> str:
        name = os.path.relpath(declared.path, self._subject.project.root)
        return f"{name}:{declared.line}" if declared.line else name


def _size(guess: Guess) -> int:
    """Roughly how many numbers its spaces hold."""
    return sum(abs(spaces.value_count(v)) for v in guess.values() if isinstance(v, Space))


def _in_turn(sequences: Iterable[Iterable[Any]]) -> Iterator[Any]:
    rounds = itertools.zip_longest(*sequences)
    return (item for one in rounds for item in one if item is not None)


def _entry(table: Any, path: KeyPath) -> list[Any]:
    """The option's value as a list of one, or else an empty list."""
    for key in path[1:]:
        if not isinstance(table, dict) or key not in table:
            return []
        table = table[key]
    return [table]


def _nested(guess: Guess, known: Mapping[str, Any]) -> dict[str, Any]:
    options = copy.deepcopy(dict(known))
    for path in (path for path in guess if path[0] == OPTIONS):
        table = options
        for key in path[1:-1]:
            if not isinstance(table.get(key), dict):
                table[key] = {}
            table = table[key]
        table[path[-1]] = copy.deepcopy(guess[path])
    return options


def _reached_functions(subject: Subject, project: Declarations) -> Iterator[ReadFunction]:
    for path in dict.fromkeys(span.path for span in subject.model.reached):
        spans = [span for span in subject.model.reached if span.path == path]
        constants = project.constants(path)
        for parent in ast.walk(constants.tree):
            for node in ast.iter_child_nodes(parent):
                if isinstance(node, ast.FunctionDef) and any(
                    span.first_line <= node.lineno <= span.last_line for span in spans
                ):
                    name = getattr(parent, "name", "") if node.name == "__init__" else node.name
                    yield ReadFunction(name, node, constants)

"""The places where a project hands a config to RLlib, and the algorithms that can get it."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Literal
from weakref import WeakKeyDictionary

from rnn_migrate.analysis.project_view import Definition, ProjectView
from rnn_migrate.analysis.source_text import PythonFile, last_name
from rnn_migrate.analysis.values.circles import Circles
from rnn_migrate.analysis.values.dicts import Entry, Value, spread, written
from rnn_migrate.analysis.values.flow import ValueFlow
from rnn_migrate.analysis.values.inputs import declares_option
from rnn_migrate.analysis.values.syntax import argument, in_order, text_of
from rnn_migrate.knowledge.algorithms import (
    CLASS_LOOKUPS,
    RUNS_ON,
    algorithm_of_class,
    is_algorithm,
)
from rnn_migrate.knowledge.config_keys import TELLING_KEYS
from rnn_migrate.knowledge.todays_settings import STACK_KEYS
from rnn_migrate.rules.project.configs.settings import Settings
from rnn_migrate.rules.project.draft import Draft

OUR_MARK = "on today's RLlib"  # in the first line of the modules that fixers write
# Apart, and each starting with plain text, since `re` finds those far more quickly.
_LAUNCHES = (
    *(r"Trainer\b", r"Agent\(", r"_class\(", r"_cls\(", r"tune\b(?<!\wtune)"),
    *(r"Classic[A-Z]", r"rllib\.algorithms"),
)
_TRAINER_PARAMETERS = ("config", "env", "logger_creator")
_TUNE_POSITIONS = {
    "run": ("run_or_experiment", "name", "stop", "config"),
    "Experiment": ("name", "run", "stop", "config"),
}
_TUNE_FUNCTIONS = (*_TUNE_POSITIONS, "run_experiments")


@dataclass
class Choice:
    """What an expression can name."""

    algorithms: list[str] = field(default_factory=list)
    is_open: bool = False  # a run can name any other
    is_custom: bool = False  # a trainer of the project's own
    is_rllib: bool = False


@dataclass
class Launch:
    kind: Literal["trainer", "tune", "experiment"]
    file: PythonFile
    node: ast.AST  # the constructor's call, `tune.run`, or one experiment
    handover: Definition | None  # the call that RLlib gets it from; None for a YAML file alone
    algorithm: Definition
    choice: Choice
    arguments: list[Entry]  # by name, `config` and `env` among them
    config: Settings

    def given(self, name: str) -> list[Entry]:
        return [entry for entry in self.arguments if entry.key == name]

    @property
    def can_run(self) -> bool:
        """With a stock algorithm that today's Ray has an equal of."""
        names = self.choice.algorithms
        return not self.choice.is_custom and (not names or any(n in RUNS_ON for n in names))

    @property
    def is_wrapped(self) -> bool:
        return any("upgraded(" in entry.file.code(entry.value) for entry in self.given("config"))

    @property
    def is_upgraded(self) -> bool:
        return self.is_wrapped or bool(self.config.entries(*STACK_KEYS, "rl_module_spec"))


class Launches:
    def __init__(self, view: ProjectView, paths: Sequence[Path]) -> None:
        self.view, self.paths = view, paths
        self._circles = Circles(view, [path for path in paths if path.suffix in (".py", ".ipynb")])
        self._launchers = [path for path in self._circles.paths if _may_launch(view.text(path))]
        self._found: dict[Path, list[Launch]] = {}
        self.flow = ValueFlow(self._circles, lambda path: path in self.writers)

    @cached_property
    def writers(self) -> dict[Path, None]:
        """The files that may launch an algorithm, or change its config."""
        near = dict.fromkeys(p for path in self._launchers for p in self._circles.around(path))
        used = {p for path in self._launchers for p in (path, *self._circles.imported_by(path))}
        texts = ((path, self.view.text(path)) for path in near)
        return {
            p: None for p, text in texts if (p in used or _has_keys(text)) and not is_ours(text)
        }

    def skip_as(self, earlier: Launches, changed: set[Path]) -> None:
        """A file that launched nothing still does not, if nothing that it is linked to changed."""
        stale = {near for path in changed for near in self._circles.around(path)}
        self._found |= {
            p: [] for p, found in earlier._found.items() if not found and p not in stale
        }

    def near(self, path: Path) -> list[Launch]:
        """Those that a value in the file can reach."""
        return [
            launch
            for other in self._circles.around(path)
            if other in self.writers
            for launch in self._in_file(other)
        ]

    def _in_file(self, path: Path) -> list[Launch]:
        if path not in self._found:
            file = self.view.python(path)
            calls = _likely_calls(file)
            self._found[path] = [launch for call in calls for launch in self._of_call(file, call)]
        return self._found[path]

    @cached_property
    def all(self) -> list[Launch]:
        found = [launch for path in self.writers for launch in self._in_file(path)]
        loaded = {launch.file for launch in found}
        loaded |= {made.file for launch in found for made in launch.config.dicts}
        for data in self.flow.inputs.experiment_files:
            if data.path in self.paths and data.root and data not in loaded:
                found += self._experiments(Definition(data, data.root), None)
        return found

    def choice(self, file: PythonFile, node: ast.AST | None, found: Choice | None = None) -> Choice:
        found = found or Choice()
        for value in self.flow.values(file, node):
            inner = getattr(value, "node", None)
            name = text_of(inner) or algorithm_of_class(_dotted(value))
            if is_algorithm(name):
                found.algorithms += [str(name)] * (name not in found.algorithms)
                found.is_rllib = True
            elif isinstance(inner, ast.Call) and last_name(inner) in CLASS_LOOKUPS:
                found.is_rllib |= last_name(inner) != "get_trainable_cls"
                named = argument(inner, 0, "alg", "trainable_name")
                self.choice(value.file, named, found)  # type: ignore[union-attr]
            elif self._is_custom_trainer(value):
                found.is_custom = found.is_rllib = True
            elif not isinstance(inner, (ast.Constant, ast.FunctionDef, ast.ClassDef, ast.Lambda)):
                found.is_open = True
        return found

    def _is_custom_trainer(self, value: Value) -> bool:
        if isinstance(value, str):
            return False
        if isinstance(value.node, ast.ClassDef):
            bases = [base for base in self.view.lineage(value) if isinstance(base, str)]
            return any(re.fullmatch(r"ray\.rllib\..*(Trainer|Agent)", base) for base in bases)
        if name := text_of(value.node):
            registered = self.flow.calls("register_trainable", value.file)
            return any(
                len(given := in_order(call)) > 1
                and text_of(given[0]) == name
                and not text_of(given[1])
                and self.choice(file, given[1]).is_rllib
                for file, call in registered
            )
        return isinstance(value.node, ast.Call) and last_name(value.node) in (
            "with_updates",
            "build_trainer",
        )

    def tune_function(self, file: PythonFile, call: ast.Call) -> str:
        """The name of the function, if it is one of those that Tune starts trials with."""
        name = self.view.name(file, call.func) if last_name(call) in _tune_names(file.text) else ""
        last = name.rpartition(".")[2] if name.startswith("ray.tune.") else ""
        return last if last in _TUNE_FUNCTIONS else ""

    def _of_call(self, file: PythonFile, call: ast.Call) -> Iterator[Launch]:
        here = Definition(file, call)
        if (function := self.tune_function(file, call)) == "run_experiments":
            for table in self.flow.definitions(file, argument(call, 0, "experiments")):
                yield from self._experiments(table, here)
        elif function:
            arguments = self.arguments(file, call, _TUNE_POSITIONS[function])
            yield from self._by_name("tune", here, here, arguments)
        elif last_name(call) == "from_json" and "Experiment" in file.code(call.func):
            for spec in self.flow.definitions(file, argument(call, 1, "spec")):
                yield from self._by_name("experiment", spec, here, self.flow.entries(spec))
        elif _may_build_trainer(file, call):
            is_request = last_name(call) == "default_resource_request"
            cls = getattr(call.func, "value", call.func) if is_request else call.func
            if (choice := self.choice(file, cls)).is_rllib:
                arguments = self.arguments(file, call, _TRAINER_PARAMETERS)
                config = self._config(arguments)
                yield Launch(
                    "trainer", file, call, here, Definition(file, cls), choice, arguments, config
                )

    def arguments(self, file: PythonFile, call: ast.Call, names: Sequence[str]) -> list[Entry]:
        placed = zip(names, call.args, strict=False)
        found = [Entry(name, file, call, given, given) for name, given in placed]
        spread_out = self.flow.dicts.taken(file, spread(call))
        return [*found, *written(file, call), *(e for e in spread_out if isinstance(e, Entry))]

    def _experiments(self, table: Definition, handover: Definition | None) -> Iterator[Launch]:
        if self.flow.dicts.sources(table) is not None:
            for entry in self.flow.entries(table):
                for spec in self.flow.definitions(entry.file, entry.value):
                    arguments = _without_overridden(spec, self.flow.entries(spec))
                    yield from self._by_name("experiment", spec, handover, arguments)

    def _by_name(
        self,
        kind: Literal["tune", "experiment"],
        spec: Definition,
        handover: Definition | None,
        arguments: list[Entry],
    ) -> Iterator[Launch]:
        named = [entry for entry in arguments if entry.key in ("run", "run_or_experiment")]
        choice, config = Choice(), self._config(arguments)
        for entry in named:
            self.choice(entry.file, entry.value, choice)
        has_environment = config.entries("env") or any(e.key == "env" for e in arguments)
        is_read_in = config.unfollowed and any(map(self._is_read_in, named))
        if choice.is_rllib or (choice.is_open and (has_environment or is_read_in)):
            algorithm = Definition(named[0].file, named[0].value)
            yield Launch(kind, spec.file, spec.node, handover, algorithm, choice, arguments, config)

    def _is_read_in(self, entry: Entry) -> bool:
        """Whether an option or a loaded file names what Tune runs."""
        nodes = (value.node for value in self.flow.definitions(entry.file, entry.value))
        return any(declares_option(node) or isinstance(node, ast.Subscript) for node in nodes)

    def _config(self, arguments: list[Entry]) -> Settings:
        given = (entry for entry in arguments if entry.key == "config")
        values = [
            value for entry in given for value in self.flow.dict_values(entry.file, entry.value)
        ]
        # A file that is named at run time stands for every experiment file, and none is a config.
        tables = [data.root for data in self.flow.inputs.experiment_files]
        return Settings(self.flow, (v for v in values if getattr(v, "node", "") not in tables))


_FOUND: WeakKeyDictionary[Draft, tuple[dict[Path, str], Launches]] = WeakKeyDictionary()
_LIKELY: WeakKeyDictionary[PythonFile, list[ast.Call]] = WeakKeyDictionary()


def launches_in(draft: Draft) -> Launches:
    """Of the draft as it stands, frozen files included. Fixers that change nothing share it."""
    if draft not in _FOUND or _FOUND[draft][0] != draft.changes:
        paths = list(dict.fromkeys([*draft.scope, *sorted(draft.frozen)]))
        found = Launches(draft, paths)
        if draft in _FOUND:
            texts, earlier = _FOUND[draft]
            found.skip_as(earlier, {p for p in draft.changes if texts.get(p) != draft.changes[p]})
        _FOUND[draft] = dict(draft.changes), found
    return _FOUND[draft][1]


@lru_cache(maxsize=4096)
def _may_launch(text: str) -> bool:
    is_near_ray = "ray" in text or "Classic" in text
    return is_near_ray and any(re.search(p, text) for p in _LAUNCHES) and not is_ours(text)


@lru_cache(maxsize=4096)
def _has_keys(text: str) -> bool:
    return any(key in text for key in TELLING_KEYS)


def is_ours(text: str) -> bool:
    return OUR_MARK in text.partition("\n")[0]


def _without_overridden(spec: Definition, entries: list[Entry]) -> list[Entry]:
    """An experiment's own entry hides the one that it merges in before it."""
    keys = getattr(spec.node, "keys", [])
    own = {text_of(key) for at, key in enumerate(keys) if key and None not in keys[at:]}
    is_merged = (isinstance(e.holder, ast.Dict) and e.holder is not spec.node for e in entries)
    return [
        e for e, merged in zip(entries, is_merged, strict=True) if not merged or e.key not in own
    ]


def _dotted(value: Value) -> str:
    if isinstance(value, str):
        return value
    is_class = isinstance(value.node, ast.ClassDef)
    return f"{value.file.path.stem}.{value.node.name}" if is_class else ""  # type: ignore[attr-defined]


@lru_cache(maxsize=256)
def _tune_names(text: str) -> set[str]:
    aliases = (re.findall(rf"{name} as (\w+)", text) for name in _TUNE_FUNCTIONS)
    return set(_TUNE_FUNCTIONS).union(*aliases)


def _likely_calls(file: PythonFile) -> list[ast.Call]:
    if file not in _LIKELY:
        names, calls = {"from_json", *_tune_names(file.text)}, file.nodes(ast.Call)
        _LIKELY[file] = [c for c in calls if last_name(c) in names or _may_build_trainer(file, c)]
    return _LIKELY[file]


@lru_cache(maxsize=4096)
def _is_named_as_trainer(name: str) -> bool:
    return bool(re.search(r"(?i:trainer|agent|cls|class|algo)|^(Impala|[A-Z\d]+)$", name))


def _may_build_trainer(file: PythonFile, call: ast.Call) -> bool:
    """By its shape alone, since following what is called costs more."""
    if len(call.args) > 3 or not (call.args or call.keywords):
        return False
    name, words = last_name(call), {keyword.arg for keyword in call.keywords}
    if not words.issubset((None, *_TRAINER_PARAMETERS)) or name in CLASS_LOOKUPS:
        return False
    if name == "default_resource_request" or not name or _is_named_as_trainer(name):
        return True
    if not isinstance(call.func, ast.Name):
        return "config" in words
    bindings = file.lookup(name, call)
    return bool(words - {None}) or any(
        binding.value or (binding.imported and "rllib" in binding.imported) for binding in bindings
    )

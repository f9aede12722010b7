"""Which interface an environment will have once the fixers are done: gymnasium's, or gym's."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Iterator
from enum import Enum, auto

from rnn_migrate.analysis.environment_classes import EnvironmentClass, attribute_values, method
from rnn_migrate.analysis.environment_values import WRAPPED, EnvironmentValues, Maker
from rnn_migrate.analysis.project_view import Definition
from rnn_migrate.analysis.source_text import PythonFile
from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.rules.project.supplying import is_supplied

HELPERS = "gym_compat"
_ON_EVERY_WRAPPER = {
    *("action_space", "close", "env", "metadata", "np_random", "observation_space"),
    *("render", "reset", "spec", "step", "unwrapped"),
}
_NAMED_AS_ONE = re.compile(r"(?i)(\b|_)env(ironment)?s?(\b|_|\d)")


class Interface(Enum):
    CHANGING = auto()  # in this run, from gym's to gymnasium's
    CURRENT = auto()
    KEPT = auto()  # another package's environment, or no environment at all
    UNCLEAR = auto()


class Interfaces(EnvironmentValues):
    def __init__(self, draft: Draft) -> None:
        words = ("Env", "gym", "def step", "def reset", ".step(", ".reset(", "register_env")
        super().__init__(
            draft, [f for f in draft.python_files(*words) if not is_supplied(f)], is_supplied
        )
        self.frozen = draft.frozen
        self.stepped_as_on_gym = functools.cache(self._stepped_as_on_gym)

    @functools.cached_property
    def changing(self) -> list[EnvironmentClass]:
        classes = self.classes.values()
        return [env for env in classes if self._of_maker(env.definition) is Interface.CHANGING]

    @functools.cached_property
    def files_on_gym(self) -> set[PythonFile]:
        """Those that extend another package's environment, and so need its kind of spaces."""
        files = [(env.definition.file, env.stays_on_gym) for env in self.classes.values()]
        return {file for file, stays in files if (file, False) not in files}

    @functools.cached_property
    def is_read_through_wrappers(self) -> bool:
        """Whether the project may read an environment's attribute from a wrapper around it."""
        return any(
            self._may_be_forwarded(file, node)
            for file in self.files
            for node in file.nodes(ast.Attribute)
            if node.attr not in _ON_EVERY_WRAPPER and not node.attr.startswith("_")
        )

    def _may_be_forwarded(self, file: PythonFile, node: ast.Attribute) -> bool:
        owner = node.value
        if isinstance(owner, ast.Name) and owner.id == "self":
            cls = Definition(file, file.enclosing(node, ast.ClassDef) or node)
            return cls in self.classes and self._lacks(cls, node.attr)
        if isinstance(owner, ast.Call):
            return False
        if makers := self.makers(file, owner):
            return any(self._lacks(maker, node.attr) for maker in makers)
        return self._looks_like_one(file, owner)

    def _lacks(self, maker: Maker, name: str) -> bool:
        """Whether it is a wrapper that does not define the attribute."""
        if isinstance(maker, str) or maker not in self.classes:
            return isinstance(maker, str) and maker.endswith(WRAPPED)
        return self.classes[maker].is_wrapper and not (
            any(self.view.members(maker, name)) or any(attribute_values(self.view, maker, name))
        )

    def calls(self, file: PythonFile, *names: str) -> Iterator[tuple[ast.Call, ast.expr]]:
        """Each call of a method of these names, with what it is called on."""
        for call in file.nodes(ast.Call) if any(name in file.text for name in names) else ():
            if isinstance(call.func, ast.Attribute) and call.func.attr in names:
                yield call, call.func.value

    def of(self, file: PythonFile, env: ast.expr) -> Interface:
        found = {self._of_maker(maker, file) for maker in self.makers(file, env)}
        if not found:
            return self._by_its_use(file, env)
        if Interface.KEPT in found and len(found) > 1:
            return Interface.UNCLEAR if self._looks_like_one(file, env) else Interface.KEPT
        return Interface.CHANGING if Interface.CHANGING in found else found.pop()

    def is_from_outside(self, maker: Maker) -> bool:
        if isinstance(maker, Definition):
            return maker in self.classes and self.classes[maker].stays_on_gym
        return maker.partition(".")[0] not in ("gym", "gymnasium", "ray")

    def _of_maker(self, maker: Maker, user: PythonFile | None = None) -> Interface:
        if isinstance(maker, str):
            if maker.startswith("gym."):
                return Interface.KEPT if user in self.files_on_gym else Interface.CHANGING
            if maker.startswith("ray.") and "env" in maker.lower():
                return self._of_the_project
            return Interface.CURRENT if maker.startswith("gymnasium.") else Interface.KEPT
        if is_supplied(maker.file):
            return Interface.CURRENT
        env = self.classes.get(maker)
        if not env or env.stays_on_gym or maker.file.path in self.frozen:
            return Interface.KEPT
        return Interface.CURRENT if env.is_current else Interface.CHANGING

    @functools.cached_property
    def _of_the_project(self) -> Interface:
        names = (
            file.imported_by(alias)
            for file in {*self.files} - self.files_on_gym
            for alias in file.nodes(ast.alias)
        )
        methods = (method(e.definition, name) for e in self.changing for name in ("reset", "step"))
        is_old = any(methods) or any(name.partition(".")[0] == "gym" for name in names)
        return Interface.CHANGING if is_old else Interface.CURRENT

    def _by_its_use(self, file: PythonFile, env: ast.expr) -> Interface:
        if not self._looks_like_one(file, env):
            return Interface.KEPT
        return Interface.UNCLEAR if self._has_kept_environments else self._of_the_project

    def _stepped_as_on_gym(self, file: PythonFile) -> dict[ast.Call, str]:
        """The calls of `step` that take four values, each with the text of what is stepped."""
        steps = self.calls(file, "step")
        return {call: file.code(on) for call, on in steps if len(unpacked(file, call)) == 4}

    def _looks_like_one(self, file: PythonFile, env: ast.expr) -> bool:
        code = file.code(env)
        is_named_so = _NAMED_AS_ONE.search(code.rpartition(".")[2]) or "unwrapped" in code
        return bool(is_named_so) or code in self.stepped_as_on_gym(file).values()

    @functools.cached_property
    def _has_kept_environments(self) -> bool:
        stepped = (
            maker
            for file in self.files
            for call, on in self.calls(file, "step")
            if len(unpacked(file, call)) == 4
            for maker in self.makers(file, on)
        )
        everything = (*stepped, *self.classes)
        return any(self._of_maker(maker) is Interface.KEPT for maker in everything)


def unpacked(file: PythonFile, call: ast.Call) -> list[ast.expr]:
    """The targets of `a, b = call`."""
    line = file.parent[call]
    if not isinstance(line, ast.Assign) or len(line.targets) > 1:
        return []
    targets = getattr(line.targets[0], "elts", [])
    return [] if any(isinstance(target, ast.Starred) for target in targets) else targets


def is_passed_on(file: PythonFile, call: ast.Call) -> bool:
    """Whether a `step` or `reset` returns another's result as it is."""
    function = file.scope(call)
    name = getattr(call.func, "attr", None)
    return isinstance(file.parent[call], ast.Return) and getattr(function, "name", "") == name

"""The project's environment classes, and which interface each has."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TypeGuard

from rnn_migrate.analysis.project_view import Definition, ProjectView
from rnn_migrate.analysis.source_text import PythonFile
from rnn_migrate.knowledge.gym_names import WRAPPERS

_NEUTRAL_LIBRARIES = ("abc", "builtins", "typing")


@dataclass(frozen=True)
class EnvironmentClass:
    definition: Definition
    is_multi_agent: bool
    is_wrapper: bool
    is_current: bool  # it has gymnasium's interface already
    has_base: bool  # of gym's or RLlib's
    outside_base: str | None  # of another package, whose code stays on gym

    @property
    def stays_on_gym(self) -> bool:
        return bool(self.outside_base) and not self.has_base


def environment_classes(
    view: ProjectView, files: Iterable[PythonFile]
) -> dict[Definition, EnvironmentClass]:
    """With the project's own bases and mixins of each."""
    found: dict[Definition, EnvironmentClass] = {}
    classes = [Definition(file, node) for file in files for node in file.nodes(ast.ClassDef)]
    for env in filter(None, (_as_environment(view, cls) for cls in classes)):
        found[env.definition] = env
        for base in view.lineage(env.definition)[1:]:
            if isinstance(base, Definition) and not env.stays_on_gym:
                mixin = EnvironmentClass(
                    base, env.is_multi_agent, False, env.is_current, True, None
                )
                found.setdefault(base, _as_environment(view, base) or mixin)
    return found


def is_environment_base(name: str) -> bool:
    last = name.rpartition(".")[2]
    if name.startswith(("gym.", "gymnasium.")):
        return last.endswith(("Env", *WRAPPERS)) or ".wrappers." in name
    return name.startswith("ray.rllib.") and last == "MultiAgentEnv"


def method(cls: Definition, name: str) -> ast.FunctionDef | None:
    """The class's own."""
    nodes = (binding.node for binding in cls.file.bindings.get((cls.node, name), [])[-1:])
    return next((node for node in nodes if isinstance(node, ast.FunctionDef)), None)


def parameter_names(function: ast.FunctionDef) -> list[str]:
    given = function.args
    return [parameter.arg for parameter in (*given.posonlyargs, *given.args, *given.kwonlyargs)]


def returns(file: PythonFile, function: ast.AST) -> Iterator[ast.expr]:
    if isinstance(function, ast.Lambda):
        yield function.body
    for node in ast.walk(function):
        if isinstance(node, ast.Return) and node.value and file.scope(node) is function:
            yield node.value


def attribute_values(view: ProjectView, cls: Definition, name: str) -> Iterator[Definition]:
    """What the class and its bases put into `self.<name>`, or into its items."""
    for member in view.members(cls, name):
        if isinstance(member.node, ast.FunctionDef):  # a property
            yield from (Definition(member.file, v) for v in returns(member.file, member.node))
        else:
            yield member
    for above in (item for item in view.lineage(cls) if isinstance(item, Definition)):
        for node in above.file.nodes(ast.Attribute):
            if node.attr == name and above.file.enclosing(node, ast.ClassDef) is above.node:
                if isinstance(node.value, ast.Name) and (value := stored_value(above.file, node)):
                    yield Definition(above.file, value)


def stored_value(file: PythonFile, holder: ast.AST) -> ast.expr | None:
    """The `v` of `holder = v`, `holder[k] = v` and `holder.append(v)`, or of a loop over `v`."""
    above = file.parent[holder]
    if isinstance(above, ast.Attribute) and above.attr in ("append", "extend"):
        return next(iter(getattr(file.parent[above], "args", ())), None)
    if isinstance(above, ast.Subscript) and above.value is holder:
        return stored_value(file, above)
    if not isinstance(getattr(holder, "ctx", None), ast.Store):
        return None
    if isinstance(above, (ast.Tuple, ast.List)):
        value = stored_value(file, above)
        if isinstance(value, ast.Tuple) and len(value.elts) == len(above.elts):
            return value.elts[above.elts.index(holder)]  # type: ignore[arg-type]
        return value if isinstance(file.parent[above], (ast.For, ast.comprehension)) else None
    fields = (getattr(above, field, None) for field in ("value", "iter", "context_expr"))
    return next(filter(None, fields), None)


def _as_environment(view: ProjectView, cls: Definition) -> EnvironmentClass | None:
    libraries = [base for base in view.lineage(cls) if isinstance(base, str)]
    bases = list(filter(is_environment_base, libraries))
    others = [
        n for n in libraries if n.partition(".")[0] not in (*_NEUTRAL_LIBRARIES, "gym", "ray")
    ]
    outside = next((name for name in others if name and name not in bases), None)
    resets, steps = (list(view.members(cls, name)) for name in ("reset", "step"))
    results = [value for step in steps[:1] for value in returns(step.file, step.node)]
    sizes = {len(value.elts) for value in results if _is_plain_tuple(value)}
    if sizes and sizes.isdisjoint((4, 5)):
        return None  # It has a protocol of its own.
    if not bases:
        if any(name.startswith("ray.") for name in libraries):
            return None
        spaces = (
            attribute_values(view, cls, f"{kind}_space") for kind in ("observation", "action")
        )
        is_named_so = outside is not None and "env" in outside.lower()
        if not is_named_so and not (resets and results and all(map(any, spaces))):
            return None
    return EnvironmentClass(
        cls,
        is_multi_agent=any(name.endswith(".MultiAgentEnv") for name in bases)
        or ("" in libraries and _seems_multi_agent(view, cls)),
        is_wrapper=any(name.endswith(WRAPPERS) or ".wrappers." in name for name in bases),
        is_current=_is_current(bases, resets, sizes),
        has_base=bool(bases),
        outside_base=outside,
    )


def _is_plain_tuple(node: ast.expr) -> TypeGuard[ast.Tuple]:
    return isinstance(node, ast.Tuple) and not any(isinstance(e, ast.Starred) for e in node.elts)


def _seems_multi_agent(view: ProjectView, cls: Definition) -> bool:
    """For a class with a base that cannot be followed."""
    own = (above for above in view.lineage(cls) if isinstance(above, Definition))
    signs = r"""(?m)^\s*class .*MultiAgentEnv\b|["']__all__["']"""
    return any(re.search(signs, above.file.code(above.node)) for above in own)


def _is_current(bases: list[str], resets: list[Definition], sizes: set[int]) -> bool:
    if sizes & {4, 5}:
        return 4 not in sizes
    functions = (reset.node for reset in resets[:1] if isinstance(reset.node, ast.FunctionDef))
    takes_seed = any({"seed", "options"} <= {*parameter_names(reset)} for reset in functions)
    return takes_seed or any(name.startswith("gymnasium.") for name in bases)

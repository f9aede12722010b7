"""Environments of other packages, which stay on gym and reach RLlib through Shimmy."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from rnn_migrate.analysis.environment_classes import is_environment_base
from rnn_migrate.analysis.project_view import Definition
from rnn_migrate.analysis.source_text import PythonFile
from rnn_migrate.analysis.values.syntax import argument, in_order
from rnn_migrate.knowledge.gym_names import MAKE
from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.rules.project.environments.codes import OTHER_ENVIRONMENT
from rnn_migrate.rules.project.environments.interfaces import HELPERS, Interfaces
from rnn_migrate.rules.project.supplying import is_supplied, supplied
from rnn_migrate.rules.registry import Stage, fixer

_SPACES = ("observation_space", "action_space")


@fixer(
    "environment-shims",
    "An environment of another package goes through Shimmy where it meets RLlib or a wrapper.",
    Stage.ENVIRONMENTS,
    before="from ray.tune import register_env\nfrom robots import Arm\n\n"
    'register_env("arm", lambda config: Arm(**config))',
    after='register_env("arm", lambda config: from_gym(Arm(**config)))',
)
def fix(draft: Draft) -> None:
    interfaces = draft.shared(Interfaces)
    for file in interfaces.files:
        for call in file.nodes(ast.Call):
            if draft.name(file, call.func).endswith(".register_env") and in_order(call)[1:]:
                _shim_creator(draft, interfaces, file, in_order(call)[1])
            elif (env := argument(call, 0, "env")) and _is_wrapper(
                draft, interfaces, file, call.func
            ):
                _shim(draft, interfaces, file, env)
        for owner, node in _borrowed_spaces(interfaces, file):
            if _outsider(interfaces, file, owner):
                # The environment itself keeps gym's interface, as the code around it expects.
                draft.wrap(file, owner, f"{supplied(draft, file, HELPERS, 'from_gym')}(", ")")
                _say_so(draft, file, node, file.code(owner))


def _shim_creator(
    draft: Draft, interfaces: Interfaces, file: PythonFile, creator: ast.expr
) -> None:
    meaning = draft.resolve(file, creator)
    if isinstance(meaning, Definition) and isinstance(meaning.node, ast.Lambda):
        _shim(draft, interfaces, meaning.file, meaning.node.body)
    elif any(map(interfaces.is_from_outside, interfaces.made_by(meaning))):
        # A function's other callers still expect gym's interface.
        shim = supplied(draft, file, HELPERS, "from_gym")
        draft.wrap(file, creator, f"lambda env_config: {shim}(", "(env_config))")
        _say_so(draft, file, creator, file.code(creator))


def _shim(draft: Draft, interfaces: Interfaces, file: PythonFile, env: ast.expr) -> None:
    if _outsider(interfaces, file, env):
        draft.wrap_once(file, env, f"{supplied(draft, file, HELPERS, 'from_gym')}(", ")")
        _say_so(draft, file, env, file.code(getattr(env, "func", env)))


def _outsider(interfaces: Interfaces, file: PythonFile, env: ast.expr) -> bool:
    called = interfaces.view.resolve(file, getattr(env, "func", None))
    if isinstance(called, Definition) and is_supplied(called.file):
        return False
    makers = interfaces.makers(file, env)
    is_old_make = file in interfaces.files_on_gym and any(m in MAKE for m in makers)
    return is_old_make or any(map(interfaces.is_from_outside, makers))


def _is_wrapper(draft: Draft, interfaces: Interfaces, file: PythonFile, callee: ast.expr) -> bool:
    meaning = draft.resolve(file, callee)
    if isinstance(meaning, str):
        return (
            ".wrappers." in meaning
            and is_environment_base(meaning)
            and file not in interfaces.files_on_gym
        )
    return meaning in interfaces.classes and interfaces.classes[meaning].is_wrapper


def _borrowed_spaces(
    interfaces: Interfaces, file: PythonFile
) -> Iterator[tuple[ast.expr, ast.AST]]:
    """RLlib does not take gym's spaces."""
    for node in file.nodes(ast.Attribute) if file not in interfaces.files_on_gym else ():
        if node.attr in _SPACES and isinstance(node.ctx, ast.Load):
            if not isinstance(file.parent[node], (ast.Attribute, ast.Subscript)):
                yield node.value, node


def _say_so(draft: Draft, file: PythonFile, at: ast.AST, name: str) -> None:
    message = f"`{name}` is not the project's own: it runs through Shimmy, and still needs gym"
    draft.report(file, at, OTHER_ENVIRONMENT, message)

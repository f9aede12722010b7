"""The user's own calls of `reset`, `step` and `seed`."""

from __future__ import annotations

import ast

from rnn_migrate.analysis.project_view import Definition
from rnn_migrate.analysis.source_text import PythonFile, last_name
from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.rules.project.environments.codes import GUESSED_ENVIRONMENT, OLD_GYM
from rnn_migrate.rules.project.environments.interfaces import (
    HELPERS,
    Interface,
    Interfaces,
    is_passed_on,
    unpacked,
)
from rnn_migrate.rules.project.supplying import supplied
from rnn_migrate.rules.registry import Stage, fixer


@fixer(
    "environment-calls",
    "Calls of `reset` and `step` take gymnasium's results. A migrated environment never "
    "truncates, so `done` is its `terminated`.",
    Stage.ENVIRONMENTS,
    before='import gym\n\nenv = gym.make("CartPole-v0")\nobs = env.reset()\n'
    "obs, reward, done, info = env.step(0)",
    after="obs, _ = env.reset()\nobs, reward, done, _, info = env.step(0)",
)
def fix(draft: Draft) -> None:
    interfaces = draft.shared(Interfaces)
    for file in interfaces.files:
        calls = list(interfaces.calls(file, "reset", "step"))
        # Where the environment was migrated by an earlier run, only this tells an old loop.
        old_loops = {
            (file.scope(call), file.code(env))
            for call, env in calls
            if call in interfaces.stepped_as_on_gym(file)
            and interfaces.of(file, env) in (Interface.CHANGING, Interface.CURRENT)
        }
        guessed: dict[str, ast.Call] = {}
        for call, env in calls:
            interface = interfaces.of(file, env)
            if isinstance(file.parent[call], ast.Expr) or interface is Interface.KEPT:
                continue
            if interface is Interface.UNCLEAR:
                _report_unclear(draft, file, call, env)
            elif interface is Interface.CHANGING or (file.scope(call), file.code(env)) in old_loops:
                if not (is_passed_on(file, call) and _is_in_environment(interfaces, file, call)):
                    is_reset = getattr(call.func, "attr", "") == "reset"
                    (_take_observation if is_reset else _take_four)(draft, file, call)
                    if not interfaces.makers(file, env):
                        guessed.setdefault(file.code(env), call)
        for code, call in guessed.items():
            message = f"`{code}` cannot be followed to its class, and is taken to be migrated too"
            draft.report(file, call, GUESSED_ENVIRONMENT, message)
        _list_uncalled(draft, interfaces, file)
        for call, env in interfaces.calls(file, "render"):
            _mend_rendering(draft, interfaces, file, call, env)
        for call, env in interfaces.calls(file, "seed"):
            if isinstance(file.parent[call], ast.Expr):
                _mend_seeding(draft, interfaces, file, call, env)


def _list_uncalled(draft: Draft, interfaces: Interfaces, file: PythonFile) -> None:
    for node in file.nodes(ast.Attribute):
        if node.attr in ("reset", "step") and getattr(file.parent[node], "func", None) is not node:
            makers = interfaces.makers(file, node.value) if last_name(node.value) != "self" else ()
            if makers and interfaces.of(file, node.value) is Interface.CHANGING:
                message = f"whatever calls `{file.code(node)}` now gets gymnasium's result"
                draft.report(file, node, OLD_GYM, message)


def _is_in_environment(interfaces: Interfaces, file: PythonFile, call: ast.Call) -> bool:
    env = interfaces.classes.get(Definition(file, file.parent[file.scope(call)]))
    return bool(env and not env.stays_on_gym)


def _take_observation(draft: Draft, file: PythonFile, call: ast.Call) -> None:
    line = file.parent[call]
    targets = line.targets if isinstance(line, ast.Assign) else []
    if len(targets) == 1 and not isinstance(targets[0], (ast.Tuple, ast.List)):
        draft.wrap(file, targets[0], "", f", {_unused_name(file, call, 'reset_info')}")
    else:
        draft.wrap(file, call, "", "[0]")


def _take_four(draft: Draft, file: PythonFile, call: ast.Call) -> None:
    above, targets = file.parent[call], unpacked(file, call)
    index = getattr(above.slice, "value", None) if isinstance(above, ast.Subscript) else None
    if len(targets) == 4:
        draft.wrap(file, targets[2], "", f", {_unused_name(file, call, 'truncated')}")
    elif not targets and index not in (0, 1, 2):
        names = (name.id for name in getattr(above, "targets", ()) if isinstance(name, ast.Name))
        if any(
            type(file.parent[use]) is ast.Attribute for n in names for use in file.uses(n, call)
        ):
            draft.report(
                file, call, OLD_GYM, "a step's result is now a plain tuple, with no fields"
            )
        draft.wrap(file, call, f"{supplied(draft, file, HELPERS, 'four_values')}(", ")")


def _unused_name(file: PythonFile, at: ast.AST, otherwise: str) -> str:
    return file.fresh_name(otherwise) if file.uses("_", at) else "_"


def _mend_rendering(
    draft: Draft, interfaces: Interfaces, file: PythonFile, call: ast.Call, env: ast.expr
) -> None:
    """Only the project's own environments still take a `mode`."""
    if not (call.args or call.keywords) or interfaces.of(file, env) is not Interface.CHANGING:
        return
    makers = interfaces.makers(file, env)
    is_own = all(isinstance(m, Definition) and any(draft.members(m, "render")) for m in makers)
    is_viewer = any(isinstance(maker, str) and ".rendering." in maker for maker in makers)
    if not (makers and is_own) and not is_viewer and last_name(env) != "super":
        draft.wrap(file, env, f"{supplied(draft, file, HELPERS, 'render')}(", "")
        draft.replace(file, (file.range(env)[1], file.range(call.func)[1] + 1), ", ")


def _mend_seeding(
    draft: Draft, interfaces: Interfaces, file: PythonFile, call: ast.Call, env: ast.expr
) -> None:
    """Gymnasium has no `seed`. That of gym's base class did nothing."""
    if interfaces.of(file, env) is not Interface.CHANGING:
        return
    makers = interfaces.makers(file, env)
    lineages = [draft.lineage(m) if isinstance(m, Definition) else [m] for m in makers]
    bases = [base for lineage in lineages for base in lineage]
    if not makers or any(
        isinstance(b, Definition) and any(draft.members(b, "seed")) for b in bases
    ):
        return
    libraries = {base for base in bases if isinstance(base, str)}
    if any(name.startswith("gym.envs.classic_control") for name in libraries):
        given = [*call.args, *(keyword.value for keyword in call.keywords)]
        generator = f"{draft.imported(file, 'numpy', 'np')}.random.default_rng"
        seed = "".join(map(file.code, given))
        draft.replace(file, call, f"{file.code(env)}.np_random = {generator}({seed})")
    elif libraries <= {"gym.Env", "gym.core.Env"}:
        draft.remove(file, file.statement(call))


def _report_unclear(draft: Draft, file: PythonFile, call: ast.Call, env: ast.expr) -> None:
    if len(unpacked(file, call)) not in (2, 5):
        message = (
            f"`{file.code(env)}` may be a migrated environment, or one that is still on gym. If it "
            "is migrated, `reset` gives (obs, info) and `step` (obs, reward, done, False, info)"
        )
        draft.report(file, call, OLD_GYM, message)

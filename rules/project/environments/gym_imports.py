"""gym's names, as gymnasium's."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from rnn_migrate.analysis.source_text import PythonFile
from rnn_migrate.knowledge import gym_names
from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.rules.project.environments.codes import OLD_GYM
from rnn_migrate.rules.project.environments.interfaces import Interfaces
from rnn_migrate.rules.project.supplying import is_supplied
from rnn_migrate.rules.registry import Stage, fixer

_RENDERING = "from {}.envs.classic_control import rendering"


@fixer(
    "gymnasium-imports",
    "Imports of gym become imports of gymnasium. A name that gymnasium lacks is listed.",
    Stage.ENVIRONMENTS,
    before="import gym\nfrom gym.spaces import Discrete",
    after="import gymnasium as gym\nfrom gymnasium.spaces import Discrete",
)
def fix(draft: Draft) -> None:
    on_gym = {file.path for file in draft.shared(Interfaces).files_on_gym}
    for file in draft.python_files("gym"):
        if file.path in on_gym or is_supplied(file):
            continue
        for line in file.nodes(ast.ImportFrom):
            if not line.level and (name := _under_gym(line.module or "")) is not None:
                if _import_where_used(draft, file, line):
                    continue
                start = file.range(line)[0] + file.code(line).index("gym")
                draft.replace(file, (start, start + len(line.module or "")), _today(name))
        plain = [alias for line in file.nodes(ast.Import) for alias in line.names]
        for alias in plain:
            if (name := _under_gym(alias.name)) is not None:
                # `import gym.spaces` bound `gym`, and gymnasium imports its packages itself.
                text = f"{_today(name)} as {alias.asname}" if alias.asname else "gymnasium as gym"
                if name and not alias.asname and _has_plain_import(file, file.statement(alias)):
                    draft.remove(file, file.statement(alias))
                else:
                    draft.replace(file, alias, text)


@fixer(
    "gym-leftovers",
    "Lists what gymnasium no longer has.",
    Stage.LEFTOVERS,
    before='import gym\n\nenv = gym.wrappers.Monitor(None, "videos")',
    after="",
    runs_on="any RLlib",
)
def list_leftovers(draft: Draft) -> None:
    for file in draft.python_files("gymnasium"):
        steps = set()
        for node, name in _gymnasium_names(draft, file):
            if (step := gym_names.next_step(name)) and step not in steps:
                steps.add(step)
                message = f"gymnasium has no `{name}`: {step}"
                draft.report(file, node, OLD_GYM, message)


def _gymnasium_names(draft: Draft, file: PythonFile) -> Iterator[tuple[ast.AST, str]]:
    """Each import and each whole dotted name, from after `gymnasium.`."""
    heads = {name for (_, name), found in file.bindings.items() if found[0].imported}
    names = [(alias, file.imported_by(alias)) for alias in file.nodes(ast.alias)]
    found: list[tuple[ast.AST, str]] = [*names]
    for read in (read for head in heads for read in file.reads.get(head, ())):
        node: ast.AST = read
        while isinstance(file.parent[node], ast.Attribute):
            node = file.parent[node]
        if node is not read:
            found.append((node, draft.name(file, node)))
    prefix = "gymnasium."
    return ((node, name.removeprefix(prefix)) for node, name in found if name.startswith(prefix))


def _import_where_used(draft: Draft, file: PythonFile, line: ast.ImportFrom) -> bool:
    """The module that draws is gone, and training does not need it."""
    if ast.unparse(line) != _RENDERING.format("gym") or line not in file.tree.body:
        return False
    users = dict.fromkeys(map(file.scope, file.reads.get("rendering", ())))
    functions = [user for user in users if isinstance(user, ast.FunctionDef)]
    if len(functions) < len(users):
        return False
    for function in functions:
        first = function.body[ast.get_docstring(function) is not None]
        draft.insert_before(file, first, _RENDERING.format("gymnasium"))
    draft.remove(file, line)
    return True


def _has_plain_import(file: PythonFile, line: ast.stmt) -> bool:
    lines = [ast.unparse(other) for other in file.block(line)]
    return len(getattr(line, "names", ())) == 1 and "import gym" in lines


def _under_gym(module: str) -> str | None:
    match = re.fullmatch(r"gym(?:\.(.*))?", module)
    return match and (match[1] or "")


def _today(name: str) -> str:
    return f"gymnasium.{gym_names.MOVED.get(name, name)}".removesuffix(".")

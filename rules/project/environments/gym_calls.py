"""Calls of gym that gymnasium takes too, and answers otherwise."""

from __future__ import annotations

import ast
import re
from itertools import islice

from rnn_migrate.analysis.source_text import Place, PythonFile, SourceText
from rnn_migrate.analysis.values.syntax import argument
from rnn_migrate.knowledge import gym_names
from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.rules.project.environments.codes import OLD_GYM, OTHER_ENVIRONMENT
from rnn_migrate.rules.project.environments.interfaces import HELPERS, Interfaces
from rnn_migrate.rules.project.supplying import supplied
from rnn_migrate.rules.registry import Stage, fixer

_OWN_ATARI = (
    "if RLlib gets this game as it is, set `clip_rewards`, and for a NoFrameskip one "
    '`"frameskip": 1` in `env_config`: it no longer tells either from the game'
)


@fixer(
    "gym-calls",
    "`gym.make`, `TimeLimit`, `np_random` and `Dict(a=...)` keep their time limits, random numbers "
    "and order of keys.",
    Stage.ENVIRONMENTS,
    before="from gym.spaces import Dict, Discrete\n\nspace = Dict(b=Discrete(2), a=Discrete(3))",
    after='space = Dict({"b": Discrete(2), "a": Discrete(3)})',
)
def fix(draft: Draft) -> None:
    interfaces = draft.shared(Interfaces)
    own_ids = draft.shared(registered_ids)
    for file in (file for file in interfaces.files if file not in interfaces.files_on_gym):
        for call in file.nodes(ast.Call):
            name = draft.name(file, call.func)
            if name in gym_names.MAKE:
                _make(draft, file, call, own_ids)
            elif name in gym_names.REGISTER:
                _register(draft, file, call)
            elif name.startswith("gym.spaces.") and name.endswith(".Dict") and not call.args:
                _sort_keys(draft, file, call)
        if any(name in file.text for name in gym_names.CHANGED.values()):
            for node in (*file.nodes(ast.Name), *file.nodes(ast.Attribute)):
                helper = gym_names.CHANGED.get(draft.name(file, node).removeprefix("gym."))
                if helper and _is_spelled_here(file, node):
                    _use_own(draft, file, node, helper)


def _is_spelled_here(file: PythonFile, node: ast.AST) -> bool:
    """As opposed to a variable that was given it."""
    bindings = file.lookup(node.id, node) if isinstance(node, ast.Name) else ()
    return isinstance(getattr(node, "ctx", None), ast.Load) and all(b.imported for b in bindings)


def registered_ids(draft: Draft) -> set[str]:
    """Those that the project registers with gym."""
    paths = (p for p in draft.python_paths("register") if re.search(r"register\b", draft.text(p)))
    calls = ((file, call) for file in map(draft.python, paths) for call in file.nodes(ast.Call))
    return {
        text_of(draft, file, argument(call, 0, "id")) or ""
        for file, call in calls
        if draft.name(file, call.func).replace("gymnasium.", "gym.") in gym_names.REGISTER
    }


def text_of(draft: Draft, file: PythonFile, node: ast.AST | None) -> str | None:
    value = getattr(getattr(draft.resolve(file, node), "node", None), "value", None)
    return value if isinstance(value, str) else None


def report_id(draft: Draft, file: SourceText, at: Place, env_id: str) -> bool:
    """Whether it is one of gym's that gymnasium does not have as it was."""
    if simulator := gym_names.simulator_of(env_id):
        message = f"{env_id} now runs on the package {simulator}, and differs in details"
        draft.report(file, at, OTHER_ENVIRONMENT, message)
    elif new := gym_names.RENAMED_IDS.get(env_id):
        message = f"{env_id} is gone, so this runs {new}, which differs from it in details"
        draft.report(file, at, OTHER_ENVIRONMENT, message)
    return bool(simulator) or env_id in gym_names.RENAMED_IDS


@fixer(
    "renamed-ids",
    "An id of gym's that the helpers map to another when the project runs is listed.",
    Stage.LEFTOVERS,
    before='import gym\n\nTASKS = ["CarRacing-v0"]\ngym.make(TASKS[n].strip())',
    after="",
)
def list_renamed_ids(draft: Draft) -> None:
    told = " ".join(found.message for found in draft.reported())
    helpers = " ".join(draft.text(path) for path in draft.scope if path.stem.startswith(HELPERS))
    for env_id in (name for name in gym_names.RENAMED_IDS if name in helpers and name not in told):
        paths = (path for path in draft.scope if not path.stem.startswith(HELPERS))
        for file in islice((draft.source(p) for p in paths if env_id in draft.text(p)), 1):
            report_id(draft, file, (file.text.index(env_id),) * 2, env_id)


def _make(draft: Draft, file: PythonFile, call: ast.Call, own_ids: set[str]) -> None:
    given = argument(call, 0, "id")
    env_id = text_of(draft, file, given) or ""
    report_id(draft, file, call, env_id)
    if re.fullmatch(gym_names.ATARI_ID, env_id) and "-ram" not in env_id:
        draft.report(file, call, OLD_GYM, _OWN_ATARI)
    is_known = bool(env_id) and env_id in {*gym_names.KEPT_IDS, *own_ids}
    if isinstance(given, ast.Constant) and env_id in gym_names.RENAMED_IDS:
        draft.replace(file, given, file.code(given).replace(env_id, gym_names.RENAMED_IDS[env_id]))
        is_known = True
    _use_own(draft, file, call.func, "make" if is_known else "make_any")


def _use_own(draft: Draft, file: PythonFile, node: ast.AST, helper: str) -> None:
    for binding in file.lookup(node.id, node) if isinstance(node, ast.Name) else ():
        if isinstance(binding.node, ast.alias):
            draft.drop_import(file, binding.node)
    draft.replace(file, node, supplied(draft, file, HELPERS, helper))


def _register(draft: Draft, file: PythonFile, call: ast.Call) -> None:
    for keyword in call.keywords:
        if keyword.arg == "timestep_limit":
            draft.rename(file, keyword, "max_episode_steps")
        elif keyword.arg in ("tags", "trials", "local_only"):
            message = f"gymnasium's `register` takes no `{keyword.arg}`: remove it"
            draft.report(file, keyword, OLD_GYM, message)


def _sort_keys(draft: Draft, file: PythonFile, call: ast.Call) -> None:
    """Gymnasium sorts the keys of a plain dict, as gym did, but no longer those of keywords."""
    names = [keyword.arg or "" for keyword in call.keywords]
    if names in ([], ["spaces"]) or (all(names) and names == sorted(names)):
        return
    for keyword in call.keywords:
        if keyword.arg:
            start = file.range(keyword)[0]
            draft.replace(file, (start, file.text.index("=", start) + 1), f'"{keyword.arg}": ')
    end = file.range(call)[1] - 1
    draft.wrap(file, (file.text.index("(", file.range(call.func)[1]) + 1, end), "{", "}")

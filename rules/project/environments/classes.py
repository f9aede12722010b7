"""The `reset` and `step` of the user's environments and wrappers."""

from __future__ import annotations

import ast
import re
from itertools import takewhile

from rnn_migrate.analysis.environment_classes import (
    EnvironmentClass,
    attribute_values,
    method,
    parameter_names,
    returns,
)
from rnn_migrate.analysis.project_view import Definition
from rnn_migrate.analysis.source_text import PythonFile, last_name
from rnn_migrate.analysis.values.syntax import default_of
from rnn_migrate.knowledge.gym_names import STEP_ENVIRONMENTS
from rnn_migrate.parsing import parse_expression
from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.rules.project.environments.codes import OLD_GYM
from rnn_migrate.rules.project.environments.interfaces import (
    HELPERS,
    Interface,
    Interfaces,
    is_passed_on,
)
from rnn_migrate.rules.project.environments.members import mend_members
from rnn_migrate.rules.project.environments.observations import Observations
from rnn_migrate.rules.project.supplying import is_supplied, supplied
from rnn_migrate.rules.registry import Stage, fixer

_TAKES_A_NUMBER = r"builtins\.(float|int)|math\.(?!fsum|prod)\w+"
_FLAT_ARRAY = (
    r"(np|numpy)\.((zeros|ones|empty)\(\(?[\w.]+,?\)|(zeros|ones|empty)\(\d+,|array\(\[[^[]*$)"
)


@fixer(
    "environment-classes",
    "Environments and wrappers get gymnasium's `reset` and `step`. `done` becomes `terminated`, "
    "since old RLlib never bootstrapped from the last step.",
    Stage.ENVIRONMENTS,
    before="import gym\n\n\nclass Walk(gym.Env):\n    def reset(self):\n        return 0\n\n"
    "    def step(self, action):\n        return 1, 1.0, True, {}",
    after="    def reset(self, *, seed=None, options=None):\n        super().reset(seed=seed)\n"
    "        return 0, {}\n\n    def step(self, action):\n        return 1, 1.0, True, False, {}",
)
def fix(draft: Draft) -> None:
    interfaces = draft.shared(Interfaces)
    if interfaces.changing:
        _list_other_users(draft)
    for env in interfaces.changing:
        cls = env.definition
        if reason := _obstacle(draft, env):
            draft.report(cls.file, cls.node, OLD_GYM, reason)
        mend_members(draft, interfaces, env)
        observations = Observations(draft, interfaces, env)
        if reset := method(cls, "reset"):
            _take_seed(draft, env, reset)
            for value in _own_results(interfaces, cls.file, reset):
                is_bare = isinstance(value, ast.Tuple) and not _is_in_brackets(cls.file, value)
                observations.make_arrays(value)
                draft.wrap(cls.file, value, "(" * is_bare, ")" * is_bare + ", {}")
        if step := method(cls, "step"):
            _unwrap_actions(draft, cls, step)
            for value in _own_results(interfaces, cls.file, step):
                for observation in observations.of_step(value):
                    observations.make_arrays(observation)
                _return_five(draft, env, value)


def _list_other_users(draft: Draft) -> None:
    for file in draft.python_files(
        *(f"{w} {n}" for w in ("from", "import") for n in STEP_ENVIRONMENTS)
    ):
        imported = {file.imported_by(a).partition(".")[0]: a for a in file.nodes(ast.alias)[::-1]}
        outside = (name for name in imported if not draft.workspace.locate(name or ".", file.path))
        for library in sorted(set(outside).intersection(STEP_ENVIRONMENTS)):
            message = f"the project's environments now have gymnasium's interface: if `{library}` "
            message += "gets one, use a release of it that takes that, or an adapter"
            draft.report(file, file.statement(imported[library]), OLD_GYM, message)


def _unwrap_actions(draft: Draft, cls: Definition, step: ast.FunctionDef) -> None:
    """NumPy no longer takes an array of one number for a number, as in `float(action)`."""
    file = cls.file
    spaces = " ".join(s.file.code(s.node) for s in attribute_values(draft, cls, "action_space"))
    has_parts = "Tuple(" in spaces or "Dict(" in spaces
    arrays = parameter_names(step)[1:2] * ("Box(" in spaces)
    for name in arrays:
        reads = (n for n in ast.walk(step) if isinstance(getattr(n, "ctx", None), ast.Load))
        for use in (node for node in reads if file.code(node) == name):
            for above in takewhile(lambda node: node is not step, file.ancestors(use)):
                if isinstance(above, ast.Subscript) and not has_parts:
                    break
                if number := _taken_as_number(draft, cls, above):
                    numpy = draft.imported(file, "numpy", "np")
                    draft.wrap_once(file, number, f"{numpy}.squeeze(", ")")
                    break
                for target in _targets(above):
                    parts = getattr(target, "elts", [target]) if has_parts else [target]
                    named = (file.code(part) for part in parts if last_name(part))
                    arrays += [other for other in named if other not in arrays]


def _targets(line: ast.AST) -> list[ast.expr]:
    return [line.target] if isinstance(line, ast.AugAssign) else getattr(line, "targets", [])


def _taken_as_number(draft: Draft, cls: Definition, node: ast.AST) -> ast.expr | None:
    """By a function, or as one element of an array that the class makes."""
    if isinstance(node, ast.Call) and len(node.args) == 1:
        takes_one = re.fullmatch(_TAKES_A_NUMBER, draft.name(cls.file, node.func))
        return node.args[0] if takes_one else None
    for target in _targets(node):
        if element := re.fullmatch(r"self\.(\w+)\[-?\d+\]", cls.file.code(target)):
            made = (v.file.code(v.node) for v in attribute_values(draft, cls, element[1]))
            if any(re.match(_FLAT_ARRAY, code) for code in made):
                return getattr(node, "value", None)
    return None


def _obstacle(draft: Draft, env: EnvironmentClass) -> str | None:
    missing = [name for name in ("reset", "step") if not any(draft.members(env.definition, name))]
    if missing and env.outside_base and "env" in env.outside_base.lower():
        return f"`{missing[0]}` comes from `{env.outside_base}`: override it with gymnasium's form"
    if old := [name for name in missing if method(env.definition, f"_{name}")]:
        return f"gymnasium does not call `_{old[0]}`: name it `{old[0]}`, and run again"
    return None


def _own_results(interfaces: Interfaces, file: PythonFile, function: ast.AST) -> list[ast.expr]:
    """Without those that another migrated environment gives."""

    def is_migrated(value: ast.expr) -> bool:
        if not isinstance(value, ast.Call) or not is_passed_on(file, value):
            return False
        return interfaces.of(file, getattr(value.func, "value", value)) is not Interface.KEPT

    return [value for value in returns(file, function) if not is_migrated(value)]


def _return_five(draft: Draft, env: EnvironmentClass, value: ast.expr) -> None:
    file = env.definition.file
    truncated = '{"__all__": False}' if env.is_multi_agent else "False"
    items = getattr(value, "elts", [])
    if len(items) == 4 and not any(isinstance(item, ast.Starred) for item in items):
        # Before the comma that ends `done`, which may stand in brackets.
        gap = (file.range(items[2])[1], file.range(items[3])[0])
        at = gap[0] + file.code(gap).index(",")
        has_own_line = "\n" in file.code(gap) and "\n" in file.code((file.range(items[1])[1], at))
        joiner = " \\" * ("\\" in file.code(gap))
        separator = f",{joiner}\n{file.indent(items[2])}" if has_own_line else ", "
        draft.replace(file, (at, at), separator + truncated)
    elif not items or any(isinstance(item, ast.Starred) for item in items):
        line = file.statement(value)
        start = file.range(line)[0]
        draft.replace(file, (start, start + len("return")), "obs, reward, done, info =")
        draft.insert_after(file, line, f"return obs, reward, done, {truncated}, info")


def _take_seed(draft: Draft, env: EnvironmentClass, reset: ast.FunctionDef) -> None:
    file, given = env.definition.file, reset.args
    if env.is_wrapper and given.kwarg and file.uses(given.kwarg.arg, reset.body[0]):
        return  # it hands on whatever it gets
    wanted = [name for name in ("seed", "options") if name not in parameter_names(reset)]
    for name in wanted:
        if any(read.id == name for read in _outer_reads(file, reset)):
            message = f"`reset` must take `seed` and `options`: rename your `{name}`, and add them"
            return draft.report(file, reset, OLD_GYM, message)
    needs_star = bool(wanted) and not given.vararg and not given.kwonlyargs
    added = [*["*"] * needs_star, *(f"{name}=None" for name in wanted)]
    listed = [*given.posonlyargs, *given.args, given.vararg, *given.kwonlyargs]
    end = max(file.range(n)[1] for n in (*listed, *given.defaults, *given.kw_defaults) if n)
    draft.replace(file, (end, end), "".join(f", {text}" for text in added))
    if "seed" in wanted:
        _use_seed(draft, env, reset)
    _keep_defaults(draft, file, reset)


def _keep_defaults(draft: Draft, file: PythonFile, reset: ast.FunctionDef) -> None:
    """RLlib now passes None for a parameter that has one of gymnasium's names by chance."""
    for own in (*reset.args.args, *reset.args.kwonlyargs):
        default = default_of(reset, own) if own.arg in ("seed", "options") else None
        if default and file.code(default) != "None" and file.uses(own.arg, reset.body[0]):
            code = f"if {own.arg} is None:\n    {own.arg} = {file.code(default)}"
            draft.insert_before(file, reset.body[ast.get_docstring(reset) is not None], code)


def _use_seed(draft: Draft, env: EnvironmentClass, reset: ast.FunctionDef) -> None:
    """RLlib now seeds through `reset`, where it called `seed`."""
    file = env.definition.file
    body = reset.body[ast.get_docstring(reset) is not None :]
    if not body or isinstance(body[0], ast.Raise):
        return
    bases = [draft.name(file, base) for base in getattr(env.definition.node, "bases", ())]
    if any(draft.members(env.definition, "seed")):
        receiver = parameter_names(reset)[0]
        code = f"if seed is not None:\n    {receiver}.seed(seed)"
    elif inner := _inner_reset(env, reset):
        at = file.range(inner)[1] - 1
        return draft.replace(file, (at, at), "seed=seed, options=options")
    elif bases in (["gym.Env"], ["gym.core.Env"]) and "np_random" not in file.code(
        env.definition.node
    ):
        code = "super().reset(seed=seed)"
    else:
        return
    draft.insert_before(file, body[0], code)


def _inner_reset(env: EnvironmentClass, reset: ast.FunctionDef) -> ast.Call | None:
    inner = ("self.env.reset", "super().reset") if env.is_wrapper else ("super().reset",)
    calls = (n for n in ast.walk(reset) if isinstance(n, ast.Call) and not n.args + n.keywords)
    found = next((call for call in calls if ast.unparse(call.func) in inner), None)
    return None if env.outside_base else found


def _outer_reads(file: PythonFile, function: ast.FunctionDef) -> list[ast.Name]:
    names = (node for node in ast.walk(function) if isinstance(node, ast.Name))
    return [name for name in names if (function, name.id) not in file.bindings]


def _is_in_brackets(file: PythonFile, value: ast.Tuple) -> bool:
    """Then it stays one item when another is added."""
    extended = parse_expression(f"(0, {file.code(value)}\n)")
    return len(getattr(extended, "elts", ())) == 2 and file.code(value).endswith(")")


@fixer(
    "batched-environments",
    "A `VectorEnv` keeps its methods, behind a base that adapts them.",
    Stage.IMPORTS,
    before="from ray.rllib.env import VectorEnv\n\n\nclass Many(VectorEnv):\n"
    "    def vector_reset(self):\n        return [0, 0]",
    after="class Many(OldVectorEnv):",
)
def fix_batched(draft: Draft) -> None:
    for file in draft.python_files("VectorEnv"):
        for node in file.nodes(ast.ClassDef) if not is_supplied(file) else ():
            reset = method(Definition(file, node), "vector_reset")
            for base in node.bases:
                package, _, name = draft.name(file, base).rpartition(".")
                if not package.startswith("ray.") or "truncated" in file.code(node):
                    continue
                if name == "VectorEnv" and not (reset and reset.args.kwonlyargs):
                    draft.replace(file, base, supplied(draft, file, HELPERS, "OldVectorEnv"))

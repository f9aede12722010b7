"""Bases and attributes that an environment class needs under gymnasium."""

from __future__ import annotations

import ast
import re

from rnn_migrate.analysis.environment_classes import (
    EnvironmentClass,
    attribute_values,
    method,
    parameter_names,
)
from rnn_migrate.analysis.project_view import Definition
from rnn_migrate.analysis.source_text import PythonFile, last_name
from rnn_migrate.knowledge import gym_names
from rnn_migrate.knowledge.ray_names import multi_agent_env_is_bare
from rnn_migrate.knowledge.targets import NEWEST_TARGET
from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.rules.project.environments.interfaces import Interfaces

# Properties of today's `MultiAgentEnv` that cannot be assigned to.
_READ_ONLY = ("num_agents", "max_num_agents")
_FORWARDING = '''
def __getattr__(self, name):
    """Gymnasium's wrappers no longer look in the environment that they wrap."""
    if name.startswith("_") or name == "env":
        raise AttributeError(name)
    return getattr(self.env, name)'''
_RESET = '''
def reset(self, **kwargs):
    """Gymnasium's wrappers hand on only `seed` and `options`."""
    obs, info = self.env.reset(**kwargs)
    return {}, info'''


def mend_members(draft: Draft, interfaces: Interfaces, env: EnvironmentClass) -> None:
    cls = env.definition
    file, node = cls.file, cls.node
    assert isinstance(node, ast.ClassDef)
    bases = [interfaces.classes.get(b) for b in draft.lineage(cls)[1:] if isinstance(b, Definition)]
    if not env.has_base and all(base and base.has_base for base in bases):
        _derive_from_env(draft, cls, node)
    _free_properties(draft, env, node)
    _order_bases(draft, cls, node)
    if any(isinstance(base, str) and base.startswith("gym.envs.") for base in draft.lineage(cls)):
        _follow_task(draft, cls.file, node)
    if env.is_multi_agent and draft.request.to_ray < NEWEST_TARGET and not any(bases):
        _declare_spaces(draft, cls, node)
    if env.is_wrapper and not any(base and base.is_wrapper for base in bases):
        if not any(draft.members(cls, "__getattr__")) and interfaces.is_read_through_wrappers:
            draft.insert_after(file, node.body[-1], _FORWARDING)
        if not any(draft.members(cls, "reset")) and _some_reset_takes_more(interfaces):
            names = (base for base in draft.lineage(cls) if isinstance(base, str))
            observes = any(name.endswith(".ObservationWrapper") for name in names)
            obs = "self.observation(obs)" if observes else "obs"
            draft.insert_after(file, node.body[-1], _RESET.format(obs))


def _some_reset_takes_more(interfaces: Interfaces) -> bool:
    resets = (method(env.definition, "reset") for env in interfaces.changing)
    return any(reset and set(parameter_names(reset)[1:]) - {"seed", "options"} for reset in resets)


def _derive_from_env(draft: Draft, cls: Definition, node: ast.ClassDef) -> None:
    """Old RLlib took any object with two spaces."""
    file = cls.file
    base = f"{draft.imported(file, 'gym')}.Env"
    if not node.bases:
        start = file.range(node)[0]
        colon = file.text.index(":", start)
        draft.replace(file, (start, colon), f"class {node.name}({base})")
    elif draft.name(file, node.bases[0]) == "builtins.object":
        draft.replace(file, node.bases[0], base)
    elif last := [b for b in node.bases if re.match(r"(typing\.)?Generic\b|object$", file.code(b))]:
        draft.wrap(file, last[0], f"{base}, ", "")
    else:  # Before a base, it would hide that one's methods, or clash if that is an `Env` too.
        draft.wrap(file, node.bases[-1], "", f", {base}")


def _order_bases(draft: Draft, cls: Definition, node: ast.ClassDef) -> None:
    """`MultiAgentEnv` is now an `Env`, with a constructor and members that would hide a mixin's."""
    file, bases = cls.file, node.bases
    names = {base: draft.name(file, base) for base in bases}
    multi = [base for base in bases if re.fullmatch(r"ray\..*\.MultiAgentEnv", names[base])]
    if not multi:
        return
    order = [base for base in bases if names[base] not in ("gym.Env", "gym.core.Env")]
    own = [base for base in order if isinstance(draft.resolve(file, base), Definition)]
    if multi_agent_env_is_bare(draft.origin.release):
        order.insert(max(map(order.index, (*own, *multi))), order.pop(order.index(multi[0])))
    if order != bases:
        place = file.range(bases[0])[0], file.range(bases[-1])[1]
        draft.replace(file, place, ", ".join(map(file.code, order)))


def _follow_task(draft: Draft, file: PythonFile, cls: ast.ClassDef) -> None:
    """Gymnasium's own tasks need its kind of generator, which has other methods."""
    has_own = "np_random(" in file.code(cls) or "RandomState(" in file.code(cls)
    renamed = gym_names.GENERATOR_METHODS | gym_names.GENERATOR_METHODS_OF_A_SHAPE
    for node in (node for node in ast.walk(cls) if isinstance(node, ast.Attribute)):
        is_drawn = last_name(node.value) == "np_random" and not has_own
        if new := (renamed if is_drawn else gym_names.TASK_MEMBERS).get(node.attr):
            sizes = getattr(file.parent[node], "args", [])
            draft.rename(file, node, new)
            if node.attr in gym_names.GENERATOR_METHODS_OF_A_SHAPE and sizes[1:]:
                draft.wrap(file, (file.range(sizes[0])[0], file.range(sizes[-1])[1]), "(", ")")


def _declare_spaces(draft: Draft, cls: Definition, node: ast.ClassDef) -> None:
    """Ray 2.9 reads both, and its `MultiAgentEnv` has them only after its own `__init__`."""
    spaces = ("observation_space", "action_space")
    if missing := [name for name in spaces if not any(attribute_values(draft, cls, name))]:
        first = node.body[ast.get_docstring(node) is not None]
        draft.insert_before(cls.file, first, f"{' = '.join(missing)} = None\n\n")


def _free_properties(draft: Draft, env: EnvironmentClass, node: ast.ClassDef) -> None:
    cls = env.definition
    for name in _READ_ONLY if env.is_multi_agent else ():
        if any(attribute_values(draft, cls, name)) and not any(draft.members(cls, name)):
            first = node.body[ast.get_docstring(node) is not None]
            code = f"{name} = None  # hides RLlib's property, which cannot be assigned to\n\n"
            draft.insert_before(cls.file, first, code)

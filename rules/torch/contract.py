"""What a class may use of ModelV2 and of RLlib, if it is to mean the same as an RLModule.

Its PyTorch code runs unchanged, so only these points of contact need to be understood.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from rnn_migrate.analysis.project_view import Definition
from rnn_migrate.analysis.source_text import PythonFile
from rnn_migrate.knowledge import modelv2_names as known
from rnn_migrate.rules.torch import codes
from rnn_migrate.rules.torch.family import (
    Family,
    Unconvertible,
    is_modelv2,
    is_nn_module,
    is_self,
)
from rnn_migrate.rules.torch.input_keys import column

HOOKS = ("__init__", "forward", "forward_rnn", "value_function", "get_initial_state")
ADDED_METHODS = ("setup_layers", "forward_rows")
_INERT_BASES = ("abc.ABC", "builtins.object", "typing.Generic")
_SHIFTED = {"prev_actions": "actions", "prev_rewards": "rewards"}


def check(family: Family) -> None:
    for find in (_bases, _members, _configs, _library_names):
        for fault in find(family):
            raise fault
    previous_step_views(family)


def _bases(family: Family) -> Iterator[Unconvertible]:
    code, members = codes.UNCLEAR_CONSTRUCTION, [cls.definition for cls in family.members]
    base = family.library_base.rpartition(".")[2]
    if base not in (*known.PLAIN_BASES, known.Q_BASE):
        message = f"it builds on the layers of RLlib's `{base}`"
        yield Unconvertible(family.root.file, family.root.node, code, message)
    for cls in family.members:
        meant = [family.view.resolve(cls.file, each) for each in cls.node.bases]
        models = [m for m in meant if m in members or (isinstance(m, str) and is_modelv2(m))]
        if len(models) > 1 or (cls is not family.root and models[0] not in members):
            yield Unconvertible(cls.file, cls.node, code, "it derives from two models")
        if isinstance(meant[0], str) and is_nn_module(meant[0]):
            message = "with `nn.Module` first, calling it skipped ModelV2's handling of the inputs"
            yield Unconvertible(cls.file, cls.node, code, message)
        for name in family.classes.library_bases(cls.definition):
            if not (is_modelv2(name) or is_nn_module(name) or name in _INERT_BASES):
                message = f"its base {f'`{name}` ' if name else ''}is not in the project"
                yield Unconvertible(cls.file, cls.node, code, message)
        if not family.classes.is_abstract(cls) and not family.classes.defines(cls, "__init__"):
            yield Unconvertible(cls.file, cls.node, code, "it has no constructor")
    for unit in family.lineages:
        for hook in HOOKS:
            for binding in unit.file.bindings.get((unit.node, hook), ()):
                is_plain = binding.node in getattr(unit.node, "body", ())
                if unit not in members or not is_plain:
                    message = f"`{hook}` is not a plain method of the model"
                    yield Unconvertible(unit.file, binding.node, code, message)


def _members(family: Family) -> Iterator[Unconvertible]:
    taken = (*known.RLMODULE_METHODS, *ADDED_METHODS)
    for unit in family.lineages:
        for name in ("custom_loss", *known.MODELV2_ONLY, *taken, *known.RLMODULE_ATTRIBUTES):
            for binding in unit.file.bindings.get((unit.node, name), ()):
                yield _fault_of_member(unit.file, binding.node, name)
    for file, use in family.uses(*known.MODELV2_ONLY, *taken):
        yield _fault_of_member(file, use, use.attr)
    for file, use in family.uses(*HOOKS):
        is_called = getattr(file.parent[use], "func", None) is use
        is_stub = use.attr in ("value_function", "forward_rnn") or (
            use.attr == "forward" and not family.library_base.endswith("RecurrentNetwork")
        )
        if not is_called or (is_stub and family.goes_to_library(file, use)):
            message = f"`{file.code(use)}` is not a call of the model's own method"
            yield Unconvertible(file, use, codes.OLD_STACK_ONLY, message)
    for unit in family.lineages:
        for call in ast.walk(unit.node):
            if isinstance(call, ast.Call) and is_self(unit.file, call.func):
                yield Unconvertible(unit.file, call, codes.OLD_STACK_ONLY, "the model calls itself")
    for cls in family.members:
        is_whole = family.classes.is_abstract(cls) or cls in family.under_lstm
        if not is_whole and not family.classes.defines(cls, "value_function"):
            message = "it has no `value_function`, so it did not serve PPO or IMPALA by itself"
            yield Unconvertible(cls.file, cls.node, codes.NEEDS_LEARNER, message)


def _fault_of_member(file: PythonFile, node: ast.AST, name: str) -> Unconvertible:
    if name == "custom_loss":
        return Unconvertible(file, node, codes.NEEDS_LEARNER, "no learner calls `custom_loss`")
    if name in known.MODELV2_ONLY:
        return Unconvertible(file, node, codes.OLD_STACK_ONLY, f"an RLModule has no `{name}`")
    message = f"`{name}` means something else in an RLModule: rename it first"
    return Unconvertible(file, node, codes.UNCLEAR_CONSTRUCTION, message)


def _configs(family: Family) -> Iterator[Unconvertible]:
    scenarios = family.classes.request.scenarios
    for cls in family.members:
        keys = [key for config in family.configs(cls) for key in config if config[key]]
        # Rows in time-major order were a convention that only `forward_rnn` is sure to keep.
        is_flat = family.methods("forward") and not family.classes.is_abstract(cls)
        for key in (*known.WRAPPING_KEYS, *["_time_major"] * bool(is_flat)):
            if key in keys:
                message = f"it ran with `{key}`, which the new stack has no equal for"
                yield Unconvertible(cls.file, cls.node, codes.OLD_STACK_ONLY, message)
        algorithms = {s.algorithm for s in scenarios if s.matches(cls.file.path, cls.node.name)}
        if not algorithms and family.library_base.endswith(known.Q_BASE):
            message = "it can serve DQN. If it ran under PPO, say so in a scenario"
            yield Unconvertible(cls.file, cls.node, codes.NEEDS_LEARNER, message)
        for algorithm in sorted(algorithms - {*known.VALUE_ALGORITHMS}):
            message = f"{algorithm} needs more of an RLModule than logits and values"
            yield Unconvertible(cls.file, cls.node, codes.NEEDS_LEARNER, message)


def _library_names(family: Family) -> Iterator[Unconvertible]:
    models = {cls.definition for cls in family.classes.all}
    for file, call in family.reached(ast.Call):
        meant = family.view.resolve(file, call.func)
        if isinstance(meant, Definition) and meant in models:
            message = f"it holds another ModelV2, `{file.code(call.func)}`"
            yield Unconvertible(file, call, codes.OLD_STACK_ONLY, message)
        if isinstance(meant, str) and meant.startswith("ray.rllib.") and not _is_neutral(meant):
            message = f"`{file.code(call.func)}` belongs to the old API stack"
            yield Unconvertible(file, call, codes.OLD_STACK_ONLY, message)
    for file, use in family.reached(ast.Attribute):
        if use.attr in ("unbatch_all", "unbatch_repeat_dim"):
            message = "the new stack takes no `Repeated` observations"
            yield Unconvertible(file, use, codes.OLD_STACK_ONLY, message)


def _is_neutral(name: str) -> bool:
    owner, _, last = name.rpartition(".")
    return (
        f"{name}.".removeprefix("ray.rllib.").startswith(
            tuple(f"{n}." for n in known.STACK_NEUTRAL)
        )
        or (owner.endswith(".ModelCatalog") and last in known.NEUTRAL_CATALOG_METHODS)
        or last == "restore_original_dimensions"
        or is_modelv2(name)
        or is_modelv2(owner)
    )


def previous_step_views(family: Family) -> list[tuple[PythonFile, ast.stmt]]:
    """The statements that ask for the last action or reward. A connector does their work now."""
    found = []
    for file, use in family.uses("view_requirements"):
        entry, statement = file.parent[use], file.statement(use)
        key = column(family, file, entry.slice) if isinstance(entry, ast.Subscript) else ""
        if key == "obs" and _is_only_read(file, entry):
            continue
        is_set = isinstance(statement, ast.Assign) and statement.targets == [entry]
        if not (is_set and _is_last_step(family, file, getattr(statement, "value", None), key)):
            message = "only the views of the previous action and reward have an equal"
            raise Unconvertible(file, use, codes.UNSUPPLIED_INPUT, message)
        found.append((file, statement))
    return found


def _is_only_read(file: PythonFile, entry: ast.AST) -> bool:
    field = file.parent[entry]
    return isinstance(field, ast.Attribute) and isinstance(field.ctx, ast.Load)


def _is_last_step(family: Family, file: PythonFile, view: ast.expr | None, key: str) -> bool:
    if not isinstance(view, ast.Call):
        return False
    given = dict(zip(("data_col", "space", "shift"), view.args, strict=False))
    given |= {str(keyword.arg): keyword.value for keyword in view.keywords}
    return (
        {"data_col", "shift"} <= given.keys() <= {"data_col", "space", "shift"}
        and column(family, file, given["data_col"]) == _SHIFTED.get(key)
        and ast.unparse(given["shift"]) == "-1"
    )

"""What a class may use of ModelV2 and of RLlib, if it is to mean the same as an RLModule.

Its PyTorch code runs unchanged, so only these points of contact need to be understood.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from rnn_migrate.analysis.project_view import Definition
from rnn_migrate.analysis.source_text import PythonFile, last_name
from rnn_migrate.analysis.values.syntax import argument
from rnn_migrate.knowledge import modelv2_names as known
from rnn_migrate.rules.torch import codes
from rnn_migrate.rules.torch.family import (
    HOOKS,
    Family,
    Unconvertible,
    is_modelv2,
    is_nn_module,
    is_self,
    names_in,
)
from rnn_migrate.rules.torch.members import has_equivalent

ADDED_METHODS = ("setup_layers", "forward_rows", "inputs_of", "loss_steps")
_MIXINS_MAY_HAVE = ("__init__", "value_function")
_INERT_BASES = ("abc.ABC", "builtins.object", "typing.Generic")


def check(family: Family) -> None:
    for find in (_bases, _members, _configs, _config_uses, _library_names):
        for fault in find(family):
            raise fault


def _bases(family: Family) -> Iterator[Unconvertible]:
    code, members = codes.UNCLEAR_CONSTRUCTION, [cls.definition for cls in family.members]
    base = family.library_base.rpartition(".")[2]
    if base not in (*known.PLAIN_BASES, known.Q_BASE, known.NETWORK_BASE):
        message = f"it builds on the layers of RLlib's `{base}`"
        yield Unconvertible(family.root.file, family.root.node, code, message)
    for cls in family.members:
        meant = [family.view.resolve(cls.file, each) for each in cls.node.bases]
        models = [m for m in meant if m in members or (isinstance(m, str) and is_modelv2(m))]
        is_second = (
            cls in family.roots
            and cls is not family.root
            and (family.has_hooks(cls) or not f"{models[0]}".endswith(known.PLAIN_BASES[0]))
        )
        if is_second or (len(models) > 1 and any(isinstance(m, str) for m in models)):
            yield Unconvertible(cls.file, cls.node, code, "it derives from two models")
        is_direct = cls is family.root and family.methods("forward") and not family.is_called
        is_direct = is_direct and not (family.under_lstm or family.on_network)
        is_first = isinstance(meant[0], str) and is_nn_module(meant[0])
        if (family.skips_call if cls is family.root else is_first) and not is_direct:
            message = "with `nn.Module` first, calling it skipped ModelV2's handling of the inputs"
            yield Unconvertible(cls.file, cls.node, code, message)
        for name in family.classes.library_bases(cls.definition):
            if not (is_modelv2(name) or is_nn_module(name) or name in _INERT_BASES):
                message = f"its base {f'`{name}` ' if name else ''}is not in the project"
                yield Unconvertible(cls.file, cls.node, code, message)
        own = [other.definition for other, _ in family.methods("__init__")]
        has_constructor = family.on_network or {*own} & {*family.classes.own_lineage(cls)}
        if not has_constructor and not family.classes.is_abstract(cls):
            yield Unconvertible(cls.file, cls.node, code, "it has no constructor")
    for unit in family.lineages:
        for line in getattr(unit.node, "body", ()):
            if isinstance(line, ast.Assign) and names_in(line.value) & {*HOOKS}:
                yield Unconvertible(unit.file, line, code, "it gives a method a second name")
        for hook in HOOKS:
            for binding in unit.file.bindings.get((unit.node, hook), ()):
                is_plain = binding.node in getattr(unit.node, "body", ())
                if not is_plain or (unit not in members and hook not in _MIXINS_MAY_HAVE):
                    message = f"`{hook}` is not a plain method of the model"
                    yield Unconvertible(unit.file, binding.node, code, message)


def _members(family: Family) -> Iterator[Unconvertible]:
    taken = sorted({*known.RLMODULE_METHODS, *ADDED_METHODS} - clashing_methods(family))
    for unit in family.lineages:
        for name in (*known.MODELV2_ONLY, *taken, *known.RLMODULE_ATTRIBUTES):
            for binding in unit.file.bindings.get((unit.node, name), ()):
                yield _fault_of_member(unit.file, binding.node, name)
    for file, use in family.uses(*known.MODELV2_ONLY, *taken):
        if not has_equivalent(file, use):
            yield _fault_of_member(file, use, use.attr)
    stubs = {"forward_rnn", "custom_loss"}
    if not family.on_network:
        # In a diamond, `super().forward` may be a sibling's.
        has_forward = family.library_base.endswith("RecurrentNetwork") and not _is_diamond(family)
        stubs |= {"value_function"} if has_forward else {"value_function", "forward"}
    for file, use in family.uses(*HOOKS):
        is_called = getattr(file.parent[use], "func", None) is use
        if not is_called or (use.attr in stubs and family.goes_to_library(file, use)):
            message = f"`{file.code(use)}` is not a call of the model's own method"
            yield Unconvertible(file, use, codes.OLD_STACK_ONLY, message)
    for cls in family.members:
        is_whole = family.classes.is_abstract(cls) or cls in family.under_lstm or family.on_network
        if not is_whole and not family.classes.defines(cls, "value_function"):
            message = "it has no `value_function`, so it did not serve PPO or IMPALA by itself"
            yield Unconvertible(cls.file, cls.node, codes.NEEDS_LEARNER, message)


def clashing_methods(family: Family) -> set[str]:
    """Those that can give way to an RLModule's, since the class alone defines and calls them."""
    names = {method.name for _, method in family.methods(*known.RLMODULE_METHODS, *ADDED_METHODS)}
    own = [method for _, method in family.methods()]
    return {
        name
        for name in names
        if not family.is_held
        and all(
            b.node in own for u in family.lineages for b in u.file.bindings.get((u.node, name), ())
        )
    }


def _is_diamond(family: Family) -> bool:
    members = [cls.definition for cls in family.members]
    return any(
        sum(family.view.resolve(cls.file, base) in members for base in cls.node.bases) > 1
        for cls in family.members
    )


def _fault_of_member(file: PythonFile, node: ast.AST, name: str) -> Unconvertible:
    if name in known.MODELV2_ONLY:
        return Unconvertible(file, node, codes.OLD_STACK_ONLY, f"an RLModule has no `{name}`")
    message = f"`{name}` means something else in an RLModule: rename it first"
    return Unconvertible(file, node, codes.UNCLEAR_CONSTRUCTION, message)


def _configs(family: Family) -> Iterator[Unconvertible]:
    scenarios = family.classes.request.scenarios
    for cls in family.members:
        keys = [key for config in family.configs(cls) for key in config if config[key]]
        wrappers = ["_time_major", known.PREVIOUS_STEP_KEY] * (cls in family.under_lstm)
        for key in (*known.WRAPPING_KEYS, *wrappers):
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


def _config_uses(family: Family) -> Iterator[Unconvertible]:
    for file, use in family.reached(ast.Attribute):
        meant = family.view.resolve(file, use.value) if use.attr == "pop" else None
        table = meant.node if isinstance(meant, Definition) else use.value
        is_copy = isinstance(table, (ast.Dict, ast.Call)) and last_name(table) != "get"
        if use.attr == "pop" and not is_copy and "model_config" in ast.unparse(table):
            message = "it takes a key out of the config that an RLModule is saved with: use a copy"
            yield Unconvertible(file, use, codes.UNCLEAR_CONSTRUCTION, message)
    for file, key in family.reached(ast.Constant):
        if key.value == known.PREVIOUS_STEP_KEY:
            message = f"today's model config has no `{key.value}`: read `lstm_use_prev_action`"
            yield Unconvertible(file, key, codes.UNCLEAR_CONSTRUCTION, message)


def _library_names(family: Family) -> Iterator[Unconvertible]:
    for file, call in family.reached(ast.Call):
        name = family.view.name(file, call.func)
        if name.endswith(".get_model_v2") and _builds_stock_network(family, file, call):
            continue
        if name.startswith("ray.rllib.") and not _is_neutral(name):
            message = f"`{file.code(call.func)}` belongs to the old API stack"
            yield Unconvertible(file, call, codes.OLD_STACK_ONLY, message)
    for file, use in family.reached(ast.Attribute):
        if use.attr in ("unbatch_all", "unbatch_repeat_dim"):
            message = "the new stack takes no `Repeated` observations"
            yield Unconvertible(file, use, codes.OLD_STACK_ONLY, message)
        elif family.held and use.attr in known.MODELV2_ONLY and not is_self(file, use.value):
            yield _fault_of_member(file, use, use.attr)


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


def _builds_stock_network(family: Family, file: PythonFile, call: ast.Call) -> bool:
    """Whether the config that goes to the catalog surely names no custom model."""
    config = family.view.resolve(file, argument(call, 3, "model_config"))
    if not isinstance(config, Definition) or not isinstance(node := config.node, ast.Dict):
        return False
    is_stock = True
    for key, value in zip(node.keys, node.values, strict=True):
        if not isinstance(key, ast.Constant):
            is_stock &= family.view.name(config.file, value).endswith(".MODEL_DEFAULTS")
        elif key.value == "custom_model":
            is_stock = ast.unparse(value) == "None"
    return is_stock

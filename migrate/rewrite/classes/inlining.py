"""Moves a simple hook's body into `__init__`, where a person would have written it."""

from __future__ import annotations

import functools

import libcst as cst

from rnn_migrate.analysis.hooks.flow import key_of
from rnn_migrate.analysis.hooks.value_graph import returned
from rnn_migrate.analysis.models.model import Model
from rnn_migrate.analysis.models.reach import Unit
from rnn_migrate.analysis.syntax import (
    assignment,
    block_statements,
    elements,
    is_docstring,
    parameters,
    sole_statement,
    string_value,
)
from rnn_migrate.knowledge.python_names import WIRING_BUILT_INS
from rnn_migrate.rewrite.classes.recurrent import STATE_MEMBERS
from rnn_migrate.rewrite.classes.wiring import SIGNATURE, Wiring
from rnn_migrate.rewrite.engine.converter import Converter
from rnn_migrate.rewrite.text import editing, layout
from rnn_migrate.rules.site import Group
from rnn_migrate.rules.tf1.control_flow import FORMS

_INPUTS = ("obs", "prev_actions", "prev_rewards", "is_training")
_IF_TAKEN = {
    "state_in": "state_inputs", "state_out": "state_outputs", "inputs": "flat_steps",
    "logits": "action_logits", "outputs": "action_outputs", "features": "last_features",
    "values": "value_out", "needed": "needed_config",
}  # fmt: skip
_PARAMETERS = {*SIGNATURE.split(", "), "kwargs"}


def inlinable_hook(model: Model, group: Group) -> Unit | None:
    """The hook, if it runs once, ends in its only return, and nothing overrides or calls it."""
    is_alone = len(model.cls.lineage) == 1 and not model.has_subclasses and not model.built_in_base
    if not is_alone or model.has_peers or model.hook_name != "_build_layers_v2":
        return None
    has_variants = model.built_twice or model.ran_under_lstm or model.options.is_general
    if (has_variants and not model.recurrent) or any(model.cls in m.parts for m in group.models):
        return None
    if group.needs.scoped or "__init__" in model.cls.members:
        return None
    hook = model.inherited(model.hook_name)[0]
    module, method = hook.module, cst.ensure_type(hook.node, cst.FunctionDef)
    own = parameters(method)
    last = sole_statement(block_statements(method.body)[-1])
    if (
        len(own) != 4
        or own[0].name.value != "self"
        or not isinstance(method.body, cst.IndentedBlock)
    ):
        return None
    if (
        not isinstance(last, cst.Return)
        or returned(module, method) != [last.value]
        or not elements(last.value)
    ):
        return None
    if any(hook in units for units in model.build.targets.values()) or len(method.decorators) > 1:
        return None
    if method.decorators and "override" not in Unit(module, method.decorators[0]).words:
        return None
    scopes = (
        found for scope, found in list(module.bindings.items()) if module.contains(method, scope)
    )
    bound = [
        b.name for found in scopes for each in found.values() for b in each if b.node not in own
    ]
    read = {n.value for n in hook.references if isinstance(n, cst.Name)} - {
        p.name.value for p in own
    }
    if not _PARAMETERS.isdisjoint({*bound, *read}) or any(p.name.value in bound for p in own):
        return None
    has_imports = any(isinstance(node, cst.ImportAlias) for node in hook.nodes)
    if has_imports or not WIRING_BUILT_INS.isdisjoint(bound):
        return None
    if "input_dict" in group.facts[model].attributes_read:
        return None
    is_captured = any(module.scope_of(use) is not method for use in _uses(hook, 1))
    if is_captured and any(name in FORMS for _, name in model.graph.externals(hook)):
        return None  # The control-flow rule passes the whole input dict on.
    return hook if all(_input_key(hook, use) for use in _uses(hook, 1)) else None


def _uses(hook: Unit, position: int) -> list[cst.Name]:
    method = cst.ensure_type(hook.node, cst.FunctionDef)
    return hook.module.uses(
        hook.module.bindings[method][parameters(method)[position].name.value][0]
    )


def _input_key(hook: Unit, use: cst.Name) -> str | None:
    lookup = hook.module.parent[use]
    _, key = key_of(lookup) or (None, None)
    is_read = isinstance(lookup, cst.Subscript) and not hook.module.is_target(lookup)
    return string_value(key) if is_read and string_value(key) in _INPUTS else None


class InlinedHook:
    """Plans the hook's conversion before it runs, and builds `__init__` from the result."""

    def __init__(self, converter: Converter, wiring: Wiring) -> None:
        self.converter, self.wiring, self.hook = converter, wiring, converter.unit
        self.module = self.hook.module
        self.name = functools.cache(self._fresh)
        wiring.inlined_name = self.name
        if wiring.model.recurrent:
            converter.locals = {member: self.name(member) for member in STATE_MEMBERS}
        self.obs_in_place = self._obs_is_assigned_once() or self._observation().isidentifier()
        for use in _uses(self.hook, 1):
            converter.replace(self.module.parent[use], functools.partial(self._input, use))
        for position, name in ((2, "num_outputs"), (3, "model_config")):
            for use in _uses(self.hook, position):
                converter.replace(use, name.__str__)

    def _fresh(self, name: str) -> str:
        model = self.wiring.model
        found = (item for reach in (model.build, model.loss) for item in model.attributes(reach))
        if name in STATE_MEMBERS and any(
            n == name and unit is not self.hook for unit, _, n in found
        ):
            return f"self.{name}"
        variables = self.module.bindings[self.hook.node]
        is_taken = (
            name in variables
            and name != parameters(cst.ensure_type(self.hook.node, cst.FunctionDef))[1].name.value
        )
        return self.converter.fresh(_IF_TAKEN.get(name, f"{name}_in") if is_taken else name)

    def _obs_is_assigned_once(self) -> bool:
        lookups = [
            self.module.parent[u] for u in _uses(self.hook, 1) if _input_key(self.hook, u) == "obs"
        ]
        target, value = (
            assignment(self.module.parent[lookups[0]]) if len(lookups) == 1 else None
        ) or (None, None)
        return isinstance(target, cst.Name) and value is lookups[0]

    def _input(self, use: cst.Name) -> str:
        key = _input_key(self.hook, use) or ""
        if key == "obs":
            return self._observation() if self.obs_in_place else self._named_observation()
        return self.wiring.input_value(key)

    def _named_observation(self) -> str:
        """Without state, the Keras input itself is called `obs`."""
        return self.name("obs" if self.wiring.model.recurrent else "unpacked_obs")

    def _observation(self) -> str:
        return self.wiring.observation(self.wiring.flat_observation)

    def constructor(self, converted: cst.FunctionDef, signature: str) -> cst.CSTNode:
        body = list(block_statements(converted.body))
        docstring = [body.pop(0)] if is_docstring(body[0]) else []
        last = body.pop()
        result = cst.ensure_type(sole_statement(last), cst.Return)
        wiring = self.wiring
        outputs, features, closing = self._named_results(result)
        opening = [f"super().__init__({SIGNATURE})", *wiring.opening(), *wiring.input_lines()]
        if not self.obs_in_place:
            opening.append(f"{self._named_observation()} = {self._observation()}")
        opening += wiring.before_hook()
        closing += [*wiring.policy_head(outputs, features), *wiring.shared_value(features)]
        closing += ["", *wiring.model_lines(outputs)]
        above = editing.leading_lines(body[0]) if body else ()
        gap = [] if above and not above[0].comment else editing.blank_lines(1)
        ending = editing.keep_comments(self.module, last, [])
        statements, _ = editing.attach_comments(
            [*docstring, *self._parse(opening), *gap, *body, *ending, *self._parse(closing)]
        )
        shell = cst.ensure_type(
            self._parse([f"def {signature}:", "    pass"], 1)[0], cst.FunctionDef
        )
        block = converted.body.with_changes(body=statements)
        return shell.with_changes(body=block, leading_lines=converted.leading_lines)

    def _named_results(self, result: cst.Return) -> tuple[str, str, list[str]]:
        """The variables that hold the outputs and the last layer, and the lines that set them."""
        names: list[str] = []
        lines = []
        roles = (self.wiring.outputs, "features")
        for role, value in zip(roles, elements(result.value) or (), strict=True):
            code = self.module.code(value)
            is_named = isinstance(value, cst.Name) and code not in ("None", *names)
            names.append(code if is_named else self.name(role))
            if not is_named:
                lines.append(layout.wrap(f"{names[-1]} = {code}", 8))
        return names[0], names[1], lines

    def _parse(self, lines: list[str], depth: int = 2) -> list[cst.CSTNode]:
        return editing.parse_lines(self.module, lines, depth)

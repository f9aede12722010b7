"""One plain cell under `dynamic_rnn`, written out as the Keras layer that a person would use."""

from __future__ import annotations

import contextlib
import functools
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import libcst as cst

from rnn_migrate.analysis.hooks.state_branches import lines_after
from rnn_migrate.analysis.models.attributes import is_private, mentions_in_one_method
from rnn_migrate.analysis.models.classes import own_attribute
from rnn_migrate.analysis.models.reach import Unit
from rnn_migrate.analysis.module import Binding
from rnn_migrate.analysis.syntax import assignment, elements, index_of, is_name, literal
from rnn_migrate.rules.arguments import Arguments, bind, call_text, is_stable
from rnn_migrate.rules.keras.layer_inputs import may_be_computed, without_mask
from rnn_migrate.rules.naming import layer_name, legacy_name, sharing
from rnn_migrate.rules.python.built_ins import built_in
from rnn_migrate.rules.recurrent.cells import STATE_TUPLE, Cell, plain_cell
from rnn_migrate.rules.recurrent.rnn_runners import bind_runner
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.site import Declined, Replacement, Site

RULE = Rule(
    "dynamic-rnn",
    "A plain cell under `dynamic_rnn` becomes a fused, masked `LSTM`, `GRU` or `SimpleRNN`.",
    before="""\
steps = tf.reshape(x, [-1, 2, 3])
x, _ = tf.nn.dynamic_rnn(tf.nn.rnn_cell.LSTMCell(4), steps, dtype=tf.float32)""",
    after="""\
steps = tf.reshape(x, [-1, 2, 3])
lstm = tf.keras.layers.LSTM(
    4,
    recurrent_initializer="glorot_uniform",
    return_sequences=True,
    return_state=True,
    zero_output_for_mask=True)
x, _, _ = lstm(steps)""",
)

_READ_BY_RLLIB = ("state_in", "state_out", "state_init")
_DEFAULT_NAMES = {"LSTM": "lstm", "GRU": "gru", "SimpleRNN": "rnn"}


@RULE.on_unit
def plan(site: Site, unit: Unit) -> None:
    for run in () if site.needs.cell_objects else plain_runs(site):
        run.split_final_state()
        for node, build in run.replacements:
            site.replace(node, build)


def plain_runs(site: Site) -> Iterator[PlainRun]:
    for call in site.unit.calls:
        with contextlib.suppress(Declined):  # The rules for cell objects give the reason.
            if site.callee(call) == "tf.nn.dynamic_rnn" and (run := _plain_run(site, call)):
                yield run


def _plain_run(site: Site, call: cst.Call) -> PlainRun | None:
    module = site.module
    line = module.parent[module.parent[call]]
    target, value = assignment(line) or (None, None)
    targets = elements(target)
    if value is not call or not targets or len(targets) != 2:
        return None
    given = bind_runner(site, call)
    reference = given.node("cell")
    cell = plain_cell(site, reference and (module.only_value(reference) or reference))
    if not cell or not cell.is_fused or cell.arguments.literal("state_is_tuple", True) is not True:
        return None
    is_time_major = given.literal("time_major", False)
    if is_time_major not in (False, isinstance(targets[0], cst.Name)):
        return None
    lengths = given.node("sequence_length")
    values = site.flow.candidates(module, lengths) if isinstance(lengths, cst.Name) else ()
    if any(is_name(value, "None") and value is not lengths for _, value in values):
        return None  # Whether there is a mask is told at run time.
    run = PlainRun(site, line, given, cell, targets[0], targets[1])
    return run if run.plan() else None


@dataclass
class PlainRun:
    site: Site
    line: cst.CSTNode
    given: Arguments
    cell: Cell
    outputs: cst.BaseExpression
    final: cst.BaseExpression
    replacements: list[tuple[cst.CSTNode, Callable[[], Replacement]]] = field(default_factory=list)
    states: tuple[str, str] | None = None  # the names of h and c, once the final state is split
    keeps_final: bool = False

    def plan(self) -> bool:
        """False if the cell is used in a way that needs more than a Keras layer."""
        reference = self.given.node("cell")
        # With a mask, or in a layer that other runs share, the steps are transposed instead.
        is_time_major = self.given.literal("time_major") is True
        self.stays_time_major = is_time_major and not (self.is_masked or self.site.needs.reuses)
        self.units = self.cell.arguments.node("num_units")
        if isinstance(reference, cst.Name):
            binding = self._local(reference)
            if not binding or not all(
                u is reference or self._plan_use(u) for u in self._uses(binding)
            ):
                return False
            self.replacements.append((self.cell.arguments.call, self._layer))
        self.replacements.append((self.line, self._statements))
        self.start = self._plan_initial_state()
        return True

    def _local(self, name: cst.CSTNode) -> Binding | None:
        module = self.site.module
        found = module.lookup(name.value, name) if isinstance(name, cst.Name) else []
        is_local = len(found) == 1 and found[0].scope is module.scope_of(self.line)
        return found[0] if is_local else None

    def _uses(self, binding: Binding) -> list[cst.Name]:
        return self.site.module.uses(binding)

    def _plan_use(self, use: cst.Name) -> bool:
        site, parent = self.site, self.site.module.parent
        attribute = parent[use]
        if not isinstance(attribute, cst.Attribute) or not self.units:
            return False
        above, member, units = parent[attribute], attribute.attr.value, self.units
        is_simple = not isinstance(units, cst.Call) and is_stable(site, units, use)

        def size() -> str:
            return site.operand(units) if is_simple else f"{use.value}.units"

        if member == "output_size" or (member == "state_size" and not self.cell.is_lstm):
            self.replacements.append((attribute, size))
        elif member == "state_size" and _state_index(above) is not None:
            self.replacements.append((above, size))
        elif member == "state_size":
            self.replacements.append((attribute, lambda: f"({size()}, {size()})"))
            return isinstance(above, (cst.For, cst.CompFor))
        elif member == "zero_state" and isinstance(above, cst.Call):
            self.replacements.append((above, lambda: self._zero_state(above, size())))
        else:
            return False
        return True

    def _zero_state(self, call: cst.Call, size: str) -> str:
        given = bind(self.site, call, "batch_size dtype")
        given.only_float32()
        zeros = f"{self.site.tf('zeros')}([{given.need('batch_size')}, {size}])"
        given.finish()
        if not self.cell.is_lstm:
            return zeros
        if call is self._only_start:
            return f"[{zeros}, {zeros}]"
        return f"{self.site.helper('LSTMStateTuple')}({zeros}, {zeros})"

    @functools.cached_property
    def _only_start(self) -> cst.CSTNode | None:
        """What the initial state is made by, if nothing but this run sees it."""
        state, module = self.given.node("initial_state"), self.site.module
        if not state or isinstance(state, cst.Call):
            return state
        if binding := self._local(state):
            is_single = binding.kind == "assign" and len(self._uses(binding)) == 1
            return binding.value if is_single else None
        first, *others = self._private_mentions(state) or [state]
        target, value = assignment(module.enclosing(first, cst.Assign)) or (None, None)
        return value if others == [state] and target is first else None

    def _private_mentions(self, node: cst.CSTNode) -> list[cst.CSTNode]:
        """Of an attribute of the model that only this method knows of."""
        name, (model, *others) = own_attribute(self.site.module, node), self.site.models
        if not name or others or name in _READ_BY_RLLIB or not is_private(model, name):
            return []
        return [*mentions_in_one_method(model, name)]

    def _plan_initial_state(self) -> Callable[[], str | None]:
        site, state = self.site, self.given.node("initial_state")
        if state is None or self.given.literal("initial_state") is None:
            return lambda: None
        if not self.cell.is_lstm:
            return lambda: site.code(state)
        value = self._only_start
        if may_be_computed(site, state):  # In graph mode Keras needs both parts to be alike.
            if not any(value is node for node, _ in self.replacements):
                return lambda: f"[{site.tf('identity')}(s) for s in {site.operand(state)}[::-1]]"
        if any(value is node for node, _ in self.replacements):  # Zeros need no swapping.
            return lambda: site.code(state)
        if value and (swapped := self._swapped(value)):
            line = site.module.enclosing(value, cst.SimpleStatementLine)
            if value is state:
                return swapped
            if line and assignment(line) and self.line in lines_after(site.module, line)[:1]:
                self.replacements.append((line, list))
                return swapped
            self.replacements.append((value, swapped))
            return lambda: site.code(state)
        return lambda: f"[*{built_in(site, 'reversed')}({site.code(state)})]"

    def _swapped(self, state: cst.CSTNode) -> Callable[[], str] | None:
        """Keras takes [h, c] where `LSTMStateTuple` holds (c, h)."""
        site = self.site
        if not isinstance(state, cst.Call) or site.callee(state) != STATE_TUPLE:
            return None
        if [arg.star for arg in state.args] == ["*"]:
            return lambda: f"[*{built_in(site, 'reversed')}({site.code(state.args[0].value)})]"
        given = bind(site, state, "c h")
        return lambda: f"[{given.need('h')}, {given.need('c')}]"

    def split_final_state(self) -> None:
        site, final = self.site, self.final
        if not self.cell.is_lstm or elements(final):
            return
        binding = self._local(final)
        if isinstance(final, cst.Name) and not site.module.reads.get(final.value):
            self.states = (final.value, final.value)
            return
        suffix = (
            "_out" if {"h", "c"} & site.module.bindings[site.module.scope_of(final)].keys() else ""
        )
        h, c = self.states = (
            site.fresh(f"h{suffix}"),
            site.fresh(f"c{suffix}"),
        )
        spellings = (
            [self._spelling(use, c, h) for use in self._uses(binding)] if binding else [None]
        )
        self.keeps_final = None in spellings
        for node, code in () if self.keeps_final else filter(None, spellings):
            self.replacements.append((node, code.__str__))

    def _spelling(self, use: cst.Name, c: str, h: str) -> tuple[cst.CSTNode, str] | None:
        parent = self.site.module.parent
        above = parent[use]
        if (index := _state_index(above)) is not None:
            return above, (c, h)[index]
        if isinstance(above, cst.Arg) and self.site.callee(parent[above]) == "builtins.list":
            return parent[above], f"[{c}, {h}]"
        if isinstance(above, cst.Assign) and elements(above.targets[0].target):
            return use, f"({c}, {h})"
        return None

    def _layer(self) -> str:
        site, cell = self.site, self.cell
        default = _DEFAULT_NAMES[cell.layer_class]
        if site.needs.shared or site.group.resolution.is_shared(cell.arguments.call):
            text, scope = self.scoped_name, self.given.optional("scope") or '"rnn"'
            own = cell.arguments.optional("name") or f'"{cell.kind.lower()}"'
            cell.arguments.values["name"] = (
                json.dumps(text) if text else f'"{{}}/{{}}".format({scope}, {own})'
            )
            name = legacy_name(cell.arguments, "name", default)
        else:
            name = layer_name(site, cell.arguments.call, cell.arguments.optional("name"), default)
        return sharing(site, cell.arguments.call, cell.layer(name, self.stays_time_major))

    @property
    def scoped_name(self) -> str | None:
        """Where the cell's variables were in the scope around the run, if that is known."""
        scope = self.given.literal("scope") or "rnn"
        own = self.cell.arguments.literal("name") or self.cell.kind.lower()
        return f"{scope}/{own}" if isinstance(scope, str) and isinstance(own, str) else None

    @property
    def calls(self) -> tuple[cst.BaseExpression, cst.BaseExpression]:
        return self.cell.arguments.call, self.given.call

    @property
    def is_masked(self) -> bool:
        return self.given.literal("sequence_length") is not None

    @property
    def is_made_where_it_runs(self) -> bool:
        """A cell's variables were named after the scope of its first run, not of its creation."""
        module = self.site.module
        return module.enclosing(self.cell.arguments.call, cst.With) is module.enclosing(
            self.line, cst.With
        )

    def _statements(self) -> list[str]:
        site, given, before = self.site, self.given, []
        reference, source = given.node("cell"), given.node("inputs")
        inputs = given.need("inputs")
        if isinstance(reference, cst.Name):
            layer = reference.value
        else:
            layer = site.fresh(_DEFAULT_NAMES[self.cell.layer_class])
            before.append(f"{layer} = {self._layer()}")
        mask, after = None, []
        if given.literal("time_major") is True and not self.stays_time_major:
            swap, outputs = site.tf("transpose"), site.code(self.outputs)
            source, inputs = None, f"{swap}({inputs}, [1, 0, 2])"
            after = [f"{outputs} = {swap}({outputs}, [1, 0, 2])"] * (outputs != "_")
        lengths = given.node("sequence_length")
        if lengths and given.optional("sequence_length"):
            if not isinstance(source, cst.Name):
                steps = site.fresh("steps")
                before.append(f"{steps} = {inputs}")
                inputs = steps
            mask = (
                f"{site.tf('sequence_mask')}({self._lengths(lengths)}, "
                f"{site.tf('shape')}({inputs})[1])"
            )
        elif source:
            inputs = without_mask(site, source, inputs)
        call = call_text(layer, inputs, mask=mask, initial_state=self.start())
        given.drop("cell", "initial_state", "time_major", "scope")
        given.finish()
        if self.states:
            h, c = self.states
        elif self.cell.is_lstm:
            c, h = (site.code(part) for part in elements(self.final) or ())
        else:
            return [*before, f"{site.code(self.outputs)}, {site.code(self.final)} = {call}", *after]
        if self.keeps_final:
            is_unread = self._private_mentions(self.final) == [self.final]
            kind = "" if is_unread else site.helper("LSTMStateTuple")
            after.append(f"{site.code(self.final)} = {kind}({c}, {h})")
        return [*before, f"{site.code(self.outputs)}, {h}, {c} = {call}", *after]

    def _lengths(self, lengths: cst.BaseExpression) -> str:
        code = self.site.code(lengths)
        if code.rpartition(".")[2].startswith("seq_lens"):
            return code
        return f"{self.site.tf('cast')}({code}, {self.site.tf('int32')})"

    @property
    def mask_escapes(self) -> bool:
        """Keras hands a mask on through layers, though not through `tf.reshape`."""
        site, binding = self.site, self._local(self.outputs)
        takers = {site.given_to(use) for use in self._uses(binding)} if binding else {""}
        return self.is_masked and bool(takers - {"tf.reshape"})


def _state_index(node: cst.CSTNode) -> int | None:
    """0 for `.c` and `[0]`, 1 for `.h` and `[1]`."""
    if isinstance(node, cst.Attribute):
        return {"c": 0, "h": 1}.get(node.attr.value)
    index = index_of(node)
    return {0: 0, 1: 1}.get(literal(index.value)) if isinstance(index, cst.Integer) else None

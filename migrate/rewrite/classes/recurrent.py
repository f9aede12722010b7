"""The wiring of a class with state."""

from __future__ import annotations

import libcst as cst

from rnn_migrate.analysis.models.classes import own_attribute
from rnn_migrate.analysis.models.options import LOG_STD
from rnn_migrate.analysis.models.reach import Unit
from rnn_migrate.analysis.module import Module
from rnn_migrate.analysis.syntax import dotted
from rnn_migrate.knowledge.rllib_names import MOVED
from rnn_migrate.rewrite.classes.loss_layers import making_loss_layers
from rnn_migrate.rewrite.classes.methods import Method, Role, method
from rnn_migrate.rewrite.classes.wiring import RECURRENT_NETWORK, Wiring

STATE_MEMBERS = ("seq_lens", "state_in", "state_out")
PREVIOUS_SWITCH = "lstm_use_prev_action"  # Today's key for the old one, which covered the reward.


class OverSequences(Wiring):
    """For state of the class's own, or that of the LSTM that `use_lstm` stacked on it."""

    library_base, keras_model, outputs = RECURRENT_NETWORK, Role.RNN_MODEL, "logits"

    def input_lines(self) -> list[str]:
        size = f"int({self.imports.spell('numpy')}.prod(obs_space.shape))"
        return [
            self.keras_input("inputs", f"(None, {size})"),
            *self.other_input_lines(self.other_inputs),
            self.keras_input("seq_lens", "()", self.tf("int32")),
        ]

    @property
    def flat_observation(self) -> str:
        return f"{self.tf('reshape')}({self.local('inputs')}, [-1, *obs_space.shape])"

    def keeping_extra_inputs(self) -> list[str]:
        """What `forward` does for `forward_rnn`, which gets only the observation."""
        fed = ", ".join(self.fed())
        return [f"{self.member(Role.EXTRA_INPUTS)} = [{fed}]"] if fed else []

    def forward_methods(self) -> list[Method]:
        found, given = [], ["inputs", "seq_lens", "*state"]
        if keeping := self.keeping_extra_inputs():
            body = [*keeping, "return super().forward(input_dict, state, seq_lens)"]
            found.append(method("forward(self, input_dict, state, seq_lens)", body))
            given.insert(1, f"*{self.member(Role.EXTRA_INPUTS)}")
        targets = ["logits", self.member(Role.VALUE_OUT), *self.exposed, "*state"]
        body = [
            f"{', '.join(targets)} = {self.member(self.keras_model)}([{', '.join(given)}])",
            f"return {self.in_time('logits')}, state",
        ]
        return [
            *found,
            method("forward_rnn(self, inputs, state, seq_lens)", body),
            method("get_initial_state(self)", ["return self.state_init"]),
        ]

    def in_time(self, rows: str) -> str:
        return f"{self.imports.spell(MOVED['rllib.add_time_dimension'])}({rows}, seq_lens=seq_lens)"


class Recurrent(OverSequences):
    def local(self, name: str) -> str:
        is_member = name in STATE_MEMBERS and not self.inlined_name
        return f"self.{name}" if is_member else super().local(name)

    @property
    def log_std(self) -> frozenset[bool]:
        return self.options.free_log_std if self._may_learn_spread else frozenset({False})

    @property
    def _may_learn_spread(self) -> bool:
        models = (wiring.model for wiring in (self, *self.peers))
        is_set = any(config.get(LOG_STD) for model in models for config in model.configs)
        return is_set or not self.options.is_discrete

    def needed(self) -> dict[str, bool]:
        needed = {}
        if self._may_learn_spread and len(self.log_std) == 1:
            needed[LOG_STD] = True in self.log_std
        if "rllib.LSTM" in self.facts.built_in_networks and "prev_actions" not in self.facts.inputs:
            needed[PREVIOUS_SWITCH] = False
        return needed

    def connect(self) -> list[str]:
        lines = [*self.opening(), *self.input_lines(), f"obs = {self.flat_observation}", ""]
        call = self.hook_call(self.hook_input(self.observation("obs")), "num_outputs")
        body = [
            *self.start(),
            *self.before_hook(),
            f"logits, features = {call}",
            *self.policy_head("logits", "features"),
            *self.shared_value("features"),
        ]
        lines += [*self.building("inputs", body), "", *self.model_lines("logits")]
        return lines + making_loss_layers(self)

    def before_hook(self) -> list[str]:
        grown = {
            name: None
            for unit, node, name in self.model.attributes(self.model.build)
            if isinstance(unit.module.parent[node], (cst.Attribute, cst.AugAssign))
            or (name == "state_in" and self._is_handed_on_first(unit, node))
        }
        lists = (
            "self.state_init" if name == "state_init" else self.local(name)
            for name in grown
            if name in ("state_init", "state_in", "state_out")
        )
        return [*(f"{name} = []" for name in lists), *super().before_hook()]

    def _is_handed_on_first(self, unit: Unit, node: cst.CSTNode) -> bool:
        """Whether the empty list goes to a variable or a helper before anything has replaced it."""
        module, above = unit.module, unit.module.parent[node]
        if isinstance(above, cst.Arg):
            callee = getattr(module.parent[above], "func", above)
            is_handed_on = not self.group.flow.names.external(module, callee)
        else:
            is_handed_on = isinstance(above, cst.Assign) and bool(dotted(above.targets[0].target))
        branch = module.enclosing(node, cst.If)
        is_chosen = branch and "state_in" in self.model.graph.unit(module, branch.test).words
        line = module.enclosing(node, cst.SimpleStatementLine)
        earlier = unit.nodes[: unit.nodes.index(line)] if line in unit.nodes else ()
        is_set = any(
            own_attribute(module, n) == "state_in" and module.is_target(n) for n in earlier
        )
        is_stored = bool(self.group.flow.assigned_to("state_in", [self.model]))
        return is_handed_on and is_stored and not is_chosen and not is_set

    def model_lines(self, outputs: str) -> list[str]:
        inputs = [self.local(name) for name in ("inputs", *self.other_inputs, "seq_lens")]
        results = [outputs, self.local("values"), *self.exposed, f"*{self.local('state_out')}"]
        return self.finish([*inputs, f"*{self.local('state_in')}"], results) + self._initial_state()

    def _initial_state(self) -> list[str]:
        if self.has_zero_state:
            return []
        numpy, inputs = self.imports.spell("numpy"), self.local("state_in")
        if self.model.origin.wraps_models or not self.group.flow.assigned_to(
            "state_init", [self.model]
        ):
            zeros = (
                f"[{numpy}.zeros(part.shape.as_list()[1:], {numpy}.float32) for part in {inputs}]"
            )
            return [
                "# Old RLlib started from zeros, whatever `state_init` held.",
                f"self.state_init = {zeros}",
            ]
        cast = f"{numpy}.asarray(value, part.dtype.as_numpy_dtype)"
        return [f"self.state_init = [{cast} for value, part in zip(self.state_init, {inputs})]"]

    @property
    def has_zero_state(self) -> bool:
        """Whether `state_init` is certainly a list of float32 zeros."""
        values = self.group.flow.assigned_to("state_init", [self.model])
        return (
            all(self._is_zeros(*value) for value in values) and bool(values)
        ) or "rllib.LSTM" in self.facts.built_in_networks

    def _is_zeros(self, module: Module, node: cst.CSTNode) -> bool:
        if isinstance(node, cst.BinaryOperation):
            sides = (node.left, node.right) if isinstance(node.operator, cst.Add) else (node.left,)
            return all(self._is_zeros(module, side) for side in sides)
        if not isinstance(node, (cst.List, cst.ListComp)):
            return False
        items = [node.elt] if isinstance(node, cst.ListComp) else [e.value for e in node.elements]
        names, items = self.group.flow.names, [module.only_value(item) or item for item in items]
        return all(
            names.callee(module, item) == "numpy.zeros"
            and "float32" in self.model.graph.unit(module, item).words
            for item in items
        )

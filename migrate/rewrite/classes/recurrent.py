"""The wiring of a class with state: its own, or that of the LSTM that `use_lstm` stacked on it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import libcst as cst

from rnn_migrate.analysis.classes import own_attribute
from rnn_migrate.analysis.module import Module
from rnn_migrate.analysis.reach import Unit
from rnn_migrate.analysis.syntax import dotted
from rnn_migrate.knowledge.rllib_names import MOVED
from rnn_migrate.rewrite.classes.feed_forward import FeedForward
from rnn_migrate.rewrite.classes.methods import indented, method
from rnn_migrate.rewrite.classes.wiring import Wiring


@dataclass
class Recurrent(Wiring):
    # When the hook is inlined: how it names the variables that the wiring makes.
    inlined_name: Callable[[str], str] | None = None

    def local(self, name: str) -> str:
        if self.inlined_name:
            return self.inlined_name(name)
        return f"self.{name}" if name in ("seq_lens", "state_in", "state_out") else name

    def input_lines(self) -> list[str]:
        size = f"int({self.imports.spell('numpy')}.prod(obs_space.shape))"
        steps = self.keras_input("inputs", f"(None, {size})")
        return [
            steps,
            *self.other_input_lines(),
            self.keras_input("seq_lens", "()", self.tf("int32")),
        ]

    @property
    def flat_observation(self) -> str:
        return f"{self.tf('reshape')}({self.local('inputs')}, [-1, *obs_space.shape])"

    def connect(self) -> list[str]:
        lines = [*self.input_lines(), f"obs = {self.flat_observation}"]
        lines += [f"input_dict = {self.input_dict(self.observation('obs'))}", ""]
        body = [
            *self.start("obs"),
            *self.before_hook(),
            f"logits, features = {self.hook_call('num_outputs')}",
        ]
        lines += self.building("inputs", body + self.heads("logits", "features"))
        return [*lines, "", *self.model_lines("logits")]

    def before_hook(self) -> list[str]:
        grown = (
            name
            for unit, node, name in self.model.attributes(self.model.build)
            if isinstance(unit.module.parent[node], (cst.Attribute, cst.AugAssign))
            or (name == "state_in" and self._is_handed_on_first(unit, node))
        )
        lists = [
            name for name in dict.fromkeys(grown) if name in ("state_init", "state_in", "state_out")
        ]
        lines = [
            f"{'self.state_init' if name == 'state_init' else self.local(name)} = []"
            for name in lists
        ]
        return (
            [*lines, 'if model_config["free_log_std"]:', "    num_outputs //= 2"]
            if self._may_learn_spread
            else lines
        )

    def _is_handed_on_first(self, unit: Unit, node: cst.CSTNode) -> bool:
        """Whether the empty list goes to a variable or a helper before anything has replaced it."""
        module, above = unit.module, unit.module.parent[node]
        if isinstance(above, cst.Arg):
            callee = getattr(module.parent[above], "func", above)
            is_handed_on = not self.group.flow.names.external(module, callee)
        else:
            is_handed_on = isinstance(above, cst.Assign) and bool(dotted(above.targets[0].target))
        is_chosen = (branch := module.enclosing(node, cst.If)) and "state_in" in module.code(
            branch.test
        )
        line = module.enclosing(node, cst.SimpleStatementLine)
        earlier = unit.nodes[: unit.nodes.index(line)] if line in unit.nodes else ()
        is_set = any(
            own_attribute(module, n) == "state_in" and module.is_target(n) for n in earlier
        )
        is_stored = bool(self.group.flow.assigned_to("state_in", [self.model]))
        return is_handed_on and is_stored and not is_chosen and not is_set

    def heads(self, logits: str, features: str) -> list[str]:
        lines = []
        if self._may_learn_spread:
            lines = [
                'if model_config["free_log_std"]:',
                f"    {logits} = {self.with_log_std(logits)}",
            ]
        return [
            *lines,
            *self.publish(logits, features),
            f"{self.local('values')} = {self.shared_value(features)}",
        ]

    @property
    def _may_learn_spread(self) -> bool:
        scenarios = self.model.scenarios
        is_discrete = [
            s.action and s.action.kind in ("Discrete", "MultiDiscrete") for s in scenarios
        ]
        return (
            not scenarios
            or not all(is_discrete)
            or any(c.get("free_log_std") for c in self.model.configs)
        )

    def model_lines(self, logits: str) -> list[str]:
        inputs = [self.local(name) for name in ("inputs", *self.other_inputs, "seq_lens")]
        outputs = [logits, self.local("values"), *self.exposed, f"*{self.local('state_out')}"]
        return self.finish([*inputs, f"*{self.local('state_in')}"], outputs) + self._initial_state()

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
            names.callee(module, i) == "numpy.zeros" and "float32" in module.code(i) for i in items
        )

    def methods(self) -> list[str]:
        return self.recurrent_methods() + self.common_methods()

    def recurrent_methods(self) -> list[str]:
        lines, others = [], self.member("other_inputs")
        if self.other_inputs:
            body = [
                f"{others} = [{', '.join(self.fed())}]",
                "return super().forward(input_dict, state, seq_lens)",
            ]
            lines += method("forward(self, input_dict, state, seq_lens)", body)
        given = ["inputs", *([f"*{others}"] if self.other_inputs else []), "seq_lens", "*state"]
        targets = ["logits", self.member("value_out"), *self.exposed, "*state"]
        body = [
            f"{', '.join(targets)} = {self.member('keras_model')}([{', '.join(given)}])",
            f"return {self.in_time('logits', 'seq_lens')}, state",
        ]
        lines += method("forward_rnn(self, inputs, state, seq_lens)", body)
        return lines + method("get_initial_state(self)", ["return self.state_init"])

    def in_time(self, rows: str, lengths: str) -> str:
        return (
            f"{self.imports.spell(MOVED['rllib.add_time_dimension'])}({rows}, seq_lens={lengths})"
        )


class StackedLSTM(Recurrent, FeedForward):
    """A feed-forward class under old RLlib's own LSTM."""

    @property
    def previous(self) -> list[str]:
        return ["prev_actions", "prev_rewards"]

    @property
    def exposed(self) -> list[str]:
        return []

    def local(self, name: str) -> str:
        return name

    def connect(self) -> list[str]:
        lines = [*self.input_lines(), f"obs = {self.flat_observation}"]
        lines += [
            f"input_dict = {self.input_dict(self.observation('obs'))}",
            *self.critic_copy(),
            "",
        ]
        options = (
            '{**model_config, "use_lstm": True}'
            if "use_lstm" in self.facts.strings
            else "model_config"
        )
        trunk = [*self.start("obs"), f"_, features = {self.hook_call('num_outputs', options)}"]
        lines += self.building("inputs", [*trunk, *self._lstm(), "", *self._values()])
        inputs = ["inputs", *self.other_inputs, "seq_lens", "c_in", "h_in"]
        return [*lines, "", *self.finish(inputs, ["logits", "values", "c", "h"])]

    def _lstm(self) -> list[str]:
        tf, numpy = self.tf, self.imports.spell("numpy")
        flags = "return_sequences=True, return_state=True, zero_output_for_mask=True"
        mask = f"{tf('sequence_mask')}(seq_lens, {tf('shape')}(steps)[1])"
        return [
            "joined = features",
            'if model_config["lstm_use_prev_action"]:',
            "    # The action goes in as plain numbers; today's wrapper would one-hot it.",
            (
                f"    action = {tf('keras.layers.Flatten')}()({tf('cast')}(prev_actions, "
                f"{tf('float32')}))"
            ),
            (
                f"    joined = {tf('concat')}([features, action, "
                f"{tf('expand_dims')}(prev_rewards, 1)], 1)"
            ),
            f"steps = {self.in_time('joined', 'seq_lens')}",
            "",
            'units = model_config["lstm_cell_size"]',
            f"self.state_init = [{numpy}.zeros(units, {numpy}.float32) for _ in range(2)]",
            self.keras_input("c_in", "(units,)"),
            self.keras_input("h_in", "(units,)"),
            (
                f'lstm = {tf("keras.layers.LSTM")}(units, recurrent_initializer="glorot_uniform", '
                f"{flags}, {self.layer_name('stacked_lstm')})"
            ),
            f"outputs, h, c = lstm(steps, mask={mask}, initial_state=[h_in, c_in])",
            f"memory = {tf('reshape')}(outputs, [-1, units])",
            f"logits = {self.head('num_outputs', '0.01', 'action', 'memory')}",
        ]

    def _values(self) -> list[str]:
        separate = self.second_network("input_dict")
        if self.model.origin.wraps_models:
            reads = (
                "# Ray 0.7.3 and later gave this copy the "
                "first copy's features, not the observation."
            )
            separate = [reads, *self.second_network('{**input_dict, "obs": features}')]
        shared = f"    values = {self.head('1', '1.0', 'value_function', 'memory')}"
        return ['if model_config["vf_share_layers"]:', shared, "else:", *indented(separate)]

    def methods(self) -> list[str]:
        lines = self.recurrent_methods()
        # The model that RLlib asked for these was its own LSTM, so the class's never ran.
        if self.model.cls.owner_of("custom_loss") or self.model.cls.owner_of("loss"):
            lines += method("custom_loss(self, policy_loss, loss_inputs)", ["return policy_loss"])
        if self.model.cls.owner_of("custom_stats"):
            lines += method("metrics(self)", ["return {}"])
        return lines

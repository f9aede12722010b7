"""The wiring of a class without state under the LSTM that old RLlib's `use_lstm` stacked on it."""

from __future__ import annotations

from rnn_migrate.analysis.models.facts import PREVIOUS
from rnn_migrate.analysis.models.options import LSTM, SHARED_VALUE
from rnn_migrate.rewrite.classes.feed_forward import WithValueNetwork
from rnn_migrate.rewrite.classes.methods import Method, Role, by_switch, method
from rnn_migrate.rewrite.classes.recurrent import PREVIOUS_SWITCH, OverSequences


class StackedLSTM(OverSequences, WithValueNetwork):
    @property
    def _takes_previous(self) -> frozenset[bool]:
        return self.options.lstm_use_prev_action_reward

    @property
    def other_inputs(self) -> list[str]:
        return [*dict.fromkeys([*PREVIOUS * (self._takes_previous == {True}), *self.facts.inputs])]

    @property
    def _switched_inputs(self) -> list[str]:
        """Those that the model asks for only where its config says so."""
        return [
            key for key in PREVIOUS if True in self._takes_previous and key not in self.other_inputs
        ]

    @property
    def exposed(self) -> list[str]:
        return []

    @property
    def loss_columns(self) -> frozenset[str]:
        return frozenset()

    @property
    def reads_previous_switch(self) -> bool:
        return True

    def needed(self) -> dict[str, bool]:
        switches = {
            SHARED_VALUE: self.options.vf_share_layers,
            PREVIOUS_SWITCH: self._takes_previous,
        }
        return {LSTM: False} | {key: True in its for key, its in switches.items() if len(its) == 1}

    def connect(self) -> list[str]:
        reads_features = self.model.origin.wraps_models
        naming, inputs = self.named_input(1 + (self.is_built_twice and not reads_features))
        lines = [*self.opening("This model has its own LSTM, and"), *self.input_lines()]
        lines += [f"obs = {self.flat_observation}", *naming, *self.critic_copy(), ""]
        if any(LSTM in wiring.facts.strings for wiring in (self, *self.peers)):
            lines.append('self.model_config = model_config = {**model_config, "use_lstm": True}')
        separate = self.second_network(self.hook_input("features") if reads_features else inputs)
        if reads_features:
            separate.insert(0, "# Since Ray 0.7.3, this network is given the policy's features.")
        shared = [f"values = {self.head('1', '1.0', 'value_function', 'memory')}"]
        body = [
            *self.start(),
            f"_, features = {self.hook_call(inputs, 'num_outputs')}",
            *self._steps(),
            "",
            *self._lstm(),
            *by_switch(SHARED_VALUE, self.options.vf_share_layers, shared, separate),
        ]
        return [*lines, *self.building("inputs", body), "", *self.model_lines("logits")]

    def _steps(self) -> list[str]:
        if True not in self._takes_previous:
            return [f"steps = {self.in_time('features')}"]
        tf, switched = self.tf, self._switched_inputs
        joining = [
            "# The action goes in as plain numbers; today's wrapper would one-hot it.",
            f"action = {tf('keras.layers.Flatten')}()({tf('cast')}(prev_actions, {tf('float32')}))",
            f"joined = {tf('concat')}([features, action, prev_rewards[:, None]], 1)",
        ]
        before = ["joined = features"] if False in self._takes_previous else []
        if switched:
            before = ["joined, previous = features, []"]
            joining = [
                *self.other_input_lines(switched),
                f"previous = [{', '.join(switched)}]",
                *self.views(switched),
                *joining,
            ]
        chosen = by_switch(PREVIOUS_SWITCH, self._takes_previous, joining, [])
        return [*before, *chosen, f"steps = {self.in_time('joined')}"]

    def _lstm(self) -> list[str]:
        tf, numpy = self.tf, self.imports.spell("numpy")
        settings = (
            'recurrent_initializer="glorot_uniform", return_sequences=True, return_state=True, '
            f"zero_output_for_mask=True, {self.layer_name('stacked_lstm')}"
        )
        return [
            'units = model_config["lstm_cell_size"]',
            f"self.state_init = [{numpy}.zeros(units, {numpy}.float32) for _ in range(2)]",
            f"c_in, h_in = {tf('keras.Input')}((units,)), {tf('keras.Input')}((units,))",
            f"lstm = {tf('keras.layers.LSTM')}(units, {settings})",
            f"mask = {tf('sequence_mask')}(seq_lens, {tf('shape')}(steps)[1])",
            "outputs, h, c = lstm(steps, mask=mask, initial_state=[h_in, c_in])",
            f"memory = {tf('reshape')}(outputs, [-1, units])",
            f"logits = {self.head('num_outputs', '0.01', 'action', 'memory')}",
        ]

    def model_lines(self, outputs: str) -> list[str]:
        others = [*self.other_inputs, *["*previous"] * bool(self._switched_inputs)]
        inputs = ["inputs", *others, "seq_lens", "c_in", "h_in"]
        return self.finish(inputs, [outputs, "values", "c", "h"])

    def keeping_extra_inputs(self) -> list[str]:
        if not self._switched_inputs:
            return super().keeping_extra_inputs()
        extra = self.member(Role.EXTRA_INPUTS)
        return [
            f"{extra} = [{', '.join(self.fed())}]",
            f'if self.model_config["{PREVIOUS_SWITCH}"]:',
            f"    {extra} += [{', '.join(map(self.given_for, self._switched_inputs))}]",
        ]

    def loss_methods(self) -> list[Method]:
        """The model that RLlib asked for these was its own LSTM, so the class's never ran."""
        owner, found = self.model.cls.owner_of, []
        if owner("custom_loss") or owner("loss"):
            found += [method("custom_loss(self, policy_loss, loss_inputs)", ["return policy_loss"])]
        return found + [method("metrics(self)", ["return {}"])] * bool(owner("custom_stats"))

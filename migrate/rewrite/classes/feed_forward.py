"""The wiring of a class without state, which may be built a second time as the value network."""

from __future__ import annotations

import functools

import libcst as cst

from rnn_migrate.analysis.models.options import LOG_STD, LSTM, SHARED_VALUE
from rnn_migrate.rewrite.classes.loss_layers import making_loss_layers
from rnn_migrate.rewrite.classes.methods import Method, Role, by_switch, indented, method
from rnn_migrate.rewrite.classes.wiring import CATALOG, TF_MODEL, Wiring

_PER_NETWORK = {"num_outputs", "_num_outputs"}


class WithValueNetwork(Wiring):
    """Builds the hook again with one output, where `vf_share_layers` is off."""

    @property
    def is_built_twice(self) -> bool:
        return False in self.options.vf_share_layers

    def named_input(self, runs: int) -> tuple[list[str], str]:
        """The hook's first argument, and the line that names it if it is worth a variable."""
        observation = self.observation("obs")
        given = self.hook_input(observation)
        if runs == 1 or (observation == "obs" and not self.facts.inputs):
            return [], given
        name = "input_dict" if self.takes_dict else "unpacked_obs"
        # Old RLlib gave each network an input dict of its own.
        is_changed = any(wiring.facts.changes_inputs for wiring in (self, *self.peers))
        copy = f"{self.tf('nest.map_structure')}(lambda part: part, {name})"
        return [f"{name} = {given}"], copy if is_changed else name

    def critic_copy(self) -> list[str]:
        if not self.is_built_twice or not self._needs_own_instance:
            return []
        copy = self.imports.spell("copy")
        return [f"critic = {copy}.copy(self)  # The value network keeps its own attributes."]

    def second_network(self, inputs: str) -> list[str]:
        if not self.is_built_twice:
            return []
        critic = "critic" if self._needs_own_instance else "self"
        options, lines = "model_config", []
        if self.reads_switches and True in self.options.free_log_std | self.options.use_lstm:
            options = "options"
            lines.append('options = {**model_config, "free_log_std": False, "use_lstm": False}')
        own = {
            "num_outputs": "1" * bool(_PER_NETWORK & self._members_read),
            "model_config": "options" * (options == "options" and "options" in self._members_read),
            "input_dict": "self.input_dict" * ("input_dict" in self.facts.attributes_read),
        }
        lines += [f"critic.{k} = {value}" for k, value in own.items() if value and critic != "self"]
        call = self.hook_call(inputs, "1", options, critic)
        hooks = self.model.inherited(self.model.hook_name or "")
        if scope := hooks and self.words.scope_parameters.get(hooks[0].node):
            call = f'{call[:-1]}, {scope}="value_function/")'
        built = [f"values, _ = {call}"]
        if self.prepares:
            prepare = self.member(Role.PREPARE, critic)
            built.insert(0, f"{prepare}(obs_space, action_space, 1, {options})")
        if self.group.needs.scoped:
            block = f'with {self.imports.helper("layer_scope")}("value_function"):'
            built = [block, *indented(built)]
        return lines + built

    @property
    def reads_switches(self) -> bool:
        facts = [wiring.facts for wiring in (self, *self.peers)]
        return any(f.nests_networks or not f.strings.isdisjoint((LOG_STD, LSTM)) for f in facts)

    @functools.cached_property
    def _members_read(self) -> set[str]:
        """On any object, since the hook may hand `self` to a helper."""
        units = (unit for wiring in (self, *self.peers) for unit in wiring.model.build.units)
        nodes = (node for unit in units for node in unit.references)
        return {node.attr.value for node in nodes if isinstance(node, cst.Attribute)}

    @functools.cached_property
    def _needs_own_instance(self) -> bool:
        """The second network was another instance, which matters once the hook uses `self`."""
        for wiring in (self, *self.peers):
            model, read = wiring.model, wiring.facts.attributes_read
            if (
                wiring.prepares
                or "input_dict" in read
                or ("options" in read and self.reads_switches)
            ):
                return True
            for unit, node, name in model.attributes(model.build):
                is_hook = getattr(getattr(unit.node, "name", None), "value", "") != "__init__"
                is_kept = unit.module.is_target(node) and name in wiring.facts.kept_attributes
                if is_hook and (is_kept or name in _PER_NETWORK):
                    return True
        return False


class FeedForward(WithValueNetwork):
    library_base, keras_model, outputs = TF_MODEL, Role.BASE_MODEL, "outputs"

    def needed(self) -> dict[str, bool]:
        settled = self.options.settled | ({} if self.options.is_general else {LSTM: False})
        return {key: settled[key] for key in (LOG_STD, LSTM, SHARED_VALUE) if key in settled}

    def pointing_to_lstm(self) -> list[str]:
        roots = {wiring.model.cls.lineage[-1] for wiring in (self, *self.peers)}
        models = {model for wiring in (self, *self.peers) for model in wiring.group.models}
        twins = [m.cls.name for m in models if m.ran_under_lstm and m.cls.lineage[-1] in roots]
        if self.options.is_general or not twins:
            return []
        twin = "its LSTM subclass" if self.peers or twins[1:] else f"{twins[0]}LSTM"
        message = f"In place of use_lstm, make {twin} the custom_model."
        return [f'if model_config["{LSTM}"]:', f'    raise ValueError("{message}")']

    def input_lines(self) -> list[str]:
        others = self.other_input_lines(self.other_inputs)
        return [self.keras_input("obs", "obs_space.shape"), *others]

    @property
    def flat_observation(self) -> str:
        return self.local("obs")

    def connect(self) -> list[str]:
        naming, inputs = self.named_input(1 + self.is_built_twice + self.options.is_general)
        lines = [*self.opening(), *self.input_lines(), *naming, *self.critic_copy(), ""]
        body = self._general(inputs) if self.options.is_general else self._specific(inputs)
        lines += self.building("obs", [*self.start(), *body])
        return lines + self.model_lines("outputs") + making_loss_layers(self)

    def _specific(self, inputs: str) -> list[str]:
        is_read = True in self.options.vf_share_layers or "last_layer" in self.facts.attributes_read
        is_halved = self.log_std == {True}
        call = self.hook_call(inputs, "num_outputs // 2" if is_halved else "num_outputs")
        return [
            *([] if is_halved else self.before_hook()),
            f"outputs, {'features' if is_read else '_'} = {call}",
            *self.policy_head("outputs", "features"),
            *self._value(inputs),
        ]

    def policy_head(self, outputs: str, features: str) -> list[str]:
        """Old RLlib checked the width of the outputs, and today's does not."""
        is_fixed = any(wiring.model.has_fixed_width for wiring in (self, *self.peers))
        error = '    raise ValueError(f"This network does not give {num_outputs} outputs.")'
        check = [f"if {outputs}.shape[-1] not in (num_outputs, None):", error]
        return check * (is_fixed and self.log_std == {False}) + super().policy_head(
            outputs, features
        )

    def _general(self, inputs: str) -> list[str]:
        catalog, log_std = self.imports.spell(CATALOG), self.imports.helper("AppendLogStd")
        first, *rest = self._value(inputs)
        return [
            "if num_outputs is None:  # RLlib's use_lstm wrapper asks for the features.",
            f"    _, self.num_outputs = {catalog}.get_action_dist(action_space, model_config)",
            f"    _, features = {self.hook_call(inputs, 'self.num_outputs')}",
            "    outputs, self.num_outputs = features, int(features.shape[-1])",
            'elif model_config["free_log_std"]:',
            f"    mean, features = {self.hook_call(inputs, 'num_outputs // 2')}",
            f"    outputs = {log_std}({self.layer_name('log_std')})(mean)",
            "else:",
            f"    outputs, features = {self.hook_call(inputs, 'num_outputs')}",
            *self.publish("outputs", "features"),
            "",
            "if num_outputs is None:",
            "    values = features  # Never read: the wrapper has a value head of its own.",
            f"el{first}",
            *rest,
        ]

    def _value(self, inputs: str) -> list[str]:
        values = self.options.vf_share_layers
        shared = self.shared_value("features") if True in values else []
        return by_switch(SHARED_VALUE, values, shared, self.second_network(inputs))

    def model_lines(self, outputs: str) -> list[str]:
        inputs = [self.local(name) for name in ("obs", *self.other_inputs)]
        return self.finish(inputs, [outputs, self.local("values"), *self.exposed])

    def forward_methods(self) -> list[Method]:
        obs = 'input_dict["obs_flat"]' if self.may_be_nested else 'input_dict["obs"]'
        if self.may_be_nested and not self.is_nested:
            obs = f"{self.tf('reshape')}({obs}, [-1, *self.obs_space.shape])"
        given = f"[{', '.join([obs, *self.fed()])}]" if self.other_inputs else obs
        targets = ", ".join(["outputs", self.member(Role.VALUE_OUT), *self.exposed])
        body = [f"{targets} = {self.member(self.keras_model)}({given})", "return outputs, state"]
        return [method("forward(self, input_dict, state, seq_lens)", body)]

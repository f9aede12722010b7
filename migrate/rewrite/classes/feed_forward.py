"""The wiring of a class without state, which may be built a second time as the value network."""

from __future__ import annotations

from rnn_migrate.rewrite.classes.methods import indented, method
from rnn_migrate.rewrite.classes.wiring import CATALOG, Wiring


class FeedForward(Wiring):
    def connect(self) -> list[str]:
        lines = [self.keras_input("obs", "obs_space.shape"), *self.other_input_lines()]
        lines.append(f"input_dict = {self.input_dict(self.observation('obs'))}")
        lines += [*self.critic_copy(), ""]
        lines += self.building("obs", [*self.start("obs"), *self._policy(), "", *self._value()])
        return lines + self.finish(
            ["obs", *self.other_inputs], ["outputs", "values", *self.exposed]
        )

    def methods(self) -> list[str]:
        obs = 'input_dict["obs"]'
        if self.observation_kinds is None or self.observation_kinds & {"Dict", "Tuple"}:
            obs = f'{self.tf("reshape")}(input_dict["obs_flat"], [-1, *self.obs_space.shape])'
        given = f"[{', '.join([obs, *self.fed()])}]" if self.other_inputs else obs
        targets = ", ".join(["outputs", self.member("value_out"), *self.exposed])
        body = [f"{targets} = {self.member('keras_model')}({given})", "return outputs, state"]
        return method("forward(self, input_dict, state, seq_lens)", body) + self.common_methods()

    def _policy(self) -> list[str]:
        catalog = self.imports.spell(CATALOG)
        return [
            "if num_outputs is None:  # RLlib's use_lstm wrapper asks for the features.",
            f"    _, self.num_outputs = {catalog}.get_action_dist(action_space, model_config)",
            f"    _, features = {self.hook_call('self.num_outputs')}",
            "    outputs, self.num_outputs = features, int(features.shape[-1])",
            'elif model_config["free_log_std"]:',
            f"    mean, features = {self.hook_call('num_outputs // 2')}",
            f"    outputs = {self.with_log_std('mean')}",
            "else:",
            f"    outputs, features = {self.hook_call('num_outputs')}",
            *self.publish("outputs", "features"),
        ]

    def _value(self) -> list[str]:
        return [
            "if num_outputs is None:",
            "    values = features  # Never read: the wrapper has a value head of its own.",
            'elif model_config["vf_share_layers"]:',
            f"    values = {self.shared_value('features')}",
            "else:",
            *indented(self.second_network("input_dict")),
        ]

    @property
    def _critic(self) -> str:
        """The second network was another instance, which matters once the hook uses `self`."""
        model = self.model
        hooks = {
            u
            for u in model.build.units
            if getattr(getattr(u.node, "name", None), "value", "") != "__init__"
        }
        for unit, node, name in model.attributes(model.build):
            if unit in hooks and (
                unit.module.is_target(node) or name in ("num_outputs", "_num_outputs")
            ):
                return "critic"
        is_read = "input_dict" in self.facts.attributes_read or (
            "options" in self.facts.attributes_read and self._reads_switches
        )
        return "critic" if self.prepares or is_read else "self"

    @property
    def _reads_switches(self) -> bool:
        return bool({"free_log_std", "use_lstm"} & self.facts.strings) or self.facts.nests_networks

    def critic_copy(self) -> list[str]:
        if self._critic == "self":
            return []
        return [
            (
                f"critic = {self.imports.spell('copy')}.copy(self) "
                " # The value network keeps its own attributes."
            )
        ]

    def second_network(self, inputs: str) -> list[str]:
        critic, options, lines = self._critic, "model_config", []
        if self._reads_switches:
            options = "options"
            lines.append('options = {**model_config, "free_log_std": False, "use_lstm": False}')
        if critic != "self":
            lines.append(f"critic.num_outputs, critic.model_config = 1, {options}")
            if "input_dict" in self.facts.attributes_read:
                lines.append("critic.input_dict = self.input_dict")
        call = self.hook_call("1", options, critic, inputs)
        hooks = self.model.inherited(self.model.hook_name or "")
        if scope := hooks and self.words.scope_parameters.get(hooks[0].node):
            call = f'{call[:-1]}, {scope}="value_function/")'
        built = [f"values, _ = {call}"]
        if self.prepares:
            built.insert(
                0, f"{self.member('prepare_step', critic)}(obs_space, action_space, 1, {options})"
            )
        if self.group.needs.scoped:
            built = [
                f'with {self.imports.helper("layer_scope")}("value_function"):',
                *indented(built),
            ]
        return lines + built

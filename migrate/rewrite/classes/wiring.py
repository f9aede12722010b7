"""The text of what a migrated class gains: what old RLlib did around the hook, written out."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass

from rnn_migrate.analysis.classes import HOOKS
from rnn_migrate.analysis.facts import PREVIOUS, ModelFacts
from rnn_migrate.analysis.model import Model
from rnn_migrate.knowledge.rllib_names import MOVED
from rnn_migrate.rewrite.classes.methods import (
    indented,
    method,
    training_flag_method,
    variables_method,
)
from rnn_migrate.rewrite.engine.converter import Vocabulary
from rnn_migrate.rewrite.text.editing import fresh_name
from rnn_migrate.rewrite.text.imports import Imports
from rnn_migrate.rules.site import Group

SIGNATURE = "obs_space, action_space, num_outputs, model_config, name"
TF_MODEL, RECURRENT_NETWORK = MOVED["rllib.TFModelV2"], MOVED["rllib.RecurrentNetwork"]
CATALOG = "ray.rllib.models.ModelCatalog"


def possible_options(models: Sequence[Model]) -> set[str]:
    """Names that custom options may have. Today they also reach `__init__` as keywords."""
    configs = (config for model in models for config in model.configs)
    configured = {key for config in configs for key in config.get("custom_options", ())}
    return configured.union(*(model.build.strings for model in models))


@dataclass
class Wiring:
    """The parts that feed-forward and recurrent classes have in common."""

    model: Model
    group: Group
    imports: Imports
    words: Vocabulary

    def member(self, role: str, owner: str = "self") -> str:
        return f"{owner}.{self.words.members.get(role, role)}"

    def tf(self, name: str) -> str:
        return self.imports.spell(f"tensorflow.{name}")

    def local(self, name: str) -> str:
        return name

    @property
    def facts(self) -> ModelFacts:
        return self.group.facts[self.model]

    @property
    def previous(self) -> list[str]:
        return [key for key in self.facts.inputs if key in PREVIOUS]

    @property
    def other_inputs(self) -> list[str]:
        return [*self.previous, *(key for key in self.facts.inputs if key not in PREVIOUS)]

    @property
    def exposed(self) -> list[str]:
        """Tensors that the loss hooks read. They are rebound by every forward pass."""
        return [self.member(name) for name in self.facts.loss_tensors]

    def layer_name(self, name: str) -> str:
        taken = {text.strip("'\"") for text in self.group.layer_names}
        return f'name="{fresh_name(name, taken.__contains__)}"'

    def keras_input(self, name: str, shape: str, dtype: str | None = None) -> str:
        typed = f"dtype={dtype}, " if dtype else ""
        return (
            f"{self.local(name)} = {self.tf('keras.Input')}({shape}, "
            f"{typed}{self.layer_name(name)})"
        )

    def other_input_lines(self) -> list[str]:
        lines = self._action_lines() if "prev_actions" in self.previous else []
        if "prev_rewards" in self.previous:
            lines.append(self.keras_input("prev_rewards", "()"))
        if "is_training" in self.other_inputs:
            lines.append(self.keras_input("is_training", "()", self.tf("bool")))
        return lines

    def _action_lines(self) -> list[str]:
        kinds = {scenario.action and scenario.action.kind for scenario in self.model.scenarios}
        if kinds == {"Box"}:
            return [self.keras_input("prev_actions", "action_space.shape")]
        if kinds and kinds <= {"Discrete", "MultiDiscrete"}:
            return [self.keras_input("prev_actions", "action_space.shape", self.tf("int64"))]
        dtype, shape = self.local("action_dtype"), self.local("action_shape")
        lookup = f"{dtype}, {shape} = {self.imports.spell(CATALOG)}.get_action_shape(action_space)"
        return [lookup, self.keras_input("prev_actions", f"{shape}[1:]", dtype)]

    def input_values(self, obs: str) -> dict[str, str]:
        values = {"obs": obs} | {key: self.local(key) for key in self.other_inputs}
        if "is_training" in values:
            values["is_training"] += "[0]"
        return values

    def input_dict(self, obs: str) -> str:
        return (
            "{"
            + ", ".join(f'"{key}": {code}' for key, code in self.input_values(obs).items())
            + "}"
        )

    @functools.cached_property
    def observation_kinds(self) -> set[str] | None:
        spaces = [scenario.observation for scenario in self.model.scenarios]
        if not spaces or None in spaces:
            return None
        return {part.kind for space in spaces if space for part in (space, *space.leaves())}

    def observation(self, flat: str) -> str:
        """The observation as the hook was given it."""
        kinds, takes_flat = self.observation_kinds, self.model.hook_name == HOOKS[1]
        if kinds is None or "MultiDiscrete" in kinds:
            helper = self.imports.helper("flat_observation" if takes_flat else "unpack_observation")
            return f"{helper}({flat}, obs_space)"
        if takes_flat or kinds.isdisjoint(("Dict", "Tuple")):
            return flat
        return (
            f"{self.imports.spell(MOVED['rllib.restore_original_dimensions'])}({flat}, obs_space)"
        )

    def hook_call(
        self,
        width: str,
        options: str = "model_config",
        owner: str = "self",
        inputs: str = "input_dict",
    ) -> str:
        if self.model.hook_name == HOOKS[1]:
            inputs = f'{inputs}["obs"]' if inputs == "input_dict" else "features"
        elif self.facts.changes_inputs and not self.model.recurrent:
            # Old RLlib gave each network an input dict of its own.
            inputs = f"{self.tf('nest.map_structure')}(lambda part: part, {inputs})"
        return f"{self.member(self.model.hook_name or '', owner)}({inputs}, {width}, {options})"

    def publish(self, outputs: str, features: str) -> list[str]:
        values = {"outputs": outputs, "last_layer": features}
        return [
            f"self.{name} = {code}"
            for name, code in values.items()
            if name in self.facts.attributes_read
        ]

    def start(self, flat: str) -> list[str]:
        """What old RLlib had set on the model before it called the hook."""
        lines = (
            [f'self.input_dict = {{**input_dict, "obs": {flat}}}']
            if "input_dict" in self.facts.attributes_read
            else []
        )
        if self.prepares:
            lines.append(
                f"{self.member('prepare_step')}(obs_space, action_space, num_outputs, model_config)"
            )
        return lines

    @property
    def prepares(self) -> bool:
        return self.model.cls.owner_of("__init__") in self.words.prepared

    def head(self, units: str, spread: str, name: str, features: str) -> str:
        initializer = f"{self.imports.spell(MOVED['rllib.normc_initializer'])}({spread})"
        dense = self.tf("keras.layers.Dense")
        return (
            f"{dense}({units}, kernel_initializer={initializer}, "
            f"{self.layer_name(name)})({features})"
        )

    def shared_value(self, features: str) -> str:
        if self.model.ports_value_function:
            return f"{self.member('value_function')}()"
        return self.head("1", "1.0", "value_function", features)

    def with_log_std(self, mean: str) -> str:
        return f"{self.imports.helper('AppendLogStd')}({self.layer_name('log_std')})({mean})"

    def building(self, anchor: str, lines: list[str]) -> list[str]:
        if not self.group.needs.scoped:
            return lines
        return [f"with {self.imports.helper('new_model')}({anchor}):", *indented(lines)]

    def finish(self, inputs: list[str], outputs: list[str]) -> list[str]:
        given = inputs[0] if len(inputs) == 1 else f"[{', '.join(inputs)}]"
        lines = [
            (
                f"{self.member('keras_model')} = {self.tf('keras.Model')}({given}, "
                f"[{', '.join(outputs)}])"
            )
        ]
        sources = {"prev_actions": '"actions", action_space', "prev_rewards": '"rewards"'}
        for key in self.previous:
            requirement = self.imports.spell("ray.rllib.policy.view_requirement.ViewRequirement")
            lines.append(
                f'self.view_requirements["{key}"] = {requirement}({sources[key]}, shift=-1)'
            )
        return lines

    def fed(self) -> list[str]:
        """What `forward` gives for each of the other inputs."""
        flag = f"{self.tf('reshape')}({self.member('training_flag')}, [1])"
        return [
            flag if key == "is_training" else f'input_dict["{key}"]' for key in self.other_inputs
        ]

    def common_methods(self) -> list[str]:
        flat = f"return {self.tf('reshape')}({self.member('value_out')}, [-1])"
        lines = method("value_function(self)", [flat])
        if "is_training" in self.other_inputs:
            lines += training_flag_method(self.imports, self.member("training_flag"))
        owner = self.model.cls.owner_of
        if owner("custom_loss") or owner("loss"):
            added = (
                f"{self.member('custom_loss')}(loss, loss_inputs)"
                if owner("custom_loss")
                else "loss + self.loss()"
            )
            each = f"return {self.tf('nest.map_structure')}(lambda loss: {added}, policy_loss)"
            lines += method(
                "custom_loss(self, policy_loss, loss_inputs)",
                ["# RLlib passes a list of losses.", each],
            )
        if self.facts.holds_layers:
            lines += variables_method(self.imports)
        return lines

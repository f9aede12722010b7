"""The text of what a migrated class gains: what old RLlib did around the hook, written out."""

from __future__ import annotations

import abc
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from rnn_migrate.analysis.models.classes import HOOKS
from rnn_migrate.analysis.models.facts import ModelFacts
from rnn_migrate.analysis.models.model import Model
from rnn_migrate.analysis.models.observations import takes_one_tensor, takes_parts
from rnn_migrate.analysis.models.options import LOG_STD, LSTM, PREVIOUS_STEP, Options
from rnn_migrate.knowledge.rllib_names import MOVED
from rnn_migrate.rewrite.classes.columns import columns_among, renaming_lines, view_lines
from rnn_migrate.rewrite.classes.methods import (
    Method,
    Role,
    Spelling,
    by_switch,
    indented,
    method,
    refusal,
    training_flag_method,
    variables_method,
)
from rnn_migrate.rewrite.engine.converter import Vocabulary
from rnn_migrate.rewrite.text.editing import fresh_name
from rnn_migrate.rules.site import Group

SIGNATURE = "obs_space, action_space, num_outputs, model_config, name"
TF_MODEL, RECURRENT_NETWORK = MOVED["rllib.TFModelV2"], MOVED["rllib.RecurrentNetwork"]
CATALOG = "ray.rllib.models.ModelCatalog"
NESTED_SPACES = frozenset({"Dict", "Tuple"})


def possible_options(models: Sequence[Model]) -> set[str]:
    """Names that custom options may have. Today they also reach `__init__` as keywords."""
    configs = (config for model in models for config in model.configs)
    configured = {key for config in configs for key in config.get("custom_options", ())}
    return configured.union(*(model.build.strings for model in models))


@dataclass(eq=False)
class Wiring(abc.ABC):
    """The parts that feed-forward and recurrent classes have in common."""

    model: Model
    group: Group
    imports: Spelling
    words: Vocabulary
    peers: Sequence[Wiring] = ()  # the others that the same text has to serve
    # When the hook is inlined: how it names the variables that the wiring makes.
    inlined_name: Callable[[str], str] | None = None

    library_base: ClassVar[str]
    keras_model: ClassVar[Role]
    outputs: ClassVar[str]  # what the first result of the hook is called

    @abc.abstractmethod
    def input_lines(self) -> list[str]: ...

    @property
    @abc.abstractmethod
    def flat_observation(self) -> str: ...

    @abc.abstractmethod
    def connect(self) -> list[str]:
        """The body of the constructor."""

    @abc.abstractmethod
    def model_lines(self, outputs: str) -> list[str]: ...

    @abc.abstractmethod
    def forward_methods(self) -> list[Method]: ...

    @abc.abstractmethod
    def needed(self) -> dict[str, bool]:
        """The switches of today's model config for which only one form is written."""

    def member(self, role: str, owner: str = "self") -> str:
        return f"{owner}.{self.words.members.get(role, role)}"

    def tf(self, name: str) -> str:
        return self.imports.spell(f"tensorflow.{name}")

    def local(self, name: str) -> str:
        return self.inlined_name(name) if self.inlined_name else name

    @property
    def facts(self) -> ModelFacts:
        return self.group.facts[self.model]

    @functools.cached_property
    def options(self) -> Options:
        others = (peer.model.options for peer in self.peers)
        return functools.reduce(Options.__or__, others, self.model.options)

    @property
    def other_inputs(self) -> list[str]:
        return [*self.facts.inputs]

    @property
    def exposed(self) -> list[str]:
        """Tensors that the loss hooks read. They are rebound by every forward pass."""
        sure = [self.member(name) for name, is_sure in self.facts.loss_tensors.items() if is_sure]
        return sure + [f"{self.member(Role.FOR_LOSS)}.tensors"] * bool(self._optional_tensors)

    @property
    def _optional_tensors(self) -> list[str]:
        found = (name for name, is_sure in self.facts.loss_tensors.items() if not is_sure)
        names = (self.words.members.get(name, name) for name in found)
        return [f'"_{self.model.cls.name}{n}"' if n[:2] == "__" else f'"{n}"' for n in names]

    def opening(self, subject: str = "This model") -> list[str]:
        """What the constructor refuses, and what the hook needs of the other policies."""
        needed, lines = self.needed(), self.pointing_to_lstm()
        needed = {key: value for key, value in needed.items() if not (lines and key == LSTM)}
        is_long = len(needed) > 2 or (len(needed) == 2 and len(subject + "".join(needed)) > 40)
        lines += refusal(needed, self.local("needed") if is_long else "", subject)
        if self.options.refuses_multi_discrete and not self.options.has_multi_discrete:
            lines += self._refusing_multi_discrete()
        resolution = self.group.resolution
        if resolution.of_policies and not resolution.has_one_policy:
            lines.append(f"{self.member(Role.SHARING)} = {self._shared_layers}")
        elif resolution.of_policies.keys() - resolution.made_once:
            lines += [
                "# The layers that both networks call. In a dict, RLlib would train them twice.",
                f"{self.member(Role.SHARING)} = {self.imports.spell('collections')}.UserDict()",
            ]
        return lines

    def pointing_to_lstm(self) -> list[str]:
        """The refusal of `use_lstm`, where another class now stands for it."""
        return []

    @property
    def _shared_layers(self) -> str:
        return f"{self.imports.helper('shared_layers_for')}(self.name)"

    def _refusing_multi_discrete(self) -> list[str]:
        space = 'getattr(obs_space, "original_space", None)'
        kind = self.imports.spell("gymnasium.spaces") + ".MultiDiscrete"
        error = '    raise ValueError("RLlib now one-hots a MultiDiscrete: observe a Box instead.")'
        if not self.may_be_nested:
            return [f"if isinstance({space}, {kind}):", error]
        space, parts = "obs_space.original_space" if self.is_nested else space, self.local("parts")
        test = f"if any(isinstance(part, {kind}) for part in {parts}):"
        return [f"{parts} = {self.tf('nest.flatten')}({space})", test, error]

    def layer_name(self, name: str) -> str:
        taken = {text.strip("'\"") for text in self.group.layer_names}
        return f'name="{fresh_name(name, taken.__contains__)}"'

    def keras_input(self, name: str, shape: str, dtype: str | None = None) -> str:
        arguments = [shape, *([f"dtype={dtype}"] if dtype else []), self.layer_name(name)]
        return f"{self.local(name)} = {self.tf('keras.Input')}({', '.join(arguments)})"

    def other_input_lines(self, keys: Sequence[str]) -> list[str]:
        lines = self._action_lines() if "prev_actions" in keys else []
        if "prev_rewards" in keys:
            lines.append(self.keras_input("prev_rewards", "()"))
        if "is_training" in keys:
            lines.append(self.keras_input("is_training", "()", self.tf("bool")))
        return lines

    def _action_lines(self) -> list[str]:
        if self.options.actions == {"Box"}:
            return [self.keras_input("prev_actions", "action_space.shape")]
        if self.options.is_discrete:
            return [self.keras_input("prev_actions", "action_space.shape", self.tf("int64"))]
        dtype, shape = self.local("action_dtype"), self.local("action_shape")
        lookup = f"{dtype}, {shape} = {self.imports.spell(CATALOG)}.get_action_shape(action_space)"
        return [lookup, self.keras_input("prev_actions", f"{shape}[1:]", dtype)]

    def input_value(self, key: str) -> str:
        return self.local(key) + "[0]" * (key == "is_training")

    def input_dict(self, obs: str) -> str:
        others = "".join(f', "{key}": {self.input_value(key)}' for key in self.facts.inputs)
        return f'{{"obs": {obs}{others}}}'

    @functools.cached_property
    def may_be_nested(self) -> bool:
        if self.options.observations:
            return bool(self.options.observations & NESTED_SPACES)
        return not all(takes_one_tensor(wiring.model) for wiring in (self, *self.peers))

    @functools.cached_property
    def is_nested(self) -> bool:
        if self.options.observations:
            return self.options.observations <= NESTED_SPACES
        return all(takes_parts(wiring.model) for wiring in (self, *self.peers))

    def observation(self, flat: str) -> str:
        """The observation as the hook was given it."""
        takes_flat = self.model.hook_name == HOOKS[1]
        if self.options.has_multi_discrete:
            helper = self.imports.helper("flat_observation" if takes_flat else "unpack_observation")
            return f"{helper}({flat}, obs_space)"
        if takes_flat or not self.may_be_nested:
            return flat
        restore = self.imports.spell(MOVED["rllib.restore_original_dimensions"])
        return f"{restore}({flat}, obs_space)"

    def hook_input(self, obs: str) -> str:
        """The hook's first argument."""
        return self.input_dict(obs) if self.takes_dict else obs

    @property
    def takes_dict(self) -> bool:
        return self.model.hook_name != HOOKS[1] and not self.model.is_given_observation

    def hook_call(
        self, inputs: str, width: str, options: str = "model_config", owner: str = "self"
    ) -> str:
        return f"{self.member(self.model.hook_name or '', owner)}({inputs}, {width}, {options})"

    def start(self) -> list[str]:
        """What old RLlib had set on the model before it called the hook."""
        lines = []
        if "input_dict" in self.facts.attributes_read:
            lines.append(f"self.input_dict = {self.input_dict('obs')}")
        if self.prepares:
            lines.append(f"{self.member(Role.PREPARE)}({SIGNATURE.removesuffix(', name')})")
        return lines

    @property
    def prepares(self) -> bool:
        return self.model.cls.owner_of("__init__") in self.words.prepared

    @property
    def log_std(self) -> frozenset[bool]:
        return self.options.free_log_std

    def before_hook(self) -> list[str]:
        return by_switch(LOG_STD, self.log_std, ["num_outputs //= 2"], [])

    def policy_head(self, outputs: str, features: str) -> list[str]:
        lines = []
        if True in self.log_std:
            layer = f"{self.imports.helper('AppendLogStd')}({self.layer_name('log_std')})"
            lines = by_switch(LOG_STD, self.log_std, [f"{outputs} = {layer}({outputs})"], [])
        return lines + self.publish(outputs, features)

    def publish(self, outputs: str, features: str) -> list[str]:
        values = {"outputs": outputs, "last_layer": features}
        read = (name for name in values if name in self.facts.attributes_read)
        return [f"self.{name} = {values[name]}" for name in read]

    def head(self, units: str, spread: str, name: str, features: str) -> str:
        initializer = f"{self.imports.spell(MOVED['rllib.normc_initializer'])}({spread})"
        arguments = f"{units}, kernel_initializer={initializer}, {self.layer_name(name)}"
        return f"{self.tf('keras.layers.Dense')}({arguments})({features})"

    def shared_value(self, features: str) -> list[str]:
        if self.model.ports_value_function:
            return [f"{self.local('values')} = {self.member('value_function')}()"]
        return [f"{self.local('values')} = {self.head('1', '1.0', 'value_function', features)}"]

    def building(self, anchor: str, lines: list[str]) -> list[str]:
        if not self.group.needs.scoped:
            return lines
        if "tf.VariableScope" in self.group.library_names:
            anchor += f", of_policies={self._shared_layers}"
        return [f"with {self.imports.helper('new_model')}({anchor}):", *indented(lines)]

    def finish(self, inputs: list[str], outputs: list[str]) -> list[str]:
        given = inputs[0] if len(inputs) == 1 else f"[{', '.join(inputs)}]"
        model = f"{self.tf('keras.Model')}({given}, [{', '.join(outputs)}])"
        asked = self.views([*self.other_inputs, *self.loss_columns])
        lines = [f"{self.member(self.keras_model)} = {model}", *asked]
        if names := ", ".join(self._optional_tensors):
            kept = f"{self.imports.helper('LossTensors')}(self, [{names}], {inputs[0]})"
            lines.insert(0, f"{self.member(Role.FOR_LOSS)} = {kept}")
        return lines

    @property
    def loss_columns(self) -> frozenset[str]:
        """Any that the loss hooks may read."""
        return columns_among(self.model.loss.strings)

    def views(self, keys: Sequence[str]) -> list[str]:
        return view_lines(self.imports, keys)

    def fed(self) -> list[str]:
        """What `forward` gives for each of the other inputs."""
        return [self.given_for(key) for key in self.other_inputs]

    def given_for(self, key: str) -> str:
        if key == "is_training":
            return f"{self.tf('reshape')}({self.member(Role.IS_TRAINING)}, [1])"
        given, kinds = f'input_dict["{key}"]', self.options.actions
        # With a Tuple action and `lstm_use_prev_action`, today's RLlib asks for it to be in parts.
        is_split = self.reads_previous_switch and (not kinds or kinds & NESTED_SPACES)
        is_action = key == "prev_actions" and is_split
        return f"{self.imports.helper('flat_actions')}({given})" if is_action else given

    @property
    def reads_previous_switch(self) -> bool:
        return PREVIOUS_STEP in self.facts.strings or "rllib.LSTM" in self.facts.built_in_networks

    def methods(self) -> list[Method]:
        flat = f"return {self.tf('reshape')}({self.member(Role.VALUE_OUT)}, [-1])"
        found = [*self.forward_methods(), method("value_function(self)", [flat])]
        if "is_training" in self.other_inputs:
            found.append(training_flag_method(self.imports, self.member(Role.IS_TRAINING)))
        found += self.loss_methods()
        if self.facts.holds_layers:
            whole = None if self.model.loss.units else self.member(self.keras_model)
            found.append(variables_method(self.imports, whole))
        return found

    def loss_methods(self) -> list[Method]:
        if self.model.cls.owner_of("custom_loss"):
            added = f"{self.member('custom_loss')}(loss, loss_inputs)"
        elif self.model.cls.owner_of("loss"):
            added = "loss + self.loss()"
        else:
            return []
        each = f"return {self.tf('nest.map_structure')}(lambda loss: {added}, policy_loss)"
        body = renaming_lines(self.imports, self.loss_columns, "loss_inputs")
        body += ["# RLlib passes a list of losses.", each]
        return [method("custom_loss(self, policy_loss, loss_inputs)", body)]

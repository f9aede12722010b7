"""What each ModelV1 class of a group gains: its bases, and the wiring it does not inherit."""

from __future__ import annotations

import functools
from collections.abc import Callable

import libcst as cst

from rnn_migrate.analysis.classes import HOOKS, ProjectClass
from rnn_migrate.analysis.libraries import MODELV1_BASES
from rnn_migrate.analysis.model import Model
from rnn_migrate.analysis.module import Module
from rnn_migrate.rewrite.classes.feed_forward import FeedForward
from rnn_migrate.rewrite.classes.methods import indented, method
from rnn_migrate.rewrite.classes.recurrent import Recurrent, StackedLSTM
from rnn_migrate.rewrite.classes.wiring import (
    RECURRENT_NETWORK,
    SIGNATURE,
    TF_MODEL,
    possible_options,
)
from rnn_migrate.rewrite.engine.converter import Vocabulary
from rnn_migrate.rewrite.text.imports import Imports
from rnn_migrate.rules.rllib.model_members import LAYER_FUNCTIONS
from rnn_migrate.rules.site import Group

# For each built-in network: the hook that it implemented, and what its function is given.
_BUILT_IN_HOOKS = {
    "rllib.FullyConnectedNetwork": (HOOKS[1], "inputs", "inputs"),
    "rllib.VisionNetwork": (HOOKS[0], "input_dict", 'input_dict["obs"]'),
    "rllib.LSTM": (HOOKS[0], "input_dict", "self, input_dict"),
}


class Hierarchy:
    def __init__(
        self, group: Group, words: Vocabulary, imports: Callable[[Module], Imports]
    ) -> None:
        self.group, self.words, self.imports = group, words, imports
        self.models = {model.cls: model for model in group.models if model.kind == "modelv1"}
        self.wiring = functools.cache(lambda model: self._wiring(model, model.cls.module))

    def bases(self, cls: ProjectClass) -> list[cst.Arg]:
        bases, spell = list(cls.node.bases), self.imports(cls.module).spell
        is_recurrent = self._is_recurrent(cls)
        for arg, name in cls.external_bases:
            if name in MODELV1_BASES:
                base = cst.Name(spell(RECURRENT_NETWORK if is_recurrent else TF_MODEL))
                return [arg.with_changes(value=base) if old is arg else old for old in bases]
        if is_recurrent and not any(map(self._is_recurrent, cls.bases)):
            bases.insert(0, cst.Arg(cst.Name(spell(RECURRENT_NETWORK))))
        return bases

    def signature(self, model: Model) -> str:
        # Custom options arrive as keywords too, so one called "name" must not meet the parameter.
        slash = ", /" if possible_options([model]) & set(SIGNATURE.split(", ")) else ""
        return f"__init__(self, {SIGNATURE}{slash}, **kwargs)"

    def opening(self, model: Model) -> list[str]:
        """The generated methods that go before the class's own."""
        cls, lines = model.cls, []
        is_root = not any(base in self.models for base in cls.bases)
        if is_root and self._has_own_constructors(model) and "__init__" not in cls.members:
            connect = f"self.{self.words.members['connect_step']}()"
            lines = method(self.signature(model), [f"super().__init__({SIGNATURE})", connect])
        if self._is_wired(model):
            body = self.wiring(model).connect()
            lines += self._connecting(model, body, bool(self._wired_ancestor(model)))
        return lines

    def closing(self, model: Model) -> list[str]:
        """The generated methods that go after the class's own."""
        lines = self._built_in_hook(model)
        if not self._is_wired(model):
            return lines
        wiring, above = self.wiring(model), self._wired_ancestor(model)
        inherits_extras = above and above.recurrent and self.wiring(above).other_inputs
        if inherits_extras and not wiring.other_inputs:
            plain = f"{wiring.imports.spell(RECURRENT_NETWORK)}.forward"
            call = f"return {plain}(self, input_dict, state, seq_lens)"
            lines += method("forward(self, input_dict, state, seq_lens)", [call])
        return lines + wiring.methods()

    def lstm_class(self, model: Model, name: str) -> list[str]:
        cls, imports = model.cls, self.imports(model.cls.module)
        wiring = StackedLSTM(model, self.group, imports, self.words)
        docstring = f'"""{cls.name} under the LSTM that old RLlib\'s `use_lstm` stacked on it."""'
        body = [docstring, *self._connecting(model, wiring.connect(), True), *wiring.methods()]
        return [
            "",
            "",
            f"class {name}({imports.spell(RECURRENT_NETWORK)}, {cls.name}):",
            *indented(body),
        ]

    def _wiring(self, model: Model, module: Module) -> FeedForward | Recurrent:
        kind = Recurrent if model.recurrent else FeedForward
        return kind(model, self.group, self.imports(module), self.words)

    def _is_recurrent(self, cls: ProjectClass) -> bool:
        """An abstract base counts as recurrent when all that is built on it is."""
        built = [m for m in self.models.values() if cls in m.cls.lineage and not m.abstract]
        return cls in self.models and bool(built) and all(model.recurrent for model in built)

    def _has_own_constructors(self, model: Model) -> bool:
        """Then the whole family wires itself in a method, which those constructors lead to."""
        owners = (cls for cls in self.models if "__init__" in cls.members)
        return any(not set(cls.lineage).isdisjoint(model.cls.lineage) for cls in owners)

    def _text(self, model: Model) -> list[str] | None:
        """The wiring in the root class's words, to tell whether a subclass needs its own."""
        wiring = self._wiring(model, model.cls.lineage[-1].module)
        return wiring.connect() + wiring.methods() if model.hook_name else None

    def _is_wired(self, model: Model) -> bool:
        if not model.hook_name:
            return False
        above = self._wired_ancestor(model)
        if above and self._text(above) == self._text(model):
            return False
        below = (m for m in self.models.values() if model.cls in m.cls.lineage[1:])
        return not model.abstract or any(self._text(m) == self._text(model) for m in below)

    def _wired_ancestor(self, model: Model) -> Model | None:
        ancestors = (self.models[cls] for cls in model.cls.lineage[1:] if cls in self.models)
        return next((above for above in ancestors if self._is_wired(above)), None)

    def _connecting(self, model: Model, body: list[str], skips_ancestor: bool) -> list[str]:
        if self._has_own_constructors(model):
            used = [name for name in SIGNATURE.split(", ")[:-1] if name in "".join(body)]
            pairs = filter(None, (used[:2], used[2:]))
            held = [f"{', '.join(pair)} = self.{', self.'.join(pair)}" for pair in pairs]
            return method(f"{self.words.members['connect_step']}(self)", [*held, *body])
        start = [f"super().__init__({SIGNATURE})"]
        if skips_ancestor:
            base = self.imports(model.cls.module).spell(TF_MODEL)
            start = [
                "# Not super(), which would wire another network.",
                f"{base}.__init__(self, {SIGNATURE})",
            ]
        return method(self.signature(model), [*start, *body])

    def _built_in_hook(self, model: Model) -> list[str]:
        """The hook that a direct subclass of a built-in network inherited."""
        for _, base in model.cls.external_bases:
            hook, given, passed = _BUILT_IN_HOOKS.get(base, ("", "", ""))
            if hook == model.hook_name and not model.cls.owner_of(hook):
                function = self.imports(model.cls.module).helper(LAYER_FUNCTIONS[base])
                signature = f"{self.words.members[hook]}(self, {given}, num_outputs, options)"
                return method(signature, [f"return {function}({passed}, num_outputs, options)"])
        return []

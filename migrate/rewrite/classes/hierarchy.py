"""What each ModelV1 class of a group gains: its bases, and the wiring it does not inherit."""

from __future__ import annotations

import dataclasses
import functools
import re
from collections import defaultdict
from collections.abc import Callable

import libcst as cst

from rnn_migrate.analysis.libraries import MODELV1_BASES
from rnn_migrate.analysis.models.classes import HOOKS, ProjectClass
from rnn_migrate.analysis.models.model import Model
from rnn_migrate.analysis.module import Module
from rnn_migrate.rewrite.classes.feed_forward import FeedForward
from rnn_migrate.rewrite.classes.methods import Method, Role, method
from rnn_migrate.rewrite.classes.recurrent import OverSequences, Recurrent
from rnn_migrate.rewrite.classes.stacked_lstm import StackedLSTM
from rnn_migrate.rewrite.classes.wiring import (
    RECURRENT_NETWORK,
    SIGNATURE,
    TF_MODEL,
    Wiring,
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
        self.wiring = functools.cache(self._wiring)
        self._text = functools.cache(self._wiring_text)
        self._is_wired = functools.cache(self._needs_wiring)
        self._heirs: dict[ProjectClass, list[Model]] = defaultdict(list)  # its own model first
        for model in sorted(self.models.values(), key=lambda model: len(model.cls.lineage)):
            for above in model.cls.lineage:
                self._heirs[above].append(model)
        owners = (cls for cls in self.models if "__init__" in cls.members)
        self._with_constructors = {above for cls in owners for above in cls.lineage}

    def bases(self, cls: ProjectClass, shared_base: str | None = None) -> list[cst.Arg]:
        bases, spell = list(cls.node.bases), self.imports(cls.module).spell
        is_recurrent = self._is_recurrent(cls)
        for arg, name in cls.external_bases:
            if name in MODELV1_BASES:
                base = shared_base or spell(RECURRENT_NETWORK if is_recurrent else TF_MODEL)
                new = arg.with_changes(value=cst.parse_expression(base))
                return [new if old is arg else old for old in bases]
        if is_recurrent and not any(map(self._is_recurrent, cls.bases)):
            bases.insert(0, cst.Arg(cst.Name(spell(RECURRENT_NETWORK))))
        return bases

    def signature(self, wiring: Wiring) -> str:
        # Custom options arrive as keywords too, so one called "name" must not meet the parameter.
        options = possible_options([each.model for each in (wiring, *wiring.peers)])
        slash = ", /" if options & set(SIGNATURE.split(", ")) else ""
        return f"__init__(self, {SIGNATURE}{slash}, **kwargs)"

    def may_share(self, model: Model) -> bool:
        """Whether its wiring can move into a base class: no subclass depends on its form."""
        overrides = (heir for heir in self._heirs[model.cls][1:] if self._is_wired(heir))
        return self._is_root(model) and self._is_wired(model) and not any(overrides)

    def opening(self, wiring: Wiring, skips_ancestor: bool) -> list[Method]:
        """The generated methods that go before the class's own."""
        model, found = wiring.model, []
        if self._is_root(model) and self._has_own_constructors(model):
            if "__init__" not in model.cls.members:
                body = [f"super().__init__({SIGNATURE})", f"{wiring.member(Role.CONNECT)}()"]
                found.append(method(self.signature(wiring), body))
        if self._is_wired(model):
            skips_ancestor |= bool(self._wired_ancestor(model))
            found.append(self.connecting(wiring, skips_ancestor))
        return found

    def closing(self, wiring: Wiring) -> list[Method]:
        """The generated methods that go after the class's own."""
        if not self._is_wired(wiring.model):
            return []
        above = self._wired_ancestor(wiring.model)
        if not above:
            return wiring.methods()
        inherited = self.wiring(above)
        if _keeps_extra_inputs(inherited) and not _keeps_extra_inputs(wiring):
            plain = f"{wiring.imports.spell(RECURRENT_NETWORK)}.forward"
            call = f"return {plain}(self, input_dict, state, seq_lens)"
            return [method("forward(self, input_dict, state, seq_lens)", [call]), *wiring.methods()]
        is_same_kind = type(inherited) is type(wiring)
        return [m for m in wiring.methods() if not is_same_kind or m not in inherited.methods()]

    def stacked(self, model: Model) -> StackedLSTM:
        return StackedLSTM(model, self.group, self.imports(model.cls.module), self.words)

    def connecting(self, wiring: Wiring, skips_ancestor: bool) -> Method:
        body = wiring.connect()
        if self._has_own_constructors(wiring.model):
            words = set(re.findall(r"(?<!\.)\b\w+", "\n".join(body)))
            used = [name for name in SIGNATURE.split(", ")[:-1] if name in words]
            pairs = filter(None, (used[:2], used[2:]))
            held = [f"{', '.join(pair)} = self.{', self.'.join(pair)}" for pair in pairs]
            return method(f"{self.words.members[Role.CONNECT]}(self)", [*held, *body])
        start = [f"super().__init__({SIGNATURE})"]
        if skips_ancestor:
            start = [
                "# Not super(), which would wire another network.",
                f"{wiring.imports.spell(TF_MODEL)}.__init__(self, {SIGNATURE})",
            ]
        return method(self.signature(wiring), [*start, *body])

    def built_in_hook(self, model: Model) -> list[Method]:
        """The hook that a direct subclass of a built-in network inherited."""
        for _, base in model.cls.external_bases:
            hook, given, passed = _BUILT_IN_HOOKS.get(base, ("", "", ""))
            if hook == model.hook_name and not model.cls.owner_of(hook):
                function = self.imports(model.cls.module).helper(LAYER_FUNCTIONS[base])
                signature = f"{self.words.members[hook]}(self, {given}, num_outputs, options)"
                maker = self.imports(model.cls.module).helper("new_layer")
                rest = "num_outputs, options" + f", {maker}" * (base != "rllib.LSTM")
                return [method(signature, [f"return {function}({passed}, {rest})"])]
        return []

    def _is_root(self, model: Model) -> bool:
        return not any(base in self.models for base in model.cls.bases)

    def _needs_wiring(self, model: Model) -> bool:
        if not model.hook_name:
            return False
        above = self._wired_ancestor(model)
        if above and self._text(above) == self._text(model):
            return False
        below = self._heirs[model.cls][1:]
        return not model.abstract or any(self._text(m) == self._text(model) for m in below)

    def _wiring(self, model: Model) -> Wiring:
        if model.has_lstm_built_in:
            return self.stacked(model)
        kind = Recurrent if model.recurrent else FeedForward
        return kind(model, self.group, self.imports(model.cls.module), self.words)

    def _is_recurrent(self, cls: ProjectClass) -> bool:
        """An abstract base counts as recurrent when all that is built on it is."""
        built = [model for model in self._heirs[cls] if not model.abstract]
        has_state = (model.recurrent or model.has_lstm_built_in for model in built)
        return cls in self.models and bool(built) and all(has_state)

    def _has_own_constructors(self, model: Model) -> bool:
        """Then the whole family wires itself in a method, which those constructors lead to."""
        return not self._with_constructors.isdisjoint(model.cls.lineage)

    def _wiring_text(self, model: Model) -> object:
        """The wiring in the root class's words, to tell whether a subclass needs its own."""
        imports = self.imports(model.cls.lineage[-1].module)
        wiring = dataclasses.replace(self.wiring(model), imports=imports)
        return model.hook_name and (wiring.connect(), wiring.methods())

    def _wired_ancestor(self, model: Model) -> Model | None:
        ancestors = (self.models[cls] for cls in model.cls.lineage[1:] if cls in self.models)
        return next((above for above in ancestors if self._is_wired(above)), None)


def _keeps_extra_inputs(wiring: Wiring) -> bool:
    return isinstance(wiring, OverSequences) and bool(wiring.keeping_extra_inputs())

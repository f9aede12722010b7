"""Puts the classes back together: bases, converted methods, and the wiring around them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping

import libcst as cst

from rnn_migrate.analysis.classes import HOOKS, ProjectClass
from rnn_migrate.analysis.libraries import MODELV1_BASES
from rnn_migrate.analysis.model import LOSS_HOOKS, Model
from rnn_migrate.analysis.module import Module
from rnn_migrate.analysis.reach import Unit
from rnn_migrate.analysis.syntax import block_statements, parameters
from rnn_migrate.rewrite import advice, early_classes, editing, layout
from rnn_migrate.rewrite.constructor import OwnConstructor
from rnn_migrate.rewrite.converter import Converter, Note, Vocabulary
from rnn_migrate.rewrite.feed_forward import FeedForward
from rnn_migrate.rewrite.imports import Imports
from rnn_migrate.rewrite.inlining import InlinedHook, inlinable_hook
from rnn_migrate.rewrite.recurrent import Recurrent, StackedLSTM
from rnn_migrate.rewrite.wiring import (
    RECURRENT_NETWORK,
    SIGNATURE,
    TF_MODEL,
    Wiring,
    method,
    possible_options,
)
from rnn_migrate.rules.model_members import LAYER_FUNCTIONS
from rnn_migrate.rules.site import Group

Edits = dict[Module, dict[cst.CSTNode, editing.Edit]]


class Assembly:
    """Made before the units are converted, so that it can plan their conversion too."""

    def __init__(
        self,
        group: Group,
        words: Vocabulary,
        imports: Callable[[Module], Imports],
        converters: Mapping[Unit, Converter],
        use_lstm: bool,
    ) -> None:
        self.group, self.words, self.imports, self.converters = group, words, imports, converters
        self.use_lstm = use_lstm
        self.models = {model.cls: model for model in group.models if model.kind == "modelv1"}
        self.classes = list(dict.fromkeys(above for cls in self.models for above in cls.lineage))
        self.lstm_classes: dict[Model, str] = {}
        self.wiring = functools.cache(self._wiring)
        self.constructors: dict[ProjectClass, OwnConstructor] = {}
        self.inlined: dict[ProjectClass, InlinedHook] = {}
        for cls, model in self.models.items():
            self._plan(cls, model)

    def _plan(self, cls: ProjectClass, model: Model) -> None:
        if own := cls.method("__init__"):
            self.constructors[cls] = OwnConstructor(
                self.converters[model.graph.unit(cls.module, own)], cls
            )
        if model.built_in_base:
            self.group.require("scoped")
            self.group.met.add("nested network")
        if model.built_in_base == "rllib.LSTM":
            self.group.met.update(("previous", "state from built-in"))
        wiring = self.wiring(model)
        if (hook := inlinable_hook(model, self.group)) and isinstance(wiring, Recurrent):
            self.inlined[cls] = InlinedHook(self.converters[hook], wiring)
        for hook in model.inherited(model.hook_name or ""):
            is_called = any(
                hook in to for m in self.group.models for to in m.build.targets.values()
            )
            node = cst.ensure_type(hook.node, cst.FunctionDef)
            is_plain = (
                len(parameters(node)) == 4 and node.params.star_arg is cst.MaybeSentinel.DEFAULT
            )
            self.converters[hook].may_take_scope = (
                is_plain and not is_called and not node.params.star_kwarg
            )

    def _wiring(self, model: Model) -> FeedForward | Recurrent:
        kind = Recurrent if model.recurrent else FeedForward
        return kind(model, self.group, self.imports(model.cls.module), self.words)

    def finish(self, edits: Edits, notes: list[Note]) -> None:
        for unit, converter in self.converters.items():
            if converter.scope_name:
                self.words.scope_parameters[unit.node] = converter.scope_name
        for cls in self.classes:
            own = edits.setdefault(cls.module, {})
            own[cls.node] = self._class(cls, own)
        for model in self.group.models:
            if model.kind == "early_modelv2":
                early_classes.assemble(model, self.group, self.words, self.imports, edits)
            notes += advice.about(
                model, self.group, self.words, self.lstm_classes.get(model), self._wiring_of(model)
            )

    def _wiring_of(self, model: Model) -> Wiring | None:
        return self.wiring(model) if model.kind == "modelv1" else None

    def _class(self, cls: ProjectClass, edits: dict[cst.CSTNode, editing.Edit]) -> editing.Edit:
        model = self.models.get(cls)
        opening, closing = self._generated(model) if model else ([], [])
        members: list[cst.CSTNode] = []
        for old in block_statements(cls.node.body):
            edit = edits.pop(old, old)
            new = edit if isinstance(edit, list) else [edit]
            if isinstance(old, cst.FunctionDef):
                new = self._method(cls, old, cst.ensure_type(new[-1], cst.FunctionDef))
                if old.name.value != "__init__":
                    members += self._parse(cls, opening, is_first=not members)
                    new = _spaced(new) if opening else new
                    opening = []
            members += new
        members += self._parse(cls, opening + closing, is_first=not members)
        if len(members) > 1:
            members = [m for m in members if cls.module.code(m).strip() != "pass"]
        statements, _ = editing.attach_comments(members)
        body = (
            cls.node.body if isinstance(cls.node.body, cst.IndentedBlock) else cst.IndentedBlock([])
        )
        node = cls.node.with_changes(
            body=body.with_changes(body=statements), bases=self._bases(cls)
        )
        return [node, *self._lstm_class(model)] if model else node

    def _parse(self, cls: ProjectClass, lines: list[str], is_first: bool) -> list[cst.CSTNode]:
        if not lines:
            return []
        depth = sum(isinstance(n, cst.IndentedBlock) for n in cls.module.ancestors(cls.node))
        text = layout.wrap_block("\n".join(lines[1:] if is_first else lines), 4 * (depth + 1))
        return editing.parse_statements(cls.module, text)

    def _method(
        self, cls: ProjectClass, old: cst.FunctionDef, new: cst.FunctionDef
    ) -> list[cst.CSTNode]:
        name, unit = old.name.value, self.group.models[0].graph.unit(cls.module, old)
        is_reached = unit in self.converters
        if name in ("value_function", "loss") and not is_reached:
            return []
        if name == "__init__":
            return self.constructors[cls].finish(new)
        if cls in self.inlined and unit is self.inlined[cls].hook:
            return [self.inlined[cls].constructor(new, self._constructor_header(self.models[cls]))]
        renamed = self.words.members.get(name, name) if is_reached or name not in HOOKS else name
        if scope := self.words.scope_parameters.get(old):
            extra = cst.Param(cst.Name(scope), default=cst.SimpleString('""'), equal=_TIGHT_EQUAL)
            new = new.with_changes(
                params=new.params.with_changes(params=[*new.params.params, extra])
            )
        decorators = [d for d in new.decorators if not self._overrides_library(cls, name, d)]
        if (renamed, len(decorators)) == (name, len(new.decorators)):
            return [new]
        return [new.with_changes(name=cst.Name(renamed), decorators=decorators)]

    def _overrides_library(self, cls: ProjectClass, name: str, decorator: cst.Decorator) -> bool:
        call, classes = decorator.decorator, self.group.models[0].graph.classes
        if not isinstance(call, cst.Call) or call not in cls.module.parent:
            return False
        if classes.names.callee(cls.module, call) != "rllib.override":
            return False
        base = classes.named_by(cls.module, call.args[0].value)
        return not (base and base.owner_of(name)) or name in ("value_function", *LOSS_HOOKS, *HOOKS)

    def _bases(self, cls: ProjectClass) -> list[cst.Arg]:
        model, spell = self.models.get(cls), self.imports(cls.module).spell
        bases = list(cls.node.bases)
        if not model:
            return bases
        is_recurrent = self._is_recurrent(cls)
        for arg, name in cls.external_bases:
            if name in MODELV1_BASES:
                base = cst.Name(spell(RECURRENT_NETWORK if is_recurrent else TF_MODEL))
                bases[bases.index(arg)] = arg.with_changes(value=base)
                return bases
        if is_recurrent and not any(map(self._is_recurrent, cls.bases)):
            bases.insert(0, cst.Arg(cst.Name(spell(RECURRENT_NETWORK))))
        return bases

    def _is_recurrent(self, cls: ProjectClass) -> bool:
        """An abstract base counts as recurrent when all that is built on it is."""
        built = [m for m in self.models.values() if cls in m.cls.lineage and not m.abstract]
        return cls in self.models and bool(built) and all(model.recurrent for model in built)

    def _has_own_constructors(self, model: Model) -> bool:
        root = model.cls.lineage[-1]
        return any(root in cls.lineage or cls in model.cls.lineage for cls in self.constructors)

    def _text(self, model: Model) -> tuple[list[str], list[str]] | None:
        """The wiring in the root class's words, to tell whether a subclass needs its own."""
        if not model.hook_name:
            return None
        wiring = type(self.wiring(model))(
            model, self.group, self.imports(model.cls.lineage[-1].module), self.words
        )
        return wiring.connect(), wiring.methods()

    def _is_wired(self, model: Model) -> bool:
        if not model.hook_name:
            return False
        if len(model.cls.lineage) == 1 and not model.has_subclasses:
            return True
        above = self._wired_ancestor(model)
        if above and self._text(above) == self._text(model):
            return False
        below = (m for m in self.models.values() if model.cls in m.cls.lineage[1:])
        return not model.abstract or any(self._text(m) == self._text(model) for m in below)

    def _wired_ancestor(self, model: Model) -> Model | None:
        ancestors = (self.models[cls] for cls in model.cls.lineage[1:] if cls in self.models)
        return next((above for above in ancestors if self._is_wired(above)), None)

    def _generated(self, model: Model) -> tuple[list[str], list[str]]:
        """The methods that go before the class's own, and those that go after."""
        cls, opening = model.cls, []
        is_root = not any(base in self.models for base in cls.bases)
        if is_root and self._has_own_constructors(model) and cls not in self.constructors:
            header, call = self._constructor_header(model)
            opening = [
                "",
                header,
                f"    {call}",
                f"    self.{self.words.members['connect_step']}()",
            ]
        closing = self._built_in_hook(model)
        if not self._is_wired(model):
            return opening, closing
        wiring = self.wiring(model)
        if cls not in self.inlined:
            opening += self._connecting_method(
                model, wiring.connect(), bool(self._wired_ancestor(model))
            )
        methods = wiring.methods()
        above = self._wired_ancestor(model)
        if (
            above
            and model.recurrent
            and not wiring.other_inputs
            and self.wiring(above).other_inputs
            and above.recurrent
        ):
            forward = (
                f"{wiring.imports.spell(RECURRENT_NETWORK)}.forward(self, "
                "input_dict, state, seq_lens)"
            )
            methods = (
                method("forward(self, input_dict, state, seq_lens)", [f"return {forward}"])
                + methods
            )
        return opening, closing + methods

    def _connecting_method(self, model: Model, body: list[str], skips_ancestor: bool) -> list[str]:
        if not self._has_own_constructors(model):
            header, call = self._constructor_header(model)
            if skips_ancestor:
                base = self.imports(model.cls.module).spell(TF_MODEL)
                call = (
                    "# Not super(), which would wire another "
                    f"network.\n{base}.__init__(self, {SIGNATURE})"
                )
            return method(header.removeprefix("def ").removesuffix(":"), [call, *body])
        used = [name for name in SIGNATURE.split(", ")[:-1] if any(name in line for line in body)]
        pairs = (used[:2], used[2:])
        held = [f"{', '.join(p)} = {', '.join(f'self.{name}' for name in p)}" for p in pairs if p]
        return method(f"{self.words.members['connect_step']}(self)", [*held, *body])

    def _constructor_header(self, model: Model) -> list[str]:
        slash = ", /" if possible_options([model]) & set(SIGNATURE.split(", ")) else ""
        return [
            f"def __init__(self, {SIGNATURE}{slash}, **kwargs):",
            f"super().__init__({SIGNATURE})",
        ]

    def _built_in_hook(self, model: Model) -> list[str]:
        base, name = model.built_in_base, model.hook_name or ""
        is_root = any(found == base for _, found in model.cls.external_bases)
        if (
            not base
            or not is_root
            or model.cls.owner_of(name)
            or name != (HOOKS[1] if "Fully" in base else HOOKS[0])
        ):
            return []
        given = "inputs" if name == HOOKS[1] else "input_dict"
        passed = {"rllib.VisionNetwork": 'input_dict["obs"]', "rllib.LSTM": "self, input_dict"}.get(
            base, given
        )
        call = (
            f"{self.imports(model.cls.module).helper(LAYER_FUNCTIONS[base])}({passed}, "
            "num_outputs, options)"
        )
        return method(
            f"{self.words.members[name]}(self, {given}, num_outputs, options)", [f"return {call}"]
        )

    def _lstm_class(self, model: Model) -> list[cst.CSTNode]:
        ran_under_it = self.use_lstm or any(config.get("use_lstm") for config in model.configs)
        if model.recurrent or model.abstract or not ran_under_it:
            return []
        cls, imports = model.cls, self.imports(model.cls.module)
        name = self.lstm_classes[model] = editing.fresh_name(
            f"{cls.name}LSTM", cls.module.names.__contains__
        )
        wiring = StackedLSTM(model, self.group, imports, self.words)
        body = [f'"""{cls.name} under the LSTM that old RLlib\'s `use_lstm` stacked on it."""']
        body += (
            self._connecting_method(model, wiring.connect(), skips_ancestor=True) + wiring.methods()
        )
        header = f"\n\nclass {name}({imports.spell(RECURRENT_NETWORK)}, {cls.name}):"
        text = layout.wrap_block("\n".join([header, *(f"    {line}".rstrip() for line in body)]), 0)
        return editing.parse_statements(cls.module, text)


_TIGHT_EQUAL = cst.AssignEqual(cst.SimpleWhitespace(""), cst.SimpleWhitespace(""))


def _spaced(members: list[cst.CSTNode]) -> list[cst.CSTNode]:
    return [*editing.blank_lines(1), *members]

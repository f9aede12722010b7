"""Rewrites one family of PyTorch ModelV2 classes in place."""

from __future__ import annotations

import ast

from rnn_migrate.analysis.inventory import NewModule
from rnn_migrate.analysis.models.modelv2 import ModelV2Class
from rnn_migrate.analysis.source_text import PythonFile
from rnn_migrate.knowledge.modelv2_names import ACTS_A_STEP_LATE, TRANSPOSES_TIME_MAJOR
from rnn_migrate.rules import codes as shared_codes
from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.rules.project.splicing import indented, with_parentheses
from rnn_migrate.rules.project.supplying import supplied, supply
from rnn_migrate.rules.torch import codes, contract, layout
from rnn_migrate.rules.torch.constructors import Constructors
from rnn_migrate.rules.torch.family import Family, Unconvertible, is_modelv2, is_nn_module
from rnn_migrate.rules.torch.forwards import Forwards
from rnn_migrate.rules.torch.input_keys import PREVIOUS_STEP, BatchKeys
from rnn_migrate.rules.torch.members import rewrite_members
from rnn_migrate.rules.torch.views import Views

_BASES = (layout.TORCH_RL_MODULE, "ray.rllib.core.rl_module.apis.ValueFunctionAPI")


class FamilyRewrite:
    """Making one raises `Unconvertible`, or else `apply` will succeed."""

    def __init__(self, family: Family) -> None:
        contract.check(family)
        self.family, self.views = family, Views(family)
        self.inputs = BatchKeys(family, self.views.keys)
        reads_next = "new_obs" in self.inputs.keys - self.views.keys
        self.has_views = self.views.has_others or reads_next
        if self.views.has_others and family.has_lazy_layers:
            message = "its lazy layers cannot be built without its views: give them their sizes"
            raise Unconvertible(family.root.file, family.root.node, codes.OLD_STACK_ONLY, message)
        views = {"obs": "space={}"} if self.has_views or self.views.is_read else {}
        views |= {"new_obs": '"obs", shift=1, used_for_compute_actions=False'} if reads_next else {}
        self.constructors = Constructors(family, views)

    def module(self, cls: ModelV2Class) -> NewModule:
        return NewModule(
            cls.file.path,
            cls.node.name,
            reads_previous_step=bool(self.inputs.keys & PREVIOUS_STEP),
            has_views=self.has_views,
            reads_parts=self.inputs.reads_parts,
            has_custom_loss=self.family.classes.defines(cls, "custom_loss"),
        )

    def lstm_class(self, cls: ModelV2Class) -> str | None:
        is_wrapped = cls in self.family.under_lstm
        return cls.file.fresh_name(f"{cls.node.name}LSTM") if is_wrapped else None

    def apply(self, draft: Draft) -> None:
        family, root = self.family, self.family.root
        forwards = Forwards(family, draft, self.inputs.reads_parts_only and not self.has_views)
        indent = root.file.indent(root.node.body[-1])
        for setup in self.constructors.rewrite(draft):
            layout.add_first(draft, root, setup)
        added = forwards.rewrite()
        _append(draft, root, "".join(f"\n{indented(root.file, text, indent)}" for text in added))
        for file, statement in self.views.removed:
            draft.remove(file, statement)
        for flag in self.inputs.training_flags:
            draft.replace(flag.file, flag.node, "False")
        rewrite_members(draft, family)
        if self.has_views:  # For a config that is written by hand, too.
            supply(draft, root.file, layout.HELPERS, "AddViews")
        for cls in family.members:
            self._bases(draft, cls, forwards)
            if name := self.lstm_class(cls):
                _add_lstm_class(draft, cls, name)
        for cls, method in family.methods():
            self._decorators(draft, cls.file, method, method is forwards.inlined)
        self._notes(draft)

    def _bases(self, draft: Draft, cls: ModelV2Class, forwards: Forwards) -> None:
        file, bases = cls.file, cls.node.bases
        kept = []
        for base in bases:
            name = draft.name(file, base)
            if is_modelv2(name):
                if self.family.on_network and cls is self.family.root:
                    kept.append(layout.network_layers(draft, file))
                kept += forwards.bases if cls is self.family.root else []
                kept += [draft.imported(file, each) for each in _BASES]
            elif not is_nn_module(name):
                kept.append(file.code(base))
        if self.family.classes.defines(cls, "custom_loss"):
            if not self.family.inherited(cls, "custom_loss"):
                mixin = "WithTrimmedCustomLoss" if forwards.measures() else "WithCustomLoss"
                kept.append(layout.helper(draft, file, mixin))
                supply(draft, file, layout.HELPERS, "CustomLossLearner")
        if cls is self.family.root and self.family.may_have_distribution:
            kept.append(layout.helper(draft, file, "WithCustomDistribution"))
        # ValueFunctionAPI is an ABC, and must come before it.
        kept.sort(key=lambda code: code.rpartition(".")[2] in ("ABC", "object"))
        if kept != list(map(file.code, bases)):
            first, last = (with_parentheses(file, base) for base in (bases[0], bases[-1]))
            draft.replace(file, (first[0], last[1]), ", ".join(kept))

    def _decorators(
        self, draft: Draft, file: PythonFile, method: ast.FunctionDef, is_forward: bool
    ) -> None:
        for decorator in layout.overrides(draft, file, method) if method.name != "__init__" else ():
            owner = draft.name(file, decorator.args[0]) if decorator.args else ""
            if is_forward or (method.name == "get_initial_state" and is_modelv2(owner)):
                draft.replace(file, decorator.args[0], draft.imported(file, layout.TORCH_RL_MODULE))
            elif is_modelv2(owner) or method.name in (
                "forward",
                "forward_rnn",
                "value_function",
                "metrics",
                "custom_loss",
                "import_from_h5",
            ):
                draft.replace(file, file.lines(decorator), "")

    def _notes(self, draft: Draft) -> None:
        for old, new in self.constructors.renamed.items():
            defined = [(cls.file, method) for cls, method in self.family.methods(old)]
            for file, use in [*defined, *self.family.uses(old)][:1]:
                message = f"`{old}` is now `{new}`, because an RLModule has its own"
                draft.report(file, use, shared_codes.RENAMED, message)
        root = self.family.root
        if self.views.has_others and (
            self.inputs.keys & PREVIOUS_STEP or self.views.reads_outcomes
        ):
            if (self.family.classes.origin(root).version or ()) >= ACTS_A_STEP_LATE:
                message = "if a view reaches two steps back, it acted on stale actions and rewards"
                draft.report(root.file, root.node, codes.ACTED_LATE, message, root.node.name)
        for cls in self.family.members:
            ray = self.family.classes.origin(cls).version or TRANSPOSES_TIME_MAJOR
            if ray < TRANSPOSES_TIME_MAJOR and any(
                c.get("_time_major") for c in self.family.configs(cls)
            ):
                message = "it acts as before, but now learns on sequences that are not mixed up"
                draft.report(cls.file, cls.node, codes.MIXED_SEQUENCES, message, cls.node.name)
        for flag in self.inputs.training_flags:
            message = "`is_training` is written as False, which it always was in `forward`"
            draft.report(flag.file, flag.node, codes.NEVER_TRAINING, message)
        for key, read in {access.key: access for access in self.inputs.optional[::-1]}.items():
            message = f"RLlib never supplied `{key}`. If a policy of yours did, add a connector"
            draft.report(read.file, read.node, codes.OLD_STACK_CALL, message)
        for cls, method in self.family.methods("metrics"):
            if self.family.classes.defines(cls, "custom_loss"):
                continue
            message = "no learner calls `metrics`: log these values from a `Learner`"
            draft.report(cls.file, method, codes.OLD_STACK_CALL, message, cls.node.name)


def _append(draft: Draft, cls: ModelV2Class, text: str) -> None:
    end = cls.file.lines(cls.node)[1]
    draft.replace(cls.file, (end, end), "\n" * (cls.file.text[end - 1] not in "\r\n") + text)


def _add_lstm_class(draft: Draft, cls: ModelV2Class, name: str) -> None:
    file, base = cls.file, cls.node.name
    mixin = supplied(draft, file, layout.NETWORKS, "LSTMOnTop")
    code = f'class {name}({mixin}, {base}):\n    """{base} as it ran under `use_lstm`."""'
    _append(draft, cls, "\n\n" + indented(file, code, file.indent(cls.node)))

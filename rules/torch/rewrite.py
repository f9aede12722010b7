"""Rewrites one family of PyTorch ModelV2 classes in place."""

from __future__ import annotations

import ast

from rnn_migrate.analysis.models.modelv2 import ModelV2Class
from rnn_migrate.analysis.source_text import PythonFile
from rnn_migrate.rules import codes as shared_codes
from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.rules.project.splicing import indented
from rnn_migrate.rules.project.supplying import supplied
from rnn_migrate.rules.torch import codes, contract, layout
from rnn_migrate.rules.torch.constructors import Constructors
from rnn_migrate.rules.torch.family import Family, is_modelv2, is_nn_module
from rnn_migrate.rules.torch.forwards import TORCH_RL_MODULE, Forwards
from rnn_migrate.rules.torch.input_keys import PREVIOUS_STEP, keys_read

_VALUE_API = "ray.rllib.core.rl_module.apis.ValueFunctionAPI"


class FamilyRewrite:
    """Making one raises `Unconvertible`, or else `apply` will succeed."""

    def __init__(self, family: Family) -> None:
        contract.check(family)
        self.reads_previous_step = bool(keys_read(family) & PREVIOUS_STEP)
        self.family = family
        self.constructors = Constructors(family)

    def lstm_class(self, cls: ModelV2Class) -> str | None:
        is_wrapped = cls in self.family.under_lstm
        return cls.file.fresh_name(f"{cls.node.name}LSTM") if is_wrapped else None

    def apply(self, draft: Draft) -> None:
        family, root = self.family, self.family.root
        forwards = Forwards(family, draft)
        indent = root.file.indent(root.node.body[-1])
        for setup in self.constructors.rewrite(draft):
            first = next((m for cls, m in family.methods() if cls is root), root.node.body[-1])
            at = root.file.lines(first)[0]
            draft.replace(root.file, (at, at), indented(root.file, setup, indent) + "\n")
        added = forwards.rewrite()
        _append(draft, root, "".join(f"\n{indented(root.file, text, indent)}" for text in added))
        for file, statement in contract.previous_step_views(family):
            draft.remove(file, statement)
        for cls in family.members:
            self._bases(draft, cls)
            if name := self.lstm_class(cls):
                _add_lstm_class(draft, cls, name)
        for cls, method in family.methods():
            self._decorators(draft, cls.file, method, method is forwards.inlined)
        self._notes(draft)

    def _bases(self, draft: Draft, cls: ModelV2Class) -> None:
        file, bases = cls.file, cls.node.bases
        kept = []
        for base in bases:
            name = draft.name(file, base)
            if is_modelv2(name):
                kept += [draft.imported(file, each) for each in (TORCH_RL_MODULE, _VALUE_API)]
            elif not is_nn_module(name):
                kept.append(file.code(base))
        # ValueFunctionAPI is an ABC, and must come before it.
        kept.sort(key=lambda code: code.rpartition(".")[2] in ("ABC", "object"))
        if kept != list(map(file.code, bases)):
            draft.replace(
                file, (file.range(bases[0])[0], file.range(bases[-1])[1]), ", ".join(kept)
            )

    def _decorators(
        self, draft: Draft, file: PythonFile, method: ast.FunctionDef, is_forward: bool
    ) -> None:
        for decorator in layout.overrides(draft, file, method) if method.name != "__init__" else ():
            owner = draft.name(file, decorator.args[0]) if decorator.args else ""
            if is_forward or (method.name == "get_initial_state" and is_modelv2(owner)):
                draft.replace(file, decorator.args[0], draft.imported(file, TORCH_RL_MODULE))
            elif is_modelv2(owner) or method.name in (
                "forward",
                "forward_rnn",
                "value_function",
                "metrics",
                "import_from_h5",
            ):
                draft.replace(file, file.lines(decorator), "")

    def _notes(self, draft: Draft) -> None:
        for old, new in self.constructors.renamed.items():
            for file, use in self.family.uses(old)[:1]:
                message = f"`{old}` is now `{new}`, because an RLModule has its own"
                draft.report(file, use, shared_codes.RENAMED, message)
        for cls, method in self.family.methods("metrics"):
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

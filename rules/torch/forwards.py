"""Gives a class `_forward`, `compute_values` and a state dict, around its own forward pass."""

from __future__ import annotations

import ast

from rnn_migrate.analysis.models.modelv2 import ModelV2Class
from rnn_migrate.analysis.source_text import PythonFile, last_name
from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.rules.torch import layout
from rnn_migrate.rules.torch.family import Family, is_self, is_super, names_in, parameters

_SIGNATURE = "def _forward(self, batch, **kwargs)"
_VALUES = """\
def compute_values(self, batch, embeddings=None):
    return {}(self, batch) if embeddings is None else embeddings"""


class Forwards:
    def __init__(self, family: Family, draft: Draft, reads_parts_only: bool) -> None:
        self.family, self.draft, self.reads_parts_only = family, draft, reads_parts_only
        has_rows = (
            family.methods("forward")
            or family.uses("forward")
            or family.is_called
            or family.on_network
        )
        self.on_rows = bool(has_rows) or not family.methods("forward_rnn")
        self.hook, self.form = ("forward", "row") if self.on_rows else ("forward_rnn", "sequence")
        self.inlined: ast.FunctionDef | None = None
        self.bases: list[str] = []  # that the root class is to gain

    def rewrite(self) -> list[str]:
        """Returns the methods that the root class is to gain."""
        family, root = self.family, self.family.root
        self._initial_state()
        calls = []
        for file, use in family.uses(self.hook):
            if not family.goes_to_library(file, use):
                calls.append((file, use))
            elif family.on_network:
                layout.rename_inherited(self.draft, file, use, "forward_rows")
            else:
                self._call_in_time(file, use)
        methods = family.methods(self.hook)
        is_alone = [cls for cls, _ in methods] == [root] and not calls
        is_alone &= not (family.under_lstm or family.is_called or family.on_network)
        if is_alone and self._fits(*methods[0]):
            self._inline(*methods[0])
            return [self._values()]
        if not self.on_rows:
            return [self._delegate(), self._values()]
        for cls, method in methods:
            layout.rename(self.draft, cls.file, method, "forward_rows")
        for file, use in calls:
            layout.rename(self.draft, file, use, "forward_rows")
        mixin = "ForwardOnTrimmedRows" if self.measures() else "ForwardOnRows"
        self.bases = [layout.helper(self.draft, root.file, mixin)]
        if family.skips_call:
            return [f"def inputs_of(self, batch):\n    return {self._inputs(root.file)}"]
        return []

    def _values(self) -> str:
        return _VALUES.format(layout.helper(self.draft, self.family.root.file, "acting_values"))

    def _inputs(self, file: PythonFile) -> str:
        batch = (
            f"{layout.helper(self.draft, file, 'trimmed')}(batch)" if self.measures() else "batch"
        )
        form = "nested" if self.reads_parts_only and self.on_rows else self.form
        form = "unrestored" if self.family.skips_call else form
        return f"{layout.helper(self.draft, file, f'{form}_inputs')}(self, {batch})"

    def measures(self) -> bool:
        """Whether the code may take the longest sequence for the length of the batch."""
        for file, call in self.family.reached(ast.Call):
            name = self.draft.name(file, call.func).rpartition(".")[2] or last_name(call)
            if name == "pad_packed_sequence" and "total_length" not in file.code(call):
                return True
            if name in ("max", "sequence_mask") and any("len" in n for n in names_in(call)):
                return True
        return False

    def _delegate(self) -> str:
        file = self.family.root.file
        outputs = layout.helper(self.draft, file, "row_outputs")
        return (
            f"{_SIGNATURE}:\n    logits, state = self.forward_rnn(*{self._inputs(file)})\n"
            f"    return {outputs}(self, batch, logits, state)"
        )

    def _fits(self, cls: ModelV2Class, method: ast.FunctionDef) -> bool:
        names = [each.arg for each in ast.walk(method.args) if isinstance(each, ast.arg)]
        return (
            len(names) == len(parameters(method)) == 4
            and names[0] == "self"
            and not {"batch", "kwargs"} & {*names, *names_in(method)}
            and method.decorator_list == layout.overrides(self.draft, cls.file, method)
            and layout.has_block(cls.file, method)
        )

    def _inline(self, cls: ModelV2Class, method: ast.FunctionDef) -> None:
        file, self.inlined = cls.file, method
        self.draft.replace(file, layout.header(file, method), _SIGNATURE)
        names = [p.arg if file.uses(p.arg, method.body[0]) else "_" for p in parameters(method)[1:]]
        layout.prepend(self.draft, file, method, [f"{', '.join(names)} = {self._inputs(file)}"])
        outputs = layout.helper(self.draft, file, "row_outputs")
        for value in layout.own_returns(file, method):
            self._wrap_return(file, value, outputs)

    def _wrap_return(self, file: PythonFile, value: ast.expr, outputs: str) -> None:
        start, end = file.range(value)
        is_pair = isinstance(value, (ast.Tuple, ast.List))
        head = f"self, batch, {'' if is_pair else '*'}"
        if is_pair and _is_bracketed(file, value):
            layout.reopen(self.draft, file, (start, start + 1), outputs, ["self", "batch"])
            self.draft.replace(file, (end - 1, end), ")")
            return
        line = file.text[file.lines(value)[0] : end]
        if "\n" in line or len(line) + len(outputs + head) + 2 <= layout.WIDTH:
            self.draft.wrap(file, value, f"{outputs}({head}", ")")
        else:
            indent = file.indent(value)
            step = "\t" if "\t" in indent else "    "
            self.draft.wrap(file, value, f"{outputs}(\n{indent}{step}{head}", f"\n{indent})")

    def _call_in_time(self, file: PythonFile, use: ast.Attribute) -> None:
        method = file.enclosing(use, ast.FunctionDef)
        assert method
        start, end = file.range(use)
        first = [parameters(method)[0].arg] * is_super(use.value)
        in_time = layout.helper(self.draft, file, "forward_in_time")
        layout.reopen(self.draft, file, (start, file.text.index("(", end) + 1), in_time, first)

    def _initial_state(self) -> None:
        for cls, method in self.family.methods("get_initial_state"):
            if method.returns:
                start, end = layout.header(cls.file, method)
                self.draft.replace(cls.file, (cls.file.text.rindex("->", start, end) - 1, end), "")
            for value in layout.own_returns(cls.file, method):
                if not self._is_state_call(value):
                    self._as_dict(cls.file, value)
        for file, use in self.family.uses("get_initial_state"):
            call, caller = file.parent[use], file.enclosing(use, ast.FunctionDef)
            is_passed_on = caller and caller.name == use.attr
            if not (is_passed_on and isinstance(file.parent[call], ast.Return)):
                self.draft.wrap(
                    file, call, f"{layout.helper(self.draft, file, 'state_list')}(", ")"
                )
            if not is_self(file, use.value) and not is_super(use.value):
                if self.family.goes_to_library(file, use):
                    module = self.draft.imported(file, layout.TORCH_RL_MODULE)
                    self.draft.replace(file, use.value, module)

    def _is_state_call(self, value: ast.expr) -> bool:
        uses = self.family.uses("get_initial_state")
        return any(use is getattr(value, "func", None) for _, use in uses)

    def _as_dict(self, file: PythonFile, value: ast.expr) -> None:
        parts = value.elts if isinstance(value, ast.List) else None
        if parts is None or not all(_is_bare(file, part) for part in parts):
            is_loose = isinstance(value, ast.Tuple) and not _is_bracketed(file, value)
            name = layout.helper(self.draft, file, "state_dict_of")
            self.draft.wrap(file, value, f"{name}({'[' * is_loose}", f"{']' * is_loose})")
            return
        start, end = file.range(value)
        self.draft.replace(file, (start, start + 1), "{")
        for index, part in enumerate(parts):
            self.draft.wrap(file, part, f'"{index}": ', "")
        self.draft.replace(file, (end - 1, end), "}")


def _is_bracketed(file: PythonFile, value: ast.expr) -> bool:
    """Whether a list or tuple has brackets of its own: only then does `*` take all of it."""
    unpacked = ast.parse(f"[*{file.code(value)}\n]", mode="eval").body
    return len(getattr(unpacked, "elts", ())) == 1


def _is_bare(file: PythonFile, part: ast.expr) -> bool:
    """Whether a key can go right before it."""
    before = file.text[: file.range(part)[0]].rstrip()
    return not isinstance(part, ast.Starred) and not before.endswith("(")

"""What today's NumPy and PyTorch refuse in a PyTorch ModelV2 that ran on older ones."""

from __future__ import annotations

import ast

from rnn_migrate.analysis.source_text import PythonFile, last_name
from rnn_migrate.analysis.values.circles import Circles
from rnn_migrate.analysis.values.flow import ValueFlow
from rnn_migrate.analysis.values.syntax import argument, text_of
from rnn_migrate.knowledge.python_names import RENAMED
from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.rules.registry import Stage, fixer
from rnn_migrate.rules.torch.mending import MODEL_START, model_nodes

_RECURRENT = ("torch.nn.LSTM", "torch.nn.GRU", "torch.nn.RNN")
_NUMPY_TOTALS = ("numpy.prod", "numpy.product", "numpy.sum")


@fixer(
    "modelv2-libraries",
    "A PyTorch ModelV2 uses no alias that NumPy has removed, and gives a recurrent layer its sizes "
    "as `int`, which gymnasium's `n` is not.",
    Stage.MODELS,
    before=f"import torch{MODEL_START}        torch.nn.GRU(self.action_space.n + 1, 8)",
    after="torch.nn.GRU(int(self.action_space.n + 1), 8)",
    file="model.py",
    runs_on="models",
)
def mend_libraries(draft: Draft) -> None:
    nodes = model_nodes(draft)
    paths = list(dict.fromkeys(file.path for file, _ in nodes))
    flow = ValueFlow(Circles(draft, paths), lambda _: False)
    for file, node in nodes:
        if isinstance(node, ast.Attribute) and (name := draft.name(file, node)) in RENAMED:
            library, _, today = RENAMED[name].rpartition(".")
            if name.startswith("numpy.") and library in ("", "numpy"):
                draft.replace(file, node, f"{file.code(node.value)}.{today}" if library else today)
        elif isinstance(node, ast.Call) and draft.name(file, node.func) in _RECURRENT:
            for size in (argument(node, 0, "input_size"), argument(node, 1, "hidden_size")):
                if size and _may_be_numpy(flow, file, size, set()):
                    draft.wrap(file, size, "int(", ")")
        elif isinstance(node, ast.Assign) and _fills_buffer_with_quantile(draft, file, node):
            draft.wrap(file, node.value, f"{draft.imported(file, 'torch')}.as_tensor(", ")")


def _fills_buffer_with_quantile(draft: Draft, file: PythonFile, line: ast.Assign) -> bool:
    """Of float32 values that is now a NumPy float32, which a tensor does not take."""
    target = line.targets[0]
    if not isinstance(target, ast.Subscript) or not isinstance(line.value, ast.Call):
        return False
    names = (text_of(argument(call, 0, "name")) for call in file.calls("register_buffer"))
    is_quantile = draft.name(file, line.value.func) in ("numpy.percentile", "numpy.quantile")
    return is_quantile and last_name(target.value) in names


def _may_be_numpy(flow: ValueFlow, file: PythonFile, size: ast.AST, seen: set[ast.AST]) -> bool:
    if size in seen:
        return False
    seen.add(size)
    if isinstance(size, ast.BinOp):
        return any(_may_be_numpy(flow, file, side, seen) for side in (size.left, size.right))
    if isinstance(size, ast.Call):
        is_total = flow.view.name(file, size.func) in _NUMPY_TOTALS
        return is_total or ("nvec" in file.code(size) and not file.code(size).startswith("int("))
    if getattr(size, "attr", "") == "n":
        return True
    added = (
        line.value
        for line in file.nodes(ast.AugAssign)
        if file.code(line.target) == file.code(size) and file.scope(line) is file.scope(size)
    )
    return any(_may_be_numpy(flow, file, value, seen) for value in added) or any(
        _may_be_numpy(flow, value.file, value.node, seen) for value in flow.definitions(file, size)
    )

"""What keeps a ModelV2 of Ray 0.8 to 2.x from running on today's old API stack."""

from __future__ import annotations

import ast
import re

from rnn_migrate.analysis.models.modelv2 import ModelV2Classes
from rnn_migrate.analysis.project_view import Definition
from rnn_migrate.analysis.source_text import PythonFile
from rnn_migrate.knowledge.modelv2_names import (
    PREVIOUS_STEP_KEY,
    SPLITS_PREVIOUS_STEP_KEY,
    todays_name,
)
from rnn_migrate.rules import codes
from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.rules.registry import Stage, fixer

MODEL_START = """
from ray.rllib.models.torch.torch_modelv2 import TorchModelV2


class Net(TorchModelV2):
    def forward(self, input_dict, state, seq_lens):
"""


@fixer(
    "modelv2-imports",
    "A ModelV2's files import from where RLlib keeps things now, and not what is gone and unused.",
    Stage.MODELS,
    before="from ray.rllib.models import Model\n"
    f"from ray.rllib.utils.torch_ops import FLOAT_MIN{MODEL_START}"
    '        return input_dict["obs"].log().clamp(FLOAT_MIN), state',
    after="from ray.rllib.utils.torch_utils import FLOAT_MIN",
    file="model.py",
    runs_on="models",
)
def mend_imports(draft: Draft) -> None:
    for file in dict.fromkeys(unit.file for unit in _model_code(draft)):
        for alias in file.nodes(ast.alias):
            old, local = file.imported_by(alias), alias.asname or alias.name
            new = todays_name(old, draft.origin.ray, draft.request.to_ray)
            # Within a `try`, the project has its own way round a missing name.
            if new == old or file.enclosing(alias, ast.Try):
                continue
            is_used = local.partition(".")[0] in file.reads or draft.is_taken(file.path, local)
            if new and local.isidentifier():
                draft.redirect_import(file, alias, new)
            elif not is_used and local != "*":
                draft.drop_import(file, alias)
            else:
                advice = f"is now `{new}`" if new else "is gone: copy it into the project"
                draft.report(file, alias, codes.OLD_API, f"`{old}` {advice}")


@fixer(
    "modelv2-calls",
    "A PyTorch ModelV2 gives `add_time_dimension` today's arguments, and reads its options "
    "by today's keys.",
    Stage.MODELS,
    before=f"from ray.rllib.policy.rnn_sequencing import add_time_dimension{MODEL_START}"
    '        rows = input_dict["obs"]\n'
    "        steps = rows.shape[0] // seq_lens.shape[0]\n"
    '        return add_time_dimension(rows, max_seq_len=steps, framework="torch"), state',
    after='add_time_dimension(rows, seq_lens=seq_lens, framework="torch")',
    file="model.py",
    runs_on="models",
)
def mend_calls(draft: Draft) -> None:
    for file, node in model_nodes(draft):
        if isinstance(node, ast.Call):
            if draft.name(file, node.func).endswith("rnn_sequencing.add_time_dimension"):
                _mend_time_dimension(draft, file, node)
        elif getattr(node, "value", None) == "custom_options" and _is_config_key(file, node):
            draft.replace(file, node, file.code(node).replace("options", "model_config"))
        elif getattr(node, "value", None) == PREVIOUS_STEP_KEY and _is_config_key(file, node):
            if (draft.origin.ray or SPLITS_PREVIOUS_STEP_KEY) < SPLITS_PREVIOUS_STEP_KEY:
                draft.replace(file, node, file.code(node).replace("_reward", ""))
                message = "this key is now `lstm_use_prev_action` and `lstm_use_prev_reward`"
                draft.report(file, node, codes.RENAMED, message)


def model_nodes(draft: Draft) -> list[tuple[PythonFile, ast.AST]]:
    """All the code that the PyTorch models can run."""
    units = _model_code(draft, "torch_modelv2")
    return list(dict.fromkeys((unit.file, node) for unit in units for node in ast.walk(unit.node)))


def _classes(draft: Draft) -> ModelV2Classes:
    return ModelV2Classes(draft, draft.request)


def _model_code(draft: Draft, *kinds: str) -> list[Definition]:
    classes = draft.shared(_classes)
    models = [
        c for c in classes.all if c.file.path in draft.scope and c.kind in (kinds or [c.kind])
    ]
    reach = classes.reach(above for cls in models for above in classes.own_lineage(cls))
    return [unit for unit in reach if unit.file.path in draft.scope]


def _is_config_key(file: PythonFile, key: ast.AST) -> bool:
    above = file.parent[key]
    holder = getattr(getattr(above, "func", above), "value", None)
    return isinstance(holder, ast.expr) and file.code(holder).endswith("model_config")


def _mend_time_dimension(draft: Draft, file: PythonFile, call: ast.Call) -> None:
    keywords = {keyword.arg: keyword for keyword in call.keywords}
    for name, argument in zip(("seq_lens", "framework", "time_major"), call.args[1:], strict=False):
        draft.wrap(file, argument, f"{name}=", "")
    if not (steps := keywords.get("max_seq_len")):
        return
    if _is_rows_per_sequence(file, steps.value):
        draft.replace(file, steps, "seq_lens=seq_lens")
        _drop_variable(draft, file, steps.value)
    elif call.args and ast.unparse(keywords.get("time_major", ast.Constant(False))).endswith(
        "False"
    ):
        rows = f"{draft.imported(file, 'torch')}.unflatten({file.code(call.args[0])}, 0, "
        draft.replace(file, call, f"{rows}(-1, int({file.code(steps.value)})))")
    elif call.args and isinstance(call.args[0], ast.Name):  # It only counts the lengths.
        count = f"len({call.args[0].id}) // int({file.code(steps.value)})"
        draft.replace(file, steps, f"seq_lens={draft.imported(file, 'torch')}.empty({count})")
    else:
        message = "`add_time_dimension` now takes `seq_lens` in place of `max_seq_len`"
        draft.report(file, steps, codes.OLD_API, message)


def _is_rows_per_sequence(file: PythonFile, steps: ast.expr) -> bool:
    """As RLlib's own models worked it out, and as the function now does by itself."""
    bindings = file.lookup(steps.id, steps) if isinstance(steps, ast.Name) else []
    value = bindings[0].value if len(bindings) == 1 else steps
    size = r"(len\({0}\)|{0}\.(shape\[0\]|size\(0\)|size\(\)\[0\]))"
    quotient = f"{size.format('[^ ]+')} // {size.format('seq_lens')}"
    return bool(
        value and re.fullmatch(quotient, ast.unparse(value)) and file.lookup("seq_lens", steps)
    )


def _drop_variable(draft: Draft, file: PythonFile, read: ast.expr) -> None:
    if isinstance(read, ast.Name):
        uses = (file.parent[use] for use in file.uses(read.id, read))
        if all(getattr(use, "arg", None) == "max_seq_len" for use in uses):
            draft.remove(file, file.statement(file.lookup(read.id, read)[0].node))

"""ModelV2's small methods, and the calling of a model, in terms that an RLModule has."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from rnn_migrate.analysis.source_text import PythonFile
from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.rules.torch import layout
from rnn_migrate.rules.torch.family import Family, is_self

# What each call without arguments becomes.
EQUIVALENTS = {
    "is_time_major": "{}.time_major",
    "last_output": "{}._last_output",
    "variables": "list({}.parameters())",
    "trainable_variables": "[p for p in {}.parameters() if p.requires_grad]",
}


def has_equivalent(file: PythonFile, use: ast.Attribute) -> bool:
    is_bare_call = ast.unparse(file.parent[use]) == f"{ast.unparse(use)}()"
    return use.attr in EQUIVALENTS and is_bare_call and is_self(file, use.value)


def rewrite_members(draft: Draft, family: Family) -> None:
    for file, use in family.uses(*EQUIVALENTS):
        draft.replace(file, file.parent[use], EQUIVALENTS[use.attr].format(file.code(use.value)))
    for file, call in family.self_calls:
        start, end = file.range(call.func)
        opening, name = (start, file.text.index("(", end) + 1), "call_model"
        layout.reopen(
            draft, file, opening, layout.helper(draft, file, name), [file.code(call.func)]
        )


def rewrite_held(draft: Draft, families: Sequence[Family]) -> None:
    for file, name in dict.fromkeys((file, name) for f in families for file, name, _ in f.held):
        draft.wrap(file, name, f"{layout.helper(draft, file, 'as_layer')}(", ")")

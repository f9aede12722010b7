"""NumPy's aliases of Python's types, which the NumPy of today's Ray no longer has."""

from __future__ import annotations

from rnn_migrate.knowledge.python_names import RENAMED
from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.rules.project.trainers.references import references
from rnn_migrate.rules.registry import Stage, fixer

_WORDS = [name.removeprefix("numpy") for name, new in RENAMED.items() if new.isidentifier()]


@fixer(
    "numpy-aliases",
    "Outside the models too, `np.int` and its like become the types that they stood for.",
    Stage.IMPORTS,
    before="import numpy as np\n\nboard = np.zeros(3, dtype=np.int)",
    after="board = np.zeros(3, dtype=int)",
)
def replace_aliases(draft: Draft) -> None:
    for file in draft.python_files(
        *(prefix + word for prefix in ("np", "numpy") for word in _WORDS)
    ):
        for node, name in references(file, "numpy"):
            builtin = RENAMED.get(name, "")
            if builtin.isidentifier() and not file.lookup(builtin, node):
                draft.replace(file, node, builtin)

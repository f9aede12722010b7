"""Custom models for DQN, whose base class makes variables of its own."""

from __future__ import annotations

import ast
import re

from rnn_migrate.analysis.project_view import Definition
from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.rules.registry import Stage, fixer

_REGISTRATION = r"self\.register_variables\(self\.\w+\.variables(\(\))?\)"


@fixer(
    "q-models",
    "A DQN model no longer registers its Keras models' variables: RLlib finds them, and refuses "
    "a list that lacks those of the base class.",
    Stage.CALLS,
    before="from ray.rllib.agents.dqn.distributional_q_tf_model import DistributionalQTFModel\n\n\n"
    "class Q(DistributionalQTFModel):\n    def build(self):\n        self.net = network()\n"
    "        self.register_variables(self.net.variables)\n        self.is_built = True",
    after="        self.net = network()\n        self.is_built = True",
)
def drop_registrations(draft: Draft) -> None:
    for file in draft.python_files("register_variables"):
        for line in file.nodes(ast.Expr):
            cls = file.enclosing(line, ast.ClassDef)
            if cls and re.fullmatch(_REGISTRATION, ast.unparse(line)):
                bases = draft.lineage(Definition(file, cls))
                if any(isinstance(base, str) and ".DistributionalQ" in base for base in bases):
                    draft.remove(file, line)

"""The user's own action distributions, which today's old API stack still takes."""

from __future__ import annotations

import ast

from rnn_migrate.analysis.environment_classes import method
from rnn_migrate.analysis.project_view import Definition
from rnn_migrate.analysis.source_text import PythonFile
from rnn_migrate.knowledge.releases import came_with_tensorflow_2
from rnn_migrate.knowledge.tensorflow_names import KEPT
from rnn_migrate.rules.codes import OLD_API
from rnn_migrate.rules.project.configs.codes import OTHER_TRAINING
from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.rules.project.trainers.references import references
from rnn_migrate.rules.registry import Stage, fixer

_ABSTRACT = (".ActionDistribution", ".TFActionDistribution")
_ALWAYS_SAMPLES = '''
def deterministic_sample(self):
    """RLlib builds this too. The distribution had no other way to act than to sample."""
    return {}.sample()'''


@fixer(
    "action-distributions",
    "A custom action distribution gains `deterministic_sample`, and returns a Tuple action as a "
    "plain tuple.",
    Stage.ENVIRONMENTS,
    before="from ray.rllib.models.action_dist import ActionDistribution\n"
    "from ray.rllib.policy.policy import TupleActions\n\n\nclass Pair(ActionDistribution):\n"
    "    def sample(self):\n        return TupleActions([self.first(), self.second()])",
    after="        return (self.first(), self.second())\n\n    def deterministic_sample(self):",
)
def fix(draft: Draft) -> None:
    for file in draft.python_files("Distribution", "TupleActions"):
        for node in file.nodes(ast.ClassDef):
            cls = Definition(file, node)
            bases = [draft.name(file, base) for base in node.bases]
            if not any(base.startswith("ray.") and base.endswith(_ABSTRACT) for base in bases):
                continue
            if not any(draft.members(cls, "deterministic_sample")):
                draft.insert_after(file, node.body[-1], _ALWAYS_SAMPLES.format(_drawer(draft, cls)))
                message = f"{node.name} has no greedy action: it samples with `explore=False` too"
                draft.report(file, node, OTHER_TRAINING, message)
            if not came_with_tensorflow_2(draft.origin.release):
                _keep_tensorflow_1(draft, file, node)
            constructor = method(cls, "__init__")
            if constructor and len(constructor.args.args) < 3 and not constructor.args.vararg:
                message = "RLlib now builds a distribution from its inputs and the model"
                draft.report(file, constructor, OLD_API, message)
        for call in file.nodes(ast.Call):
            name = draft.name(file, call.func)
            if name.startswith("ray.") and name.endswith(".TupleActions") and len(call.args) == 1:
                (start, end), (first, last) = file.range(call), file.range(call.args[0])
                if isinstance(call.args[0], ast.List) and len(call.args[0].elts) > 1:
                    draft.replace(file, (start, first + 1), "(")
                    draft.replace(file, (last - 1, end), ")")
                else:
                    draft.replace(file, call.func, "tuple")


def _drawer(draft: Draft, cls: Definition) -> str:
    """RLlib draws twice now, and then asks for the log-probability of the first draw."""
    methods = (node for node in ast.walk(cls.node) if isinstance(node, ast.FunctionDef))
    remembers = any(
        isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
        for function in methods
        if function.name != "__init__"
        for node in ast.walk(function)
    )
    return f"{draft.imported(cls.file, 'copy')}.copy(self)" if remembers else "self"


def _keep_tensorflow_1(draft: Draft, file: PythonFile, cls: ast.ClassDef) -> None:
    """Under `compat.v1` each name means just what it did."""
    for module, name in references(file, "tensorflow"):
        if name == "tensorflow" and cls in file.ancestors(module):
            whole: ast.AST = module
            while isinstance(file.parent[whole], ast.Attribute):
                whole = file.parent[whole]
            member = draft.name(file, whole).removeprefix("tensorflow.")
            words = {word.arg for word in getattr(file.parent[whole], "keywords", ())}
            is_same = member.startswith(("reduce_", "shape", "squeeze")) and words <= {"axis"}
            if member not in KEPT and not is_same and not member.startswith("compat."):
                draft.wrap(file, module, "", ".compat.v1")

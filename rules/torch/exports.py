"""The fixer that gives each Keras class the RLModule that was exported from it."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

from rnn_migrate.analysis.inventory import LegacyModel, Outcome, Sources
from rnn_migrate.analysis.models.modelv2 import ModelV2Classes
from rnn_migrate.analysis.request import Request
from rnn_migrate.analysis.suppression import is_ignored
from rnn_migrate.diagnostics import Code, Diagnostic
from rnn_migrate.rules.project.configs.holding import hold_configs
from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.rules.registry import Stage, fixer
from rnn_migrate.rules.torch import codes


@fixer(
    "rlmodule-exports",
    "With `--to rlmodule`, a TensorFlow model gets a proven PyTorch RLModule in a file beside it.",
    Stage.MODELS,
    before="from ray.rllib.models.tf.tf_modelv2 import TFModelV2\n\n\n"
    "class Net(TFModelV2):\n    def forward(self, input_dict, state, seq_lens): ...",
    after="",
    file="model.py",
    runs_on="models",
    to_rlmodule=True,
)
def add_exports(draft: Draft) -> None:
    """Exports are made from a first plan, in which each class that needs one counts as migrated."""
    draft.outcomes += _current_classes(draft)
    for index, outcome in enumerate(draft.outcomes):
        model = outcome.model
        module = draft.request.exported.get((model.path, model.name))
        if module and module.source and outcome.status == "migrated":
            draft.write(module.path, module.source)
            draft.outcomes[index] = replace(outcome, module=module)
            sentences = [f"its RLModule is in {module.path.name}", *module.notes]
            _remark(draft, outcome, codes.EXPORTED, ". ".join(s.rstrip(".") for s in sentences))
    if not draft.request.models_only:
        hold_configs(draft)  # Only now is it known, of both frameworks, which are declined.


def export_path(sources: Sources, model: LegacyModel) -> Path:
    """Of an earlier export if there is one, and never of a file of the user's."""
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", model.name).lower()
    path = model.path.with_name(f"{words}_module.py")
    heading = re.compile(rf'"""{model.name}\w* as an RLModule')
    while sources.is_file(path) and not heading.match(sources.read(path)):
        path = path.with_stem(f"{path.stem}_")
    return path


def missing_scenario(request: Request, model: LegacyModel) -> str | None:
    scenarios = [s for s in request.scenarios if s.matches(model.path, model.name)]
    if len(scenarios) > 1:
        return "an export fits one scenario: `rnn-migrate export` writes one for each"
    if not any(scenario.observation and scenario.action for scenario in scenarios):
        return "an export has fixed sizes, so a scenario must give the two spaces"
    return None


def _current_classes(draft: Draft) -> list[Outcome]:
    """The Keras classes that the model rewrite had no work on, and that have no export yet."""
    classes, outcomes = ModelV2Classes(draft.original, draft.request), []
    known = {(outcome.model.path, outcome.model.name) for outcome in draft.outcomes}
    for cls in classes.all:
        key = cls.file.path, cls.node.name
        if cls.kind != "keras_modelv2" or key in known or key[0] not in draft.request.files:
            continue
        model = classes.describe(cls)
        if model.abstract or draft.exists(export_path(draft.workspace.sources, model)):
            continue
        reason = (draft.request.withheld or {}).get(key) or missing_scenario(draft.request, model)
        if is_ignored(cls.file.text, cls.node.lineno):
            reason = "it is marked to be ignored"
        outcomes.append(Outcome(model, "declined" if reason else "migrated"))
        if reason:
            _remark(draft, outcomes[-1], codes.NOT_EXPORTED, reason)
    return outcomes


def _remark(draft: Draft, outcome: Outcome, code: Code, message: str) -> None:
    model = outcome.model
    draft.diagnostics.append(Diagnostic(model.path, model.line, 1, code, message, model.name))

"""The part of `--to rlmodule` that runs TensorFlow: each Keras class, as a proven RLModule."""

from __future__ import annotations

import ast
import tempfile
from dataclasses import replace
from pathlib import Path

from rnn_migrate.analysis.inventory import NewModule, Sources
from rnn_migrate.analysis.request import Request
from rnn_migrate.emitting import Library
from rnn_migrate.errors import MigrateError
from rnn_migrate.exporting import export_all
from rnn_migrate.parsing import parse_module
from rnn_migrate.proof.prover import Prover
from rnn_migrate.proof.records.subjects import Subject
from rnn_migrate.rewrite.plan import Plan
from rnn_migrate.rules.torch.exports import export_path, missing_scenario
from rnn_migrate.verification import subjects_of_plan

# The starts of an export's notes on what it leaves behind.
_NEEDED_TO_TRAIN = ("custom_loss", "The action distribution")
_NO_VIEWS = "Of the earlier steps, an export reads only the last action and reward"


def with_exports(sources: Sources, request: Request, plan: Plan) -> Request:
    """The request to plan again with: each class is now either exported or withheld."""
    exported, withheld = {}, dict(request.withheld or {})
    with Prover(None) as prover, tempfile.TemporaryDirectory() as folder:
        for index, subject in enumerate(subjects_of_plan(sources, request, plan)):
            key = subject.model.path, subject.model.name
            try:
                if subject.model.kind != "torch_modelv2":
                    path, out = export_path(sources, subject.model), Path(folder, str(index))
                    exported[key] = _export(subject, request, prover, path, out)
            except MigrateError as error:
                withheld[key] = f"it was not exported to PyTorch: {error}"
    return replace(request, exported=exported, withheld=withheld)


def _export(subject: Subject, request: Request, prover: Prover, path: Path, out: Path) -> NewModule:
    if reason := missing_scenario(request, subject.model):
        raise MigrateError(reason)
    (export,) = export_all([subject], prover, "rlmodule", out)
    if not export.delivery or not export.delivery.entry:
        reason = export.delivery.proof.reason if export.delivery else export.failure
        lacks_view = "view_requirements" in subject.model.words and "KeyError" in f"{reason}"
        raise MigrateError(f"{reason}. {_NO_VIEWS}" if lacks_view else reason)
    for note in export.delivery.notes:
        if note.startswith(_NEEDED_TO_TRAIN):
            raise MigrateError(note.partition(". ")[0])
    module, name = export.delivery.entry["model_class"].split(":")
    source = _class_alone((out / f"{module}.py").read_text("utf-8"), name)
    return NewModule(
        path,
        name,
        reads_previous_step='batch["prev_' in source,
        source=source,
        built_for=export.delivery.entry["model"],
        notes=export.delivery.notes,
    )


def _class_alone(source: str, name: str) -> str:
    """Without what loads the weights that were saved beside it."""
    first_import = next(n for n in parse_module(source).body if not isinstance(n, ast.Expr))
    header = "\n".join(source.splitlines()[: first_import.lineno - 1]).rstrip()
    return Library((), source).around(header, name)

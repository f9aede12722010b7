"""What `checkpoint` and `export` share: the two trees, the prover, and the report."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rnn_migrate.cli.options import from_ray_option, scenario_option, scenarios_for
from rnn_migrate.errors import MigrateError
from rnn_migrate.knowledge.releases import RayVersion
from rnn_migrate.project.tree import open_tree
from rnn_migrate.report.findings import display_path

if TYPE_CHECKING:
    from rnn_migrate.delivery.deliver import Delivery
    from rnn_migrate.proof.prover import Prover
    from rnn_migrate.proof.records.results import Proof, Section
    from rnn_migrate.proof.records.subjects import Subject

_TREE = click.Path(exists=True, path_type=Path)
_FOLDER = click.Path(file_okay=False, path_type=Path)


def _creatable(context: click.Context, option: click.Parameter, folder: Path | None) -> Path | None:
    """Found out now, since the report is written after the output."""
    if folder:
        above = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        if not (above.is_dir() and os.access(above, os.W_OK)):
            raise click.BadParameter(f"{above} is not a folder that can be written to.")
    return folder


_PLACES = (
    ("--old", _TREE, None, "The legacy file or tree."),
    ("--new", _TREE, None, "The same, migrated."),
    ("--out", _FOLDER, "DIR", "Write the result here."),
)
_OPTIONS = (
    scenario_option,
    from_ray_option,
    click.option(
        "--report",
        type=_FOLDER,
        callback=_creatable,
        metavar="DIR",
        help="Write the proof's report here.",
    ),
    click.option("--legacy-python", metavar="EXE", help="Run the original in this Python."),
    click.option(
        "--format",
        "output_format",
        type=click.Choice(["text", "json"]),
        default="text",
        help="How to print the result.",
    ),
)


def conversion_options(required: bool) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """`required` is whether the trees and the output must be given."""
    places = [
        click.option(name, type=kind, required=required, metavar=metavar, help=text)
        for name, kind, metavar, text in _PLACES
    ]

    def add(command: Callable[..., None]) -> Callable[..., None]:
        for option in reversed((*places, *_OPTIONS)):
            command = option(command)
        return command

    return add


class Sides:
    """The old and new code. It checks that the extras are there, before any is imported."""

    def __init__(
        self,
        target: str,
        old: Path,
        new: Path,
        scenario_file: Path | None,
        from_ray: RayVersion | None,
        legacy_python: str | None,
    ) -> None:
        from rnn_migrate.proof.runners.worker_pool import require_verify_extra

        # A PyTorch original needs no TensorFlow, and only `subjects` can tell whether it is one.
        require_verify_extra("torch" if target != "tf" and find_spec("torch") else None)
        if target != "tf" and not find_spec("torch"):
            raise MigrateError(
                f"--to {target} needs the `torch` extra. In a clone of rnn-migrate, run: "
                'pip install ".[verify,torch]"'
            )
        self.target, self.old, self.new, self.legacy_python = target, old, new, legacy_python
        tree = open_tree([str(old)])
        self.from_ray = from_ray or tree.settings.from_ray
        self.flags = tree.settings.port_value_function, tree.settings.use_lstm
        self.scenarios = scenarios_for(tree, scenario_file)
        if not self.scenarios:  # they are often written down only during the migration
            self.scenarios = open_tree([str(new)]).settings.scenarios

    def subjects(self, every_modelv2: bool = False) -> list[Subject]:
        from rnn_migrate.proof.records.subjects import find_subjects
        from rnn_migrate.proof.runners.worker_pool import require_verify_extra

        given = self.old, self.new, self.scenarios, self.from_ray, *self.flags
        subjects = find_subjects(*given, every_modelv2=every_modelv2)
        for subject in subjects:
            require_verify_extra(subject.framework)
        if not subjects:
            raise MigrateError(f"{self.old} holds no legacy model. --old is the code as it was.")
        return subjects

    def prover(self) -> Prover:
        from rnn_migrate.cli.verify import show_progress
        from rnn_migrate.proof.prover import Prover

        prover = Prover(legacy_python=self.legacy_python, progress=show_progress)
        if self.target == "tf":
            prover.pool.skip_torch("tf2")
        return prover


def write_report(
    prover: Prover | None,
    proofs: Sequence[Proof],
    seeds: Sequence[int],
    folder: Path | None,
    sections: Sequence[Section] = (),
) -> str | None:
    if folder is None or not (proofs or sections):
        return None
    from rnn_migrate.proof.records.results import Report
    from rnn_migrate.proof.records.settings import Thoroughness
    from rnn_migrate.proof.verify import report_of
    from rnn_migrate.report.files import write_reports

    of_models = report_of(prover, proofs, Thoroughness(seeds)) if prover else Report()
    report = replace(of_models, sections=sections)
    return display_path(write_reports(report, folder).absolute())


def model_json(subject: Subject, delivery: Delivery | None, failure: str = "") -> dict[str, Any]:
    return {
        "path": display_path(subject.model.path),
        "name": subject.model.name,
        "status": "migrated" if subject.new else "declined",
        "verdict": delivery.proof.verdict if delivery else "unproven",
        "reason": delivery.proof.reason if delivery else failure,
    }

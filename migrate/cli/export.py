"""`rnn-migrate export`"""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rnn_migrate.cli.conversion import Sides, conversion_options, model_json, write_report
from rnn_migrate.cli.options import echo
from rnn_migrate.errors import MigrateError, suggestion

if TYPE_CHECKING:
    from rnn_migrate.delivery.deliver import Target
    from rnn_migrate.exporting import Export


@click.command("export")
@click.option(
    "--to",
    "target",
    type=click.Choice(["torch", "rlmodule"]),
    default="torch",
    help="A torch ModelV2 (the default), or an RLModule for the new API stack.",
)
@conversion_options(required=True)
@click.option("--model", "names", multiple=True, metavar="CLASS", help="Export only this class.")
def command(
    target: Target,
    out: Path,
    report: Path | None,
    output_format: str,
    names: tuple[str, ...],
    **options: Any,
) -> None:
    """Write migrated models as PyTorch source, proven against the original legacy code.

    To bring trained weights along, use `rnn-migrate checkpoint --to` instead.

    Exits 0 when every model is written, 1 when one could not be, and 2 on bad input.
    """
    sides = Sides(target=target, **options)

    from rnn_migrate.delivery.deliver import RANDOM_SEEDS
    from rnn_migrate.exporting import export_all

    subjects = sides.subjects()
    known = [subject.model.name for subject in subjects]
    for name in names:
        if name not in known:
            raise MigrateError(f"--old holds no legacy model {name!r}. {suggestion(name, known)}")
    subjects = [subject for subject in subjects if not names or subject.model.name in names]
    with sides.prover() as prover:
        exports = list(export_all(subjects, prover, target, out))
        proofs = [export.delivery.proof for export in exports if export.delivery]
        report_path = write_report(prover, proofs, RANDOM_SEEDS, report)
    models = [_json(export) for export in exports]
    if output_format == "json":
        found = {"schema": 1, "models": models, "diagnostics": [], "report": report_path}
        click.echo(json.dumps(found, indent=2))
    else:
        lines = [line for model in models for line in _describe(model)]
        echo("\n".join(lines + ([f"Report: {report_path}"] if report_path else [])))
    sys.exit(0 if all(model["verdict"] == "equivalent" for model in models) else 1)


def _json(export: Export) -> dict[str, Any]:
    model = model_json(export.subject, export.delivery, export.failure)
    if export.delivery and export.delivery.entry:
        module = export.delivery.entry["model_class"].partition(":")[0]
        model.update(source=str(export.folder / f"{module}.py"), notes=export.delivery.notes)
    return model


def _describe(model: dict[str, Any]) -> Iterator[str]:
    colour = "green" if model["verdict"] == "equivalent" else "red"
    outcome = f"wrote {model['source']}" if "source" in model else "nothing was written"
    yield f"{model['name']}: {click.style(model['verdict'], fg=colour, bold=True)}, {outcome}"
    if "source" not in model:
        yield f"  {model['reason']}"
    yield from (f"  note: {note}" for note in model.get("notes", ()))

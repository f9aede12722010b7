"""`rnn-migrate verify`."""

from __future__ import annotations

import json
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rnn_migrate.cli.options import echo, from_ray_option, scenario_option
from rnn_migrate.proof.records.settings import DEFAULT_SEEDS, DEFAULT_TIMEOUT
from rnn_migrate.report.findings import display_path
from rnn_migrate.report.verdicts import format_verdicts, printable

if TYPE_CHECKING:
    from rnn_migrate.verification import Job

_FILE = click.Path(exists=True, path_type=Path)


def show_progress(message: str) -> None:
    """On a terminal, one line that each message replaces. Elsewhere, nothing."""
    if sys.stderr.isatty():
        width = shutil.get_terminal_size().columns - 1
        click.echo(f"\r{printable(message)[:width]:<{width}}\r", nl=False, err=True)


@click.command("verify", short_help="Compare legacy models with their ports.")
@click.argument("paths", metavar="OLD NEW", nargs=-1, type=_FILE)
@click.option("--against", metavar="REV", help="Take OLD from this git revision of NEW.")
@click.option(
    "--record",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Run only OLD, and save what it computes. FILE can later stand for OLD.",
)
@scenario_option
@from_ray_option
@click.option("--port-value-function", is_flag=True, help="The code was migrated with this flag.")
@click.option("--use-lstm", is_flag=True, help="The feed-forward models ran under use_lstm.")
@click.option("--legacy-python", metavar="EXE", help="Run OLD in this real old environment.")
@click.option(
    "--rollout",
    "rollouts",
    type=_FILE,
    multiple=True,
    help="Also compare on these episodes: .npz, or RLlib's JSON sample batches.",
)
@click.option("--checkpoint", type=_FILE, help="Also compare with these trained weights.")
@click.option(
    "--seeds",
    type=click.IntRange(1),
    default=DEFAULT_SEEDS,
    help=f"How many sets of random weights and inputs to try. Default: {DEFAULT_SEEDS}.",
)
@click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    default=DEFAULT_TIMEOUT,
    metavar="SECONDS",
    help=f"The limit for one side of one setup. Default: {DEFAULT_TIMEOUT:g}.",
)
@click.option(
    "--report",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write report.html, report.json, report.md and junit.xml here.",
)
@click.option("--format", "output_format", type=click.Choice(["text", "json"]), default="text")
def command(
    paths: tuple[Path, ...],
    against: str | None,
    record: Path | None,
    report: Path | None,
    output_format: str,
    **options: Any,
) -> None:
    """Run the legacy models in OLD and their ports in NEW, and compare them.

    Each is a file or a folder; OLD may also be a recording. This runs the code in both.
    """
    from rnn_migrate.verification import Job, compare

    if len(paths) != (1 if against or record else 2):
        raise click.UsageError("give OLD and NEW, or one path with --against or --record.")
    if record and (report or output_format != "text"):
        raise click.UsageError("--record compares nothing, so it takes no --report or --format.")
    job = Job(paths[0], None if record else paths[-1], against, **options)
    if record:
        sys.exit(_record(job, record))
    result = compare(job, show_progress)
    if output_format == "json":
        from rnn_migrate.report.proof_data import report_data

        click.echo(json.dumps(report_data(result), indent=2))
    else:
        echo(format_verdicts(result))
    if report:
        from rnn_migrate.report.files import write_reports

        page = write_reports(result, report).absolute()
        echo(f"Report: {display_path(page)}", err=output_format == "json")
    sys.exit(2 if result.unreadable else 0 if result.equivalent else 1)


def _record(job: Job, file: Path) -> int:
    from rnn_migrate.verification import record

    recordings = record(job, file, show_progress)
    for one in recordings:
        outcome = one.problem or f"recorded on {one.runtime}"
        echo(printable(f"{one.path}: {one.name}: {outcome}"))
    echo(printable(f"Wrote {file}. Replay it with: rnn-migrate verify {file} NEW"))
    return int(any(one.problem for one in recordings))

"""`rnn-migrate checkpoint FILE`"""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rnn_migrate.cli.conversion import Sides, conversion_options, model_json, write_report
from rnn_migrate.cli.options import echo
from rnn_migrate.cli.training import (
    check_training_option,
    training_json,
    training_lines,
    training_sections,
)

if TYPE_CHECKING:
    from rnn_migrate.checkpoint.convert import PolicyResult
    from rnn_migrate.delivery.deliver import Target
    from rnn_migrate.training.settings import Training

MOST_NAMES_SHOWN = 6


@click.command("checkpoint")
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "--to",
    "target",
    type=click.Choice(["tf", "torch", "rlmodule"]),
    default="tf",
    help="Weights for the migrated class (the default), or a PyTorch model with its weights.",
)
@conversion_options
@click.option(
    "--params",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The trial's params.json. Default: the one beside the checkpoint or above its folder.",
)
@click.option("--policy", "policies", multiple=True, metavar="ID", help="Convert only this policy.")
@click.option("--native", is_flag=True, help="Also write what `Policy.from_checkpoint` opens.")
@check_training_option
def command(
    file: Path,
    target: Target,
    out: Path,
    report: Path | None,
    output_format: str,
    params: Path | None,
    policies: tuple[str, ...],
    native: bool,
    check_training: bool,
    **options: Any,
) -> None:
    """Convert a checkpoint from Ray 0.6 to 0.8.7 for the migrated model, and prove the result.

    FILE is Ray's checkpoint-N, a tf.train.Saver checkpoint, or the folder of either. Nothing in
    it is run. The model's own code is, on both sides.

    Exits 0 when the output is written, 1 when it or a check of its training could not be proven,
    and 2 on bad input.
    """
    if native and target == "rlmodule":
        raise click.UsageError("--to rlmodule already writes RLlib's own format: drop --native.")
    if check_training and not options["legacy_python"]:
        raise click.UsageError("--check-training runs old RLlib's real loss: add --legacy-python.")
    sides = Sides(target=target, **options)

    from rnn_migrate.checkpoint.choose import keep_only
    from rnn_migrate.checkpoint.convert import Destination, convert
    from rnn_migrate.checkpoint.readers.old_pickle import read_checkpoint

    saved = read_checkpoint(file, params)
    skipped = dict.fromkeys(map(ascii, saved.weightless), "as it saved no weights")
    skipped |= dict.fromkeys(keep_only(saved, policies), "as --policy does not name it")
    subjects = sides.subjects()
    with sides.prover() as prover:
        destination = Destination(out, target, native, check_training)
        results = convert(saved, subjects, prover, destination, sides.from_ray)
        findings = [result.learning for result in results if result.learning]
        proofs = [result.delivery.proof for result in results]
        report_path = write_report(prover, proofs, (), report, training_sections(findings))
    training = results[0].training
    written = all(result.delivery.proof.verdict == "equivalent" for result in results)
    if output_format == "json":
        models = [
            {**model_json(r.parcel.subject, r.delivery), "policy": r.policy_id, **r.account()}
            for r in results
        ]
        found = {"schema": 1, "models": models, "diagnostics": [], "skipped_policies": skipped}
        found["training"] = training and training_json(training, findings)
        click.echo(json.dumps({**found, "written": written, "report": report_path}, indent=2))
    else:
        lines = [f"Trial config: {saved.params_file}"] if saved.params_file else []
        lines += [line for result in results for line in _describe(result)]
        lines += [f"{name}: skipped, {why}" for name, why in skipped.items()]
        lines += training_lines(training, findings) if training else []
        lines += [f"Report: {report_path}"] if report_path else []
        echo("\n".join([*lines, "", _next_step(out, target, training, bool(report))]))
    sys.exit(0 if written and all(one.verdict == "equivalent" for one in findings) else 1)


def _describe(result: PolicyResult) -> Iterator[str]:
    proof = result.delivery.proof
    colour = "green" if proof.verdict == "equivalent" else "red"
    verdict = click.style(proof.verdict, fg=colour, bold=True)
    yield f"{result.policy_id} ({proof.name}): {verdict} with its trained weights"
    if proof.verdict != "equivalent":
        yield f"  {proof.reason}"
        return
    numbers = sum(item.size for item in result.mapped)
    yield f"  mapped: {numbers:,} numbers in {len(result.mapped)} variables"
    for reason in dict.fromkeys(item.reason for item in result.unused):
        names = [item.name for item in result.unused if item.reason == reason]
        yield f"  unused, {reason}: {_some(names)}"
    if result.fresh:
        yield f"  initialised afresh, as the checkpoint does not hold them: {_some(result.fresh)}"
    if result.parcel.filter_file:
        yield "  carried over: the MeanStdFilter's statistics"
    yield from (f"  note: {note}" for note in result.delivery.notes)


def _some(names: Sequence[str]) -> str:
    shown = ", ".join(
        name if name.isprintable() else ascii(name) for name in names[:MOST_NAMES_SHOWN]
    )
    more = len(names) - MOST_NAMES_SHOWN
    return f"{shown}, and {more} more in account.json" if more > 0 else shown


def _next_step(out: Path, target: Target, training: Training | None, has_report: bool) -> str:
    if not training:
        return "Nothing was written." + ("" if has_report else " Add --report DIR for the details.")
    keras = ", with TF_USE_LEGACY_KERAS=1 set" if target == "tf" else ""
    config = f"{training.runs_on}Config().environment(MyEnv)"
    return (
        f"Wrote {out}. To go on{keras}:\n"
        f"  algorithm = rnn_migrate.Converted({str(out)!r}).build({config})"
    )

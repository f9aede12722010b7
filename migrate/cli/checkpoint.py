"""`rnn-migrate checkpoint FILE`"""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rnn_migrate.cli.conversion import Sides, conversion_options, model_json, write_report
from rnn_migrate.cli.options import echo, scenarios_for
from rnn_migrate.cli.training import (
    check_training_option,
    training_json,
    training_lines,
    training_sections,
)
from rnn_migrate.errors import MigrateError
from rnn_migrate.knowledge.releases import has_only_modelv2
from rnn_migrate.project.tree import open_tree
from rnn_migrate.report.findings import display_path

if TYPE_CHECKING:
    from rnn_migrate.checkpoint.result import PolicyResult
    from rnn_migrate.checkpoint.saved import SavedCheckpoint
    from rnn_migrate.delivery.deliver import Target
    from rnn_migrate.knowledge.releases import RayVersion
    from rnn_migrate.scenario.record import Scenario
    from rnn_migrate.training.settings import Training

MOST_NAMES_SHOWN = 6
_FRAMEWORKS = {"tf": "tf_keras", "torch": "torch", "rlmodule": "torch"}
_CARRIED = {
    "filter": "the MeanStdFilter's statistics",
    "adam": "Adam's moments",
    "kl_coeff": "kl_coeff",
    "timesteps": "the count of steps",
}


@click.command("checkpoint")
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "--to",
    "target",
    type=click.Choice(["tf", "torch", "rlmodule"]),
    default="tf",
    help="A Keras ModelV2 (the default), a PyTorch ModelV2, or an RLModule.",
)
@click.option("--inspect", is_flag=True, help="Only say what it holds and what converting needs.")
@conversion_options(required=False)
@click.option(
    "--params",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The trial's params.json or params.pkl. Default: the one in or above its folder.",
)
@click.option("--policy", "policies", multiple=True, metavar="ID", help="Convert only this policy.")
@click.option("--native", is_flag=True, help="Also write what `Policy.from_checkpoint` opens.")
@check_training_option
def command(
    file: Path, inspect: bool, output_format: str, params: Path | None, **options: Any
) -> None:
    """Convert a checkpoint from Ray 0.6 to 2.x for today's Ray, and prove the result.

    FILE is Ray's checkpoint-N or checkpoint folder, a trial's folder with one of them, or a
    tf.train.Saver checkpoint. Nothing in it is run. A custom model needs --old and --new, and its
    code is run on both sides. RLlib's own networks need neither.

    Exits 0 when the output is written, 1 when it or a check of its training could not be proven,
    and 2 on bad input.
    """
    asked = _Asked(**options)
    asked.check(inspect)

    from rnn_migrate.checkpoint.choose import keep_only
    from rnn_migrate.checkpoint.readers.read import read_checkpoint

    saved = read_checkpoint(file, params)
    skipped = dict.fromkeys(map(ascii, saved.weightless), "as it saved no weights")
    skipped |= dict.fromkeys(keep_only(saved, asked.policies), "as --policy does not name it")
    if inspect:
        from rnn_migrate.checkpoint.inspection import inspect as look_into
        from rnn_migrate.cli.inspection import format_inspection

        found = look_into(saved, *asked.scenarios())
        echo(json.dumps(found, indent=2) if output_format == "json" else format_inspection(found))
        return
    results, report_path = _convert(saved, asked)
    findings = [result.learning for result in results if result.learning]
    training = results[0].training
    if output_format == "json":
        found = {"schema": 1, "models": list(map(_as_json, results)), "diagnostics": []}
        found |= {"skipped_policies": skipped, "written": bool(training), "report": report_path}
        found["training"] = training and training_json(training, findings)
        click.echo(json.dumps(found, indent=2))
    else:
        lines = [f"Trial config: {saved.params_file}"] if saved.params_file else []
        lines += [line for result in results for line in _describe(result)]
        lines += [f"{name}: skipped, {why}" for name, why in skipped.items()]
        lines += training_lines(training, findings) if training else []
        lines += [f"Report: {report_path}"] if report_path else []
        echo("\n".join([*lines, "", _next_step(asked, training)]))
    sys.exit(0 if training and all(one.verdict == "equivalent" for one in findings) else 1)


@dataclass(frozen=True)
class _Asked:
    target: Target
    old: Path | None
    new: Path | None
    out: Path | None
    scenario_file: Path | None
    from_ray: RayVersion | None
    report: Path | None
    legacy_python: str | None
    policies: tuple[str, ...]
    native: bool
    check_training: bool

    def check(self, inspects: bool) -> None:
        if not inspects and not self.out:
            raise click.UsageError("Missing option '--out'. To write nothing, use --inspect.")
        if bool(self.old) != bool(self.new):
            raise click.UsageError("--old and --new go together.")
        if self.native and self.target == "rlmodule":
            raise click.UsageError(
                "--to rlmodule already writes RLlib's own format: drop --native."
            )
        if self.check_training and not self.legacy_python:
            raise click.UsageError(
                "--check-training runs old RLlib's real loss: add --legacy-python."
            )
        wanted = ["numpy"] if inspects else ["numpy", "gymnasium", "ray", _FRAMEWORKS[self.target]]
        if missing := [name for name in wanted if not find_spec(name)]:
            extra = "verify" if inspects or self.target == "tf" else "rlmodule"
            raise MigrateError(
                f"this needs the `{extra}` extra (missing: {', '.join(missing)}). In a clone of "
                f'rnn-migrate, run: pip install ".[{extra}]"'
            )

    def scenarios(self) -> tuple[Sequence[Scenario], RayVersion | None]:
        """And the Ray version, from the options or else from the project's settings."""
        tree = open_tree([self.old or "."])
        return scenarios_for(tree, self.scenario_file), self.from_ray or tree.settings.from_ray


def _convert(saved: SavedCheckpoint, asked: _Asked) -> tuple[list[PolicyResult], str | None]:
    """Also returns the report's path."""
    from rnn_migrate.checkpoint.convert import Destination, convert
    from rnn_migrate.checkpoint.stock.deliver import StockWorkers
    from rnn_migrate.proof.records.results import Section

    assert asked.out
    out = Destination(asked.out, asked.target, asked.native, asked.check_training)
    (scenarios, from_ray), subjects, prover = asked.scenarios(), [], None
    with ExitStack() as stack:
        workers = stack.enter_context(StockWorkers(asked.legacy_python))
        if asked.old and asked.new:
            is_later = any(map(has_only_modelv2, saved.releases))
            sides = Sides(
                asked.target,
                asked.old,
                asked.new,
                asked.scenario_file,
                from_ray,
                asked.legacy_python,
            )
            scenarios, subjects = sides.scenarios, sides.subjects(every_modelv2=is_later)
            prover = stack.enter_context(sides.prover())
        results = convert(saved, subjects, prover, out, from_ray, scenarios, workers)
        sections = training_sections([result.learning for result in results if result.learning])
        if compared := [
            replace(found, details=[*found.details, *result.delivery.proof.warnings])
            for result in results
            if (found := result.comparison)
        ]:
            sections.insert(0, Section("networks", "RLlib's own networks", compared))
        proofs = [result.delivery.proof for result in results if result.parcel]
        return results, write_report(prover, proofs, (), asked.report, sections)


def _as_json(result: PolicyResult) -> dict[str, Any]:
    proof = result.delivery.proof
    if result.parcel:
        about = model_json(result.parcel.subject, result.delivery)
    else:
        about = {
            "path": display_path(proof.path.absolute()),
            "name": proof.name,
            "status": "migrated",
        }
        about |= {"verdict": proof.verdict, "reason": proof.reason}
    basis = list(result.comparison.details) if result.comparison else []
    return {**about, "policy": result.policy_id, "rests_on": basis, **result.account()}


def _describe(result: PolicyResult) -> Iterator[str]:
    proof = result.delivery.proof
    colour = "green" if proof.verdict == "equivalent" else "red"
    verdict = click.style(proof.verdict, fg=colour, bold=True)
    yield f"{result.policy_id} ({proof.name}): {verdict} with its trained weights"
    if proof.verdict != "equivalent":
        yield f"  {proof.reason}"
        return
    yield from (f"  {line}" for line in (result.comparison.details if result.comparison else ()))
    numbers = sum(item.size for item in result.mapped)
    yield f"  mapped: {numbers:,} numbers in {len(result.mapped)} variables"
    for reason in dict.fromkeys(item.reason for item in result.unused):
        names = [item.name for item in result.unused if item.reason == reason]
        yield f"  unused, {reason}: {_some(names)}"
    if result.fresh:
        yield f"  initialised afresh, as the checkpoint does not hold them: {_some(result.fresh)}"
    held = {**result.delivery.entry, **result.delivery.entry["progress"]}
    if carried := [text for key, text in _CARRIED.items() if held.get(key) is not None]:
        yield f"  carried over: {', '.join(carried)}"
    yield from (f"  note: {note}" for note in result.delivery.notes)


def _some(names: Sequence[str]) -> str:
    shown = ", ".join(
        name if name.isprintable() else ascii(name) for name in names[:MOST_NAMES_SHOWN]
    )
    more = len(names) - MOST_NAMES_SHOWN
    return f"{shown}, and {more} more in account.json" if more > 0 else shown


def _next_step(asked: _Asked, training: Training | None) -> str:
    out, target, has_report = asked.out, asked.target, bool(asked.report)
    if not training:
        return "Nothing was written." + ("" if has_report else " Add --report DIR for the details.")
    keras = ", with TF_USE_LEGACY_KERAS=1 set" if target == "tf" else ""
    config = f"{training.runs_on}Config().environment(MyEnv)"
    return (
        f"Wrote {out}. To go on{keras}:\n"
        f"  algorithm = rnn_migrate.Converted({str(out)!r}).build({config})"
    )

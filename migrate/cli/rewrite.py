"""`rnn-migrate PATH...`"""

from __future__ import annotations

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rnn_migrate import __version__
from rnn_migrate.analysis.request import Request
from rnn_migrate.cli import COMMANDS
from rnn_migrate.cli.options import echo, from_ray_option, scenario_option, scenarios_for
from rnn_migrate.errors import MigrateError, closest
from rnn_migrate.knowledge.releases import RayVersion, format_version
from rnn_migrate.knowledge.targets import NEWEST_TARGET, TARGETS
from rnn_migrate.migration import Migration, plan_migration
from rnn_migrate.project.limits import MAX_NOTEBOOK_BYTES
from rnn_migrate.project.tree import NAMELESS_INPUT, open_tree
from rnn_migrate.report.findings import display_path, findings
from rnn_migrate.report.summary import Mode, format_findings, format_summary, next_steps

if TYPE_CHECKING:
    from rnn_migrate.migration import Prove

_FOLDER = click.Path(file_okay=False, path_type=Path)
_OTHER_COMMANDS = """\b
Other commands, each with its own --help:
  verify      Compare an old and a new file or tree.
  checkpoint  Convert a trained checkpoint.
  export      Write a model as PyTorch source.
  explain     List the rules and diagnostics, or show one.
"""


class _DefaultCommand(click.Command):
    """Goes by the program's own name in usage lines, since nobody types "rewrite"."""

    def make_context(
        self, info_name: str | None, args: list[str], parent: Any = None, **extra: Any
    ) -> click.Context:
        names = parent.help_option_names
        return super().make_context(parent.info_name, args, help_option_names=names, **extra)


@click.command("rewrite", cls=_DefaultCommand, epilog=_OTHER_COMMANDS)
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option("--check", is_flag=True, help="Write nothing; exit 1 if a file would change.")
@click.option("--diff", is_flag=True, help="Write nothing; print a patch for `git apply`.")
@click.option("--out", type=_FOLDER, metavar="DIR", help="Write a migrated copy of the tree here.")
@click.option("--verify", is_flag=True, help="Prove first, and write only what was proven.")
@click.option("--report", type=_FOLDER, metavar="DIR", help="With --verify: write the report here.")
@click.option(
    "--legacy-python", metavar="EXE", help="With --verify: run the originals in this Python."
)
@scenario_option
@from_ray_option
@click.option(
    "--to-ray",
    type=click.Choice(list(TARGETS)),
    help="The Ray version to write configs and pins for. Default: the newest.",
)
@click.option(
    "--to", type=click.Choice(["rlmodule"]), help="Go on to today's API stack, and PyTorch."
)
@click.option(
    "--models-only", is_flag=True, help="Leave trainers, environments and set-up files alone."
)
@click.option("--strict", is_flag=True, help="Exit 1 when anything is left to do by hand.")
@click.option(
    "--all-options", is_flag=True, help="Keep the branches of options that the project never sets."
)
@click.option("--use-lstm", is_flag=True, help="Every feed-forward model ran under use_lstm.")
@click.option(
    "--port-value-function",
    is_flag=True,
    help="Port a value_function override even where old Ray never called it.",
)
@click.option("--exclude", multiple=True, metavar="PATTERN", help="Skip files, as .gitignore does.")
@click.option("--force-exclude", is_flag=True, help="Apply excludes to files named outright too.")
@click.option(
    "--stdin-filename", metavar="FILE", help="With PATH '-': the file that stdin stands for."
)
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", "json", "sarif"]),
    default="text",
    help="How to print the result.",
)
@click.version_option(__version__, message="rnn-migrate %(version)s")
def command(
    paths: tuple[str, ...],
    check: bool,
    diff: bool,
    out: Path | None,
    verify: bool,
    report: Path | None,
    legacy_python: str | None,
    scenario_file: Path | None,
    from_ray: RayVersion | None,
    to_ray: str | None,
    to: str | None,
    models_only: bool,
    strict: bool,
    all_options: bool,
    use_lstm: bool,
    port_value_function: bool,
    exclude: tuple[str, ...],
    force_exclude: bool,
    stdin_filename: str | None,
    output_format: str,
) -> None:
    """Move the old RLlib project in PATH to today's Ray, in place.

    PATH is a folder, a Python file, a notebook, a config, or '-' for standard input.

    Exits 0 when nothing is left to do, 1 when something is (a declined class, or work found by
    --check or --diff), and 2 when something could not be read, parsed or written.
    """
    previewed, piped = check or diff, "-" in paths
    for clash, message in [
        (out and previewed, "--out writes a copy, so it cannot go with --check or --diff."),
        ((report or legacy_python) and not verify, "--report and --legacy-python need --verify."),
        (stdin_filename and not piped, "--stdin-filename needs '-' as PATH."),
        (piped and (len(paths) > 1 or out or verify), "'-' goes alone, without --out or --verify."),
        (to and to_ray == "2.9", "--to rlmodule needs today's API stack, which Ray 2.9 lacks."),
        (diff and output_format == "sarif", "SARIF cannot hold a patch: use --check."),
    ]:
        if clash:
            raise click.UsageError(message)
    _check_for_mistyped_command(paths[0])
    if out:
        from rnn_migrate.project.copying import check_destination

        check_destination(out)

    contents = {}
    if piped:
        paths = (stdin_filename or NAMELESS_INPUT,)
        contents[Path(paths[0])] = sys.stdin.buffer.read(MAX_NOTEBOOK_BYTES + 1)
    tree = open_tree(paths, exclude=exclude, force_exclude=force_exclude, contents=contents)
    request = Request(
        tree.requested,
        scenarios_for(tree, scenario_file),
        from_ray or tree.settings.from_ray,
        port_value_function=port_value_function or tree.settings.port_value_function,
        use_lstm=use_lstm or tree.settings.use_lstm,
        other_files=tree.requested_others,
        # One file on a pipe cannot take its project along.
        models_only=models_only or piped or tree.settings.models_only,
        to_ray=TARGETS[to_ray] if to_ray else tree.settings.to_ray or NEWEST_TARGET,
        to_rlmodule=bool(to),
        all_options=all_options or tree.settings.all_options,
    )
    migration = plan_migration(tree, request, _prover(legacy_python) if verify else None)
    report_path = _write_report(migration, report) if report else None

    mode: Mode = "previewed" if previewed else "copied" if out or piped else "written"
    if out:
        from rnn_migrate.project.copying import write_copy

        write_copy(tree, {path: edit.new for path, edit in migration.edits.items()}, out)
    elif piped and not previewed:
        _write_to_stdout(migration, *contents.values())
    elif not previewed:
        migration.write()

    found = findings(migration, verify)
    if report_path:
        found["report"] = report_path
    if diff and output_format == "json":
        found["diff"] = _patch(migration).decode("utf-8", "surrogateescape")
    elif diff:
        click.echo(_patch(migration), nl=False)
    stdout_is_taken = (piped and not previewed) or (diff and output_format == "text")
    if output_format == "text":
        echo(_text(migration, found, mode, verify, out), err=stdout_is_taken)
    else:
        click.echo(_data(found, output_format, previewed), err=stdout_is_taken)
    sys.exit(_exit_code(found, previewed, strict or tree.settings.strict))


def _check_for_mistyped_command(word: str) -> None:
    if word.isalpha() and not Path(word).exists() and (meant := closest(word, COMMANDS)):
        raise MigrateError(f"{word} is neither a path nor a command. Did you mean {meant!r}?")


def _prover(legacy_python: str | None) -> Prove:
    from functools import partial

    from rnn_migrate.cli.verify import show_progress
    from rnn_migrate.verification import verify_plan

    return partial(verify_plan, legacy_python=legacy_python, progress=show_progress)


def _write_report(migration: Migration, folder: Path) -> str | None:
    if migration.report is None:
        echo("No report was written: no model could be migrated, so none was compared.", err=True)
        return None
    from rnn_migrate.report.files import write_reports

    return display_path(write_reports(migration.report, folder).absolute())


def _write_to_stdout(migration: Migration, original: bytes) -> None:
    """Editors replace their buffer with the output, so unchanged text is printed too."""
    path, edits = migration.tree.arguments[0], migration.edits
    if others := sorted(display_path(other) for other in edits if other != path):
        click.echo(original, nl=False)
        raise MigrateError(
            f"{', '.join(others)} must change along with standard input. "
            "Run on the files, or use --diff."
        )
    click.echo(edits[path].new if edits else original, nl=False)


def _patch(migration: Migration) -> bytes:
    """Names start at the working directory, or at the project's root for files outside it."""
    from rnn_migrate.report.patch import unified_diff

    edits = {path.resolve(): edit for path, edit in migration.edits.items()}
    for top in (Path.cwd(), migration.tree.root, Path(Path.cwd().anchor)):
        if all(path.is_relative_to(top) for path in edits):
            break
    if top != Path.cwd():
        echo(f"Apply this patch in {top}.", err=True)
    return b"".join(
        unified_diff(path.relative_to(top).as_posix(), edit.old, edit.new)
        for path, edit in sorted(edits.items())
    )


def _text(
    migration: Migration, found: Mapping[str, Any], mode: Mode, verified: bool, out: Path | None
) -> str:
    sections = ["\n".join(format_findings(found, mode))]
    if migration.report:
        from rnn_migrate.report.verdicts import format_verdicts

        sections.append(format_verdicts(migration.report).rstrip())
    closing = [format_summary(found, mode)]
    if out:
        closing.append(f"Copy: {out}")
    if "report" in found:
        closing.append(f"Report: {found['report']}")
    sets_keras = any(b"TF_USE_LEGACY_KERAS" in edit.new for edit in migration.edits.values())
    needs_no_keras = all(
        outcome.module for outcome in migration.outcomes if outcome.status == "migrated"
    )
    closing += [f"  - {step}" for step in next_steps(found, mode, sets_keras or needs_no_keras)]
    if not verified and found["files_changed"]:
        closing.append(f"Nothing was proven. {_how_to_prove(migration, mode, out)}")
    return "\n\n".join(filter(None, [*sections, "\n".join(closing)]))


def _how_to_prove(migration: Migration, mode: Mode, out: Path | None) -> str:
    if mode == "previewed":
        return "Add --verify to prove it first."
    import shlex

    tree, given = migration.tree, click.get_current_context().params
    named = display_path(tree.arguments[0] if len(tree.arguments) == 1 else tree.base)
    if out:
        sides = [named, str(out)]
    elif mode == "written" and any(
        (at / ".git").exists() for at in (tree.base, *tree.base.parents)
    ):
        sides = ["--against", "HEAD", named]
    else:
        sides = ["OLD_COPY", named]
    if given["scenario_file"]:
        sides += ["--scenario", str(given["scenario_file"])]
    if given["from_ray"]:
        sides += ["--from-ray", format_version(given["from_ray"])]
    sides += [f"--{n.replace('_', '-')}" for n in ("use_lstm", "port_value_function") if given[n]]
    return f"To prove it: rnn-migrate verify {shlex.join(sides)}"


def _data(found: Mapping[str, Any], output_format: str, previewed: bool) -> str:
    import json

    from rnn_migrate.report.sarif import sarif_log

    return json.dumps(found if output_format == "json" else sarif_log(found, previewed), indent=2)


def _exit_code(found: Mapping[str, Any], previewed: bool, strict: bool) -> int:
    severities = {diagnostic["severity"] for diagnostic in found["diagnostics"]}
    if "error" in severities:
        return 2
    declined = "decline" in severities or any(m["status"] == "declined" for m in found["models"])
    is_left = strict and any(diagnostic["by_hand"] for diagnostic in found["diagnostics"])
    return int(declined or is_left or (previewed and bool(found["files_changed"])))

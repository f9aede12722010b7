"""The Python API: the `verify` command as two functions, for a project's own tests."""

from __future__ import annotations

from os import PathLike
from pathlib import Path

from rnn_migrate.errors import MigrateError
from rnn_migrate.proof.records.results import Report
from rnn_migrate.proof.records.settings import DEFAULT_SEEDS, DEFAULT_TIMEOUT
from rnn_migrate.verification import Job, compare

StrPath = str | PathLike[str]


def verify(
    old: StrPath,
    new: StrPath,
    *,
    scenario: StrPath | None = None,
    legacy_python: StrPath | None = None,
    report: StrPath | None = None,
    seeds: int = DEFAULT_SEEDS,
    timeout: float = DEFAULT_TIMEOUT,
) -> Report:
    """Compare each legacy model in `old` (a file, folder or recording) with its port in `new`.

    This runs the code in both. Raises MigrateError for bad input, or if `old` holds no model.
    """
    if seeds < 1:
        raise MigrateError("seeds must be at least 1.")
    job = Job(
        Path(old),
        Path(new),
        scenario_file=None if scenario is None else Path(scenario),
        legacy_python=None if legacy_python is None else str(legacy_python),
        seeds=seeds,
        timeout=timeout,
    )
    result = compare(job)
    if report is not None:
        from rnn_migrate.report.files import write_reports

        write_reports(result, Path(report))
    return result


def assert_equivalent(old: StrPath, new: StrPath, **options: object) -> Report:
    """As `verify`, but raises AssertionError with the findings unless all is equivalent."""
    import click

    from rnn_migrate.report.verdicts import format_verdicts

    __tracebackhide__ = True
    result = verify(old, new, **options)  # type: ignore[arg-type]
    if not result.equivalent:
        raise AssertionError(click.unstyle(format_verdicts(result)))
    return result

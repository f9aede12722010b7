"""What a proof found, as plain data for the reports."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from rnn_migrate.proof.records.quantities import Quantity
from rnn_migrate.proof.records.settings import LARGE
from rnn_migrate.weights.variables import SourceLine, Variable

if TYPE_CHECKING:
    from rnn_migrate.diagnostics import Diagnostic
    from rnn_migrate.proof.records.setup import Setup
    from rnn_migrate.weights.mapping import Link

Verdict = Literal["equivalent", "different", "unproven"]
# inconclusive: the original's own rounding error is as large as the difference.
Status = Literal["passed", "failed", "inconclusive"]


@dataclass(frozen=True)
class Check:
    framework: str
    trial: str  # This and `output` are for showing; the last three fields are for deciding.
    output: str
    status: Status
    error: float | None = None  # None where there are no numbers to subtract
    tolerance: float | None = None
    detail: str = ""
    quantity: Quantity = field(default_factory=Quantity)
    variable: Variable | None = None  # the original's, if the check is about one
    case: str = ""  # the kind of batch, if it ran on one

    @property
    def is_magnified(self) -> bool:
        """Errors with magnified weights do not compare with the others."""
        return self.case in LARGE


@dataclass(frozen=True)
class ErrorMap:
    """The largest error of logits and values, by sequence and step."""

    framework: str
    trial: str
    lengths: Sequence[int]
    errors: Sequence[Sequence[float]]


@dataclass
class Divergence:
    framework: str
    trial: str
    output: str
    sequence: int | None = None
    step: int | None = None
    layer: str | None = None
    old_line: SourceLine | None = None
    new_line: SourceLine | None = None
    cause: str | None = None


@dataclass
class Run:
    """The comparison under one setup."""

    label: str
    setup: Setup
    verdict: Verdict = "unproven"
    reason: str = ""
    new_class: str = ""
    checks: list[Check] = field(default_factory=list)
    links: Sequence[Link] = ()
    unused_variables: Sequence[str] = ()  # legacy variables that nothing reads
    state_order: Sequence[int] | None = None  # the port's index for each legacy state tensor
    heat_map: ErrorMap | None = None
    timeline: ErrorMap | None = None
    divergence: Divergence | None = None

    @property
    def evidence(self) -> list[Check]:
        """The checks that passed at full strictness."""
        return [c for c in self.checks if c.status == "passed" and not c.is_magnified]

    @property
    def batches(self) -> list[str]:
        return list(dict.fromkeys(check.case for check in self.checks if check.case))


@dataclass(frozen=True)
class Excerpt:
    path: str
    text: str  # of the whole file
    lines: range


@dataclass
class Proof:
    path: Path
    name: str
    verdict: Verdict = "unproven"
    reason: str = ""
    has_port: bool = True
    runs: list[Run] = field(default_factory=list)
    assumed: list[str] = field(default_factory=list)
    not_checked: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    unrun_lines: Sequence[SourceLine] = ()
    diff: str = ""
    classes: Sequence[tuple[Excerpt, Excerpt]] = ()  # old beside new
    hashes: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # "old" and "new"

    @property
    def is_keras(self) -> bool:
        """Whether the port ran on TensorFlow."""
        return any(check.framework in ("tf", "tf2") for run in self.runs for check in run.checks)

    @property
    def largest_error(self) -> float | None:
        """Of the logits, values and states that passed."""
        checks = [check for run in self.runs for check in run.evidence if check.quantity.is_output]
        return max((check.error for check in checks if check.error is not None), default=None)


@dataclass(frozen=True)
class Finding:
    """A verdict on one thing, in words. Every format of the report can show it."""

    name: str
    path: Path
    verdict: Verdict
    summary: str
    details: Sequence[str] = ()
    table: Sequence[Sequence[str]] = ()  # its first row is the head; for the page and the JSON


@dataclass(frozen=True)
class Section:
    """What was compared besides the models, such as environments or training."""

    key: str  # for programs that read the JSON
    title: str
    findings: Sequence[Finding]
    # What cannot be run here, such as a simulator, is shown and does not fail the run.
    is_optional: bool = False


@dataclass(frozen=True)
class Report:
    proofs: Sequence[Proof] = ()
    runtime: str = ""  # where the originals ran
    versions: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # "original", "port"
    seeds: Sequence[int] = ()
    command: str = field(default_factory=lambda: _command_line())
    unreadable: Sequence[Diagnostic] = ()  # old files that may hold more models
    sections: Sequence[Section] = ()

    @property
    def verdicts(self) -> list[Verdict]:
        further = [found.verdict for section in self.sections for found in section.findings]
        return [proof.verdict for proof in self.proofs] + further

    @property
    def equivalent(self) -> bool:
        """True only if something was compared, and all of it is equivalent."""
        decisive = [proof.verdict for proof in self.proofs] + [
            found.verdict
            for section in self.sections
            for found in section.findings
            if found.verdict != "unproven" or not section.is_optional
        ]
        return worst(decisive) == "equivalent" and not self.unreadable


def _command_line() -> str:
    program = Path(sys.argv[0]).name
    return shlex.join(["rnn-migrate" if program == "__main__.py" else program, *sys.argv[1:]])


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    order: tuple[Verdict, ...] = ("different", "unproven", "equivalent")
    return min(verdicts, key=order.index, default="unproven")

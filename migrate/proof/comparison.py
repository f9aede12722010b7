"""Compares what the two sides computed. Nothing passes by default."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from rnn_migrate.proof.records.quantities import MEASURED, OF_LOSSES, Quantity, quantity_of
from rnn_migrate.proof.records.recording import Take
from rnn_migrate.proof.records.results import Check, ErrorMap, Status
from rnn_migrate.proof.worker import measure
from rnn_migrate.proof.worker.records import LOSSES, Failure, Trial
from rnn_migrate.weights.variables import Variable

Arrays = Mapping[str, Any]
Results = dict[str, dict[str, Any]]  # by trial or other group, then by output

PER_STEP = [key for key, quantity in MEASURED.items() if quantity.per_step]
# What RLlib does not call, or cannot be seen, under each framework.
LEFT_OUT = {"tf": (), "tf2": OF_LOSSES}
LEFT_OUT_OF_PYTORCH = (*OF_LOSSES, "py_func")


def load_results(path: Path) -> Results:
    results: Results = {}
    with np.load(path) as file:
        for key in file.files:
            trial, _, output = key.partition("|")
            results.setdefault(trial, {})[output] = file[key]
    return results


@dataclass(frozen=True)
class Comparison:
    """One runner's results against another's, which `take` describes."""

    take: Take
    old: Results
    new: Results
    framework: str
    trials: Sequence[Trial] = ()  # that both were put through
    failures: Mapping[str, Failure] = field(default_factory=dict)  # of the new side
    is_export: bool = False  # The new side keeps statistics that the proof does not see.

    def of_all_trials(self) -> Iterator[Check]:
        for trial in self.trials:
            yield from self.of_group(trial.key, trial.case)
        if LOSSES not in self.take.original.failures:  # Otherwise there is nothing to compare.
            yield from self.of_group(LOSSES)
        yield from self.of_group("start")

    @property
    def has_losses(self) -> bool:
        """A port by hand may leave its `custom_loss` to a Learner, which is not run."""
        return any("custom_loss" in results for results in self.new.values())

    def of_group(self, group: str, case: str = "") -> Iterator[Check]:
        if group in self.failures:
            problem = f"the port raises {self.failures[group]}"
            check = self.finding(group, "running", Quantity(explains=group == LOSSES), problem)
            yield replace(check, case=case)
            return
        old, new = (self._comparable(side.get(group, {})) for side in (self.old, self.new))
        if "values" not in self.take.original.outputs:
            new.pop("values", None)  # The algorithm had no critic to compare with.
        elif "values" in new and np.shape(old.get("values", [])) == ():
            new["values"] = new["values"].squeeze()  # So did the original, on a batch of one.
        elif self.framework == "rlmodule" and np.ndim(new.get("values", 0)) == 1:
            if np.shape(old.get("values", 0)) == (len(new["values"]), 1):
                new["values"] = new["values"][:, None]  # No RLModule may give a column.
        mismatches = _structural_differences(old, new)
        for key in dict.fromkeys([*sorted(old, key=_importance), *new]):
            (name, variable), quantity = self.named(key), quantity_of(key)
            check = self.finding(group, name, quantity, mismatches.get(key, ""), variable)
            check = replace(check, case=case)
            if key in mismatches:
                yield check
            else:
                yield self._measured(check, key, old[key], new[key])

    def outputs_agree(self) -> bool:
        """On the first trial alone: a quick test of a guess."""
        first = self.take.trials[0].key
        failed = [check for check in self.of_group(first) if check.status == "failed"]
        return first not in self.failures and not any(c.quantity.is_output for c in failed)

    def finding(
        self, group: str, name: str, quantity: Quantity, problem: str, of: Variable | None = None
    ) -> Check:
        """A check that has no numbers to subtract. It passes if there is no problem."""
        status: Status = "failed" if problem else "passed"
        return Check(self.framework, group, name, status, None, None, problem, quantity, of)

    def named(self, key: str) -> tuple[str, Variable | None]:
        """Results know a variable by its number, and reports by its name."""
        if not quantity_of(key).family:
            return key, None
        kind, _, index = key.partition(": ")
        variable = self.take.variables[int(index)]
        return f"{kind}: {variable.name}", variable

    def error_map(self, trial: str) -> ErrorMap | None:
        old, new = self.old.get(trial, {}), self.new.get(trial, {})
        names = [n for n in PER_STEP if n in old and n in new and old[n].shape == new[n].shape]
        if "logits" not in names:
            return None
        rows, lengths = len(old["logits"]), old["seq_lens"]
        parts = [measure.errors(old[n], new[n]) for n in names if old[n].shape[:1] == (rows,)]
        worst = np.max([part.reshape(rows, -1).max(1) for part in parts], 0)
        if rows % len(lengths):
            return None
        return ErrorMap(
            self.framework, trial, lengths.tolist(), worst.reshape(len(lengths), -1).tolist()
        )

    def _comparable(self, results: Arrays) -> dict[str, Any]:
        skipped = ("seq_lens", *LEFT_OUT.get(self.framework, LEFT_OUT_OF_PYTORCH))
        if self.take.setup.framework == "torch" and self.has_losses:
            skipped = ("seq_lens",)
        skipped += ("updated",) if self.is_export else ()
        skipped += OF_LOSSES if LOSSES in self.take.original.failures else ()
        return {name: array for name, array in results.items() if not name.startswith(skipped)}

    def _measured(self, check: Check, output: str, old: Any, new: Any) -> Check:
        tolerance = measure.GRADIENT_TOLERANCE if measure.is_gradient(output) else measure.TOLERANCE
        margin = measure.NOISE_MARGIN
        if check.is_magnified:  # Overflow and near-ties are common here, and prove nothing.
            tolerance, margin = measure.LARGE_TOLERANCE, measure.LARGE_NOISE_MARGIN
            new = np.where(np.isfinite(old), new, old)
        error = measure.largest_error(output, old, new)
        noise = self.take.original.noise.get(check.trial, {}).get(output, 0.0)
        status: Status = "passed" if error <= tolerance else "failed"
        detail = ""
        if math.isinf(error):
            detail = "not finite on one side"
        elif old.dtype == bool and old.ndim == 0:
            detail = f"it is {new}, not {old}".lower() if error else ""
        elif not np.isfinite(old).any():
            status, detail = "inconclusive", "there is no finite value to compare"
        elif tolerance < error <= margin * noise < math.inf:
            status, detail = "inconclusive", f"rounding alone moves the original by {noise:.0e}"
        return replace(check, status=status, error=error, tolerance=tolerance, detail=detail)


def real_rows(lengths: Any, rows: int) -> Any:
    return (np.arange(rows // len(lengths)) < np.asarray(lengths)[:, None]).ravel()


def _importance(output: str) -> int:
    starts = ("logits", "values", "state_")
    return next((n for n, start in enumerate(starts) if output.startswith(start)), len(starts))


def _structural_differences(old: Arrays, new: Arrays) -> dict[str, str]:
    def structure(results: Arrays) -> dict[str, dict[str, str]]:
        return {
            # RLlib casts the initial state as it feeds it.
            name: {"shape": str(a.shape), "dtype": "" if "state_init" in name else a.dtype.name}
            for name, a in results.items()
        }

    before, after = structure(old), structure(new)
    if before == after:
        return {}
    from deepdiff import DeepDiff  # which imports pandas: 70 MB that most runs do not need

    found = {}
    difference = DeepDiff(before, after, view="tree", threshold_to_diff_deeper=0)
    for kind, changes in difference.items():
        for change in changes:
            name, *aspect = change.path(output_format="list")
            if kind == "values_changed":
                found[name] = f"its {aspect[0]} is {change.t2}, not {change.t1}"
            else:
                found[name] = "only the port has it" if "added" in kind else "the port lacks it"
    return found

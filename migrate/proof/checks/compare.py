"""Compares what the two sides computed. Nothing passes by default."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from deepdiff import DeepDiff

from rnn_migrate.proof.records.recording import Take
from rnn_migrate.proof.records.results import Check, ErrorMap, Status, is_large
from rnn_migrate.proof.worker import measure
from rnn_migrate.weights.mapping import Link

Arrays = Mapping[str, Any]
Results = dict[str, dict[str, Any]]  # by trial, then by output

PER_STEP = ("logits", "values")
GRAPH_ONLY = ("custom_loss", "metric:", "loss gradient:")  # RLlib calls these only under "tf"
OF_VARIABLES = ("gradient", "loss gradient", "updated", "updated at all", "initial", "constrained")
# Fresh weights: the spreads may differ by these factors before chance is even considered.
SPREAD_SLACK, SPLIT_KERNEL_SLACK = 1.1, 1.6
IMPROBABLE = 21  # as a negative log: about one in a billion


def load_results(path: Path) -> Results:
    results: Results = {}
    with np.load(path) as file:
        for key in file.files:
            trial, _, output = key.partition("|")
            results.setdefault(trial, {})[output] = file[key]
    return results


class Comparison:
    """One framework's results against the original's."""

    def __init__(self, take: Take, old: Results, new: Results, framework: str) -> None:
        self.take, self.old, self.new, self.framework = take, old, new, framework

    def of_trial(self, trial: str, real_steps_only: bool = False) -> Iterator[Check]:
        old, new = (
            self._comparable(self.old.get(trial, {})),
            self._comparable(self.new.get(trial, {})),
        )
        if "values" not in self.take.original["outputs"]:
            new.pop("values", None)  # The algorithm had no critic to compare with.
        elif "values" in new and np.shape(old.get("values", [])) == ():
            new["values"] = new["values"].squeeze()  # So did the original, on a batch of one.
        mismatches = _structural_differences(old, new)
        for output in dict.fromkeys([*sorted(old, key=_importance), *new]):
            if output in mismatches:
                yield self._check(trial, output, "failed", detail=mismatches[output])
            elif real_steps_only and output in PER_STEP and self.take.original["state_shapes"]:
                real = real_rows(self.old[trial]["seq_lens"], len(old[output]))
                yield self._numbers(trial, output, old[output][real], new[output][real])
            else:
                yield self._numbers(trial, output, old[output], new[output])

    def of_fresh_weights(self, links: Sequence[Link]) -> Iterator[Check]:
        split = {piece.index for link in links for piece in link.pieces if piece.rows}
        first_alike: dict[bytes, str] = {}
        for output, old in self.old.get("fresh", {}).items():
            is_split = int(output.rpartition(" ")[2]) in split
            slack = SPLIT_KERNEL_SLACK if is_split else SPREAD_SLACK
            new = self.new["fresh"][output]
            problem = _initializers_differ(old, new, slack)
            twin = first_alike.setdefault(new.tobytes(), output)
            if not problem and not _same_values(old, self.old["fresh"][twin]):
                name = self._named(twin).partition(": ")[2]
                problem = f"it starts as a copy of {name}: a Keras initializer repeats its draw"
            yield self._check(
                "fresh weights", output, "failed" if problem else "passed", detail=problem
            )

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
        skipped = ("seq_lens", *(() if self.framework == "tf" else GRAPH_ONLY))
        if self.framework not in ("tf", "tf2"):
            skipped += ("py_func", "updated")
        return {name: array for name, array in results.items() if not name.startswith(skipped)}

    def _numbers(self, trial: str, output: str, old: Any, new: Any) -> Check:
        tolerance = measure.GRADIENT_TOLERANCE if measure.is_gradient(output) else measure.TOLERANCE
        margin = measure.NOISE_MARGIN
        if is_large(trial):  # Overflow and near-ties are common here, and prove nothing.
            tolerance, margin = measure.LARGE_TOLERANCE, measure.LARGE_NOISE_MARGIN
            new = np.where(np.isfinite(old), new, old)
        error = measure.largest_error(output, old, new)
        noise = self.take.original["noise"].get(trial, {}).get(output, 0.0)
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
        return self._check(trial, output, status, error=error, tolerance=tolerance, detail=detail)

    def _check(self, trial: str, output: str, status: Status, **more: Any) -> Check:
        return Check(self.framework, trial, self._named(output), status, **more)

    def _named(self, output: str) -> str:
        kind, _, index = output.partition(": ")
        if kind in OF_VARIABLES:
            return f"{kind}: {self.take.original['variables'][int(index)]['name']}"
        return output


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


def _same_values(first: Any, second: Any) -> bool:
    return measure.largest_error("", first, second) <= 2 * measure.TOLERANCE


def _initializers_differ(old: Any, new: Any, slack: float) -> str:
    """Constants must be equal. Random values may differ only as far as chance explains."""
    old, new, count = old.astype(np.float64), new.astype(np.float64), old.size
    if count == 0 or measure.errors(old, new).max() <= measure.TOLERANCE:
        return ""
    summary = (
        f"mean {new.mean():.2g} and spread {new.std():.2g}, "
        f"where the original starts with {old.mean():.2g} and {old.std():.2g}"
    )
    is_constant = [
        np.allclose(x, x.round(3), 0, 1e-7) and len(np.unique(x)) <= 2 for x in (old, new)
    ]
    sizes = [math.sqrt(np.square(values).mean()) for values in (old, new)]
    if any(is_constant) or not all(0 < size < math.inf for size in sizes):
        return summary
    # For normal values, the density of this log ratio falls as cosh(ratio) ** -count.
    ratio = max(0.0, abs(math.log(sizes[1] / sizes[0])) - math.log(slack))
    shift = (old.mean() - new.mean()) ** 2 / (old.var() + new.var() + 1e-30)
    surprise = max(count * math.log(math.cosh(ratio)), (count - 1) * math.log1p(shift))
    return summary if surprise > IMPROBABLE else ""

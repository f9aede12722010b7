"""The second stage of a proof: run the port as the original ran, and give a verdict."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from rnn_migrate.proof.checks import inspection
from rnn_migrate.proof.checks.compare import Comparison, load_results
from rnn_migrate.proof.checks.diagnosis import Diagnosis, line_of, state_orders
from rnn_migrate.proof.records.recording import Take
from rnn_migrate.proof.records.results import Check, Divergence, Run, Verdict
from rnn_migrate.proof.records.settings import LARGE, Plugin, Thoroughness, Trial
from rnn_migrate.proof.records.subjects import ClassRef
from rnn_migrate.proof.runners.original import too_weak
from rnn_migrate.proof.runners.port import BuiltPort, PortLayout, outputs_agree
from rnn_migrate.proof.runners.process import JobFailure, failure_from_json
from rnn_migrate.proof.runners.worker_pool import WorkerPool
from rnn_migrate.weights.pairing import LayoutError, Pairing, pair_variables
from rnn_migrate.weights.variables import Variable, variables_from_json

MOST_WIRINGS = 48  # that are tried before asking for a mapping


class Ruling(Exception):
    """Ends the comparison of one take."""

    def __init__(self, verdict: Verdict, reason: str) -> None:
        self.verdict, self.reason = verdict, reason


class Judge:
    def __init__(
        self, pool: WorkerPool, take: Take, port: ClassRef, settings: Thoroughness
    ) -> None:
        self.pool, self.take, self.port, self.settings = pool, take, port, settings
        self.run = Run(take.label, take.setup, new_class=port.for_setup(take.setup).name)
        self.old = load_results(take.arrays)
        self.old_variables = variables_from_json(take.original["variables"])
        self.trials = [trial for trial in take.trials if trial["key"] in self.old]
        self.files: set[str] = set()
        self.failing_imports: list[str] = []
        self._wiring: PortLayout | None = None
        self._shapes: list[tuple[int, ...]] = []

    def decide(self) -> Run:
        try:
            for framework in self.settings.frameworks:
                with self.pool.ports[framework].lock:
                    self._examine(framework)
            self._require_evidence()
            self.run.verdict = "equivalent"
        except Ruling as ruling:
            self.run.verdict = ruling.verdict
            self.run.reason = self.port.without_root(ruling.reason)
        return self.run

    def _examine(self, framework: str) -> None:
        try:
            built = BuiltPort(self.pool, framework, self.port, self.take, self.old)
        except JobFailure as failure:
            raise Ruling(
                "unproven", f"the port does not build under {framework}: {failure}"
            ) from None
        self.files.update(built.files)
        try:
            self._compare(built)
            if framework == self.settings.frameworks[0]:
                self.failing_imports = [
                    str(failure_from_json(f)) for f in built.call("failing_imports")
                ]
            for plugin in self.settings.plugins if framework == "tf2" else ():
                self._compare_plugin(built, plugin)
        except JobFailure as failure:
            raise Ruling("unproven", f"the port fails under {framework}: {failure}") from None
        except LayoutError as error:
            raise Ruling("unproven", str(error)) from None

    def _compare(self, built: BuiltPort) -> None:
        pairing = None if self._wiring else self._pair(built)
        if [variable.shape for variable in built.variables] != self._shapes:
            raise Ruling("different", f"the port has other variables under {built.framework}")
        assert self._wiring
        comparison, failures = built.replay(self._wiring, self.trials, "fresh" in self.old)
        if self.trials[0]["key"] in failures:
            raise failure_from_json(failures[self.trials[0]["key"]])
        if pairing and not outputs_agree(comparison) and self._rewire(built, pairing):
            built = BuiltPort(self.pool, built.framework, self.port, self.take, self.old)
            comparison, failures = built.replay(self._wiring, self.trials, "fresh" in self.old)
        checks = self._checks(comparison, self.trials, failures)
        checks += inspection.of_variables(built, self.old_variables, self._wiring.links)
        checks += inspection.of_sharing(built, self.old_variables, self._wiring.links)
        checks += inspection.of_views(built)
        checks += comparison.of_trial("draws")
        checks += comparison.of_fresh_weights(self._wiring.links)
        self._keep(built, comparison, checks)

    def _compare_plugin(self, built: BuiltPort, plugin: Plugin) -> None:
        assert self._wiring
        # It is made anew for each set of weights, which takes longer than the trials do.
        trials = [trial for trial in self.trials if trial["case"] not in ("training", *LARGE)]
        comparison, failures = built.replay(self._wiring, trials, plugin=plugin)
        self._keep(
            built, comparison, self._checks(comparison, trials, failures, plugin.real_steps_only)
        )

    def _pair(self, built: BuiltPort) -> Pairing:
        shapes = self.take.original["state_shapes"]
        order = next(state_orders(shapes, built.state_shapes), None)
        if order is None:
            raise Ruling(
                "different", f"the state has shapes {built.state_shapes}, and had {shapes}"
            )
        pairing = pair_variables(self.old_variables, built.variables, self.take.setup.weights)
        self._shapes = [variable.shape for variable in built.variables]
        self._adopt(PortLayout(pairing.links(), order, order))
        self.run.unused_variables = [v.name for v in self.old_variables if not v.live]
        if "values" not in self.take.original["outputs"]:  # The port's critic is all its own.
            last = max((link.index for link in self.run.links), default=-1)
            pairing.unpaired_new = [v for v in pairing.unpaired_new if v.index < last]
        if pairing.unpaired_old or pairing.unpaired_new:
            old, new = (
                next(iter(side), None) for side in (pairing.unpaired_old, pairing.unpaired_new)
            )
            self.run.divergence = Divergence(
                built.framework,
                "pairing",
                "variables",
                old_line=line_of(old),
                new_line=line_of(new),
            )
            sides = {"original": pairing.unpaired_old, "port": pairing.unpaired_new}
            parts = [f"the {side}'s {_listing(left)}" for side, left in sides.items() if left]
            raise Ruling("different", f"no partner was found for {' or '.join(parts)}")
        return pairing

    def _adopt(self, wiring: PortLayout) -> None:
        self._wiring, self.run.links = wiring, wiring.links
        order = list(wiring.state_in)
        self.run.state_order = None if order == sorted(order) else order

    def _rewire(self, built: BuiltPort, pairing: Pairing) -> bool:
        """A hand port may order its state or its layers otherwise. Agreement settles which."""
        shapes = self.take.original["state_shapes"], built.state_shapes
        orders = list(itertools.islice(state_orders(*shapes), 24))
        too_many = pairing.alternatives > MOST_WIRINGS
        link_sets = list(itertools.islice(pairing.candidates(), 2 if too_many else None))
        wirings = [PortLayout(links, o, o) for links in link_sets for o in orders[:2]]
        wirings += [PortLayout(link_sets[0], order, order) for order in orders[2:]]
        for wiring in wirings[1:]:
            if built.agrees(wiring):
                self._adopt(wiring)
                return True
        if too_many:
            layers = _listing([layer[0] for group in pairing.doubtful for layer in group.old])
            raise Ruling(
                "unproven",
                f"the outputs differ when layers pair in creation order, and {layers} could pair "
                'otherwise. Give the scenario a mapping: weights = { "old layer" = "new layer" }',
            )
        return False

    def _checks(
        self,
        comparison: Comparison,
        trials: Sequence[Trial],
        failures: dict[str, Any],
        real_only: bool = False,
    ) -> list[Check]:
        checks = []
        for key in [trial["key"] for trial in trials] + ["custom_loss", "start"]:
            if key in failures:
                detail = f"the port raises {failure_from_json(failures[key])}"
                checks.append(Check(comparison.framework, key, "running", "failed", detail=detail))
            else:
                checks += comparison.of_trial(key, real_only)
        if "custom_loss" in self.take.original["failures"]:  # There is nothing to compare with.
            return [
                c for c in checks if c.trial != "custom_loss" and c.detail != "only the port has it"
            ]
        return checks

    def _keep(self, built: BuiltPort, comparison: Comparison, checks: list[Check]) -> None:
        assert self._wiring
        self.run.checks += checks
        failed = [check for check in checks if check.status == "failed"]
        # A wrong initial state or an untracked variable explains the failures that follow from it.
        causes = [c for c in failed if c.trial in ("start", "variables", "custom_loss")]
        first = next(iter((outputs_agree(comparison) and causes) or failed), None)
        if first or not self.run.heat_map:
            keys = {trial["case"]: trial["key"] for trial in reversed(self.trials)}
            usual = keys.get("over-padded", keys["ragged"])
            shown = (
                first.trial if first and not first.trial.startswith(("long", "rollout")) else usual
            )
            self.run.heat_map = comparison.error_map(shown) or comparison.error_map(usual)
            longest = comparison.error_map(keys.get("long", usual))
            self.run.timeline = (first and comparison.error_map(first.trial)) or longest
        if first:
            self.run.divergence = Diagnosis(built, self._wiring, comparison).explain(first)
            how = first.detail or f"off by {first.error:.1e}"
            raise Ruling(
                "different", f"{first.output} under {first.framework} ({first.trial}): {how}"
            )

    def _require_evidence(self) -> None:
        if weakness := too_weak(self.take):
            raise Ruling("unproven", weakness)
        if failure := self.take.original["failures"].get("custom_loss"):
            reason = (
                f"the original's custom_loss or metrics do not build: {failure_from_json(failure)}"
            )
            raise Ruling("unproven", reason)
        passed = {(c.framework, c.output) for c in self.run.evidence}
        names = [*self.settings.frameworks, *(plugin.name for plugin in self.settings.plugins)]
        for framework, output in itertools.product(names, self.take.original["outputs"]):
            if (framework, output) not in passed:
                why = next(
                    (c.detail for c in self.run.checks if c.output == output and c.detail),
                    "it never ran",
                )
                raise Ruling("unproven", f"{output} could not be compared under {framework}: {why}")
        if not passed:
            raise Ruling("unproven", "nothing was compared")


def _listing(variables: Sequence[Variable], most: int = 4) -> str:
    names = [f"{v.name.removeprefix('default_policy/')} {list(v.shape)}" for v in variables[:most]]
    return ", ".join(names) + (f" and {len(variables) - most} more" if variables[most:] else "")

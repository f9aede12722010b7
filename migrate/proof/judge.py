"""The second stage of a proof: run the port as the original ran, and give a verdict."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

from rnn_migrate.knowledge.losses import trains_shared_layers
from rnn_migrate.knowledge.releases import format_version
from rnn_migrate.proof.comparison import Comparison, load_results
from rnn_migrate.proof.diagnosis import Diagnosis, state_orders
from rnn_migrate.proof.examination import CAVEATS, CHECKERS, Examination, load_checks
from rnn_migrate.proof.records.recording import Take
from rnn_migrate.proof.records.results import Check, Divergence, Run, Verdict
from rnn_migrate.proof.records.settings import LARGE, Plugin, Thoroughness
from rnn_migrate.proof.records.subjects import ClassRef
from rnn_migrate.proof.runners.port import BuiltPort, PortLayout
from rnn_migrate.proof.runners.process import JobFailure
from rnn_migrate.proof.runners.worker_pool import IN_PYTORCH, WorkerPool
from rnn_migrate.proof.worker.records import LOSSES, Description
from rnn_migrate.weights.pairing import LayoutError, Pairing, pair_variables
from rnn_migrate.weights.variables import Variable

load_checks()

MOST_LAYOUTS = 48  # that are tried before asking for a mapping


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
        self.trials = [trial for trial in take.trials if trial.key in self.old]
        # The pattern that stood in for TensorFlow's draws is not PyTorch's.
        self.skips_training = take.original.pinned and settings.frameworks[0] in IN_PYTORCH
        if self.skips_training:
            self.trials = [trial for trial in self.trials if trial.case != "training"]
        self.files: set[str] = set()
        self.failing_imports: list[str] = []
        self.described = Description((), ())  # the port, as built last
        self.refusal = ""  # what the port's constructor raised, if a ValueError
        self._layout: PortLayout
        self._shapes: list[tuple[int, ...]] = []
        self._trains_shared: set[bool] = set()  # of each variable that policies share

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

    def not_checked(self) -> Iterator[str]:
        for caveat in CAVEATS:
            yield from caveat(self.take, self.settings)
        has_loss = any(check.output == "custom_loss" for check in self.run.checks)
        if self.take.original.custom_loss and not has_loss:
            if not set(IN_PYTORCH).isdisjoint(self.settings.frameworks):
                yield "custom_loss, and any Learner that takes its place."
        if self.skips_training:
            yield "Training: the two libraries cannot be made to draw the same random numbers."
        unclear = [check for check in self.run.checks if check.status == "inconclusive"]
        for trial in dict.fromkeys(check.trial for check in unclear):
            first, *others = {c.output: c for c in unclear if c.trial == trial}.values()
            more = f" and {len(others)} more" if others else ""
            yield f"{first.output}{more} ({trial}): {first.detail}."

    def warnings(self) -> Iterator[str]:
        for output, weakness in self.take.original.weak.items():
            yield f"Weak comparison: the original's `{output}` {weakness}."
        if order := self.run.state_order:
            yield (
                f"The port keeps its state in another order: {list(order)} are its places "
                "for the original's tensors. Saved states must be reordered."
            )
        algorithm, ray = self.take.setup.algorithm, self.take.setup.ray
        if self._trains_shared - {did := trains_shared_layers(algorithm, ray)}:
            yield (
                f"{algorithm} on Ray {format_version(ray)} {'' if did else 'never '}trained the "
                f"layers that policies share, and the port {'does not' if did else 'does'}."
            )
        if self.described.flattened:
            yield "The module takes flat observations, so its config needs FlattenObservations."
        if "torch" in self.settings.frameworks:
            yield "The port is still a ModelV2, which only the old API stack runs."
        for column in self.described.unasked:
            yield (
                f"The port reads `{column}` without a view requirement for it. RLlib's samplers "
                "supply it all the same, but a call with observations alone fails."
            )
        yield from (f"The module still does not import: {f}." for f in self.failing_imports[:3])

    def _examine(self, framework: str) -> None:
        try:
            built = BuiltPort(self.pool, framework, self.port, self.take, self.old)
        except JobFailure as failure:
            self.refusal = failure.message_of("ValueError")
            raise Ruling(
                "unproven", f"the port does not build under {framework}: {failure}"
            ) from None
        self.files.update(built.described.files)
        self.described = built.described
        try:
            is_first = framework == self.settings.frameworks[0]
            self._compare(built, self._pair(built) if is_first else None)
            if is_first:
                self.failing_imports = built.call("failing_imports")
            for plugin in self.settings.plugins if framework == "tf2" else ():
                self._compare_plugin(built, plugin)
        except JobFailure as failure:
            raise Ruling("unproven", f"the port fails under {framework}: {failure}") from None
        except LayoutError as error:
            raise Ruling("unproven", str(error)) from None

    def _compare(self, built: BuiltPort, pairing: Pairing | None) -> None:
        if [variable.shape for variable in built.variables] != self._shapes:
            raise Ruling("different", f"the port has other variables under {built.framework}")
        trials, setup = self.trials, self.take.setup
        if self.settings.plugins and setup.is_modelv2 and setup.framework == "tf":
            # The class is run eagerly only to be exported, and Keras then refuses a mask that is
            # shorter than its input. The export itself is held to this batch.
            trials = [trial for trial in trials if trial.case != "over-padded"]
        comparison = built.replay(self._layout, trials, "fresh" in self.old)
        if failure := comparison.failures.get(self.trials[0].key):
            raise JobFailure(failure)
        if pairing and not comparison.outputs_agree() and self._rewire(built, pairing):
            built = BuiltPort(self.pool, built.framework, self.port, self.take, self.old)
            comparison = built.replay(self._layout, trials, "fresh" in self.old)
        exam = Examination(self.take, built, self._layout.links, comparison)
        if not setup.is_modelv2 and any(_is_frozen_unforeseen(*at) for at in exam.live_pairs()):
            reason = "the recording does not say which layers policies shared: record it again"
            raise Ruling("unproven", reason)
        shared = (new for old, new in exam.live_pairs() if old.of_policies and old.trainable)
        self._trains_shared = {variable.trainable for variable in shared}
        self._keep(built, comparison, [check for checker in CHECKERS for check in checker(exam)])

    def _compare_plugin(self, built: BuiltPort, plugin: Plugin) -> None:
        # It is made anew for each set of weights, which takes longer than the trials do.
        trials = [trial for trial in self.trials if trial.case not in ("training", *LARGE)]
        comparison = built.replay(self._layout, trials, plugin=plugin)
        self._keep(built, comparison, list(comparison.of_all_trials()))

    def _pair(self, built: BuiltPort) -> Pairing:
        had, has = self.take.original.state_shapes, built.described.state_shapes
        if (order := next(state_orders(had, has), None)) is None:
            raise Ruling("different", f"the state has shapes {has}, and had {had}")
        pairing = pair_variables(self.take.variables, built.variables, self.take.setup.weights)
        self._shapes = [variable.shape for variable in built.variables]
        self._adopt(PortLayout(pairing.links(), order, order))
        self.run.unused_variables = [v.name for v in self.take.variables if not v.reached_by]
        if "values" not in self.take.original.outputs:  # The port's critic is all its own.
            last = max((link.index for link in self.run.links), default=-1)
            pairing.unpaired_new = [v for v in pairing.unpaired_new if v.index < last]
        if pairing.unpaired_old or pairing.unpaired_new:
            sides = {"original": pairing.unpaired_old, "port": pairing.unpaired_new}
            found = self.run.divergence = Divergence(built.framework, "pairing", "variables")
            found.old_line, found.new_line = (v[0].site if v else None for v in sides.values())
            parts = [f"the {side}'s {_listing(left)}" for side, left in sides.items() if left]
            raise Ruling("different", f"no partner was found for {' or '.join(parts)}")
        return pairing

    def _adopt(self, layout: PortLayout) -> None:
        self._layout, self.run.links = layout, layout.links
        order = list(layout.state_in)
        self.run.state_order = None if order == sorted(order) else order

    def _rewire(self, built: BuiltPort, pairing: Pairing) -> bool:
        """A hand port may order its state or its layers otherwise. Agreement settles which."""
        shapes = self.take.original.state_shapes, built.described.state_shapes
        orders = list(itertools.islice(state_orders(*shapes), 24))
        too_many = pairing.alternatives > MOST_LAYOUTS
        link_sets = list(itertools.islice(pairing.candidates(), 2 if too_many else None))
        layouts = [PortLayout(links, o, o) for links in link_sets for o in orders[:2]]
        layouts += [PortLayout(link_sets[0], order, order) for order in orders[2:]]
        for layout in layouts[1:]:
            if built.agrees(layout):
                self._adopt(layout)
                return True
        if too_many:
            layers = _listing([layer[0] for group in pairing.doubtful for layer in group.old])
            raise Ruling(
                "unproven",
                f"the outputs differ when layers pair in creation order, and {layers} could pair "
                'otherwise. Give the scenario a mapping: weights = { "old layer" = "new layer" }',
            )
        return False

    def _keep(self, built: BuiltPort, comparison: Comparison, checks: list[Check]) -> None:
        self.run.checks += checks
        failed = [check for check in checks if check.status == "failed"]
        # A wrong initial state or an untracked variable explains the failures that follow from it.
        causes = [c for c in failed if c.quantity.explains]
        first = next(iter((comparison.outputs_agree() and causes) or failed), None)
        if first or not self.run.heat_map:
            keys = {trial.case: trial.key for trial in reversed(self.trials)}
            usual = keys.get("over-padded", keys["ragged"])
            too_long = [trial.key for trial in self.trials if trial.rollout or trial.case == "long"]
            shown = first.trial if first and first.trial not in too_long else usual
            self.run.heat_map = comparison.error_map(shown) or comparison.error_map(usual)
            longest = comparison.error_map(keys.get("long", usual))
            self.run.timeline = (first and comparison.error_map(first.trial)) or longest
        if first:
            self.run.divergence = Diagnosis(built, self._layout, comparison).explain(first)
            how = first.detail or f"off by {first.error:.1e}"
            raise Ruling(
                "different", f"{first.output} under {first.framework} ({first.trial}): {how}"
            )

    def _require_evidence(self) -> None:
        if self.take.too_weak:
            raise Ruling("unproven", self.take.too_weak)
        if failure := self.take.original.failures.get(LOSSES):
            raise Ruling(
                "unproven", f"the original's custom_loss or metrics do not build: {failure}"
            )
        passed = {(c.framework, c.output) for c in self.run.evidence}
        names = [*self.settings.frameworks, *(plugin.name for plugin in self.settings.plugins)]
        for framework, output in itertools.product(names, self.take.original.outputs):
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


def _is_frozen_unforeseen(old: Variable, new: Variable) -> bool:
    """An early recording has gradients for shared layers, which a port may rightly not train."""
    may_be_shared = old.of_policies is None and not old.name.startswith("default_policy")
    return may_be_shared and old.trainable and not new.trainable

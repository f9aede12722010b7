"""Checks what the port tells RLlib about itself. No output shows these, but training does."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from rnn_migrate.proof.records.results import Check
from rnn_migrate.proof.runners.port import BuiltPort
from rnn_migrate.weights.mapping import Link
from rnn_migrate.weights.variables import Variable

# What old RLlib fed under each name, which is also what today's feeds unless asked otherwise.
OLD_VIEWS = {
    "obs": "obs at shift 0",
    "prev_actions": "actions at shift -1",
    "prev_rewards": "rewards at shift -1",
}


def of_variables(
    built: BuiltPort, originals: Sequence[Variable], links: Sequence[Link]
) -> Iterator[Check]:
    for link in links:
        old, new = originals[link.pieces[0].index], built.variables[link.index]
        if old.live:
            problem = _variable_problem(old, new, link.index in built.listed_twice)
            yield _check(built, "variables", f"variable: {old.name}", problem)


def of_sharing(
    built: BuiltPort, originals: Sequence[Variable], links: Sequence[Link]
) -> Iterator[Check]:
    """Between two policies, which today only tf2 allows: tf gives each a graph of its own."""
    before = built.take.original.get("shared")
    if built.framework != "tf2":
        return
    # A second policy takes long to build, and shares nothing unless a layer is kept for it.
    if built.take.original.get("private") and built.call("keeps_layers"):
        before = []
    if before is None:
        return
    now = built.call("shared_variables")
    for link in links:
        old, is_shared = originals[link.pieces[0].index], link.index in now
        if old.live:
            change = f"two policies {'now' if is_shared else 'no longer'} share it"
            problem = "" if is_shared == (old.index in before) else change
            yield _check(built, "variables", f"sharing: {old.name}", problem)


def of_views(built: BuiltPort) -> Iterator[Check]:
    for key, view in built.views.items():
        before = OLD_VIEWS.get(key, f"{key.replace('_in_', '_out_')} at shift -1")
        problem = "" if view == before else f"it asks for {view}, not {before}"
        yield _check(built, "view_requirements", f"input: {key}", problem)


def _variable_problem(old: Variable, new: Variable, listed_twice: bool) -> str:
    if new.position is None:
        return "variables() does not list it, so it is neither trained nor saved"
    if listed_twice:
        return "trainable_variables() lists it twice, so each update is applied twice"
    if old.trainable != new.trainable:
        return f"it is {'' if new.trainable else 'not '}trainable, unlike the original's"
    return "" if old.dtype == new.dtype else f"its dtype is {new.dtype}, not {old.dtype}"


def _check(built: BuiltPort, trial: str, output: str, problem: str) -> Check:
    return Check(built.framework, trial, output, "failed" if problem else "passed", detail=problem)

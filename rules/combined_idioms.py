"""Idioms that are harmless alone, and not together. Checked once a whole group is converted."""

from __future__ import annotations

from collections.abc import Sequence

import libcst as cst

from rnn_migrate.rules import codes
from rnn_migrate.rules.naming import may_run_twice
from rnn_migrate.rules.recurrent.contrib_cells import UNSHARED
from rnn_migrate.rules.recurrent.own_cells import is_own_cell
from rnn_migrate.rules.recurrent.rnn_runners import RUNNERS
from rnn_migrate.rules.site import Group, Site

Placed = tuple[Site, cst.Call]


def check_interplay(group: Group, sites: Sequence[Site]) -> None:
    met, classes = group.met, group.models[0].graph.classes
    if {"escaping mask", "mask consumer"} <= met:
        group.require("nested_state")
    calls = [(site, call) for site in sites for call in site.unit.calls]
    if {"nested cell", "cell under reuse"} <= met:
        cells = [(site, call) for site, call in calls if "Cell" in site.callee(call)]
        others = [(site, call) for site, call in calls if site.callee(call) in UNSHARED]
        if _first_of_several(group, cells) or _first_of_several(group, others):
            group.require("scoped", "shared", "nested_state", "shared_cells")
    if {"own cell", "reuse"} <= met:
        cells = [(s, c) for s, c in calls if is_own_cell(classes.named_by(s.module, c.func))]
        runs = [(site, call) for site, call in calls if site.callee(call) in RUNNERS]
        if found := _first_of_several(group, cells) or _first_of_several(group, runs):
            message = "cells of your own class may share variables by scope here"
            found[0].decline(found[1], codes.UNSUPPORTED_SHARING, message)


def _first_of_several(group: Group, calls: list[Placed]) -> Placed | None:
    """A lone cell shared its variables only with itself, whatever the scopes said."""
    are_several = len(calls) > 1 or "policies scope" in group.met
    return next((call for call in calls if are_several or may_run_twice(*call)), None)

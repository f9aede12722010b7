"""Idioms that are harmless alone, and not together. Checked once a whole group is converted."""

from __future__ import annotations

from collections.abc import Sequence

import libcst as cst

from rnn_migrate.rules import codes
from rnn_migrate.rules.cells import RUNNERS
from rnn_migrate.rules.naming import may_run_twice
from rnn_migrate.rules.own_cells import is_own_cell
from rnn_migrate.rules.site import Group, Site

Calls = list[tuple[Site, cst.Call]]


def check_interplay(group: Group, sites: Sequence[Site]) -> None:
    met, classes = group.met, group.models[0].graph.classes
    if {"escaping mask", "mask consumer"} <= met:
        group.require("nested_state")
    calls = [(site, call) for site in sites for call in site.unit.calls]
    if {"nested cell", "cell under reuse"} <= met:
        _allow_one(group, [(site, call) for site, call in calls if "Cell" in site.callee(call)])
    if {"own cell", "reuse"} <= met:
        _allow_one(
            group, [(s, c) for s, c in calls if is_own_cell(classes.named_by(s.module, c.func))]
        )
        _allow_one(group, [(site, call) for site, call in calls if site.callee(call) in RUNNERS])


def _allow_one(group: Group, calls: Calls) -> None:
    """A lone cell shared its variables only with itself, whatever the scopes said."""
    for site, call in calls:
        if len(calls) > 1 or may_run_twice(site, call) or "policies scope" in group.met:
            message = (
                "cells that are stacked, stepped or passed around may share variables by scope here"
            )
            site.decline(call, codes.UNSUPPORTED_SHARING, message)

"""Takes the spaces that a scenario leaves out from the project, if the checkpoint confirms them."""

from __future__ import annotations

import itertools
import os
from collections.abc import Callable
from dataclasses import replace

from rnn_migrate.errors import MigrateError
from rnn_migrate.proof.infer.declared import Declaration, Declarations
from rnn_migrate.proof.records.subjects import Subject

MOST_PAIRS = 36  # each costs a build of the model
_ADVICE = "Give the observation and action spaces in a scenario"


def with_spaces(subject: Subject, fit: Callable[[Subject], object]) -> tuple[Subject, list[str]]:
    """Also returns notes on what was taken. `fit` raises if the weights do not fit a subject."""
    (scenario,) = subject.scenarios
    missing = [kind for kind in ("observation", "action") if getattr(scenario, kind) is None]
    if not missing:
        return subject, []
    project = Declarations(subject.project, subject.model.path)
    declared = [project.spaces(kind) for kind in missing]
    for kind, found in zip(missing, declared, strict=True):
        if not found:
            raise MigrateError(
                f"a checkpoint does not record its {kind} space, and --old spells none out. "
                f"{_ADVICE}"
            )
    choices = [dict(zip(missing, pair, strict=True)) for pair in itertools.product(*declared)]
    if len(choices) > MOST_PAIRS:
        raise MigrateError(f"--old declares too many spaces to try. {_ADVICE}")

    def listed(choice: dict[str, Declaration]) -> str:
        root = subject.project.root
        return " and ".join(
            f"the {kind} space {found.value} at {os.path.relpath(found.path, root)}:{found.line}"
            for kind, found in choice.items()
        )

    fitting, failures = {}, []
    for choice in choices:
        spaces = {kind: found.value for kind, found in choice.items()}
        candidate = replace(subject, scenarios=(replace(scenario, **spaces),))
        try:
            fit(candidate)
            fitting[listed(choice)] = candidate
        except MigrateError as error:
            failures.append(f"With {listed(choice)}: {error}")
    if not fitting:
        raise MigrateError(f"no spaces that --old declares fit it. {_ADVICE}. {failures[0]}")
    if len(fitting) > 1:
        raise MigrateError(f"its weights fit {'; and also '.join(fitting)}. {_ADVICE}")
    ((text, chosen),) = fitting.items()
    return chosen, [
        f"It is taken to be {scenario.algorithm}, with {text}. Nothing else that the project "
        "declares fits the weights, but they do not show bounds. If that is wrong, give a scenario."
    ]

"""Keeps a config as it is for as long as a model that it names is."""

from __future__ import annotations

from rnn_migrate.analysis.inventory import Outcome
from rnn_migrate.knowledge.todays_settings import VARIES
from rnn_migrate.rules.project.configs import codes
from rnn_migrate.rules.project.configs.launches import Launch, launches_in
from rnn_migrate.rules.project.configs.lstm import named_models
from rnn_migrate.rules.project.draft import Draft


def declined_model(draft: Draft, launch: Launch) -> Outcome | None:
    """A name that only a run knows may be any model's."""
    declined = [outcome for outcome in draft.outcomes if outcome.status == "declined"]
    for settings in (launch.config, *launch.config.overrides) if declined else ():
        for name, outcome in named_models(draft, settings):
            if outcome in declined or name is VARIES:
                return outcome or declined[0]
    return None


def hold_configs(draft: Draft) -> None:
    """A file is frozen if all the configs that it has a part in are held."""
    if not any(outcome.status == "declined" for outcome in draft.outcomes):
        return
    held, free = set(), set()
    for launch in launches_in(draft).all:
        places = [launch, *launch.config.dicts, *filter(None, [launch.handover])]
        paths = {place.file.path for place in places}  # type: ignore[attr-defined]
        if outcome := declined_model(draft, launch):
            message = f"left as it is, since {outcome.model.name} was declined"
            draft.report(launch.algorithm.file, launch.algorithm.node, codes.HELD_CONFIG, message)
            held |= paths
        else:
            free |= paths
    draft.freeze(held - free - draft.changes.keys())

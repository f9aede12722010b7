"""Keeps a config as it is for as long as a model that it names is."""

from __future__ import annotations

from rnn_migrate.analysis.inventory import Outcome
from rnn_migrate.analysis.values.syntax import in_order
from rnn_migrate.knowledge.todays_settings import VARIES
from rnn_migrate.rules.project.configs import codes
from rnn_migrate.rules.project.configs.launches import Launch, launches_in
from rnn_migrate.rules.project.configs.lstm import named_models
from rnn_migrate.rules.project.configs.settings import Settings, constants
from rnn_migrate.rules.project.draft import Draft


def declined_model(draft: Draft, launch: Launch) -> Outcome | None:
    """A name that only a run knows may be any model's."""
    declined = [outcome for outcome in draft.outcomes if outcome.status == "declined"]
    for settings in (launch.config, *launch.config.overrides) if declined else ():
        for name, outcome in named_models(draft, settings):
            if outcome in declined or name is VARIES:
                return outcome or declined[0]
    return None


def outside_model(draft: Draft, settings: Settings) -> str | None:
    """The dotted name of its custom model, if that is another package's class."""
    flow, names = settings.flow, [name for name, _ in named_models(draft, settings)]
    for file, call in flow.calls("register_custom_model") if names else ():
        if len(in_order(call)) == 2 and constants(flow, file, in_order(call)[0])[0] in names:
            for cls in flow.values(file, in_order(call)[1]):
                if isinstance(cls, str) and not cls.startswith("ray.") and not _is_own(draft, cls):
                    return cls
    return None


def _is_own(draft: Draft, dotted: str) -> bool:
    """As one that is found through a change to `sys.path` is."""
    return bool(draft.workspace.mentioning(f"class {dotted.rpartition('.')[2]}("))


def hold_configs(draft: Draft) -> None:
    """A file is frozen if all the configs that it has a part in are held."""
    if not any(outcome.status == "declined" for outcome in draft.outcomes):
        return
    held, free = set(), set()
    for launch in launches_in(draft).all:
        places = [launch, *launch.config.dicts, *filter(None, [launch.handover])]
        paths = {place.file.path for place in places}  # type: ignore[attr-defined]
        if not launch.is_upgraded and (outcome := declined_model(draft, launch)):
            message = f"left as it is, since {outcome.model.name} was declined"
            draft.report(launch.algorithm.file, launch.algorithm.node, codes.HELD_CONFIG, message)
            held |= paths
        else:
            free |= paths
    draft.freeze(held - free - draft.changes.keys())

"""Gives a config the old trial's algorithm and the settings that it learned by."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import Any

from rnn_migrate.runtime.folder import SavedTraining
from rnn_migrate.training.settings import earlier_names


def algorithm_of(config: Any) -> str:
    """The name of RLlib's own algorithm that `config` builds, or builds a subclass of."""
    classes = getattr(config.algo_class, "__mro__", ())
    return next((c.__name__.upper() for c in classes if c.__module__.startswith("ray.")), "")


def carry_training(config: Any, training: SavedTraining) -> Iterator[str]:
    """Yields a warning for whatever the caller's choice of algorithm leaves behind."""
    yield from training.notes
    settings, classic, own = training.settings, training.algorithm_class, config.algo_class
    if (chosen := algorithm_of(config)) != training.base:
        settings = {key: settings[key] for key in settings.keys() & {"gamma"}}
        yield (
            f"The old trial goes on with {training.base}Config(). With {chosen}, only gamma is "
            "carried over, and none of its other training settings."
        )
    elif classic and not own.__module__.startswith("ray.") and own.__name__ != classic.__name__:
        if classic.__name__ not in (base.__name__ for base in own.__mro__):
            settings = _for_todays_ppo(settings) if chosen == "PPO" else settings
            yield f"{own.__name__} trains with today's loss. Derive it from {classic.__name__}."
        classic = None
    defaults = type(config)()
    if not config.get("enable_rl_module_and_learner", True):  # which has other defaults
        defaults.api_stack(enable_rl_module_and_learner=False)
    for key, value in under_its_names(config, settings).items():
        if config.get(key, None) == defaults.get(key, None):  # the caller's choices win
            config.update_from_dict({key: value})
    if classic:
        config.algo_class = classic
        config.__class__ = type(classic.get_default_config())


def _for_todays_ppo(settings: Mapping[str, Any]) -> dict[str, Any]:
    """It refuses some lengths of fragment, and no cap on a value's error is nearest to the old."""
    return {**settings, "rollout_fragment_length": "auto", "vf_clip_param": math.inf}


def under_its_names(config: Any, settings: Mapping[str, Any]) -> dict[str, Any]:
    """An earlier Ray would take today's name for a setting of the caller's own."""
    renamed = {new: old for new, old in earlier_names().items() if not hasattr(config, new)}
    return {renamed.get(key, key): value for key, value in settings.items()}

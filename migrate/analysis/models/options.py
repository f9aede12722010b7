"""The forms of old RLlib's wiring that a class ran in, which are all that is written for it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

SWITCHES = ("free_log_std", "lstm_use_prev_action_reward", "use_lstm", "vf_share_layers")
LOG_STD, PREVIOUS_STEP, LSTM, SHARED_VALUE = SWITCHES
Values = frozenset[bool]
EITHER = frozenset({False, True})


@dataclass(frozen=True)
class Options:
    """The default is the general form, which serves any config and any spaces."""

    free_log_std: Values = EITHER
    lstm_use_prev_action_reward: Values = EITHER
    use_lstm: Values = EITHER
    vf_share_layers: Values = EITHER
    is_general: bool = True  # so the class also serves today's own `use_lstm` wrapper
    observations: frozenset[str] = frozenset()  # the kinds of space, where they are known
    actions: frozenset[str] = frozenset()
    has_multi_discrete: bool = True  # somewhere in the observation, perhaps
    refuses_multi_discrete: bool = False  # since the environment is out of sight

    def __or__(self, other: Options) -> Options:
        both = {name: value | getattr(other, name) for name, value in vars(self).items()}
        for kinds in ("observations", "actions"):
            if not getattr(self, kinds) or not getattr(other, kinds):
                both[kinds] = frozenset()
        return Options(**both)

    def with_switches(self, values: Mapping[str, Values], is_general: bool) -> Options:
        return Options(**{**vars(self), **values, "is_general": is_general})

    @property
    def is_discrete(self) -> bool:
        return bool(self.actions) and self.actions <= {"Discrete", "MultiDiscrete"}

    @property
    def settled(self) -> dict[str, bool]:
        values = {key: getattr(self, key) for key in SWITCHES}
        return {key: True in found for key, found in values.items() if len(found) == 1}


GENERAL = Options()

"""How a delivered policy's actions and rewards are to be treated."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Behaviour:
    """Old RLlib clipped actions and did not normalise them. Today's defaults are the opposite."""

    clip_actions: bool = True
    normalize_actions: bool = False
    clip_rewards: float | bool | None = None
    notes: list[str] = field(default_factory=list)

    def settings(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "notes"}

"""Superseded by rules/project/configs/model_configs.py; the planner still names it."""

from typing import Any

OLD_KEYS: tuple[str, ...] = ()
ConfigEditor: Any = None

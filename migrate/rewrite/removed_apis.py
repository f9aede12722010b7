"""Superseded by rules/project/trainers/leftovers.py; the planner still names it."""

from typing import Any

WORDS: tuple[str, ...] = ()


def in_yaml(path: Any, text: str) -> list[Any]:
    return []


in_python = in_yaml

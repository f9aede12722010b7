"""The error that users are meant to read."""

from collections.abc import Iterable


class MigrateError(Exception):
    """Bad usage or input. The command prints the message and exits 2."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence that names what a mistyped `word` probably was, or else all the choices."""
    from difflib import get_close_matches

    by_lowercase = {choice.lower(): choice for choice in choices}
    if close := get_close_matches(word.lower(), by_lowercase, n=1):
        return f"Did you mean {by_lowercase[close[0]]!r}?"
    return f"Choose from {', '.join(by_lowercase.values())}."

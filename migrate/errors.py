"""The error that users are meant to read."""

from collections.abc import Iterable


class MigrateError(Exception):
    """Bad usage or input. The command prints the message and exits 2."""


def closest(word: str, choices: Iterable[str], likeness: float = 0.6) -> str | None:
    """What a mistyped `word` probably was."""
    from difflib import get_close_matches

    by_lowercase = {choice.lower(): choice for choice in choices}
    close = get_close_matches(word.lower(), by_lowercase, n=1, cutoff=likeness)
    return by_lowercase[close[0]] if close else None


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence that names the closest choice, or else all of them."""
    listed = list(choices)
    meant = closest(word, listed)
    return f"Did you mean {meant!r}?" if meant else f"Choose from {', '.join(listed)}."

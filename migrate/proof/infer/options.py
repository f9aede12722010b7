"""Values for a custom option, going by its name and by how it is used."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from rnn_migrate.proof.infer.reads import ITEM, OPTIONS, KeyPath, Reads, Uses

SIZE, COUNT, LIST_LENGTH = 8, 2, 2
CONV_FILTERS = [[4, [3, 3], 1], [4, [3, 3], 2]]
# A pattern for the name of an option, or of what it is passed to, and a value that suits it.
_BY_NAME: tuple[tuple[str, Any], ...] = (
    (r"^(use|is|has|with|enable|share)_|_enabled$|^trainable$", True),
    (r"activation|nonlinearity", "tanh"),
    (r"padding", "SAME"),
    (r"name$|scope$|prefix$", "guessed"),
    (r"conv\w*filters", CONV_FILTERS),
    (r"stride|dilation", 1),
    (r"kernel|pool_size|^range$|depth$|heads$|^(n|num)_\w*(layers|blocks?)$", COUNT),
    (r"rate|prob|dropout|coeff?|weight$|scale|alpha|decay|momentum|std", 0.25),
    (r"^(n|num)_", 4),
    (r"(hiddens|sizes|dims|layers|widths|shape)$", [SIZE, 6]),
)
_OF_EACH_KIND: tuple[Any, ...] = (
    SIZE,
    1,
    [SIZE, 6],
    False,
    "tanh",
    0.25,
    [[SIZE], [6]],
    {},
    2,
    None,
)


def option_paths(reads: Reads, path: KeyPath = (OPTIONS,)) -> Iterator[KeyPath]:
    """The options that are read, with nested tables opened up."""
    names = [key for key in reads.keys(path) if isinstance(key, str)]
    for name in names:
        yield from option_paths(reads, (*path, name))
    if not names and path != (OPTIONS,):
        yield path


def option_values(reads: Reads, path: KeyPath) -> list[Any]:
    """The likeliest first."""
    compared = reads.uses.get(path, Uses()).compared_with
    return [_likeliest(reads, path), *compared, *_OF_EACH_KIND]


def _likeliest(reads: Reads, *paths: KeyPath) -> Any:
    """`paths` are all the ways in which one value is reached, such as `[0]` and a loop."""
    keys = list(dict.fromkeys(key for path in paths for key in reads.keys(path)))
    if names := [key for key in keys if isinstance(key, str)]:
        return {name: _likeliest(reads, *((*path, name) for path in paths)) for name in names}
    uses = [reads.uses.get(path, Uses()) for path in paths]
    if compared := [value for use in uses for value in use.compared_with]:
        return compared[0]
    passed_as = [name for use in uses for name in use.passed_as]
    aliases = [name.lower() for use in uses for name in use.aliases]
    own_name = next(key for key in reversed(paths[0]) if isinstance(key, str))
    named = [
        v for name in (own_name, *aliases, *passed_as) for p, v in _BY_NAME if re.search(p, name)
    ]
    if keys and named[:1] == [CONV_FILTERS]:
        return CONV_FILTERS
    if keys:
        length = max([LIST_LENGTH, *(key + 1 for key in keys if key is not ITEM)])
        return [
            _likeliest(reads, *((*path, key) for path in paths for key in (index, ITEM)))
            for index in range(length)
        ]
    if not isinstance(paths[0][-1], str):  # An element of "sizes" is one size.
        named = [value for value in named if not isinstance(value, list)]
    if any(use.tested for use in uses) and not passed_as and not named:
        return False
    return named[0] if named else SIZE

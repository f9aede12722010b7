"""Takes items out of a dict or a call and puts others in, in the layout that it has."""

from __future__ import annotations

import ast
import json
import re
import textwrap
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from rnn_migrate.analysis.source_text import PythonFile, Range
from rnn_migrate.analysis.values.data_files import DataFile

WIDTH = 88
Edit = tuple[Range, str]

_FILLER = re.compile(r"(?:\s|\\\r?\n|#[^\r\n]*)*")
_REST_OF_LINE = re.compile(r"[ \t]*,?[ \t]*(#[^\r\n]*)?(\r?\n|\Z)")


@dataclass(frozen=True)
class Source:
    """A value that is text already."""

    text: str


def rendered(file: PythonFile, value: Any) -> str:
    """On one line, in the file's language."""
    is_yaml = isinstance(file, DataFile) and not file.is_json
    if isinstance(value, Source):
        return value.text
    if isinstance(value, Mapping):
        return (
            "{" + ", ".join(f"{rendered(file, k)}: {rendered(file, value[k])}" for k in value) + "}"
        )
    if isinstance(value, (list, tuple)):
        return "[" + ", ".join(rendered(file, item) for item in value) + "]"
    if isinstance(value, str):
        if is_yaml and re.fullmatch(r"[A-Za-z_][\w/]*", value):
            return value
        prefers_single = not isinstance(file, DataFile) and file.text.count("'") > file.text.count(
            '"'
        )
        return repr(value) if prefers_single else json.dumps(value)
    if is_yaml and isinstance(value, float):  # YAML takes 1e-05 for text
        return re.sub(r"^(-?\d+)e", r"\1.0e", repr(value))
    return json.dumps(value) if isinstance(file, DataFile) else repr(value)


def item_text(file: PythonFile, holder: ast.AST, key: str, value: Any) -> str:
    text = rendered(file, value)
    if isinstance(value, Mapping) and len(text) > WIDTH // 2:
        lines = ",\n".join(item_text(file, file.tree, *item) for item in value.items())
        text = f"{{\n{textwrap.indent(lines, '    ')}{',' * (not _is_json(file))}\n}}"
    return f"{key}={text}" if isinstance(holder, ast.Call) else f"{rendered(file, key)}: {text}"


def column(file: PythonFile, offset: int) -> int:
    return file.line_and_column(offset)[1] - 1


def starts_line(file: PythonFile, offset: int) -> bool:
    return not file.text[offset - column(file, offset) : offset].strip()


def is_block(file: PythonFile, holder: ast.AST) -> bool:
    return isinstance(file, DataFile) and holder in file.blocks


def relaid(
    file: PythonFile,
    holder: ast.AST,
    removed: Collection[ast.AST],
    first: Mapping[str, Any],
    last: Mapping[str, Any],
) -> Iterator[Edit]:
    """`removed` holds key nodes, and for a call its keywords or arguments."""
    if isinstance(file, DataFile) and holder in file.blocks:
        yield from _relaid_block(file, holder, removed, {**first, **last})
        return
    inside, items = _items(file, holder)
    # An entry that the owner has commented out must still win once it is switched on.
    is_plain = isinstance(holder, ast.Dict) and None not in holder.keys
    hidden = last.keys() & re.findall(r"""#\s*["'](\w+)["']:""", file.code(inside) * is_plain)
    first = {**first, **{key: last[key] for key in last if key in hidden}}
    last = {key: value for key, value in last.items() if key not in hidden}
    before, after = ([item_text(file, holder, *i) for i in new.items()] for new in (first, last))
    kept = [span for key, span in items if key not in removed]
    is_spread = bool(items) and "\n" in file.text[slice(*inside)]
    if is_spread and (kept or before or after):
        yield from _relaid_lines(file, inside, items, removed, before, after)
        return
    texts = [*before, *(file.code(span) for span in kept), *after]
    line = file.text[inside[0] - column(file, inside[0]) : inside[0]]
    opening, between, closing = "", ", ", ""
    is_call = isinstance(holder, ast.Call) and len(before + after) == 1 and "{" not in texts[-1]
    comments = file.code(inside).rstrip() if not items and "#" in file.code(inside) else ""
    is_long = not is_call and len(line) + len(", ".join(texts)) >= WIDTH
    if (before or after) and (is_long or comments):
        indent = line[: len(line) - len(line.lstrip())]
        opening = "\n" + indent + ("\t" if "\t" in indent else "    ")
        between, closing = f",{opening}", "," * (not _is_json(file)) + f"\n{indent}"
        before, after = ([text.replace("\n", opening) for text in new] for new in (before, after))
    if not kept and hidden:
        yield (inside[0], inside[0]), opening + between.join(before + after) + ","
        return
    if not kept:
        inside = (inside[0] + len(comments), inside[1]) if before or after else inside
        yield inside, opening + between.join(before + after) + closing
        return
    yield (inside[0], kept[0][0]), opening + "".join(text + between for text in before)
    yield from (((one[1], other[0]), between) for one, other in zip(kept, kept[1:], strict=False))  # noqa: RUF007
    yield (kept[-1][1], inside[1]), "".join(between + text for text in after) + closing


def _is_json(file: PythonFile) -> bool:
    return isinstance(file, DataFile) and file.is_json


def _skip(file: PythonFile, offset: int) -> int:
    return _FILLER.match(file.text, offset).end()  # type: ignore[union-attr]


def _items(file: PythonFile, holder: ast.AST) -> tuple[Range, list[tuple[ast.AST, Range]]]:
    """What lies between the brackets, and each item with the parentheses around its value."""
    start, end = file.range(holder)
    pairs: list[tuple[ast.AST, ast.AST]]
    if isinstance(holder, ast.Call):
        start = file.text.index("(", file.range(holder.func)[1])
        pairs = [
            (given, given) for given in sorted([*holder.args, *holder.keywords], key=file.range)
        ]
    else:
        assert isinstance(holder, ast.Dict)
        start = file.text.index("{", start)
        pairs = [
            (key or value, value) for key, value in zip(holder.keys, holder.values, strict=True)
        ]
    items, at = [], start + 1
    for key, value in pairs:
        first, last = _skip(file, at), file.range(value)[1]
        if last <= first:  # an alias in YAML, whose node is where its anchor is
            last = first + re.search(r"\*[^\s,}]+", file.text[first:]).end()  # type: ignore[union-attr]
        while (at := _skip(file, last) + 1) < end and file.text[at - 1] == ")":
            last = at
        items.append((key, (first, last)))
    return (start + 1, end - 1), items


def _relaid_lines(
    file: PythonFile,
    inside: Range,
    items: list[tuple[ast.AST, Range]],
    removed: Collection[ast.AST],
    before: list[str],
    after: list[str],
) -> Iterator[Edit]:
    text = file.text
    model = next((span for _, span in items[::-1] if starts_line(file, span[0])), items[0][1])[0]
    gap = "\n" + re.sub(r"\S", " ", text[model - column(file, model) : model])
    before, after = ([item.replace("\n", gap) for item in new] for new in (before, after))
    kept = [span for key, span in items if key not in removed]
    if not kept:
        yield (items[0][1][0], items[-1][1][1]), f",{gap}".join(before + after)
        return
    if before:
        above = re.match(r"(\s*#.*)*\s*", text[inside[0] : kept[0][0]])
        is_below_comments = above and "#" in above[0] and not above[0].split("\n")[0].strip()
        start = text.index("#", inside[0]) if is_below_comments else kept[0][0]
        yield (start, start), "".join(f"{item},{gap}" for item in before)
    tail_rest = _REST_OF_LINE.match(text, items[-1][1][1])
    for at, (key, (start, end)) in enumerate(items):
        if key in removed and (start < kept[-1][0] or tail_rest):
            rest = _REST_OF_LINE.match(text, end)
            if rest and starts_line(file, start):
                yield (start - column(file, start), rest.end()), ""
            elif rest:
                yield (start, rest.start(1) if rest[1] else rest.start(2)), ""
            else:
                yield (start, items[at + 1][1][0]), ""
    end, comma = kept[-1][1], _skip(file, kept[-1][1])
    added = "".join(f",{gap}{item}" for item in after)
    rest = _REST_OF_LINE.match(text, end)
    if not tail_rest or not rest:  # the bracket follows the last item on its line
        if tail_rest or "#" not in text[end : items[-1][1][1]]:
            yield (end, end if tail_rest else items[-1][1][1]), added
        else:
            yield (
                (items[len([s for _, s in items if s[0] <= end])][1][0], inside[1]),
                f",{gap}".join(after),
            )
        return
    ends_with_comma = text[_skip(file, items[-1][1][1])] == ","
    if after:
        if text[comma] != ",":
            yield (end, end), ","
        yield (rest.start(2), rest.start(2)), added[1:] + "," * ends_with_comma
    elif text[comma] == "," and not ends_with_comma:
        yield (comma, comma + 1), ""


def _relaid_block(
    file: DataFile, holder: ast.AST, removed: Collection[ast.AST], added: Mapping[str, Any]
) -> Iterator[Edit]:
    keys = file.keys[holder]
    depth = column(file, file.range(keys[0])[0])
    spans = [_block_item(file, key, depth) for key in keys]
    lines = "".join(_block_lines(file, added, " " * depth))
    if not lines and all(key in removed for key in keys):
        yield (spans[0][0], spans[-1][1]), "{}\n"
        return
    for key, (start, end) in zip(keys, spans, strict=True):
        if key in removed:
            is_alone = starts_line(file, start)
            yield (start - depth if is_alone else start, end), "" if is_alone else "\n"
    if lines:
        end = spans[-1][1]
        yield (end, end), "\n" * (file.text[end - 1] != "\n" and keys[-1] not in removed) + lines


def _block_item(file: DataFile, key: ast.AST, depth: int) -> Range:
    """From the key to the end of the last line of its value."""
    start = file.range(key)[0]
    deeper = (
        rf"(?:(?:[ \t]*(?:#.*)?\r?\n)*(?: {{{depth + 1},}}[^\s#]| {{{depth},}}[-\]}}]\s).*\n?)*"
    )
    return start, re.compile(rf".*\n?{deeper}").match(file.text, start).end()  # type: ignore[union-attr]


def _block_lines(file: DataFile, values: Mapping[str, Any], indent: str) -> Iterator[str]:
    step = re.search(r"(?m)^ +(?=[^\s#])", file.text)
    for key, value in values.items():
        if isinstance(value, Mapping) and value:
            yield f"{indent}{key}:\n"
            yield from _block_lines(file, value, indent + (step[0] if step else "  "))
        else:
            yield f"{indent}{key}: {rendered(file, value)}\n"

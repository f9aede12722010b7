"""The part of a graph of expressions that some layers compute, in a form that can be compared."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from rnn_migrate.export.code import Expression, Function, Part, count_uses

ATTRIBUTE = re.compile(r"(?<=self\.)\w+")
_LITERAL = re.compile(r"(?!e)[-\d.:e+]+|None|True|False|-?torch\..*")
# Lists, fresh zeros and casts read better beside their user than as its arguments.
_FILLER = re.compile(r"\[|\{\}\.new_|\{:4\}\.long\(\)$")


@dataclass(frozen=True)
class Region:
    layers: list[str]
    arguments: list[Expression]
    results: list[Expression]
    shape: tuple[Any, ...]  # equal where the computation is, given layers and arguments in order


def in_order(results: Sequence[Expression]) -> list[Expression]:
    return sorted(count_uses(results), key=lambda code: code.serial)


def layers_in(codes: Iterable[Expression]) -> set[str]:
    return {name for code in codes for name in ATTRIBUTE.findall(code.template)}


def region_of(layers: Collection[str], results: Sequence[Expression]) -> Region | None:
    """From the layers' uses to where they have one result or, failing that, to where they meet."""
    codes = in_order(results)
    uses = {code for code in codes if not layers_in([code]).isdisjoint(layers)}
    behind: dict[Expression, set[Expression]] = {}  # as far back as the uses
    found = None
    for end in codes:
        if end not in uses and behind.keys().isdisjoint(end.operands):
            continue
        inside = behind[end] = {end}.union(*(behind.get(code, ()) for code in end.operands))
        if end.scope.depth or isinstance(end, Function) or not uses <= inside:
            continue
        if end in results or not layers_in(inside) <= {*layers}:
            break
        inside = inside | {part for code in inside for part in code.parts}
        read = {operand for code in codes if code not in inside for operand in code.operands}
        leaving = [code for code in codes if code in inside and code in read]
        if not found or len(leaving) == 1:
            found = _described(inside, leaving)
        if len(leaving) == 1:
            break
    return found if found and {*found.layers} == {*layers} else None


def _described(inside: Collection[Expression], results: list[Expression]) -> Region:
    layers: dict[str, int] = {}
    arguments: list[Expression] = []
    met = [*results]  # in an order that depends on nothing but the computation
    shape: list[Any] = [len(results)]

    def number(code: Expression) -> int | str:
        if not code.operands and _LITERAL.fullmatch(code.template):
            return code.template
        if code not in met:
            met.append(code)
        return met.index(code)

    for code in met:
        if code not in inside and not code.scope.depth and not _FILLER.match(code.template):
            arguments.append(code)
            shape.append("argument")
            continue
        operands = tuple(map(number, (*getattr(code, "parameters", ()), *code.operands)))
        text = ATTRIBUTE.sub(lambda it: str(layers.setdefault(it[0], len(layers))), code.template)
        place = code.operands[0].parts.index(code) if isinstance(code, Part) else None
        shape.append((type(code), text, operands, len(code.operands), place, code.scope.depth))
    return Region([*layers], arguments, results, tuple(shape))

"""Python expressions as a graph, and their printing as a straight run of statements.

Translation builds expressions freely. Only those that the results need are printed, and one
that is used once goes inside its user while the line stays short.
"""

from __future__ import annotations

import builtins
import itertools
import keyword
import re
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass

# How tightly an expression binds. A template asks for a level as in "{:2} * {:3}".
LOOSE, SUM, PRODUCT, UNARY, ATOM = range(5)
LONGEST_EXPRESSION = 68

_serials = itertools.count()


@dataclass(frozen=True, eq=False)
class Scope:
    """The body of a local function."""

    depth: int = 0


TOP = Scope()


class Expression:
    """One expression. It lives in the innermost scope that any of its operands lives in."""

    def __init__(
        self,
        template: str,
        *operands: Expression,
        name: str = "",
        binds: int = ATOM,
        is_layer: bool = False,
        scope: Scope = TOP,
    ) -> None:
        self.template, self.operands, self.name = template, operands, name
        self.binds, self.is_layer = binds, is_layer
        self.scope: Scope = max((scope, *(code.scope for code in operands)), key=lambda s: s.depth)
        self.serial = next(_serials)
        self.parts: list[Part] = []
        self.stands_alone = False  # its name says more than it does

    def unpack(self, names: Iterable[str]) -> list[Expression]:
        """The targets of `a, b = self`."""
        self.parts = [Part("", self, name=name) for name in names]
        return list(self.parts)


class Part(Expression):
    """One of the values that an expression is unpacked into."""


class Parameter(Expression):
    """An argument of a local function."""


class Function(Expression):
    """A local function. Its operands are what it returns."""

    def __init__(
        self,
        name: str,
        parameters: Sequence[Expression],
        results: Sequence[Expression],
        body: Scope,
        at: Scope,
    ) -> None:
        super().__init__("", *results, name=name)
        self.parameters, self.body, self.scope = parameters, body, at
        self.cell = ""  # the class of the recurrent cell that it was traced from


class Loop(Expression):
    """Steps a cell along axis 1. Its parts are the last state.

    The operands are the cell, the sequence, each part's start, and any mask. The template has
    the targets for what the cell returns before its state.
    """


def slots(count: int) -> str:
    return ", ".join(["{}"] * count)


def listed(items: Sequence[Expression]) -> Expression:
    return Expression(f"[{slots(len(items))}]", *items)


class Identifiers:
    """Hands out identifiers that are valid, readable and used only once."""

    def __init__(self, taken: Iterable[str], on_clash: str) -> None:
        self._reserved, self._on_clash = {*taken, *keyword.kwlist}, on_clash
        self._given: set[str] = set()

    def take(self, wanted: str) -> str:
        stem = re.sub(r"[^a-z0-9]+", "_", wanted.lower()).strip("_")[-48:].lstrip("_") or "x"
        if stem[0].isdigit():
            stem = f"layer_{stem}"
        if stem in self._reserved:
            stem += self._on_clash
        numbered = (f"{stem}_{number}" for number in itertools.count(2))
        name = next(n for n in itertools.chain([stem], numbered) if n not in self._given)
        self._given.add(name)
        return name


@dataclass(frozen=True)
class _Text:
    text: str
    binds: int = ATOM
    name: str = ""  # what to call it, should it need a statement
    has_layer: bool = False

    def __format__(self, level: str) -> str:
        return f"({self.text})" if level and self.binds < int(level) else self.text


class Printer:
    """Prints the statements that `results` need. `text` then gives each result's expression."""

    def __init__(
        self,
        results: Sequence[Expression],
        taken: Iterable[str],
        given: Mapping[Expression, str] | None = None,
    ) -> None:
        """`given` has the expressions that already have a name."""
        self._given = given or {}
        self._names = Identifiers([*taken, *dir(builtins)], "_out")
        for name in self._given.values():
            self._names.take(name)
        self._uses = count_uses(results, self._given)
        self._texts: dict[Expression, _Text] = {}
        self._statements: dict[Expression, list[str]] = {}
        for code in sorted(self._uses, key=lambda code: code.serial):
            self._print(code)

    def text(self, code: Expression) -> str:
        return self._texts[code].text

    def needs(self, code: Expression) -> bool:
        return code in self._uses

    def lines(self, scope: Scope = TOP) -> list[str]:
        own = [code for code in self._statements if code.scope is scope]
        own.sort(key=lambda code: code.serial)
        return [line for code in own for line in self._statements[code]]

    def _print(self, code: Expression) -> None:
        if code in self._given:
            self._texts[code] = _Text(self._given[code])
        elif isinstance(code, Parameter):
            self._texts[code] = _Text(self._names.take(code.name))
        elif isinstance(code, Function):
            self._print_function(code)
        elif not isinstance(code, Part):
            self._texts[code] = self._expression(code)
            if isinstance(code, Loop):
                self._print_loop(code)
            elif code.parts:
                self._unpack(code)
            elif code.operands and (self._uses[code] > 1 or code.stands_alone):
                self._assign(code)

    def _expression(self, code: Expression) -> _Text:
        with_layers = [operand for operand in code.operands if self._texts[operand].has_layer]
        for operand in code.operands:
            one_layer_a_line = operand in with_layers and (code.is_layer or len(with_layers) > 1)
            if one_layer_a_line or operand.scope is not code.scope:
                self._assign(operand)
        while True:
            parts = [self._texts[operand] for operand in code.operands]
            text = code.template.format(*parts)
            inlined = [operand for operand in code.operands if self._is_inlined(operand)]
            if len(text) <= LONGEST_EXPRESSION or not inlined:
                break
            self._assign(max(inlined, key=lambda operand: len(self.text(operand))))
        inherited = next((part.name for part in parts if part.has_layer), "")
        name = inherited or code.name or next((part.name for part in parts if part.name), "")
        return _Text(text, code.binds, name, code.is_layer or bool(inherited))

    def _is_inlined(self, code: Expression) -> bool:
        is_list = code.template.startswith("[") and not any(map(self._is_inlined, code.operands))
        plain = type(code) is Expression and bool(code.operands) and not is_list
        return plain and code not in self._statements and code not in self._given

    def _assign(self, code: Expression) -> None:
        if not self._is_inlined(code):
            return
        if code.template.startswith("["):  # a list stays in place; its items move out
            for item in code.operands:
                self._assign(item)
            self._texts[code] = self._expression(code)
            return
        name = self._names.take(self._texts[code].name)
        self._statements[code] = [f"{name} = {self.text(code)}"]
        self._texts[code] = _Text(name)

    def _unpack(self, code: Expression) -> None:
        for part in code.parts:
            self._texts[part] = _Text(self._names.take(part.name) if self.needs(part) else "_")
        targets = ", ".join(map(self.text, code.parts))
        targets = f"({targets},)" if len(code.parts) == 1 else targets
        self._statements[code] = [f"{targets} = {self.text(code)}"]

    def _print_loop(self, code: Loop) -> None:
        cell, sequence, *starts = code.operands
        mask = starts.pop() if len(starts) > len(code.parts) else None
        state = [self._names.take(part.name) for part in code.parts]
        self._texts.update(zip(code.parts, map(_Text, state), strict=True))
        x, steps = self._names.take("x"), f"{self._texts[sequence]:4}.unbind(1)"
        opening, stepped, kept = f"for {x} in {steps}:", state, []
        if mask:
            self._assign(mask)
            step, real, *stepped = map(
                self._names.take, ["step", "real", *(f"new_{name}" for name in state)]
            )
            opening = f"for {step}, {x} in enumerate({steps}):"
            kept = [f"{real} = {self._texts[mask]:4}[:, {step}, None]"]
            for old, new in zip(state, stepped, strict=True):
                kept.append(f"{old} = torch.where({real}, {new}, {old})")
        call = f"{code.template}{', '.join(stepped)} = {self.text(cell)}({', '.join([x, *state])})"
        lines = [f"{name} = {self.text(it)}" for name, it in zip(state, starts, strict=True)]
        self._statements[code] = [*lines, opening, *(f"    {line}" for line in (call, *kept))]

    def _print_function(self, code: Function) -> None:
        for parameter in code.parameters:
            if not self.needs(parameter):
                self._print(parameter)
        name = self._names.take(code.name)
        returned = ", ".join(map(self.text, code.operands))
        body = [*self.lines(code.body), f"return {returned}"]
        header = f"def {name}({', '.join(map(self.text, code.parameters))}):"
        self._statements[code] = ["", header, *(f"    {line}".rstrip() for line in body), ""]
        self._texts[code] = _Text(name)


def renumber(results: Sequence[Expression]) -> None:
    """After operands were replaced: puts each before its users, and keeps the order otherwise."""
    start = next(_serials)
    pending = sorted(count_uses(results), key=lambda code: -code.serial)
    while pending:
        code = pending.pop()
        if waiting := [operand for operand in code.operands if operand.serial < start]:
            pending += [code, *waiting]
        elif code.serial < start:
            code.serial = next(_serials)


def count_uses(
    results: Sequence[Expression], given: Container[Expression] = ()
) -> Counter[Expression]:
    uses: Counter[Expression] = Counter()
    pending = list(results)
    while pending:
        code = pending.pop()
        uses[code] += 1
        if uses[code] == 1 and code not in given:
            pending.extend(code.operands)
    return uses

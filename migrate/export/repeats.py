"""Writes as a class each traced cell, and each computation that repeats with other weights."""

from __future__ import annotations

import builtins
import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from rnn_migrate.export.code import (
    Expression,
    Function,
    Identifiers,
    Printer,
    count_uses,
    renumber,
    slots,
)
from rnn_migrate.export.members import Members, renamed
from rnn_migrate.export.rebuilding import Birth, Frame
from rnn_migrate.export.regions import Region, in_order, layers_in, region_of
from rnn_migrate.export.templates import block, class_block
from rnn_migrate.export.values import ANCHOR, BATCH_SIZE_CODE, STEPS_CODE

SIZES = {BATCH_SIZE_CODE: "batch_size = len({})", STEPS_CODE: "steps = {}.shape[1]"}
# The numbers of a constructor that may differ between a class's objects, by what precedes them.
_SETTINGS = {
    "in_features": r"nn\.Linear\(",
    "out_features": r"nn\.Linear\(\w+, ",
    "in_channels": r"nn\.Conv\dd\(",
    "out_channels": r"nn\.Conv\dd\(\w+, ",
    "std": r"normc_\([\w.]+, ",
}
_NUMBER = re.compile(r"(?<![\w.])(\d[\d.]*(?:e-\d+)?)")


class Repeats:
    """Changes the members, and the graph under `results`: the logits, the values, the state."""

    def __init__(
        self,
        members: Members,
        results: Sequence[Expression],
        taken: Iterable[str],
        batched: dict[Expression, bool],
    ):
        """`batched` has the tensors that give the batch size, and whether they give the steps."""
        self.batched = batched
        self._cells: dict[str, str] = {}  # the name of each class, by its body
        self.members, self.results, self.taken = members, results, [*taken]
        self.classes: list[str] = []

    def fold(self, births: Mapping[int, Birth]) -> None:
        members = self.members
        for name in members.unnamed & members.held.keys():
            if birth := births.get(members.held[name][0]):
                members.stems[name] = birth.variable or members.stems[name]
        for code in in_order(self.results):
            if isinstance(code, Function) and code.cell:
                self._fold_cell(code)
        self._fold_blocks(births)
        policy, value = self._only_in(0), self._only_in(1)
        if len(value) > 1:
            twins = [region_of(side, self.results) for side in (policy[: len(value)], value)]
            if not self._extract("Network", twins, ["policy", "value"]):
                for name in value:
                    if not re.search("val|vf|critic", members.stems[name].lower()):
                        members.stems[name] = f"value_{members.stems[name]}"
        self._rename(members.fresh_names(members.stems))

    def _only_in(self, result: int) -> list[str]:
        """The layers that the logits need and the values do not, or the reverse."""
        own, other = (layers_in(in_order([self.results[at]])) for at in (result, 1 - result))
        return [name for name in self.members.held if name in own - other]

    def _fold_cell(self, step: Function) -> None:
        """It stays a local function if it shares a weight, or reads a tensor from outside."""
        members, inside = self.members, in_order(step.operands)
        own = layers_in(inside) & members.groups.keys()
        older = [code for code in inside if code.serial < step.parameters[0].serial]
        outer = {it for it in older if it.operands or not layers_in([it]) & own}
        source = next((it for it in step.parameters if it in self.batched), None)
        is_shared = own & layers_in(count_uses(self.results, {step}))
        is_closed = outer <= ({ANCHOR, BATCH_SIZE_CODE} if source else set())
        if is_shared or not is_closed or own.isdisjoint(members.held):
            return
        if len({members.stems[name].partition("_")[0] for name in own}) == 1:  # their scope
            for name in own:
                members.stems[name] = members.stems[name].split("_", 1)[-1]
        inner = members.fresh_names([name for name in members.groups if name in own])
        names = Identifiers(self.taken, "_in")
        given = {parameter: names.take(parameter.name) for parameter in step.parameters}
        opening = f"def forward({', '.join(['self', *given.values()])}):"
        sizes = []
        if source:
            given[ANCHOR] = given[source]
            sizes = [SIZES[BATCH_SIZE_CODE].format(given[source])] * (BATCH_SIZE_CODE in outer)
        for code in inside:
            code.name = inner.get(code.name, code.name)
        printer = Printer(step.operands, self.taken, given)
        returned = f"return {', '.join(map(printer.text, step.operands))}"
        forward = block(opening, [*sizes, *printer.lines(), *printer.lines(step.body), returned])
        made = [line for name in inner for line in ("", *members.groups[name])]
        setup = block("def __init__(self):", ["super().__init__()", *made])
        body = renamed("\n".join(class_block("", setup, forward)), inner)
        if body not in self._cells:
            title = self._cells[body] = self._title(step.cell.removesuffix("Cell") + "Cell")
            self.classes += [f"class {title}(nn.Module):{body}", "", ""]
        name = members.nest(inner, step.name.removesuffix("_step"), f"{self._cells[body]}()")
        cell = Expression(f"self.{name}")
        cell.serial = step.serial
        self._replace({step: cell})

    def _title(self, wanted: str) -> str:
        numbered = (f"{wanted}{number}" for number in itertools.count(2))
        self.taken.append(
            next(t for t in itertools.chain([wanted], numbered) if t not in self.taken)
        )
        return self.taken[-1]

    def _replace(self, new: Mapping[Expression, Expression], *others: Expression) -> None:
        self.batched |= {new[old]: self.batched[old] for old in new if old in self.batched}
        for code in [*in_order(self.results), *others]:
            code.operands = tuple(new.get(operand, operand) for operand in code.operands)

    def _fold_blocks(self, births: Mapping[int, Birth]) -> None:
        """A block is what one call of the owner's code made. The innermost come first."""
        made: dict[Frame, set[int]] = defaultdict(set)
        for variable, birth in births.items():
            for frame in birth.frames:
                made[frame].add(variable)
        for owner in dict.fromkeys(frame.owner for frame in sorted(made, key=lambda f: -f.depth)):
            alike = defaultdict(list)
            for frame in (frame for frame in made if frame.owner == owner):
                layers = [name for name, ids in self.members.held.items() if made[frame] >= {*ids}]
                region = region_of(layers, self.results) if len(layers) > 1 else None
                if region and len(region.results) == 1:  # With more, two might await each other.
                    alike[region.shape].append(layers)
            stem = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", owner)
            stem = re.sub(r"^[\d_]*((build|make|create)_(?=[a-z]))?", "", stem) or "block"
            for calls in alike.values():
                value = self._only_in(1)
                if sum(layers[0] not in value for layers in calls) > 1:
                    regions = [region_of(layers, self.results) for layers in calls]
                    title = "".join(word[:1].upper() + word[1:] for word in stem.split("_"))
                    self._extract(title, regions, [stem] * len(calls))

    def _extract(self, title: str, found: Sequence[Region | None], stems: Sequence[str]) -> bool:
        regions, members = [region for region in found if region], self.members
        if len(regions) < len(found) or len({region.shape for region in regions}) > 1:
            return False
        inner = members.fresh_names(regions[0].layers)
        names = [dict(zip(region.layers, inner.values(), strict=True)) for region in regions]
        texts = [
            renamed("\n\n".join("\n".join(members.groups[name]) for name in order), new)
            for new in names
            for order in [sorted(new, key=lambda name: self._place(name, new, inner))]
        ]
        if not (merged := _merged(texts)):
            return False
        constructor, settings = merged
        title = self._title(title)
        forward, passed = self._forward(regions, inner)
        opening = f"def __init__({', '.join(['self', *settings])}):"
        setup = block(opening, ["super().__init__()", "", *constructor.split("\n")])
        self.classes += [*class_block(f"class {title}(nn.Module):", setup, forward), "", ""]
        replaced: dict[Expression, Expression] = {}
        calls = []
        for index, (region, new, stem) in enumerate(zip(regions, names, stems, strict=True)):
            given = ", ".join(f"{key}={values[index]}" for key, values in settings.items())
            name = members.nest(new, stem, f"{title}({given})")
            operands = [region.arguments[at] for at in passed]
            template = f"self.{name}({slots(len(operands))})"
            calls.append(call := Expression(template, *operands, name=name, is_layer=True))
            call.serial = max(result.serial for result in region.results)
            parts = [call]
            if len(region.results) > 1:
                parts = call.unpack(result.name for result in region.results)
            replaced.update(zip(region.results, parts, strict=True))
        self._replace(replaced, *calls)
        renumber(self.results)
        return True

    def _place(self, name: str, new: Mapping[str, str], first: Mapping[str, str]) -> int:
        """Where the first object has the layer that `name` stands for."""
        return [first.get(other) for other in self.members.groups].index(new[name])

    def _forward(
        self, regions: Sequence[Region], inner: Mapping[str, str]
    ) -> tuple[list[str], list[int]]:
        """The method, and which of the regions' arguments it takes."""
        columns = [*zip(*(region.arguments for region in regions), strict=True)]
        common = [{code.template for code in column} for column in columns]
        names = Identifiers([*self.taken, *dir(builtins)], "_in")
        given, passed, sizes = {}, [], []
        order = sorted(range(len(columns)), key=lambda at: columns[at][0].serial)
        for at in order:
            first, *others = columns[at]
            is_plain = len(common[at]) == 1 and first.template.isidentifier()
            name = _name(first) if all(_name(it) == _name(first) for it in others) else "x"
            given[first] = first.template if is_plain else names.take(name)
        sources = [columns[at] for at in order if all(it in self.batched for it in columns[at])]
        timed = [column for column in sources if all(map(self.batched.get, column))]
        for at in order:
            first = columns[at][0]
            usable = timed if first is STEPS_CODE else sources
            if not usable or {*columns[at]} != {first} or first not in (ANCHOR, *SIZES):
                passed.append(at)
            elif first is ANCHOR:
                given[first] = given[usable[0][0]]
            else:
                sizes.append(SIZES[first].format(given[usable[0][0]]))
        results = regions[0].results
        for code in in_order(results):
            code.name = inner.get(code.name, code.name)
        printer = Printer(results, self.taken, given)
        body = [*sizes, *printer.lines(), f"return {', '.join(map(printer.text, results))}"]
        opening = f"def forward({', '.join(['self', *(given[columns[at][0]] for at in passed)])}):"
        return block(opening, [renamed(line, inner) for line in body]), passed

    def _rename(self, names: Mapping[str, str]) -> None:
        self.members.rename(names)
        for code in in_order(self.results):
            code.template = renamed(code.template, names)
            code.name = names.get(code.name, code.name)


def _name(code: Expression) -> str:
    if code.name or not code.operands:
        return code.name or code.template.removeprefix("self.")
    return _name(code.operands[0])


def _merged(texts: Sequence[str]) -> tuple[str, dict[str, tuple[str, ...]]] | None:
    """One constructor for all, and each setting's values. None if they differ in more than that."""
    text, settings = "", dict[str, tuple[str, ...]]()
    for column in itertools.zip_longest(*map(_NUMBER.split, texts), fillvalue=""):
        if len({*column}) == 1:
            text += column[0]
            continue
        name = next((key for key, lead in _SETTINGS.items() if re.search(lead + "$", text)), None)
        if not name or not all(map(_NUMBER.fullmatch, column)):
            return None
        name = next((key for key, values in settings.items() if values == column), name)
        if settings.setdefault(name, column) != column:
            return None
        text += name
    return text, settings

"""Writes the wiring that several classes would repeat once, as a base class."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence

from rnn_migrate.emitting.definitions import Helper, Import
from rnn_migrate.rewrite.classes.drafts import Generated, SharedBase
from rnn_migrate.rewrite.classes.feed_forward import FeedForward
from rnn_migrate.rewrite.classes.methods import Method, indented, lines_of, name_of
from rnn_migrate.rewrite.classes.recurrent import Recurrent
from rnn_migrate.rewrite.classes.stacked_lstm import StackedLSTM
from rnn_migrate.rewrite.classes.wiring import Wiring
from rnn_migrate.rewrite.text import layout
from rnn_migrate.rewrite.text.imports import USUAL_ALIASES

_KINDS: dict[type[Wiring], tuple[str, str]] = {
    FeedForward: ("FeedForwardModel", "a network without state"),
    Recurrent: ("RecurrentModel", "a network with its own state"),
    StackedLSTM: ("StackedLSTMModel", "a network under an LSTM"),
}


class UsualSpelling:
    """That of rules/emitted."""

    def __init__(self) -> None:
        self.meanings: dict[str, Import] = {}

    def spell(self, name: str) -> str:
        library, dot, rest = name.partition(".")
        if library in ("ray", "gymnasium"):
            library, dot, rest = name, "", ""
        local = USUAL_ALIASES.get(library, library.rpartition(".")[2])
        self.meanings[local] = Import(*library.rpartition(".")[::2])
        return local + dot + rest

    def helper(self, name: str) -> str:
        return name


class SharedBases:
    def __init__(self, classes: Iterable[Generated]) -> None:
        self.definitions: dict[str, Helper] = {}
        self.of_class: dict[Generated, SharedBase] = {}
        self._spelling = UsualSpelling()
        for kin in _grouped(classes, lambda each: type(each.wiring)):
            if len(kin) > 1:
                self._share(kin)

    def _share(self, kin: list[Generated]) -> None:
        """Classes whose constructors differ by more than options can still share the rest."""
        built = [each for each in kin if each.opening]
        unlike = [same[0] for same in _grouped(built, lambda e: (e.wiring.options, *e.opening))]
        widest = {each: each.serving(unlike, self._spelling) for each in built}

        def form(each: Generated) -> Hashable:
            """A hook can run twice only if it was converted for that."""
            return each.wiring.model.built_twice, *_essentials(widest[each])

        for alike in _grouped(built, form):
            essentials = _essentials(alike[0].serving(alike, self._spelling))
            self._define({each: essentials + widest[each][len(essentials) :] for each in alike})
        rest = (each for each in kin if each not in self.of_class)
        closing = {each: each.serving([], self._spelling)[len(each.opening) :] for each in rest}
        for alike in _grouped(closing, lambda each: (*_essentials(closing[each]),)):
            self._define({each: closing[each] for each in alike})

    def _define(self, methods: dict[Generated, list[Method]]) -> None:
        if len(methods) < 2:
            return
        first = next(iter(methods))
        common = [one for one in methods[first] if all(one in own for own in methods.values())]
        stem, network = _KINDS[type(first.wiring)]
        numbered = (f"{stem}{number}" for number in itertools.count(2))
        name = next(n for n in itertools.chain([stem], numbered) if n not in self.definitions)
        body = [f'"""The inputs, heads and RLlib methods around {network}."""', *lines_of(common)]
        lines = [f"class {name}({self._spelling.spell(first.wiring.library_base)}):"]
        source = layout.wrap_block("\n".join([*lines, *indented(body)]), 0)
        self.definitions[name] = Helper(source, self._spelling.meanings)
        self.of_class |= dict.fromkeys(methods, SharedBase(name, frozenset(map(name_of, common))))


def _essentials(methods: Sequence[Method]) -> list[Method]:
    """Those that have to agree on the Keras model's inputs and outputs."""
    return [*itertools.takewhile(lambda each: name_of(each) != "value_function", methods)]


def _grouped(
    classes: Iterable[Generated], key: Callable[[Generated], Hashable]
) -> list[list[Generated]]:
    groups = defaultdict(list)
    for each in classes:
        groups[key(each)].append(each)
    return list(groups.values())

"""A converted class, kept apart from its wiring until it is known what other classes share."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import libcst as cst

from rnn_migrate.analysis.models.classes import ProjectClass
from rnn_migrate.analysis.syntax import sole_statement
from rnn_migrate.rewrite.classes.hierarchy import Hierarchy
from rnn_migrate.rewrite.classes.methods import Method, Spelling, indented, lines_of, name_of
from rnn_migrate.rewrite.classes.wiring import RECURRENT_NETWORK, Wiring
from rnn_migrate.rewrite.text import editing


@dataclass(frozen=True)
class SharedBase:
    name: str
    methods: frozenset[str]


@dataclass(eq=False)
class Generated:
    """The methods that one class gains, before and after its own."""

    hierarchy: Hierarchy
    wiring: Wiring
    second_class: str | None = None  # the name of the subclass that has the LSTM, if this is it

    def __post_init__(self) -> None:
        self.opening, self.closing = self._methods(self.wiring, bool(self.second_class))

    def serving(self, peers: Sequence[Generated], imports: Spelling) -> list[Method]:
        """The methods in a form that also serves the other classes."""
        others = [peer.wiring for peer in peers]
        wiring = dataclasses.replace(self.wiring, imports=imports, peers=others)
        opening, closing = self._methods(wiring, any(peer.second_class for peer in peers))
        return opening + closing

    def _methods(self, wiring: Wiring, skips_ancestor: bool) -> tuple[list[Method], list[Method]]:
        if self.second_class:
            return [self.hierarchy.connecting(wiring, True)], wiring.methods()
        opening = [] if wiring.inlined_name else self.hierarchy.opening(wiring, skips_ancestor)
        return opening, self.hierarchy.closing(wiring)


@dataclass(eq=False)
class ClassDraft:
    """`own` is None for a mixin, which gains nothing."""

    cls: ProjectClass
    hierarchy: Hierarchy
    members: list[cst.CSTNode]
    opens_at: int  # the place among the members for the generated constructor
    own: Generated | None = None
    with_lstm: Generated | None = None
    afterword: Sequence[str] = ()  # the statements that follow the class

    @property
    def shareable(self) -> list[Generated]:
        may_share = self.own and self.hierarchy.may_share(self.own.wiring.model)
        return [part for part in (may_share and self.own, self.with_lstm) if part]

    def render(self, bases: Mapping[Generated, SharedBase]) -> editing.Edit:
        cls, module = self.cls, self.cls.module
        members, base = [*self.members], bases.get(self.own) if self.own else None
        if self.own:
            hook = self.hierarchy.built_in_hook(self.own.wiring.model)
            opening, closing = (_not_in(base, m) for m in (self.own.opening, self.own.closing))
            before, after = members[: self.opens_at], members[self.opens_at :]
            gap = editing.blank_lines(1 if opening and after else 0)
            members = [*before, *self._parse(opening, before), *gap, *after]
            members += self._parse(hook + closing, members)
        if len(members) > 1:
            members = [member for member in members if not _is_pass(member)]
        statements, _ = editing.attach_comments(members)
        block = cls.node.body
        block = block if isinstance(block, cst.IndentedBlock) else cst.IndentedBlock([])
        node = cls.node.with_changes(
            body=block.with_changes(body=statements),
            bases=self.hierarchy.bases(cls, self._spelled(base) if base else None),
        )
        lines = self._lstm_class(self.with_lstm, bases) if self.with_lstm else self.afterword
        following = ["", "", *lines] if lines else []
        return [node, *editing.parse_lines(module, following, editing.depth_of(module, cls.node))]

    def _lstm_class(self, stacked: Generated, bases: Mapping[Generated, SharedBase]) -> list[str]:
        base, name = bases.get(stacked), self.cls.name
        first = self._spelled(base) if base else stacked.wiring.imports.spell(RECURRENT_NETWORK)
        inherited = self.hierarchy.wiring(stacked.wiring.model).methods()
        own = [each for each in stacked.opening + stacked.closing if each not in inherited]
        docstring = f'"""{name} under the LSTM that old RLlib\'s `use_lstm` stacked on it."""'
        body = [docstring, *lines_of(_not_in(base, own))]
        return [f"class {stacked.second_class}({first}, {name}):", *indented(body)]

    def _spelled(self, base: SharedBase) -> str:
        return self.hierarchy.imports(self.cls.module).helper(base.name)

    def _parse(self, methods: list[Method], earlier: list[cst.CSTNode]) -> list[cst.CSTNode]:
        """Each method starts with a blank line, which a class's first one does not need."""
        module, is_first = self.cls.module, all(map(_is_pass, earlier))
        depth = editing.depth_of(module, self.cls.node) + 1
        return editing.parse_lines(module, lines_of(methods)[is_first:], depth)


def _not_in(base: SharedBase | None, methods: list[Method]) -> list[Method]:
    return [each for each in methods if not base or name_of(each) not in base.methods]


def _is_pass(member: cst.CSTNode) -> bool:
    return isinstance(sole_statement(member), cst.Pass) and not editing.leading_lines(member)

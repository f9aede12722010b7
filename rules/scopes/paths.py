"""The variable scopes that are open when a line of the hook, or of a helper, runs."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, TypeVar

import libcst as cst

from rnn_migrate.analysis.grouping import connected
from rnn_migrate.analysis.hooks import texts
from rnn_migrate.analysis.hooks.order import function_of
from rnn_migrate.analysis.hooks.texts import Given, Patterns
from rnn_migrate.analysis.models.classes import HOOKS, own_attribute
from rnn_migrate.analysis.syntax import is_name, string_value, walk
from rnn_migrate.rules.scopes.resolution import Passing, Prefix, Unresolved
from rnn_migrate.rules.scopes.templates import Template, templates_in
from rnn_migrate.rules.site import Site
from rnn_migrate.rules.tf1.variable_scopes import VariableScope

T = TypeVar("T")
Place = tuple[Site, cst.CSTNode]
# The scopes around every call of a function, if they are the same. None if they are not known.
Context = tuple[str, ...] | Literal["passed"] | None
LOOPS = (cst.For, cst.While, cst.ListComp, cst.SetComp, cst.DictComp, cst.GeneratorExp)
CHOICES = (*LOOPS, cst.If, cst.IfExp, cst.BooleanOperation, cst.Try)
ANY_PATH = frozenset(["", "*/"])
_CALLED_BY_RLLIB = ("__init__", "value_function")
_PLAIN_DECORATORS = ("rllib.override", "builtins.staticmethod", "builtins.classmethod")


def _remembered(function: Callable[[cst.CSTNode], T], meanwhile: T) -> Callable[[cst.CSTNode], T]:
    """`meanwhile` is the answer for code that calls itself."""
    known: dict[cst.CSTNode, T] = {}

    def answer(node: cst.CSTNode) -> T:
        if node not in known:
            known[node] = meanwhile
            known[node] = function(node)
        return known[node]

    return answer


class Paths:
    def __init__(self, sites: Sequence[Site], scopes: Sequence[VariableScope]) -> None:
        self.templates = templates_in(sites)
        self.flow, self.scopes = sites[0].flow, scopes
        self._by_item = {scope.item: scope for scope in scopes}
        self.site_of: dict[cst.CSTNode, Site] = {
            node: site
            for site in sites
            for node in site.unit.nodes
            if type(node) is cst.FunctionDef
        }
        self._parts = {cls for model in self.flow.models for cls in model.parts}
        self._context = _remembered(self._find_context, None)
        self._runs_once = _remembered(self._find_runs_once, False)
        self._outer_patterns = _remembered(self._find_outer_patterns, ANY_PATH)
        self.calls_of = functools.cache(self._calls_of)

    def check_templates(self) -> None:
        """Each must be made once, by a hook, under a name that no scope may have."""
        given = ((s.given.site, s.given.node("name_or_scope")) for s in self.scopes)
        names = (name and texts.patterns(self.flow, site.module, name) for site, name in given)
        taken = texts.united(found or texts.ANY for found in names) if self.templates else ()
        for template in self.templates.values():
            is_taken = any(texts.may_be_equal(template.name, n.split("/")[0]) for n in taken)
            site, call = template.made
            is_in_hook = self.is_hook(function_of(site.module, call) or call)
            if is_taken or not is_in_hook or not self.runs_once(site, call):
                raise Unresolved

    def is_hook(self, function: cst.CSTNode) -> bool:
        site = self.site_of.get(function)
        name = function.name.value if isinstance(function, cst.FunctionDef) else None
        return bool(site and name in HOOKS and any(m.hook_name == name for m in site.models))

    def _calls_of(self, function: cst.CSTNode) -> list[tuple[Site, cst.Call]] | None:
        """None if it may also be called in ways that cannot be seen."""
        site = self.site_of.get(function)
        if not site or not isinstance(function, cst.FunctionDef):
            return None
        if function.name.value in _CALLED_BY_RLLIB or (site.helper_class and self._has_heirs(site)):
            return None
        marks = (getattr(d.decorator, "func", d.decorator) for d in function.decorators)
        if any(site.external(mark) not in _PLAIN_DECORATORS for mark in marks):
            return None
        found, named = [], self.flow.references[function]
        for module, node in named:
            call, caller = module.parent[node], self._site_at(module.ancestors(node))
            if not isinstance(call, cst.Call) or call.func is not node or not caller:
                return None
            found.append((caller, call))
        is_method = isinstance(site.module.scope_of(function), cst.ClassDef)
        for module in self.flow.modules if is_method and not self.is_hook(function) else ():
            for use in module.attributes.get(function.name.value, ()):
                if not self.flow.functions(module, use) and self._site_at(module.ancestors(use)):
                    return None
        return found if found or self.is_hook(function) else None

    def _has_heirs(self, helper: Site) -> bool:
        others = {site.helper_class for site in self.site_of.values()}
        return any(cls and helper.helper_class in cls.lineage[1:] for cls in others)

    def _site_at(self, around: Iterator[cst.CSTNode]) -> Site | None:
        return next(filter(None, map(self.site_of.get, around)), None)

    def open_at(self, site: Site, node: cst.CSTNode) -> Iterator[VariableScope]:
        """The scopes around `node` in its own function, from the inside out."""
        function = function_of(site.module, node)
        for block in site.module.ancestors(node):
            if block is function:
                return
            if isinstance(block, cst.With):
                found = [scope for item in block.items if (scope := self._by_item.get(item))]
                inside = [scope.item for scope in found if site.module.contains(scope.item, node)]
                own = [scope.item for scope in found].index(inside[0]) if inside else len(found)
                yield from reversed(found[:own])

    def entered_again(self, scope: VariableScope) -> VariableScope | None:
        """The earlier block of the same function whose `as` variable `scope` is given."""
        site, name = scope.given.site, scope.given.node("name_or_scope")
        bindings = site.module.lookup(name.value, name) if isinstance(name, cst.Name) else []
        item = site.module.enclosing(bindings[0].node, cst.WithItem) if len(bindings) == 1 else None
        first = self._by_item.get(item) if item else None
        if not first or site.module.contains(first.block, scope.item):
            return None
        is_near = function_of(site.module, first.item) is function_of(site.module, scope.item)
        return first if is_near else None

    def _local(self, site: Site, node: cst.CSTNode) -> list[cst.BaseExpression] | None:
        """The names of the scopes around `node` in its own function, from the outside in."""
        for scope in self.open_at(site, node):
            scope = self.entered_again(scope) or scope
            name, outer = scope.given.node("name_or_scope"), self._local(site, scope.item)
            found = texts.patterns(self.flow, site.module, name) if name else None
            return [*outer, name] if name and outer is not None and _is_text(found) else None
        return []

    def patterns(self, site: Site, node: cst.CSTNode) -> Patterns:
        """The full names that the scope around `node` may have, each ending in a slash."""
        function = function_of(site.module, node)
        outer = self._outer_patterns(function) if function else ANY_PATH
        return within(outer, self.local_patterns(site, node))

    def local_patterns(self, site: Site, node: cst.CSTNode, given: Given | None = None) -> Patterns:
        for scope in self.open_at(site, node):
            scope = self.entered_again(scope) or scope
            name = scope.given.node("name_or_scope")
            found = texts.patterns(self.flow, site.module, name, given) if name else None
            if not found or not _is_text(found):
                return ANY_PATH  # It may be a scope from anywhere.
            return texts.joined(self.local_patterns(site, scope.item, given), found, frozenset("/"))
        return frozenset([""])

    def _find_outer_patterns(self, function: cst.CSTNode) -> Patterns:
        if template := self.templates.get(function):
            return frozenset([f"{template.name}/"])
        if function in self.site_of and self._is_step(function) and self._keeps_out_of_cells:
            return frozenset(["rnn/"])
        if (calls := self.calls_of(function)) is None or self._is_nested(function):
            return ANY_PATH
        at_root = [frozenset([""])] if self.is_hook(function) else []
        return texts.united([*at_root, *(self.patterns(*call) for call in calls)])

    @functools.cached_property
    def _keeps_out_of_cells(self) -> bool:
        """Whether no other code can name the scope in which a runner steps a cell."""
        runs = (c for site in self.site_of.values() for c in site.unit.calls if _is_run(site, c))
        is_named = any(is_name(arg.keyword, "scope") for call in runs for arg in call.args)
        strings = (text for unit in self.flow.units for text in unit.strings)
        return not is_named and not any("rnn" in text.split("/") for text in strings)

    def _is_nested(self, function: cst.CSTNode) -> bool:
        models = self.site_of[function].models if self.is_hook(function) else ()
        return any(model.cls in self._parts for model in models)

    def runs_once(self, site: Site, node: cst.CSTNode) -> bool:
        """At most, in one run of a hook."""
        function = function_of(site.module, node)
        in_loop = any(isinstance(above, LOOPS) for above in site.module.ancestors(node))
        return function is not None and not in_loop and self._runs_once(function)

    def _find_runs_once(self, function: cst.CSTNode) -> bool:
        site, name = self.site_of.get(function), getattr(function, "name", None)
        calls = self.calls_of(function)
        if site and self._is_step(function):
            calls = self._constructions(site)
        elif site and is_name(name, *_CALLED_BY_RLLIB) and not site.helper_class:
            return True
        if calls is None or self._is_nested(function):
            return False
        return len(calls) <= 1 and all(self.runs_once(*call) for call in calls)

    def _is_step(self, function: cst.CSTNode) -> bool:
        site, name = self.site_of[function], getattr(function, "name", None)
        if not site.helper_class or site.module.scope_of(function) is not site.unit.node:
            return False
        if not is_name(name, "__call__"):
            return is_name(name, "call", "build")
        # Each run makes its layers anew.
        runs = [
            (caller, call)
            for caller in set(self.site_of.values())
            for call in caller.unit.calls
            if _is_run(caller, call)
        ]
        is_one_way = len(runs) == 1 and "bidirectional" not in runs[0][0].callee(runs[0][1])
        in_stack = any(name.endswith("MultiRNNCell") for name in site.group.library_names)
        return is_one_way and not in_stack and self.runs_once(*runs[0])

    def _constructions(self, site: Site) -> list[tuple[Site, cst.Call]] | None:
        """Of a cell class, whose step is built once for each object."""
        cls = site.helper_class
        if not cls or not any(base.endswith("RNNCell") for base in cls.library_bases):
            return None
        found = []
        for module in self.flow.modules:
            for use in module.mentions(cls.name):
                call, caller = module.parent[use], self._site_at(module.ancestors(use))
                if isinstance(call, cst.Call) and caller:
                    found.append((caller, call))
                elif caller is not site:
                    return None
        return found

    def is_known(self, function: cst.CSTNode) -> bool:
        """Whether the scopes around each of its calls are."""
        return self._context(function) is not None

    def prefix(self, site: Site, node: cst.CSTNode, is_whole: bool = True) -> Prefix | None:
        """The path to `node`. Unless `is_whole`, only what tells one run of a hook from another."""
        function = function_of(site.module, node)
        context = self._context(function) if function else None
        if context is not None and (template := self._template_called(site, node)):
            return Prefix(context == "passed", (template.name,))
        local = self._local(site, node) if is_whole else []
        if context is None or local is None or not all(_holds(site, n, node) for n in local):
            return None
        scopes = tuple(string_value(name) or name for name in local)
        return Prefix(True, scopes) if context == "passed" else Prefix(False, context + scopes)

    def _template_called(self, site: Site, node: cst.CSTNode) -> Template | None:
        is_call = self.templates and isinstance(node, cst.Call)
        called = self.flow.functions(site.module, getattr(node, "func", node)) if is_call else ()
        return next((self.templates[f] for _, f in called if f in self.templates), None)

    def _is_lone_step(self, function: cst.CSTNode) -> bool:
        """The step of a cell that is built once in the whole model, and so starts afresh."""
        site = self.site_of.get(function)
        if not site or site.is_built_twice or not self._is_step(function):
            return False
        names = ("call", "__call__")
        steps = [f for f in self.site_of if is_name(getattr(f, "name", None), *names)]
        is_alone = [*filter(self._is_step, steps)] == [function]
        return is_alone and self._keeps_out_of_cells and self._runs_once(function)

    @functools.cached_property
    def _families(self) -> dict[cst.CSTNode, list[cst.CSTNode]]:
        """Methods that override one another take the same parameters."""
        named = connected(list(self.site_of), lambda f: (n for _, n in self.flow.references[f]))
        return {function: family for family in named for function in family}

    def _find_context(self, function: cst.CSTNode) -> Context:
        if self._is_lone_step(function):
            return ("rnn",)
        family = self._families.get(function, [function])
        if function is not family[0]:
            return self._context(family[0])
        found: set[Prefix | None] = set()
        for member in family:
            if (calls := self.calls_of(member)) is None or self._is_nested(member):
                return None
            found |= {self.prefix(*call) for call in calls}
            if self.is_hook(member):
                found.add(Prefix(from_parameter=self.site_of[member].is_built_twice))
        if None in found:
            return None
        only = found.pop()
        if only and not found and not only.from_parameter:
            if len(literal := [s for s in only.scopes if isinstance(s, str)]) == len(only.scopes):
                return tuple(literal)
        can_take = all(self.site_of[f].may_take_scope for f in family if self.is_hook(f))
        return "passed" if can_take else None

    def pass_down(self, passing: Passing, function: cst.CSTNode, is_prefix: bool) -> None:
        """Gives a function the parameter, and so its callers, as far up as they need it."""
        pending = [function]
        while pending:
            for member in set(self._families[pending.pop()]) - passing.takers:
                passing.takers.add(member)
                passing.makers |= {member} if self._is_lone_step(member) else set()
                for site, call in self.calls_of(member) or ():
                    prefix = self.prefix(site, call) if is_prefix else Prefix(True)
                    caller = function_of(site.module, call)
                    assert prefix and caller
                    passing.given[call] = prefix
                    pending += [caller] if prefix.from_parameter else []

    def free_name(self, *wishes: str) -> str:
        taken = {name for module in self.flow.modules for name in module.bindings[module.tree]}
        for function, site in self.site_of.items():
            taken.update(site.module.bindings[function])
        candidates = (*wishes, *(wishes[0] + "_" * count for count in range(1, len(taken) + 2)))
        return next(name for name in candidates if name not in taken)


def within(outer: Patterns, inner: Patterns) -> Patterns:
    """A scope whose name is not known may not nest at all."""
    is_free = any(pattern.startswith("*") for pattern in inner)
    return inner | texts.joined(outer, inner) if is_free else texts.joined(outer, inner)


def _is_run(site: Site, call: cst.Call) -> bool:
    return site.callee(call).endswith("_rnn")


def _is_text(found: Patterns | None) -> bool:
    return bool(found and texts.NONE not in found)


def _holds(site: Site, name: cst.BaseExpression, node: cst.CSTNode) -> bool:
    """Whether a scope's name would come out the same if it were worked out again at `node`."""
    module = site.module
    block = module.enclosing(name, cst.With)
    if not block or not module.contains(block, node):
        return string_value(name) is not None
    for part in walk(name):
        if isinstance(part, cst.Call) and not texts.patterns(site.flow, module, part):
            return False
        if (member := own_attribute(module, part)) and site.flow.assigned_to(member, site.models):
            return False
        if isinstance(part, cst.Name) and module.is_read(part):
            bindings = module.lookup(part.value, part)
            is_rebound = any(module.contains(block, binding.node) for binding in bindings)
            if is_rebound or bindings != module.lookup(part.value, node):
                return False
    return True

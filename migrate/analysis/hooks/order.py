"""In which order the parts of one function can run."""

from __future__ import annotations

import functools

import libcst as cst

from rnn_migrate.analysis.module import FUNCTIONS, Binding, Module
from rnn_migrate.analysis.syntax import children

_LOOPS = (cst.For, cst.While, cst.ListComp, cst.SetComp, cst.DictComp, cst.GeneratorExp)
_ASSIGNMENTS = (cst.Assign, cst.AugAssign, cst.AnnAssign)


def function_of(module: Module, node: cst.CSTNode) -> cst.CSTNode | None:
    return next((above for above in module.ancestors(node) if isinstance(above, FUNCTIONS)), None)


def can_follow(module: Module, first: cst.CSTNode, later: cst.CSTNode) -> bool:
    """Whether `later` can run after `first` in one call. Of two functions, either can be last."""
    function = function_of(module, first)
    if function is not function_of(module, later):
        return True
    ours, theirs = (_path(module, node, function) for node in (first, later))
    for common, _, a, b in zip(ours, theirs, ours[1:], theirs[1:], strict=False):
        if isinstance(common, _LOOPS):
            return True
        if a is not b:
            return _comes_later(common, a, b)
    return False


def reaching(module: Module, name: cst.Name) -> list[Binding]:
    """The bindings whose value `name` can hold where it is read."""
    bindings = module.lookup(name.value, name)
    if len(bindings) < 2 or bindings[0].scope is not function_of(module, name):
        return bindings
    earlier = [b for b in bindings if b.kind == "param" or can_follow(module, b.node, name)]
    around = set(module.ancestors(name))
    for binding in reversed(earlier):
        line = module.enclosing(binding.node, cst.SimpleStatementLine)
        block = module.parent[line] if line and binding.kind == "assign" else None
        if line and block in around and line not in around:
            branch = next(n for n in (name, *around) if module.parent.get(n) is block)
            if _comes_later(module.parent[line], line, branch):  # It always runs first.
                return earlier[earlier.index(binding) :]
    return earlier


def _path(module: Module, node: cst.CSTNode, function: cst.CSTNode | None) -> list[cst.CSTNode]:
    path = [node, *module.ancestors(node)][::-1]
    return path[path.index(function) :] if function else path


def _comes_later(parent: cst.CSTNode, first: cst.CSTNode, later: cst.CSTNode) -> bool:
    if isinstance(parent, _ASSIGNMENTS):
        return first is parent.value
    if isinstance(parent, cst.If | cst.IfExp):
        return first is parent.test
    return _places(parent)[first] < _places(parent)[later]


@functools.lru_cache(maxsize=64)
def _places(parent: cst.CSTNode) -> dict[cst.CSTNode, int]:
    return {child: place for place, child in enumerate(children(parent))}

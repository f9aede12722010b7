"""Takes out of a helper the methods and the options that nothing uses."""

from __future__ import annotations

import ast
import functools
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace

from rnn_migrate.emitting.definitions import Helper
from rnn_migrate.emitting.folding import GONE, Change, changed, code_of, folded, settled
from rnn_migrate.emitting.wrapping import LINE_LENGTH
from rnn_migrate.parsing import parse_module

# What calls give to each function: keywords, and positions. EVERYTHING where that cannot be told.
Given = Mapping[str, Collection[str | int]]
EVERYTHING = "*"


def given_in(trees: Iterable[ast.AST]) -> dict[str, set[str | int]]:
    given: dict[str, set[str | int]] = defaultdict(set)
    callees = set()
    for node in (node for tree in trees for node in ast.walk(tree)):
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            callees.add(node.func)
            given[node.func.id] |= {keyword.arg or EVERYTHING for keyword in node.keywords}
            given[node.func.id] |= {
                EVERYTHING if isinstance(arg, ast.Starred) else place
                for place, arg in enumerate(node.args)
            }
        elif isinstance(node, ast.Name) and node not in callees:
            given[node.id].add(EVERYTHING)
    return dict(given)


def overridden(name: str, helpers: Iterable[Helper]) -> set[str]:
    """The methods of a class that serves only as a base, which each of its heirs replaces."""
    heirs = []
    for node in (helper.node for helper in helpers if name in helper.names):
        code = ast.unparse(node)
        is_heir = isinstance(node, ast.ClassDef) and [*map(ast.unparse, node.bases)] == [name]
        if not is_heir or "super()" in code or len(re.findall(rf"\b{name}\b", code)) > 1:
            return set()
        heirs.append({getattr(member, "name", "") for member in getattr(node, "body", ())})
    return set.intersection(*heirs) if heirs else set()


def with_methods(helper: Helper, wanted: Collection[str], hidden: Collection[str]) -> Helper:
    """Less the `hidden` methods, and those only ever called by name unless they are wanted."""
    assert isinstance(helper.node, ast.ClassDef)
    names = (member.name for member in helper.node.body[1:] if isinstance(member, ast.FunctionDef))
    gone = (n for n in names if n in hidden or not (n.startswith("__") or n in wanted))
    return settled(helper, {f"{helper.node.name}.{name}": GONE for name in gone})


def with_options(helper: Helper, given: Collection[str | int]) -> Helper:
    """Less each parameter that no call gives and that only chooses a branch, function or prefix.

    With it goes a paragraph of the docstring that names it in backticks.
    """
    function = _callee(helper.node)
    if not function or function.decorator_list or EVERYTHING in given:
        return helper
    names = [arg.arg for arg in function.args.args][function is not helper.node :]
    optional = [*enumerate(names)][len(names) - len(function.args.defaults) :]
    unused = tuple(name for place, name in optional if place not in given and name not in given)
    return replace(helper, source=functools.reduce(_without, unused, helper.source))


def _callee(node: ast.stmt) -> ast.FunctionDef | None:
    members = node.body if isinstance(node, ast.ClassDef) else ()
    found = next((m for m in members if getattr(m, "name", "") == "__init__"), node)
    return found if isinstance(found, ast.FunctionDef) else None


@functools.cache
def _without(original: str, name: str) -> str:
    source = folded(changed(original, _substitutions(original, name)))
    top = parse_module(source).body[0]
    if _uses(top, name) or sum(getattr(n, "arg", "") == name for n in _parameters(top)) > 1:
        return original
    source = re.sub(rf'\n\n(?:(?!\n\n|""").)*`{name}`.*?(?=\n\n|\n *""")', "", source, flags=re.S)
    source = re.sub(r'("""[^\n"]+)\n *"""', r'\1"""', source)
    return _without_parameter(source, name)


def _parameters(top: ast.stmt) -> list[ast.arg]:
    return [node for node in ast.walk(top) if isinstance(node, ast.arg)]


def _uses(top: ast.stmt, name: str) -> list[ast.Name | ast.Attribute]:
    """Of the parameter, and of the attribute that keeps it."""
    named = (node for node in ast.walk(top) if isinstance(node, ast.Name | ast.Attribute))
    return [node for node in named if ast.unparse(node) in (name, f"self.{name}")]


def _substitutions(source: str, name: str) -> Iterator[Change]:
    top = parse_module(source).body[0]
    function = _callee(top)
    assert function
    pairs = zip(function.args.args[::-1], function.args.defaults[::-1], strict=False)
    default = next(default for arg, default in pairs if arg.arg == name)
    parent = {child: node for node in ast.walk(top) for child in ast.iter_child_nodes(node)}
    for use in _uses(top, name):
        above = parent[use]
        if isinstance(above, ast.Assign) and ast.unparse(above) == f"self.{name} = {name}":
            yield from [(above, "")] if use is above.value else ()
        elif isinstance(default, ast.Constant):
            is_test = getattr(above, "test", None) is use or isinstance(above, ast.BoolOp)
            is_test |= ast.unparse(above) in (f"{name} is None", f"{name} is not None")
            is_test |= default.value == "" and getattr(above, "left", None) is use
            is_flag = isinstance(default.value, bool) and isinstance(above, ast.keyword)
            yield from [(use, code_of(source, default))] if is_test or is_flag else ()
        elif getattr(above, "func", None) is use:
            yield use, code_of(source, default)


def _without_parameter(source: str, name: str) -> str:
    function = _callee(parse_module(source).body[0])
    assert function
    indent = " " * function.col_offset
    head = re.compile(rf"^{indent}def {function.name}\((.*?),?\s*\):$", re.S | re.M)
    found = head.search(source)
    assert found
    kept = (part.strip() for part in re.split(r",\s+(?=[*\w]+(?:=|,|$))", found[1]))
    inside = ", ".join(part for part in kept if not part.startswith(f"{name}="))
    if len(f"{indent}def {function.name}({inside}):") > LINE_LENGTH:
        spread = len(f"{indent}    {inside}") > LINE_LENGTH
        rows = [f"{part}," for part in re.split(r", (?=[*\w]+(?:=|,|$))", inside)]
        inside = "".join(f"\n{indent}    {row}" for row in (rows if spread else [inside]))
        inside += f"\n{indent}"
    return f"{source[: found.start()]}{indent}def {function.name}({inside}):{source[found.end() :]}"

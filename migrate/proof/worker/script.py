"""Finds the top-level statements that a name needs, so that the rest of a script never runs."""

import ast
import copy
import dis
import re
import types
from typing import Iterator, List, Optional, Sequence, Set

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_INNER_SCOPES = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_IMPORTS = (ast.Import, ast.ImportFrom)
# Calls that bind no name, yet change what imports find or what layers compute.
_SETTING = re.compile(
    r"sys\.path\.\w+|.*\.(set_image_data_format|set_floatx|set_epsilon|DEFINE_\w+)"
    r"|.*\.register_custom_(model|preprocessor|action_dist)"
)
# Methods that start work on an object, as opposed to filling it in.
_WORK = re.compile(r"train|run|fit|learn|start|join|step|render|main|serve|restore|save|close")


class Statement:
    def __init__(self, node: ast.stmt, path: str, flags: int, in_main: bool) -> None:
        self.node, self.in_main = node, in_main
        module = ast.parse("")
        module.body = [node]
        self.code = compile(module, path, "exec", flags, dont_inherit=True)
        self.reads = set(_names_read(self.code))
        self.binds: Set[str] = set()
        self.assigns_into: Set[str] = set()
        self.calls_on: Set[str] = set()
        self._scan(node)
        decorators = (getattr(d, "func", d) for d in getattr(node, "decorator_list", ()))
        self.decorated_by = {dotted(decorator).split(".")[0] for decorator in decorators}
        call = node.value if isinstance(node, ast.Expr) else None
        self.call = dotted(call.func) if isinstance(call, ast.Call) else ""

    @property
    def is_import(self) -> bool:
        return isinstance(self.node, _IMPORTS)

    @property
    def is_star_import(self) -> bool:
        return self.is_import and "*" in self.binds

    @property
    def is_setting(self) -> bool:
        return bool(_SETTING.fullmatch(self.call))

    def _scan(self, node: ast.AST) -> None:
        if isinstance(node, _SCOPES):
            self.binds.add(node.name)
            return
        if isinstance(node, _IMPORTS):
            self.binds.update(alias.asname or alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            self.binds.add(node.id)
        elif isinstance(node, (ast.Attribute, ast.Subscript)) and isinstance(node.ctx, ast.Store):
            self.assigns_into.add(dotted(node).split(".")[0])
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            owner, *attributes = dotted(node.value.func).split(".")
            if attributes and not _WORK.fullmatch(attributes[-1]):
                self.calls_on.add(owner)
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, _INNER_SCOPES):
                self._scan(child)


class Script:
    """The body of a module, or of a factory function, as separately runnable statements."""

    def __init__(self, body: Sequence[ast.stmt], path: str, flags: int) -> None:
        self.statements: List[Statement] = []
        for node in body:
            in_main = _is_main_guard(node)
            for part in node.body if in_main else [node]:  # type: ignore[attr-defined]
                for single in _one_import_each(part):
                    if not _leaves_function(single):
                        self.statements.append(Statement(single, path, flags, in_main))

    def binders(self, name: str) -> List[Statement]:
        """What importing the module binds; failing that, what running it as a script does."""
        found = [statement for statement in self.statements if name in statement.binds]
        return [statement for statement in found if not statement.in_main] or found

    def shapers(self, name: str) -> List[Statement]:
        """The statements that bind the name or fill its object in."""
        binders = self.binders(name)
        if not binders:
            return []
        # `ray.init()` is a call on an imported name, and no part of what `ray` means.
        imported = any(binder.is_import for binder in binders)
        as_script = binders[0].in_main
        return binders + [
            statement
            for statement in self.statements
            if (as_script or not statement.in_main)
            and (name in statement.assigns_into or (not imported and self._fills(statement, name)))
        ]

    def _fills(self, statement: Statement, name: str) -> bool:
        """By a method of the object, or by a decorator that may enter a function in it."""
        makers = (binder for used in statement.decorated_by for binder in self.binders(used))
        is_named = name in statement.calls_on or name in statement.decorated_by
        return is_named or any(name in maker.reads for maker in makers)

    def needed_by(self, starts: Sequence[Statement]) -> List[Statement]:
        needed, pending = set(starts), list(starts)
        while pending:
            for name in pending.pop().reads:
                fresh = set(self.shapers(name)) - needed
                needed |= fresh
                pending += fresh
        return [statement for statement in self.statements if statement in needed]


def dotted(node: ast.AST) -> str:
    if isinstance(node, ast.Attribute):
        return dotted(node.value) + "." + node.attr
    if isinstance(node, ast.Subscript):
        return dotted(node.value)
    return node.id if isinstance(node, ast.Name) else "?"


def find_function(tree: ast.AST, name: str) -> Optional[ast.FunctionDef]:
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef) and node.name == name.split(".")[-1]:
            return node
    return None


def _names_read(code: types.CodeType) -> Iterator[str]:
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_NAME", "LOAD_GLOBAL"):
            yield instruction.argval
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names_read(constant)


def _is_main_guard(node: ast.stmt) -> bool:
    test = ast.dump(node.test) if isinstance(node, ast.If) else ""
    return "'__name__'" in test and "'__main__'" in test and "NotEq" not in test


def _leaves_function(node: ast.AST) -> bool:
    if isinstance(node, (ast.Return, ast.Nonlocal)):
        return True
    children = () if isinstance(node, _SCOPES) else ast.iter_child_nodes(node)
    return any(_leaves_function(child) for child in children)


def _one_import_each(node: ast.stmt) -> Iterator[ast.stmt]:
    if not isinstance(node, _IMPORTS):
        yield node
        return
    for alias in node.names:
        single = copy.copy(node)
        single.names = [alias]
        yield single

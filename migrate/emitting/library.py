"""Completes generated code with the helpers and imports that it uses, and with no others."""

from __future__ import annotations

import ast
import itertools
import sys
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from rnn_migrate.emitting.definitions import (
    Helper,
    Import,
    definitions,
    global_names,
    imports_in,
    needed_for,
    packaged,
)
from rnn_migrate.emitting.trimming import given_in, with_options
from rnn_migrate.emitting.wrapping import LINE_LENGTH, wrapped
from rnn_migrate.parsing import parse_module


class Library:
    """Top-level definitions, from files whose text is copied and never imported."""

    def __init__(self, files: Iterable[str], imports: str = "", private: Iterable[str] = ()):
        """`files` are paths in this package, and `imports` what else the generated code needs.

        Only that code calls what the `private` files define, so options that it never gives go.
        """
        own = [*map(packaged, private)]
        texts = [imports, *own, *map(packaged, files)]
        self.definitions = {name: helper for text in texts for name, helper in definitions(text)}
        self.imports = {k: v for text in texts for k, v in imports_in(parse_module(text)).items()}
        self.imports = {k: v for k, v in self.imports.items() if k not in self.definitions}
        self._private = {name for text in own for name, _ in definitions(text)}

    def names(self) -> list[str]:
        return [*self.definitions, *self.imports]

    def complete(self, header: str, code: str) -> str:
        read, tree = global_names(code), parse_module(code if self._private else "")

        def fitted(name: str, users: Mapping[str, Helper]) -> Helper:
            helper = self.definitions[name]
            if name not in self._private:
                return helper
            given = given_in([tree, *(user.node for user in users.values())]).get(name, ())
            helper = with_options(helper, given)
            return replace(helper, source=wrapped(helper.source))

        helpers = needed_for(read, self.definitions, fitted).values()
        used = read.union(*(helper.names for helper in helpers))
        imports = _import_block({name: it for name, it in self.imports.items() if name in used})
        sources = (helper.source.rstrip() for helper in helpers)
        return "\n\n\n".join([f"{header}\n\n{imports}", *sources, wrapped(code)]) + "\n"

    def around(self, header: str, name: str) -> str:
        """A module of one definition and of what that needs."""
        return self.complete(header, self.definitions.pop(name).source.rstrip())


def _import_block(imports: Mapping[str, Import]) -> str:
    """In the order of isort."""
    aliases = [(it.source, it.alias(local)) for local, it in imports.items()]
    aliases.sort(key=lambda item: (item[0].lower(), member_order(item[1])))
    standard: list[str] = []
    others: list[str] = []
    for source, group in itertools.groupby(aliases, key=lambda item: item[0]):
        names = [alias for _, alias in group]
        for line in (import_text(source, n) for n in ([names] if source else zip(names))):
            is_standard = line.split()[1].partition(".")[0] in sys.stdlib_module_names
            (standard if is_standard else others).append(line)
    return "\n\n".join("\n".join(block) for block in (standard, others) if block)


def member_order(alias: ast.alias) -> tuple[bool, bool, str]:
    """Constants, then classes, then the rest."""
    name = alias.name
    return not (name.isupper() and len(name) > 1), not name[0].isupper(), name.lower()


def import_text(source: str, aliases: Collection[ast.alias], indent: str = "") -> str:
    names = [ast.unparse(alias) for alias in aliases]
    head = f"from {source} import " if source else "import "
    if not source or len(indent + head + ", ".join(names)) <= LINE_LENGTH:
        return head + ", ".join(names)
    return head + "(\n" + "".join(f"{indent}    {name},\n" for name in names) + f"{indent})"

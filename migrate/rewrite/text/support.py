"""The module that holds the helpers of several files, and how each of those imports it."""

from __future__ import annotations

import ast
import itertools
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from rnn_migrate.analysis.workspace import Workspace, module_name
from rnn_migrate.emitting.definitions import Helper, definitions
from rnn_migrate.rewrite.text.editing import fresh_name
from rnn_migrate.rewrite.text.helper_library import Supply, library
from rnn_migrate.rewrite.text.import_lines import with_imports

MODULE_NAME = "migrated_layers"
DOCSTRING = '"""Layers and functions that the migrated models share."""'
# A file that is loaded so cannot import its neighbour.
_LOAD_BY_PATH = ("spec_from_file_location", "SourceFileLoader", "load_source", "run_path")


@dataclass(frozen=True)
class SupportModule:
    path: Path
    root: Path
    users: list[Path]
    helpers: Mapping[str, Helper]

    def import_names(self, workspace: Workspace, user: Path) -> list[str]:
        """One name, or a relative and a plain one where the file may be loaded in either way."""
        absolute = module_name(self.path, self.root)
        relative = "." * len(user.relative_to(self.path.parent).parts) + self.path.stem
        own = [name for name, _ in workspace.imports_of(user)]
        outer = [name for _, name in workspace.importers(user)]
        is_package = workspace.sources.is_file(self.path.with_name("__init__.py"))
        is_script = "__main__" in workspace.text(user) or _starts_ray(workspace.text(user))
        if self.path.parent == self.root and user.parent != self.root:
            return [absolute]  # No relative import leads out of a top-level package.
        if own:  # These already tie the file to one way.
            return [relative if all(name.startswith(".") for name in own) else absolute]
        depths = {name.count(".") for name in outer if not name.startswith(".")}
        if len(depths) == 1 and not (is_script and "." in absolute):
            return [absolute]
        if user.parent != self.path.parent:
            return [absolute if is_script else relative]
        if not depths and is_script != bool(is_package or outer):
            return [absolute if is_script else relative]
        return [relative, self.path.stem]

    def text(self, workspace: Workspace) -> str:
        """The module with its helpers added to any that an earlier run put there."""
        is_new = not workspace.sources.is_file(self.path)
        old = DOCSTRING + "\n\n" if is_new else workspace.text(self.path)
        present = dict(definitions(old))
        new = [helper for name, helper in self.helpers.items() if name not in present]
        known = {name for helper in present.values() for name in helper.meanings.values()}
        imports = (item for helper in new for item in helper.imports.items())
        wanted = {it.dotted: local for local, it in imports if it not in known}
        head = with_imports(self.path, old.replace("\r\n", "\n"), wanted, is_local=lambda _: False)
        text = "\n\n".join([head.rstrip() + "\n", *(helper.source for helper in new)])
        return text.replace("\n", "\r\n") if "\r\n" in old + workspace.text(self.users[0]) else text


def sharing_root(workspace: Workspace, path: Path) -> Path:
    """Equal for files that can share a module. A notebook, or standard input, stands alone."""
    return workspace.import_root(path) if path.suffix == ".py" and path.exists() else path


def support_module(
    workspace: Workspace, root: Path, supply: Supply, needs: Mapping[Path, Sequence[str]]
) -> SupportModule | None:
    """If the files of an import root would otherwise repeat a helper, or already have one."""
    if not needs or root in needs:
        return None
    helpers = supply.needed_for(name for names in needs.values() for name in names)
    path = _path_for(workspace, Path(os.path.commonpath([p.parent for p in needs])), helpers)
    counts = itertools.accumulate(len(supply.needed_for(names)) for names in needs.values())
    is_repeated = any(count > len(helpers) for count in counts)
    may_import = is_repeated and not workspace.mentioning(*_LOAD_BY_PATH)
    if may_import or workspace.sources.is_file(path):
        return SupportModule(path, root, [*needs], helpers)
    return None


def _path_for(workspace: Workspace, folder: Path, helpers: Mapping[str, Helper]) -> Path:
    """An earlier run's module serves unless it means something else by one of the names."""

    def is_taken(stem: str) -> bool:
        path = folder / f"{stem}.py"
        if not workspace.sources.is_file(path):
            return False
        if not workspace.text(path).startswith(DOCSTRING) or not workspace.outline(path).tree.body:
            return True
        present = dict(definitions(workspace.text(path)))
        forms = {n: (helpers[n], library().get(n, helpers[n])) for n in present.keys() & helpers}
        return not all(any(_parts(f) <= _parts(present[n]) for f in forms[n]) for n in forms)

    return folder / f"{fresh_name(MODULE_NAME, is_taken)}.py"


def _parts(helper: Helper) -> set[str]:
    """Whatever a formatter has done to them."""
    nodes = helper.node.body if isinstance(helper.node, ast.ClassDef) else [helper.node]
    return {re.sub(r"\s", "", ast.unparse(node)) for node in nodes}


def _starts_ray(text: str) -> bool:
    return bool(re.search(r"^ray\.init\(", text, re.M))

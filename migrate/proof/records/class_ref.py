"""Where a class is, and what its source says of it."""

from __future__ import annotations

import ast
import os
import re
import tokenize
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from rnn_migrate.parsing import parse_module
from rnn_migrate.proof.records.setup import Setup


@dataclass(frozen=True)
class ClassRef:
    path: Path
    root: Path  # the sys.path entry under which `module` imports
    module: str
    name: str
    factory: str | None = None
    overlay: Mapping[str, str] = field(default_factory=dict)  # text that stands in for files
    project: Path | None = None  # Imports are also looked up in each folder up to this one.

    def read(self, path: Path) -> str:
        if str(path) in self.overlay:
            return self.overlay[str(path)]
        with tokenize.open(path) as file:
            return file.read()

    def relative(self, path: Path) -> str:
        return str(self.without_root(str(path)))

    def without_root(self, data: Any) -> Any:
        """JSON data with its paths made relative, so that it means the same on any machine."""
        if isinstance(data, dict):
            return {key: self.without_root(value) for key, value in data.items()}
        if isinstance(data, list):
            return [self.without_root(value) for value in data]
        prefix = os.path.join(self.root, "")
        if not isinstance(data, str) or not self.root.name or prefix not in data:
            return data
        # Only where a path starts: "/app/" is also inside "/app/src/app/model.py".
        return re.sub(rf"(?<![\w./\\-]){re.escape(prefix)}", "", data)

    def statements(self, path: Path) -> list[ast.AST]:
        try:
            return list(ast.walk(parse_module(self.read(path))))
        except (OSError, SyntaxError, ValueError):
            return []  # The worker will meet the same error, and tell its line.

    def classes(self) -> dict[str, ast.ClassDef]:
        return {n.name: n for n in self.statements(self.path) if isinstance(n, ast.ClassDef)}

    def lineage(self) -> list[tuple[Path, ast.ClassDef]]:
        """The class, and those above it that the project defines, each with its file."""
        wanted, found = [(self.path, self.name)], []
        for path, name in wanted:
            for node in self.statements(path):
                above = []
                if isinstance(node, ast.ClassDef) and node.name == name:
                    found.append((path, node))
                    above = [(path, ast.unparse(base)) for base in node.bases]
                elif isinstance(node, ast.ImportFrom):
                    names = [a.name for a in node.names if (a.asname or a.name) == name]
                    above = [(file, n) for n in names for file in self._files_of(node, path)]
                wanted += [entry for entry in above if entry not in wanted]
        return found

    def methods(self) -> dict[str, tuple[Path, ast.FunctionDef]]:
        """The class's own and those that it inherits in the project, each with its file."""
        members = [(path, node) for path, cls in reversed(self.lineage()) for node in cls.body]
        return {f.name: (path, f) for path, f in members if isinstance(f, ast.FunctionDef)}

    def _files_of(self, statement: ast.ImportFrom, importer: Path) -> list[Path]:
        folders = importer.parents[statement.level - 1 : statement.level] or self._roots()
        stems = [Path(folder, *(statement.module or "").split(".")) for folder in folders]
        files = [file for stem in stems for file in (Path(f"{stem}.py"), stem / "__init__.py")]
        return [file for file in files if str(file) in self.overlay or file.is_file()][:1]

    def _roots(self) -> list[Path]:
        above = [f for f in self.path.parents if self.project and f.is_relative_to(self.project)]
        return list(dict.fromkeys([self.root, self.path.parent, *above]))

    def is_rlmodule(self) -> bool:
        bases = (ast.unparse(base) for _, node in self.lineage() for base in node.bases)
        return any(base.endswith(("RLModule", "ValueFunctionAPI")) for base in bases)

    def carries_state(self) -> bool:
        initial = self.methods().get("get_initial_state")
        return initial is not None and ast.unparse(initial[1].body[-1]) != "return []"

    def for_setup(self, setup: Setup) -> ClassRef:
        """Under `use_lstm`, the recurrent subclass that was generated, if there is one."""
        name = setup.new_model or self.name
        if setup.config.get("use_lstm"):
            for other, node in self.classes().items():
                derives = any(ast.unparse(base) == name for base in node.bases)
                if derives and re.fullmatch(f"{re.escape(name)}LSTM_*", other):
                    return replace(self, name=other)
        return replace(self, name=name)

    def for_worker(self, setup: Setup) -> dict[str, Any]:
        return self.for_loading() | {"arguments": setup.arguments}

    def for_loading(self) -> dict[str, Any]:
        """A relative import shows that the folders above are packages, `__init__.py` or not."""
        top = [node for node in self.statements(self.path) if getattr(node, "col_offset", 1) == 0]
        depth = max((node.level for node in top if isinstance(node, ast.ImportFrom)), default=0)
        root, module = self.root, self.module
        for _ in range(depth - len(self.path.parent.parts) + len(root.parts)):
            root, module = root.parent, f"{root.name}.{module}"
        roots = list(dict.fromkeys([*self._roots(), root]))
        return asdict(self) | {"module": module, "roots": roots}

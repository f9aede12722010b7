"""A project before and after its migration, for the checks that look beyond its models."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from rnn_migrate.analysis.project_view import Definition, ProjectView
from rnn_migrate.analysis.source_text import PythonFile
from rnn_migrate.analysis.workspace import Workspace, module_name
from rnn_migrate.knowledge.releases import RayVersion
from rnn_migrate.project.tree import open_tree
from rnn_migrate.proof.records.subjects import ClassRef


@dataclass(frozen=True)
class ProjectVersion:
    view: ProjectView  # its `changes` stand in for files that are not written yet
    base: Path  # the same file has the same path below it in both versions
    files: Sequence[Path]
    ray: RayVersion | None = None  # that the user said it ran on

    def python_files(self, *words: str) -> Iterator[PythonFile]:
        for path in self.files:
            if path.suffix == ".py" and any(word in self.view.text(path) for word in words):
                yield self.view.python(path)

    def place(self, definition: Definition) -> tuple[tuple[str, ...], str]:
        """What a class or function has in common with its other version."""
        path = definition.file.path
        parts = path.relative_to(self.base).parts if path.is_relative_to(self.base) else path.parts
        return parts, getattr(definition.node, "name", "")

    def reference(self, cls: Definition) -> ClassRef:
        path, workspace = cls.file.path, self.view.workspace
        root = workspace.import_root(path)
        overlay = {str(file): text for file, text in self.view.changes.items()}
        name = self.place(cls)[1]
        return ClassRef(
            path, root, module_name(path, root), name, None, overlay, workspace.sources.root
        )


def as_it_stands(path: Path, ray: RayVersion | None = None) -> ProjectVersion:
    tree = open_tree([path])
    files = [*tree.requested, *tree.requested_others]
    return ProjectVersion(ProjectView(Workspace(tree)), tree.base, files, ray)

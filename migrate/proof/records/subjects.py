"""Which legacy class is to be compared with which port."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from rnn_migrate.analysis.inventory import LegacyModel, Sources
from rnn_migrate.analysis.request import Request
from rnn_migrate.diagnostics import Diagnostic
from rnn_migrate.errors import MigrateError
from rnn_migrate.knowledge.releases import RayVersion, has_only_modelv2, runs_legacy_models
from rnn_migrate.parsing import parse_module
from rnn_migrate.project.model_names import check_model_names
from rnn_migrate.project.tree import open_tree
from rnn_migrate.proof.records.class_ref import ClassRef
from rnn_migrate.proof.records.setup import Setup
from rnn_migrate.scenario.record import Scenario


@dataclass(frozen=True)
class Subject:
    model: LegacyModel
    old: ClassRef
    new: ClassRef | None
    project: Sources  # around the original
    scenarios: Sequence[Scenario] = ()
    port_value_function: bool = False
    use_lstm: bool = False
    shown_as: Path | None = None  # the path for reports, if the original is a temporary copy

    @property
    def framework(self) -> str | None:
        """What the original ran on, if it is a ModelV2 that today's old stack can run."""
        kind, ray = self.model.kind, self.model.origin.version
        if kind == "modelv1" or (kind == "early_modelv2" and (not ray or runs_legacy_models(ray))):
            return None
        is_eager = any(scenario.framework == "tf2" for scenario in self.scenarios)
        return "torch" if kind == "torch_modelv2" else "tf2" if is_eager else "tf"

    def port_for(self, setup: Setup) -> ClassRef:
        if self.new is None:
            raise MigrateError(f"the new code has no class {self.model.name}.")
        return self.new.for_setup(setup)


def subject_for(model: LegacyModel, sources: Sources, request: Request) -> Subject:
    """With no port yet. The class's own file is read as the analysis read it, notebook or not."""
    overlay = {str(model.path): sources.read(model.path)}
    old = ClassRef(
        model.path,
        model.import_root,
        model.module,
        model.name,
        model.factory,
        overlay,
        sources.root,
    )
    scenarios = [s for s in request.scenarios if s.matches(model.path, model.name)]
    return Subject(
        model, old, None, sources, scenarios, request.port_value_function, request.use_lstm
    )


def find_subjects(
    old: Path,
    new: Path | None,
    scenarios: Sequence[Scenario] = (),
    from_ray: RayVersion | None = None,
    port_value_function: bool = False,
    use_lstm: bool = False,
    unreadable: list[Diagnostic] | None = None,
    every_modelv2: bool = False,
) -> list[Subject]:
    """Every legacy class in OLD that can be built, each with its port in NEW.

    A ModelV2 that runs today counts only if something shows that it is meant as an original.
    A file that cannot be read is an error, unless there is an `unreadable` list to note it in.
    """
    from rnn_migrate.analysis.models.modelv2 import find_modelv2
    from rnn_migrate.analysis.models.survey import find_models

    tree = open_tree([old])
    request = Request(tree.requested, scenarios, from_ray, port_value_function, use_lstm)
    models, diagnostics = find_models(tree, request)
    for problem in (found for found in diagnostics if found.code.severity == "error"):
        if unreadable is None:
            raise MigrateError(f"{problem.path}:{problem.line}: {problem.message}")
        unreadable.append(problem)
    legacy = {(model.path, model.name) for model in models}
    models += [m for m in find_modelv2(tree, request) if (m.path, m.name) not in legacy]
    check_model_names(tree, scenarios, models)
    requested = set(tree.requested)
    subjects = []
    for model in (model for model in models if model.path in requested):
        subject = subject_for(model, tree, request)
        if model.abstract and not subject.scenarios:
            continue
        renamed = next((s.new_model for s in subject.scenarios if s.new_model), model.name)
        paths = Path(subject.old.relative(model.path)), model.path.relative_to(tree.base)
        subject = replace(subject, new=find_port(new, renamed, *paths) if new else None)
        is_wanted = every_modelv2 or (new is None and subject.framework == "torch")
        if is_wanted or (model.path, model.name) in legacy or _is_original(subject):
            subjects.append(subject)
    return subjects


def _is_original(subject: Subject) -> bool:
    """A Keras class that a rewrite has made still has the scenario of the class that it was."""
    if subject.new and subject.new.is_rlmodule():
        return True
    is_later = subject.framework == "torch" or has_only_modelv2(subject.model.origin.version)
    return any(is_later or scenario.framework == "tf2" for scenario in subject.scenarios)


def find_port(
    new: Path, name: str, imported_as: Path, place: Path | None = None
) -> ClassRef | None:
    """The class of this name in NEW: in the same file as before, or else in the only one.

    The original's path was `imported_as` from its import root, and `place` from OLD.
    """
    tree = open_tree([new])
    same = tree.base / (place or imported_as) if new.is_dir() else tree.arguments[0]
    definition = re.compile(rf"^[ \t]*class\s+{re.escape(name)}\b", re.MULTILINE)

    def defines(path: Path) -> bool:
        return path.is_file() and bool(definition.search(text(path)))

    def text(path: Path) -> str:
        return tree.read(path) if path.suffix == ".ipynb" else path.read_text("utf-8", "replace")

    paths = [same] if defines(same) else [path for path in tree.requested if defines(path)]
    if len(paths) != 1:
        return None
    path, root = paths[0], paths[0].parent
    if path.parts[-len(imported_as.parts) :] == imported_as.parts:
        root = path.parents[len(imported_as.parts) - 1]
    in_package = path.name != imported_as.name or "from ." in text(path)
    while in_package and (root / "__init__.py").is_file():
        root = root.parent
    module = ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
    overlay = {str(path): tree.read(path)} if path.suffix == ".ipynb" else {}
    port = ClassRef(path, root, module, name, None, overlay, tree.root)
    return replace(port, factory=_factory_of(port))


def _factory_of(port: ClassRef) -> str | None:
    if port.name not in port.classes():
        return None
    for node in ast.walk(parse_module(port.read(port.path))):
        if isinstance(node, ast.FunctionDef):
            inner = (part for part in ast.walk(node) if isinstance(part, ast.ClassDef))
            if any(part.name == port.name for part in inner):
                return node.name
    return None

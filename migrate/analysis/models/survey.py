"""Finds the legacy models that a request concerns, with the classes that share their code."""

from __future__ import annotations

import ast
import dataclasses
import functools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

import libcst as cst

from rnn_migrate.analysis import hints
from rnn_migrate.analysis.grouping import connected
from rnn_migrate.analysis.inventory import LegacyModel, Sources, Span
from rnn_migrate.analysis.libraries import MODELV1_BASES, MODELV2_BASES
from rnn_migrate.analysis.models.classes import HOOKS, Classes, ProjectClass
from rnn_migrate.analysis.models.configs import Configs
from rnn_migrate.analysis.models.early_modelv2 import is_early_modelv2, uses_triple_import
from rnn_migrate.analysis.models.model import Model
from rnn_migrate.analysis.models.origin import Origins
from rnn_migrate.analysis.models.policy_count import has_one_policy
from rnn_migrate.analysis.models.reach import UnitGraph
from rnn_migrate.analysis.models.settling import ProjectOptions
from rnn_migrate.analysis.names import Names
from rnn_migrate.analysis.request import Request
from rnn_migrate.analysis.workspace import Workspace, module_name
from rnn_migrate.diagnostics import Diagnostic


def find_models(sources: Sources, request: Request) -> tuple[list[LegacyModel], list[Diagnostic]]:
    survey = Survey(sources, request)
    return [survey.describe(model) for model in survey.models], survey.errors()


class Survey:
    def __init__(self, sources: Sources, request: Request) -> None:
        self.request = request
        self.requested = set(request.files)
        self.workspace = Workspace(sources)
        self.names = Names(self.workspace)
        self.classes = Classes(self.names)
        self.graph = UnitGraph(self.classes, (*MODELV1_BASES, *MODELV2_BASES))
        self.configs = Configs(self.workspace)
        self._origins = Origins(self.names, request.from_ray)

    def errors(self) -> list[Diagnostic]:
        return [error for path, error in self.workspace.errors.items() if path in self.requested]

    @functools.cached_property
    def all_models(self) -> list[Model]:
        models = [self._model(cls, kind) for cls, kind in self._legacy_classes()]
        bases = {base for model in models for base in model.cls.lineage[1:]}
        for model in models:
            model.has_subclasses = model.cls in bases
            model.has_one_policy = self._has_one_policy(model)
        return [self._with_heirs_scenarios(model, models) for model in models]

    def _has_one_policy(self, model: Model) -> bool:
        """And no target network, which shared the layers as another policy did."""
        path = model.cls.module.path
        if "VariableScope" not in self.workspace.text(path) or self.request.all_options:
            return False
        is_run = model.project_config.get("custom_model") in model.registered_as
        is_run = is_run and not model.has_subclasses and not any(s.policy for s in model.scenarios)
        is_on_policy = model.algorithms <= {"PPO", "IMPALA", "A2C", "A3C", "PG"}
        return is_run and is_on_policy and has_one_policy(self.workspace, path)

    def _with_heirs_scenarios(self, model: Model, models: list[Model]) -> Model:
        """An abstract class ran only as its subclasses did."""
        if not model.abstract or model.scenarios:
            return model
        heirs = [m for m in models if model.cls in m.cls.lineage[1:] and not m.abstract]
        if not heirs or not all(m.scenarios for m in heirs):
            return model
        scenarios = [scenario for heir in heirs for scenario in heir.scenarios]
        return dataclasses.replace(model, scenarios=scenarios, origin=heirs[0].origin)

    @functools.cached_property
    def models(self) -> list[Model]:
        """Those in the requested files, and those elsewhere that must change with them."""
        models = [
            model
            for group in connected(self.all_models, self.files_of)
            if any(not self.requested.isdisjoint(self.files_of(model)) for model in group)
            for model in group
        ]
        ProjectOptions(self.workspace, self.request, self.configs.registered_names).settle(models)
        return models

    def describe(self, model: Model) -> LegacyModel:
        module, node = model.cls.module, model.cls.node
        root = self.workspace.import_root(module.path)
        factory = module.enclosing(node, cst.FunctionDef)
        ranges = (
            (unit.module.path, self.workspace.position(unit.module, unit.node))
            for unit in model.units
        )
        return LegacyModel(
            path=module.path,
            name=model.cls.name,
            line=self.workspace.position(module, node).line,
            kind=model.kind,
            import_root=root,
            module=module_name(module.path, root),
            factory=factory.name.value if factory else None,
            abstract=model.abstract,
            recurrent=model.recurrent,
            overrides_value_function=model.overrides_value_function,
            origin=model.origin,
            tensorflow_major=model.tensorflow_major,
            registered_as=model.registered_as,
            project_config=model.project_config,
            reached=tuple(Span(path, at.line, at.last_line) for path, at in ranges),
            words=frozenset().union(*(unit.words for unit in model.units), model.build.strings),
            settled=model.settled,
            lstm_suffix=model.lstm_suffix,
            has_one_policy=model.has_one_policy,
        )

    def files_of(self, model: Model) -> set[Path]:
        return {module.path for module in model.modules}

    def is_legacy(self, cls: ProjectClass) -> bool:
        is_modelv1 = not set(MODELV1_BASES).isdisjoint(cls.library_bases)
        return is_modelv1 or is_early_modelv2(self.graph, cls)

    def _legacy_classes(self) -> Iterator[tuple[ProjectClass, Literal["modelv1", "early_modelv2"]]]:
        found = self.model_classes
        early = [cls for cls in found if is_early_modelv2(self.graph, cls)]
        for cls in found:
            if not set(MODELV2_BASES).isdisjoint(cls.library_bases):
                if any(other in cls.lineage or cls in other.lineage for other in early):
                    yield cls, "early_modelv2"
            else:
                yield cls, "modelv1"

    @functools.cached_property
    def model_classes(self) -> list[ProjectClass]:
        files = self.workspace.sources.python_files()
        pending = [path for path in files if hints.defines_model(self.workspace.text(path))]
        seen, found = set(pending), {}
        while pending:
            fresh = [cls for path in pending for cls in self._classes_in(path) if cls not in found]
            found.update(dict.fromkeys(fresh))
            pending = [path for path in self._subclass_files(fresh) if path not in seen]
            seen.update(pending)
        return sorted(found, key=lambda cls: (cls.module.path, cls.module.classes.index(cls.node)))

    def _classes_in(self, path: Path) -> Iterator[ProjectClass]:
        module = self.workspace.module(path)
        for node in module.classes if module else ():
            assert module
            cls = self.classes.get(module, node)
            if self.graph.is_model(cls) or _has_hook_on_unknown_base(cls):
                yield from (
                    above for above in cls.lineage if above is cls or self.graph.is_model(above)
                )

    def _subclass_files(self, classes: Iterable[ProjectClass]) -> Iterator[Path]:
        """Files that import one of the classes, or a package above it, and define a subclass."""
        for name in {cls.name for cls in classes}:
            word, renamed = re.compile(rf"\b{name}\b"), re.compile(rf"\b{name}\s+as\b")
            for path in self.workspace.mentioning(name):
                text = self.workspace.text(path)
                if renamed.search(text) or any(map(word.search, hints.base_lists(text))):
                    if self.workspace.outline(path).nodes(ast.ClassDef):
                        yield path

    def _model(self, cls: ProjectClass, kind: Literal["modelv1", "early_modelv2"]) -> Model:
        path = cls.module.path
        scenarios = [s for s in self.request.scenarios if s.matches(path, cls.name)]
        modules = [above.module for above in cls.lineage]
        origin = self._origins.ray([module.path for module in modules], scenarios)
        triple = uses_triple_import(self.names, cls.module)
        return Model(
            self.graph,
            cls,
            kind,
            origin,
            self._origins.tensorflow_major(modules, scenarios, origin, triple),
            scenarios,
            self.configs,
            self.configs.of_model(cls.name),
            self.request.port_value_function,
            self.configs.registered_as(cls.name),
            self.configs.lstm_suffix(cls.name),
        )


def _has_hook_on_unknown_base(cls: ProjectClass) -> bool:
    """A class that looks like a model, but whose base is outside the project and RLlib."""
    foreign = [name for name in cls.library_bases if not name.startswith(("rllib.", "abc."))]
    return (
        bool(foreign)
        and not any("rllib" in name for name in cls.library_bases)
        and (HOOKS[0] in cls.members)
    )

"""Finds the ModelV2 classes of a project, PyTorch and Keras, and the code that each can run."""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from rnn_migrate.analysis.hints import may_derive
from rnn_migrate.analysis.inventory import LegacyModel, Sources, Span
from rnn_migrate.analysis.models.configs import Configs
from rnn_migrate.analysis.pins import Pins
from rnn_migrate.analysis.project_view import Definition, ProjectView
from rnn_migrate.analysis.request import Request
from rnn_migrate.analysis.source_text import PythonFile
from rnn_migrate.analysis.workspace import Workspace, module_name
from rnn_migrate.knowledge.modelv2_names import BASE_WORDS, kind_of_base
from rnn_migrate.knowledge.releases import UNKNOWN_ORIGIN, RayOrigin


@dataclass(frozen=True)
class ModelV2Class:
    file: PythonFile
    node: ast.ClassDef
    kind: Literal["torch_modelv2", "keras_modelv2"]

    @property
    def definition(self) -> Definition:
        return Definition(self.file, self.node)


def find_modelv2(sources: Sources, request: Request) -> list[LegacyModel]:
    """Those in the requested files. Keras classes of Ray 0.7 to 1.1 are also the survey's."""
    found = ModelV2Classes(ProjectView(Workspace(sources)), request)
    return [found.describe(cls) for cls in found.all if cls.file.path in request.files]


class ModelV2Classes:
    def __init__(self, view: ProjectView, request: Request) -> None:
        self.view, self.request, self.workspace = view, request, view.workspace
        self.configs, self._pins = Configs(view.workspace), Pins(view.workspace)

    @functools.cached_property
    def all(self) -> list[ModelV2Class]:
        paths = self.workspace.sources.python_files()
        texts = ((path, self.view.text(path)) for path in self.workspace.mentioning(*BASE_WORDS))
        pending = [path for path, text in texts if "rllib" in text and may_derive(text, BASE_WORDS)]
        seen, found = set(pending), list[ModelV2Class]()
        while pending:
            fresh = [cls for path in pending for cls in self._classes_in(path)]
            found += fresh
            names = [cls.node.name for cls in fresh]
            pending = [p for p in paths if p not in seen and may_derive(self.view.text(p), names)]
            seen.update(pending)
        return sorted(found, key=lambda cls: (cls.file.path, cls.node.lineno))

    def _classes_in(self, path: Path) -> Iterator[ModelV2Class]:
        file = self.view.python(path)
        for node in file.nodes(ast.ClassDef):
            kinds = map(kind_of_base, self.library_bases(Definition(file, node)))
            if kind := next(filter(None, kinds), None):
                yield ModelV2Class(file, node, kind)

    def library_bases(self, cls: Definition) -> list[str]:
        return [above for above in self.view.lineage(cls) if isinstance(above, str)]

    def own_lineage(self, cls: ModelV2Class) -> list[Definition]:
        return [c for c in self.view.lineage(cls.definition) if isinstance(c, Definition)]

    def defines(self, cls: ModelV2Class, name: str) -> bool:
        return any(self.view.members(cls.definition, name))

    def is_abstract(self, cls: ModelV2Class) -> bool:
        """Nothing names it as a model, and it is another's layer, or a part of it is missing."""
        if self.configs.registered_as(cls.node.name):
            return False
        if any(s.matches(cls.file.path, cls.node.name) for s in self.request.scenarios):
            return False
        if cls.definition in self._layers or self._lacks_abstract_method(cls):
            return True
        if not any(cls.definition in self.own_lineage(other)[1:] for other in self.all):
            return False
        runs = self.defines(cls, "forward") or self.defines(cls, "forward_rnn")
        methods = (node for node in cls.node.body if isinstance(node, ast.FunctionDef))
        return not runs or not self.defines(cls, "value_function") or any(map(_is_stub, methods))

    def _lacks_abstract_method(self, cls: ModelV2Class) -> bool:
        classes = (getattr(above.node, "body", ()) for above in self.own_lineage(cls))
        methods = [node for body in classes for node in body if isinstance(node, ast.FunctionDef)]
        return bool({m.name for m in methods} - {m.name for m in methods if not _is_marked(m)})

    @functools.cached_property
    def _layers(self) -> set[Definition]:
        return {built for _, _, built in self.built_in(cls.definition for cls in self.all)}

    def built_in(
        self, units: Iterable[Definition]
    ) -> Iterator[tuple[PythonFile, ast.expr, Definition]]:
        """Each name by which the code builds a model of the project, or picks one to build."""
        models = {cls.definition for cls in self.all}
        for unit in units:
            for node in ast.walk(unit.node):
                for name in _callable_parts(node):
                    meant = self.view.resolve(unit.file, name)
                    if isinstance(meant, Definition) and meant in models:
                        yield unit.file, name, meant

    def reach(self, roots: Iterable[Definition]) -> list[Definition]:
        """The roots, and each class, function and value of the project that they lead to."""
        found = dict.fromkeys(roots)
        pending = list(found)
        while pending:
            unit = pending.pop()
            for node in ast.walk(unit.node):
                if not isinstance(node, (ast.Name, ast.Attribute)):
                    continue
                meant = self.view.resolve(unit.file, node)
                if isinstance(meant, Definition) and meant not in found:
                    is_outermost = meant.file.scope(meant.node) is meant.file.tree
                    if is_outermost and not isinstance(meant.node, ast.Module):
                        found[meant] = None
                        pending.append(meant)
        return list(found)

    def describe(self, cls: ModelV2Class) -> LegacyModel:
        path, name = cls.file.path, cls.node.name
        root = self.workspace.import_root(path)
        factory = cls.file.enclosing(cls.node, ast.FunctionDef)
        scenarios = [s for s in self.request.scenarios if s.matches(path, name)]
        units = self.reach(self.own_lineage(cls))
        spans = (
            Span(unit.file.path, node.lineno, node.end_lineno or node.lineno)
            for unit in units
            for node in ast.walk(unit.node)
            if isinstance(node, ast.FunctionDef)
        )
        return LegacyModel(
            path=path,
            name=name,
            line=cls.node.lineno,
            kind=cls.kind,
            import_root=root,
            module=module_name(path, root),
            factory=factory.name if factory else None,
            abstract=self.is_abstract(cls),
            recurrent=self.defines(cls, "get_initial_state"),
            overrides_value_function=self.defines(cls, "value_function"),
            origin=self.origin(cls),
            tensorflow_major=next((s.tensorflow[0] for s in scenarios if s.tensorflow), 2),
            registered_as=self.configs.registered_as(name),
            project_config=self.configs.of_model(name),
            reached=tuple(spans),
            words=frozenset(word for unit in units for word in _words(unit.node)),
        )

    def origin(self, cls: ModelV2Class) -> RayOrigin:
        path, name = cls.file.path, cls.node.name
        stated = [(self.request.from_ray, "--from-ray")]
        stated += [(s.ray, "the scenario") for s in self.request.scenarios if s.matches(path, name)]
        stated += [(pin, f"the pin in {file.name}") for pin, file in self._pins.of("ray", path)]
        return next((RayOrigin(*each) for each in stated if each[0]), UNKNOWN_ORIGIN)


def _words(code: ast.AST) -> Iterator[str]:
    for node in ast.walk(code):
        match node:
            case ast.Name("prev_rewards"):  # An input is read by its key, or as a keyword.
                pass
            case ast.Name(word) | ast.Constant(str(word)) | ast.arg("prev_rewards" as word):
                yield word
            case ast.Attribute(attr=word):
                yield from (word, word.lower())  # as for SampleBatch.PREV_REWARDS


def _callable_parts(node: ast.AST) -> list[ast.expr]:
    if isinstance(node, ast.IfExp):
        return [node.body, node.orelse]
    if isinstance(node, ast.Dict):
        return node.values
    return [node.func] if isinstance(node, ast.Call) else []


def _is_marked(method: ast.FunctionDef) -> bool:
    return any("abstractmethod" in ast.unparse(each) for each in method.decorator_list)


def _is_stub(method: ast.FunctionDef) -> bool:
    last = method.body[-1]
    only_raises = isinstance(last, ast.Raise) and len(method.body) <= 2
    return _is_marked(method) or (only_raises and method.name != "import_from_h5")

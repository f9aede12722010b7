"""Imports the user's modules on demand: a statement runs only when a wanted name needs it.

So a class loads from a script without its training starting or its simulator being installed.
A statement that fails leaves its names unbound, and is blamed if the model then uses them.
"""

import __future__

import argparse
import ast
import builtins
import contextlib
import importlib
import importlib.machinery
import importlib.util
import io
import linecache
import os
import pathlib
import sys
import tokenize
import types
from typing import Any, Callable, Dict, List, Optional, Sequence, Set

from rnn_migrate.proof.worker.script import Script, Statement, find_function

# A copy of one of these inside the project must not replace the runtime's own.
RUNTIME_PACKAGES = ("ray", "tensorflow", "gym", "gymnasium", "numpy", "keras", "rnn_migrate")

_read_lines = linecache.updatecache
files: Set[str] = set()  # the user's files that the current model has loaded
unavailable: Dict[str, BaseException] = {}  # why a name was left unbound


class Namespace:
    """Fills a dictionary of globals from a script, one wanted name at a time."""

    def __init__(self, script: Script, values: Dict[str, Any], outer: Any = None) -> None:
        self.script, self.values, self.outer = script, values, outer
        self.started: Set[Statement] = set()
        self.failures: Dict[str, BaseException] = {}

    def provide(self, name: str) -> Any:
        self.run(self.script.shapers(name))
        self._borrow(name)
        if name in self.values:
            return self.values[name]
        raise self.failures.get(name) or AttributeError(
            "module {!r} has no attribute {!r}".format(self.values["__name__"], name)
        )

    def run(self, starts: Sequence[Statement]) -> None:
        for statement in self.script.needed_by(starts):
            if statement not in self.started:
                self.started.add(statement)
                for name in sorted(statement.reads):
                    self._borrow(name)
                self._execute(statement)

    def _execute(self, statement: Statement) -> None:
        try:
            exec(statement.code, self.values)
        except (Exception, SystemExit) as error:
            names = statement.binds | statement.assigns_into | statement.calls_on
            if statement.is_import:  # A failed `import ray.tune` leaves `import ray` standing.
                names = names - set(self.values)
            for name in names:
                self.values.pop(name, None)
                self.failures.setdefault(name, error)
                unavailable.setdefault(name, error)

    def _borrow(self, name: str) -> None:
        """Look for a name that no statement binds in star imports and the enclosing module."""
        if name in self.values or name.startswith("__") or self.script.binders(name):
            return
        lenders = [self.outer] if self.outer else []
        stars = [s for s in self.script.statements if s.is_star_import and name[0] != "_"]
        for lender in lenders + stars[::-1]:
            try:
                module = lender if lender is self.outer else self._star_source(lender.node)
                if name in getattr(module, "__all__", [name]):
                    self.values[name] = getattr(module, name)
                    return
            except AttributeError:
                continue
            except Exception as error:
                unavailable.setdefault(name, error)

    def _star_source(self, node: ast.ImportFrom) -> Any:
        load = self.values["__builtins__"]["__import__"]
        return load(node.module or "", self.values, None, ["__name__"], node.level)


class OnDemandModule(types.ModuleType):
    def __getattr__(self, name: str) -> Any:
        namespace = self.__dict__.get("__namespace__")
        key = (id(self), name)
        if namespace is None or name.startswith("__") or key in _wanted:
            raise AttributeError(name)
        _wanted.add(key)  # Star imports may form a cycle.
        try:
            return namespace.provide(name)
        finally:
            _wanted.discard(key)


_wanted: Set[Any] = set()


class Project:
    """An import hook for one tree. `overlay` holds text that stands in for files."""

    def __init__(self, target: Dict[str, Any], importer: Optional[Callable[..., Any]]) -> None:
        self.target, self.overlay = target, target["overlay"]
        self.roots = target["roots"]
        self.builtins = dict(vars(builtins), __import__=importer or builtins.__import__)
        self.modules: List[str] = []
        self.search_path = list(sys.path)

    def install(self) -> None:
        for finder in [finder for finder in sys.meta_path if isinstance(finder, Project)]:
            finder.uninstall()
        self.search_path = list(sys.path)
        sys.meta_path.insert(0, self)
        # AutoGraph recompiles functions from their source, which must be the overlay's.
        linecache.clearcache()
        linecache.updatecache = self._source_lines
        argparse.ArgumentParser.parse_known_args = _default_arguments  # type: ignore[assignment]

    def uninstall(self) -> None:
        sys.meta_path.remove(self)
        sys.path[:] = self.search_path
        for name in self.modules:
            sys.modules.pop(name, None)
        files.clear()
        unavailable.clear()

    def load_class(self) -> type:
        module, target = self._load_module(), self.target
        if not target["factory"]:
            return getattr(module, target["name"])
        function = find_function(self.parse(target["path"]), target["factory"])
        if function is None:
            raise AttributeError("there is no function {}".format(target["factory"]))
        return self._factory_scope(module, function).provide(target["name"])

    def run_registrations(self) -> None:
        """Run the loaded modules' `register_custom_*` calls, for configs that name one."""
        for path in self._registering_distributions():
            if path not in files:
                parts = os.path.relpath(path, self.target["root"])[: -len(".py")].split(os.sep)
                with contextlib.suppress(ImportError):
                    importlib.import_module(".".join(parts))
        for name in list(self.modules):
            namespace = vars(sys.modules.get(name, sys)).get("__namespace__")
            if namespace:
                namespace.run([s for s in namespace.script.statements if "register_" in s.call])

    def _registering_distributions(self) -> List[str]:
        """A model's file seldom imports the one that holds its action distribution."""
        package = self.target["module"].split(".")[0]
        paths = pathlib.Path(self.target["root"], package).glob("**/*.py")
        beside = pathlib.Path(self.target["path"]).parent.glob("*.py")
        found = (p for p in {*paths, *beside} if b"register_custom_action_dist" in p.read_bytes())
        return sorted(map(str, found))

    def parse(self, path: str) -> ast.Module:
        files.add(path)
        if path in self.overlay:
            return ast.parse(self.overlay[path], path)
        with tokenize.open(path) as file:
            return ast.parse(file.read(), path)

    def find_spec(self, name: str, path: Optional[Sequence[str]], target: Any = None) -> Any:
        top = name.split(".")[0]
        if top in RUNTIME_PACKAGES or (path is not None and top not in self.modules):
            return None
        added = [entry for entry in sys.path if entry not in self.search_path]
        stems = [os.path.join(f, name.rpartition(".")[2]) for f in path or self.roots + added]
        for stem in stems:
            for file in (os.path.join(stem, "__init__.py"), stem + ".py"):
                if file in self.overlay or os.path.isfile(file):
                    return self._spec(name, file, [] if file == stem + ".py" else [stem])
        folders = [stem for stem in stems if os.path.isdir(stem)]
        # As in Python, a bare folder is a package only if nothing installed has its name.
        if folders and (path or not _is_installed(name)):
            return self._spec(name, None, folders)
        return None

    def create_module(self, spec: Any) -> types.ModuleType:
        return OnDemandModule(spec.name)

    def exec_module(self, module: Any) -> None:
        self.modules.append(module.__name__)
        path = module.__spec__.origin
        if path is None:
            return
        tree = self.parse(path)
        script = Script(tree.body, path, _future_flags(tree))
        module.__builtins__, module.__doc__ = self.builtins, ast.get_docstring(tree)
        module.__namespace__ = namespace = Namespace(script, vars(module))
        namespace.run([s for s in script.statements if s.is_setting and "register_" not in s.call])

    def _source_lines(self, filename: str, module_globals: Any = None) -> List[str]:
        if filename in self.overlay:
            return list(io.StringIO(self.overlay[filename], newline=None))
        return _read_lines(filename, module_globals)

    def _spec(self, name: str, file: Optional[str], folders: List[str]) -> Any:
        spec = importlib.machinery.ModuleSpec(name, self, origin=file)  # type: ignore[arg-type]
        spec.submodule_search_locations = folders or None
        spec.has_location = file is not None
        return spec

    def _load_module(self) -> Any:
        name, path = self.target["module"], self.target["path"]
        top = name.split(".")[0]
        if top in self.modules or (top not in sys.modules and self.find_spec(top, None)):
            try:
                module = importlib.import_module(name)
                if vars(module).get("__file__") == path:
                    return module
            except ModuleNotFoundError:
                pass
        # The name is taken, or the file has none that imports.
        module = importlib.util.module_from_spec(self._spec("_model_under_proof", path, []))
        sys.modules[module.__name__] = module
        self.exec_module(module)
        return module

    def _factory_scope(self, module: Any, function: ast.FunctionDef) -> Namespace:
        """The factory's body as a script, with its parameters bound as in a call."""
        given, signature = self.target["arguments"], function.args
        positional = signature.args[len(signature.args) - len(signature.defaults) :]
        defaults = zip(
            positional + signature.kwonlyargs, signature.defaults + signature.kw_defaults
        )
        body: List[ast.stmt] = []
        for parameter, value in defaults:
            if value is not None and parameter.arg not in given:
                binding: Any = ast.parse(parameter.arg + " = None").body[0]
                binding.value = value
                body.append(binding)
        for parameter in signature.args + signature.kwonlyargs:
            advice = "give the scenario `arguments = {{ {} = ... }}` for {}()"
            unavailable[parameter.arg] = TypeError(advice.format(parameter.arg, function.name))
        inherited = ("__name__", "__package__", "__file__", "__builtins__")
        values = dict({key: vars(module)[key] for key in inherited}, **given)
        return Namespace(Script(body + function.body, self.target["path"], 0), values, module)


def _is_installed(name: str) -> bool:
    others = [finder for finder in sys.meta_path if not isinstance(finder, Project)]
    return any(finder.find_spec(name, None) for finder in others if hasattr(finder, "find_spec"))


def _future_flags(tree: ast.Module) -> int:
    flags = 0
    for node in tree.body:
        if isinstance(node, ast.ImportFrom) and node.module == "__future__":
            for alias in node.names:
                flags |= getattr(__future__, alias.name).compiler_flag
    return flags


def _default_arguments(parser: argparse.ArgumentParser, *_: Any, **__: Any) -> Any:
    """A model that reads its script's arguments gets their defaults."""
    values = dict(parser._defaults)
    for action in parser._actions:
        if action.default is not argparse.SUPPRESS:
            convert = action.type if isinstance(action.default, str) else None
            values[action.dest] = convert(action.default) if callable(convert) else action.default
    return argparse.Namespace(**values), []

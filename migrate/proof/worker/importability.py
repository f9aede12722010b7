"""Tells whether a module would import as a whole, without running any of its own code."""

import ast
import importlib
import importlib.util
import os
import sys
from typing import Any, List, Set

from rnn_migrate.proof.worker.project import OnDemandModule
from rnn_migrate.proof.worker.records import Failure

# Only these are really imported: a simulator might start something.
SAFE_TO_IMPORT = ("ray", "tensorflow", "gymnasium", "numpy")


def failing_imports(module: Any, seen: Set[str]) -> List[Failure]:
    """The top-level imports that fail, in this module and the project modules that it imports."""
    namespace = vars(module).get("__namespace__")
    if namespace is None or module.__name__ in seen:
        return []
    seen.add(module.__name__)
    failures = []
    for statement in namespace.script.statements:
        if not statement.is_import or statement.in_main:
            continue
        try:
            for imported in _check(statement, module):
                failures += failing_imports(imported, seen)
        except Exception as error:
            site = {"path": module.__file__, "line": statement.node.lineno}
            failures.append(Failure(type(error).__name__, str(error), site))
    return failures


def _check(statement: Any, module: Any) -> List[Any]:
    node = statement.node
    name = node.names[0].name
    if isinstance(node, ast.ImportFrom):
        relative = "." * node.level + (node.module or "")
        name = importlib.util.resolve_name(relative, module.__package__)
    top = name.split(".")[0]
    for framework in ("torch", "tf"):
        is_hidden = "RLLIB_TEST_NO_{}_IMPORT".format(framework.upper()) in os.environ
        if top == "ray" and framework in name and is_hidden:
            return []  # This worker keeps it from RLlib, so a failure would be our own doing.
    if top in SAFE_TO_IMPORT:
        exec(statement.code, {"__name__": module.__name__})
        return []
    if top in sys.modules and not isinstance(sys.modules[top], OnDemandModule):
        return []
    spec = importlib.util.find_spec(top)
    if spec is None:
        raise ModuleNotFoundError("No module named {!r}".format(top))
    if spec.loader is not module.__spec__.loader:
        return []
    parts = name.split(".")
    return [importlib.import_module(".".join(parts[: n + 1])) for n in range(len(parts))]

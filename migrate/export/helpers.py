"""Completes an exported module with the helpers and imports that its code uses."""

from __future__ import annotations

import ast
import functools
import itertools
import sys
from importlib import resources

from rnn_migrate.parsing import parse_module

LINE_LENGTH = 100
# What the printed classes may name, beyond what the helpers import for themselves.
_IMPORTS = """
import sys
from pathlib import Path
from ray import cloudpickle
from ray.rllib.connectors.env_to_module import FlattenObservations
from ray.rllib.core.columns import Columns
from ray.rllib.core.models.catalog import Catalog
from ray.rllib.core.rl_module import RLModuleSpec
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.rllib.models.torch.recurrent_net import RecurrentNetwork
from ray.rllib.models.torch.torch_modelv2 import TorchModelV2
from ray.rllib.policy.view_requirement import ViewRequirement
from ray.rllib.utils import force_list
"""


@functools.cache
def _library() -> tuple[dict[str, str], dict[str, tuple[str, str]]]:
    """Each helper's source, and each importable name's module and spelling."""
    folder = resources.files("rnn_migrate.export.emitted")
    names = ("layers.py", "recurrence.py", "connectors.py")
    definitions, imports = {}, {}
    for text in (_IMPORTS, *(folder.joinpath(name).read_text("utf-8") for name in names)):
        for node in parse_module(text).body:
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                first = min(part.lineno for part in (node, *node.decorator_list))
                definitions[node.name] = "\n".join(text.splitlines()[first - 1 : node.end_lineno])
            elif isinstance(node, ast.Import | ast.ImportFrom):
                for alias in node.names:
                    module = getattr(node, "module", "")
                    imports[alias.asname or alias.name] = module, ast.unparse(alias)
    return definitions, imports


def helper_names() -> list[str]:
    return [name for table in _library() for name in table]


def complete(header: str, code: str) -> str:
    definitions, imports = _library()
    used: set[str] = set()
    pending = [code]
    while pending:
        names = {
            node.id for node in ast.walk(parse_module(pending.pop())) if isinstance(node, ast.Name)
        }
        pending.extend(definitions[name] for name in names - used if name in definitions)
        used |= names
    helpers = [source for name, source in definitions.items() if name in used]
    lines = _import_lines(sorted(imports[name] for name in used if name in imports))
    code = "\n".join(wrapped for line in code.splitlines() for wrapped in _wrap(line))
    return "\n\n\n".join([f"{header}\n\n{lines}", *helpers, code]) + "\n"


def _import_lines(imports: list[tuple[str, str]]) -> str:
    standard: list[str] = []
    others: list[str] = []
    for module, group in itertools.groupby(imports, key=lambda pair: pair[0]):
        names = [name for _, name in group]
        lines = (
            [f"from {module} import {', '.join(names)}"]
            if module
            else [f"import {n}" for n in names]
        )
        for line in lines:
            (standard if line.split()[1] in sys.stdlib_module_names else others).append(line)
    return "\n\n".join("\n".join(block) for block in (standard, others) if block)


def _wrap(line: str) -> list[str]:
    """Break a long line within its last brackets, as a formatter would."""
    body = line.lstrip()
    if len(line) <= LINE_LENGTH or body.startswith("#") or line[-1] not in ")]}":
        return [line]
    depth = 0
    commas: list[int] = []
    for start in reversed(range(len(line))):
        depth += (line[start] in ")]}") - (line[start] in "([{")
        if depth == 0:
            break
        if depth == 1 and line[start] == ",":
            commas.insert(0, start)
    indent = line[: len(line) - len(body)]
    inside = [f"{indent}    {line[start + 1 : -1]}"]
    if not inside[0].strip():
        return [line]
    if len(inside[0]) > LINE_LENGTH and commas:
        items = [
            line[a + 1 : b].strip() for a, b in itertools.pairwise([start, *commas, len(line) - 1])
        ]
        inside = [f"{indent}    {item}," for item in items]
        inside = [part for item in inside for part in _wrap_item(item)]
    return [line[: start + 1], *inside, indent + line[-1]]


def _wrap_item(item: str) -> list[str]:
    *lines, last = _wrap(item[:-1])
    return [*lines, f"{last},"]

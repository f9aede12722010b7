"""Imports from where Ray keeps things now, and no longer of what is gone and unused."""

from __future__ import annotations

import ast
import re
from itertools import accumulate

from rnn_migrate.analysis.source_text import PythonFile, last_name
from rnn_migrate.knowledge.ray_names import SAME_UNDER_COMPAT, moved_to, supplied_in, why_gone
from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.rules.project.supplying import supply
from rnn_migrate.rules.project.trainers.references import references
from rnn_migrate.rules.registry import Stage, fixer

_EXAMPLES = "ray.rllib.examples."


@fixer(
    "copied-examples",
    "A copy of RLlib's examples imports its own files, which today's package no longer has.",
    Stage.MODELS,
    before="from ray.rllib.examples.env.corridor import Corridor\n\nCorridor()",
    after="",
    runs_on="any RLlib",
)
def import_own_examples(draft: Draft) -> None:
    for file in draft.python_files(_EXAMPLES) if draft.origin.is_old else ():
        for line in file.nodes(ast.ImportFrom):
            module = line.module or ""
            own = module.removeprefix(_EXAMPLES)
            if own != module and draft.workspace.locate(own, file.path):
                start = file.text.index(module, file.range(line)[0])
                draft.replace(file, (start, start + len(module)), own)


@fixer(
    "ray-imports",
    "Names are imported from where Ray keeps them now. An unused import of what is gone goes.",
    Stage.IMPORTS,
    before="from ray.rllib.agents.callbacks import DefaultCallbacks\n\nDefaultCallbacks()",
    after="from ray.rllib.algorithms.callbacks import DefaultCallbacks",
)
def move_imports(draft: Draft) -> None:
    for file in draft.python_files("ray"):
        if re.search(r"\bray\.(rllib|tune)\b|\bfrom ray import", file.text):
            _mend(draft, file)


def _mend(draft: Draft, file: PythonFile) -> None:
    target = draft.request.to_ray
    used = list(references(file, "ray"))
    redirected: set[str] = set()
    for alias in file.nodes(ast.alias):
        old, local = file.imported_by(alias), alias.asname or alias.name
        if not old.startswith("ray.") or alias.name == "*":
            continue
        is_used = any(name == old for _, name in used) or (
            local.isidentifier()
            and (_is_used_unread(draft, file, local) or _is_a_branch(file, alias))
        )
        new = moved_to(old, target)
        module = supplied_in(old, draft.origin.release)
        if module and is_used:
            draft.redirect_import(file, alias, supply(draft, file, module, alias.name))
        elif new and local.isidentifier() and is_used and not _is_base(file, used, old):
            draft.redirect_import(file, alias, new)
            redirected.add(local)
        elif (new and not local.isidentifier()) or (
            not is_used and (module or new or why_gone(old, target) or old == "ray.tune.function")
        ):
            draft.drop_import(file, alias)
            if not local.isidentifier() and "ray" in file.reads:
                draft.imported(file, "ray")
    for node, name in used:
        if isinstance(node, ast.Attribute) and file.code(node).partition(".")[0] not in redirected:
            _mend_dotted(draft, file, node, name)


def _mend_dotted(draft: Draft, file: PythonFile, node: ast.Attribute, name: str) -> None:
    """As in `ray.rllib.agents.callbacks.DefaultCallbacks`, where the path itself has moved."""
    target, above = draft.request.to_ray, file.parent[node]
    owners = accumulate(name.split(".")[:-1], "{}.{}".format)
    if not moved_to(name, target) or any(moved_to(owner, target) for owner in owners):
        return
    if isinstance(above, ast.Attribute) and node.attr.islower():  # a module
        node, name = above, f"{name}.{above.attr}"
    is_patched = not isinstance(node.ctx, ast.Load)
    if (new := moved_to(name, target)) and not (is_patched or _is_base(file, [(node, name)], name)):
        draft.replace(file, node, draft.imported(file, new))


def _is_a_branch(file: PythonFile, alias: ast.alias) -> bool:
    """One of several imports of a name that is read, other than the fallbacks of a `try`."""
    local = alias.asname or alias.name
    is_read = len(file.lookup(local, alias)) > 1 and bool(file.uses(local, alias))
    return is_read and not file.enclosing(alias, ast.Try) and bool(file.enclosing(alias, ast.If))


def _is_used_unread(draft: Draft, file: PythonFile, name: str) -> bool:
    """By another file, in `__all__`, or in an annotation that is a string."""
    if file.path.stem == "__init__" or f'"{name}"' in file.text or f"'{name}'" in file.text:
        return True
    return draft.existed(file.path) and draft.is_taken(file.path, name)


def _is_base(file: PythonFile, used: list[tuple[ast.expr, str]], name: str) -> bool:
    """A subclass of the old `Trainer` would not work on today's `Algorithm`."""
    bases = (node for node, meant in used if meant == name)
    return name.endswith(".Trainer") and any(
        isinstance(file.parent[n], ast.ClassDef) for n in bases
    )


@fixer(
    "script-tensorflow",
    "A script gets TensorFlow 1's flags, logging and seeding from `compat.v1`, "
    "and `try_import_tf` gives three values.",
    Stage.IMPORTS,
    before="from ray.rllib.utils import try_import_tf\n\ntf = try_import_tf()",
    after="tf, _, _ = try_import_tf()",
)
def mend_tensorflow(draft: Draft) -> None:
    for file in draft.python_files("try_import_tf()"):
        for line in file.nodes(ast.Assign):
            if last_name(line.value) == "try_import_tf" and isinstance(line.targets[0], ast.Name):
                draft.wrap(file, line.targets[0], "", ", _, _")
    for file in draft.python_files(*(f"tf.{name}" for name in SAME_UNDER_COMPAT)):
        for node, name in references(file, "tensorflow"):
            if isinstance(node, ast.Attribute) and name.partition(".")[2] in SAME_UNDER_COMPAT:
                draft.wrap(file, node.value, "", ".compat.v1")

"""Built-ins whose names a file has given to something else."""

from __future__ import annotations

import libcst as cst

from rnn_migrate.analysis.models.reach import Unit
from rnn_migrate.analysis.module import Module
from rnn_migrate.knowledge.python_names import (
    HIDDEN_BY_NUMPY,
    NEWLY_HIDDEN_BY_NUMPY,
    WIRING_BUILT_INS,
)
from rnn_migrate.rules import codes
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.site import Site

RULE = Rule(
    "built-ins",
    "A built-in whose name the file has taken for something else is read from `builtins`.",
    before="int = 3\nx = x * np.int(2.5) * int",
    after="x = x * builtins.int(2.5) * int",
    portable=True,
)

# Their `range`, `str` and the rest are Python 3's own.
_BACKPORTS = ("builtins.", "six.moves.", "future.")


def built_in(site: Site, name: str) -> str:
    """How new code in this unit spells a built-in."""
    is_local = any(name in site.module.bindings.get(node, ()) for node in site.unit.nodes)
    is_hidden = is_local or hides(site.module, name)
    return site.imported(f"builtins.{name}") if is_hidden else name


def hides(module: Module, name: str) -> bool:
    """Whether the name means something else than the built-in throughout the file."""
    bindings = module.bindings[module.tree].get(name, ())
    is_numpys = name in HIDDEN_BY_NUMPY and "numpy" in module.star_imports
    return is_numpys or any(not binding.imported.startswith(_BACKPORTS) for binding in bindings)


@RULE.on_reference(*(f"builtins.{name}" for name in NEWLY_HIDDEN_BY_NUMPY))
def keep_built_in(site: Site, node: cst.BaseExpression) -> str | None:
    return (
        built_in(site, node.value)
        if isinstance(node, cst.Name) and hides(site.module, node.value)
        else None
    )


@RULE.on_unit
def check_class_file(site: Site, unit: Unit) -> None:
    if all(model.cls.module is not site.module for model in site.models):
        return
    if name := min((name for name in WIRING_BUILT_INS if hides(site.module, name)), default=None):
        how = "rebinds" if name in site.module.bindings[site.module.tree] else "imports NumPy's"
        message = f"its file {how} `{name}`, and the new methods need the built-in"
        site.decline(unit.node, codes.PLAIN_PYTHON, message)

"""Names that today's Python and NumPy no longer have."""

from __future__ import annotations

from typing import NoReturn

import libcst as cst

from rnn_migrate.analysis.hooks.flow import Flow
from rnn_migrate.analysis.hooks.objects import gives_array
from rnn_migrate.analysis.module import Module
from rnn_migrate.analysis.syntax import string_value
from rnn_migrate.knowledge.python_names import REMOVED, RENAMED, SCALARS
from rnn_migrate.rules import codes
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.site import Site

RULE = Rule(
    "numpy-names",
    "Aliases that NumPy and Python have removed are replaced by what they stood for.",
    before="width = np.product(x.shape.as_list()[1:]).astype(np.int)",
    after="width = np.prod(x.shape.as_list()[1:]).astype(int)",
    portable=True,
)


@RULE.on_reference(*RENAMED, "numpy.NINF", "numpy.math.*")
def convert_name(site: Site, node: cst.BaseExpression) -> str:
    name = site.external(node) or ""
    if name == "numpy.NINF":
        return f"-{site.imported('numpy')}.inf"
    today = RENAMED.get(name) or name.removeprefix("numpy.")
    return site.imported(today) if "." in today else today


@RULE.on_call(*SCALARS)
def keep_precision(site: Site, call: cst.Call) -> str | None:
    """A NumPy scalar used to leave a float32 array float32, as a Python number still does."""
    module, above = site.module, site.module.parent[call]
    if not isinstance(above, cst.BinaryOperation) or not site.flow.may_come_from(
        _is_float32, module, above
    ):
        return None
    is_scalar = not any(site.flow.may_come_from(gives_array, module, a.value) for a in call.args)
    other = above.left if above.right is call else above.right
    if is_scalar and not site.flow.is_symbolic(module, other):
        return f"{module.code(site.convert_children(call))}.tolist()"
    return None


def _is_float32(flow: Flow, module: Module, node: cst.CSTNode) -> bool:
    return flow.names.external(module, node) == "numpy.float32" or string_value(node) == "float32"


@RULE.on_reference(*REMOVED)
def reject_name(site: Site, node: cst.BaseExpression) -> NoReturn:
    site.decline(node, codes.UNKNOWN_API, f"`{site.external(node)}` has been removed")

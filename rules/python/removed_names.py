"""Names that today's Python and NumPy no longer have."""

from __future__ import annotations

from typing import NoReturn

import libcst as cst

from rnn_migrate.knowledge.python_names import REMOVED, RENAMED
from rnn_migrate.rules import codes
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.site import Site

RULE = Rule(
    "removed-names",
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


@RULE.on_reference(*REMOVED)
def reject_name(site: Site, node: cst.BaseExpression) -> NoReturn:
    site.decline(node, codes.UNKNOWN_API, f"`{site.external(node)}` has been removed")

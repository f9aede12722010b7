"""Names that NumPy 2 no longer has."""

from __future__ import annotations

import libcst as cst

from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.site import Site

RULE = Rule(
    "numpy-names",
    "Aliases that NumPy has removed are replaced by what they stood for.",
    before="width = np.product(x.shape.as_list()[1:]).astype(np.int)",
    after="width = np.prod(x.shape.as_list()[1:]).astype(int)",
    portable=True,
)

_BUILT_IN = {"int": "int", "float": "float", "bool": "bool", "object": "object", "str": "str"}
_RENAMED = {
    "product": "prod",
    "cumproduct": "cumprod",
    "alltrue": "all",
    "sometrue": "any",
    "round_": "round",
    "row_stack": "vstack",
    "float_": "float64",
    "NaN": "nan",
    **dict.fromkeys(("Inf", "Infinity", "infty", "PINF"), "inf"),
}


@RULE.on_reference(*(f"numpy.{name}" for name in (*_BUILT_IN, *_RENAMED, "NINF")))
def convert_name(site: Site, node: cst.BaseExpression) -> str:
    name = (site.external(node) or "").removeprefix("numpy.")
    if name == "NINF":
        return f"-{site.imported('numpy')}.inf"
    return _BUILT_IN.get(name) or f"{site.imported('numpy')}.{_RENAMED[name]}"

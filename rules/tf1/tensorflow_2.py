"""Names that both TensorFlow 1 and 2 have, with another meaning. A plain import may be either."""

from __future__ import annotations

import functools

import libcst as cst

from rnn_migrate.analysis.models.reach import Unit
from rnn_migrate.knowledge.tensorflow_names import RESIGNED
from rnn_migrate.rules import codes
from rnn_migrate.rules.arguments import arguments_of, bind, call_text
from rnn_migrate.rules.site import Replacement, Site
from rnn_migrate.rules.tf1.operations import RULE

# A call with this many positional arguments is valid in both, and gives other numbers.
_OTHER_NUMBERS = {
    "nn.dropout": 2,
    "where": 3,
    "image.resize": 0,
    "losses.mean_squared_error": 0,
    "nn.softmax_cross_entropy_with_logits": 0,
}
_IN_BOTH = {
    *_OTHER_NUMBERS,
    *(old for old, (today, _, _) in RESIGNED.items() if today == old),
    "image.extract_glimpse",
    "random_normal_initializer",
    "random_uniform_initializer",
}


@RULE.on_unit
def keep_meaning(site: Site, unit: Unit) -> None:
    majors = {model.tensorflow_major for model in site.models}
    if majors == {1} and site.in_modelv1:
        return
    for node in unit.references:
        spelled = getattr(site.names.resolve(site.module, node), "spelled", "")
        library, _, name = spelled.partition(".")
        is_in_both = name in _IN_BOTH or name.startswith("image.ResizeMethod.")
        if library != "tensorflow" or not is_in_both:
            continue
        above = site.module.parent[node]
        call = above if isinstance(above, cst.Call) and above.func is node else None
        if call and name in _OTHER_NUMBERS and _count_positional(call) >= _OTHER_NUMBERS[name]:
            _state_version(site, call, majors)
        if majors == {2} and call and name == "image.extract_glimpse":
            _check_glimpse(site, call)
        if majors == {2}:
            site.replace(call or node, functools.partial(_as_it_is, site, node, spelled, call))


def _count_positional(call: cst.Call) -> int:
    return sum(not arg.keyword for arg in call.args)


def _check_glimpse(site: Site, call: cst.Call) -> None:
    """Any other kind of offset is read otherwise by TensorFlow 2.0 than by later releases."""
    given = bind(site, call, "input size offsets centered normalized noise name")
    given.only("centered", True)
    given.only("normalized", True)


def _state_version(site: Site, call: cst.Call, majors: set[int]) -> None:
    function = site.module.code(call.func)
    if len(majors) > 1:
        message = f"`{function}` serves models of both TensorFlow 1 and 2, and differs between them"
        site.decline(call, codes.UNKNOWN_API, message)
    message = f"`{function}` is given the meaning that it had in TensorFlow {min(majors)}"
    site.note(call, codes.VERSION_ASSUMED, message)


def _as_it_is(site: Site, node: cst.CSTNode, name: str, call: cst.Call | None) -> Replacement:
    function = site.respell(node, name)
    if not call:
        return function
    if isinstance(function, str):
        return call_text(function, *arguments_of(site, call))
    return call.with_changes(args=[site.convert(arg) for arg in call.args])

"""ModelV2's own functions and networks give way to plain ones that take the same arguments."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from rnn_migrate.analysis.source_text import PythonFile
from rnn_migrate.knowledge.modelv2_names import MODELV2_ONLY
from rnn_migrate.rules.project.draft import Draft
from rnn_migrate.rules.project.supplying import supplied, supply
from rnn_migrate.rules.torch import codes, layout
from rnn_migrate.rules.torch.family import Family, is_modelv2

_STAND_INS = {
    "FullyConnectedNetwork": layout.NETWORKS,
    "restore_original_dimensions": layout.HELPERS,
    "flatten": layout.HELPERS,
}


def networks_in(family: Family) -> dict[ast.Call, bool]:
    """Each call that makes one of RLlib's networks, and whether it has a stand-in."""
    lacking = ("_last_output", "view_requirements", *MODELV2_ONLY)
    own = [use for _, use in family.uses(*lacking)]
    is_bypassed = any(u.attr in lacking and u not in own for _, u in family.reached(ast.Attribute))
    names = ((call, family.view.name(file, call.func)) for file, call in family.reached(ast.Call))
    return {
        call: name.rpartition(".")[2] in _STAND_INS and not is_bypassed
        for call, name in names
        if is_modelv2(name) or name.endswith(".get_model_v2")
    }


def use_stand_ins(draft: Draft, families: Sequence[Family]) -> None:
    swapped: dict[ast.expr, PythonFile] = {}
    kept = {call for f in families for call, has_one in networks_in(f).items() if not has_one}
    for file, call in dict.fromkeys(each for f in families for each in f.reached(ast.Call)):
        name = draft.name(file, call.func)
        if call in kept:
            message = f"`{file.code(call.func)}` is still a ModelV2, or gives one"
            draft.report(file, call, codes.OLD_NETWORK_KEPT, message)
        elif name.startswith("ray.rllib.") and name.rpartition(".")[2] in _STAND_INS:
            swapped[call.func] = file
    for callee, file in swapped.items():
        name, local = draft.name(file, callee).rpartition(".")[2], getattr(callee, "id", "")
        binding = next(iter(file.lookup(local, callee)), None)
        # Where nothing else uses the import, the stand-in takes over its name.
        if binding and isinstance(binding.node, ast.alias):
            if {*file.uses(local, callee)} <= {*swapped} and not draft.is_taken(file.path, local):
                stand_in = supply(draft, file, _STAND_INS[name], name)
                draft.redirect_import(file, binding.node, stand_in)
        draft.replace(file, callee, supplied(draft, file, _STAND_INS[name], name))
    for family in families:
        _drop_mentions(draft, family)


def _drop_mentions(draft: Draft, family: Family) -> None:
    """Imports of ModelV2's classes that nothing uses, and `@override`s of them on plain layers."""
    models = [cls.node for cls in family.classes.all]
    for file, method in family.reached(ast.FunctionDef):
        marks = [] if file.parent[method] in models else layout.overrides(draft, file, method)
        for mark in marks:
            if any(is_modelv2(draft.name(file, owner)) for owner in mark.args):
                draft.replace(file, file.lines(mark), "")
    for file in {cls.file for cls in family.members}:
        for alias in file.nodes(ast.alias):
            local = alias.asname or alias.name
            is_used = local in file.reads or draft.is_taken(file.path, local)
            name = file.imported_by(alias)
            if (is_modelv2(name) or ".models.modelv2." in name) and not is_used:
                draft.drop_import(file, alias)

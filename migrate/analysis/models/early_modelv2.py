"""Tells ModelV2 code of Ray 0.7 to 1.1 from ModelV2 code that runs today."""

from __future__ import annotations

import libcst as cst

from rnn_migrate.analysis.libraries import MODELV2_BASES
from rnn_migrate.analysis.models.classes import ProjectClass, own_attribute
from rnn_migrate.analysis.models.reach import Reach, Unit, UnitGraph
from rnn_migrate.analysis.module import Binding, Module
from rnn_migrate.analysis.names import External, Names
from rnn_migrate.analysis.syntax import dotted

_GONE_MODULES = ("ray.rllib.models.tf.recurrent_tf_modelv2", "ray.rllib.models.model.")
_ENTRY_POINTS = ("__init__", "forward", "forward_rnn", "value_function", "get_initial_state")
_GONE_NAMES = ("rllib.get_activation_fn",)


def is_early_modelv2(graph: UnitGraph, cls: ProjectClass) -> bool:
    if set(MODELV2_BASES).isdisjoint(cls.library_bases):
        return False
    if "rllib.RecurrentTFModelV2" in cls.library_bases:
        return True
    roots = [graph.unit(cls.module, m) for m in cls.methods() if m.name.value in _ENTRY_POINTS]
    units = Reach(graph, cls, roots).units
    return any(_is_gone(graph.classes.names, unit, node) for unit in units for node in unit.nodes)


def uses_triple_import(names: Names, module: Module) -> bool:
    return any(binding.kind == "part" for binding in _tensorflow_bindings(names, module))


def _tensorflow_bindings(names: Names, module: Module) -> list[Binding]:
    bindings = (binding for found in module.bindings[module.tree].values() for binding in found)
    return [b for b in bindings if names.callee(module, b.value) == "rllib.try_import_tf"]


def _reads_model_config(module: Module, key: cst.CSTNode) -> bool:
    holder = next(n for n in module.ancestors(key) if isinstance(n, cst.BaseExpression))
    if isinstance(holder, cst.Call) and isinstance(holder.func, cst.Attribute):
        return (dotted(holder.func.value) or "").endswith("config")
    return isinstance(holder, cst.Subscript) and (dotted(holder.value) or "").endswith("config")


def _is_gone(names: Names, unit: Unit, node: cst.CSTNode) -> bool:
    module = unit.module
    if isinstance(node, cst.Call) and names.callee(module, node) == "rllib.add_time_dimension":
        keywords = [arg.keyword.value if arg.keyword else None for arg in node.args]
        return "seq_lens" not in keywords
    if isinstance(node, cst.SimpleString) and node.raw_value == "custom_options":
        return _reads_model_config(module, node)
    if isinstance(node, cst.Attribute) and isinstance(node.value, cst.Name):
        if names.callee(module, module.only_value(node.value)) == "rllib.try_import_tf":
            return True
    if isinstance(node, (cst.Name, cst.Attribute)) and not isinstance(
        module.parent[node], cst.Attribute
    ):
        meaning = names.resolve(module, node)
        if isinstance(meaning, External):
            return meaning.spelled.startswith(_GONE_MODULES) or meaning.name in _GONE_NAMES
    return own_attribute(module, node) == "register_variables"

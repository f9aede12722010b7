"""The model config, whose keys were renamed, removed and added to."""

from __future__ import annotations

import functools

import libcst as cst

from rnn_migrate.analysis.hooks.config_reads import config_reads, lookup_of
from rnn_migrate.analysis.hooks.shown import is_only_shown
from rnn_migrate.analysis.models.model import Model
from rnn_migrate.analysis.models.reach import Unit
from rnn_migrate.analysis.syntax import is_name, string_value
from rnn_migrate.knowledge.releases import LAST_MODELV1_RELEASE, RENAMED_MODEL_KEYS, has_model_key
from rnn_migrate.knowledge.rllib_names import NEWER_OPTIONS
from rnn_migrate.rules import codes
from rnn_migrate.rules.arguments import call_text
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.site import Replacement, Site

RULE = Rule(
    "model-options",
    (
        "Keys of the model config get today's names. Code that sees the whole config, "
        "or a key that RLlib has since given a default, sees it as it was. "
        "Keys within the custom options stay as they are, at any depth."
    ),
    before='size = options["custom_options"]["size"]',
    after='size = options["custom_model_config"]["size"]',
)

RENAMED = {old: new[0] for old, new in RENAMED_MODEL_KEYS.items()}
_REMOVED = {"state_shape", "squash_to_range"}
# RLlib read these again once the hook had returned, and now does so before.
_READ_AFTERWARDS = ("free_log_std", "use_lstm", "vf_share_layers")
_SUCCESSORS = {new: old for old, keys in RENAMED_MODEL_KEYS.items() for new in keys}
_SPECIAL = {*NEWER_OPTIONS, *_REMOVED, *_READ_AFTERWARDS, *_SUCCESSORS}
_BY_ATTRIBUTE = ("builtins.getattr", "builtins.hasattr", "builtins.setattr")
_PARSERS = ("json.", "yaml.", "pickle.", "toml.", "ast.")


@RULE.on_node(cst.SimpleString, cst.ConcatenatedString)
def convert_key(site: Site, node: cst.SimpleString | cst.ConcatenatedString) -> Replacement | None:
    """Wherever it stands, since it may become a key: unless it is one of another dict."""
    text = node.raw_value if isinstance(node, cst.SimpleString) else string_value(node)
    if not text or text not in RENAMED:
        return None
    around = (
        above for above in site.module.ancestors(node) if isinstance(above, cst.BaseExpression)
    )
    above = next(around, node)
    mapping, key = lookup_of(above) or (None, None)
    if mapping and key is node and _keeps_its_keys(site, mapping, key):
        return None
    if isinstance(above, cst.Call) and site.callee(above) in _BY_ATTRIBUTE:
        if site.module.parent[node] in above.args[1:2]:
            return None
    written = node.value if isinstance(node, cst.SimpleString) else f'"{text}"'
    return written.replace(text, RENAMED[text])


def _keeps_its_keys(site: Site, mapping: cst.BaseExpression, key: cst.CSTNode) -> bool:
    options, at = config_reads(site.flow), (site.module, mapping)
    kinds, text = options.kinds(*at), site.module.code(key)
    keeps = "keywords" in kinds or options.is_in_custom_options(*at)
    if keeps and "config" in kinds:
        message = f"{text} is looked up in the model config, and in other dicts too"
        site.decline(key, codes.UNKNOWN_ARGUMENT, message)
    makers = (site.names.callee(*one) or "" for one in options.containers(*at))
    if not keeps and any(name.startswith(_PARSERS) for name in makers):
        site.decline(key, codes.UNKNOWN_ARGUMENT, f"{text} is looked up in parsed data")
    return keeps


@RULE.on_unit
def check_dicts_handed_on(site: Site, unit: Unit) -> None:
    """A key must be renamed on both sides of a call, or on neither."""
    options, module = config_reads(site.flow), site.module
    for call in unit.calls:
        cls = site.flow.classes.named_by(module, call.func)
        inner = next((model for model in site.group.models if model.cls is cls), None)
        keys = (
            inner.build.strings if inner else RENAMED if site.callee(call) == "rllib.LSTM" else ()
        )
        for place, arg in enumerate(call.args):
            if arg.star == "**" and not _makes_a_dict(site, call):
                held = (one for _, one in options.containers(module, arg.value))
                if any(map(_sets_renamed_key, held)) and not options.is_config(module, arg.value):
                    message = "a keyword in here has the name of a key that is renamed"
                    site.decline(arg, codes.UNKNOWN_ARGUMENT, message)
            elif RENAMED.keys() & keys:
                is_placed = place == (3 if inner and inner.kind != "modelv1" else 4)
                is_config = (
                    is_name(arg.keyword, "options", "model_config") if arg.keyword else is_placed
                )
                if is_config and options.is_in_custom_options(module, arg.value):
                    message = "this config comes from the custom options, and so has the old keys"
                    site.decline(arg, codes.UNKNOWN_ARGUMENT, message)


def _sets_renamed_key(node: cst.CSTNode) -> bool:
    if isinstance(node, cst.Call) and is_name(node.func, "dict"):
        return any(is_name(arg.keyword, *RENAMED) for arg in node.args)
    items = node.elements if isinstance(node, cst.Dict) else ()
    return any(string_value(getattr(item, "key", None)) in RENAMED for item in items)


def _makes_a_dict(site: Site, call: cst.Call) -> bool:
    is_update = isinstance(call.func, cst.Attribute) and call.func.attr.value == "update"
    return is_update or site.callee(call) == "builtins.dict"


@RULE.on_node(cst.Arg)
def convert_keyword(site: Site, arg: cst.Arg) -> Replacement | None:
    """`dict(options, custom_options=...)` and `options.update(custom_options=...)`."""
    call = site.module.parent[arg]
    if not arg.keyword or arg.keyword.value not in RENAMED or not isinstance(call, cst.Call):
        return None
    if not _makes_a_dict(site, call):
        return None
    return site.convert_children(arg).with_changes(keyword=cst.Name(RENAMED[arg.keyword.value]))


@RULE.on_unit
def plan(site: Site, unit: Unit) -> None:
    options, module = config_reads(site.flow), site.module
    for name in sorted(_SUCCESSORS.keys() - {RENAMED["custom_options"]}):
        if any(c.get(name) for m in site.models if _is_own(m, name) for c in m.configs):
            message = f"a config sets {name!r}, which its Ray ignored and today's obeys"
            site.decline(unit.node, codes.UNKNOWN_ARGUMENT, message)
    for config in options.whole_reads(unit):
        if not is_only_shown(site.flow, site.module, config):
            _plan_old_view(site, config)
    for node in unit.nodes:
        mapping, key = lookup_of(node) or (None, None)
        if mapping and key and _may_be_special(key) and options.is_config(module, mapping):
            _plan_lookup(site, node, mapping, set(options.keys(module, key)))
        elif mapping and isinstance(key, cst.Name | cst.Attribute):
            if RENAMED.keys() & options.keys(module, key) and _keeps_its_keys(site, mapping, key):
                site.decline(key, codes.UNKNOWN_ARGUMENT, "this key is renamed, but not in here")


def _may_be_special(key: cst.BaseExpression) -> bool:
    if text := string_value(key):
        return text in _SPECIAL
    return not isinstance(key, cst.Integer)


def _plan_lookup(
    site: Site, node: cst.CSTNode, mapping: cst.BaseExpression, keys: set[str | None]
) -> None:
    is_stored = site.module.is_target(node)
    if is_stored and site.in_modelv1 and keys.intersection(_READ_AFTERWARDS):
        if config_reads(site.flow).is_original(site.module, mapping):
            site.decline(node, codes.PLAIN_PYTHON, "this switch is changed under RLlib's hands")
    if None in keys:
        return
    for key in sorted(_SUCCESSORS.keys() & keys):
        takes_either = any(_SUCCESSORS[key] in unit.strings for unit in site.reached)
        if not takes_either and any(_is_own(model, key) for model in site.models):
            message = f"its Ray had no {key!r}, and today's holds {_SUCCESSORS[key]!r} there"
            site.decline(node, codes.UNKNOWN_ARGUMENT, message)
    keys = {key for key in keys if key and all(_is_own(model, key) for model in site.models)}
    if keys == {"state_shape"}:
        site.replace(node, functools.partial(_state_shape, site, node, mapping))
    elif not is_stored and (keys & _REMOVED or keys & (NEWER_OPTIONS - _own_keys(site, node))):
        _plan_old_view(site, mapping)
        for key in sorted(NEWER_OPTIONS & keys):
            message = f"RLlib now has a default for {key!r}; that value counts as not set"
            site.note(node, codes.OPTION_TAKEN, message)


def _is_own(model: Model, key: str) -> bool:
    """Whether the model's Ray gave the key no meaning. On an unknown Ray, reading it tells."""
    if key not in has_model_key:
        return True
    if model.origin.is_stated:
        return not has_model_key[key](model.origin.version)
    return model.kind == "modelv1" and not has_model_key[key](LAST_MODELV1_RELEASE)


def _own_keys(site: Site, at: cst.CSTNode) -> set[str]:
    """The newer keys that the project sets itself, so that today's default never shows."""
    configs = [scenario.config for model in site.models for scenario in model.scenarios]
    given = [NEWER_OPTIONS & set(c) for c in configs or [m.project_config for m in site.models]]
    if any(config.get("use_attention") for model in site.models for config in model.configs):
        site.decline(at, codes.UNKNOWN_ARGUMENT, "`use_attention` now makes RLlib add a network")
    if any(keys != given[0] for keys in given):
        key = min(set.union(*given) - set.intersection(*given))
        message = f"only some configs set {key!r}, and RLlib now has a default for it"
        site.decline(at, codes.UNKNOWN_ARGUMENT, message)
    stored = (lookup_of(n) for u in site.reached for n in u.nodes if u.module.is_target(n))
    return given[0] | {string_value(item[1]) or "" for item in stored if item} & NEWER_OPTIONS


def _plan_old_view(site: Site, config: cst.CSTNode) -> None:
    above = site.module.parent[config]
    is_changed = isinstance(above, cst.Attribute) and above.attr.value in ("pop", "setdefault")
    if site.module.is_target(above) or isinstance(site.module.parent[above], cst.Del):
        return  # Code that stores under a computed key is copying one dict to another.
    if is_changed:
        site.decline(config, codes.PLAIN_PYTHON, "a key that has changed may be taken out here")
    own = [f'"{key}"' for key in sorted(_own_keys(site, config))]
    site.replace(config, lambda: call_text(site.helper("old_options"), site.code(config), *own))


def _state_shape(site: Site, node: cst.CSTNode, mapping: cst.BaseExpression) -> str:
    """Today it is kept among the custom options. From Ray 0.7.3 it was there, if only as None."""
    custom = f'{site.operand(mapping)}["custom_model_config"]'
    was_there = all(model.origin.wraps_models and not model.recurrent for model in site.models)
    if isinstance(node, cst.Comparison):
        is_in = isinstance(node.comparisons[0].operator, cst.In)
        return str(is_in) if was_there else f'"state_shape" {"in" if is_in else "not in"} {custom}'
    if isinstance(node, cst.Call):
        method = cst.ensure_type(node.func, cst.Attribute).attr.value
        default = ["None"] if was_there else [site.code(arg.value) for arg in node.args[1:]]
        return call_text(f"{custom}.{method}", '"state_shape"', *default)
    if site.module.is_target(node) or site.module.enclosing(node, cst.Try):
        if site.module.is_target(node) or not any(m.origin.wraps_models for m in site.models):
            return f'{custom}["state_shape"]'
    return f'{custom}.get("state_shape")'

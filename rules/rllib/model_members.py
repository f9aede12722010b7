"""The model's own attributes, and calls up into the ModelV1 base class or RLlib's networks."""

from __future__ import annotations

import libcst as cst

from rnn_migrate.analysis.libraries import BUILT_IN_NETWORKS, MODELV1_BASES
from rnn_migrate.analysis.models.classes import HOOKS, is_super, own_attribute, receiver
from rnn_migrate.analysis.models.options import LOG_STD
from rnn_migrate.analysis.syntax import is_name, parameters, string_value
from rnn_migrate.knowledge.rllib_names import MODELV2_MEMBERS, MOVED
from rnn_migrate.rules import codes
from rnn_migrate.rules.arguments import Arguments, bind, call_text
from rnn_migrate.rules.naming import label
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.site import Replacement, Site

RULE = Rule(
    "built-in-networks",
    "Old RLlib's networks, nested or subclassed, become functions that build the same layers.",
    before=(
        "x = FullyConnectedNetwork(input_dict, "
        "self.obs_space, self.action_space, 4, options).outputs"
    ),
    after="x = nested_network(fully_connected_layers, input_dict, 4, options).outputs",
)

LAYER_FUNCTIONS = dict(
    zip(BUILT_IN_NETWORKS, ("fully_connected_layers", "vision_layers", "lstm_layers"), strict=True)
)
RESULTS = {"outputs", "last_layer"}
NESTED_MEMBERS = {*RESULTS, "state_init", "state_in", "state_out"}


@RULE.on_call(*BUILT_IN_NETWORKS)
def convert_nested(site: Site, call: cst.Call) -> str:
    site.require_construction(call)
    given = bind_constructor(site, call)
    given.drop("obs_space", "action_space")
    _check_members(site, call)
    inputs, has_log_std = given.node("input_dict"), _may_have_log_std(site, given.node("options"))
    arguments = [given.need(name) for name in ("input_dict", "num_outputs", "options")]
    if site.callee(call) == "rllib.LSTM":
        code = call_text(site.helper("nested_lstm"), *arguments, take_state(given))
    elif inputs and not has_log_std:
        given.drop("state_in", "seq_lens")
        function = site.helper(LAYER_FUNCTIONS[site.callee(call)])
        code = call_text(
            function, _observation(site, inputs), *arguments[1:], **_naming(site, call)
        )
    else:
        given.drop("state_in", "seq_lens")
        code = call_text(
            site.helper("nested_network"),
            site.helper(LAYER_FUNCTIONS[site.callee(call)]),
            *arguments,
            make=maker(site),
        )
    given.finish()
    return code


def _naming(site: Site, call: cst.Call) -> dict[str, str | None]:
    """A prefix for the layers of a network that is made once, and else what numbers them."""
    stem = "fcnet" if "Fully" in site.callee(call) else "vision"
    is_free = not site.needs.scoped and not any(stem in unit.strings for unit in site.reached)
    scope = label(site, call, f'"{stem}/"') if is_free else None
    return {"scope": scope} if scope else {"make": maker(site) or site.helper("new_layer")}


def _may_have_log_std(site: Site, options: cst.CSTNode | None) -> bool:
    """Not with the model's own options, if its constructor refuses `free_log_std`."""
    if any(True in model.options.free_log_std for model in site.models) or not options:
        return True
    if any(LOG_STD in unit.words for unit in site.reached):
        return True
    return not _is_own_config(site, options)


def _is_own_config(site: Site, options: cst.CSTNode) -> bool:
    """The hook's last parameter, or that with other values for keys that are spelled out."""
    options = site.module.only_value(options) or options
    if isinstance(options, cst.Call) and site.callee(options) == "builtins.dict":
        parts = [arg.value for arg in options.args if not arg.keyword]
        return all(_is_own_config(site, part) for part in parts)
    if isinstance(options, cst.Dict):
        return all(
            string_value(item.key)
            if isinstance(item, cst.DictElement)
            else _is_own_config(site, item.value)
            for item in options.elements
        )
    hook = site.unit.node
    if not site.may_take_scope or not isinstance(hook, cst.FunctionDef):
        return False
    if site.flow.references[hook] or any(model.parts for model in site.group.models):
        return False
    bindings = site.module.lookup(options.value, options) if isinstance(options, cst.Name) else []
    return [binding.node for binding in bindings] == parameters(hook)[3:]


def _observation(site: Site, input_dict: cst.BaseExpression) -> str:
    items = input_dict.elements if isinstance(input_dict, cst.Dict) else ()
    if len(items) == 1 and string_value(getattr(items[0], "key", None)) == "obs":
        return site.code(items[0].value)
    return f'{site.operand(input_dict)}["obs"]'


def maker(site: Site) -> str | None:
    """What a built-in network makes its layers with, if not with new weights."""
    may_share = site.needs.shared or "tf.VariableScope" in site.group.library_names
    may_share &= site.needs.scoped
    return site.helper("shared_layer") if may_share else None


def bind_constructor(site: Site, call: cst.Call) -> Arguments:
    positional = sum(not arg.keyword for arg in call.args)
    keywords = {arg.keyword.value for arg in call.args if arg.keyword}
    # Before Ray 0.6.3 there was no `action_space`.
    is_short = (
        positional + len(keywords & {"num_outputs", "options"}) == 4
        and "action_space" not in keywords
    )
    spaces = "obs_space" if is_short else "obs_space action_space"
    return bind(site, call, f"input_dict {spaces} num_outputs options state_in seq_lens")


def take_state(given: Arguments) -> str:
    """Gives the lengths. The nested model makes the inputs, and the outer one must take them."""
    site, state = given.site, given.node("state_in")
    is_taken = "state_in" in site.members_read(given.call)
    is_own = state is None or own_attribute(site.module, state) == "state_in"
    if not is_own and not is_name(state, "None"):
        site.decline(given.call, codes.UNSUPPORTED_STATE, "it is given only a part of the state")
    stored = site.flow.assigned_to("state_init", site.models)
    is_supplied = state and not site.flow.assigned_to("state_in", site.models) and len(stored) == 1
    if not is_taken and not (
        is_supplied and is_name(getattr(stored[0][1], "attr", None), "state_init")
    ):
        site.decline(given.call, codes.UNSUPPORTED_STATE, "its state does not become `state_in`")
    given.drop("state_in")
    return given.need("seq_lens")


def _check_members(site: Site, call: cst.Call) -> None:
    for member in site.members_read(call):
        if member not in NESTED_MEMBERS:
            site.decline(call, codes.UNKNOWN_API, f"`.{member}` of a nested network is used")


def _built_in_layers(site: Site, base: str, model: str, inputs: str, *rest: str) -> str:
    """A call of a built-in network's hook, `inputs` being what that hook was given."""
    function = site.helper(LAYER_FUNCTIONS[base])
    if base == "rllib.LSTM":
        return call_text(function, model, inputs, *rest)
    return call_text(
        function,
        f'{inputs}["obs"]' if base == "rllib.VisionNetwork" else inputs,
        *rest,
        make=maker(site) or site.helper("new_layer"),
    )


@RULE.on_call(*(f"{base}.*" for base in MODELV1_BASES))
def convert_base_call(site: Site, call: cst.Call) -> Replacement | None:
    base, _, method = site.callee(call).rpartition(".")
    if call.args and receiver(site.module, call.args[0].value):
        return _inherited(site, call, base, method, call.args[0].value, skip=1)
    return None


@RULE.on_node(cst.Call)
def convert_super_call(site: Site, call: cst.Call) -> Replacement | None:
    func, method = call.func, site.unit.node
    if not site.in_modelv1 or not isinstance(method, cst.FunctionDef):
        return None
    if not isinstance(func, cst.Attribute) or not is_super(func.value):
        return None
    reaches_library = [
        func not in m.build.targets and func not in m.loss.targets for m in site.models
    ]
    if not any(reaches_library):
        return None
    if not all(reaches_library):
        site.decline(
            call, codes.UNSUPPORTED_CLASS, "`super()` leads to RLlib for only some subclasses"
        )
    base = site.models[0].built_in_base or "rllib.Model"
    return _inherited(site, call, base, func.attr.value, method.params.params[0].name, skip=0)


@RULE.on_node(cst.Call)
def convert_built_in_hook(site: Site, call: cst.Call) -> Replacement | None:
    """`self._build_layers(...)`, where only RLlib's own network defines it."""
    hook = own_attribute(site.module, call.func)
    if not hook or hook not in HOOKS or not isinstance(call.func, cst.Attribute):
        return None
    bases = {None if m.cls.owner_of(hook) else m.built_in_base for m in site.models}
    if len(bases) > 1:
        message = f"`{hook}` leads to RLlib for only some subclasses"
        site.decline(call, codes.UNSUPPORTED_CLASS, message)
    base = bases.pop()
    return base and _inherited(site, call, base, hook, call.func.value, skip=0)


def _inherited(
    site: Site, call: cst.Call, base: str, method: str, model: cst.BaseExpression, skip: int
) -> str:
    if method in HOOKS and base in LAYER_FUNCTIONS:
        given = bind(site, call, "inputs num_outputs options", skip)
        inputs = given.take("input_dict") or given.need("inputs")
        rest = (given.need("num_outputs"), given.need("options"))
        return _built_in_layers(site, base, site.code(model), inputs, *rest)
    if method == "value_function":
        normc = site.imported(MOVED["rllib.normc_initializer"])
        head = f'{site.tf("keras.layers.Dense")}(1, kernel_initializer={normc}(1.0), name="value")'
        return f"{site.tf('reshape')}({head}({site.member(model, 'last_layer')}), [-1])"
    if method == "custom_loss":
        return bind(site, call, "policy_loss loss_inputs", skip).need("policy_loss")
    if method == "custom_stats":
        return "{}"
    site.decline(call, codes.UNSUPPORTED_CLASS, f"RLlib's own `{method}` is called")


@RULE.on_node(cst.Attribute)
def convert_member(site: Site, node: cst.Attribute) -> Replacement | None:
    """`self.x`, `super().x` and `Base.x` follow the class's renames."""
    module, name = site.module, node.attr.value
    if not site.in_modelv1 or isinstance(site.unit.node, cst.ClassDef):
        return None
    graph = site.models[0].graph
    holder = graph.classes.named_by(module, node.value)
    in_family = holder and any(holder in model.cls.lineage for model in site.models)
    is_own = own_attribute(module, node) or is_super(node.value) or _is_own_class(site, node.value)
    if not (is_own or in_family):
        return None
    if name in ("scope", "session") and not site.flow.assigned_to(name, site.models):
        if not any(model.cls.owner_of(name) for model in site.models):
            site.decline(node, codes.UNSUPPORTED_CLASS, f"ModelV2 has no `self.{name}`")
    member = site.member(node.value, name)
    return None if member == f"{site.code(node.value)}.{name}" else member


def _is_own_class(site: Site, node: cst.CSTNode) -> bool:
    node = site.module.only_value(node) or node
    if isinstance(node, cst.Call) and site.callee(node) == "builtins.type":
        return bool(receiver(site.module, node.args[0].value))
    return own_attribute(site.module, node) == "__class__"


@RULE.on_call("builtins.getattr", "builtins.hasattr")
def convert_named_member(site: Site, call: cst.Call) -> None:
    owner, key = call.args[0].value, call.args[:2][-1].value
    name = string_value(key)
    if not site.in_modelv1 or name not in MODELV2_MEMBERS or not receiver(site.module, owner):
        return
    today = site.member(owner, name).rpartition(".")[2]
    if today == name:
        site.decline(key, codes.UNSUPPORTED_CLASS, f"a ModelV2 has a `{name}` of its own")
    site.replace(key, lambda: site.module.code(key).replace(name, today))


@RULE.on_node(cst.Decorator)
def keep_decorator(site: Site, node: cst.Decorator) -> Replacement | None:
    """`@override(Model)` is dropped with the class's assembly, so its argument is left alone."""
    return node if is_modelv1_override(site, node) else None


def is_modelv1_override(site: Site, node: cst.Decorator) -> bool:
    return site.in_modelv1 and site.callee(node.decorator) == "rllib.override"

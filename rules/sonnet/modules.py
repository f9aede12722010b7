"""Sonnet 1's stock modules, and classes built on `AbstractModule`."""

from __future__ import annotations

import functools

import libcst as cst

from rnn_migrate.analysis.hooks.changes import changes_in
from rnn_migrate.analysis.hooks.value_graph import returned
from rnn_migrate.analysis.models.classes import own_attribute
from rnn_migrate.analysis.models.reach import Unit
from rnn_migrate.analysis.syntax import assignment, dotted, string_value
from rnn_migrate.rules import codes
from rnn_migrate.rules.arguments import Arguments, bind, call_text
from rnn_migrate.rules.naming import freezing, layer_name, sharing
from rnn_migrate.rules.recurrent.cells import SEQUENCE_FLAGS
from rnn_migrate.rules.recurrent.rnn_runners import is_only_run
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.scopes.sonnet_modules import BASE, base_call, enters_own_scope
from rnn_migrate.rules.site import Replacement, Site
from rnn_migrate.rules.tf1.variable_scopes import reject_layer_objects

RULE = Rule(
    "sonnet",
    "Sonnet 1's stock modules become Keras layers, and `AbstractModule` subclasses plain classes.",
    before="x = snt.Linear(8)(x)",
    after="x = tf.keras.layers.Dense(8, **sonnet_weights())(x)",
)

_VARIABLES = "initializers partitioners regularizers"
_CORES = ("snt.LSTM", "snt.GRU", "snt.VanillaRNN", "snt.DeepRNN")


@RULE.on_reference("snt.SAME", "snt.VALID")
def convert_padding(site: Site, node: cst.BaseExpression) -> str:
    return f'"{(site.external(node) or "").removeprefix("snt.").lower()}"'


@RULE.on_reference("snt.AbstractModule", "snt.AbstractModule.__init__")
def convert_base(site: Site, node: cst.BaseExpression) -> str:
    cls = site.models[0].graph.classes.holding(site.module, node)
    if step := cls and cls.method("_build"):
        reject_layer_objects(site, step)
    return (site.external(node) or "").replace("snt.AbstractModule", site.helper("Module"))


@RULE.on_unit
def plan_plain_class(site: Site, unit: Unit) -> None:
    """A module that finds no variables again needs no base."""
    cls = site.helper_class
    if not cls or BASE not in cls.library_bases or site.needs.scoped:
        return
    if step := cls.method("_build"):
        reject_layer_objects(site, step)
        site.replace(step.name, lambda: cst.Name("__call__"))
    for node in unit.nodes:
        if isinstance(node, cst.With) and enters_own_scope(site.module, node):
            site.replace(node, functools.partial(site.convert_block, node.body))
    if line := base_call(cls):
        is_alone = len(cst.ensure_type(site.module.parent[line], cst.IndentedBlock).body) == 1
        site.replace(line, lambda: ["pass"] * is_alone)
        site.replace(cls.node, lambda: _without_base(site, cls.node))


def _without_base(site: Site, node: cst.ClassDef) -> cst.ClassDef:
    bare = {"bases": (), "lpar": cst.MaybeSentinel.DEFAULT, "rpar": cst.MaybeSentinel.DEFAULT}
    return node.with_changes(body=site.convert(node.body), **bare)


@RULE.on_reference("snt.LSTMState")
def convert_state(site: Site, node: cst.BaseExpression) -> str:
    return site.helper("LSTMState")


def _named(
    given: Arguments, default: str, constructor: str, *args: str, **keywords: str | None
) -> str:
    """A module's name was only a wish: Sonnet numbered the ones that clashed."""
    site, wish = given.site, given.optional("name")
    site.require_construction(given.call)
    name = None if site.needs.scoped else layer_name(site, given.call, wish, default)
    if site.needs.scoped:
        quoted = f'"{default}"'
        name = f"{site.helper('scoped')}(default={wish or quoted})"
    given.finish()
    layer = call_text(constructor, *args, **keywords, name=name)
    layer = freezing(site, layer, keywords.get("trainable"))
    return sharing(site, given.call, layer) if name else layer


def _weights(given: Arguments) -> str:
    site, node = given.site, given.node("initializers")
    if node and dotted(node) and "regularizers" not in given and _has_both(site, node):
        own = given.need("initializers")
        return f'kernel_initializer={own}["w"], bias_initializer={own}["b"]'
    initializers = given.optional("initializers")
    leading = [initializers] if initializers else []
    return "**" + call_text(
        site.helper("sonnet_weights"), *leading, **given.keywords("regularizers")
    )


def _has_both(site: Site, initializers: cst.BaseExpression) -> bool:
    """Whether it is always a dict that is written out with the keys "w" and "b"."""
    module, node = site.module, site.module.only_value(initializers) or initializers
    if name := own_attribute(module, node):
        cls = module.enclosing(node, cst.ClassDef) or module.tree
        stores = [
            u for u in module.attributes[name] if module.is_target(u) and module.contains(cls, u)
        ]
        pair = assignment(module.enclosing(stores[0], cst.Assign)) if len(stores) == 1 else None
        node = pair[1] if pair and pair[0] is stores[0] else node
    called = site.flow.functions(module, node.func) if isinstance(node, cst.Call) else []
    values = [value for at in called for value in returned(*at)] or [node]
    return not changes_in(site.flow).may_change_after(module, initializers) and all(
        isinstance(value, cst.Dict)
        and {string_value(getattr(item, "key", None)) for item in value.elements} == {"w", "b"}
        for value in values
    )


@RULE.on_call("snt.Linear")
def convert_linear(site: Site, call: cst.Call) -> str:
    given = bind(site, call, f"output_size use_bias {_VARIABLES}")
    given.drop("allow_many_batch_dims")
    arguments = (given.need("output_size"), _weights(given))
    return _named(
        given, "linear", site.tf("keras.layers.Dense"), *arguments, **given.keywords("use_bias")
    )


@RULE.on_call("snt.Conv1D", "snt.Conv2D")
def convert_convolution(site: Site, call: cst.Call) -> str:
    kind = site.callee(call).removeprefix("snt.")
    given = bind(
        site, call, f"output_channels kernel_shape stride rate padding use_bias {_VARIABLES}"
    )
    given.values.setdefault("padding", '"same"')
    given.only("data_format", "NHWC", "NWC")
    arguments = (given.need("output_channels"), given.need("kernel_shape"), _weights(given))
    keywords = given.keywords("padding", "use_bias", strides="stride", dilation_rate="rate")
    return _named(given, kind.lower(), site.tf(f"keras.layers.{kind}"), *arguments, **keywords)


@RULE.on_call("snt.Embed")
def convert_embed(site: Site, call: cst.Call) -> str:
    given = bind(site, call, "vocab_size embed_dim existing_vocab densify_gradients")
    given.drop("densify_gradients")
    sizes = (given.need("vocab_size"), given.need("embed_dim"))
    chosen = given.node("initializers")
    given.drop("initializers")
    normal = f"{site.tf('random_normal_initializer')}(stddev=1.0)"
    initializer = f'{site.operand(chosen)}["embeddings"]' if chosen else normal
    keywords = {"embeddings_initializer": initializer, **given.keywords("trainable")}
    return _named(given, "embed", site.tf("keras.layers.Embedding"), *sizes, **keywords)


@RULE.on_call("snt.LayerNorm")
def convert_layer_norm(site: Site, call: cst.Call) -> str:
    given = bind(site, call, "axis offset scale eps")
    given.values.setdefault("eps", "1e-5")
    keywords = given.keywords("scale", center="offset", epsilon="eps")
    # Sonnet normalises over every axis but the batch, with one gain per channel: a single group.
    layer = site.tf("keras.layers.GroupNormalization")
    return _named(given, "layer_norm", layer, groups="1", **keywords)


@RULE.on_call("snt.BatchNorm")
def convert_batch_norm(site: Site, call: cst.Call) -> str:
    given = bind(site, call, "axis offset scale decay_rate eps")
    given.only("fused", False)
    given.only("update_ops_collection", "update_ops", None)
    given.values = {"scale": "False", "decay_rate": "0.999", **given.values}
    keywords = given.keywords("scale", center="offset", momentum="decay_rate", epsilon="eps")
    return _named(given, "batch_norm", site.helper("SonnetBatchNorm"), **keywords)


@RULE.on_call("snt.LSTM", "snt.GRU")
def convert_core(site: Site, call: cst.Call) -> str:
    is_lstm = site.callee(call) == "snt.LSTM"
    given = bind(site, call, "hidden_size forget_bias" if is_lstm else "hidden_size")
    given.only("use_peepholes", False)
    keywords = given.keywords("forget_bias", "use_layer_norm") if is_lstm else {}
    cell = call_text(
        site.helper("SonnetLSTMCell" if is_lstm else "SonnetGRUCell"),
        given.need("hidden_size"),
        **keywords,
    )
    layer = _named(
        given, "lstm" if is_lstm else "gru", site.tf("keras.layers.RNN"), cell, **SEQUENCE_FLAGS
    )
    if is_only_run(site, call):
        return layer
    return f"{site.helper('SonnetRecurrence' if is_lstm else 'Recurrence')}({layer})"


@RULE.on_call("snt.VanillaRNN")
def convert_vanilla(site: Site, call: cst.Call) -> str:
    given = bind(site, call, "hidden_size activation")
    size, keywords = given.need("hidden_size"), given.keywords("activation")
    cell = call_text(site.helper("SonnetVanillaCell"), size, **keywords)
    layer = _named(given, "vanilla_rnn", site.tf("keras.layers.RNN"), cell, **SEQUENCE_FLAGS)
    return f"{site.helper('Recurrence')}({layer})"


@RULE.on_call("snt.DeepRNN")
def convert_deep_rnn(site: Site, call: cst.Call) -> str:
    given = bind(site, call, "cores skip_connections concat_final_output_if_skip name")
    given.drop("name")
    _check_cores(site, call, given.node("cores") or call)
    cores = given.need("cores")
    keywords = given.keywords("skip_connections", "concat_final_output_if_skip")
    given.finish()
    return call_text(site.helper("DeepRecurrence"), cores, **keywords)


def _check_cores(site: Site, call: cst.Call, cores: cst.BaseExpression) -> None:
    """What stands between the cells now sees all steps at once, so it must treat rows apart."""
    classes = site.models[0].graph.classes
    for module, node in site.flow.origins(site.module, cores):
        is_called = getattr(module.parent[node], "func", None) is node
        if classes.named_by(module, node) or (not is_called and site.flow.functions(module, node)):
            site.decline(cores, codes.UNKNOWN_ARGUMENT, "a `DeepRNN` holds code of your own")
    is_all_cells = set(site.makers(cores)) <= set(_CORES) and site.makers(cores)
    if not is_all_cells and "output_size" in site.members_read(call):
        site.decline(call, codes.UNKNOWN_API, "the `output_size` of this `DeepRNN` is not known")


@RULE.on_node(cst.Call)
def convert_initial_state(site: Site, call: cst.Call) -> str | None:
    method = call.func
    if not isinstance(method, cst.Attribute) or method.attr.value != "initial_state":
        return None
    if not set(_CORES).intersection(site.makers(method.value)):
        return None
    given = bind(site, call, "batch_size dtype trainable")
    given.only_float32()
    given.only("trainable", False)
    code = call_text(f"{site.operand(method.value)}.zero_state", given.need("batch_size"))
    given.finish()
    return code


@RULE.on_call("snt.BatchReshape")
def convert_reshape(site: Site, call: cst.Call) -> str:
    given = bind(site, call, "shape preserve_dims name")
    given.only("preserve_dims", 1)
    given.drop("name")
    code = call_text(site.tf("keras.layers.Reshape"), given.need("shape"))
    given.finish()
    return code


def _net_keywords(given: Arguments, default: str) -> dict[str, str | None]:
    site = given.site
    keywords: dict[str, str | None] = {
        **given.keywords("activation", "activate_final", "use_bias", "initializers", "regularizers")
    }
    name = given.optional("name")
    if not site.needs.scoped:
        return {**keywords, "name": name}
    numbered = call_text(site.helper("open_scope"), "None", name or f'"{default}"')
    return {**keywords, "name": numbered, "make": site.helper("shared_layer")}


@RULE.on_call("snt.nets.MLP")
def convert_mlp(site: Site, call: cst.Call) -> str:
    site.require_construction(call)
    given = bind(site, call, f"output_sizes activation activate_final {_VARIABLES} use_bias")
    given.only("use_dropout", False)
    sizes = given.need("output_sizes")
    keywords = _net_keywords(given, "mlp")
    given.finish()
    return call_text(site.helper("mlp"), sizes, **keywords)


@RULE.on_call("snt.nets.ConvNet2D")
def convert_conv_net(site: Site, call: cst.Call) -> str:
    site.require_construction(call)
    required = ("output_channels", "kernel_shapes", "strides", "paddings")
    given = bind(site, call, " ".join([*required, "rates activation activate_final"]))
    given.only("use_batch_norm", None, False)
    given.only("data_format", "NHWC")
    given.drop("normalize_final")
    arguments = [given.need(name) for name in required]
    keywords = {**given.keywords("rates"), **_net_keywords(given, "conv_net_2d")}
    given.finish()
    return call_text(site.helper("conv_net"), *arguments, **keywords)


@RULE.on_node(cst.Call)
def convert_applied_at_once(site: Site, call: cst.Call) -> str | None:
    module, kind = call.func, site.callee(call.func)
    if kind not in ("snt.MergeDims", "snt.BatchApply") or not isinstance(module, cst.Call):
        return None
    if len(call.args) != 1 or call.args[0].star:
        site.decline(call, codes.UNKNOWN_ARGUMENT, f"`{kind}` is given more than one tensor")
    # The module converts to `partial(function, ...)`, which needs no detour here.
    function, *fixed = cst.ensure_type(site.convert(module), cst.Call).args
    code = site.module.code
    keywords = {arg.keyword.value: code(arg.value) for arg in fixed if arg.keyword}
    positional = [code(arg.value) for arg in fixed if not arg.keyword]
    return call_text(code(function.value), *positional, site.code(call.args[0].value), **keywords)


@RULE.on_call("snt.BatchFlatten", "snt.MergeDims", "snt.BatchApply", "snt.Sequential")
def convert_reshaping(site: Site, call: cst.Call) -> Replacement:
    kind = site.callee(call).removeprefix("snt.")
    signatures = {
        "BatchFlatten": "preserve_dims",
        "MergeDims": "start size",
        "BatchApply": "module_or_op n_dims",
    }
    given = bind(site, call, signatures.get(kind, "layers"))
    given.drop("name")
    partial = f"{site.imported('functools')}.partial" if kind in ("MergeDims", "BatchApply") else ""
    if kind == "BatchFlatten":
        given.only("preserve_dims", 1)
        code = f"{site.tf('keras.layers.Flatten')}()"
    elif kind == "MergeDims":
        code = call_text(partial, site.helper("merge_dims"), **given.keywords("start", "size"))
    elif kind == "BatchApply":
        given.only("n_dims", 2)
        code = call_text(partial, site.helper("batch_apply"), given.need("module_or_op"))
    else:
        code = call_text(site.helper("in_turn"), given.need("layers"))
    given.finish()
    return code

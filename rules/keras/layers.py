"""Code that was Keras already: defaults that changed under it, and names that must be unique."""

from __future__ import annotations

import libcst as cst

from rnn_migrate.analysis.syntax import (
    assignment,
    elements,
    is_name,
    sole_statement,
)
from rnn_migrate.knowledge.tensorflow_names import KERAS_MOVED_ARGUMENTS
from rnn_migrate.rules import codes
from rnn_migrate.rules.arguments import bind, call_text
from rnn_migrate.rules.keras.layer_inputs import training_flags
from rnn_migrate.rules.naming import layer_name, name_for_unnamed
from rnn_migrate.rules.python.built_ins import built_in
from rnn_migrate.rules.registry import Rule
from rnn_migrate.rules.site import Replacement, Site
from rnn_migrate.rules.tf1.initializers import serves_one_layer

RULE = Rule(
    "keras",
    "Keras code stays, with TensorFlow 1.15's defaults written out where they have changed.",
    before="x = tf.keras.layers.GRU(4)(x[:, None])",
    after="""\
x = tf.keras.layers.GRU(
    4, recurrent_activation="hard_sigmoid", reset_after=False)(x[:, None])""",
)

LAYERS = "tf.keras.layers."
_GATED = ("LSTM", "GRU", "LSTMCell", "GRUCell")
RECURRENT = ("LSTM", "GRU", "SimpleRNN", "RNN", "Bidirectional")
MASK_CONSUMERS = (*RECURRENT, "BatchNormalization", "GlobalAveragePooling1D", "Attention")
_GONE = ("CuDNNLSTM", "CuDNNGRU", "DenseFeatures", "cosine", "cosine_proximity")
_SHORT_INITIALIZERS = ("normal", "uniform")
_APPLICATIONS = (
    "MobileNet",
    "MobileNetV2",
    "VGG16",
    "VGG19",
    "ResNet50",
    "InceptionV3",
    "Xception",
)
_NEEDS_A_SESSION = (
    "get_session",
    "set_session",
    "learning_phase",
    "set_learning_phase",
    "function",
    "placeholder",
    "eval",
    "get_value",
    "set_value",
    "in_train_phase",
    "clear_session",
)
_MAKES_A_VARIABLE = ("variable", "zeros", "ones", "eye", "switch", "rnn", "random_normal_variable",
                     "random_uniform_variable")  # fmt: skip
_NAMESPACES = ("layers", "activations", "initializers", "regularizers", "constraints", "losses",
               "backend", "applications")  # fmt: skip


@RULE.on_reference(
    *(f"tf.keras.{name}.*" for name in _NAMESPACES),
    "tf.keras.Model",
    "tf.keras.Model.*",
    "tf.keras.Sequential",
    "tf.keras.Input",
    "tf.keras.utils.plot_model",
)
def convert_name(site: Site, node: cst.BaseExpression) -> Replacement:
    name = site.external(node) or ""
    last = name.rpartition(".")[2]
    unusable = [*_NEEDS_A_SESSION, *(_MAKES_A_VARIABLE if site.runs_at_construction else ())]
    is_called = isinstance(above := site.module.parent[node], cst.Call) and above.func is node
    if last in _GONE or (name.startswith("tf.keras.backend.") and last in unusable):
        site.decline(
            node, codes.UNKNOWN_API, f"`{site.module.code(node)}` has no equal in a Keras model"
        )
    if last in _GATED and not is_called and _had_old_defaults(site, node):
        site.decline(
            node,
            codes.UNKNOWN_ARGUMENT,
            f"the defaults of `{last}` have changed, and it is not called here",
        )
    if name.startswith("tf.keras.initializers."):
        if last in _SHORT_INITIALIZERS:
            name = name.replace(last, f"random_{last}")
        # Today's takes no `dtype`, and would repeat its first draw.
        if isinstance(above, cst.Call) and is_called:
            if _keyword(above, "dtype") or not serves_one_layer(site, above):
                name = name.replace("tf.", "tf.compat.v1.", 1)
    return site.respell(node, name.replace("tf.", "tensorflow.", 1))


def _had_old_defaults(site: Site, node: cst.CSTNode) -> bool:
    spelled = getattr(site.names.resolve(site.module, node), "spelled", "")
    if "compat.v1" in spelled or "compat.v2" in spelled:
        return "compat.v1" in spelled
    return site.ran_on_tensorflow_1


@RULE.on_call(LAYERS + "*", "tf.keras.Sequential", "tf.keras.Model")
def convert_layer(site: Site, call: cst.Call) -> Replacement:
    kind = site.callee(call).rpartition(".")[2]
    if kind == "InputLayer" or (kind == "Sequential" and _starts_from_tensor(site, call)):
        if chained := _chain(site, call, kind):
            return chained
    converted = _with_moved_arguments_named(site, call, kind)
    changes = _old_defaults(site, call, kind) if kind in _GATED else {}
    if kind == "BatchNormalization":
        changes = _batch_norm(site, call)
    if site.runs_at_construction and kind[0].isupper():
        site.require_construction(call)
        changes |= _unique_name(site, call, kind)
    return with_keywords(site, converted, changes) if changes else converted


def _with_moved_arguments_named(site: Site, call: cst.Call, kind: str) -> cst.Call:
    converted = cst.ensure_type(site.convert_children(call), cst.Call)
    place, names = KERAS_MOVED_ARGUMENTS.get(kind.replace("Convolution", "Conv"), (0, ""))
    count = sum(not arg.keyword and not arg.star for arg in call.args)
    if not place or count <= place:
        return converted
    if count > place + len(names.split()) or not site.ran_on_tensorflow_1:
        message = f"the later parameters of `{kind}` have moved; give them by name"
        site.decline(call, codes.UNKNOWN_ARGUMENT, message)
    args, tight = list(converted.args), cst.SimpleWhitespace("")
    for index, name in zip(range(place, count), names.split(), strict=False):
        equal = cst.AssignEqual(tight, tight)
        args[index] = args[index].with_changes(keyword=cst.Name(name), equal=equal)
    return converted.with_changes(args=args)


def _keyword(call: cst.Call, name: str) -> cst.BaseExpression | None:
    return next((arg.value for arg in call.args if arg.keyword and arg.keyword.value == name), None)


def _unique_name(site: Site, call: cst.Call, kind: str) -> dict[str, str]:
    """TensorFlow 1 let Keras layers repeat a name."""
    given = _keyword(call, "name")
    if not given:
        unique = name_for_unnamed(site, call, kind)
        return {"name": unique} if unique else {}
    name = site.code(given)
    unique = layer_name(site, call, name, kind.lower())
    return {"name": unique} if unique and unique != name else {}


def _old_defaults(site: Site, call: cst.Call, kind: str) -> dict[str, str]:
    spelled = getattr(site.names.resolve(site.module, call.func), "spelled", "")
    is_old = _had_old_defaults(site, call.func)
    if "compat.v" not in spelled:
        era = "1.15" if is_old else "2"
        site.note(
            call, codes.VERSION_ASSUMED, f"`{kind}` is given the defaults of TensorFlow {era}"
        )
    if not is_old:
        return {}
    given = bind(site, call, "units activation recurrent_activation use_bias")
    defaults = {"recurrent_activation": '"hard_sigmoid"'}
    if kind.startswith("GRU"):
        defaults["reset_after"] = "False"
    if "dropout" in given:
        defaults["implementation"] = "1"  # a mask for each gate
    missing = {name: code for name, code in defaults.items() if name not in given}
    if missing:
        site.explain(call, f"TensorFlow 1 had another default for {' and '.join(missing)}.")
    return missing


def _batch_norm(site: Site, call: cst.Call) -> dict[str, str]:
    """A Keras layer's updates were not in the collection that old RLlib ran."""
    if not site.in_modelv1 and any(model.cls.owner_of("update_ops") for model in site.models):
        message = "`update_ops` cannot list a Keras batch norm's updates today"
        site.decline(call, codes.UNSUPPORTED_CLASS, message)
    if site.in_modelv1:
        bind(site, call, "axis").only("trainable", True)
    if not may_train(site, site.callee(call)):
        return {}
    message = (
        "in graph mode, old RLlib never moved a Keras batch norm's statistics; "
        "`momentum=1.0` keeps it so"
    )
    site.note(call, codes.BEHAVIOUR, message)
    return {"momentum": "1.0"}


def may_train(site: Site, maker: str) -> bool:
    """Whether a training flag may reach what `maker` makes, or something that can hold it."""
    holders = (maker, "tf.keras.Model", "tf.keras.Sequential", LAYERS + "TimeDistributed")
    for unit in site.reached:
        for call in unit.calls:
            if all(is_name(f, "False") for f in training_flags(site.flow, unit.module, call)):
                continue
            found = list(site.flow.candidates(unit.module, call.func))
            made = {site.names.callee(*at) or site.names.external(*at) for at in found}
            is_own = any(isinstance(n, cst.Call) and not site.names.callee(m, n) for m, n in found)
            if is_own or made == {None} or not made.isdisjoint(holders):
                return True
    return False


def with_keywords(site: Site, call: cst.Call, changes: dict[str, str]) -> str:
    code, pending, arguments = site.module.code, dict(changes), []
    for arg in call.args:
        key = arg.keyword.value if arg.keyword else None
        value = pending.pop(key, None) if key else None
        arguments.append(f"{key}={value or code(arg.value)}" if key else arg.star + code(arg.value))
    return call_text(code(call.func), *arguments, **pending)


def _input_tensor(site: Site, call: cst.CSTNode) -> cst.BaseExpression | None:
    """The tensor of `InputLayer(input_tensor=...)` and the like, unless it is a fresh `Input`."""
    for arg in call.args if isinstance(call, cst.Call) else ():
        if arg.keyword and arg.keyword.value in ("input_tensor", "tensor"):
            source = site.module.only_value(arg.value) or arg.value
            is_fresh = site.callee(source) == "tf.keras.Input" and not _input_tensor(site, source)
            return None if is_fresh or site.module.code(arg.value) == "None" else arg.value
    return None


def _starts_from_tensor(site: Site, call: cst.Call) -> bool:
    """Whether a `Sequential` is given, or later added, an `InputLayer` around a tensor."""
    listed = elements(call.args[0].value) if call.args else None
    if listed:
        return _input_tensor(site, listed[0]) is not None
    target, _ = assignment(site.module.parent[call]) or (None, None)
    adder = f"{site.module.code(target)}.add" if target else ""
    added = (
        c.args[0].value for c in site.unit.calls if c.args and site.module.code(c.func) == adder
    )
    return any(_input_tensor(site, layer) for layer in added)


def _has_chain(site: Site) -> bool:
    models = (call for call in site.unit.calls if site.callee(call) == "tf.keras.Sequential")
    return any(_starts_from_tensor(site, call) for call in models)


def _chain(site: Site, call: cst.Call, kind: str) -> Replacement | None:
    if not site.runs_at_construction:
        return None
    if kind == "Sequential":
        given = bind(site, call, "layers name")
        given.drop("name")
        return f"{site.helper('LayerChain')}({given.take('layers') or ''})"
    tensor = _input_tensor(site, call)
    if tensor and not _has_chain(site):
        site.decline(
            call, codes.UNKNOWN_ARGUMENT, "an `InputLayer` wraps a tensor outside a `Sequential`"
        )
    return tensor and site.code(tensor)


@RULE.on_call("tf.keras.Input")
def convert_input(site: Site, call: cst.Call) -> Replacement | None:
    if not site.runs_at_construction:
        return None
    if tensor := _input_tensor(site, call):
        if any(site.callee(other) == "tf.keras.Model" for other in site.unit.calls):
            message = "a Keras model is built on an `Input` that wraps a tensor"
            site.decline(call, codes.UNKNOWN_ARGUMENT, message)
        return site.code(tensor)
    return None


@RULE.on_call("tf.keras.applications.*")
def convert_application(site: Site, call: cst.Call) -> Replacement | None:
    kind = site.callee(call).rpartition(".")[2]
    if kind not in _APPLICATIONS:
        site.decline(call, codes.UNKNOWN_API, f"`{kind}` is not known to be the same network today")
    if not site.runs_at_construction:
        return None
    tensor = _input_tensor(site, call)
    model = cst.ensure_type(site.convert_children(call), cst.Call)
    code = site.module.code(model)
    if tensor:
        shape = f"{built_in(site, 'tuple')}({site.operand(tensor)}.shape.as_list()[1:])"
        kept = [arg for arg in model.args if not arg.keyword or arg.keyword.value != "input_tensor"]
        code = with_keywords(site, model.with_changes(args=kept), {"input_shape": shape})
    name = layer_name(site, call, f'"{kind.lower()}"', kind.lower())
    if name != f'"{kind.lower()}"':
        code = f"{site.helper('renamed')}({code}, {name})"
    return f"{site.helper('LayerChain')}([{site.code(tensor)}, {code}])" if tensor else code


@RULE.on_node(cst.Call)
def check_lookup(site: Site, call: cst.Call) -> None:
    is_lookup = isinstance(call.func, cst.Attribute) and call.func.attr.value == "get_layer"
    if not is_lookup or not site.runs_at_construction:
        return
    keeps_names = site.group.resolution.keeps_names
    is_stock = any(name.startswith("tf.keras.applications.") for name in site.group.library_names)
    if not (keeps_names or is_stock or _has_chain(site)):
        site.decline(
            call, codes.UNKNOWN_ARGUMENT, "a layer is looked up by a name that must change"
        )


@RULE.on_node(cst.SimpleStatementLine)
def drop_session_handover(site: Site, line: cst.SimpleStatementLine) -> Replacement | None:
    """`K.set_session(tf.get_default_session())` told Keras what it now finds out itself."""
    statement = sole_statement(line)
    if (
        isinstance(statement, cst.Expr)
        and site.callee(statement.value) == "tf.keras.backend.set_session"
    ):
        return []
    target, value = assignment(line) or (None, None)
    if isinstance(target, cst.Name) and site.callee(value) == "tf.get_default_session":
        uses = site.module.uses(site.module.lookup(target.value, target)[0])
        callees = {site.given_to(use) for use in uses}
        return [] if callees <= {"tf.keras.backend.set_session"} else None
    return None

"""Writes random legacy models from the supported idioms, in random nesting, naming and format."""

import random
import textwrap

from tests.rewrite import plain_python

# `{x}` is a [batch, features] tensor, `{n}` a size, and `{name}` a name or None.
LAYERS = [
    "{x} = TF.layers.dense({x}, {n}, TF.nn.tanh, name={name})",
    "{x} = TF.layers.dense(\n    units={n},  # the width\n    inputs={x},\n    name={name},\n)",
    "{x} = TF.nn.elu(TF.layers.Dense({n}, use_bias=False)({x}))",
    "{x} = TF.keras.layers.Dense({n}, activation='tanh')({x})",
    "{x} = SLIM.fully_connected({x}, {n}, activation_fn=TF.nn.softsign, scope={name})",
    "{x} = SLIM.fully_connected({x}, {n} + 2, TF.tanh, SLIM.layer_norm)",
    "{x} = SLIM.stack({x}, SLIM.fully_connected, [{n}, 4], activation_fn=TF.tanh)",
    "{x} = TF.tanh(linear({x}, {n}, {label}, normc_initializer(1.0)))",
    "{x} = TF.layers.batch_normalization({x}, training={training})",
    "{x} = TF.layers.dropout({x}, 0.2, training={training})",
    "{x} = {x} * TF.get_variable({label}, [{x}.shape[1].value], initializer=TF.ones_initializer())",
    "{x} = {x} - TF.reduce_mean({x}, axis=1, keep_dims=True) / 2",
    "{x} = TF.log(2 + TF.square({x})); {x} = -{x}",
    "{x} = TF.where({x}[:, 0] > 0, {x}, {x} / 2)",
    "{x} = TF.layers.flatten(TF.layers.conv1d({x}[:, :, None], 2, 2, padding='same'))",
    (
        "{x} = TF.nn.dynamic_rnn(TF.nn.rnn_cell.GRUCell({n}), "
        "{x}[:, :, None], dtype=TF.float32, scope={label})[1]"
    ),
    "{x} = TF.cond({training}, lambda: {x} * 2, lambda: TF.tanh({x}))",
]
STATE_FORMS = [
    "if self.state_in:\n    {a}, {b} = self.state_in\nelse:\n    {a} = {new}\n    {b} = {new}\n"
    "self.state_in = [{a}, {b}]",
    (
        "if self.state_in:\n    {a}, {b} = self.state_in\nelse:\n    "
        "{a} = {new}\n    {b} = {new}\n    self.state_in = [{a}, {b}]"
    ),
    "if not self.state_in:\n    self.state_in = [{new}, {new}]\n{a}, {b} = self.state_in",
    (
        "self.state_in = self.state_in or [{new} for _ in range(2)]\n{a}, "
        "{b} = self.state_in[0], self.state_in[1]"
    ),
]
PAIR = "TF.nn.rnn_cell.LSTMStateTuple({a}, {b})"
# The cell, its initial state, and its final state as a list.
CELLS = [
    ("TF.nn.rnn_cell.LSTMCell(3)", PAIR, "list({final})"),
    ("TF.nn.rnn_cell.BasicLSTMCell(3, forget_bias=0.25)", PAIR, "[{final}.c, {final}.h]"),
    ("TF.nn.rnn_cell.LSTMCell(3, use_peepholes=True)", PAIR, "[part for part in {final}]"),
    (
        "TF.nn.rnn_cell.MultiRNNCell([TF.nn.rnn_cell.GRUCell(3) for _ in 'ab'])",
        "({a}, {b})",
        "list({final})",
    ),
]
IMPORTS = [
    ("import tensorflow as tf\nimport tensorflow.contrib.slim as slim", "tf", "slim"),
    (
        "import tensorflow.compat.v1 as tfv1\nfrom tensorflow.contrib import layers",
        "tfv1",
        "layers",
    ),
    ("import tensorflow\n\ncontrib = tensorflow.contrib.layers", "tensorflow", "contrib"),
    (
        (
            "from ray.rllib.utils import try_import_tf\nfrom "
            "tensorflow.contrib import slim\n\ntf = try_import_tf()"
        ),
        "tf",
        "slim",
    ),
]
# Many of these are names that the generated code would like for itself.
VARIABLES = [
    "x", "h", "c", "obs", "inputs", "features", "logits", "values", "steps", "scope", "name",
    "lstm", "state_in", "seq_lens", "größe", "scoped", "index", "size", "outputs",
]  # fmt: skip
LAYER_NAMES = [
    "fc",
    "obs",
    "inputs",
    "dense",
    "lstm",
    "value_function",
    "log_std",
    "head",
    "seq_lens",
]


class ModelWriter:
    def __init__(self, seed, name="Net"):
        self.random, self.name = random.Random(seed), name
        self.variables = self.random.sample(VARIABLES, len(VARIABLES))
        self.labels = self.random.sample(LAYER_NAMES, len(LAYER_NAMES))
        self.functions, self.methods, self.count = [], [], 0
        self.shares_layers = self.random.random() < 0.6
        self.recurrent = self.random.random() < 0.25

    def label(self, in_loop=""):
        self.count += 1
        is_tricky = self.labels and self.random.random() < 0.3
        base = self.labels.pop() + "_x" if is_tricky and in_loop else f"part{self.count}"
        if (
            is_tricky
            and not in_loop
            and self.labels[-1] not in ("dense", "log_std", "value_function")
        ):
            base = self.labels.pop()
        return f"'{base}_%d' % {in_loop}" if in_loop else repr(base)

    def layer(self, x, training, in_loop=""):
        label = self.label(in_loop)
        name = self.random.choice([label, "None"])
        size = self.random.randint(3, 5)
        return self.random.choice(LAYERS).format(
            x=x, n=size, name=name, label=label, training=training
        )

    def python(self, x, options):
        self.count += 1
        text = plain_python.piece(self.random, bool(options))
        return plain_python.fill(text, x, self.count, options)

    def block(self, x, training, depth, has_self=True):
        return "\n".join(
            self.step(x, training, depth, has_self) for _ in range(self.random.randint(1, 2))
        )

    def step(self, x, training, depth, has_self):
        kinds = [
            "layer",
            "python",
            "python",
            "python",
            "loop",
            "if",
            "scope",
            "name_scope",
            "function",
            "closure",
            "method",
            "reuse",
        ]
        kind = self.random.choice(kinds) if depth else self.random.choice(["layer", "python"])
        self.count += 1
        unique = f"{kind}_{self.count}"
        if kind == "layer" or (kind == "method" and not has_self):
            return f"# Step {self.count}.\n{self.layer(x, training)}"
        if kind == "python":
            return self.python(x, "self.options" if has_self else "")
        if kind == "loop":
            return f"for {unique} in range(2):\n{indent(self.layer(x, training, unique))}"
        if kind == "reuse":
            dense = f"TF.layers.dense({x}, 4, name='tied')"
            return (
                f"with TF.variable_scope('{unique}', "
                f"reuse=TF.AUTO_REUSE):\n    {x} = {dense} * TF.tanh({dense})"
            )
        if kind in ("if", "scope", "name_scope"):
            opening = {"if": "if len('a'):", "scope": f"with TF.variable_scope('{unique}'):"}
            header = opening.get(kind, f"with TF.name_scope('{unique}'):")
            return f"{header}\n{indent(self.block(x, training, depth - 1, has_self))}"
        own = self.random.choice(VARIABLES)
        body = self.block(own, "flag", depth - 1, has_self and kind != "function")
        first = "self, " if kind == "method" else ""
        definition = f"def {unique}({first}{own}, flag):\n{indent(body)}\n    return {own}\n"
        call = f"{x} = {'self.' if kind == 'method' else ''}{unique}({x}, {training})"
        if kind == "closure":
            return definition + call
        (self.methods if kind == "method" else self.functions).append(definition)
        return call

    def memory(self, x):
        names = dict(zip(("a", "b", "final", "cell"), self.variables[1:], strict=False))
        cell, start, end = self.random.choice(CELLS)
        lines = [
            f"{{cell}} = {cell}",
            "self.state_init = [np.zeros(3, np.float32), np.zeros(3, np.float32)]",
            self.random.choice(STATE_FORMS),
            f"{x}, {{final}} = TF.nn.dynamic_rnn(\n    {{cell}}, "
            f"add_time_dimension({x}, self.seq_lens),\n"
            f"    sequence_length=self.seq_lens, initial_state={start})",
            f"self.state_out = {end}",
            f"{x} = TF.reshape({x}, [-1, 3])",
        ]
        return "\n".join(lines).format(new="TF.placeholder(TF.float32, [None, 3])", **names)

    def source(self):
        x = self.variables[0]
        given, count, options = parameters = self.random.choice(
            [("input_dict", "num_outputs", "options"), ("d", "n", "o")]
        )
        training = f"{given}['is_training']"
        parts = [f"{x} = {given}['obs']", self.block(x, training, 2), self.python(x, options)]
        if self.recurrent:
            parts += [self.memory(x), self.block(x, training, 1)]
        parts.append(f"return TF.layers.dense({x}, {count}, name='last'), {x}\n")
        hook = f"def _build_layers_v2(self, {', '.join(parameters)}):\n" + indent("\n".join(parts))
        imports, tf, slim = self.random.choice(IMPORTS)
        header = (
            f"{plain_python.IMPORTS}import numpy as np\nfrom ray.rllib.models import Model\n"
            "from ray.rllib.models.tf.misc import linear, normc_initializer\n"
            f"from ray.rllib.policy.rnn_sequencing import add_time_dimension\n{imports}\n"
        )
        model = f"class {self.name}(Model):\n" + indent("\n".join([hook, *self.methods]))
        text = (
            "\n\n".join([header, *self.functions, model])
            .replace("TF.", f"{tf}.")
            .replace("SLIM.", f"{slim}.")
        )
        text = text.replace("    ", self.random.choice(["    ", "    ", "  ", "\t"]))
        return text.replace("\n", self.random.choice(["\n", "\n", "\r\n"]))

    def scenario(self):
        config = "custom_options = { gain = 1.5 }"
        if self.recurrent:
            config += ", state_shape = [3, 3]"
        if self.recurrent or self.shares_layers:
            config += ", vf_share_layers = true"
        return (
            f'[[scenario]]\nmodel = "{self.name}"\nray = "0.7.7"\n'
            'observation = "Box(-1, 1, (4,))"\n'
            f'action = "Discrete(3)"\nconfig = {{ {config} }}\n'
        )


def indent(text):
    return textwrap.indent(text, "    ")

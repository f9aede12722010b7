"""Arguments that TensorFlow 1 and today's Keras take differently, held to real Ray 0.7.7."""

import textwrap

import pytest

from rnn_migrate.scenario.load import load_scenarios
from tests.rewrite.helpers import early_source, migrate_files, write_files
from tests.rewrite.test_plain_python import SCENARIO, prove, source_of

# Each gives `y` from `x`. `steps` is `x` as a sequence, and `masked` hides its second step.
KEPT = {
    "whole floats as sizes": """
        y = tf.matmul(x, tf.get_variable("w", [4, 4 / 2])) + tf.ones([np.ceil(1.5)])
        y += tf.nn.dynamic_rnn(tf.nn.rnn_cell.GRUCell(4 / 2), steps, dtype=tf.float32)[1]""",
    "a size that is halved": """
        width = 4
        width /= 2
        y = tf.matmul(x, tf.get_variable("half", [4, width]))""",
    "noise that a branch reads": """
        noise = tf.random_uniform([4])
        y = tf.cond(input_dict["is_training"], lambda: x * noise, lambda: x)
        bias = tf.layers.dense(tf.ones([1, 2]), 4)
        y = tf.keras.layers.Lambda(lambda t: t + noise + bias)(y)""",
    "None takes the scope's initializer": """
        with tf.variable_scope("start", initializer=tf.constant_initializer(0.2)):
            y = tf.layers.dense(x, 3, kernel_initializer=options.get("no"), bias_initializer=None)
            y = slim.fully_connected(y, 3, weights_initializer=None)
            y = tf.layers.batch_normalization(y, gamma_initializer=None)
            y += slim.embed_sequence(tf.argmax(x, 1), 4, 3)""",
    "None is false": """
        y = tf.layers.dense(x, 2, use_bias=None, trainable=0)
        y = slim.fully_connected(y, 2, biases_initializer=options.get("no"))""",
    "None takes a cell's default": """
        cell = tf.nn.rnn_cell.GRUCell(2, bias_initializer=options.get("no"))
        _, y = tf.nn.dynamic_rnn(cell, steps, dtype=tf.float32, scope="none")""",
    "an initializer's class is called later": """
        kind = {"n": tf.random_normal_initializer}["n"]
        y = tf.layers.dense(x, 30, kernel_initializer=kind(0.0))""",
    "an initializer is called with the old arguments": """
        def small(shape, dtype=None, partition_info=None):
            return 0.1 * tf.orthogonal_initializer()(shape, dtype, partition_info)
        y = tf.layers.dense(x, 4, kernel_initializer=small)""",
    "too few first values": """
        y = tf.layers.dense(x, 4, bias_initializer=tf.constant_initializer(np.arange(2)))
        y = tf.keras.layers.Dense(4, bias_initializer=tf.keras.initializers.Constant([1, 2]))(y)""",
    "a vector has one input": """
        y = x[:, :1] * tf.get_variable("u", [80], initializer=tf.uniform_unit_scaling_initializer())
        """,
    "a helper draws a first value": """
        def spread(rows, columns):
            return tf.random_uniform([rows, columns], -0.3, 0.3)
        y = tf.matmul(x, tf.Variable(spread(4, 3)))""",
    "dropout beyond Keras's layer": """
        y = tf.layers.dropout(x, 0.3, [tf.shape(x)[0], 1], training=input_dict["is_training"])
        y = tf.layers.dropout(y, 1.0)""",
    "a state that is partly computed": """
        start = [input_dict["obs"], tf.zeros_like(input_dict["obs"])]
        y = tf.keras.layers.LSTM(4)(steps, initial_state=start)
        _, last = tf.nn.dynamic_rnn(tf.nn.rnn_cell.LSTMCell(4), steps, dtype=tf.float32, scope="e")
        half = last._replace(h=last.h / 2)
        again, _ = tf.nn.dynamic_rnn(tf.nn.rnn_cell.LSTMCell(4), steps, None, half, scope="d")
        y += again[:, 0]""",
    "lists as operands": "y = x * tf.where([True], [1.0], [2.0])",
    "ReLU ends a mask": "y = tf.keras.layers.SimpleRNN(3)(tf.keras.layers.ReLU()(masked))",
    "a flag by position": 'y = tf.keras.layers.BatchNormalization()(input_dict["obs"], True)',
    "a key in two pieces": 'y = x * options["custom" "_options"]["gain"]',
    "a key that is gone": 'y = x if options.__contains__("state_shape") else -x',
}
STEPS = """
steps = tf.reshape(x, [-1, 2, 2])
masked = tf.keras.layers.Masking()(steps * np.array([[1], [0]], np.float32))
parts = []
"""


def test_what_is_kept_gives_the_same_numbers(tmp_path, real_prover):
    pieces = (f"{textwrap.dedent(piece).strip()}\nparts.append(y)\n" for piece in KEPT.values())
    source = source_of(STEPS + "".join(pieces) + "x = tf.concat(parts, 1)")
    write_files(tmp_path, {"scenario.toml": SCENARIO})
    files = {"net.py": source.replace("import sonnet as snt\n", "")}
    prove(real_prover("0.7.7"), tmp_path, files, load_scenarios(tmp_path / "scenario.toml"))


FLAG = "training=input_dict['is_training']"
SCOPE = "with tf.variable_scope('a', initializer=tf.ones_initializer()):\n    "
BLOCK = """\
class Block(tf.keras.layers.Layer):
    def build(self, _):
        self.drop = tf.keras.layers.Dropout(0.5)
    def call(self, t, training=None):
        return self.drop(t)
"""


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("start = tf.keras.initializers.get('he_normal')", "repeats its first draw"),
        ("x = x + tf.keras.losses.Huber(reduction='none')(x, -x)", "mean of the last axis"),
        ("x = tf.keras.backend.binary_crossentropy(x, tf.sigmoid(x))", "looked for the logits"),
        ("x = tf.keras.layers.RepeatVector(tf.shape(x)[1])(x)", "made with a tensor"),
        ("x = tf.layers.batch_normalization(x, momentum=x[0, 0])", "`momentum`"),
        (f"{BLOCK}x = Block()(x, {FLAG})", "cannot hand a tensor on"),
        (f"i = tf.keras.Input((4,))\nx = tf.keras.Model(i, i)(x, {FLAG})", "hand a tensor on"),
        ("tf.keras.Sequential([tf.keras.layers.Masking(), tf.keras.layers.ReLU()])", "a mask"),
        ("c = tf.nn.rnn_cell.LSTMCell(1, initializer=tf.initializers.identity())", "one kernel"),
        ("x = tf.cond(x[0, 0] > 0, lambda: [x], lambda: [-x])", "list of one"),
        ("x = tf.while_loop(lambda t: t[0, 0] > 1, lambda t: t / 2, [x])", "list of one"),
        ("noise = tf.random_normal([4])\nx = x * tf.Variable(noise) + noise", "also noise"),
        ("x = x * tf.Variable(lambda: tf.ones([4]))", "`initial_value`"),
        ("x = tf.keras.layers.Dense(2)(tf.cast(x, 'float64'))", "may not be float32"),
        ("x = tf.layers.dense(tf.cast(x, np.float16), 2)", "may not be float32"),
        ("x = tf.keras.layers.deserialize(options)(x)", "cannot be told"),
        ("x = tf.keras.layers.Dense(4, use_bias=False, weights=[np.eye(4)])(x)", "anew"),
        (BLOCK.replace("self.drop(t)", "t + self.n.assign_add(1)") + "x = Block()(x)", "asked"),
        (f"fc = tf.layers.Dense(2)\n{SCOPE}x = fc(x)", "`initializer`"),
        (f"{SCOPE}fc = tf.layers.Dense(2)\nx = fc(x)", "`initializer`"),
        ("x += tf.nn.rnn_cell.GRUCell(4)(tf.ones([1, 2]), tf.ones([1, 4]))[0]", "but constants"),
        (BLOCK.replace("0.5", "hasattr(_[1], 'value') / 2") + "x = Block()(x)", "`.value`"),
        ("for self.gain in (2, 3):\n    x = x * self.gain", "stored in this way"),
    ],
)
def test_what_would_differ_is_declined(tmp_path, body, reason):
    result = migrate_files(tmp_path, {"net.py": source_of(body)})
    assert result.statuses == {"Net": "declined"} and reason in result.report, result.report


def test_a_keras_rnn_still_drops_for_each_gate_on_its_own(tmp_path):
    source = source_of("x = tf.keras.layers.LSTM(2, dropout=0.1)(x[:, None])")
    assert "implementation=1" in migrate_files(tmp_path, {"net.py": source}).files["net.py"]


def test_a_check_that_nothing_read_never_ran(tmp_path):
    source = early_source(forward="checked = tf.check_numerics(tf.log(x), 'below zero')")
    result = migrate_files(tmp_path, {"net.py": source})
    assert "check_numerics" not in result.files["net.py"] and "never ran" in result.report


def test_a_python_call_still_gives_its_list_of_one(tmp_path):
    source = early_source(forward="x = tf.py_func(abs, [x], [tf.float32])[0]")
    text = migrate_files(tmp_path, {"net.py": source}).files["net.py"]
    assert "tf.nest.flatten(tf.numpy_function(abs, [x], [tf.float32]))[0]" in text


def test_a_member_of_modelv2_is_not_set_from_outside(tmp_path):
    source = source_of("x = x * self.time_major") + "\nNet.time_major = 2\n"
    assert "is set outside the class" in migrate_files(tmp_path, {"net.py": source}).report


def test_files_that_are_loaded_by_path_import_no_neighbour(tmp_path):
    files = {f"models/{name}.py": source_of("pass") for name in "ab"}
    assert "models/migrated_layers.py" in migrate_files(tmp_path / "plain", files).changed
    files["train.py"] = "import runpy\n\nrunpy.run_path('models/a.py')\n"
    assert set(migrate_files(tmp_path / "by_path", files).changed) == {"models/a.py", "models/b.py"}


@pytest.mark.parametrize(
    ("init", "forward", "reason"),
    [
        ("self.n = tf.Variable(1.0)", "self.step = self.n.assign_add(1)", "asked for"),
        ("self.n = tf.Variable(1.0)", "[tf.keras.backend.update(self.n, 2)]", "asked for"),
        ("self.fc = tf.keras.Sequential()\nself.fc.load_weights('a.h5')", "", "anew"),
        ("x = tf.nn.dropout(x, 0.5, noise_shape=[4])", "", "drawn this only once"),
        ("", "tf.set_random_seed(1)", "would on each pass"),
    ],
)
def test_effects_that_a_graph_did_not_repeat_are_declined(tmp_path, init, forward, reason):
    result = migrate_files(tmp_path, {"net.py": early_source(init, forward)})
    assert result.statuses == {"Net": "declined"} and reason in result.report, result.report


def test_a_penalty_on_a_layer_that_nothing_uses_is_declined(tmp_path):
    loss = "def custom_loss(self, loss, _):\n    return loss + tf.losses.get_regularization_loss()"
    body = "unused = tf.layers.dense(x, 2, kernel_regularizer=slim.l2_regularizer(0.5))"
    assert "keep this layer" in migrate_files(tmp_path, {"net.py": source_of(body, loss)}).report


# The proof asks whether a model's outputs vary at all, so each needs a model of its own.
FIXED_NOISE = [
    "x = tf.matmul(x, tf.nn.dropout(tf.get_variable('w', [4, 30]), 0.7))",
    "w = tf.get_variable('w', [4, 3])\nx = tf.matmul(x, w + tf.random_normal(tf.shape(w)))",
    "x = x + tf.random_normal([4], stddev=tf.get_variable('s', [4]))",
    "x = tf.nn.dropout(tf.tile(x, [1, 9]), 0.5, noise_shape=[1, None])",
    "x = tf.layers.dropout(tf.tile(x, [1, 9]), 0.5, [tf.shape(x)[0], None], training=True)",
    "x = x + tf.distributions.Normal(tf.get_variable('s', [4]), 1.0).sample()",
    "x = x * tf.random_uniform([], 1, 2)",
    "x = tf.map_fn(lambda row: tf.nn.dropout(row, 0.7), x)",
]


def test_noise_of_a_fixed_shape_is_drawn_on_each_pass(tmp_path, real_prover):
    sources = (source_of(body).replace("import sonnet as snt\n", "") for body in FIXED_NOISE)
    files = {f"net{n}.py": text.replace("Net(", f"Net{n}(") for n, text in enumerate(sources)}
    scenarios = "".join(SCENARIO.replace("Net", f"Net{n}") for n in range(len(files)))
    write_files(tmp_path, {"scenario.toml": scenarios})
    prove(real_prover("0.7.7"), tmp_path, files, load_scenarios(tmp_path / "scenario.toml"))

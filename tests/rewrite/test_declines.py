"""What cannot be converted exactly is left as it is, with its line."""

import pytest

from tests.rewrite.helpers import HEADER, migrate_files, model_source

STATE = "self.state_in = [tf.placeholder(tf.float32, [None, 2])]\n"
FIRST_LINE = HEADER.count("\n") + 4


@pytest.mark.parametrize(
    ("body", "code", "line"),
    [
        ("x = tf.nn.raw_rnn(x)", "RNN101", 0),
        ("x = tf.foldl(max, x)", "RNN101", 0),
        ("v = tf.get_variable('v', [2])\nx = x + v.assign(x[0])", "RNN115", 1),
        ("x = tf.cast(x == 0, tf.float32)", "RNN116", 0),
        ("seen = x != 0\nx = tf.cast(seen, tf.float32)", "RNN116", 0),
        ("y = x + 1\nif y != x:\n    x = y", "RNN116", 1),
        ("layer = slim.instance_norm if options['a'] else tf.tanh", "RNN101", 0),
        ("x = x if isinstance(x, tf.nn.rnn_cell.GRUCell) else 2 * x", "RNN101", 0),
        ("x = tf.keras.layers.CuDNNLSTM(2)(x)", "RNN101", 0),
        ("x = x + tf.keras.losses.cosine_similarity(x, x)[:, None]", "RNN101", 0),
        ("x = x + tf.keras.backend.random_normal_variable([2], 0, 1)", "RNN101", 0),
        ("y = x + 1\nx = y if y in [x] else x", "RNN116", 1),
        ("widths = {x: 2}", "RNN116", 0),
        ("widths = {}\nwidths[x] = 2", "RNN116", 1),
        ("x = tf.keras.layers.SimpleRNN(2, stateful=True)(x)", "RNN102", 0),
        (
            "y = tf.keras.layers.Dense(2, 'softmax')(x)\n"
            "x = tf.keras.backend.binary_crossentropy(x, y)",
            "RNN102",
            1,
        ),
        ("x = tf.keras.layers.Dot([3, 3])([x, x])", "RNN102", 0),
        ("x = tf.keras.applications.MobileNetV2()(x, training=True)", "RNN102", 0),
        (
            "x = tf.layers.conv2d(x, 2, 2)\n"
            "x = tf.keras.layers.BatchNormalization(epsilon=1e-8)(x)",
            "RNN102",
            1,
        ),
        ("x = x + tf.random_normal_initializer()([2])", "RNN107", 0),
        ("draw = options['a'] and tf.random_normal\nx = x + draw([2])", "RNN107", 0),
        ("x = tf.layers.dense(x, 2, surprise=1)", "RNN102", 0),
        ("x = tf.layers.dense(x, 2, **options['custom_options'])", "RNN102", 0),
        ("def f(custom_options=1):\n    return 2\nx = x * f(**{'custom_options': 2})", "RNN102", 2),
        ("import json\nx = x * json.loads('{}').get('custom_options', 1)", "RNN102", 1),
        ("key = 'custom_options'\nx = x * options[key]['part'].get(key, 1)", "RNN102", 1),
        (
            "from ray.rllib.models.tf.lstm_v1 import LSTM\n"
            "x = LSTM(input_dict, None, None, 2, options['custom_options']['rnn']).outputs",
            "RNN102",
            1,
        ),
        ("x = tf.layers.batch_normalization(x, trainable=False)", "RNN102", 0),
        ("x = slim.conv2d(x, 2, 2, data_format='NCHW')", "RNN102", 0),
        ("x = slim.fully_connected(x, 2, normalizer_fn=options['norm'])", "RNN103", 0),
        ("x = slim.batch_norm(x, updates_collections='mine')", "RNN102", 0),
        ("x = tf.layers.dense(tf.cast(x, tf.float64), 2)", "RNN102", 0),
        ("y = tf.keras.layers.Masking()(x)\nx = tf.keras.layers.Softmax()(y)", "RNN102", 1),
        (
            "def f(y, **more):\n    return slim.conv2d(y, 2, 2, **more)\n"
            "x = f(x, data_format='NCHW')",
            "RNN102",
            1,
        ),
        (
            "def f(y, form='NHWC'):\n    return slim.conv2d(y, 2, 2, data_format=form)\n"
            "x = f(f(x), 'NCHW')",
            "RNN102",
            1,
        ),
        (
            "with slim.arg_scope([slim.conv2d], trainable=False) as kept:\n    x = x + 1",
            "RNN102",
            0,
        ),
        ("x = Net(input_dict, None, None, 2, options).value_function()", "RNN105", 0),
        ("x = tf.make_template('t', lambda y: tf.layers.Dense(2)(y))(x)", "RNN108", 0),
        ("with tf.variable_scope('a', custom_getter=len):\n    x = x + 1", "RNN102", 0),
        ("c = tf.nn.rnn_cell.DropoutWrapper(None, dropout_state_filter_visitor=len)", "RNN102", 0),
        ("with tf.variable_scope('a') as s:\n    x = x if 'v' in s.name else 2 * x", "RNN101", 1),
        ("with tf.variable_scope('a') as s:\n    s.set_initializer(None)", "RNN101", 1),
        ("tf.add_to_collection('update_ops', x)", "RNN101", 0),
        ("c = snt.DeepRNN([lambda y: y - y[:1], snt.GRU(2)], False)", "RNN102", 0),
        (
            "with tf.variable_scope('a', reuse=tf.AUTO_REUSE):\n"
            "    c = [tf.contrib.rnn.LSTMBlockFusedCell(2) for _ in 'ab']",
            "RNN108",
            1,
        ),
        (
            "from ray.rllib.models.tf.tf_action_dist import DiagGaussian\n"
            "x = x + DiagGaussian(x, self).entropy()",
            "RNN101",
            1,
        ),
        ("x = eval('x')", "RNN103", 0),
        ("x = getattr(tf.layers, 'dense')(x, 2)", "RNN101", 0),
        ("x = self.inherited_from_nowhere(x)", "RNN103", 0),
        ("x = tf.reshape(x, [tf.size(self.seq_lens), -1])", "RNN104", 0),
        (f"if options['memory']:\n    {STATE}    self.state_out = [x]", "RNN104", 2),
        ("x = undefined(x)", "RNN106", 0),
        ("x = x + input_dict['others']", "RNN106", 0),
        ("x = x + tf.multinomial(tf.ones([1, tf.keras.backend.int_shape(x)[1]]), 1)", "RNN107", 0),
        ("fc = tf.layers.Dense(6)\nx = tf.matmul(fc(x), fc.kernel)", "RNN116", 1),
        (
            "op = tf.reduce_max if options['a'] else tf.reduce_min\nx = op(x, keep_dims=True)",
            "RNN102",
            0,
        ),
        ("x = tf.keras.layers.RNN(tf.nn.rnn_cell.GRUCell(2))(x)", "RNN102", 0),
        ("c = tf.nn.rnn_cell.MultiRNNCell([tf.keras.layers.GRUCell(2)])", "RNN102", 0),
        ("with tf.variable_scope('a', reuse=True):\n    x = tf.layers.Dense(2)(x)", "RNN108", 1),
        (
            "x = tf.layers.dense(x, 2, name='a')\n"
            "with tf.variable_scope('a', reuse=True):\n    x = tf.get_variable('kernel', [2])",
            "RNN108",
            2,
        ),
        ("global CACHE\nCACHE = tf.layers.Dense(2)", "RNN108", 0),
        (
            "with tf.variable_scope('a', reuse=tf.AUTO_REUSE):\n"
            "    c, d = [tf.nn.rnn_cell.GRUCell(2)], [tf.nn.rnn_cell.GRUCell(2)]\n"
            "    x, _, _ = tf.contrib.rnn.stack_bidirectional_dynamic_rnn(c, d, x)",
            "RNN108",
            2,
        ),
        (
            "c = tf.nn.rnn_cell.GRUCell(2)\n"
            "with tf.variable_scope('a', initializer=tf.ones_initializer()):\n"
            "    x, _ = tf.nn.dynamic_rnn(c, x, dtype=tf.float32)",
            "RNN102",
            1,
        ),
    ],
)
def test_declined_with_its_line(tmp_path, body, code, line):
    result = migrate_files(tmp_path, {"net.py": HEADER + model_source(body)})
    assert [(d.code.id, d.line - FIRST_LINE) for d in result.plan.diagnostics] == [(code, line)]
    assert (result.statuses, result.changed) == ({"Net": "declined"}, {})


@pytest.mark.parametrize(
    ("base", "step", "body", "code"),
    [
        ("GRUCell", "return x, state", "Cell(2)", "RNN101"),
        ("RNNCell", "return x * len(self.trainable_weights), state", "Cell()", "RNN101"),
        ("RNNCell", "return tf.layers.Dense(2)(x), state", "Cell()", "RNN108"),
        (
            "RNNCell",
            "return tf.layers.dense(x, 2, reuse=tf.AUTO_REUSE), state",
            "cells = Cell(), Cell()",
            "RNN108",
        ),
    ],
)
def test_a_cell_of_the_users_own_is_declined(tmp_path, base, step, body, code):
    cell = (
        f"class Cell(tf.nn.rnn_cell.{base}):\n    def call(self, x, state):\n        {step}\n\n\n"
    )
    result = migrate_files(tmp_path, {"net.py": HEADER + cell + model_source(body)})
    assert (result.codes, result.changed) == ([code], {})


def test_a_global_is_not_taken_for_its_first_value(tmp_path):
    source = HEADER + 'FORM = "NHWC"\n' + model_source("x = slim.conv2d(x, 2, 2, data_format=FORM)")
    assert migrate_files(tmp_path, {"net.py": source}).codes == ["RNN102"]


def test_a_declined_class_keeps_its_text_and_imports_beside_a_migrated_one(tmp_path):
    bad = model_source("x = slim.maxout(x, 2)", "Bad")
    result = migrate_files(tmp_path, {"net.py": HEADER + bad + "\n\n" + model_source("", "Good")})
    assert result.statuses == {"Bad": "declined", "Good": "migrated"}
    for kept in (bad, "import tensorflow.contrib.slim as slim", "import Model"):
        assert kept in result.files["net.py"]


def test_a_fault_in_a_helper_leaves_both_files(tmp_path):
    files = {
        "net.py": HEADER + "from parts import block\n" + model_source("x = block(x)"),
        "parts.py": "import tensorflow as tf\n\ndef block(x):\n    return tf.contrib.odd(x)\n",
    }
    result = migrate_files(tmp_path, files)
    assert result.report.startswith("parts.py:4:12: RNN101 Net:")
    assert result.changed == {}


def test_a_base_outside_the_project_is_reported(tmp_path):
    source = "from elsewhere import Model\nimport tensorflow as tf\n" + model_source("")
    assert migrate_files(tmp_path, {"net.py": source}).codes == ["RNN105"]


def test_the_config_of_a_withheld_class_is_left(tmp_path):
    launch = (
        "from ray import tune\nfrom ray.rllib.models import ModelCatalog\nfrom net import Net\n"
        "ModelCatalog.register_custom_model('net', Net)\n"
        "tune.run('PPO', config={'model': {'custom_model': 'net', 'custom_options': {'n': 2}}})\n"
    )
    files = {"net.py": HEADER + model_source(""), "train.py": launch}
    assert "train.py" in migrate_files(tmp_path, files, models_only=False).changed
    withheld = {(tmp_path / "net.py", "Net"): "the logits differ"}
    assert migrate_files(tmp_path, files, models_only=False, withheld=withheld).changed == {}


def test_a_withheld_class_is_left(tmp_path):
    withheld = {(tmp_path / "net.py", "Net"): "the logits differ"}
    result = migrate_files(tmp_path, {"net.py": HEADER + model_source("")}, withheld=withheld)
    assert (result.codes, result.changed) == (["RNN110"], {})


@pytest.mark.parametrize(
    ("on_class", "on_line", "statuses"),
    [
        ("  # rnn-migrate: ignore", "", {}),
        ("  # rnn-migrate: ignore[RNN101]", "", {}),
        ("", "  # rnn-migrate: ignore[RNN102, RNN101]", {}),
        ("", "  # rnn-migrate: ignore[RNN102]", {"Net": "declined"}),
    ],
)
def test_ignore_comments(tmp_path, on_class, on_line, statuses):
    source = model_source(f"x = slim.maxout(x, 2){on_line}").replace(
        "(Model):", f"(Model):{on_class}"
    )
    result = migrate_files(tmp_path, {"net.py": HEADER + source})
    assert (result.statuses, result.changed) == (statuses, {})


@pytest.mark.parametrize(
    "body",
    [
        "for i, part in enumerate([x, x]):\n    x = part if i == 0 else 2 * part",
        "for key, part in {'a': x}.items():\n    x = part if key != options['key'] else x",
        "n = x.shape.as_list()[1]\nx = x if n == 1 or len(x.shape) != 2 else 2 * x",
        "x = x if x.shape[0].value is None or x.shape[1] != 2 else 2 * x",
        "parts = {}\nfor key in x:\n    parts[key] = x[key]\nx = parts['a'] if 'a' in x else x",
        "n = x.shape[1]\nx = x if n in (1, 2) or x.dtype in [tf.float32] else {n: x}[n]",
        "n = int(x.shape[1]) + 1\nx = x if n in (1, 2) else 2 * x",
        "x = x if x == None else 2 * x",
    ],
)
def test_comparing_what_only_came_with_a_tensor_is_no_reason(tmp_path, body):
    result = migrate_files(tmp_path, {"net.py": HEADER + model_source(body)})
    assert result.statuses == {"Net": "migrated"}, result.report


@pytest.mark.parametrize(
    "layer",
    [
        "tf.keras.layers.Dense(2, kernel_regularizer='l2')(x)",
        "tf.layers.dense(x, 2, activity_regularizer=tf.nn.l2_loss)",
    ],
)
def test_a_penalty_that_the_loss_would_collect_otherwise_is_declined(tmp_path, layer):
    loss = (
        "def custom_loss(self, policy_loss, loss_inputs):\n"
        "    return policy_loss + tf.losses.get_regularization_loss()\n"
    )
    source = HEADER + model_source(f"x = {layer}", extra=loss)
    assert migrate_files(tmp_path, {"net.py": source}).codes == ["RNN102"]

"""Which scopes are resolved while rewriting, and that each way of writing them stays the same."""

import json
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from rnn_migrate.proof.records.settings import Thoroughness
from rnn_migrate.proof.records.subjects import find_subjects
from rnn_migrate.proof.verify import verify_subjects
from rnn_migrate.report.verdicts import format_verdicts
from rnn_migrate.scenario.load import load_scenarios
from tests.rewrite.helpers import HEADER, migrate_files, model_source, write_files

HELPERS = """
def tower(x, activation=tf.tanh):
    return tf.layers.dense(tf.layers.dense(x, 4, activation), 4)


def part(x, name=None):
    return tf.layers.dense(x, 4, name=name)


def fixed(x, label):
    return tf.layers.dense(x, 4, name="fc")


def counted(x):
    for step in range(2):
        x = tf.layers.dense(x, 4, tf.tanh, name="fc%d" % step)
    return x


def memory(x):
    return tf.nn.dynamic_rnn(tf.nn.rnn_cell.GRUCell(4), x[:, :, None], dtype=tf.float32)[1]


class Residual(snt.AbstractModule):
    def __init__(self):
        super().__init__(name="residual")

    def _build(self, x):
        return x + snt.Linear(4)(tf.tanh(x))


class Holder(snt.AbstractModule):
    def __init__(self, inner):
        super(Holder, self).__init__(name="holder")
        self.inner = inner

    def _build(self, x):
        return tf.tanh(self.inner(x))


class Ready(snt.AbstractModule):
    def __init__(self):
        super().__init__(name="ready")
        with self._enter_variable_scope():
            self.linear = snt.Linear(4)

    def _build(self, x):
        return tf.tanh(self.linear(x))


class Maker(snt.AbstractModule):
    def __init__(self):
        super().__init__(name="maker")

    def _build(self, x):
        return Ready().linear(x)


"""
SCENARIO = """\
[[scenario]]
model = "Net"
ray = "0.7.7"
observation = "Box(-1, 1, (4,))"
action = "Discrete(3)"
"""
# The hook, and what is left of its scopes: nothing, numbers, a dict of layers, or the mechanism.
CASES = {
    "reuse of nothing": ("", """
        with tf.variable_scope("a", reuse=tf.AUTO_REUSE):
            x = tower(tf.layers.dense(x, 4, name="fc"))"""),
    "scope entered again": ("", """
        with tf.variable_scope("a") as first:
            x = tf.layers.dense(x, 4, tf.tanh)
        with tf.variable_scope(first, reuse=True):
            x = tf.layers.dense(x, 4, tf.tanh)"""),
    "flag on the layer": ("", """
        for step in range(2):
            x = tf.layers.batch_normalization(x, name="norm", reuse=step > 0)"""),
    "create, or else reuse": ("", """
        for _ in range(2):
            with tf.variable_scope("a") as scope:
                try:
                    gain = tf.get_variable("gain", [4], initializer=tf.ones_initializer())
                except ValueError:
                    scope.reuse_variables()
                    gain = tf.get_variable("gain")
            x = tf.tanh(x * gain)"""),
    "one name for two kinds": ("numbered", """
        x = tf.layers.dense(x, 4, name="a")
        x = tf.layers.batch_normalization(x, name="a")"""),
    "a name that Keras gives": ("numbered", """
        x = tf.layers.dense(tf.keras.layers.Dense(4)(x), 4, name="dense_1")"""),
    "name that may be None": ("", """
        x = part(part(part(x), "a"))
        with tf.variable_scope("b"):
            x = part(x, "a")"""),
    "default name": ("numbered", """
        for _ in range(2):
            with tf.variable_scope(None, "a"):
                x = tf.layers.dense(x, 4, name="fc")"""),
    "scope's name rebound": ("numbered", """
        for name in "ab":
            with tf.variable_scope(name):
                name = "fc"
                x = tf.layers.dense(x, 4, name=name)"""),
    "built-in network": ("numbered", """
        for name in ("a", "b"):
            with tf.variable_scope(name):
                x = FullyConnectedNetwork({"obs": x}, None, None, 4, options).outputs"""),
    "two of three shared": ("reused", """
        for name in ("a", "b", "a"):
            with tf.variable_scope(name, reuse=tf.AUTO_REUSE):
                x = tower(x)"""),
    "computed names": ("reused", """
        for step in range(4):
            with tf.variable_scope("a", reuse=tf.AUTO_REUSE):
                x = tf.layers.dense(x, 4, tf.tanh, name="fc{}".format(step % 2))"""),
    "width known late": ("reused", """
        for _ in range(2):
            width = 4
            x = tf.layers.dense(x, width, tf.tanh, name="fc", reuse=tf.AUTO_REUSE)"""),
    "either of two widths": ("reused", """
        with tf.variable_scope("a", reuse=tf.AUTO_REUSE):
            if options.get("dim") == 1:
                x = tf.layers.dense(x, 2, name="fc")
            else:
                x = tf.layers.dense(x, 4, name="fc")"""),
    "generator used later": ("new_model", """
        with tf.variable_scope("a", reuse=tf.AUTO_REUSE):
            later = (tf.layers.dense(y, 4, name="fc") for y in [x])
            x = tf.layers.dense(x, 4, name="fc")
        x = x + list(later)[0]"""),
    "shared cell": ("", """
        for _ in range(2):
            with tf.variable_scope("a", reuse=tf.AUTO_REUSE):
                _, x = tf.nn.dynamic_rnn(tf.nn.rnn_cell.GRUCell(4), x[:, :, None], dtype="float32")
        """),
    "cell objects": ("new_model", """
        with tf.variable_scope("a", reuse=tf.AUTO_REUSE):
            x = memory(memory(x))"""),
    "activations differ": ("new_model", """
        for activation in (tf.tanh, tf.sigmoid):
            with tf.variable_scope("a", reuse=tf.AUTO_REUSE):
                x = tower(x, activation)"""),
    "names told apart by the calls": ("", """
        with tf.variable_scope("a", reuse=tf.AUTO_REUSE):
            x = part(part(x, "first"), "second")"""),
    "one name from two calls": ("reused", """
        with tf.variable_scope("a", reuse=tf.AUTO_REUSE):
            x = part(part(part(x, "first"), "second"), "first")"""),
    "loops of two lengths": ("new_model", """
        for depth in (1, 2):
            with tf.variable_scope("a", reuse=tf.AUTO_REUSE):
                for _ in range(depth):
                    x = tf.layers.dense(x, 4, tf.tanh)
                x = tf.layers.dense(x, 4, tf.tanh)"""),
    "numbered by a loop": ("reused", """
        for _ in range(2):
            with tf.variable_scope("a", reuse=tf.AUTO_REUSE):
                for _ in range(2):
                    x = tf.layers.dense(x, 4, tf.tanh)
                x = tf.layers.dense(x, 4)"""),
    "also outside the scope": ("new_model", """
        for _ in range(2):
            with tf.variable_scope("a", reuse=tf.AUTO_REUSE):
                x = tower(x)
            x = tower(x)"""),
    "built-in network reused": ("new_model", """
        for _ in range(2):
            with tf.variable_scope("a", reuse=tf.AUTO_REUSE):
                x = FullyConnectedNetwork({"obs": x}, None, None, 4, options).outputs"""),
    "shared between policies": ("shared_layers_for", """
        with tf.variable_scope(tf.VariableScope(tf.AUTO_REUSE, "team"), reuse=tf.AUTO_REUSE):
            for step in range(2):
                x = tf.layers.dense(x, 4, tf.tanh, name="fc{}".format(step))
        x = tf.layers.dense(x, 4, name="fc0")"""),
    "unnamed, between policies": ("new_model", """
        with tf.variable_scope(tf.VariableScope(tf.AUTO_REUSE, "team"), reuse=tf.AUTO_REUSE):
            x = tf.layers.dense(x, 4, tf.tanh)"""),
    "modules called once": ("", """
        for _ in range(2):
            inner = Residual()
            x = Holder(inner)(x)"""),
    "module called twice": ("new_model", """
        block = Residual()
        x = block(block(x))"""),
    "holder called twice": ("new_model", """
        block = Holder(Residual())
        x = block(block(x))"""),
    "module called in a loop": ("new_model", """
        block = Residual()
        for _ in range(2):
            x = block(x)"""),
    "module whose layers are made first": ("", """
        block = Ready()
        x = block(block(x))"""),
    "module that makes a module": ("new_model", """
        block = Maker()
        x = block(block(x))"""),
    "stock module called twice": ("numbered", """
        block = snt.nets.MLP([5, 4])
        x = snt.nets.MLP([4])(block(block(x)))"""),
    "stock module reused": ("new_model", """
        for _ in range(2):
            with tf.variable_scope("a", reuse=tf.AUTO_REUSE):
                x = snt.nets.MLP([4])(snt.nets.MLP([5])(x))"""),
    "template": ("reused", """
        encoder = tf.make_template("encoder", tower)
        with tf.variable_scope("a"):
            x = encoder(x)
        x = tf.layers.dense(encoder(x), 4)"""),
    "template whose function is also called": ("new_model", """
        encoder = tf.make_template("encoder", tower)
        x = tower(encoder(encoder(x)))"""),
    "two templates of one function": ("new_model", """
        first = tf.make_template("first", tower)
        second = tf.make_template("second", tower)
        x = first(second(first(x)))"""),
    "counter in the names": ("", """
        with tf.variable_scope("a", reuse=tf.AUTO_REUSE):
            for step in range(2):
                x = part(x, "fc{}".format(step))
                x = tf.layers.dense(x, 4, name="own%d" % step)"""),
    "counter in only some": ("reused", """
        with tf.variable_scope("a", reuse=tf.AUTO_REUSE):
            for step in range(3):
                x = part(x, "fc{}".format(min(step, 1)))"""),
    "counter in a name that is not used": ("reused", """
        with tf.variable_scope("a", reuse=tf.AUTO_REUSE):
            for step in range(2):
                x = fixed(x, "fc{}".format(step))"""),
    "counter in a loop in a loop": ("reused", """
        with tf.variable_scope("a", reuse=tf.AUTO_REUSE):
            for _ in range(2):
                x = counted(x)"""),
    "names from letters": ("reused", """
        with tf.variable_scope("a", reuse=tf.AUTO_REUSE):
            x = sum([tf.layers.dense(x, 4, name=name) for name in "qkq"])"""),
    "initializer of a helper's layers": ("", """
        with tf.variable_scope("a", initializer=tf.constant_initializer(0.1)):
            x = tower(x)"""),
    "initializer of some of its calls": ("new_model", """
        with tf.variable_scope("a", initializer=tf.constant_initializer(0.1)):
            x = tower(x)
        x = tower(x)"""),
    "chain of layers": ("", """
        self.net = tf.keras.Sequential()
        self.net.add(tf.keras.layers.InputLayer(input_tensor=x))
        self.net.add(tf.keras.layers.Dense(5, name="first"))
        for size in (3, 4):
            self.net.add(tf.keras.layers.Dense(size, "tanh"))
        self.net.summary()
        x = self.net.output + self.net.get_layer("first").output[:, :4]"""),
    "lone Sonnet LSTM": ("", """
        core = snt.LSTM(4)
        lengths = tf.cast(x[:, 0] > 0, tf.int32) + 2
        _, state = tf.nn.dynamic_rnn(core, x[:, :, None], lengths, dtype=tf.float32)
        x = state.hidden"""),
    "time-major run with lengths": ("", """
        steps, _ = tf.nn.dynamic_rnn(
            tf.nn.rnn_cell.GRUCell(4), tf.stack([x, -x]), tf.cast(x[:, 0] > 0, tf.int32) + 1,
            dtype=tf.float32, time_major=True)
        x = steps[0] + steps[1]"""),
    "lengths that may be None": ("", """
        lengths = None if options["fcnet_hiddens"] else x[:, 0]
        _, x = tf.nn.dynamic_rnn(tf.nn.rnn_cell.GRUCell(4), x[:, :, None], lengths, dtype="float32")
        """),
    "time-major run": ("", """
        steps, _ = tf.nn.dynamic_rnn(
            tf.nn.rnn_cell.LSTMCell(4), tf.stack([x, -x]), dtype=tf.float32, time_major=True)
        x = steps[1]"""),
}  # fmt: skip


def migrated(case, folder):
    write_files(folder, {"scenario.toml": SCENARIO})
    scenarios = load_scenarios(folder / "scenario.toml")
    source = HEADER + HELPERS + model_source(textwrap.dedent(CASES[case][1]))
    result = migrate_files(folder / "old", {"net.py": source}, scenarios=scenarios)
    assert result.statuses == {"Net": "migrated"}, result.report
    return result.files["net.py"], scenarios


@pytest.mark.parametrize("case", CASES)
def test_no_more_is_left_than_it_needs(case, tmp_path):
    text, _ = migrated(case, tmp_path)
    left = [
        name
        for name in ("new_model", "shared_layers_for", "reused", "numbered")
        if f"def {name}(" in text
    ]
    assert "".join(left[:1]) == CASES[case][0], text


def test_a_layer_that_is_used_twice_is_one_variable(tmp_path):
    text, _ = migrated("scope entered again", tmp_path)
    assert len(re.findall(r"dense = tf\.keras\.layers\.Dense\(4", text)) == 1
    assert text.count("x = dense(x)") == 2


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_each_is_proven(case, tmp_path, prover):
    text, scenarios = migrated(case, tmp_path)
    write_files(tmp_path / "new", {"net.py": text})
    subjects = find_subjects(tmp_path / "old", tmp_path / "new", scenarios)
    report = verify_subjects(
        prover, subjects, Thoroughness(seeds=[0], variations=False, long=False)
    )
    assert report.equivalent, format_verdicts(report) + text


def test_a_shared_layer_does_not_take_the_name_of_a_helper(tmp_path):
    body = """
        with tf.variable_scope("a", reuse=tf.AUTO_REUSE):
            x = tf.layers.dense(x, 4, name="tied") * tf.layers.dense(x, 4, name="tied")
    """
    text = migrate_files(tmp_path, {"net.py": HEADER + model_source(body)}).files["net.py"]
    assert re.search(r"\btied\w+ = tf.keras.layers.Dense", text)


def test_a_sequential_around_a_tensor_becomes_plain_calls(tmp_path):
    text, _ = migrated("chain of layers", tmp_path)
    assert (
        "layer_out = first = tf.keras.layers.Dense(5" in text and "x = layer_out + first[" in text
    )
    assert not any(word in text for word in ("LayerChain", "copy", "def variables"))


def test_a_sonnet_lstm_that_is_only_run_needs_no_cell_object(tmp_path):
    text, _ = migrated("lone Sonnet LSTM", tmp_path)
    assert "run_sonnet_lstm(core" in text and "Recurrence" not in text


@pytest.mark.parametrize(
    ("reader", "is_copied"),
    [("", False), ("print(policy.model.seen)", True), ("getattr(model, 'seen')", True)],
)
def test_the_value_network_has_its_own_attributes_only_if_they_are_read(
    tmp_path, reader, is_copied
):
    source = HEADER + model_source("self.seen = x\nx = self.seen * 2")
    text = migrate_files(tmp_path, {"net.py": source, "run.py": reader}).files["net.py"]
    assert ("copy.copy(self)" in text) == is_copied


TEAM = """
        with tf.variable_scope(tf.VariableScope(tf.AUTO_REUSE, "team"), reuse=tf.AUTO_REUSE):
            x = tf.layers.dense(x, 5, tf.tanh, name="eyes")"""
RUN = """
from net import Net
ModelCatalog.register_custom_model("net", Net)
size = 3
policies = {{"p%d" % i: (None, a, b, {{"model": {{"custom_model": "net"}}}}) for i in range(size)}}
{}
{}Trainer({{"multiagent": {{"policies": policies}}}})
"""
SCRIPTED = 'policies["p%d" % (size - {})] = (Scripted, a, b, {{}})\n'
TWO_SCRIPTED = SCRIPTED.format(1) + SCRIPTED.format(2)


@pytest.mark.parametrize(
    "changes, algorithm, form",
    [
        (TWO_SCRIPTED, "A3C", ""),
        (TWO_SCRIPTED, "PPO", "reused"),
        (TWO_SCRIPTED, "DQN", "shared_layers_for"),
        (SCRIPTED.format(1) * 2, "PPO", "shared_layers_for"),
        (TWO_SCRIPTED + "policies.update(more)", "PPO", "shared_layers_for"),
        (TWO_SCRIPTED + "size = 4", "PPO", "shared_layers_for"),
        (SCRIPTED.format(1) + "if a: " + SCRIPTED.format(2), "PPO", "shared_layers_for"),
    ],
)
def test_a_lone_policy_keeps_the_layers_to_itself(tmp_path, changes, algorithm, form):
    run = f"import ray.rllib.agents.{algorithm.lower()}" + RUN.format(changes, algorithm)
    files = {"net.py": HEADER + model_source(TEAM), "run.py": run}
    text = migrate_files(tmp_path, files).changed["net.py"]
    assert [word for word in ("reused", "shared_layers_for") if word in text] == [form] * bool(form)


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ["A3C", "PPO"])
def test_a_lone_policy_is_proven(tmp_path, algorithm, prover):
    files = {"net.py": HEADER + model_source(TEAM), "run.py": RUN.format(TWO_SCRIPTED, algorithm)}
    files["run.py"] += f"import ray.rllib.agents.{algorithm.lower()}"
    write_files(tmp_path / "new", migrate_files(tmp_path / "old", files).files)
    subjects = find_subjects(tmp_path / "old", tmp_path / "new")
    report = verify_subjects(
        prover, subjects, Thoroughness(seeds=[0], variations=False, long=False)
    )
    assert report.equivalent, format_verdicts(report)


@pytest.mark.slow
def test_the_policies_of_one_algorithm_train_one_layer(tmp_path):
    source = HEADER + model_source(TEAM) + model_source('x = x["part"]', "Parts")
    files = {"net.py": source, "run.py": 'PPOTrainer({"model": {"custom_model": name}})'}
    write_files(tmp_path, migrate_files(tmp_path, files).changed)
    here = Path(__file__).parent
    done = subprocess.run(
        [sys.executable, here / "../tool/on_local_cluster.py", here / "share_between_policies.py"],
        cwd=tmp_path,
        env={**os.environ, "TF_USE_LEGACY_KERAS": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    assert json.loads(done.stdout.splitlines()[-1]) == {
        "shared": [[4, 5], [5]],
        "trained": True,
        "in the second algorithm": 2,
        "between algorithms": 0,
        "a Box": None,
        "a MultiDiscrete": "RLlib now one-hots a MultiDiscrete: observe a Box instead.",
    }


def test_a_sonnet_module_that_is_called_once_is_a_plain_class(tmp_path):
    text, _ = migrated("modules called once", tmp_path)
    assert "class Holder:\n    def __init__(self, inner):\n        self.inner = inner" in text
    assert text.count("def __call__(self, x)") == 2

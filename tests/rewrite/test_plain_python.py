"""Plain Python means what it meant, held to real Ray 0.7.7 and TensorFlow 1.15."""

import pytest

from rnn_migrate.proof.records.settings import Thoroughness
from rnn_migrate.proof.records.subjects import find_subjects
from rnn_migrate.proof.verify import verify_subjects
from rnn_migrate.report.verdicts import format_verdicts
from rnn_migrate.scenario.load import load_scenarios
from tests.rewrite import plain_python
from tests.rewrite.helpers import GOLDEN, HEADER, migrate_files, model_source, write_files

PIECES = list(plain_python.every_piece())
PER_MODEL = 25
HABITS = GOLDEN / "python_habits"
SCENARIO = """
[[scenario]]
model = "Net"
ray = "0.7.7"
observation = "Box(-1, 1, (4,))"
action = "Discrete(3)"
config = { vf_share_layers = true, custom_options = { gain = 1.5 } }
"""
QUICK = Thoroughness(seeds=[0], variations=False, long=False)


def source_of(body, extra=""):
    return plain_python.IMPORTS + HEADER + model_source(body, extra=extra)


def prove(prover, folder, files, scenarios):
    result = migrate_files(folder / "old", files, scenarios=scenarios)
    assert set(result.statuses.values()) == {"migrated"}, result.report
    write_files(folder / "new", result.files)
    subjects = find_subjects(folder / "old", folder / "new", scenarios)
    report = verify_subjects(prover, subjects, QUICK)
    assert len(report.proofs) == len(result.statuses)
    assert report.equivalent, format_verdicts(report)


@pytest.mark.parametrize("start", range(0, len(PIECES), PER_MODEL))
def test_every_piece_gives_the_same_numbers(start, tmp_path, real_prover):
    """Side by side, so that none can hide what another does."""
    lines = ["parts = []"]
    for number, piece in enumerate(PIECES[start : start + PER_MODEL], start):
        filled = plain_python.fill(
            f"X = x\n{piece}\nparts.append(X)", f"y{number}", number, "options"
        )
        lines.append(filled.replace("TF.", "tf.").replace("SLIM.", "slim."))
    source = source_of("\n".join([*lines, "x = tf.concat(parts, 1)"]))
    write_files(tmp_path, {"scenario.toml": SCENARIO})
    files = {"net.py": source.replace("import sonnet as snt\n", "")}
    prove(real_prover("0.7.7"), tmp_path, files, load_scenarios(tmp_path / "scenario.toml"))


def test_habits_of_whole_classes_give_the_same_numbers(tmp_path, real_prover):
    files = {path.name: path.read_text() for path in (HABITS / "models").glob("*.py")}
    prove(real_prover("0.7.7"), tmp_path, files, load_scenarios(HABITS / "scenario.toml"))


def test_the_embedded_runtime_has_the_old_names_and_classes(tmp_path, prover):
    files = {"net.py": (HABITS / "models" / "passed_on_names.py").read_text()}
    scenarios = [s for s in load_scenarios(HABITS / "scenario.toml") if s.model == "PassedOnNames"]
    prove(prover, tmp_path, files, scenarios)


LAYER = "class Own(tf.keras.layers.Layer):\n    def call(self, t):\n        {}\n"
LOOPED = "for k in (2, 3):\n    x = {}"


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (LOOPED.format("tf.keras.Sequential([tf.keras.layers.Lambda(lambda t: t * k)])(x)"), 115),
        (LOOPED.format("tf.keras.layers.Lambda(lambda t, mask=None: t * k)(x)"), 115),
        (LOOPED.format("tf.keras.layers.LSTM(2, lambda t: t * k)(x)"), 115),
        (LOOPED.format("tf.layers.dense(x, 2, **{'activation': lambda t: t * k})"), 115),
        ("k = 1\nfc = tf.layers.Dense(2, lambda t: t * k)\nx = fc(x)\nk = 2", 115),
        (LAYER.format("return t * np.random.rand()") + "x = Own()(x)", 115),
        (LAYER.format("return t * self.k") + "own = Own()\nown.k = 2\nx = own(x)", 115),
        ("d = tf.keras.layers.LeakyReLU()\nx = d(x)\nd.alpha = 0.5\nx = d(x)", 115),
        ("from tensorflow import log\nlog = tf.tanh\nx = log(x)", 116),
        ("try:\n    x = x * float(tf.constant(2.0))\nexcept TypeError:\n    pass", 116),
        (LAYER.format("return t") + "x = Own(x * 2)(x)", 115),
        ("try:\n    x = tf.layers.dense(x, 2, name='a')\nexcept Exception:\n    pass", 116),
        (
            "import contextlib\nwith contextlib.suppress(ValueError):\n    x = slim.relu(x, 1)",
            116,
        ),
        ("x = x if type(x).__name__ == 'Tensor' else x[0]", 116),
        ("x = x if type(x) == type(tf.ones([1])) else x[0]", 116),
        ("kinds = (tf.Tensor, list)\nx = x if isinstance(x, kinds) else x[0]", 116),
        ("x = x if isinstance(x, tf.Variable) else 2 * x", 116),
        ("x = x if hasattr(x, 'graph') else x[0]", 116),
        ("x = x if 'value_function' in (x * 2).name else 2 * x", 116),
        ("y = tf.tanh(x)\nx = x + y if x.shape == y.shape else y", 116),
        ("x = x if x.shape[0] else 2 * x", 116),
        ("n = [1, 2]\nx = tf.layers.conv1d(x, n.pop(), n.pop())", 116),
        ("n = [1, 2]\nx = slim.repeat(x, 2, slim.fully_connected, n.pop())", 116),
        ("options['free_log_std'] = False", 116),
        ("one = tf.constant(1)\nx = x if one == 1 else 2 * x", 101),
        ("x = x * len({x, 2 * x})", 101),
        ("x = x * [2 * x, x].index(x)", 101),
        ("x = x * np.in1d([1], [1])", 101),
        ("x = x * getattr(self, 'framework', 2)", 105),
        ("x = x * self.__dict__.get('gain', 2)", 103),
        ("import copy\nx = copy.deepcopy(tf.layers.Dense(2, name='a'))(x)", 108),
    ],
)
def test_what_would_differ_is_declined(tmp_path, body, code):
    result = migrate_files(tmp_path, {"net.py": source_of(body)})
    assert (result.codes, result.changed) == ([f"RNN{code}"], {})


@pytest.mark.parametrize(
    "line",
    [
        "x = tf.keras.layers.Lambda(lambda t: t * num_outputs)(x)",
        "mask = np.ones(4)\nmask[0] = 0\nx = x * mask",
        "x = x[:, tf.shape(x)[1] - 1]",
        "x = x + tf.constant(0.1, shape=[num_outputs])",
        "x = x * options.get('dim', 1) * options.get('own_key', 1)",
        "import wandb\nwandb.log({'features': x, 'config': dict(options)})",
        "from termcolor import colored\nprint(colored(x, 'red'), x.name, self)",
        "from loguru import logger\nlogger.bind(at=1).info('{}', x)",
        "import structlog\nlog = structlog.get_logger()\nlog.msg('built', features=x)",
    ],
)
def test_what_is_safe_stays_as_it_is(tmp_path, line):
    result = migrate_files(tmp_path, {"net.py": source_of(line)})
    assert (result.statuses, result.codes) == ({"Net": "migrated"}, [])
    assert line.replace("\n", "\n        ") in result.files["net.py"]


def test_a_function_that_carries_tensors_to_the_loss_is_declined(tmp_path):
    loss = "def custom_loss(self, policy_loss, loss_inputs):\n    return self.extra()\n"
    source = source_of("self.extra = lambda: tf.norm(x)", loss)
    assert migrate_files(tmp_path, {"net.py": source}).codes == ["RNN107"]


def test_a_renamed_attribute_that_is_set_from_outside_is_declined(tmp_path):
    source = source_of("x = x * self.context", "context = 2\n") + "\nNet.context = 3\n"
    assert migrate_files(tmp_path, {"net.py": source}).codes == ["RNN105"]

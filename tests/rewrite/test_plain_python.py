"""Plain Python means what it meant, held to real Ray 0.7.7 and TensorFlow 1.15."""

import pytest

from rnn_migrate.proof.records.settings import Thoroughness
from rnn_migrate.proof.records.subjects import find_subjects
from rnn_migrate.proof.verify import verify_subjects
from rnn_migrate.report.verdicts import format_verdicts
from rnn_migrate.scenario.load import load_scenarios
from tests.rewrite import plain_python
from tests.rewrite.helpers import (
    GOLDEN,
    HEADER,
    early_source,
    migrate_files,
    model_source,
    write_files,
)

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


NESTED_OPTIONS = """
from ray.rllib.models.tf.lstm_v1 import LSTM
for part in options["custom_options"]["parts"]:
    x = x * part.get("custom_options", 1.0)
given = dict(input_dict, obs=x)
core = LSTM(given, self.obs_space, self.action_space, 6, {}, self.state_in, self.seq_lens)
self.state_init, self.state_in, self.state_out = core.state_init, core.state_in, core.state_out
x = core.outputs
"""


@pytest.mark.parametrize("more", ["", ", lstm_use_prev_action_reward=True"])
def test_options_within_options_give_the_same_numbers(more, tmp_path, real_prover):
    files = {
        "net.py": HEADER + model_source(NESTED_OPTIONS.format(f"dict(lstm_cell_size=4{more})"))
    }
    scenario = SCENARIO.replace("gain = 1.5", "parts = [{ custom_options = 3.0 }]")
    write_files(tmp_path, {"scenario.toml": scenario})
    prove(real_prover("0.7.7"), tmp_path, files, load_scenarios(tmp_path / "scenario.toml"))


def test_the_embedded_runtime_has_the_old_names_and_classes(tmp_path, prover):
    names = ("passed_on_names.py", "filled_tables.py")
    files = {name: (HABITS / "models" / name).read_text() for name in names}
    scenarios = load_scenarios(HABITS / "scenario.toml")
    scenarios = [s for s in scenarios if any(f"class {s.model}(" in f for f in files.values())]
    prove(prover, tmp_path, files, scenarios)


LAYER = "class Own(tf.keras.layers.Layer):\n    def call(self, t):\n        {}\n"
OWN_ONE = LAYER.format("return t * one()") + "x = Own()(x)"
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
        ("one = tf.constant(1)\nx = x if one == 1 else 2 * x", 116),
        ("x = x * len({x, 2 * x})", 116),
        ("x = x * [2 * x, x].index(x)", 116),
        ("x = x * np.in1d([1], [1])", 101),
        ("x = x * getattr(self, 'framework', 2)", 105),
        ("x = x * self.__dict__.get('gain', 2)", 116),
        ("import copy\nx = copy.deepcopy(tf.layers.Dense(2, name='a'))(x)", 108),
        (LAYER.format("return t if t.shape.is_fully_defined() else 2 * t") + "x = Own()(x)", 115),
        ("x = x if tf.cast(x, tf.float32) is x else 2 * x", 116),
        ("y = tf.nn.dropout(x, 1.0)\nx = x if id(y) == id(x) else 2 * x", 116),
        ("x = x if '?' in str(x.shape) else 2 * x", 116),
        ("g = tf.get_variable('g', [4])\nx = x * g if g.dtype == tf.float32 else x", 116),
        ("x = slim.flatten(x)\nimport tensorflow", 116),
        ("x = getattr(tf.nn, 'gelu', tf.nn.relu)(x)", 101),
        ("kw = {}\n" + LOOPED.format("-x\n    kw['activation'] = lambda t: t * k"), 115),
        ("x = getattr(tf.keras.activations, 'swish', tf.tanh)(x)", 101),
        (LOOPED.format("tf.keras.layers.SimpleRNN(2, lambda t: t * k)(x)"), 115),
        ("x = x if tuple(x.shape) == (None, 4) else 2 * x", 116),
        (
            "try:\n    from tensorflow.keras.activations import gelu\n"
            "except ImportError:\n    gelu = tf.nn.relu\nx = gelu(x)",
            116,
        ),
        ("x = np.sum([x, 2 * x])", 116),
        ("x = -x if x.shape[1] % 2 else x", 116),
        ("x = x * len(str(list(x.shape[1:])))", 116),
        ("n = {'a': x.shape[1]}\nx = x if isinstance(n['a'], int) else -x", 116),
        ("x = x if hasattr(max(x.shape[1:]), 'value') else -x", 116),
        ("x = x * len(max(map(str, [x, -x])))", 116),
        ("import operator\nx = x if operator.ne(x, -x) else -x", 116),
        ("x = x if [x] != [-x] else -x", 116),
        ("def same(*ts, **kw):\n    return ts[0] == kw['t']\nx = x * same(x, t=-x)", 116),
        ("for i, (n, t) in enumerate(zip('ab', [x, -x])):\n    x = x * len({t: i})", 116),
        ("x.gain = 2", 116),
        ("box = [x.shape[0]]\nx = -x if box[0] > 1 else x", 116),
        ("import copy\nx = x + copy.copy(x)", 116),
        ("import operator\nx = x * len(operator.attrgetter('name')(x))", 103),
        ("@functools.lru_cache(1)\ndef one():\n    return tf.ones([4])\n" + OWN_ONE, 115),
        ("ts = []\ndef put(to):\n    to.append(x)\nput(ts)\nx = x * len({ts[0]})", 116),
        ("class Box:\n    def __init__(s, t):\n        s.t = t\nx = x * len({Box(x).t})", 116),
        ("try:\n    x = x * int(x.shape[1] - 6)\nexcept ValueError:\n    pass", 116),
        ("c = tf.ones([])\ntry:\n    x = x if c else -x\nexcept TypeError:\n    pass", 116),
        ("x = x * len('%r' % x.shape[1])", 116),
        ("x = x * (np.array(x.shape[1:]).dtype == object)", 116),
        ("x = x * (1.0 in self.action_space)", 116),
        ("x = x * tf.random_normal_initializer().stddev", 116),
        (
            "_, s = tf.nn.dynamic_rnn(tf.nn.rnn_cell.LSTMCell(2), x[:, None], dtype=tf.float32)\n"
            "x = tf.cast(s.h, s.dtype)",
            116,
        ),
        ("with tf.variable_scope('a') as s:\n    x = x if isinstance(s, str) else -x", 116),
        ("x = x * len(type(tf.nn.rnn_cell.GRUCell(2)).__name__)", 116),
        ("fc = tf.layers.Dense(2)\nx = fc(x) * len(fc.name)", 116),
        ("fc = tf.keras.layers.Dense(2)\nx = fc(x) + sum(fc.losses)", 116),
        ("x = x * len(repr(self.obs_space))", 116),
        ("match num_outputs:\n    case 1:\n        x = -x", 116),
        ("import sys\nx = x * sys.version_info[1]", 103),
        ("import inspect\nx = x * len(inspect.signature(tf.tanh).parameters)", 103),
        (LAYER.format("k, self.k = self.k, 1\n        return t * k") + "x = Own()(x)", 115),
        ("x = x if type(self.action_space.n) is int else 2 * x", 116),
        ("x = x * options.get('lstm_use_prev_action', 2)", 102),
        ("x = tf.keras.layers.LSTM(2, " + "None, " * 18 + ")(x)", 102),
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
        "x = sorted([(1, x), (2, -x)], reverse=True)[0][1] * max(x.shape[1] // 2, 1) * 2",
        "x = x * self.obs_space.bounded_above",
        "for i, (k, t) in enumerate({'a': x}.items()):\n    x = t * len({k: i, '%s' % k: i})",
        "n = x.shape[1] - 1\nn = int(n)\nx = x if n % 2 else -x",
        "parts = tf.split(x, 2, 1)\nparts.append(x)\nx = parts[0] if parts != [] else x",
        "y = x if num_outputs > 2 else 2 * x\nx = x if y is x else x + y",
        "x = x + tf.constant(0.1, shape=[num_outputs])",
        "x = x * options.get('dim', 1) * options.get('own_key', 1)",
        "import wandb\nwandb.log({'features': x, 'config': dict(options)})",
        "from termcolor import colored\nprint(colored(x, 'red'), x.name, self)",
        "from loguru import logger\nlogger.bind(at=1).info('{}', x)",
        "import structlog\nlog = structlog.get_logger()\nlog.msg('built', features=x)",
        "def start(shape):\n    u = np.zeros(shape)\n    return u if u.shape == shape else u.T",
    ],
)
def test_what_is_safe_stays_as_it_is(tmp_path, line):
    result = migrate_files(tmp_path, {"net.py": source_of(line)})
    assert (result.statuses, result.codes) == ({"Net": "migrated"}, [])
    assert line.replace("\n", "\n        ") in result.files["net.py"]


PROBING = """\
import tensorflow as tf
from ray.rllib.models.tf.tf_modelv2 import TFModelV2


class Net(TFModelV2):
    def __init__(self, obs_space, *others):
        super().__init__(obs_space, *others)
        self.is_nested = "{}" in dir(obs_space)
        self.scale = self.model_config["custom_options"]["scale"]

    def forward(self, input_dict, state, seq_lens):
        return tf.log(input_dict["obs_flat"]), state
"""


@pytest.mark.parametrize(
    ("name", "status"), [("original_space", "migrated"), ("start", "declined")]
)
def test_a_modelv2_may_look_only_for_the_original_space(tmp_path, name, status):
    assert migrate_files(tmp_path, {"net.py": PROBING.format(name)}).statuses == {"Net": status}


def test_a_function_that_carries_tensors_to_the_loss_is_declined(tmp_path):
    loss = "def custom_loss(self, policy_loss, loss_inputs):\n    return self.extra()\n"
    source = source_of("self.extra = lambda: tf.norm(x)", loss)
    assert migrate_files(tmp_path, {"net.py": source}).codes == ["RNN107"]


def test_a_renamed_attribute_that_is_set_from_outside_is_declined(tmp_path):
    source = source_of("x = x * self.context", "context = 2\n") + "\nNet.context = 3\n"
    assert migrate_files(tmp_path, {"net.py": source}).codes == ["RNN105"]


def test_a_config_that_sets_a_key_which_only_today_s_ray_obeys_is_declined(tmp_path):
    write_files(tmp_path, {"s.toml": SCENARIO + "extra_config = { lstm_use_prev_action = true }"})
    scenarios = load_scenarios(tmp_path / "s.toml")
    result = migrate_files(tmp_path, {"net.py": source_of("")}, scenarios=scenarios)
    assert result.codes == ["RNN102"]


@pytest.mark.parametrize(
    ("init", "forward", "code"),
    [
        ("", "x = 2 * x if x.shape[0].value is None else x", 115),
        ("", "x = x / {None: 2}.get(x.shape.as_list()[0], 1)", 115),
        ("", "try:\n    x = x * x.numpy().sum()\nexcept AttributeError:\n    pass", 115),
        ("", "try:\n    x = x if tf.norm(x) > 1 else -x\nexcept TypeError:\n    pass", 115),
        ("", "x = x * len(str(x.shape[0]))", 115),
        ("", "import random\nx = x * random.random()", 115),
        ("self.calls = 0", "self.calls += 1\nx = x * self.calls", 115),
        ("self.seen = []", "self.seen.append(1)\nx = x * len(self.seen)", 115),
        ("self.gains = iter(range(99))", "x = x * next(self.gains)", 115),
        ("self.first = True", "x = x * self.first\nself.first = False", 115),
        ("self.gains = map(float, '23')", "x = x * sum(self.gains)", 115),
        ("self.memo = {}", "if not self.memo:\n    self.memo['x'] = x\nx = self.memo['x']", 115),
        ("self.gains = [1]", "gains = self.gains\ngains += [2]\nx = x * sum(gains)", 115),
        ("", "x = x * self.action_space.sample()", 115),
        ("", "import datetime\nx = x * datetime.date.today().day", 115),
        ("self.d = {'s': 1}", "self.d.update(s=-self.d['s'])\nx = x * self.d['s']", 115),
        ("self.seen = set()", "x = x * len(self.seen)\nself.seen.add(1)", 115),
        ("", "x = -x if hasattr(self, 'values') else x", 115),
        ("self.k = 1", "def done():\n    self.k = 3\nx = x * self.k\ndone()", 115),
        ("self.k = [1]", "k = self.k\nk[0] = k[0] * 2\nx = x * k[0]", 115),
        ("self.o = Net", "o = self.o\no.k += 1\nx = x * o.k", 115),
        ("self.k = 1", "x = x * self.k\nsetattr(self, 'k', 2)", 115),
        ("", "type(self).k += 1\nx = x * type(self).k", 115),
        ("", "x = x * len(input_dict)", 116),
        ("", "global STEP\nSTEP += 1\nx = x * STEP", 115),
        ("", "x = x if x == 2 * x else -x", 116),
        ("", "x = x * tf.cast(x != 0, tf.float32)", 116),
        ("", "x = x if tf.cast(x, tf.float32) is x else -x", 116),
        ("", "x = x if input_dict['is_training'] is True else -x", 116),
    ],
)
def test_an_early_forward_that_needs_a_graph_is_declined(tmp_path, init, forward, code):
    result = migrate_files(tmp_path, {"net.py": early_source(init, forward)})
    assert (result.codes[-1:], result.changed) == ([f"RNN{code}"], {})


@pytest.mark.parametrize(
    "forward",
    [
        "x = tf.reshape(x, [x.shape.as_list()[0] or tf.shape(x)[0], 4])",
        "x = tf.reshape(x, [-1 if n is None else n for n in x.shape.as_list()])",
        "self.calls += 1\nprint(self.calls)",
        "if not self.calls:\n    self.calls = len(self.net.layers)\nx = x * self.calls",
        "self.last = x\nx = self.last * 2\nbatch = {k: v for k, v in input_dict.items()}",
        "self.parts = []\nself.parts.append(x)\nx = self.parts[0]",
    ],
)
def test_an_early_forward_that_does_not_care_stays(tmp_path, forward):
    result = migrate_files(tmp_path, {"net.py": early_source("self.calls = 0", forward)})
    assert forward.replace("\n", "\n        ") in result.changed["net.py"]


DENSE = "import tensorflow as tf\n\n\ndef small(t):\n    return tf.layers.dense(t, 2)\n"
HEAD = "class Head:\n    def __init__(self, t):\n        self.y = tf.layers.dense(t, 1)\n"
OF_HEAD = "def custom_loss(self, policy_loss, loss_inputs):\n    return tf.norm(self.head.y)\n"


@pytest.mark.parametrize(
    ("source", "code"),
    [
        ("import parts\n" + source_of("x = getattr(parts, 'sm' + 'all')(x)"), 103),
        ("from parts import TABLE\n" + source_of("x = TABLE['a'](x)"), 103),
        (source_of("x = ACT(x)") + "ACT = None\ndef set_up():\n    global ACT\n    ACT = abs", 103),
        (source_of("x = f(x)") + "@functools.singledispatch\ndef f(t):\n    return t\n", 103),
        (source_of("x = self.f(x)", "def f(self, t):\n    return t\n") + "Net.f = max\n", 105),
        (source_of("self.head = Head(x)", OF_HEAD) + HEAD, 107),
        (source_of("self.head = types.SimpleNamespace(y=x)", OF_HEAD), 107),
        (source_of("KEPT[0] = x", OF_HEAD.replace("self.head.y", "KEPT[0]")) + "KEPT = {}\n", 107),
        (source_of("", "def __len__(self):\n    return 0\n"), 105),
        (source_of("self.head = (t for t in [x])", OF_HEAD.replace(".y", "")), 107),
        (source_of("x = int(x)") + "def int(t):\n    return t\n", 116),
    ],
    ids=[
        "module",
        "table",
        "global",
        "dispatch",
        "patch",
        "object",
        "namespace",
        "kept",
        "special method",
        "generator",
        "built-in",
    ],
)
def test_code_that_cannot_be_followed_is_declined(tmp_path, source, code):
    result = migrate_files(tmp_path, {"net.py": source, "parts.py": DENSE + "TABLE = {}\n"})
    assert (result.codes, result.changed) == ([f"RNN{code}"], {})


def test_a_hook_of_one_line_is_migrated(tmp_path):
    hook = "_build_layers_v2(self, d, n, o):\n        return tf.layers.dense(d['obs'], n), d['obs']"
    write_files(tmp_path, {"scenario.toml": SCENARIO})
    files = {"net.py": f"{HEADER}class Net(Model):\n    def {hook}\n"}
    result = migrate_files(tmp_path, files, scenarios=load_scenarios(tmp_path / "scenario.toml"))
    assert result.statuses == {"Net": "migrated"}, result.report


def test_a_collected_penalty_that_reads_a_loop_s_variable_is_declined(tmp_path):
    loss = OF_HEAD.replace("tf.norm(self.head.y)", "tf.losses.get_regularization_loss()")
    layer = "tf.layers.dense(x, 2, kernel_regularizer=lambda w: k * tf.norm(w))"
    files = {"net.py": source_of(LOOPED.format(layer), loss)}
    assert migrate_files(tmp_path, files).codes == ["RNN115"]

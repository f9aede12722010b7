"""Imports, several files, helpers and configs."""

import textwrap

import pytest

from tests.rewrite.helpers import HEADER, migrate_files, migrate_folder, model_source, write_files

PLAIN = HEADER + model_source("")


@pytest.mark.parametrize(
    ("imports", "base", "dense"),
    [
        ("import ray, tensorflow", "ray.rllib.models.Model", "tensorflow.layers.dense"),
        (
            "from ray.rllib import models as m\nfrom tensorflow import layers",
            "m.Model",
            "layers.dense",
        ),
        (
            "from ray.rllib.models.model import *\nimport tensorflow as T\nfc = T.layers.dense",
            "Model",
            "fc",
        ),
        ("from common import tf, Base", "Base", "tf.layers.dense"),
        ("from common import *", "Base", "tf.layers.dense"),
        (
            (
                "from common import Base\ntry:\n    import "
                "tensorflow.compat.v1 as tf\nexcept ImportError:\n    tf = None"
            ),
            "Base",
            "tf.layers.dense",
        ),
        (
            (
                "from common import Base\nfrom ray.rllib.utils.framework "
                "import try_import_tf\ntf1, tf, v = try_import_tf()"
            ),
            "Base",
            "tf1.layers.dense",
        ),
    ],
)
def test_names_are_resolved_not_matched(tmp_path, imports, base, dense):
    common = "import tensorflow as tf\nfrom ray.rllib.models import Model as Base\n"
    source = model_source("").replace("(Model)", f"({base})").replace("tf.layers.dense", dense)
    result = migrate_files(tmp_path, {"net.py": f"{imports}\n\n\n{source}", "common.py": common})
    assert result.statuses == {"Net": "migrated"}, result.report
    assert ".keras.layers.Dense(num_outputs)(x)" in result.files["net.py"]


def test_a_class_that_only_looks_like_a_model_is_left(tmp_path):
    source = "import tensorflow as tf\nclass Model:\n    pass\n" + model_source("")
    result = migrate_files(tmp_path, {"net.py": source})
    assert (result.statuses, result.changed) == ({}, {})


@pytest.mark.parametrize("named", ["base.py", "child.py", "parts.py"])
def test_one_named_file_brings_its_relatives(tmp_path, named):
    files = {
        "pyproject.toml": "",
        "parts.py": (
            "import tensorflow as tf\n\n\ndef block(x):\n    return tf.layers.dense(x, 2)\n"
        ),
        "base.py": HEADER + "from parts import block\n" + model_source("x = block(x)"),
        "child.py": "from base import Net\n\n\nclass Child(Net):\n    size = 2\n",
        "other.py": HEADER + model_source("", "Other"),
    }
    result = migrate_files(tmp_path, files, only=[named])
    assert result.statuses == {"Net": "migrated", "Child": "migrated"}
    assert [sorted(path.name for path in batch) for batch in result.plan.changes] == [
        ["base.py", "parts.py"]
    ]


def test_a_sibling_copy_of_the_project_is_not_touched(tmp_path):
    config = 'from net import Net\nC = {"custom_model": "Net", "custom_options": {}}\n'
    files = {
        f"{side}/{name}": text
        for side in ("old", "new")
        for name, text in (("net.py", PLAIN), ("run.py", config))
    }
    result = migrate_files(tmp_path, {"pyproject.toml": "", **files}, only=["new"])
    assert sorted(result.changed) == ["new/net.py", "new/run.py"]


@pytest.mark.parametrize(
    ("extra", "statement"),
    [
        ({}, "else:\n    from migrated_layers import"),
        (
            {"main.py": "from nets.a import Net\nimport nets.b\n"},
            "from nets.migrated_layers import",
        ),
        ({"nets/__init__.py": ""}, "from .migrated_layers import"),
    ],
)
def test_helpers_stand_once_and_are_imported_as_the_project_imports(tmp_path, extra, statement):
    result = migrate_files(tmp_path, {"nets/a.py": PLAIN, "nets/b.py": PLAIN, **extra})
    assert "".join(result.files.values()).count("class AppendLogStd") == 1
    assert statement in result.files["nets/a.py"]
    assert len(result.plan.changes) == 1


def test_a_later_run_adds_to_the_helpers_module(tmp_path):
    write_files(tmp_path, migrate_files(tmp_path, {"a.py": PLAIN, "b.py": PLAIN}).changed)
    result = migrate_files(
        tmp_path, {"c.py": HEADER + model_source("x = x * tf.get_variable('v', [])")}
    )
    helpers = result.changed["migrated_layers.py"]
    assert (helpers.count("class AppendLogStd"), helpers.count("class Weight")) == (1, 1)
    assert sorted(result.changed) == ["c.py", "migrated_layers.py"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "c = dict(model=dict(custom_options={}, state_shape=[1]))",
            "c = dict(model=dict(custom_model_config={}))",
        ),
        ("c['model']['custom_options']['a'] = 1", "c['model']['custom_model_config']['a'] = 1"),
        (
            'c["model"]["lstm_use_prev_action_reward"] = on  # both',
            'c["model"]["lstm_use_prev_action"] = c["model"]["lstm_use_prev_reward"] = on  # both',
        ),
        (
            'c = {"vf_share_layers": True, "model": {"vf_share_layers": False, "dim": 1}}',
            'c = {"model": {"vf_share_layers": True, "dim": 1}}',
        ),
        (
            'c["model"] = {}\nc["vf_share_layers"] = True',
            'c["model"] = {}\nc["model"]["vf_share_layers"] = True',
        ),
        ('c = {"model": {"vf_share_layers": True}, "state_shape": 1}', None),
    ],
)
def test_configs(tmp_path, before, after):
    result = migrate_files(tmp_path, {"net.py": PLAIN, "run.py": before + "\n"})
    assert result.files["run.py"] == (after or before) + "\n"
    write_files(tmp_path, result.changed)
    assert migrate_folder(tmp_path).changed == {}


def test_the_config_of_a_declined_model_stays(tmp_path):
    config = (
        'register_custom_model("bad", Bad)\nc = {"custom_model": "bad", "custom_options": {}}\n'
    )
    files = {
        "net.py": PLAIN,
        "bad.py": HEADER + model_source("x = slim.odd(x)", "Bad"),
        "run.py": config,
    }
    assert sorted(migrate_files(tmp_path, files).changed) == ["net.py"]


def test_what_else_stops_the_project_is_listed(tmp_path):
    files = {
        "net.py": PLAIN,
        "run.py": "import os\nimport gym\nfrom ray.rllib.agents import ppo\n",
        "run.yaml": "model:\n  custom_options:\n    a: 1\n",
    }
    found = [
        (d.path.name, d.line, d.code.id) for d in migrate_files(tmp_path, files).plan.diagnostics
    ]
    assert found == [("run.py", 2, "RNN301"), ("run.py", 3, "RNN301"), ("run.yaml", 2, "RNN302")]


CURRENT = """\
import tensorflow as tf
from ray.rllib.models.tf.recurrent_net import RecurrentNetwork
from ray.rllib.policy.rnn_sequencing import add_time_dimension


class Net(RecurrentNetwork):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        self.lstm = tf.keras.layers.LSTM(model_config["custom_model_config"]["units"])

    def forward(self, input_dict, state, seq_lens):
        return self.lstm(add_time_dimension(input_dict["obs"], seq_lens=seq_lens)), state

    def _build_layers_v2(self, input_dict, num_outputs, options):
        return tf.layers.dense(input_dict["obs"], options["custom_options"]["dead"])
"""


def test_current_code_stays_even_with_a_dead_hook(tmp_path):
    result = migrate_files(tmp_path, {"net.py": CURRENT})
    assert (result.statuses, result.changed, result.codes) == ({}, {}, [])


def test_ray_1_0_s_time_dimension(tmp_path):
    source = CURRENT.partition("\n    def _build")[0].replace(
        "seq_lens=seq_lens", 'max_seq_len=20, framework="tf"'
    )
    text = migrate_files(tmp_path, {"net.py": source}, from_ray=(1, 0, 0)).files["net.py"]
    assert 'seq_lens=tf.zeros([tf.shape(tf.cast(input_dict["obs"], tf.float32))[0] // 20])' in text
    assert "hard_sigmoid" not in text


def early(registration):
    return CURRENT.partition("\n    def forward")[0] + textwrap.indent(registration, " " * 8) + "\n"


@pytest.mark.parametrize(
    ("registration", "status"),
    [
        ("self.register_variables(self.lstm.variables)", "migrated"),
        ("for part in [self.lstm]:\n    self.register_variables(part.variables)", "migrated"),
        (
            "net = tf.keras.Model()\nself.net = net\nself.register_variables(net.variables)",
            "migrated",
        ),
        ("net = tf.keras.Model()\nself.register_variables(net.variables)", "declined"),
    ],
)
def test_registration_goes_only_if_rllib_will_find_the_variables(tmp_path, registration, status):
    result = migrate_files(tmp_path, {"net.py": early(registration)})
    assert result.statuses == {"Net": status}
    assert ("register_variables(" in result.files["net.py"]) == (status == "declined")


def test_a_model_changes_with_the_models_that_it_is_built_of(tmp_path):
    inner = early("self.register_variables(self.lstm.variables)")
    outer = "from inner import Net as Inner\n" + early(
        "self.part = Inner()\nself.register_variables(self.part.variables())"
    )
    files = {"pyproject.toml": "", "inner.py": inner, "outer.py": outer}
    assert sorted(migrate_files(tmp_path, files, only=["outer.py"]).changed) == [
        "inner.py",
        "outer.py",
    ]


@pytest.mark.parametrize(
    "config",
    [
        'c["vf_share_layers"] = True\nc["model"] = {}',
        'c = {"vf_share_layers": True, "model": MODEL}',
        'c = {"model": {"custom_model": "Net", "vf_share_layers": True}}',
    ],
)
def test_a_value_sharing_key_that_cannot_be_settled_is_reported(tmp_path, config):
    result = migrate_files(tmp_path, {"net.py": PLAIN, "run.py": config})
    assert (result.codes, sorted(result.changed)) == (["RNN302"], ["net.py"])


def test_an_alias_that_another_file_uses_stays(tmp_path):
    files = {
        "net.py": PLAIN + "OPT = tf.train.AdamOptimizer\n",
        "run.py": "import net\nnet.OPT()\n",
    }
    assert "OPT = " in migrate_files(tmp_path, files).files["net.py"]


def test_a_top_level_package_imports_the_shared_helpers_by_name(tmp_path):
    inner = HEADER + "from . import settings\n" + model_source("", "Inner")
    files = {"net.py": PLAIN, "pack/__init__.py": "", "pack/settings.py": "", "pack/net.py": inner}
    assert "\nfrom migrated_layers import " in migrate_files(tmp_path, files).files["pack/net.py"]


def test_a_parameter_that_keeps_its_default_counts_as_that_value(tmp_path):
    helper = "def gain(kept=None):\n    return tf.get_variable('g', [2], collections=kept)\n\n\n"
    for index, (call, status) in enumerate([("gain()", "migrated"), ("gain(['a'])", "declined")]):
        files = {"net.py": HEADER + helper + model_source(f"x = x * {call}")}
        assert migrate_files(tmp_path / str(index), files).statuses == {"Net": status}


def test_a_state_shape_that_is_not_set_is_still_none(tmp_path):
    source = HEADER + model_source('x = 2 * x if options["state_shape"] else x')
    text = migrate_files(tmp_path, {"net.py": source}).changed["net.py"]
    assert 'if options["custom_model_config"].get("state_shape") else' in text

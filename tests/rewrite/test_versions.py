"""Where the Ray version comes from, and what follows from it."""

import pytest

from rnn_migrate.proof.records.settings import Thoroughness
from rnn_migrate.proof.records.subjects import find_subjects
from rnn_migrate.proof.verify import verify_subjects
from rnn_migrate.report.verdicts import format_verdicts
from rnn_migrate.scenario.record import Scenario
from tests.rewrite.helpers import HEADER, early_source, migrate_files, model_source, write_files

OVERRIDE = """
def value_function(self):
    return tf.layers.dense(self.last_layer, 1, name="own_critic")[:, 0]
"""
CRITIC = HEADER + model_source("", extra=OVERRIDE)
ONES = """
self.state_init = [np.ones(2, np.float32)]
self.state_in = self.state_in or [tf.placeholder(tf.float32, [None, 2])]
self.state_out = self.state_in
"""


@pytest.mark.parametrize(
    ("files", "options", "is_ported", "codes"),
    [
        ({}, {}, True, ["RNN202"]),
        ({}, {"from_ray": (0, 7, 2)}, True, []),
        ({}, {"from_ray": (0, 7, 3)}, False, ["RNN201"]),
        ({}, {"from_ray": (0, 7, 3), "port_value_function": True}, True, []),
        ({}, {"scenarios": [Scenario("Net", ray=(0, 8, 5))]}, False, ["RNN201"]),
        ({"requirements.txt": "ray[rllib]==0.7.7  # pinned\n"}, {}, False, ["RNN201"]),
        ({"requirements.txt": "xarray==0.9.1\nray==0.6.6\n"}, {}, True, []),
        ({"requirements.txt": "ray==2.61.0\n"}, {}, True, ["RNN202"]),
        ({"requirements.txt": "ray==0.7.7\n"}, {"from_ray": (0, 6, 6)}, True, []),
        ({"requirements.txt": "ray==0.7.7", "Pipfile": 'ray = "==0.8.5"'}, {}, False, ["RNN201"]),
        ({"requirements.txt": "ray==0.7.7", "Pipfile": 'ray = "==0.6.6"'}, {}, True, ["RNN202"]),
        ({"setup.py": "setup(install_requires=['ray==0.8.5'])\n"}, {}, False, ["RNN201"]),
        ({"net.py": "from ray.rllib.models.misc import linear\n" + CRITIC}, {}, True, []),
        (
            {"net.py": "from ray.rllib.models.tf.misc import linear\n" + CRITIC},
            {},
            False,
            ["RNN201"],
        ),
    ],
)
def test_the_override_is_ported_where_it_ran(tmp_path, files, options, is_ported, codes):
    result = migrate_files(tmp_path, {"net.py": CRITIC, **files}, **options)
    assert ("own_critic" in result.files["net.py"], result.codes) == (is_ported, codes)


@pytest.mark.parametrize(
    ("ray", "codes"), [((0, 6, 6), []), ((0, 7, 7), ["RNN203"]), (None, ["RNN202"])]
)
def test_initial_values_that_never_ran_are_reported(tmp_path, ray, codes):
    result = migrate_files(tmp_path, {"net.py": HEADER + model_source(ONES)}, from_ray=ray)
    assert result.codes == codes
    assert ("started from zeros" in result.files["net.py"]) == (codes == ["RNN203"])


REGISTER = 'from net import Net\nModelCatalog.register_custom_model("mine", Net)\n'
OTHER = 'ModelCatalog.register_custom_model("other", Other)\n'


@pytest.mark.parametrize(
    ("files", "options", "is_generated"),
    [
        ({}, {}, False),
        ({}, {"use_lstm": True}, True),
        ({"t.py": REGISTER + 'c = {"custom_model": "mine", "use_lstm": args.lstm}'}, {}, True),
        ({"t.py": 'c["model"].update({"use_lstm": True})'}, {}, True),
        (
            {"t.py": REGISTER + 'c = {"model": {"custom_model": "mine", "use_lstm": True}}'},
            {},
            True,
        ),
        (
            {"t.py": OTHER + 'c = {"model": {"custom_model": "other", "use_lstm": True}}'},
            {},
            False,
        ),
        (
            {"t.py": REGISTER + 'c["model"].update({"custom_model": NAME, "use_lstm": True})'},
            {},
            True,
        ),
        ({"t.py": REGISTER + 'c["model"]["use_lstm"] = True'}, {}, True),
        (
            {"t.py": REGISTER, "run.yaml": "model:\n  custom_model: mine\n  use_lstm: true\n"},
            {},
            True,
        ),
    ],
)
def test_the_lstm_class_needs_evidence(tmp_path, files, options, is_generated):
    result = migrate_files(tmp_path, {"net.py": HEADER + model_source(""), **files}, **options)
    assert ('name="stacked_lstm"' in result.files["net.py"]) == is_generated
    assert ("RNN204" in result.codes) == is_generated


@pytest.mark.parametrize(("switch", "codes"), [(True, ["RNN210"]), (False, [])])
def test_use_lstm_in_an_early_models_config_is_pointed_out(tmp_path, switch, codes):
    config = f'c = {{"model": {{"custom_model": "mine", "use_lstm": {switch}}}}}'
    result = migrate_files(tmp_path, {"net.py": early_source(), "t.py": REGISTER + config})
    assert result.codes == codes


def test_a_value_that_was_squeezed_to_a_scalar_is_still_proven(tmp_path, prover):
    override = "\ndef value_function(self):\n    return tf.squeeze(self.last_layer[:, :1])\n"
    source = HEADER + model_source("x = tf.layers.dense(x, 3)", extra=override)
    scenarios = [Scenario("Net", ray=(0, 6, 6), config={"vf_share_layers": True})]
    result = migrate_files(tmp_path / "old", {"net.py": source}, scenarios=scenarios)
    write_files(tmp_path / "new", result.files)
    subjects = find_subjects(tmp_path / "old", tmp_path / "new", scenarios)
    report = verify_subjects(
        prover, subjects, Thoroughness(seeds=[0], variations=False, long=False)
    )
    assert report.equivalent, format_verdicts(report)


@pytest.mark.parametrize(
    ("ray", "status"), [((1, 13, 0), "migrated"), ((1, 8, 0), "declined"), (None, "declined")]
)
def test_the_batch_s_training_flag_is_kept_only_where_it_was_false_already(tmp_path, ray, status):
    source = early_source(forward="x = 2 * x if input_dict.is_training else x")
    assert migrate_files(tmp_path, {"net.py": source}, from_ray=ray).statuses == {"Net": status}

"""The forms that settled options and shared wiring give compute what the originals did."""

from rnn_migrate.proof.records.settings import Thoroughness
from rnn_migrate.proof.records.subjects import find_subjects
from rnn_migrate.proof.verify import verify_subjects
from rnn_migrate.report.verdicts import format_verdicts
from rnn_migrate.scenario.record import Scenario
from rnn_migrate.scenario.spaces import parse_space
from tests.rewrite.helpers import HEADER, migrate_files, model_source, write_files

LAYER = 'x = tf.layers.dense(x, 5, tf.nn.tanh, name="fc")'
QUICK = Thoroughness(seeds=(0,))


def scenario(model, action="Discrete(3)", **config):
    spaces = parse_space("Box(-1, 1, (4,))"), parse_space(action)
    return Scenario(model, (0, 7, 7), "PPO", *spaces, config, branches=False)


def proven(prover, folder, files, scenarios=()):
    result = migrate_files(folder / "old", files, scenarios=scenarios)
    write_files(folder / "new", result.files)
    subjects = find_subjects(folder / "old", folder / "new", scenarios)
    report = verify_subjects(prover, subjects, QUICK)
    assert report.equivalent, format_verdicts(report)
    return result.files


def test_a_hook_that_runs_once_moves_into_the_constructor(prover, tmp_path):
    config = 'c = {"vf_share_layers": True, "model": {"custom_model": "Net"}}\n'
    files = {"net.py": HEADER + model_source(LAYER), "run.py": config}
    assert "_build_network" not in proven(prover, tmp_path, files)["net.py"]


def test_one_stacked_lstm_serves_models_with_other_options(prover, tmp_path):
    files = {f"nets/{name.lower()}.py": HEADER + model_source(LAYER, name) for name in "AB"}
    lstm = {"use_lstm": True, "lstm_cell_size": 4, "vf_share_layers": True}
    pair = "Tuple(Discrete(3), Box(-1, 1, (2,)))"
    scenarios = [
        scenario("A", **lstm),
        scenario("B", pair, **lstm, lstm_use_prev_action_reward=True),
        scenario("B", vf_share_layers=True),
    ]
    text = "".join(proven(prover, tmp_path, files, scenarios).values())
    assert text.count("keras.layers.LSTM(") == 1

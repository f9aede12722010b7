"""Legacy models that we did not write, taken from the installed old Ray wheels."""

import shutil
from pathlib import Path

import pytest

from rnn_migrate.analysis.request import Request
from rnn_migrate.project.tree import open_tree
from rnn_migrate.proof.records.settings import Thoroughness
from rnn_migrate.rewrite.engine.planner import plan_rewrite
from rnn_migrate.scenario.record import Scenario
from rnn_migrate.scenario.spaces import parse_space
from rnn_migrate.scenario.versions import parse_version
from rnn_migrate.verification import subjects_of_plan
from tests.proof.cases import rllib_of

LSTM = {"lstm_cell_size": 8, "state_shape": [8, 8], "vf_share_layers": True}
ONE_SEED = Thoroughness(seeds=(0,))

VECTOR, CAMERA = "Box(-1, 1, (5,))", "Box(0, 1, (10, 10, 3))"
NESTED_TUPLE = f"Tuple(Box(-100, 100, (3,)), Tuple({CAMERA}, {CAMERA}), Discrete(5))"
NESTED_DICT = (
    f"Dict(sensors=Dict(position=Box(-100, 100, (3,)), front_cam=Tuple({CAMERA}, {CAMERA})), "
    "inner_state=Dict(job_status=Dict(task=Discrete(5), progress=Box(0, 100, ()))))"
)
FILTERS = {"conv_filters": [[4, [4, 4], 2], [6, [5, 5], 1]]}
IN_BOTH_WHEELS = [
    ("tests/test_nested_spaces.py", "DictSpyModel", {}, NESTED_DICT),
    ("tests/test_nested_spaces.py", "TupleSpyModel", {}, NESTED_TUPLE),
    ("examples/batch_norm_model.py", "BatchNormModel", {}, VECTOR),
    ("examples/custom_fast_model.py", "FastModel", {}, VECTOR),
]
OTHER_MODELS = [
    *((version, *model) for version in ("0.6.6", "0.7.7") for model in IN_BOTH_WHEELS),
    ("0.7.7", "models/tf/visionnet_v1.py", "VisionNetwork", FILTERS, CAMERA),
    ("0.7.7", "examples/custom_keras_rnn_model.py", "MyKerasRNN", {}, VECTOR),
    ("0.7.7", "examples/eager_execution.py", "EagerModel", {"fcnet_hiddens": [9]}, VECTOR),
    ("0.6.6", "models/lstm.py", "LSTM", {"lstm_cell_size": 8}, VECTOR),
    ("0.6.6", "models/fcnet.py", "FullyConnectedNetwork", {"fcnet_hiddens": [9]}, VECTOR),
    ("0.6.6", "models/visionnet.py", "VisionNetwork", FILTERS, CAMERA),
    ("0.6.6", "tests/test_lstm.py", "RNNSpyModel", {}, VECTOR),
]


@pytest.fixture
def prove(prover, real_prover, legacy_python, tmp_path):
    """Migrate a copy of one file, and prove one class of it on the real runtime and ours."""

    def run(version, file, name, config, observation=VECTOR, embedded=True):
        copy = Path(shutil.copy(rllib_of(legacy_python(version)) / file, tmp_path))
        spaces = parse_space(observation), parse_space("Discrete(3)")
        scenario = Scenario(name, parse_version(version), "PPO", *spaces, config)
        tree = open_tree([copy])
        request = Request(tree.requested, [scenario], models_only=True)
        plan = plan_rewrite(tree, request)
        subjects = [s for s in subjects_of_plan(tree, request, plan) if s.model.name == name]
        assert subjects, [found.message for found in plan.diagnostics]
        provers = [real_prover(version), *([prover] if embedded else [])]
        proofs = [one.prove(subjects[0], ONE_SEED) for one in provers]
        for proof in proofs:
            assert proof.verdict == "equivalent", proof.reason
            assert proof.largest_error <= 1e-5
        return proofs

    return run


@pytest.mark.parametrize("version", ["0.7.7", "0.8.7"])
def test_lstm_with_and_without_the_previous_action(prove, version):
    for proof in prove(version, "models/tf/lstm_v1.py", "LSTM", LSTM):
        flags = [run.setup.config.get("lstm_use_prev_action_reward") for run in proof.runs]
        assert flags == [None, True]


def test_fully_connected_network(prove):
    config = {"fcnet_hiddens": [9, 7]}
    for proof in prove("0.7.7", "models/tf/fcnet_v1.py", "FullyConnectedNetwork", config):
        assert {run.setup.config["vf_share_layers"] for run in proof.runs} == {False, True}


def test_the_spy_still_captures(prove):
    config = {"state_shape": [3, 3], "vf_share_layers": True}
    for proof in prove("0.7.7", "tests/test_lstm.py", "RNNSpyModel", config):
        checks = {(c.framework, c.output): c.status for c in proof.runs[0].checks}
        for framework in ("tf", "tf2"):
            assert checks[framework, "py_func arguments"] == "passed"
            assert checks[framework, "py_func writes to the cluster"] == "passed"
        assert any("still does not import" in warning for warning in proof.warnings)


@pytest.mark.parametrize("model", OTHER_MODELS, ids=lambda model: f"{model[2]}-{model[0]}")
@pytest.mark.parametrize("embedded", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_example_and_test_models(prove, model, embedded):
    assert prove(*model, embedded=embedded)

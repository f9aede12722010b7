"""Agents that learned with RLlib's own networks on real old Ray go on living on today's."""

import json
import sys

import numpy as np
import pytest

from tests.checkpoint.data.memory_task import CHANCE
from tests.checkpoint.stock_cases import convert_stock, unpack
from tests.checkpoint.test_way_on import run_script

LEARNED = ("0.7.7/tf-recall", "1.13.0/torch-recall", "2.9.3/tf-recall")
DQN = ("0.7.7/tf-dueling", "2.0.0/torch-dqn")
SLOW = pytest.mark.slow


@pytest.mark.parametrize(
    ("target", "cases"),
    [
        ("rlmodule", (DQN[1], LEARNED[1])),
        pytest.param("rlmodule", (DQN[0], LEARNED[0], LEARNED[2]), marks=SLOW),
        pytest.param("torch", (DQN[0], LEARNED[2]), marks=SLOW),
        pytest.param("tf", (DQN[1], LEARNED[1]), marks=SLOW),
    ],
)
def test_they_act_as_before_and_train_on(target, cases, stock_workers, tmp_path):
    trials = {case: unpack(case, tmp_path) for case in cases}
    for trial in trials.values():
        convert_stock(trial, target, stock_workers)
    run_script(sys.executable, "stock_go_on.py", *trials.values())
    for case, trial in trials.items():
        found = json.loads((trial / "found.json").read_text())
        recorded = np.load(trial / "expected.npz")
        if case in DQN:
            np.testing.assert_allclose(found["q_values"], recorded["logits"][:, 0], atol=1e-5)
            assert found["actions"] == recorded["logits"][:, 0].argmax(-1).tolist()
            assert 0 < max(found["moved"]) < 0.5
        else:
            assert found["mean_return"] == recorded["mean_return"] > 2.5 * CHANCE
            np.testing.assert_array_equal(found["actions"], recorded["actions"])
            assert min(found["return_afterwards"], *found["sampled"]) > 2.5 * CHANCE, case

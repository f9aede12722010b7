"""Today's PPO supplies every column that a migrated class reads, in acting and in its loss."""

import json
import subprocess
import sys
from pathlib import Path

from rnn_migrate.scenario.record import Scenario
from rnn_migrate.scenario.spaces import parse_space
from tests.rewrite.helpers import HEADER, migrate_files, model_source, write_files

LOSS = """
def custom_loss(self, policy_loss, loss_inputs):
    keys = ("new_obs", "dones", "vf_preds", "behaviour_logits", "action_prob", "prev_rewards")
    return policy_loss + sum(tf.reduce_mean(tf.cast(loss_inputs[k], tf.float32)) for k in keys)
"""


def test_sampling_and_learning(tmp_path):
    def scenario(model, action, **config):
        spaces = parse_space("Box(-1, 1, (4,))"), parse_space(action)
        return Scenario(model, (0, 7, 7), "PPO", *spaces, {"vf_share_layers": True, **config})

    pair = "Tuple(Discrete(3), Box(-1, 1, (2,)))"
    scenarios = [
        scenario("Net", pair, use_lstm=True, lstm_use_prev_action_reward=previous)
        for previous in (False, True)
    ]
    scenarios.append(scenario("Lossy", "Discrete(3)"))
    source = HEADER + model_source("") + "\n\n" + model_source("", "Lossy", LOSS)
    result = migrate_files(tmp_path, {"net.py": source}, scenarios=scenarios)
    assert set(result.statuses.values()) == {"migrated"}, result.report
    write_files(tmp_path, result.changed)

    lstm = {"vf_share_layers": True, "lstm_cell_size": 4, "max_seq_len": 3}
    previous = {**lstm, "lstm_use_prev_action": True, "_disable_action_flattening": True}
    cases = [
        ("tf", "net:Net", "Tuple", previous),
        ("tf2", "net:Net", "Tuple", previous),
        ("tf2", "net:Net", "Tuple", previous, True),
        ("tf", "net:Net", "Tuple", previous, True),
        ("tf2", "net:Net", "Tuple", lstm),
        ("tf", "net:Lossy", "Discrete", {"vf_share_layers": True}),
    ]
    script = Path(__file__).with_name("sample_and_learn.py")
    command = [sys.executable, script, tmp_path, json.dumps(cases)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    failures = json.loads(done.stdout.splitlines()[-1])
    assert not failures, "\n".join(map("\n".join, failures.items()))

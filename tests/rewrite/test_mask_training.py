"""PPO builds its loss on a batch of known size, which a proof's batches do not have."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.rewrite.helpers import migrate_files, write_files

SCRIPTS = Path(__file__).parents[1] / "tool"
SOURCE = """\
import numpy as np
import tensorflow as tf
from ray.rllib.models import Model
from ray.rllib.policy.rnn_sequencing import add_time_dimension


class Net(Model):
    def _build_layers_v2(self, input_dict, num_outputs, options):
        self.state_init = [np.zeros(4, np.float32)]
        self.state_in = self.state_in or [tf.placeholder(tf.float32, [None, 4])]
        y, h = tf.keras.layers.GRU(4, return_sequences=True, return_state=True)(
            add_time_dimension(input_dict["obs"], self.seq_lens),
            mask=tf.sequence_mask(self.seq_lens),
            initial_state=self.state_in)
        self.state_out = [h]
        y = tf.reshape(y, [-1, 4])
        return tf.layers.dense(y, num_outputs), y
"""


@pytest.mark.slow
def test_an_extended_mask_trains_in_graph_mode(tmp_path):
    ported = migrate_files(tmp_path, {"net.py": SOURCE}).changed
    assert "extending_mask(" in ported["net.py"]
    write_files(tmp_path, ported)
    jobs = json.dumps({"net": {"model_class": "net:Net", "model_config": {}}})
    subprocess.run(
        [sys.executable, SCRIPTS / "on_local_cluster.py", SCRIPTS / "train_ppo.py", "tf", jobs],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(tmp_path), "TF_USE_LEGACY_KERAS": "1"},
        check=True,
        timeout=600,
    )
    trained = json.loads((tmp_path / "trained.json").read_text())["net"]
    assert trained["finite"]
    assert all(trained["changed"].values())

"""Holds a converted folder to the first steps that old Ray recorded: FOLDER PROJECT EXPECTED"""

import sys

import numpy as np
import torch
from ray.rllib.core.rl_module import RLModule

sys.path[:0] = sys.argv[1:3]
expected = np.load(sys.argv[3])
module = RLModule.from_checkpoint(f"{sys.argv[1]}/default_policy")
steps = expected["seq_lens"][0]
batch = {
    "obs": torch.tensor(expected["obs"][None, :steps]),
    "state_in": {key: torch.tensor(expected[f"state_in_{key}"][:1]) for key in "01"},
}
logits = module.forward_inference(batch)["action_dist_inputs"]
np.testing.assert_allclose(logits[0], expected["logits"][:steps], atol=1e-5)
values = module.compute_values(batch).detach()
np.testing.assert_allclose(values[0], expected["values"][:steps], atol=1e-5)

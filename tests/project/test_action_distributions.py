"""A migrated action distribution, in today's real policy."""

import sys

import pytest

from tests.project.helpers import migrate_project
from tests.tool.support import run

DISTRIBUTION = """
import tensorflow as tf
from ray.rllib.models.action_dist import ActionDistribution


class Noisy(ActionDistribution):
    @staticmethod
    def required_model_output_shape(action_space, model_config):
        return 1

    def sample(self):
        action = self.inputs + tf.random.normal(tf.shape(self.inputs))
        self._last_logp = self.logp(action)
        return action

    def sampled_action_logp(self):
        return self._last_logp

    def logp(self, action):
        return -tf.reduce_sum((action - self.inputs) ** 2, axis=1)

    def entropy(self):
        return tf.reduce_sum(self.inputs, axis=1)

    def kl(self, other):
        return self.entropy()
"""
ACTING = """
import os, sys
os.environ["TF_USE_LEGACY_KERAS"] = "1"
import numpy as np
from gymnasium.spaces import Box
from ray.rllib.algorithms.ppo import PPOConfig, PPOTF1Policy, PPOTF2Policy
from ray.rllib.models import ModelCatalog
from ray.rllib.utils import try_import_tf

framework = sys.argv[1]
if framework == "tf2":
    try_import_tf()[0].enable_eager_execution()
from noisy import Noisy

ModelCatalog.register_custom_action_dist("noisy", Noisy)
config = PPOConfig().api_stack(False, False).framework(framework, eager_tracing=False)
config.model["custom_action_dist"] = "noisy"
space = Box(-9, 9, (1,))
policy = (PPOTF1Policy if framework == "tf" else PPOTF2Policy)(space, space, config.to_dict())
actions, _, extra = policy.compute_actions(np.ones((20, 1), np.float32))
expected = -((actions - extra["action_dist_inputs"]) ** 2).sum(1)
np.testing.assert_allclose(extra["action_logp"], expected, atol=1e-5)
"""


@pytest.mark.parametrize("framework", ["tf", pytest.param("tf2", marks=pytest.mark.slow)])
def test_the_log_probability_is_that_of_the_action_that_was_taken(tmp_path, framework):
    assert (
        "deterministic_sample"
        in migrate_project(tmp_path, {"noisy.py": DISTRIBUTION}).files["noisy.py"]
    )
    run(sys.executable, "-c", ACTING, framework, cwd=tmp_path / "new")

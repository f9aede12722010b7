"""What a model is given on the old stack, and its RLModule on the new: OLD_FOLDER NEW_FOLDER"""

import builtins
import runpy
import sys

import gymnasium as gym
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.rl_module import RLModuleSpec

from rnn_migrate.rules.project.emitted.rlmodule_helpers import JoinParts

sys.path.append(sys.argv[2])
from rlmodule_helpers import AddViews

SEEN = builtins.SEEN = []  # The model adds to it, even if it is pickled with its globals.


class Clock(gym.Env):
    """Its episodes are longer than a batch, so that each is cut."""

    observation_space = gym.spaces.Dict(half=gym.spaces.Discrete(2), hour=gym.spaces.Discrete(12))
    action_space = gym.spaces.Discrete(3)

    def __init__(self, config=None):
        self.time = 0

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return {"hour": 0, "half": 0}, {}

    def step(self, action):
        self.time += 1
        seen = {"hour": self.time, "half": self.time % 2}
        return seen, self.time / 16, self.time == 11, False, {}


def rows_seen(folder, configure):
    """The distinct rows of inputs, while acting and while learning."""
    model = runpy.run_path(f"{folder}/model.py")["Net"]
    config = PPOConfig().environment(Clock).env_runners(num_env_runners=0)
    config.training(train_batch_size=8, minibatch_size=8, num_epochs=1, lr=0.0)
    algorithm = configure(config, model).build_algo()
    SEEN.clear()
    for _ in range(4):
        algorithm.train()
    found = set(), set()
    for is_learning, rows in SEEN:
        found[is_learning].update(map(tuple, rows))
    # The new stack also looks at each episode's last observation, which is hour 11.
    return [{row for row in rows if not row[13]} for rows in found]


def old_stack(config, model):
    config.api_stack(enable_rl_module_and_learner=False, enable_env_runner_and_connector_v2=False)
    return config.training(model={"custom_model": model})


def new_stack(config, model):
    config.env_runners(env_to_module_connector=lambda *_: [AddViews()], episode_lookback_horizon=9)
    config.learners(learner_connector=lambda *_: [AddViews(for_learner=True), JoinParts()])
    return config.rl_module(rl_module_spec=RLModuleSpec(model))


old, new = rows_seen(sys.argv[1], old_stack), rows_seen(sys.argv[2], new_stack)
assert len(old[1]) == 11
# While acting, today's old stack gives actions and rewards a step late, so learning is the measure.
assert new[0] == new[1] == old[1]

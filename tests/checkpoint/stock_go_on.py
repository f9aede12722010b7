"""Acts and trains with converted trials of RLlib's own networks, and writes what happened.

on_local_cluster.py stock_go_on.py TRIAL ...
"""

import json
import sys
from pathlib import Path

import gymnasium
import numpy as np
import tensorflow  # noqa: F401  (before RLlib, which would otherwise switch eager mode off)
from ray.rllib.algorithms.dqn import DQNConfig
from ray.rllib.algorithms.ppo import PPOConfig

from rnn_migrate import Converted
from tests.checkpoint.go_on import RecallEnv, play_module, play_policy, weights_of

ITERATIONS = 3


class Noise(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-1, 1, (4,))
    action_space = gymnasium.spaces.Discrete(3)

    def __init__(self, config=None):
        self.observation_space.seed(0)

    def reset(self, *, seed=None, options=None):
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.reset()[0], 1.0, self.np_random.random() < 0.1, False, {}


def go_on_remembering(converted):
    config = PPOConfig().environment(RecallEnv).env_runners(num_env_runners=0).debugging(seed=0)
    algorithm = converted.build(config)
    play = play_module if converted.target == "rlmodule" else play_policy
    actions, mean_return = play(algorithm, 1000)
    sampled = [algorithm.train()["env_runners"]["episode_return_mean"] for _ in range(ITERATIONS)]
    found = {"actions": actions, "mean_return": mean_return, "sampled": list(map(float, sampled))}
    return algorithm, {**found, "return_afterwards": play(algorithm, 400)[1]}


def go_on_with_dqn(converted, expected):
    config = DQNConfig().environment(Noise).env_runners(num_env_runners=0)
    config.training(num_steps_sampled_before_learning_starts=32)
    config.reporting(min_sample_timesteps_per_iteration=64, min_time_s_per_iteration=0)
    algorithm, observations = converted.build(config), expected["obs"][:, 0]
    if converted.target == "rlmodule":
        import torch

        outputs = algorithm.get_module().forward_inference({"obs": torch.tensor(observations)})
        actions, q_values = outputs["actions"], outputs["action_dist_inputs"].detach()
    else:
        actions, _, extra = algorithm.get_policy().compute_actions(observations, explore=False)
        q_values = extra["q_values"]
    before = {key: np.array(x) for key, x in weights_of(algorithm, converted.target).items()}
    algorithm.train()
    after = weights_of(algorithm, converted.target)
    moved = [float(abs(after[key] - before[key]).max()) for key in before]
    found = {"actions": np.asarray(actions).tolist(), "q_values": np.asarray(q_values).tolist()}
    return algorithm, {**found, "moved": moved}


def main(*trials):
    for trial in map(Path, trials):
        converted = Converted(trial / "out")
        sys.modules.pop(converted.settings["model_class"].partition(":")[0], None)
        if converted.settings["algorithm"] == "DQN":
            algorithm, found = go_on_with_dqn(converted, np.load(trial / "expected.npz"))
        else:
            algorithm, found = go_on_remembering(converted)
        (trial / "found.json").write_text(json.dumps(found))
        algorithm.stop()


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Goes on training the converted policy. Guessing earns 0.5, and remembering the sign earns 1."""

import os
import sys

os.environ.setdefault("TF_USE_LEGACY_KERAS", "1")

from maze import Maze
from ray.rllib.algorithms.ppo import PPOConfig

from rnn_migrate import Converted

if __name__ == "__main__":
    config = PPOConfig().environment(Maze).env_runners(num_env_runners=0)
    algorithm = Converted(sys.argv[1]).build(config)
    for _ in range(3):
        print(f"return {algorithm.train()['env_runners']['episode_return_mean']:.2f}")
    algorithm.stop()

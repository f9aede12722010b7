"""Trains the policy. Guessing earns 0.5, and remembering the sign earns 1."""
import ray
from ray.rllib.agents.ppo import PPOTrainer

import model  # registers "maze_policy"
from maze import Maze

config = {
    "num_workers": 0,
    "lr": 0.003,
    "train_batch_size": 400,
    "num_sgd_iter": 5,
    "vf_share_layers": True,
    "model": {
        "custom_model": "maze_policy",
        "custom_options": {"memory": 16},
        "state_shape": [16, 16],
    },
}

if __name__ == "__main__":
    ray.init()
    trainer = PPOTrainer(config, env=Maze)
    for _ in range(25):
        print(trainer.train()["episode_reward_mean"])
    print(trainer.save())

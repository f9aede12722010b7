import glob
import os
import sys

import pandas as pd
import ray
import yaml
from ray import tune
from ray.rllib.agents import ppo

from rooms import Rooms

tune.register_env("rooms", lambda cfg: Rooms())


def load(name):
    with open("conf/rooms.yml") as stream:
        return yaml.safe_load(stream)[name]


config = load(sys.argv[1] if len(sys.argv) > 1 else "small")
ray.init()
tune.run_experiments({
    "rooms": {
        "run": "PPO",
        "config": config,
        "stop": {"episode_len_mean": 5, "training_iteration": 3},
        "local_dir": os.path.abspath("logs"),
        "checkpoint_freq": 1,
        "max_failures": 0,
    }
}, verbose=0)
frame = pd.read_csv(glob.glob("logs/rooms/*/progress.csv")[0])
print("CHECK", len(frame), frame["episode_reward_mean"].tolist(), frame.timesteps_total.tolist())
agent = ppo.PPOTrainer(config=config)
print("CHECK", sum(w.size for k, w in agent.get_weights()["default_policy"].items() if "fc_out" not in k))

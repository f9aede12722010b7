"""Makes 0.7.7-salary on real Ray 0.7.7, with no cluster: `<old python> make.py`.

It saves a checkpoint after one iteration, then trains on and records each iteration's value loss.
"""

import json
import os
import runpy
import shutil
import tempfile

import gym
import ray
from ray.rllib.agents.ppo import PPOTrainer
from ray.rllib.models import ModelCatalog
from ray.tune.logger import NoopLogger
from salary_task import Salary

HERE = os.path.dirname(os.path.abspath(__file__))
MODEL = os.path.join(HERE, "..", "..", "..", "golden", "separate_value", "before", "model.py")
ITERATIONS = 8
CONFIG = {
    "model": {"custom_model": "Trunk", "fcnet_hiddens": [32], "fcnet_activation": "relu"},
    "num_workers": 0,
    "sample_batch_size": 10,
    "train_batch_size": 100,
    "sgd_minibatch_size": 50,
    "num_sgd_iter": 10,
    "lr": 0.01,
    "seed": 0,
}


class SalaryEnv(Salary, gym.Env):
    observation_space, action_space = gym.spaces.Box(-1, 1, (6,)), gym.spaces.Discrete(3)

    def __init__(self, config):
        pass

    def step(self, action):
        return (*super().step(action), {})


def main():
    ray.services.get_node_ip_address = lambda *args: "127.0.0.1"
    ray.init(local_mode=True)
    ModelCatalog.register_custom_model("Trunk", runpy.run_path(MODEL)["Trunk"])
    folder = os.path.join(HERE, "0.7.7-salary")
    os.makedirs(folder, exist_ok=True)
    with tempfile.TemporaryDirectory() as logs:
        trainer = PPOTrainer(dict(CONFIG), SalaryEnv, lambda config: NoopLogger(config, logs))
        trainer.train()
        shutil.copy(trainer.save(), os.path.join(folder, "checkpoint-1"))
        stats = [trainer.train()["info"]["learner"]["default_policy"] for _ in range(ITERATIONS)]
    losses = [round(float(one["vf_loss"])) for one in stats]
    for name, content in (("params.json", CONFIG), ("value_losses.json", losses)):
        with open(os.path.join(folder, name), "w") as file:
            file.write(json.dumps(content, sort_keys=True) + "\n")


if __name__ == "__main__":
    main()

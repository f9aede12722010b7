import os

import numpy as np
import ray
from ray.rllib.agents import ppo

from pair import DOES, SEES, Pair


def make(learner, **extra):
    config = {
        "num_workers": 0, "rollout_fragment_length": 8, "train_batch_size": 8, "sgd_minibatch_size": 8,
        "num_sgd_iter": 1, "observation_filter": "MeanStdFilter", "model": {"fcnet_hiddens": [4]},
        "multiagent": {
            "policies": {name: (None, SEES, DOES, {}) for name in "ab"},
            "policy_mapping_fn": lambda name: name,
            "policies_to_train": [learner],
        },
    }
    config.update(extra)
    return ppo.PPOTrainer(config, Pair)


def seen(trainer):
    stats = trainer.workers.local_worker().filters["a"]
    return (stats.rs if hasattr(stats, "rs") else stats.running_stats).n


ray.init()
first = make("a")
first.train()
obs = Pair({}).reset()["a"]
before = seen(first)
first.compute_action(obs, policy_id="a")
print("CHECK acting leaves the filter", seen(first) == before)
first.train()
print("CHECK the filter goes on", seen(first) - before)
print("CHECK whole actions", first.workers.local_worker().env.is_whole)
print("CHECK logs", [name in os.listdir(first.logdir) for name in ("params.json", "progress.csv", "result.json")])
path = first.save("saved")
print("CHECK", os.path.relpath(path))

second = make("b", explore=False, gamma=0.5)
second.restore(os.path.relpath(path))
print("CHECK greedy", len({float(second.compute_action(obs, policy_id="a")[0]) for _ in range(20)}))
print("CHECK gamma", second.get_policy("b").config["gamma"], seen(second) == seen(first))
print("CHECK learns", list(second.train()["info"]["learner"]), seen(second) > seen(first))
print("CHECK batch", sorted(second.compute_actions({"x": obs, "y": obs}, policy_id="a")))

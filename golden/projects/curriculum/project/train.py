import json
import os

import ray
from ray import tune
from ray.rllib.agents.registry import get_agent_class
from ray.tune.registry import register_env

from lab import hooks, ladder


class Runner(object):
    def __init__(self, path):
        with open(path) as f:
            self.settings = json.load(f)
        self.agent = None

    def make_config(self):
        cls = get_agent_class(self.settings["algorithm"])
        config = cls._default_config.copy()
        config.update(self.settings["rllib"])
        config["callbacks"] = {
            "on_episode_end": tune.function(hooks.on_episode_end),
            "on_train_result": tune.function(hooks.on_train_result),
        }
        return cls, config

    def fit(self):
        cls, config = self.make_config()
        self.agent = cls(env="ladder", config=config)
        history = [self.agent.train() for _ in range(self.settings["iterations"])]
        for r in history:
            print("CHECK", float(r["episode_reward_max"]), r["next_level"], r["episodes_total"],
                  float(r["custom_metrics"]["level_mean"]), float(r["custom_metrics"]["rungs_max"]))
        print("CHECK stats", "policy_loss" in history[-1]["info"]["learner"]["default_policy"])

    def play(self):
        env = ladder.build(self.agent.config["env_config"])
        env.seed(5)
        state, done, total = env.reset(), False, 0
        while not done:
            state, reward, done, info = env.step(self.agent.compute_action(state))
            total += reward
        print("CHECK play", total, state.tolist(), env.render(mode="ansi"))


if __name__ == "__main__":
    ray.init(num_cpus=2, object_store_memory=10**8, redis_max_memory=10**8)
    register_env("ladder", ladder.build)
    runner = Runner(os.path.join(os.path.dirname(os.path.abspath(__file__)), "settings.json"))
    runner.fit()
    runner.play()

import json
from pathlib import Path
from typing import Dict

import numpy as np
import ray
from ray import tune
from ray.rllib.agents.callbacks import DefaultCallbacks
from ray.rllib.agents.ppo import DEFAULT_CONFIG, PPOTrainer
from ray.rllib.env import BaseEnv
from ray.rllib.evaluation import MultiAgentEpisode, RolloutWorker
from ray.rllib.policy import Policy
from ray.rllib.utils import merge_dicts

from wrappers import make_env


class Metrics(DefaultCallbacks):
    def on_episode_start(self, worker: RolloutWorker, base_env: BaseEnv, policies: Dict[str, Policy],
                         episode: MultiAgentEpisode, **kwargs):
        episode.user_data["seen"] = 0
        episode.hist_data["sizes"] = []

    def on_episode_step(self, worker, base_env, episode, **kwargs):
        if episode.last_info_for():
            episode.user_data["seen"] += 1

    def on_episode_end(self, worker, base_env, policies, episode, **kwargs):
        episode.custom_metrics["seen"] = episode.user_data["seen"]
        episode.hist_data["sizes"].append(base_env.get_unwrapped()[0].size)


def main():
    ray.init(local_mode=True)
    tune.register_env("maze", make_env)
    params = json.loads((Path(__file__).parent / "params.json").read_text())
    config = merge_dicts(DEFAULT_CONFIG, params)
    config["callbacks"] = Metrics
    trainer = PPOTrainer(env="maze", config=config)
    results = [trainer.train() for _ in range(2)]
    print("CHECK", [float(r["episode_reward_mean"]) for r in results], results[-1]["episodes_total"])
    last = results[-1]
    print("CHECK", float(last["custom_metrics"]["seen_mean"]), set(last["hist_stats"]["sizes"]))
    print("CHECK eval", float(last["evaluation"]["episode_len_mean"]), last["evaluation"]["episodes_this_iter"])

    env = trainer.env_creator(config["env_config"])
    obs, done, total = env.reset(), False, 0
    while not done:
        obs, reward, done, info = env.step(trainer.compute_action(obs, explore=False))
        total += reward
    print("CHECK", total, info["TimeLimit.truncated"], env.spec.id, env.unwrapped.size, np.shape(obs))


if __name__ == "__main__":
    main()

import collections
import json
import os

import gym
import numpy as np
import ray
from ray.rllib.agents import ppo
from ray.tune.logger import pretty_print

SEEN = collections.Counter()


class Bandit(gym.Env):
    def __init__(self, config):
        self.action_space = gym.spaces.Discrete(3)
        self.observation_space = gym.spaces.Tuple((gym.spaces.Discrete(4), gym.spaces.Box(0, 1, (1,))))
        self.bonus = config.get("bonus", 0)

    def reset(self):
        self.t = 0
        return 0, [0.5]

    def step(self, action):
        self.t += 1
        return (self.t, [0.5]), 1 + self.bonus, self.t == 3, {"t": self.t}


def start(info):
    info["episode"].user_data["ts"] = []
    SEEN["policies"] = len(info["policy"])


def step(info):
    last = info["episode"].last_info_for()
    if last:
        info["episode"].user_data["ts"].append(last["t"])


def end(info):
    episode = info["episode"]
    episode.custom_metrics["sum_t"] = sum(episode.user_data["ts"])
    episode.custom_metrics["final"] = episode._agent_to_last_info["agent0"]["t"]
    episode.hist_data["total"] = [episode.total_reward]


def sampled(info):
    SEEN["dones"] = int(info["samples"]["dones"].sum())


config = ppo.DEFAULT_CONFIG.copy()
config["callbacks"] = dict(on_episode_start=start, on_episode_step=step, on_episode_end=end, on_sample_end=sampled)
config["num_workers"] = 0
config["model"]["fcnet_hiddens"] = [4]
config["rollout_fragment_length"] = config["train_batch_size"] = 30
config["sgd_minibatch_size"] = 15
config["num_sgd_iter"] = 1
config["seed"] = 1
config["evaluation_interval"] = 1
config["evaluation_num_episodes"] = 2
config["evaluation_config"] = {"explore": False, "env_config": {"bonus": 1}}
print(config["gamma"], config["model"]["fcnet_activation"])

ray.init(ignore_reinit_error=True, log_to_driver=False)
agent = ppo.PPOTrainer(config, env=Bandit)
rows = []
for n in range(2):
    result = agent.train()
    row = {key: result[key] for key in ("episode_reward_min", "episode_reward_max", "episodes_this_iter")}
    rows.append(json.dumps(row))
    file_name = agent.save("checkpoints")
print("CHECK", rows, os.path.basename(os.path.dirname(file_name)) if os.path.isfile(file_name) else os.path.basename(file_name))
print("CHECK", {k: float(v) for k, v in sorted(result["custom_metrics"].items()) if k.endswith("mean")}, set(result["hist_stats"]["total"]))
print("CHECK", float(result["evaluation"]["episode_reward_mean"]), result["evaluation"]["episodes_this_iter"], SEEN["policies"])
print("CHECK", float(agent._evaluate()["evaluation"]["episode_len_mean"]))
print("CHECK", round(float(result["info"]["learner"]["default_policy"]["cur_kl_coeff"]), 2) > 0, "sample_time_ms" in result["timers"])
policy = agent.get_policy()
policy.model.base_model.summary()
prep = agent.workers.local_worker().preprocessors["default_policy"]
print("CHECK", prep.transform((1, np.array([0.5]))).tolist())

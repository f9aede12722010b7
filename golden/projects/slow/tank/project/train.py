import csv
import os

import ray
from gym.wrappers.time_limit import TimeLimit
from ray.rllib.agents import ppo
from ray.tune.registry import register_env

from tank import Noisy, Tank


def env_creator(env_config):
    return TimeLimit(Noisy(Tank(env_config)), max_episode_steps=5)


def get_config():
    config = ppo.DEFAULT_CONFIG.copy()
    config.update(num_workers=0, num_envs_per_worker=2, sample_batch_size=10, train_batch_size=40,
                  sgd_minibatch_size=10, num_sgd_iter=2, clip_rewards=True, observation_filter="MeanStdFilter")
    config["lambda"] = 0.95
    config["model"] = dict(config["model"], fcnet_hiddens=[6], free_log_std=True)
    config["env_config"] = {"seed": 7}
    return config


ray.init(num_cpus=1, include_webui=False)
register_env("tank", env_creator)
agent = ppo.PPOTrainer(get_config(), "tank")
best = None
for i in range(2):
    result = agent.train()
    if best is None or result["episode_reward_mean"] >= best[0]:
        best = (result["episode_reward_mean"], agent.save("checkpoints"))
print("CHECK", float(best[0]), os.path.basename(best[1]), result["episodes_total"])
with open(os.path.join(agent.logdir, "progress.csv")) as f:
    print("CHECK", [float(row["episode_len_mean"]) for row in csv.DictReader(f)])
agent.restore(best[1])
env = env_creator({"seed": 1})
observation, done, n = env.reset(), False, 0
print("CHECK", [round(float(x), 5) for x in observation])
while not done:
    observation, _, done, info = env.step(agent.compute_action(observation))
    n += 1
print("CHECK", n, sorted(info))

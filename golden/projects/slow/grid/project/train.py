import gym
import numpy as np
import ray
from ray.rllib.agents.dqn import DEFAULT_CONFIG, DQNTrainer
from ray.rllib.agents.callbacks import DefaultCallbacks
from ray.rllib.models import ModelCatalog
from ray.tune.logger import UnifiedLogger


class Grid(gym.Env):
    def __init__(self, config):
        self.observation_space = gym.spaces.Box(0, 1, (3, 3))
        self.action_space = gym.spaces.Discrete(4)

    def reset(self):
        self.n = 0
        return np.eye(3)

    def step(self, action):
        self.n += 1
        return np.eye(3), -3.0, self.n >= 5, {"n": self.n}


class Log(DefaultCallbacks):
    def on_episode_step(self, worker, base_env, episode, **kwargs):
        episode.user_data["action"] = episode.last_action_for()
        episode.user_data["reward"] = episode.prev_reward_for()

    def on_episode_end(self, worker, base_env, policies, episode, **kwargs):
        episode.custom_metrics["reward"] = episode.user_data["reward"]
        episode.custom_metrics["corner"] = episode.last_observation_for()[0][0]


def logger(config):
    return UnifiedLogger(config, ".", loggers=[])


ray.init()
config = DEFAULT_CONFIG.copy()
config.update(callbacks=Log, learning_starts=10, timesteps_per_iteration=20, min_iter_time_s=0, buffer_size=100,
              hiddens=[4], n_step=2, train_batch_size=4, target_network_update_freq=8, prioritized_replay_alpha=0.5)
config["exploration_config"] = {"epsilon_timesteps": 40, "final_epsilon": 0.5}
config["model"] = {"fcnet_hiddens": [6]}
trainer = DQNTrainer(config=config, env=Grid, logger_creator=logger)
result = trainer.train()
print("CHECK", float(result["episode_reward_mean"]), result["timesteps_total"])
print("CHECK", float(result["custom_metrics"]["reward_mean"]), float(result["custom_metrics"]["corner_mean"]))
print("CHECK", trainer.compute_action(np.eye(3), full_fetch=True)[2]["q_values"].shape)
print("CHECK", (9, 6) in [w.shape for w in trainer.get_policy().get_weights().values()])

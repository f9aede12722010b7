import copy
import tempfile

import gym
import ray
from ray.rllib.agents import dqn, pg, ppo
from ray.tune.logger import UnifiedLogger


class Runner:
    ALGOS = {"ppo": (ppo.PPOTrainer, ppo.DEFAULT_CONFIG), "pg": (pg.PGTrainer, pg.DEFAULT_CONFIG)}

    def __init__(self, algo, env_class, env_config, **overrides):
        self.trainer_cls, defaults = self.ALGOS[algo]
        self.env_class, self.env_config = env_class, env_config
        self.config = copy.deepcopy(defaults)
        self.config["num_workers"] = 0
        self.config["env_config"] = env_config
        self.config["model"]["fcnet_hiddens"] = [8]
        for key, value in overrides.items():
            self.config[key] = value
        self.agent = None

    def _logger(self, config):
        return UnifiedLogger(config, tempfile.mkdtemp(), loggers=None)

    def build(self):
        self.agent = self.trainer_cls(config=self.config, env=self.env_class, logger_creator=self._logger)

    def train(self, n):
        history = [self.agent.train() for _ in range(n)]
        return [(h["timesteps_total"], float(h["episode_len_mean"])) for h in history]

    def test(self):
        env = self.env_class(self.env_config)
        episode_reward, done, obs = 0, False, env.reset()
        while not done:
            action, _, info = self.agent.compute_action(obs, full_fetch=True)
            obs, reward, done, _ = env.step(action)
            episode_reward += reward
        return episode_reward, "action_prob" in info, "action_dist_inputs" in info

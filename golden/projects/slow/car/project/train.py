import gym
import numpy as np
import ray
from gym.wrappers import TimeLimit
from ray import tune
from ray.rllib.agents.ppo import DEFAULT_CONFIG as PPO_DEFAULTS, PPOTrainer
from ray.tune.registry import register_env


class Shaped(gym.Wrapper):
    def __init__(self, env, bonus):
        super(Shaped, self).__init__(env)
        self.bonus = bonus

    def step(self, action):
        observation, reward, done, info = self.env.step(action)
        return observation, reward + self.bonus, done, info


def creator(env_config):
    return Shaped(TimeLimit(gym.make("MountainCar-v0").env, max_episode_steps=env_config["limit"]), 3)


def experiment(config, reporter):
    trainer = PPOTrainer(config=config, env="car")
    for phase in range(2):
        result = trainer.train()
        reporter(score=result["episode_reward_mean"], phase=phase, timesteps_total=result["timesteps_total"])
    trainer.stop()


if __name__ == "__main__":
    ray.init()
    register_env("car", creator)
    config = PPO_DEFAULTS.copy()
    config.update({"num_workers": 0, "sample_batch_size": 20, "train_batch_size": 40, "sgd_minibatch_size": 20,
                   "num_sgd_iter": 1, "env_config": {"limit": 5}})
    experiment(config, lambda **scores: print("CHECK", sorted((k, float(v)) for k, v in scores.items())))
    env = creator({"limit": 3})
    env.seed(1)
    print("CHECK", round(float(env.reset()[0]), 4), [env.step(0)[2] for _ in range(3)])
    print("CHECK", round(float(env.state[0]), 4))

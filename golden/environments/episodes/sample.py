"""Prints where RLlib ends episodes and bootstraps. The migrated script must print the same."""
import gym
import numpy as np
from ray.rllib.agents.ppo import PPOTrainer
from ray.rllib.env import MultiAgentEnv
from ray.rllib.models import ModelCatalog
from ray.rllib.models.preprocessors import Preprocessor
from ray.tune import register_env


class Count(gym.Env):
    observation_space = gym.spaces.Box(0, 99, (1,))
    action_space = gym.spaces.Discrete(2)

    def __init__(self, config=None):
        self.time = 0

    def reset(self):
        self.time = 0
        return [1.0]

    def step(self, action):
        self.time += 1
        return [self.time + 1.0], 1.0, self.time == 5, {}


class Both(MultiAgentEnv):
    def __init__(self):
        self.agents = [Count(), Count()]

    def reset(self):
        return {i: agent.reset() for i, agent in enumerate(self.agents)}

    def step(self, actions):
        obs, rewards, dones, infos = {}, {}, {}, {}
        for i in actions:
            obs[i], rewards[i], dones[i], infos[i] = self.agents[i].step(actions[i])
        dones["__all__"] = all(dones.values())
        return obs, rewards, dones, infos


class Squares(Preprocessor):
    def _init_shape(self, obs_space, options):
        return (2,)

    def transform(self, observation):
        return np.array([observation[0] ** 2, 1.0])


def show(trainer, by_observation=True):
    batch = trainer.workers.local_worker().sample()
    batch = getattr(batch, "policy_batches", None) or {"": batch}
    batch = list(batch.values())[0]
    ends = [int(i) for i in np.flatnonzero(np.diff(batch["t"]) <= 0)]
    bootstraps = [bool(abs(batch["value_targets"][i] - batch["rewards"][i]) > 1e-5) for i in ends]
    print("CHECK", ends, bootstraps, [int(obs[0]) for obs in batch["obs"] if by_observation])


ModelCatalog.register_custom_preprocessor("squares", Squares)
register_env("both", lambda _: Both())
SMALL = dict(num_workers=0, sample_batch_size=12, train_batch_size=12, sgd_minibatch_size=12)
team = {
    "policies": {"team": (None, Count.observation_space, Count.action_space, {})},
    "policy_mapping_fn": lambda agent: "team",
}

show(PPOTrainer(config=dict(SMALL, horizon=3), env=Count))
show(PPOTrainer(config=dict(SMALL, horizon=3, soft_horizon=True), env=Count))
show(PPOTrainer(env=Count, config=dict(SMALL, no_done_at_end=True, model={"custom_preprocessor": "squares"})))
show(PPOTrainer(config=dict(SMALL, horizon=3, multiagent=team), env="both"))
long = {"env": "MountainCar-v0", "num_workers": 0, "sample_batch_size": 210, "train_batch_size": 210}
show(PPOTrainer(long), by_observation=False)

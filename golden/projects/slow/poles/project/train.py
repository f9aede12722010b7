import functools

import gym
import numpy as np
import ray
from ray import tune
from ray.rllib.agents.ppo import PPOTrainer
from ray.rllib.agents.ppo.ppo_policy import PPOTFPolicy
from ray.rllib.env.multi_agent_env import MultiAgentEnv


class Poles(MultiAgentEnv):
    """Several gym environments side by side."""

    def __init__(self, num):
        self.agents = [gym.make("MountainCar-v0") for _ in range(num)]
        for i, env in enumerate(self.agents):
            env._max_episode_steps = 3 + i
        self.dones = set()
        self.observation_space = self.agents[0].observation_space
        self.action_space = self.agents[0].action_space

    def reset(self):
        self.dones = set()
        return {i: a.reset() for i, a in enumerate(self.agents)}

    def step(self, action_dict):
        obs, rew, done, info = {}, {}, {}, {}
        for i, action in action_dict.items():
            obs[i], rew[i], done[i], info[i] = self.agents[i].step(action)
            if done[i]:
                self.dones.add(i)
        done["__all__"] = len(self.dones) == len(self.agents)
        return obs, rew, done, info


class Doubled(Poles):
    def step(self, action_dict):
        obs, rew, done, info = super(Doubled, self).step(action_dict)
        return obs, {k: 2 * v for k, v in rew.items()}, done, info


def select(names, agent_id):
    return names[agent_id % len(names)]


def train(config, reporter):
    trainer = PPOTrainer(config=config, env="poles")
    for _ in range(2):
        result = trainer.train()
        result["phase"] = 1
        reporter(**result)
    trainer.stop()


if __name__ == "__main__":
    ray.init()
    tune.register_env("poles", lambda c: Doubled(**c))
    probe = Doubled(1)
    policies = dict(
        red=(PPOTFPolicy, probe.observation_space, probe.action_space, {"gamma": 0.5, "model": {"fcnet_hiddens": [3]}}),
        blue=(None, probe.observation_space, probe.action_space, {"vf_share_layers": True}))
    config = {
        "num_workers": 0, "env_config": {"num": 2}, "batch_mode": "complete_episodes", "num_sgd_iter": 1,
        "sample_batch_size": 16, "train_batch_size": 16, "sgd_minibatch_size": 4, "model": {"fcnet_hiddens": [2]},
        "multiagent": {"policies": policies, "policy_mapping_fn": functools.partial(select, list(policies))},
    }
    trainer = PPOTrainer(config=config, env="poles")
    result = trainer.train()
    print("CHECK", {k: float(v) for k, v in sorted(result["policy_reward_mean"].items())}, result["timesteps_total"])
    print("CHECK", [sum(w.size for w in trainer.get_policy(p).get_weights().values()) for p in policies])
    print("CHECK", trainer.workers.local_worker().for_policy(lambda p: p.config["gamma"], "red"))
    action, _, info = trainer.get_policy("red").compute_single_action(probe.reset()[0], [])
    print("CHECK", len(info["behaviour_logits"]), 0 < float(info["action_prob"]) < 1)
    train(config, lambda **r: print("CHECK", r["phase"], float(r["episode_reward_mean"])))

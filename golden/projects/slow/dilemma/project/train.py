import random

import numpy as np
import ray
from gym.spaces import Discrete, MultiDiscrete
from ray.rllib.agents.ppo.ppo import PPOTrainer
from ray.rllib.agents.ppo.ppo_policy_graph import PPOPolicyGraph
from ray.rllib.env.multi_agent_env import MultiAgentEnv
from ray.tune.registry import register_env


class Dilemma(MultiAgentEnv):
    def __init__(self, num_agents, rounds):
        self.num_agents, self.rounds = num_agents, rounds
        self.observation_space = MultiDiscrete([2] * num_agents)
        self.action_space = Discrete(2)

    def reset(self):
        self.round = 0
        return {i: [0] * self.num_agents for i in range(self.num_agents)}

    def step(self, action_dict):
        self.round += 1
        moves = [action_dict[i] for i in sorted(action_dict)]
        done = self.round >= self.rounds
        dones = {i: done for i in action_dict}
        dones["__all__"] = done
        return {i: moves for i in action_dict}, {i: i + 1 for i in action_dict}, dones, {}


def on_train_result(info):
    info["agent" if "agent" in info else "trainer"].optimizer.foreach_evaluator(lambda ev: setattr(ev.env, "rounds", 2))


if __name__ == "__main__":
    ray.init()
    register_env("dilemma", lambda c: Dilemma(**c))
    single = Dilemma(2, 1)
    policy_graphs = {"p{}".format(i): (PPOPolicyGraph, single.observation_space, single.action_space, {}) for i in range(2)}
    policy_ids = list(policy_graphs.keys())
    agent = PPOTrainer(env="dilemma", config={
        "env_config": {"num_agents": 2, "rounds": 4},
        "num_workers": 0, "sample_batch_size": 8, "train_batch_size": 16, "sgd_minibatch_size": 8, "num_sgd_iter": 1,
        "batch_mode": "complete_episodes",
        "model": {"fcnet_hiddens": [3]},
        "callbacks": {"on_train_result": on_train_result},
        "multiagent": {"policy_graphs": policy_graphs, "policy_mapping_fn": lambda i: policy_ids[i]},
    })
    result = agent.train()
    print("CHECK", float(result["episode_reward_mean"]), float(result["policy_reward_mean"]["p1"]), agent.local_evaluator.env.rounds)
    weights = agent.get_weights(["p0"])
    agent.set_weights(weights)
    print("CHECK", agent.compute_action([0, 1], policy_id="p1") in (0, 1))

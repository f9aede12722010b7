import argparse

import gym
import numpy as np
import ray
import ray.rllib.agents.dqn as dqn
from gym import spaces


class Dials(gym.Env):
    def __init__(self, env_config):
        self.action_space = spaces.Discrete(2)
        self.observation_space = spaces.MultiDiscrete([3, 4])
        self.limit = env_config["limit"] + env_config.worker_index

    def reset(self):
        self.t = 0
        return [0, 0]

    def step(self, action):
        self.t += 1
        return [self.t % 3, self.t % 4], 1, self.t == self.limit, {}


def get_config(args):
    return dict(
        num_workers=0, lr=args.lr, learning_starts=20, buffer_size=args.buffer, hiddens=[],
        dueling=False, timesteps_per_iteration=40, min_iter_time_s=0, train_batch_size=8,
        schedule_max_timesteps=args.steps, exploration_fraction=0.5, exploration_final_eps=0.1,
        prioritized_replay=False, model=dict(fcnet_hiddens=[5]), env_config=dict(limit=5))


def main():
    p = argparse.ArgumentParser()
    p.add_argument("--lr", type=float, default=1e-3)
    p.add_argument("--buffer", type=int, default=500)
    p.add_argument("--steps", type=int, default=80)
    args = p.parse_args()
    ray.init(ignore_reinit_error=True)
    agent = dqn.DQNTrainer(get_config(args), Dials)
    while True:
        res = agent.train()
        print("{training_iteration}: {episode_reward_mean:.1f}".format(**res))
        if res["timesteps_total"] >= args.steps:
            break
    print("CHECK", res["training_iteration"], float(res["episode_len_mean"]))
    first = next(iter(agent.get_policy().get_weights().values()))
    print("CHECK first layer", first.shape)
    ckpt = agent.save("out")
    agent.stop()
    agent = dqn.DQNTrainer(get_config(args), Dials)
    agent.restore(ckpt)
    print("CHECK", agent.compute_action(np.array([1, 2])) in (0, 1), agent._iteration)


main()

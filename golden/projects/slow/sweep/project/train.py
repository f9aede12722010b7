import os
import sys

sys.path.append(os.path.join(os.path.dirname(os.path.abspath(__file__)), "src"))

import ray
from ray.rllib.agents.ppo import PPOTrainer
from ray.rllib.utils import merge_dicts
from ray.tune.registry import register_env

import net
from world import make_env

COMMON = {"num_workers": 0, "num_sgd_iter": 1, "sgd_minibatch_size": 8, "env": "drift",
          "model": {"custom_model": "net", "custom_options": {"width": 3}}}


def recurrent(config, size):
    return merge_dicts(config, {"vf_share_layers": True, "model": {
        "use_lstm": True, "lstm_cell_size": size, "max_seq_len": 4, "lstm_use_prev_action_reward": True}})


def evaluate(trainer, env, episodes=2):
    returns = []
    for _ in range(episodes):
        obs, state, action, reward, score = env.reset(), trainer.get_policy().get_initial_state(), 0, 0.0, 0
        while True:
            action, state, _ = trainer.compute_action(obs, state, action, reward)
            step = env.step(action)
            obs, reward = step[:2]
            score += reward
            if step[2]:
                break
        returns.append((score, step[3]["pos"], step[3].get("TimeLimit.truncated")))
    return returns


net.register()
register_env("drift", make_env)
ray.init(num_cpus=2, temp_dir="/tmp/ray")
for length in (16, 8):
    config = recurrent(dict(COMMON, sample_batch_size=length, train_batch_size=2 * length), 5)
    trainer = PPOTrainer(config)
    result = trainer.train()
    print("CHECK", trainer.config["sample_batch_size"], result["timesteps_this_iter"], float(result["episode_len_mean"]))
print("CHECK", [len(s) for s in trainer.get_policy().get_initial_state()], evaluate(trainer, make_env()))

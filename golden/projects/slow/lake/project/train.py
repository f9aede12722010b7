import json
import shutil

import gym
import pandas as pd
import ray
import ray.rllib.agents.ppo as ppo

CHECKPOINT_ROOT = "tmp/ppo/lake"
shutil.rmtree(CHECKPOINT_ROOT, ignore_errors=True, onerror=None)
info = ray.init(ignore_reinit_error=True)

config = ppo.DEFAULT_CONFIG.copy()
config.update(json.load(open("params.json")))
config["log_level"] = "WARN"
agent = ppo.PPOTrainer(config, env=config["env"])

episode_data = []
for n in range(2):
    result = agent.train()
    episode_data.append({"n": n, "episode_reward_max": result["episode_reward_max"],
                         "episode_len_mean": result["episode_len_mean"]})
    file_name = agent.save(CHECKPOINT_ROOT)
    print(f'{n:3d}: {result["episode_reward_min"]:8.4f}/{result["episode_reward_mean"]:8.4f} {file_name}')
df = pd.DataFrame(data=episode_data)
print("CHECK", df["episode_len_mean"].tolist(), df.episode_reward_max.tolist())

policy = agent.get_policy()
print("CHECK", [tuple(v.shape.as_list()) for v in policy.model.variables()])
agent.restore(file_name)
env = gym.make("FrozenLake-v0", is_slippery=False)
state = env.reset()
for step in range(3):
    action = agent.compute_action(state)
    state, reward, done, info = env.step(2)
    if done == 1:
        state = env.reset()
print("CHECK", state, env.observation_space.n, env.spec.max_episode_steps)
ray.shutdown()

import numpy as np
import ray
from ray.rllib.agents.ppo import PPOAgent
from ray.rllib.models.catalog import ModelCatalog
from ray.tune import registry

import settings
import shop


def evaluate(agent, env, steps):
    state, action, reward = agent.get_policy().get_initial_state(), 0, 0.0
    obs = env.reset()
    for _ in range(steps):
        action, state, _ = agent.compute_action(obs, state, action, reward)
        obs, reward, _, info = env.step(action)
    return obs["day"], [len(s) for s in state], list(obs["price"])


ray.init()
registry.register_env("shop", lambda c: shop.Shop(c))
ModelCatalog.register_custom_model("memory", shop.Memory)
config = settings.ppo_config(48, num_sgd_iter=2, env_config={"items": 3}, clip_rewards=True)
agent = PPOAgent(env="shop", config=config)
history = []
while not history or history[-1]["timesteps_total"] < 96:
    history.append(agent.train())
print("CHECK", len(history), [float(h["episode_reward_mean"]) for h in history], float(history[0]["episode_len_mean"]))
blob = agent.save_to_object()
twin = PPOAgent(env="shop", config=config)
twin.restore_from_object(blob)
env = shop.Shop(config["env_config"])
env.seed(4)
print("CHECK", list(env.observation_space.spaces))
day, sizes, prices = evaluate(twin, env, 9)
print("CHECK", day, sizes, [int(p) for p in prices], twin.iteration if hasattr(twin, "iteration") else twin._iteration)

import ray
from ray.rllib.agents.ppo import PPOTrainer

from hrl.config import Config
from hrl.corridor import Layered

ray.init()
trainer = PPOTrainer(env=Layered, config=Config().to_dict())
result = trainer.train()
print("CHECK", float(result.get("episode_reward_mean")), float(result["episode_len_mean"]), result["timesteps_total"])
for name, reward in sorted(result["policy_reward_mean"].items()):
    print("CHECK", name, float(reward), len(trainer.get_policy(name).get_initial_state()), trainer.get_policy(name).config["gamma"])

import sys

import ray
import yaml
from ray import tune
from ray.rllib.agents.ppo import PPOTrainer

from herd import Herd


def species(agent_id):
    return agent_id.rstrip("0123456789")


def on_episode_end(info):
    env = info["env"].get_unwrapped()[0]
    info["episode"].custom_metrics["herd"] = env.num_agents


def on_train_result(info):
    print("CHECK callback", float(info["result"]["custom_metrics"]["herd_max"]))


name = sys.argv[1] if len(sys.argv) > 1 else "small"
config = yaml.safe_load(open("herd.yaml"))[name]
sample = Herd(config["env_config"])
policies = {}
for agent in sample.agents:
    policies[species(agent)] = (None, sample.get_observation_space(), sample.action_space, {"gamma": 0.9})
config["multiagent"] = {"policies": policies, "policy_mapping_fn": tune.function(species)}
config["callbacks"] = {"on_episode_end": tune.function(on_episode_end), "on_train_result": tune.function(on_train_result)}

ray.init()
trainer = PPOTrainer(config, Herd)
result = trainer.train()
print("CHECK", float(result["episode_reward_mean"]), float(result["policy_reward_mean"]["dog"]), result["timesteps_total"])
weights = trainer.get_weights(["dog"])
print("CHECK", list(weights), sum(w.size for w in weights["dog"].values()))

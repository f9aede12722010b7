import ray
import yaml
from ray.rllib.agents.callbacks import DefaultCallbacks
from ray.rllib.agents.ppo import PPOTrainer

from soccer import Soccer


class SelfPlay(DefaultCallbacks):
    def __init__(self):
        super().__init__()
        self.swaps = 0

    def on_episode_end(self, worker, base_env, policies, episode, **kwargs):
        for (agent_id, policy_id), reward in episode.agent_rewards.items():
            episode.custom_metrics[agent_id] = reward

    def on_train_result(self, **info):
        if info["result"]["policy_reward_mean"]["main"] > 0:
            trainer = info["trainer"]
            weights = trainer.get_weights(["main"])["main"]
            trainer.set_weights({"old": {k.replace("main", "old"): v for k, v in weights.items()}})
            self.swaps += 1
        info["result"]["swaps"] = self.swaps


ray.init()
with open("config.yml") as stream:
    config = yaml.safe_load(stream)
env = Soccer({})
config["multiagent"] = {
    "policies": dict.fromkeys(["main", "old"], (None, env.observation_space, env.action_space, {})),
    "policy_mapping_fn": lambda name: "main" if "left" in name else "old",
    "policies_to_train": ["main"],
}
config["callbacks"] = SelfPlay
trainer = PPOTrainer(config, env=Soccer)
for _ in range(2):
    result = trainer.train()
    print("CHECK", result["swaps"], result["episodes_this_iter"], float(result["custom_metrics"]["right_0_mean"]))
state = {p: trainer.get_policy("main").get_initial_state() for p in env.players}
obs = env.reset()
for p in env.players:
    a, state[p], _ = trainer.compute_action(obs[p], state[p], prev_action=0, prev_reward=0.0, policy_id="main")
print("CHECK", [s.shape for s in state[p]])

import ray
import ray.rllib.agents.a3c as a3c
from ray.tune.registry import register_env

from gridworld import evaluate
from gridworld.env import GridWorld


def env_creator(env_config):
    return GridWorld(env_config)


def on_episode_end(info):
    episode = info["episode"]
    episode.custom_metrics["success"] = int(episode.last_info_for()["success"])
    episode.custom_metrics["reward"] = episode.total_reward
    episode.custom_metrics["clock"] = float(episode.last_raw_obs_for()["clock"])


def on_episode_step(info):
    episode = info["episode"]
    last = episode.last_info_for()
    episode.user_data.setdefault("actions", []).append(episode.last_action_for())
    if last is not None:
        episode.custom_metrics["seen"] = len(episode.user_data["actions"])


ray.init()
register_env("grid", env_creator)
config = a3c.DEFAULT_CONFIG.copy()
config.update({"num_workers": 0, "min_iter_time_s": 0, "sample_batch_size": 10, "train_batch_size": 20, "sample_async": False,
               "callbacks": {"on_episode_end": on_episode_end, "on_episode_step": on_episode_step}})
config["model"] = dict(config["model"], fcnet_hiddens=[8])
agent = a3c.A2CTrainer(config=config, env="grid")
for i in range(2):
    result = agent.train()
    print("CHECK", result["timesteps_total"], {k: float(v) for k, v in sorted(result["custom_metrics"].items()) if "mean" in k})
print("CHECK", [str(x) for x in evaluate.evaluate(agent, GridWorld, 3)])
print("CHECK", evaluate.run_episode(agent, env_creator({"n": 4})))
print("CHECK", sum(int(v.size) for v in agent.get_policy().get_weights().values()))

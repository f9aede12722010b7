import json

import ray
from ray.rllib.agents.dqn import DQNTrainer
from ray.rllib.agents.ppo import DEFAULT_CONFIG, PPOTrainer

from corridor import Corridor


def on_episode_end(info):
    episode = info["episode"]
    episode.custom_metrics["last"] = episode.last_observation_for()[0]


def on_train_result(info):
    info["result"]["twice"] = 2 * info["result"]["episode_reward_mean"]


def build():
    config = DEFAULT_CONFIG.copy()
    with open("conf/small.json") as file:
        config.update(json.load(file))
    config["callbacks"] = {"on_episode_end": on_episode_end}
    config["callbacks"]["on_train_result"] = on_train_result
    return PPOTrainer(config, Corridor)


ray.init(redis_max_clients=100)
trainer = build()
result = trainer.train()
print("CHECK steps", result["timesteps_total"], float(result["twice"]))
print("CHECK last", float(result["custom_metrics"]["last_mean"]))
print("CHECK stats", result["info"]["learner"]["default_policy"]["cur_kl_coeff"] > 0)

player = build()
player.restore_from_object(trainer.save_to_object())
print("CHECK iteration", player._iteration)
state = player.get_policy().get_initial_state()
actions = [player.compute_action(Corridor({}).reset(), state)[0] for _ in range(20)]
print("CHECK clipped", max(abs(float(action[0])) for action in actions) < 0.11)

small = {"learning_starts": 8, "timesteps_per_iteration": 16, "min_iter_time_s": 0, "hiddens": [4]}
result = DQNTrainer(dict(small, buffer_size=50), "CartPole-v0").train()
print("CHECK dqn", result["timesteps_total"], result["info"]["num_steps_trained"] > 0)

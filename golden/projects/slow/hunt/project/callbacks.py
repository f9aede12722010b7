from typing import Dict

import numpy as np
from ray.rllib.agents.callbacks import DefaultCallbacks
from ray.rllib.env import BaseEnv
from ray.rllib.evaluation import MultiAgentEpisode, RolloutWorker
from ray.rllib.policy import Policy
from ray.rllib.policy.sample_batch import SampleBatch


class HuntCallbacks(DefaultCallbacks):
    def on_episode_start(self, worker: RolloutWorker, base_env: BaseEnv,
                         policies: Dict[str, Policy], episode: MultiAgentEpisode, **kwargs):
        episode.user_data["alive"] = []
        episode.hist_data["alive"] = []

    def on_episode_step(self, worker: RolloutWorker, base_env: BaseEnv, episode: MultiAgentEpisode, **kwargs):
        env = base_env.get_unwrapped()[0]
        episode.user_data["alive"].append(len(env.agents))

    def on_episode_end(self, worker: RolloutWorker, base_env: BaseEnv,
                       policies: Dict[str, Policy], episode: MultiAgentEpisode, **kwargs):
        episode.custom_metrics["alive"] = np.mean(episode.user_data["alive"])
        episode.custom_metrics["eaten"] = episode.last_info_for("sheep_0")["eaten"]
        episode.custom_metrics["wolf"] = episode.agent_rewards[("wolf", "wolf")]
        episode.hist_data["alive"] = episode.user_data["alive"]

    def on_sample_end(self, worker: RolloutWorker, samples: SampleBatch, **kwargs):
        print("CHECK sample", samples.count, samples.total())

    def on_train_result(self, trainer, result: dict, **kwargs):
        result["callback_ok"] = result["episodes_this_iter"]

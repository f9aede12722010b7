from typing import Dict

import numpy as np
import ray
from ray import tune
from ray.rllib.agents.callbacks import DefaultCallbacks
from ray.rllib.agents.ppo import PPOTrainer
from ray.rllib.env import BaseEnv
from ray.rllib.evaluation import MultiAgentEpisode, RolloutWorker
from ray.rllib.policy import Policy

from duel import ACT, OBS, Duel


class League(DefaultCallbacks):
    def on_episode_end(self, worker: RolloutWorker, base_env: BaseEnv,
                       policies: Dict[str, Policy], episode: MultiAgentEpisode, **kwargs):
        episode.custom_metrics["win"] = episode.agent_rewards[(0, "main")]
        episode.custom_metrics["moves"] = base_env.get_unwrapped()[0].moves

    def on_train_result(self, trainer, result: dict, **kwargs):
        main = trainer.get_policy("main").get_weights()
        rival = trainer.get_policy("rival")
        rival.set_weights(dict(zip(rival.get_weights(), main.values())))
        result["won"] = result["custom_metrics"]["win_mean"]


CONFIG = {
    "env": Duel,
    "num_workers": 0,
    "rollout_fragment_length": 32,
    "train_batch_size": 32,
    "sgd_minibatch_size": 8,
    "num_sgd_iter": 1,
    "callbacks": League,
    "model": {"fcnet_hiddens": [6]},
    "multiagent": {
        "policies": {name: (None, OBS, ACT, {}) for name in ["main", "rival"]},
        "policy_mapping_fn": lambda i: ["main", "rival"][i],
        "policies_to_train": ["main"],
    },
}

if __name__ == "__main__":
    ray.init(include_dashboard=False)
    analysis = tune.run(PPOTrainer, name="duel", config=CONFIG, local_dir="./results", verbose=0,
                        stop={"policy_reward_mean/main": 0.5, "training_iteration": 3},
                        checkpoint_at_end=True)
    trial = analysis.get_best_trial("episode_reward_mean")
    print("CHECK", trial.last_result["training_iteration"], float(trial.last_result["won"]))
    print("CHECK", float(analysis.dataframe()["episode_len_mean"][0]))
    checkpoints = analysis.get_trial_checkpoints_paths(trial, metric="episode_reward_mean")
    agent = PPOTrainer(config=CONFIG)
    agent.restore(checkpoints[0][0])
    weights = agent.get_weights(["main"])["main"]
    print("CHECK parameters", sum(int(np.prod(w.shape)) for w in weights.values()))
    obs = Duel().reset()
    print("CHECK", agent.compute_action(obs[0], policy_id="main", explore=False) in range(3))

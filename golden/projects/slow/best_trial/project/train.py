import os
import pickle

import ray
from ray import tune
from ray.rllib.agents.registry import get_agent_class
from ray.tune import CLIReporter, Stopper
from ray.tune.schedulers import ASHAScheduler

from envs import Line


class Good(Stopper):
    def __call__(self, trial_id, result):
        return result["episode_reward_mean"] >= 4

    def stop_all(self):
        return False


ray.init(num_cpus=2, memory=10**9, object_store_memory=10**8)
analysis = tune.run(
    "PPO", name="line", stop=Good(), verbose=0, checkpoint_freq=1, keep_checkpoints_num=1,
    checkpoint_score_attr="episode_reward_mean", local_dir="~/runs", queue_trials=True,
    scheduler=ASHAScheduler(metric="episode_reward_mean", mode="max", max_t=3),
    progress_reporter=CLIReporter(metric_columns=["episode_reward_mean"]),
    config={
        "env": Line, "env_config": {"end": 4}, "num_workers": 0, "num_sgd_iter": tune.grid_search([1]),
        "rollout_fragment_length": 20, "sgd_minibatch_size": 10, "model": {"fcnet_hiddens": [4]},
        "train_batch_size": tune.sample_from(lambda spec: spec.config.sgd_minibatch_size * 2),
    })
best = analysis.get_best_config(metric="episode_reward_mean")
print("CHECK", best["train_batch_size"], best["num_sgd_iter"])
trial = analysis.trials[0]
print("CHECK", trial.last_result["training_iteration"], float(trial.metric_analysis["episode_reward_mean"]["max"]))
logdir = analysis.get_best_logdir("episode_reward_mean")
print("CHECK", analysis.trial_dataframes[logdir].episode_len_mean.tolist())
with open(os.path.join(logdir, "params.pkl"), "rb") as f:
    config = pickle.load(f)
config["explore"] = False
agent = get_agent_class("PPO")(env=Line, config=config)
agent.restore(trial.checkpoint.value)
print("CHECK", agent.iteration, agent.compute_action(0).shape)

import ray
from ray import tune
from ray.rllib.agents.ppo import PPOTrainer

from arm import Arm

COMMON = {"num_workers": 0, "num_gpus": 0, "sample_batch_size": 12, "train_batch_size": 24,
          "sgd_minibatch_size": 12, "num_sgd_iter": 1, "model": {"fcnet_hiddens": [4]}}


def name_of(trial):
    return "{}_{}".format(trial.trainable_name, trial.config["env_config"]["limit"])


ray.init(num_cpus=2, object_store_memory=10**8, temp_dir="/tmp/arm")
analysis = tune.run(
    PPOTrainer,
    name="arm",
    stop={"episode_reward_mean": 4, "timesteps_total": 48},
    config=dict(COMMON, env=Arm, env_config={"limit": tune.grid_search([3, 4])}),
    trial_name_creator=tune.function(name_of),
    checkpoint_freq=1,
    local_dir="./results",
    max_failures=0,
    verbose=0,
)
for trial in sorted(analysis.trials, key=lambda t: t.config["env_config"]["limit"]):
    print("CHECK", trial.last_result["training_iteration"], float(trial.last_result["episode_reward_mean"]), trial.status)
best = analysis.get_best_config(metric="episode_reward_mean")
print("CHECK best", best["env_config"], best["sample_batch_size"])
df = analysis.dataframe()
print("CHECK", sorted(df["episode_reward_mean"].tolist()), sorted(df.timesteps_total.tolist()))

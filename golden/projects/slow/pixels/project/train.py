import json

import ray
from ray import tune
from ray.rllib.agents.registry import get_agent_class

import models
from pixels import Gray, Pixels


def lives(info):
    batch = info["post_batch"]
    info["episode"].custom_metrics["first_lives"] = batch["infos"][0]["lives"]


ray.init()
models.register()
tune.register_env("pixels", lambda _: Gray(Pixels()))
with open("config.json") as f:
    spec = json.load(f)
spec["config"]["callbacks"] = {"on_postprocess_traj": lives}
analysis = tune.run(spec["run"], stop=spec["stop"], config=spec["config"], checkpoint_at_end=True, local_dir="runs", verbose=0)
trial = analysis.trials[0]
print("CHECK", trial.last_result["training_iteration"], float(trial.last_result["custom_metrics"]["first_lives_mean"]))
agent = get_agent_class(spec["run"])(config=spec["config"])
agent.restore(trial.checkpoint.value)
print("CHECK", agent.train()["training_iteration"], agent.compute_action(Gray(Pixels()).reset()) in (0, 1))

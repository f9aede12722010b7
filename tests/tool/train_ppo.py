"""Trains migrated models with PPO, and writes which variables changed to trained.json.

Run as a script, since a process keeps the TensorFlow mode that it started in:
    train_ppo.py FRAMEWORK JOBS_JSON
"""

import json
import pkgutil
import sys

import gymnasium
import numpy as np
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.models import ModelCatalog


class Noise(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-1, 1, (6,))
    action_space = gymnasium.spaces.Discrete(3)

    def __init__(self, config=None):
        self.steps = 0

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return self.observation_space.sample(), {}

    def step(self, action):
        self.steps += 1
        return self.observation_space.sample(), float(action == 1), self.steps == 7, False, {}


def build(framework, model_class, model_config, runners):
    ModelCatalog.register_custom_model("migrated", pkgutil.resolve_name(model_class))
    config = PPOConfig().environment(Noise).framework(framework).debugging(seed=0)
    config.training(train_batch_size=64, model={**model_config, "custom_model": "migrated"})
    if hasattr(config, "api_stack"):
        config.api_stack(
            enable_rl_module_and_learner=False, enable_env_runner_and_connector_v2=False
        )
        config.env_runners(num_env_runners=runners).training(minibatch_size=32, num_epochs=2)
    else:  # Ray 2.9
        config.rollouts(num_rollout_workers=runners).training(sgd_minibatch_size=32, num_sgd_iter=2)
    return config.build()


def values(policy):
    variables = policy.model.variables()
    session = policy.get_session()
    arrays = session.run(variables) if session else [variable.numpy() for variable in variables]
    return {variable.name: array for variable, array in zip(variables, arrays, strict=True)}


def train(framework, model_class, model_config, runners=0, one_batch=False):
    algorithm = build(framework, model_class, model_config, runners)
    policy = algorithm.get_policy()
    initial = values(policy)
    report = {}
    if one_batch:
        batch = (
            getattr(algorithm, "env_runner", None) or algorithm.workers.local_worker()
        ).sample()
        sampled = values(policy)
        report["changed_by_sampling"] = [n for n in initial if (initial[n] != sampled[n]).any()]
        policy.learn_on_batch(batch.as_multi_agent()["default_policy"])
    else:
        algorithm.train()
    trained = values(policy)
    if runners:
        group = algorithm.env_runner_group
        (remote,) = group.foreach_env_runner(
            lambda r: values(r.get_policy()), local_env_runner=False
        )
        # By order, as RLlib sends them: Keras numbers unnamed layers per process.
        pairs = zip(remote.values(), trained.values(), strict=True)
        report["remote_in_step"] = all((there == here).all() for there, here in pairs)
    report["trainable"] = [variable.name for variable in policy.model.trainable_variables()]
    report["changed"] = {name: bool((initial[name] != trained[name]).any()) for name in trained}
    report["finite"] = all(np.isfinite(array).all() for array in trained.values())
    algorithm.stop()
    return report


if __name__ == "__main__":
    reports = {name: train(sys.argv[1], **job) for name, job in json.loads(sys.argv[2]).items()}
    with open("trained.json", "w") as file:
        json.dump(reports, file)

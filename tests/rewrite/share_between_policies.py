"""Trains two policies of net.py's `Net`, and prints what they share. Run on a local cluster."""

import json
import os
import sys

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.env.multi_agent_env import make_multi_agent
from ray.rllib.models import MODEL_DEFAULTS, ModelCatalog

sys.path.insert(0, os.getcwd())
from net import Net, Parts


def build():
    config = PPOConfig().api_stack(
        enable_rl_module_and_learner=False, enable_env_runner_and_connector_v2=False
    )
    config.environment(make_multi_agent("CartPole-v1"), env_config={"num_agents": 2})
    config.framework("tf2", eager_tracing=False).env_runners(num_env_runners=0)
    config.multi_agent(policies={"a", "b"}, policy_mapping_fn=lambda agent, *_, **__: "ab"[agent])
    config.training(train_batch_size=16, minibatch_size=16, num_epochs=1)
    return config.training(model={"custom_model": Net}).build_algo()


def variables(algorithm, policy):
    return {variable.ref() for variable in algorithm.get_policy(policy).model.variables()}


def error_of(function, *arguments):
    try:
        function(*arguments)
    except ValueError as error:
        return str(error)


def build_parts(part):
    flat = ModelCatalog.get_preprocessor_for_space(Dict(part=part)).observation_space
    Parts(flat, Discrete(2), 2, {**MODEL_DEFAULTS, "vf_share_layers": False}, "parts")


first, second = build(), build()
shared = variables(first, "a") & variables(first, "b")
before = {key: key.deref().numpy() for key in shared}
first.train()
found = {
    "shared": sorted(key.deref().shape.as_list() for key in shared),
    "trained": all(not np.array_equal(key.deref(), value) for key, value in before.items()),
    "in the second algorithm": len(variables(second, "a") & variables(second, "b")),
    "between algorithms": len(variables(first, "a") & variables(second, "a")),
    "a Box": error_of(build_parts, Box(0, 1, (2,))),
    "a MultiDiscrete": error_of(build_parts, MultiDiscrete([2, 3])),
}
print(json.dumps(found))

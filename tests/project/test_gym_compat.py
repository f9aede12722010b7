"""The helpers that a migrated project's environments run in."""

import os
import sys

import gymnasium as gym
import numpy as np
import pytest
from ray.rllib.env.multi_agent_env import make_multi_agent
from ray.tune.registry import ENV_CREATOR, _global_registry, register_env

from rnn_migrate.knowledge import gym_names
from rnn_migrate.rules.project.emitted import gym_compat
from tests.tool.support import run

HORIZON = {"horizon": 9, "soft_horizon": False, "no_done_at_end": False}


def two_steps(_=None):
    return gym.make("MountainCar-v0", max_episode_steps=2)


def test_an_episode_ends_without_bootstrapping_where_the_environment_truncates():
    env = gym_compat.SingleAgentEpisodes(two_steps(), **HORIZON)
    env.reset()
    assert [env.step(0)[2:4] for _ in range(2)] == [(False, False), (True, False)]


def test_an_agent_ends_where_its_environment_truncates():
    env = gym_compat.MultiAgentEpisodes(make_multi_agent(two_steps)({"num_agents": 1}), **HORIZON)
    env.reset()
    env.step({0: 0})
    assert env.step({0: 0})[2:4] == ({0: True, "__all__": True}, {"__all__": False})


def test_callbacks_read_and_set_the_environment_s_own_attributes():
    inner = make_multi_agent(two_steps)({"num_agents": 3})
    inner.agents = [0, 1, 2]
    env = gym_compat.MultiAgentEpisodes(inner, **HORIZON)
    env.horizon, env.possible_agents = 2, [7]
    assert (inner.horizon, env.horizon, env.num_agents, env.possible_agents) == (2, 2, 3, [7])


def test_a_mode_of_rendering_passes_the_wrappers():
    class Drawn(gym.Env):
        def render(self, mode="human"):
            return mode

    assert gym_compat.render(gym.Wrapper(gym.Wrapper(Drawn())), mode="ansi") == "ansi"
    lake = gym_compat.make("FrozenLake-v1")
    assert lake.spec.max_episode_steps == 100
    lake.reset()
    assert "HFFG" in gym_compat.render(lake, "ansi")


@pytest.mark.parametrize("name", ["MUJOCO_ID", "ATARI_ID"])
def test_the_rewrite_and_the_helpers_know_the_same_ids(name):
    assert getattr(gym_compat, name) == getattr(gym_names, name)


def test_the_torch_network_reads_choices_as_indices():
    import torch
    from ray.rllib.models import MODEL_DEFAULTS, ModelCatalog

    from rnn_migrate.rules.project.emitted.stock_models import with_index_inputs, with_stock_network

    encoder = ModelCatalog.get_preprocessor_for_space(gym.spaces.MultiDiscrete([3, 4]))
    config = with_index_inputs(with_stock_network({"framework": "torch"}))
    model = config["model"]["custom_model"](
        encoder.observation_space, gym.spaces.Discrete(2), 2, MODEL_DEFAULTS, "model"
    )
    logits, _ = model({"obs": torch.tensor(encoder.transform(np.array([2, 3])))[None]})
    assert torch.equal(logits, model.network({"obs": torch.tensor([[2.0, 3.0]])})[0])


def made(name):
    return _global_registry.get(ENV_CREATOR, name)({})


def episode_length(env):
    env.reset()
    return next(steps for steps in range(1, 999) if env.step(1)[2])


def test_a_grid_of_horizons_becomes_one_of_environments():
    config = gym_compat.with_gym_ids({"horizon": {"grid_search": [2, 3]}}, "MountainCar-v0")
    names = gym_compat.with_horizon(config)["env"]["grid_search"]
    assert [episode_length(made(name)) for name in names] == [2, 3]


def test_the_limit_of_a_spec_is_the_horizon():
    register_env("bare", lambda _: gym_compat.make("MountainCar-v0").unwrapped)
    assert episode_length(made(gym_compat.with_horizon({}, "bare")["env"])) == 200


def test_a_saved_config_finds_its_environment_again():
    saved = {"env": "MountainCar-v0+horizon=7", "horizon": 7}
    assert episode_length(made(gym_compat.with_horizon(gym_compat.with_gym_ids(saved))["env"])) == 7


def test_evaluation_has_its_own_horizon():
    config = gym_compat.with_gym_ids(
        {"horizon": 2, "evaluation_config": {"horizon": 3}}, "Acrobot-v1"
    )
    config = gym_compat.with_horizon(config)
    names = config["env"], config["evaluation_config"]["env"]
    assert [episode_length(made(name)) for name in names] == [2, 3]


def test_a_task_draws_its_window_when_no_mode_is_given():
    env, modes = gym_compat.make("CartPole-v0"), []
    env.unwrapped.render = lambda: modes.append(env.unwrapped.render_mode)
    gym.Wrapper(env).render()
    assert modes == ["human"] and env.unwrapped.render_mode is None


def test_seeds_are_those_that_gym_made():
    assert gym_compat.hash_seed(7, max_bytes=4) == 3306181360
    made = [gym_compat.create_seed(*given) for given in (["a"], [2**70 + 3], ["abcdefghijk", 4])]
    assert made == [1595640492828139361, 3, 1684234849]


def test_make_keeps_the_wrappers_of_the_project_s_own_entry_point():
    def doubled():
        return gym.wrappers.TransformReward(gym.make("MountainCar-v0").unwrapped, lambda r: 2 * r)

    gym.register("Doubled-v0", entry_point=doubled, max_episode_steps=2)
    env = gym_compat.make("Doubled-v0")
    env.reset()
    assert [env.step(0)[1:4] for _ in range(2)] == [(-2, False, False), (-2, True, False)]


def test_an_outside_environment_keeps_the_done_of_each_agent(shimmy):
    code = """
import gym
from rnn_migrate.rules.project.emitted.gym_compat import from_gym

class Pair(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(2)

    def step(self, actions):
        return {}, {}, {"a": True, "__all__": False}, {}

print(from_gym(Pair()).step({})[2:4])
"""
    output = run(sys.executable, "-c", code, env={**os.environ, "PYTHONPATH": str(shimmy)})
    assert "({'a': True, '__all__': False}, {'__all__': False})" in output

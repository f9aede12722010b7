"""The checks of `test_the_loader_and_the_native_checkpoint`, which need a process of their own."""

import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import tensorflow  # noqa: F401  (before RLlib, which would otherwise switch eager mode off)
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.env import MultiAgentEnv
from ray.rllib.env.single_agent_episode import SingleAgentEpisode
from ray.rllib.policy import Policy

from rnn_migrate import Converted, MigrateError
from tests.checkpoint.cases import DATA, ported
from tests.checkpoint.data.memory_task import play

AGENTS = ("left", "right")


class TwoAgents(MultiAgentEnv):
    def __init__(self, config=None):
        super().__init__()
        self.agents = self.possible_agents = list(AGENTS)
        self.observation_spaces = dict.fromkeys(AGENTS, gymnasium.spaces.Box(-1, 1, (6,)))
        self.action_spaces = dict.fromkeys(AGENTS, gymnasium.spaces.Discrete(3))
        self.observation_space = gymnasium.spaces.Dict(self.observation_spaces)
        self.action_space = gymnasium.spaces.Dict(self.action_spaces)

    def reset(self, *, seed=None, options=None):
        return self.observation_space.sample(), {}

    def step(self, actions):
        done = {"__all__": np.random.rand() < 0.2}
        return (
            self.observation_space.sample(),
            {"left": 1, "right": 0},
            done,
            {"__all__": False},
            {},
        )


def check_native(folder):
    policy = Policy.from_checkpoint(str(folder / "default_policy"))
    normalise = policy.agent_connectors["MeanStdObservationFilterAgentConnector"][0].filter

    def act(obs, state, action, reward):
        previous = {"prev_action": action, "prev_reward": reward}
        obs = normalise(obs, update=False)
        return policy.compute_single_action(obs, state, explore=False, **previous)[:2]

    actions, _ = play(act, policy.get_initial_state(), 200)
    np.testing.assert_array_equal(
        actions, np.load(DATA / "0.7.7-memory/expected.npz")["actions"][:200]
    )


def two_agents():
    config = PPOConfig().environment(TwoAgents).env_runners(num_env_runners=0).training(lr=0.002)
    return config.multi_agent(policy_mapping_fn=lambda agent, *_, **__: agent)


def check_two_policies(folder, case):
    algorithm = Converted(folder).build(two_agents())
    held = np.load(DATA / case / "expected.npz")
    for name in AGENTS:
        if Converted(folder).target == "tf":
            weights = algorithm.get_policy(name).get_weights()
        else:
            weights = [array.T for array in algorithm.get_module(name).get_state().values()]
        wanted = {array.tobytes() for key, array in held.items() if key.startswith(name)}
        assert {array.tobytes() for array in weights} == wanted
    assert (algorithm.config.lr, algorithm.config.minibatch_size) == (0.002, 64)
    algorithm.train()
    return algorithm


def check_connectors(config):
    """Each policy's observations are scaled as old Ray did, and learning sees clipped rewards."""
    held, env = np.load(DATA / "0.7.7-two_filters/expected.npz"), TwoAgents()
    scale = config.build_env_to_module_connector(env)[0]
    scale.update_stats = False
    learner = config.build_learner_connector(env.observation_space, env.action_space)
    for name in AGENTS:
        wanted = held[f"ones, as filtered for {name}"]
        np.testing.assert_allclose(scale.scale(name, np.ones(6)), wanted, rtol=1e-6)
        steps = {"observations": [np.ones(6)] * 3, "actions": [0, 0], "rewards": [0.3, -7.0]}
        episode = SingleAgentEpisode(**steps, module_id=name, len_lookback_buffer=0)
        (rewards,) = learner[0](batch={}, episodes=[episode])["rewards"].values()
        assert rewards == [1, -1]
    assert set(scale.merge_states([scale.get_state()])["shared"]) == set(AGENTS)


def check_names(folder, algorithm):
    with np.load(folder / "right.npz") as saved:
        renamed = {key.replace("fc0", "other"): array for key, array in saved.items()}
    np.savez(folder / "right.npz", **renamed)
    with pytest.raises(MigrateError, match=r"other/kernel .* where the model has .*fc0/kernel"):
        Converted(folder).restore(algorithm)


def main(folder):
    sys.path.insert(0, str(ported("lstm_prev_action")))
    check_native(folder / "native")
    sys.modules.pop("model", None)
    sys.path.insert(0, str(ported("separate_value")))
    check_names(folder / "tf", check_two_policies(folder / "tf", "0.7.7-two_policies"))
    check_connectors(check_two_policies(folder / "rlmodule", "0.7.7-two_filters").config)


if __name__ == "__main__":
    main(Path(sys.argv[1]))

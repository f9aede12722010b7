"""Moves the settings that ended an episode into the environment."""

import gymnasium as gym
from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.env.multi_agent_env import MultiAgentEnv

from ...rules.project.emitted.gym_compat import MultiAgentEpisodes, SingleAgentEpisodes


def ending_episodes(config, lifts_time_limit, **settings):
    """A class, which a later checkpoint holds whole. Of a creator it holds the name."""
    _, create = Algorithm._get_env_id_and_creator(config.env, config)

    class EndingEpisodes:
        def __new__(cls, env_config):
            env = create(env_config)
            if hasattr(env, "soft_horizon"):  # A migrated project has wrapped it.
                return env
            if not isinstance(env, gym.Env):
                raise TypeError(f"{settings} can only be kept for a gymnasium.Env")
            if lifts_time_limit and isinstance(env, gym.wrappers.TimeLimit):
                env._max_episode_steps = max(
                    env._max_episode_steps, settings["horizon"]
                )
            is_multi = isinstance(env, MultiAgentEnv)
            return (MultiAgentEpisodes if is_multi else SingleAgentEpisodes)(
                env, **settings
            )

    return EndingEpisodes

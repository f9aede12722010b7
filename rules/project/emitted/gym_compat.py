"""What gym and old RLlib did around an environment, and gymnasium does not."""

import hashlib
import secrets

import gymnasium as gym
import numpy as np
from ray.rllib.env.multi_agent_env import MultiAgentEnv
from ray.rllib.models import MODEL_DEFAULTS
from ray.tune.registry import ENV_CREATOR, _global_registry, register_env


def np_random(seed=None):
    """gym's generator: the same seed gives the same numbers as it did."""
    seed = secrets.randbits(64) if seed is None else seed % 2**64
    digest = hashlib.sha512(str(seed).encode()).digest()
    return np.random.RandomState(np.frombuffer(digest[:8], "<u4")), seed


def four_values(step):
    """A step as gym gave it."""
    obs, reward, terminated, _, info = step
    return obs, reward, terminated, info


class TimeLimit(gym.Wrapper):
    """Terminates at the limit. If it truncated, as gymnasium's does, RLlib would bootstrap."""

    def __init__(self, env, max_episode_steps=None):
        super().__init__(env)
        self._max_episode_steps = max_episode_steps or (env.spec and env.spec.max_episode_steps)
        self._elapsed_steps = 0

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.env, name)

    def seed(self, seed=None):
        if hasattr(self.env, "seed"):
            return self.env.seed(seed)
        self.np_random = np.random.default_rng(seed)
        return [seed]

    def reset(self, **kwargs):
        self._elapsed_steps = 0
        return self.env.reset(**kwargs)

    def step(self, action):
        obs, reward, terminated, truncated, info = self.env.step(action)
        self._elapsed_steps += 1
        if self._max_episode_steps and self._elapsed_steps >= self._max_episode_steps:
            truncated = True
        if truncated:
            info["TimeLimit.truncated"] = not terminated
        return obs, reward, terminated or truncated, False, info


def make(id, **kwargs):
    env = gym.make(id, disable_env_checker=True, **kwargs)
    return TimeLimit(env.unwrapped, env.spec.max_episode_steps)


def from_gym(env):
    """For an environment of another package, which may still have gym's interface."""
    if isinstance(env, gym.Env):
        return env
    from shimmy import GymV21CompatibilityV0

    shimmed = GymV21CompatibilityV0(env=env)
    shimmed.spec = None  # gym's, which gymnasium's wrappers cannot read
    return TimeLimit(shimmed)


RENAMED_IDS = {
    "BipedalWalker-v2": "BipedalWalker-v3",
    "BipedalWalkerHardcore-v2": "BipedalWalkerHardcore-v3",
    "Blackjack-v0": "Blackjack-v1",
    "CarRacing-v0": "CarRacing-v3",
    "CliffWalking-v0": "CliffWalking-v1",
    "FrozenLake-v0": "FrozenLake-v1",
    "FrozenLake8x8-v0": "FrozenLake8x8-v1",
    "LunarLander-v2": "LunarLander-v3",
    "LunarLanderContinuous-v2": "LunarLanderContinuous-v3",
    "Pendulum-v0": "Pendulum-v1",
    "Taxi-v2": "Taxi-v3",
}


def make_any(id, **kwargs):
    """For an id that another package may have registered with gym."""
    id = RENAMED_IDS.get(id, id)
    if id in gym.registry:
        return make(id, **kwargs)
    import gym as old_gym

    return from_gym(old_gym.make(id, **kwargs))


class Episodes:
    """Ends episodes as the settings `horizon`, `soft_horizon` and `no_done_at_end` did."""

    def __init__(self, env, horizon, soft_horizon, no_done_at_end):
        self.env, self.horizon = env, horizon
        self.observation_space, self.action_space = env.observation_space, env.action_space
        self.soft_horizon, self.no_done_at_end = soft_horizon, no_done_at_end
        self._steps, self._goes_on_from = 0, None

    def __getattr__(self, name):
        if name.startswith("_") or name == "env":
            raise AttributeError(name)
        return getattr(self.env, name)

    @property
    def unwrapped(self):
        return self.env.unwrapped

    def close(self):
        self.env.close()

    def reset(self, **kwargs):
        obs, self._steps, self._goes_on_from = self._goes_on_from, 0, None
        return self.env.reset(**kwargs) if obs is None else (obs, {})

    def _ending(self, obs, done):
        """Terminated and truncated. RLlib bootstraps from the value of a truncated step."""
        self._steps += 1
        is_cut = not done and self._steps == self.horizon
        if is_cut and self.soft_horizon:
            self._goes_on_from = obs
        bootstraps = self.no_done_at_end or (is_cut and self.soft_horizon)
        return (False, bool(done or is_cut)) if bootstraps else (bool(done or is_cut), False)


class SingleAgentEpisodes(Episodes, gym.Env):
    def step(self, action):
        obs, reward, terminated, truncated, info = self.env.step(action)
        return obs, reward, *self._ending(obs, terminated or truncated), info


class MultiAgentEpisodes(Episodes, MultiAgentEnv):
    def step(self, actions):
        obs, rewards, dones, timed_out, infos = self.env.step(actions)
        dones = {**dones, **{agent: True for agent in timed_out if timed_out[agent]}}
        terminated, truncated = self._ending(obs, dones["__all__"])
        if self.no_done_at_end:
            return obs, rewards, {"__all__": False}, {**dones, "__all__": truncated}, infos
        return obs, rewards, {**dones, "__all__": terminated}, {"__all__": truncated}, infos


def with_gym_ids(config, env=None):
    """RLlib would make a gym id itself, with a time limit that truncates."""
    env = env or config["env"]
    for one in env["grid_search"] if isinstance(env, dict) else [env]:
        if isinstance(one, str) and not _global_registry.contains(ENV_CREATOR, one):
            register_env(one, lambda _, id=one: make_any(id))
    return {**config, "env": env}


def _with_wrapped_env(config, env, suffix, wrap):
    env = env or config["env"]
    if isinstance(env, dict):
        configs = [_with_wrapped_env({}, one, suffix, wrap) for one in env["grid_search"]]
        return {**config, "env": {"grid_search": [one["env"] for one in configs]}}
    create = env if isinstance(env, type) else _global_registry.get(ENV_CREATOR, env)
    name = getattr(env, "__name__", env) + suffix
    register_env(name, lambda env_config: wrap(create(env_config)))
    return {**config, "env": name}


def with_horizon(config, env=None):
    """Moves the settings that end an episode, which RLlib no longer has, into the environment."""
    config = dict(config)
    keys = ("horizon", "soft_horizon", "no_done_at_end")
    settings = {key: config.pop(key, None) for key in keys}
    if any(isinstance(value, dict) for value in settings.values()):
        raise ValueError(f"{settings} cannot be searched over: put it into env_config.")

    def wrap(made):
        kind = MultiAgentEpisodes if isinstance(made, MultiAgentEnv) else SingleAgentEpisodes
        return kind(made, **settings) if any(settings.values()) else made

    suffix = "".join(f"-{key}={value}" for key, value in settings.items() if value)
    return _with_wrapped_env(config, env, suffix, wrap)


class Observed(Episodes, MultiAgentEnv):
    def __init__(self, env, function):
        super().__init__(env, None, False, False)
        self.function = function

    def _observe(self, obs, *rest):
        unknown = dict.fromkeys(("worker", "base_env", "policies", "episode"))
        return (self.function(agent_obs=obs, **unknown), *rest)

    def reset(self, **kwargs):
        return self._observe(*self.env.reset(**kwargs))

    def step(self, actions):
        return self._observe(*self.env.step(actions))


def with_observation_fn(config, env=None):
    """RLlib no longer calls `observation_fn`, so the environment does, with no episode."""
    agents = dict(config.get("multiagent", {}))
    if not (function := agents.pop("observation_fn", None)):
        return {**config, "env": env or config["env"]}
    suffix, config = (
        f"-{getattr(function, '__name__', 'observed')}",
        {**config, "multiagent": agents},
    )
    return _with_wrapped_env(config, env, suffix, lambda made: Observed(made, function))


PREPROCESSORS = {}


def register_custom_preprocessor(name, preprocessor_class):
    PREPROCESSORS[name] = preprocessor_class


class Preprocessed(gym.ObservationWrapper):
    def __init__(self, env, preprocessor_class, options):
        super().__init__(env)
        self.preprocessor = preprocessor_class(env.observation_space, options)
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, self.preprocessor.shape)

    def observation(self, observation):
        return np.asarray(self.preprocessor.transform(observation), np.float32)


def with_preprocessor(config, env=None):
    """RLlib no longer takes a `custom_preprocessor`, so it wraps the environment."""
    model = dict(config.get("model", {}))
    name = model.pop("custom_preprocessor", None)
    if not name:
        return {**config, "env": env or config["env"]}
    options = {**MODEL_DEFAULTS, **model}
    options["custom_options"] = options["custom_model_config"]
    kind, config = PREPROCESSORS[name], {**config, "model": model}
    return _with_wrapped_env(
        config, env, f"-{name}", lambda made: Preprocessed(made, kind, options)
    )


def for_each(experiments, change):
    """Applies one of the `with_` functions to each experiment of a table."""
    specs = {name: dict(spec) for name, spec in experiments.items()}
    for spec in specs.values():
        spec["config"] = change(spec.get("config", {}), spec.pop("env", None))
    return specs

"""gym 0.15 as an environment's code sees it, on gymnasium's spaces and tasks."""

import hashlib
import importlib
import os
from collections import OrderedDict
from typing import Any, Dict, Optional, Tuple

import gymnasium
import numpy as np

from rnn_migrate.proof.oracle.imports import StandInPackage, legacy_import


class Env:
    spec = observation_space = action_space = None

    def seed(self, seed: Optional[int] = None) -> Any:
        return None

    def close(self) -> None:
        pass

    @property
    def unwrapped(self) -> Any:
        return self


class Wrapper(Env):
    def __init__(self, env: Any) -> None:
        self.env = env
        self.observation_space, self.action_space = env.observation_space, env.action_space

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.env, name)

    def seed(self, seed: Optional[int] = None) -> Any:
        return self.env.seed(seed)

    def reset(self, **kwargs: Any) -> Any:
        return self.env.reset(**kwargs)

    def step(self, action: Any) -> Any:
        return self.env.step(action)

    @property
    def unwrapped(self) -> Any:
        return self.env.unwrapped


class ObservationWrapper(Wrapper):
    def reset(self, **kwargs: Any) -> Any:
        return self.observation(self.env.reset(**kwargs))

    def step(self, action: Any) -> Any:
        obs, *rest = self.env.step(action)
        return (self.observation(obs), *rest)


class RewardWrapper(Wrapper):
    def step(self, action: Any) -> Any:
        obs, reward, done, info = self.env.step(action)
        return obs, self.reward(reward), done, info


class ActionWrapper(Wrapper):
    def step(self, action: Any) -> Any:
        return self.env.step(self.action(action))


class TimeLimit(Wrapper):
    def __init__(self, env: Any, max_episode_steps: int) -> None:
        super().__init__(env)
        self._max_episode_steps, self._elapsed_steps = max_episode_steps, 0

    def reset(self, **kwargs: Any) -> Any:
        self._elapsed_steps = 0
        return self.env.reset(**kwargs)

    def step(self, action: Any) -> Any:
        obs, reward, done, info = self.env.step(action)
        self._elapsed_steps += 1
        if self._elapsed_steps < self._max_episode_steps:
            return obs, reward, done, info
        return obs, reward, True, dict(info, **{"TimeLimit.truncated": not done})


class _StockTask(Wrapper):
    def seed(self, seed: Optional[int] = None) -> Any:
        self.env.np_random = np.random.default_rng(seed)

    def reset(self, **kwargs: Any) -> Any:
        return self.env.reset()[0]

    def step(self, action: Any) -> Any:
        obs, reward, done, _, info = self.env.step(action)
        return obs, reward, done, info


def make(id: str, **kwargs: Any) -> Any:
    made = gymnasium.make(id, **kwargs)
    task, limit = _StockTask(made.unwrapped), made.spec.max_episode_steps
    return TimeLimit(task, limit) if limit else task


def np_random(seed: Optional[int] = None) -> Tuple[Any, int]:
    seed = int.from_bytes(os.urandom(8), "little") if seed is None else seed % 2**64
    hashed = int.from_bytes(hashlib.sha512(str(seed).encode()).digest()[:8], "little")
    return np.random.RandomState([hashed % 2**32, hashed >> 32]), seed


def _sorted_dict(spaces: Any = None, **named: Any) -> Any:
    return gymnasium.spaces.Dict(OrderedDict(sorted(named.items())) if named else spaces)


class MultiAgentEnv:
    """It had no attributes of its own."""


def _modules() -> Dict[str, Any]:
    bases = [Env, Wrapper, ObservationWrapper, RewardWrapper, ActionWrapper]
    core = StandInPackage("gym.core", **{base.__name__: base for base in bases})
    seeding = StandInPackage("gym.utils.seeding", np_random=np_random)
    parts = {
        "core": core,
        "spaces": StandInPackage("gym.spaces", gymnasium.spaces, Dict=_sorted_dict),
        "utils": StandInPackage("gym.utils", gymnasium.utils, seeding=seeding),
        "wrappers": StandInPackage("gym.wrappers", TimeLimit=TimeLimit),
    }
    envs = StandInPackage("ray.rllib.env", MultiAgentEnv=MultiAgentEnv)
    found = dict.fromkeys(("ray.rllib.env", "ray.rllib.env.multi_agent_env"), envs)
    found["gym"] = StandInPackage("gym", core, make=make, error=gymnasium.error, **parts)
    found["gym.utils.seeding"] = seeding
    return dict(found, **{"gym." + name: part for name, part in parts.items()})


_MODULES = _modules()


def gym_import(
    name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
) -> Any:
    if level or not (name.split(".")[0] == "gym" or (fromlist and name in _MODULES)):
        return legacy_import(name, globals, locals, fromlist, level)
    if not fromlist:
        return _MODULES["gym"]
    if name.startswith("gym.spaces."):
        return importlib.import_module(name.replace("gym", "gymnasium", 1))
    if name not in _MODULES:
        raise ImportError("the embedded runtime has no {}; use --legacy-python".format(name))
    return _MODULES[name]

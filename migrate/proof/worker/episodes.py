"""Steps an environment with seeded actions, and notes all that RLlib would get from it."""

import importlib
import random
from typing import Any, Dict, Iterator, List, Optional, Tuple

import numpy as np

from rnn_migrate.proof.worker import project, runtimes

Event = Tuple[str, List[float]]  # what happened, and its numbers
_SAMPLE = 16  # numbers kept of a large array, beside a sum over all of it


def play(
    target: Dict[str, Any], arguments: List[Any], inner: Optional[List[Any]], seed: int, steps: int
) -> Dict[str, Any]:
    """`inner` is the module, name and arguments of an environment for a wrapper to hold."""
    is_old = isinstance(runtimes.active, runtimes.LegacyRuntime)
    importer = None
    if runtimes.active.importer:
        from rnn_migrate.proof.oracle.old_gym import gym_import as importer  # type: ignore
    loaded = project.Project(target, importer)
    loaded.install()
    random.seed(seed)
    np.random.seed(seed)
    _pin_gymnasium(seed)
    if inner:
        arguments = [getattr(importlib.import_module(inner[0]), inner[1])(*inner[2])]
    events = list(_events(loaded.load_class()(*arguments), is_old, seed, steps))
    return {"events": events, "files": sorted(project.files)}


def _pin_gymnasium(seed: int) -> None:
    """Its own environments draw a seed from the system when they are given none."""
    try:
        from gymnasium.utils import seeding
    except ImportError:  # in a real old environment
        return
    seeding.np_random = lambda given=None: (np.random.default_rng(given or seed), given or seed)


def _events(env: Any, is_old: bool, seed: int, steps: int) -> Iterator[Event]:
    for name in ("observation_space", "action_space"):
        yield from _space(name, getattr(env, name, None))
    rng, obs = np.random.RandomState(seed), None
    if is_old and hasattr(env, "seed"):
        env.seed(seed)
    is_multi_agent = any(kind.__name__ == "MultiAgentEnv" for kind in type(env).__mro__)
    space, ended = getattr(env, "action_space", None), {}  # type: Any, Dict[Any, Any]
    for step in range(steps):
        if obs is None:
            obs, ended = env.reset() if is_old else env.reset(seed=None if step else seed)[0], {}
            yield "episode", []
            yield from _values("reset", obs)
        if is_multi_agent:
            action: Any = {name: _action(space, rng) for name in obs if not ended.get(name)}
        else:
            action = _action(space, rng)
        try:
            result = env.step(action)
        except Exception as error:  # A random action may well be an illegal one.
            yield "step raises " + type(error).__name__, []
            obs = None
            continue
        obs, reward, done, *truncated, info = result
        yield "step gives {} values".format(len(result) + is_old), []
        flags = [flag for one in truncated for flag in getattr(one, "values", lambda: [one])()]  # noqa: B023
        for name, value in zip(_PARTS, (obs, reward, done, any(flags), info)):
            yield from _values(name, value)
        ended = {**ended, **done} if is_multi_agent else {"__all__": done}
        obs = None if ended["__all__"] else obs


_PARTS = ("observation", "reward", "done", "truncated", "info")


def _space(name: str, space: Any) -> Iterator[Event]:
    """In the order in which RLlib flattens it."""
    parts = getattr(space, "spaces", None)
    yield "{} is {}".format(name, type(space).__name__), []
    if parts is not None:
        for key, part in parts.items() if isinstance(parts, dict) else enumerate(parts):
            yield from _space("{}[{!r}]".format(name, key), part)
    for bound in ("low", "high", "n", "nvec"):
        if hasattr(space, bound):
            yield from _values("{}.{}".format(name, bound), getattr(space, bound))


def _action(space: Any, rng: Any) -> Any:
    kind = type(space).__name__
    if kind == "Tuple":
        return [_action(part, rng) for part in space.spaces]
    if kind == "Dict":
        return {key: _action(space.spaces[key], rng) for key in sorted(space.spaces)}
    if kind == "Box":
        drawn = np.clip(rng.standard_normal(space.shape), space.low, space.high)
        return drawn.astype(space.dtype)
    if kind == "MultiBinary":
        return rng.randint(2, size=space.shape)
    if kind == "MultiDiscrete":
        return (rng.uniform(size=space.shape) * space.nvec).astype(int)
    return rng.randint(getattr(space, "n", 2))  # Multi-agent ones often leave it to the config.


def _values(name: str, value: Any) -> Iterator[Event]:
    if isinstance(value, dict):
        for key in sorted(value, key=str):
            yield from _values("{}[{!r}]".format(name, key), value[key])
    elif isinstance(value, (tuple, list)) and not all(map(np.isscalar, value)):
        for index, part in enumerate(value):
            yield from _values("{}[{}]".format(name, index), part)
    elif np.asarray(value).dtype.kind in "biuf":
        flat = np.clip(np.nan_to_num(np.asarray(value, float).ravel()), -1e30, 1e30)
        mean = [np.dot(flat, np.cos(np.arange(flat.size))) / flat.size] if flat.size else []
        shaped = "{} of shape {}".format(name, np.shape(value)) if np.shape(value) else name
        yield shaped, [float(number) for number in [*flat[:_SAMPLE], *mean]]
    else:
        yield "{} is {}".format(name, value if isinstance(value, str) else type(value).__name__), []

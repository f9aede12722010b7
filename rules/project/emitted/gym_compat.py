"""What gym and old RLlib did around an environment, and gymnasium does not."""

import functools
import hashlib
import importlib
import re
import secrets
from collections import OrderedDict
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
from ray.rllib.env.multi_agent_env import MultiAgentEnv
from ray.rllib.env.vector_env import VectorEnv
from ray.rllib.env.wrappers.atari_wrappers import wrap_deepmind
from ray.rllib.models import MODEL_DEFAULTS
from ray.tune.registry import ENV_CREATOR, _global_registry, register_env
from ray.tune.search.sample import Domain


def np_random(seed=None):
    """gym's generator: the same seed gives the same numbers as it did."""
    seed = secrets.randbits(64) if seed is None else seed % 2**64
    digest = hashlib.sha512(str(seed).encode()).digest()
    return np.random.RandomState(np.frombuffer(digest[:8], "<u4")), seed


def hash_seed(seed=None, max_bytes=8):
    seed = secrets.randbits(8 * max_bytes) if seed is None else seed
    return int.from_bytes(hashlib.sha512(str(seed).encode()).digest()[:max_bytes], "little")


def create_seed(a=None, max_bytes=8):
    if isinstance(a, str):
        digest = a.encode() + hashlib.sha512(a.encode()).digest()
        return int.from_bytes(digest[:max_bytes], "little")
    return secrets.randbits(8 * max_bytes) if a is None else a % 2 ** (8 * max_bytes)


def four_values(step):
    """A step as gym gave it."""
    obs, reward, terminated, _, info = step
    return obs, reward, terminated, info


def as_arrays(obs):
    """A copy of a dict of observations, with each list as an array."""
    if not isinstance(obs, dict):
        return np.array(obs) if isinstance(obs, list) else obs
    kind = OrderedDict if isinstance(obs, OrderedDict) else dict
    return kind((key, as_arrays(part)) for key, part in obs.items())


def seed_task(env, seed=None):
    """The tasks of classic control then start from the states that they had in gym."""
    is_classic = type(env.unwrapped).__module__.startswith("gymnasium.envs.classic_control")
    env.unwrapped.np_random = np_random(seed)[0] if is_classic else np.random.default_rng(seed)
    return [seed]


class TimeLimit(gym.Wrapper):
    """Terminates at the limit. If it truncated, as gymnasium's does, RLlib would bootstrap."""

    def __init__(self, env, max_episode_steps=None):
        super().__init__(env)
        self._max_episode_steps = max_episode_steps or (env.spec and env.spec.max_episode_steps)
        self._elapsed_steps = 0
        if env.unwrapped.spec:
            env.unwrapped.spec.max_episode_steps = self._max_episode_steps

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.env, name)

    def seed(self, seed=None):
        return self.env.seed(seed) if hasattr(self.env, "seed") else seed_task(self.env, seed)

    def render(self, *args, **kwargs):
        return render(self.env, *args, **kwargs)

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
        never = {"__all__": False} if isinstance(terminated, dict) else False
        return obs, reward, terminated or truncated, never, info


def render(env, *args, **kwargs):
    """gym's wrappers handed `mode` on, and its own tasks took it in each call, or drew a window."""
    while type(env).render is gym.Wrapper.render:
        env = env.env
    if not type(env).render.__module__.startswith("gymnasium."):
        return env.render(*args, **kwargs)
    usual = env.render_mode
    env.render_mode = [*args, *kwargs.values(), usual or "human"][0]
    try:
        return env.render()
    finally:
        env.render_mode = usual


def make(id, **kwargs):
    env = gym.make(id, disable_env_checker=True, **kwargs)
    env.unwrapped.spec = env.spec  # the one that has the limit
    if not hasattr(env.unwrapped, "seed"):
        env.unwrapped.seed = functools.partial(seed_task, env.unwrapped)
    while type(env) in (gym.wrappers.TimeLimit, gym.wrappers.OrderEnforcing):
        env = env.env
    return TimeLimit(env, env.unwrapped.spec.max_episode_steps)


def from_gym(env):
    """For an environment of another package, which may still have gym's interface."""
    if isinstance(env, gym.Env):
        return env
    from shimmy import GymV21CompatibilityV0

    class Shim(GymV21CompatibilityV0):
        def step(self, action):  # Shimmy's own would make one flag of the `done` of each agent.
            obs, reward, done, info = self.gym_env.step(action)
            return obs, reward, done, False, info

    shimmed = Shim(env=env)
    shimmed.spec = None  # gym's, which gymnasium's wrappers cannot read
    return TimeLimit(shimmed)


class OldVectorEnv(VectorEnv):
    """A base for a `VectorEnv` whose methods take and give what they did."""

    def to_base_env(self, *args, **kwargs):
        return _TodaysVectorEnv(self).to_base_env(*args, **kwargs)


class _TodaysVectorEnv(VectorEnv):
    def __init__(self, env):
        super().__init__(env.observation_space, env.action_space, env.num_envs)
        self.env, self.get_sub_environments = env, env.get_sub_environments

    def vector_reset(self, **kwargs):
        return list(self.env.vector_reset()), [{} for _ in range(self.num_envs)]

    def reset_at(self, index, **kwargs):
        return self.env.reset_at(index), {}

    def vector_step(self, actions):
        obs, rewards, dones, infos = map(list, self.env.vector_step(actions))
        return obs, rewards, dones, [False] * self.num_envs, infos


class PettingZooEnv(MultiAgentEnv):
    """For the PettingZoo of Ray 0.8.7's time. In one step, each live agent takes its turn."""

    def __init__(self, env):
        from shimmy.openai_gym_compatibility import _convert_space

        self.aec_env, self.agents = env, list(env.agents)
        self.observation_space = _convert_space(env.observation_spaces[env.agents[0]])
        self.action_space = _convert_space(env.action_spaces[env.agents[0]])

    def reset(self, *, seed=None, options=None):
        self.aec_env.reset(observe=False)
        self.agents = list(self.aec_env.agents)
        return {agent: self.aec_env.observe(agent) for agent in self.agents}, {}

    def step(self, actions):
        game, obs, rewards, dones = self.aec_env, {}, {}, {"__all__": False}
        for agent in (agent for agent in self.agents if agent in actions):
            if dones["__all__"]:
                obs[agent] = game.observe(agent)
            else:
                assert agent == game.agent_selection, "the agents must take turns in their order"
                obs[agent] = game.step(actions[agent], observe=True)
            rewards[agent], dones[agent] = game.rewards[agent], game.dones[agent]
            dones["__all__"] = all(game.dones.values())
        return obs, rewards, dones, {"__all__": False}, {agent: game.infos[agent] for agent in obs}

    def close(self):
        self.aec_env.close()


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
_ROBOTS = "Ant|HalfCheetah|Hopper|Humanoid|Inverted|Pusher|Reacher|Swimmer|Walker2d"
_GAMES = "BeamRider|Breakout|Pong|Qbert|Seaquest|SpaceInvaders|MsPacman|Enduro|Freeway"
MUJOCO_ID = rf"((?:{_ROBOTS})(?:Standup|Pendulum|DoublePendulum)?)-v[123]"
ATARI_ID = rf"(?:[\w-]+(?:NoFrameskip|Deterministic)|(?:{_GAMES})(?:-ram)?)-v[04]"


def make_any(id, **kwargs):
    """Takes an id as gym did."""
    if id in RENAMED_IDS:
        id = RENAMED_IDS[id]
    if re.fullmatch(MUJOCO_ID, id):
        id = re.sub(MUJOCO_ID, r"\1-v4", id)
    if re.fullmatch(ATARI_ID, id):
        importlib.import_module("ale_py")  # which registers its games
        if "Deterministic" in id:
            kwargs.setdefault("frameskip", 3 if id.startswith("SpaceInvaders") else 4)
        if "-ram" in id:
            kwargs.setdefault("obs_type", "ram")
        id = re.sub("Deterministic|-ram", "", id)
    if id in gym.registry:
        return make(id, **kwargs)
    import gym as old_gym

    return from_gym(old_gym.make(id, **kwargs))


# A wrapper inherits these, which would hide the environment's own.
_ON_THE_BASES = {
    *("action_spaces", "agents", "close", "max_num_agents", "metadata", "np_random", "num_agents"),
    *("observation_spaces", "possible_agents", "render", "spec", "unwrapped"),
}


class Around:
    """RLlib handed callbacks the environment itself, so its attributes are read and set there."""

    def __init__(self, env, **own):
        spaces = {"observation_space": env.observation_space, "action_space": env.action_space}
        vars(self).update(spaces | own, env=env)

    def __getattribute__(self, name):
        return getattr(self.env, name) if name in _ON_THE_BASES else super().__getattribute__(name)

    def __getattr__(self, name):
        if name.startswith("__") or name == "env":
            raise AttributeError(name)
        return getattr(self.env, name)

    def __setattr__(self, name, value):
        if name in vars(self):
            vars(self)[name] = value
        else:
            setattr(self.env, name, value)


class Episodes(Around):
    """Ends episodes as the settings `horizon`, `soft_horizon` and `no_done_at_end` did."""

    def __init__(self, env, **settings):
        super().__init__(env, _episode=SimpleNamespace(**settings, steps=0, goes_on_from=None))

    def reset(self, **kwargs):
        episode = self._episode
        obs, episode.steps, episode.goes_on_from = episode.goes_on_from, 0, None
        return self.env.reset(**kwargs) if obs is None else (obs, {})

    def _ending(self, obs, done):
        """Terminated and truncated. RLlib bootstraps from the value of a truncated step."""
        episode = self._episode
        episode.steps += 1
        is_cut = not done and episode.steps == episode.horizon
        if is_cut and episode.soft_horizon:
            episode.goes_on_from = obs
        bootstraps = episode.no_done_at_end or (is_cut and episode.soft_horizon)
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
        if self._episode.no_done_at_end:
            return obs, rewards, {"__all__": False}, {**dones, "__all__": truncated}, infos
        return obs, rewards, {**dones, "__all__": terminated}, {"__all__": truncated}, infos


def _episodes(env, horizon=None, soft_horizon=False, no_done_at_end=False):
    kind = MultiAgentEpisodes if isinstance(env, MultiAgentEnv) else SingleAgentEpisodes
    return kind(env, horizon=horizon, soft_horizon=soft_horizon, no_done_at_end=no_done_at_end)


def _env_of(config, env):
    """A config that an earlier run saved names the wrapped environment: "maze+horizon=9"."""
    env = env or config["env"]
    is_unknown = isinstance(env, str) and not _global_registry.contains(ENV_CREATOR, env)
    return env.partition("+")[0] if is_unknown else env


def with_gym_ids(config, env=None):
    """RLlib would make a gym id itself, with a time limit that truncates."""
    env = _env_of(config, env)
    for one in env["grid_search"] if isinstance(env, dict) else [env]:
        if isinstance(one, str) and not _global_registry.contains(ENV_CREATOR, one):
            register_env(one, lambda _, id=one: make_any(id))
    return {**config, "env": env, "_is_atari": False}  # or RLlib makes the id to find out


def with_atari(config, env=None):
    """Today's RLlib would neither skip the frames of a game that it did not make, nor clip."""
    if config.get("preprocessor_pref", "deepmind") != "deepmind":
        return {**config, "env": env or config["env"]}
    model = {**MODEL_DEFAULTS, **config.get("model", {})}

    def wrap(game):
        skips = "NoFrameskip" in game.unwrapped.spec.id
        return wrap_deepmind(game, model["dim"], model["framestack"], skips)

    env = env or config["env"]
    names = env["grid_search"] if isinstance(env, dict) else [env]
    if not all(re.fullmatch(ATARI_ID, str(name)) and "-ram" not in name for name in names):
        return {**config, "env": env}
    clips = True if config.get("clip_rewards") is None else config["clip_rewards"]
    config = {**config, "clip_rewards": clips, "preprocessor_pref": "rllib"}
    return _with_wrapped_env(config, env, "+deepmind", wrap)


def _with_wrapped_env(config, env, suffix, wrap):
    env = _env_of(config, env)
    if isinstance(env, dict):
        configs = [_with_wrapped_env({}, one, suffix, wrap) for one in env["grid_search"]]
        return {**config, "env": {"grid_search": [one["env"] for one in configs]}}
    create = env if isinstance(env, type) else _global_registry.get(ENV_CREATOR, env)
    name = getattr(env, "__name__", env) + suffix
    register_env(name, lambda env_config: wrap(create(env_config)))
    return {**config, "env": name}


def with_horizon(config, env=None):
    """Moves the settings that end an episode, which RLlib no longer has, into the environment.

    With no `horizon`, it took the limit in the environment's `spec`.
    """
    config = dict(config)
    settings = {key: config.get(key) for key in ("horizon", "soft_horizon", "no_done_at_end")}
    if (evaluation := config.get("evaluation_config") or {}).keys() & settings.keys():
        own = {**settings, "env": env or config["env"], **evaluation}
        config["evaluation_config"] = with_horizon(own)
    if isinstance(grid := settings["horizon"], dict):
        each = [with_horizon({**config, "horizon": one}, env)["env"] for one in grid["grid_search"]]
        lists = (one["grid_search"] if isinstance(one, dict) else [one] for one in each)
        names = [name for names in lists for name in names]
        return {**config, "horizon": None, "env": {"grid_search": names}}
    if any(isinstance(value, (dict, Domain)) for value in settings.values()):
        raise ValueError(f"{settings} cannot be searched over: put it into env_config.")

    def wrap(made):
        spec = getattr(getattr(made, "unwrapped", made), "spec", None)
        own = settings | {"horizon": settings["horizon"] or getattr(spec, "max_episode_steps", 0)}
        return _episodes(made, **own) if any(own.values()) else made

    suffix = "".join(f"+{key}={value}" for key, value in settings.items() if value)
    return _with_wrapped_env(config, env, suffix or "+limited", wrap)


def _as_float32(space):
    if isinstance(space, gym.spaces.Tuple):
        return gym.spaces.Tuple(map(_as_float32, space))
    if isinstance(space, gym.spaces.Dict):
        return gym.spaces.Dict([(key, _as_float32(part)) for key, part in space.items()])
    if not isinstance(space, gym.spaces.Box):
        return space
    low, high = space.low.astype(np.float32), space.high.astype(np.float32)
    # A clipped action must not round to just outside the environment's own bounds.
    low = np.where(low < space.low, np.nextafter(low, high), low)
    return gym.spaces.Box(low, np.where(high > space.high, np.nextafter(high, low), high))


def with_float_actions(config, env=None):
    """A Box of any type got a Gaussian's float32. Today one of integers would get categories."""

    def wrap(made):
        wrapped = _episodes(made)
        wrapped.action_space = _as_float32(made.action_space)
        return wrapped

    if policies := config.get("multiagent", {}).get("policies"):
        specs = {k: (*v[:2], _as_float32(v[2]), *v[3:]) for k, v in policies.items()}
        config = {**config, "multiagent": {**config["multiagent"], "policies": specs}}
    return _with_wrapped_env(config, env, "+float32", wrap)


class Observed(Around, MultiAgentEnv):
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
        f"+{getattr(function, '__name__', 'observed')}",
        {**config, "multiagent": agents},
    )
    return _with_wrapped_env(config, env, suffix, lambda made: Observed(made, function=function))


PREPROCESSORS = {}


def register_custom_preprocessor(name, preprocessor_class):
    PREPROCESSORS[name] = preprocessor_class


class Preprocessed(Around, gym.Env):
    def __init__(self, env, preprocessor_class, options):
        preprocessor = preprocessor_class(env.observation_space, options)
        space = gym.spaces.Box(-np.inf, np.inf, preprocessor.shape)
        space.preprocessor = preprocessor  # which takes it to the policy, for `preprocessed`
        super().__init__(env, observation_space=space)

    def _transformed(self, obs, *rest):
        return np.asarray(self.observation_space.preprocessor.transform(obs), np.float32), *rest

    def reset(self, **kwargs):
        return self._transformed(*self.env.reset(**kwargs))

    def step(self, action):
        return self._transformed(*self.env.step(action))


def preprocessed(algorithm, obs):
    """`compute_action` applied the custom preprocessor, if there was one."""
    space = getattr(algorithm.get_policy(), "observation_space", None)
    return space.preprocessor.transform(obs) if hasattr(space, "preprocessor") else obs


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
        config, env, f"+{name}", lambda made: Preprocessed(made, kind, options)
    )


def for_each(experiments, change):
    """Applies one of the `with_` functions to each experiment of a table."""
    specs = {name: dict(spec) for name, spec in experiments.items()}
    for spec in specs.values():
        spec["config"] = change(spec.get("config", {}), spec.pop("env", None))
    return specs

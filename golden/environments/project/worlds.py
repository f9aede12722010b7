import gym
import gym.spaces
import numpy as np
from arcade import Claw
from gym.utils import seeding
from ray.rllib.env import MultiAgentEnv


class Dice:
    """No environment, though it has the same methods."""

    def reset(self):
        self.total = 0
        return [0, 0]

    def step(self, pips):
        self.total += pips
        return [self.total, pips], pips, self.total > 9, {}


class Race(gym.Env):
    def __init__(self, config=None):
        self.observation_space = gym.spaces.Box(0, 20, (2,))
        self.action_space = gym.spaces.Discrete(2)
        self.dice, self.laps = Dice(), 0
        self.seed(0)

    def seed(self, seed=None):
        self.np_random, seed = seeding.np_random(seed)
        return [seed]

    def reset(self):
        """Back to the start."""
        # One more lap.
        self.laps += 1
        return self.dice.reset()

    def step(self, action):
        place, reward, done, info = self.dice.step(int(self.np_random.randint(1, 4)) + action)
        return (
            place,
            reward,
            done,
            info,
        )


class Doubled(gym.Wrapper):
    def reset(self):
        obs = self.env.reset()
        return np.array(obs) * 2

    def step(self, action):
        result = self.env.step(action)
        return self._doubled(*result)

    def _doubled(self, obs, reward, done, info):
        return np.array(obs) * 2, reward + self.laps, done, info


class Counted(gym.Wrapper):
    def reset(self, **kwargs):
        self.count = 0
        return self.env.reset(**kwargs)

    def step(self, action):
        self.count += 1
        return self.env.step(action)


class Gauges(object):
    def __init__(self):
        self.action_space = gym.spaces.Discrete(2)
        self.observation_space = gym.spaces.Dict(
            speed=gym.spaces.Box(0, 9, (1,)), fuel=gym.spaces.Box(0, 9, (2,)))

    def reset(self):
        return {"speed": [1.0], "fuel": [2.0, 3.0]}

    def step(self, action):
        return self.reset(), 1.0, False, {}


class Pair(gym.Env):
    observation_space = gym.spaces.Tuple([gym.spaces.Box(0, 3, (2,)), gym.spaces.Discrete(3)])
    action_space = gym.spaces.Discrete(2)

    def reset(self):
        return [1, 0], 2

    def step(self, action):
        return ([2, 0], action), 0.0, True, {}


class Relay(MultiAgentEnv):
    """Several races at once."""

    def __init__(self, count):
        self.num_agents = count
        self.agents = [Race() for _ in range(count)]
        self.observation_space = self.agents[0].observation_space
        self.action_space = self.agents[0].action_space

    def reset(self):
        return {i: race.reset() for i, race in enumerate(self.agents)}

    def step(self, actions):
        obs, rewards, dones, infos = {}, {}, {}, {}
        for i, action in actions.items():
            obs[i], rewards[i], dones[i], infos[i] = self.agents[i].step(action)
        dones["__all__"] = any(dones.values())
        return obs, rewards, dones, infos


class Cabinet(gym.Env):
    def __init__(self):
        self.claw = Claw()
        self.observation_space = self.claw.observation_space
        self.action_space = self.claw.action_space

    def reset(self):
        return self.claw.reset()

    def step(self, action):
        return self.claw.step(action)


gym.register("Race-v0", entry_point="worlds:Race", max_episode_steps=2)

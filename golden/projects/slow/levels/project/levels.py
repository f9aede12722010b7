import gym


class Levels(gym.Env):
    def __init__(self, cfg):
        self.horizon, self.level = cfg["horizon"], 1
        self.observation_space = gym.spaces.Discrete(cfg["levels"] + 1)
        self.action_space = gym.spaces.MultiDiscrete([2, 3])

    def set_level(self, level):
        self.level = level

    def reset(self):
        self.t, self.pay = 0, self.level
        return self.level

    def step(self, action):
        self.t += 1
        done = False
        if self.t >= self.horizon:
            done = True
        result = self.level, self.pay, done, dict()
        return result

import gym


class Walker(gym.Env):
    observation_space = gym.spaces.Box(-1, 1, [2])
    action_space = gym.spaces.Box(-1, 1, [2])

    def __init__(self, bonus):
        self.bonus = bonus

    def reset(self):
        return self.observation_space.sample()

    def step(self, action):
        assert abs(action).max() <= 1
        return self.reset(), self.bonus, False, {}

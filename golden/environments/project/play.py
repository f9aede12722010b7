"""Prints what each environment gives. The migrated script must print the same."""
import gym
import numpy as np
from arcade import Claw
from gym.wrappers import TimeLimit

from worlds import Cabinet, Counted, Doubled, Gauges, Pair, Race, Relay


def show(*values):
    print(*[np.asarray(value, float).tolist() for value in values])


def play(world):
    show(world.reset())
    done = False
    while not done:
        obs, reward, done, info = world.step(1)
        show(obs, reward, done, info.get("TimeLimit.truncated", False))


race = Counted(Doubled(Race()))
race.seed(7)
play(race)
show(race.count, race.laps)
play(TimeLimit(Race(), 2))
play(gym.make("Race-v0"))
play(gym.make("Claw-v0"))
play(Counted(Claw()))
play(Cabinet())

gauges = Gauges()
print(list(gauges.observation_space.spaces))
show(gauges.step(0)[0]["fuel"], len(gauges.step(0)))

pair = Pair()
pair.seed(1)
left, right = pair.reset()
show(left, right, len(pair.step(1)[3]))

relay = Relay(2)
show(relay.reset()[1], relay.num_agents)
obs, rewards, dones, _ = relay.step({0: 0, 1: 1})
show(obs[1], rewards[0], dones["__all__"])

car = gym.make("MountainCar-v0")
car.seed(3)
car.reset()
show([car.step(1)[2] for _ in range(200)].index(True), car.goal_position)

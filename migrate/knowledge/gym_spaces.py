"""The spaces of the environments that gym itself had, which early checkpoints name but lack."""

import re

_FRAMES = "Box(0, 255, (84, 84, 4), dtype=uint8)"  # as RLlib's Atari wrappers made them
_LANDER = "Box(-inf, inf, (8,))"
_SPACES = {
    r"CartPole-v[01]": ("Box(-inf, inf, (4,))", "Discrete(2)"),
    r"MountainCar-v0": ("Box([-1.2, -0.07], [0.6, 0.07])", "Discrete(3)"),
    r"MountainCarContinuous-v0": ("Box([-1.2, -0.07], [0.6, 0.07])", "Box(-1, 1, (1,))"),
    r"Pendulum-v[01]": ("Box([-1, -1, -8], [1, 1, 8])", "Box(-2, 2, (1,))"),
    r"Acrobot-v1": ("Box(-inf, inf, (6,))", "Discrete(3)"),
    r"FrozenLake-v[01]": ("Discrete(16)", "Discrete(4)"),
    r"Taxi-v[23]": ("Discrete(500)", "Discrete(6)"),
    r"LunarLander-v2": (_LANDER, "Discrete(4)"),
    r"LunarLanderContinuous-v2": (_LANDER, "Box(-1, 1, (2,))"),
    r"BipedalWalker(Hardcore)?-v[23]": ("Box(-inf, inf, (24,))", "Box(-1, 1, (4,))"),
    r"(Pong|SpaceInvaders|Qbert)(NoFrameskip|Deterministic)?-v[04]": (_FRAMES, "Discrete(6)"),
    r"Breakout(NoFrameskip|Deterministic)?-v[04]": (_FRAMES, "Discrete(4)"),
    r"BeamRider(NoFrameskip|Deterministic)?-v[04]": (_FRAMES, "Discrete(9)"),
}


def spaces_of(environment: object) -> tuple[str, str] | None:
    """Those of its observations and its actions, as a scenario spells them."""
    names = (name for name in _SPACES if re.fullmatch(name, str(environment)))
    return _SPACES.get(next(names, ""))

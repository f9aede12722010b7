"""What became of gym's names and environments. Tests hold these tables to both libraries."""

import re

from rnn_migrate.knowledge import gone_names

WRAPPERS = ("Wrapper", "ObservationWrapper", "ActionWrapper", "RewardWrapper")

# Names are those under `gym.`, unless they begin with it.
MOVED = {
    "spaces.dict_space": "spaces.dict",
    "spaces.tuple_space": "spaces.tuple",
    **{
        f"wrappers.{module}": "wrappers"
        for module in (
            *("clip_action", "filter_observation", "flatten_observation", "resize_observation"),
            "rescale_action",
        )
    },
}
# Gone, or with another meaning: the project gets its own, under the name on the right.
CHANGED = {
    **{f"utils.seeding.{name}": name for name in ("np_random", "create_seed", "hash_seed")},
    "wrappers.TimeLimit": "TimeLimit",
    "wrappers.time_limit.TimeLimit": "TimeLimit",
}
MAKE = ("gym.make", "gym.envs.make", "gym.envs.registration.make")
REGISTER = ("gym.register", "gym.envs.register", "gym.envs.registration.register")
GONE = {
    **dict.fromkeys(gone_names.FROM_GYM, "copy what you need from gym"),
    **dict.fromkeys(
        (
            f"envs.mujoco.{name}"
            for robot in (
                *("Ant", "Half_Cheetah", "Hopper", "Humanoid", "HumanoidStandup", "Pusher"),
                *(
                    "Inverted_Pendulum",
                    "Inverted_Double_Pendulum",
                    "Reacher",
                    "Swimmer",
                    "Walker2d",
                ),
            )
            for name in (robot.replace("_", "") + "Env", robot.lower(), f"{robot.lower()}_v3")
        ),
        "derive from the class in the `_v4` module, which runs on the package mujoco",
    ),
    **dict.fromkeys(
        ("envs.algorithmic", "envs.robotics", "envs.unittest", "utils.closer", "utils.reraise"),
        "copy what you need from gym",
    ),
    **dict.fromkeys(
        (f"logger.{name}" for name in ("DEBUG", "INFO", "debug", "info", "set_level", "setLevel")),
        "set `gymnasium.logger.min_level`, or use `logging`",
    ),
    **dict.fromkeys(
        ("wrappers.Monitor", "wrappers.monitor", "wrappers.monitoring"),
        "use `RecordVideo` and `RecordEpisodeStatistics`",
    ),
    **dict.fromkeys(
        ("envs.registry.all", "envs.registry.env_specs", "envs.registration.registry.env_specs"),
        "`gymnasium.registry` is a plain dict of specs",
    ),
    **dict.fromkeys(("GoalEnv", "core.GoalEnv"), "it is in gymnasium-robotics"),
    "wrappers.dict": "use `FilterObservation` and `FlattenObservation`",
    "wrappers.gray_scale_observation": "use `GrayscaleObservation`",
    "envs.atari": "Atari games are in ale-py",
    "envs.classic_control.rendering": "to render, draw with pygame as gymnasium's own tasks do",
    "spaces.prng": "seed each space with its own `seed`",
    "wrappers.FlattenDictWrapper": "use `FilterObservation` and `FlattenObservation`",
    "wrappers.FrameStack": "use `FrameStackObservation`",
    "wrappers.GrayScaleObservation": "use `GrayscaleObservation`",
    "wrappers.frame_stack": "use `FrameStackObservation`",
}

# In a subclass of one of gym's tasks: its attributes, and the methods of its `np_random`.
TASK_MEMBERS = {"steps_beyond_done": "steps_beyond_terminated"}
GENERATOR_METHODS = {"randint": "integers", "random_sample": "random"}
GENERATOR_METHODS_OF_A_SHAPE = {"rand": "random", "randn": "standard_normal"}

# The same dynamics and limits under the same id.
KEPT_IDS = (
    *("Acrobot-v1", "CartPole-v0", "CartPole-v1"),
    *("MountainCar-v0", "MountainCarContinuous-v0", "Taxi-v3"),
)
DISCRETE_IDS = {*KEPT_IDS} - {"MountainCarContinuous-v0"}  # by their actions
# Gymnasium has only a later version, whose dynamics or rewards were corrected.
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
# What each kind of id now needs installed.
SIMULATORS = {MUJOCO_ID: ("mujoco", "imageio"), ATARI_ID: ("ale-py", "opencv-python-headless")}


def next_step(name: str) -> str | None:
    """For a name that gymnasium lacks."""
    return next((step for old, step in GONE.items() if f"{name}.".startswith(f"{old}.")), None)


def simulator_of(env_id: str) -> str | None:
    """The package that now runs an environment of gym's."""
    return next(
        (needs[0] for kind, needs in SIMULATORS.items() if re.fullmatch(kind, env_id)), None
    )


# Other libraries that a project may hand its environments to.
STEP_ENVIRONMENTS = (
    *("baselines", "stable_baselines", "stable_baselines3", "sample_factory", "rlmeta", "tianshou"),
    *("garage", "tensorforce", "spinup", "tf_agents", "pfrl", "chainerrl", "rlpyt", "rl"),
)

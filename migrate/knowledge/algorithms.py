"""Old RLlib's algorithms: what they were called, and what runs them today."""

import functools
import re

from rnn_migrate.knowledge.releases import RayVersion
from rnn_migrate.knowledge.targets import NEWEST_TARGET

# Today's algorithm whose config each one takes. A3C, A2C and PG get their own loss on PPO's.
RUNS_ON = {
    **{name: name for name in ("PPO", "IMPALA", "APPO", "DQN", "SAC", "MARWIL")},
    **dict.fromkeys(("A3C", "A2C", "PG"), "PPO"),
}

# Those that are not migrated, with the nearest that Ray 2.9 and later have.
REMOVED = {
    **{name: name for name in ("BC", "CQL")},
    "DREAMER": "DreamerV3",
    **dict.fromkeys(("DDPG", "TD3", "APEX_DDPG", "contrib/MADDPG"), "SAC"),
    **dict.fromkeys(("APEX", "SimpleQ", "QMIX", "APEX_QMIX", "R2D2"), "DQN"),
    **dict.fromkeys(("ES", "ARS", "DDPPO", "MAML", "MBMPO", "contrib/AlphaZero"), "PPO"),
}

# Functions that give an algorithm's class for its name.
CLASS_LOOKUPS = ("get_agent_class", "get_trainer_class", "get_algorithm_class", "get_trainable_cls")

_CLASS_STEMS = {
    **{name.rpartition("/")[2]: name for name in (*RUNS_ON, *REMOVED)},
    "Impala": "IMPALA",
    "Apex": "APEX",
    "ApexDQN": "APEX",
    "ApexDDPG": "APEX_DDPG",
    "QMix": "QMIX",
    "ApexQMix": "APEX_QMIX",
}
_BY_MODULE = {name.lower(): name for name in _CLASS_STEMS.values()} | {"simple_q": "SimpleQ"}
_CLASSIC = (
    r".*(?:classic_algorithms|trainer_compat)_*\.Classic(\w+)"  # as a migrated project has them
)
_PACKAGES = r"ray\.rllib\.(?:agents\.|algorithms\.|contrib\.)?"


def is_algorithm(name: object) -> bool:
    return isinstance(name, str) and (name in RUNS_ON or name in REMOVED)


def algorithms_named_in(text: str) -> set[str]:
    """As a string, as the `run` of a YAML file, or by a trainer's class."""
    stems = re.findall(r"""["'](\w+)["']|\brun: *(\w+)|\b(\w+)(?:Trainer|Agent)\b""", text)
    return {_CLASS_STEMS[stem] for found in stems for stem in found if stem in _CLASS_STEMS}


@functools.lru_cache(maxsize=4096)
def algorithm_of_class(dotted: str) -> str | None:
    """So "ray.rllib.agents.ppo.PPOTrainer" gives "PPO", as do its earlier and later names."""
    stock = rf"{_PACKAGES}[a-z0-9_.]+\.([A-Z]\w*?)(?:Trainer|Agent)?"
    match = re.fullmatch(stock, dotted) or re.fullmatch(_CLASSIC, dotted)
    return _CLASS_STEMS.get(match[1]) if match else None


def algorithm_of_policy(dotted: str) -> str | None:
    """So "ray.rllib.agents.ppo.ppo_policy.PPOTFPolicy" gives "PPO"."""
    policy = r"(\w+?)(?:TF\d?|Torch)?Policy(?:Graph)?"
    match = re.fullmatch(rf"{_PACKAGES}[a-z0-9_.]+\.{policy}", dotted)
    return {"VTrace": "IMPALA", "AsyncPPO": "APPO", **_CLASS_STEMS}.get(match[1]) if match else None


def algorithm_of_defaults(dotted: str) -> str | None:
    """So "ray.rllib.agents.ppo.DEFAULT_CONFIG" gives "PPO"."""
    match = re.fullmatch(rf"{_PACKAGES}(?:\w+\.)?(\w+)\.(?:(\w+)_)?DEFAULT_CONFIG", dotted)
    return _BY_MODULE.get((match[2] or match[1]).lower()) if match else None


def algorithm_of_module(dotted: str) -> str | None:
    """So "ray.rllib.agents.es", and anything in it, gives "ES"."""
    match = re.match(r"ray\.rllib\.agents\.(\w+)", dotted)
    return _BY_MODULE.get(match[1]) if match else None


def needs_buffer_mended(algorithm: str, target: RayVersion) -> bool:
    """On the old API stack, today's class fails to build its own replay buffer."""
    return algorithm in ("DQN", "SAC") and target >= NEWEST_TARGET


def todays_class(algorithm: str, target: RayVersion) -> str:
    base = RUNS_ON[algorithm]
    name = "Impala" if base == "IMPALA" and target < NEWEST_TARGET else base
    return f"ray.rllib.algorithms.{base.lower()}.{name}"

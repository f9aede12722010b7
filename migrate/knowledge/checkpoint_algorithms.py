"""What gives away the algorithm that wrote a checkpoint."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

from rnn_migrate.knowledge.algorithms import is_algorithm

CONVERTIBLE = ("PPO", "APPO", "IMPALA", "A3C", "A2C", "PG", "DQN")
WITH_TARGET_NETWORK = ("APPO", "DQN")
# Algorithms that a checkpoint cannot tell from another, whose policy they have or extend.
SAME_POLICY = {"A3C": ("A2C",), "DQN": ("APEX", "SimpleQ", "R2D2", "DDPG"), "PPO": ("DDPPO",)}

# What a policy's class is called, before its framework.
_POLICY_STEMS = {
    **{name: name for name in (*CONVERTIBLE, "SAC", "DDPG", "SimpleQ", "R2D2", "MARWIL", "CQL")},
    **{name: name for name in ("MAML", "MBMPO", "CRR", "Dreamer", "SlateQ", "RNNSAC")},
    **{"AsyncPPO": "APPO", "VTrace": "IMPALA", "Impala": "IMPALA", "QMix": "QMIX"},
}
# Parts of the names of weights. The first that is found counts.
_WEIGHT_MARKS = {
    "log_alpha": "SAC",
    "/target_policy/": "DDPG or TD3",
    "/actor_hidden_": "DDPG or TD3",
    "policy_model.action_": "DDPG or TD3",
    "q_func/": "DQN",
    "advantage_module.": "DQN",
    "/hidden_0_1/": "DQN",
    "/target_func/": "APPO",
}
# Keys of a trial's config that only one algorithm takes. The first that is found counts.
_CONFIG_MARKS = {
    **dict.fromkeys(("Q_model", "q_model_config", "target_entropy"), "SAC"),
    **dict.fromkeys(("actor_hiddens", "critic_lr"), "DDPG or TD3"),
    "burn_in": "R2D2",
    **dict.fromkeys(("dueling", "double_q", "num_atoms", "hiddens"), "DQN"),
    **dict.fromkeys(("sgd_minibatch_size", "vf_clip_param"), "PPO"),
}
_WHOLE_CONFIG_MARKS = {"beta": "MARWIL", "target_network_update_freq": "SimpleQ"}


def algorithm_of_policy(class_name: str) -> str | None:
    """So "PPOTF1Policy" gives "PPO". A2C has the policy of A3C."""
    match = re.match(r"(\w+?)(TF[12]?|Torch)Policy", class_name.rpartition(".")[2])
    return _POLICY_STEMS.get(match[1]) if match else None


def algorithm_of_weights(names: Iterable[str]) -> str | None:
    text = "\n".join(names)
    return next((name for part, name in _WEIGHT_MARKS.items() if part in text), None)


def algorithm_of_config(config: Mapping[str, object]) -> str | None:
    """A trainer that ran without Tune wrote its whole config, in which a missing key tells too."""
    is_whole = {"tf_session_args", "batch_mode", "observation_filter"} <= config.keys()
    if "vtrace" in config:
        return "APPO" if "clip_param" in config else "IMPALA" if is_whole else None
    marked = next((name for key, name in _CONFIG_MARKS.items() if key in config), None)
    if marked or not is_whole:
        return marked
    if "vf_loss_coeff" in config:
        return "A3C" if config.get("sample_async") else "A2C"
    return next((name for key, name in _WHOLE_CONFIG_MARKS.items() if key in config), "PG")


def algorithm_of_trial(folder_name: str) -> str | None:
    """Tune names a trial's folder as in "A2C_CartPole-v0_0_2019-12-01_10-00-00abcd".

    People shorten that to "A2C".
    """
    match = re.fullmatch(
        r"([A-Z0-9a-z]+?)(Trainer)?(_.+_\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d.*)?", folder_name
    )
    return match[1] if match and is_algorithm(match[1]) else None

"""Trains converted folders as a user would, and writes what happened as JSON.

    on_local_cluster.py train_on.py JOBS_JSON RESULT_JSON

Each job is a function's name and its arguments.
"""

import json
import sys
import warnings
from pathlib import Path

import gymnasium
import numpy as np
import tensorflow as tf  # before RLlib, which would otherwise switch eager mode off
from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.algorithms.appo import APPOConfig
from ray.rllib.algorithms.impala import ImpalaConfig
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.env import MultiAgentEnv

from tests.training.data.salary_task import Salary

OBSERVATION, ACTION = gymnasium.spaces.Box(-9, 9, (6,)), gymnasium.spaces.Discrete(3)
AGENTS = ("left", "right")


class SalaryEnv(gymnasium.Env):
    """It ends by its time limit, which old Ray did not tell from any other end."""

    observation_space, action_space = OBSERVATION, ACTION

    def __init__(self, config=None):
        self.task = Salary()

    def reset(self, *, seed=None, options=None):
        return self.task.reset(), {}

    def step(self, action):
        observation, reward, done = self.task.step(action)
        return observation, reward, False, done, {}


class Luck(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Box(-1, 1, (4,)), ACTION

    def __init__(self, config=None):
        self.steps = 0

    def reset(self, *, seed=None, options=None):
        return self.observation_space.sample(), {}

    def step(self, action):
        self.steps += 1
        return self.reset()[0], np.random.randn(), self.steps % 12 == 0, False, {}


class TwoAgents(MultiAgentEnv):
    def __init__(self, config=None):
        super().__init__()
        self.agents = self.possible_agents = list(AGENTS)
        self.observation_spaces = dict.fromkeys(AGENTS, OBSERVATION)
        self.action_spaces = dict.fromkeys(AGENTS, ACTION)

    def reset(self, *, seed=None, options=None):
        return dict.fromkeys(AGENTS, np.full(6, 5, np.float32)), {}

    def step(self, actions):
        ends = {"__all__": np.random.rand() < 0.2}
        return self.reset()[0], dict.fromkeys(AGENTS, 1.0), ends, {"__all__": False}, {}


def build(folder, config, framework=None, **settings):
    from rnn_migrate import Converted

    runners = "num_env_runners" if hasattr(config, "num_env_runners") else "num_rollout_workers"
    config.update_from_dict({"env": SalaryEnv, runners: 0, "num_gpus": 0, "seed": 0, **settings})
    return Converted(folder).build(config.framework(framework) if framework else config)


def stats_of(result, policy="default_policy"):
    if "learners" in result:
        return result["learners"][policy]
    return result["info"]["learner"][policy]["learner_stats"]


def weights_of(algorithm, policy="default_policy"):
    if algorithm.config.get("enable_rl_module_and_learner", False):
        weights = algorithm.learner_group.get_weights()[policy]
    else:
        weights = algorithm.get_policy(policy).get_weights()
    arrays = weights.values() if isinstance(weights, dict) else weights
    return [np.array(array).tolist() for array in arrays]


def value_losses(folder, framework, iterations, save_to=None):
    algorithm = build(folder, PPOConfig(), framework)
    losses = [float(stats_of(algorithm.train())["vf_loss"]) for _ in range(iterations)]
    if save_to:
        algorithm.save(save_to)
    return {"losses": losses, "weights": weights_of(algorithm)}


def reopened(checkpoint):
    """In a process that has never seen the converted folder, or rnn-migrate."""
    algorithm = Algorithm.from_checkpoint(checkpoint)
    weights = weights_of(algorithm)
    loss = float(stats_of(algorithm.train())["vf_loss"])
    return {"weights": weights, "loss": loss, "tool": "rnn_migrate" in sys.modules}


def first_iteration(folder, framework):
    algorithm = build(folder, PPOConfig(), framework)
    before = weights_of(algorithm)
    result = algorithm.train()
    stats = stats_of(result)
    moves = [np.subtract(*pair) for pair in zip(weights_of(algorithm), before, strict=True)]
    return {
        "steps": result.get("num_env_steps_sampled_lifetime") or result["timesteps_total"],
        "iteration": result["training_iteration"],
        "kl_coeff": float(stats.get("cur_kl_coeff", stats.get("curr_kl_coeff"))),
        "moves": [float(min(map(np.min, moves))), float(max(map(np.max, moves)))],
    }


def two_policies(folder, runners=0):
    mapping = {"policy_mapping_fn": lambda agent, *_, **__: agent}
    config = PPOConfig().multi_agent(**mapping)
    algorithm = build(folder, config, env=TwoAgents, num_env_runners=runners)
    before = {name: weights_of(algorithm, name) for name in AGENTS}
    counts = [filter_count(algorithm)]
    stats = stats_of(algorithm.train(), "right")
    return {
        "trained": [name for name in AGENTS if weights_of(algorithm, name) != before[name]],
        "lr": float(stats.get("cur_lr", stats.get("default_optimizer_learning_rate"))),
        "acting": [algorithm.config.clip_actions, algorithm.config.normalize_actions],
        "filter_counts": [*counts, filter_count(algorithm)],
    }


def filter_count(algorithm):
    """Where the runners' statistics meet."""
    if not algorithm.config.enable_rl_module_and_learner:
        return algorithm.env_runner.filters["left"].running_stats.n
    scale = (algorithm.env_to_module_connector or algorithm.env_runner._env_to_module)[0]
    return sum(sums.get("left", [0])[0] for sums in scale.get_state().values())


def episode_lengths(folder, env, save_to=None):
    """`env` is a class of this module, or else an id under which gymnasium makes one."""
    gymnasium.register("Salary-v0", lambda: SalaryEnv(), max_episode_steps=2)
    config = PPOConfig()
    if env == "TwoAgents":
        config.multi_agent(policy_mapping_fn=lambda agent, *_, **__: agent)
    algorithm = build(folder, config, env=globals().get(env, env))
    lengths = algorithm.train()["env_runners"]
    if save_to:
        algorithm.save(save_to)
    return int(lengths.get("episode_len_max") or max(lengths["hist_stats"]["episode_lengths"]))


def length_when_reopened(checkpoint):
    result = Algorithm.from_checkpoint(checkpoint).train()
    return float(result["env_runners"]["episode_len_mean"])


def acting_error(folder, framework):
    """Between a runner's logits, and those for the previous step that its batch records."""
    algorithm = build(folder, PPOConfig(), framework, env=Luck)
    policy, batch = algorithm.get_policy(), algorithm.env_runner.sample()["default_policy"]
    first = max(batch.split_by_episode(), key=len)
    state, action, reward, errors = policy.get_initial_state(), 0, 0.0, []
    for step in range(len(first)):
        _, state, extra = algorithm.compute_single_action(
            first["obs"][step], state, prev_action=action, prev_reward=reward, full_fetch=True
        )
        errors.append(abs(extra["action_dist_inputs"] - first["action_dist_inputs"][step]).max())
        action, reward = first["actions"][step], first["rewards"][step]
    return float(max(errors))


def other_algorithm(folder, name, framework=None):
    config = {"APPO": APPOConfig, "IMPALA": ImpalaConfig, "PPO": PPOConfig}[name]()
    quick = {"min_time_s_per_iteration": 0, "num_learners": 0, "eager_tracing": False}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        algorithm = build(folder, config, framework, train_batch_size=100, **quick)
    before = weights_of(algorithm)
    for _ in range(50):  # The learner of IMPALA and APPO has a thread of its own.
        algorithm.train()
        if moved := weights_of(algorithm) != before:
            break
    algorithm.stop()
    ours = [
        str(w.message) for w in caught if w.category is UserWarning and "_migrate" in w.filename
    ]
    return {"class": type(algorithm).__name__, "moved": moved, "warnings": ours}


if __name__ == "__main__":
    assert tf.executing_eagerly()
    jobs = json.loads(sys.argv[1]).items()
    found = {key: globals()[name](*arguments) for key, (name, *arguments) in jobs}
    Path(sys.argv[2]).write_text(json.dumps(found))

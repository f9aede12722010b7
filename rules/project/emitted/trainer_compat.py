"""Old trainer code on today's RLlib: what could not be changed where it stands."""

import os
from pathlib import Path

import numpy as np
import ray
from gymnasium.spaces import Box, unflatten
from ray import cloudpickle
from ray.rllib.algorithms.appo import APPO
from ray.rllib.algorithms.callbacks import DefaultCallbacks
from ray.rllib.algorithms.dqn import DQN
from ray.rllib.algorithms.marwil import MARWIL
from ray.rllib.algorithms.sac import SAC
from ray.rllib.env.multi_agent_env import make_multi_agent
from ray.rllib.evaluation.metrics import summarize_episodes
from ray.rllib.models import ModelCatalog
from ray.rllib.utils.from_config import from_config
from ray.rllib.utils.replay_buffers import ReplayBuffer
from ray.rllib.utils.spaces.space_utils import flatten_to_single_ndarray
from ray.tune import PlacementGroupFactory, create_scheduler
from ray.tune.registry import register_trainable

from rnn_migrate.training.emitted.algorithms import (
    ActsAsBefore,
    KeepsItsSettings,
    OldResultKeys,
    WritesLogs,
)

KNOWN_ALGORITHMS = ("PPO", "APPO", "IMPALA", "A2C", "A3C", "PG", "DQN", "SAC", "MARWIL")

# The defaults that have changed. Each algorithm that this project runs has a row of its own.
OLD_DEFAULTS = {}

# Old keys, with today's keys for their value. One that has none no longer matters.
RENAMED_KEYS = {}

# Old flags, with today's key and its value if the flag was on, and if it was off.
REPLACED_FLAGS = {}

# What each algorithm took and then did not use, but would today.
IGNORED_KEYS = {}

# DQN explored for the product of these two, which have these defaults.
EXPLORATION_FACTORS = {}


class BuildsReplayBuffer:
    """On the old API stack, today's own method takes the buffer's class for its name, and fails."""

    def _create_local_replay_buffer_if_necessary(self, config):
        return from_config(ReplayBuffer, config["replay_buffer_config"])


class OldTrainer(OldResultKeys, KeepsItsSettings, ActsAsBefore, WritesLogs):
    """What scripts expect of a trainer, whatever its loss."""


class ClassicAPPO(OldTrainer, APPO):
    pass


class ClassicMARWIL(OldTrainer, MARWIL):
    pass


class ClassicDQN(BuildsReplayBuffer, OldTrainer, DQN):
    pass


class ClassicSAC(BuildsReplayBuffer, OldTrainer, SAC):
    @classmethod
    def get_default_config(cls):
        config = super().get_default_config()
        config._train_batch_size_per_learner = None  # which would overrule `train_batch_size`
        return config


ALGORITHMS = {}


def register_algorithms():
    """Makes each old name mean the algorithm that trains as it did."""
    for name, algorithm in ALGORITHMS.items():
        register_trainable(name, algorithm)


def plain_batch(samples):
    """The samples of a lone default policy were not kept under its name."""
    batches = getattr(samples, "policy_batches", {})
    return batches["default_policy"] if list(batches) == ["default_policy"] else samples


def align_infos(episode, batches):
    """A row had the `info` of its own step. Today it has that of the step before."""
    for agent, (*_, batch) in batches.items():
        if "infos" in batch and not hasattr(batch, "has_own_infos"):
            batch["infos"] = np.array([*batch["infos"][1:], episode.last_info_for(agent)])
            batch.has_own_infos = True


class StepsAtFirstReset:
    """`on_episode_step` was also called before the very first step of each environment."""

    def on_episode_created(self, *, base_env, env_index, episode, **kwargs):
        def after_reset():
            del episode.step
            episode.step()
            for agent in set(episode.get_agents()) - {"agent0"}:
                episode.set_last_info(agent, {})
            self.on_episode_step(base_env=base_env, env_index=env_index, episode=episode, **kwargs)

        started = vars(base_env).setdefault("started", set())
        if env_index not in started:
            started.add(env_index)
            episode.step = after_reset


class InfoCallbacks(StepsAtFirstReset, DefaultCallbacks):
    """Calls functions that take one `info` dict, as the old `callbacks` dict did."""

    def __init__(self, functions):
        super().__init__()
        self.functions = dict(functions)

    def __call__(self):  # RLlib calls what it is given, to get the callbacks.
        return self

    def __getitem__(self, event):
        return self.functions.get(event)

    def __setitem__(self, event, function):
        self.functions[event] = function

    def update(self, *args, **kwargs):
        self.functions.update(*args, **kwargs)

    def _tell(self, event, **info):
        if callable(function := self.functions.get(event)):
            function(info)

    def on_episode_start(self, *, base_env, policies, episode, **kwargs):
        self._tell("on_episode_start", env=base_env, policy=policies, episode=episode)

    def on_episode_step(self, *, base_env, episode, **kwargs):
        self._tell("on_episode_step", env=base_env, episode=episode)

    def on_episode_end(self, *, base_env, policies, episode, **kwargs):
        self._tell("on_episode_end", env=base_env, policy=policies, episode=episode)

    def on_postprocess_trajectory(
        self, *, episode, agent_id, postprocessed_batch, original_batches, **kwargs
    ):
        align_infos(episode, original_batches)
        batches = {agent: found[-2:] for agent, found in original_batches.items()}
        self._tell(
            "on_postprocess_traj",
            episode=episode,
            agent_id=agent_id,
            pre_batch=batches[agent_id],
            post_batch=postprocessed_batch,
            all_pre_batches=batches,
        )

    def on_sample_end(self, *, worker, samples, **kwargs):
        samples = plain_batch(samples)
        self._tell("on_sample_end", worker=worker, evaluator=worker, samples=samples)

    def on_train_result(self, *, algorithm, result, **kwargs):
        self._tell("on_train_result", trainer=algorithm, agent=algorithm, result=result)


def upgraded(algorithm, config):
    """An old config under today's keys, with the old defaults of the algorithm."""
    config = config or {}
    if algorithm not in KNOWN_ALGORITHMS:
        algorithm = str(getattr(algorithm, "__name__", algorithm)).removeprefix("Classic").upper()
    if algorithm not in KNOWN_ALGORITHMS:
        return config  # Tune runs something of the project's own.
    old = dict(_by_path(config))
    is_new = "enable_rl_module_and_learner" in config or "_enable_new_api_stack" in config
    if algorithm in IGNORED_KEYS and not is_new:
        old = {key: value for key, value in old.items() if key not in IGNORED_KEYS[algorithm]}
    if isinstance(old.get("callbacks"), dict):
        old["callbacks"] = InfoCallbacks(old["callbacks"])
    new = {**OLD_DEFAULTS["all"], **OLD_DEFAULTS[algorithm]}
    if algorithm == "DQN":
        share, steps = (old.get(key, default) for key, default in EXPLORATION_FACTORS.items())
        if min(share, steps) >= 0:
            new["exploration_config.epsilon_timesteps"] = max(int(share * steps), 1)
    for key, value in old.items():
        if key in RENAMED_KEYS or key in REPLACED_FLAGS:
            if isinstance(value, int) and value == -1:  # how RLlib marked a deprecated key
                continue
        if key in REPLACED_FLAGS:
            key, if_on, if_off = REPLACED_FLAGS[key]
            if value or key not in old:
                new[key] = if_on if value else if_off
        elif key != "simple_optimizer" or value:
            new.update(dict.fromkeys(RENAMED_KEYS.get(key, [key]), value))
    if algorithm == "A3C":  # It learned from each fragment, whatever the batch size.
        new["train_batch_size"] = new["rollout_fragment_length"]
    return _nested(new)


def _by_path(config):
    for key, value in config.items():
        is_section = key.endswith(("model", "multiagent", "exploration_config", "buffer_config"))
        if is_section and isinstance(value, dict) and "grid_search" not in value:
            yield from ((f"{key}.{k}", v) for k, v in value.items() if v is not None)
        else:
            yield key, value


def _nested(by_path):
    config = {key: value for key, value in by_path.items() if "." not in key}
    for path in by_path.keys() - config.keys():
        key, inner = path.split(".", 1)
        section, entry = config.get(key, {}), {inner: by_path[path]}
        if "grid_search" in section:
            config[key] = {"grid_search": [{**one, **entry} for one in section["grid_search"]]}
        else:
            config[key] = {**section, **entry}
    return config


def policy_of(algorithm, framework, own_exploration=False):
    """An algorithm's policy for use in any algorithm: it fills in the settings that are its own."""
    defaults = algorithm.get_default_config().framework(framework)

    class Policy(algorithm.get_default_policy_class(defaults)):
        def __init__(self, observation_space, action_space, config, **kwargs):
            own = {key: value for key, value in defaults.to_dict().items() if key not in config}
            if "kl_coeff" in own:  # PPO's default, which another algorithm's model config lacks
                own["model"] = {**config["model"], "vf_share_layers": False}
            if own_exploration and ("kl_coeff" in own or "dueling" in own):
                kind = "EpsilonGreedy" if "dueling" in own else "StochasticSampling"
                own["exploration_config"] = {"type": kind}
            super().__init__(observation_space, action_space, {**config, **own}, **kwargs)

    return Policy


def save_checkpoint(algorithm, checkpoint_dir=None):
    """Saves where the old file went, and returns that path. It is now a folder."""
    names = f"checkpoint_{algorithm.iteration}", f"checkpoint-{algorithm.iteration}"
    path = os.path.join(checkpoint_dir or algorithm.logdir, *names)
    return algorithm.save(os.path.abspath(path)).checkpoint.path


def save_to_object(algorithm):
    state = algorithm.__getstate__()
    return cloudpickle.dumps(
        {key: state[key] for key in state if key not in ("config", "algorithm_class")}
    )


def restore_from_object(algorithm, saved):
    state = cloudpickle.loads(saved)
    if "worker" not in state:  # RLlib would take it without a word, and restore nothing.
        raise ValueError("An older Ray saved this, and today's cannot restore it: move it away.")
    algorithm.__setstate__(state)


def last_observation_for(episode, agent_id="agent0"):
    agent = episode._agent_collectors.get(agent_id)
    return agent and agent.buffers["obs"][0][-1]


def last_action_for(episode, agent_id="agent0", ago=1):
    """Zeros before the agent's first."""
    agent = episode._agent_collectors.get(agent_id)
    if agent and "actions" in agent.buffers:
        return agent.buffers["actions"][0][-ago]
    space = episode.policy_map[episode.policy_for(agent_id)].action_space
    return np.zeros_like(flatten_to_single_ndarray(space.sample()))


def last_raw_obs_for(episode, agent_id="agent0"):
    """An episode no longer keeps it, so this undoes the preprocessor."""
    policy = episode.policy_map[episode.policy_for(agent_id)]
    space = getattr(policy.observation_space, "original_space", None)
    if policy.config["observation_filter"] != "NoFilter" or isinstance(space, Box):
        raise ValueError("The raw observation is lost: put what you need into the step's `info`.")
    obs = last_observation_for(episode, agent_id)
    return obs if space is None else unflatten(space, obs)


def prev_action_for(episode, agent_id="agent0"):
    return last_action_for(episode, agent_id, ago=2)


def prev_reward_for(episode, agent_id="agent0"):
    return [0.0, 0.0, *episode._agent_reward_history[agent_id]][-2]


def remote_workers(group):
    return list(group._worker_manager.actors().values())


def foreach_worker_with_index(group, function):
    return group.foreach_env_runner(lambda runner: function(runner, runner.worker_index))


def collect_episodes(local_worker=None, remote_workers=(), to_be_collected=(), timeout_seconds=180):
    calls = [worker.get_metrics.remote() for worker in remote_workers]
    lists = ray.get(calls, timeout=timeout_seconds)
    lists += [local_worker.get_metrics()] if local_worker else []
    return [episode for episodes in lists for episode in episodes], []


def collect_metrics(*args, **kwargs):
    return summarize_episodes(collect_episodes(*args, **kwargs)[0])


def get_trial_checkpoints_paths(analysis, trial, metric="training_iteration"):
    pairs = analysis._get_trial_checkpoints_with_metric(trial, metric)
    return [(checkpoint.path, value) for checkpoint, value in pairs]


def get_best_logdir(analysis, metric, mode="max"):
    return analysis.get_best_trial(metric, mode).path


DEFAULT_RESULTS_DIR = os.environ.get("TUNE_RESULT_DIR") or os.path.expanduser("~/ray_results")


def _make_scheduler(args):
    """The one that `--scheduler` names. It ranked trials by their return."""
    if args.scheduler == "FIFO":
        return None
    settings = {"metric": "episode_reward_mean", "mode": "max", **args.scheduler_config}
    return create_scheduler(args.scheduler, **settings)


def check_learning_achieved(analysis, min_reward):
    if analysis.trials[0].last_result["episode_reward_mean"] < min_reward:
        raise ValueError(f"`stop-reward` of {min_reward} not reached!")


def with_extras(resources):
    """Tune would take `extra_cpu` and `extra_gpu` for resources of those names, and wait."""
    own = {"CPU": resources.get("cpu", 1), "GPU": resources.get("gpu", 0)}
    cpus, gpus = (resources.get(f"extra_{kind}", 0) for kind in ("cpu", "gpu"))
    count = max(int(cpus), bool(cpus or gpus))
    extras = [{"CPU": cpus / count, "GPU": gpus / count} for _ in range(count)]
    return PlacementGroupFactory([own | resources.get("custom_resources", {}), *extras])


def with_absolute_paths(experiments):
    """Tune no longer takes a folder that is relative to the working directory."""
    specs = {name: dict(spec) for name, spec in experiments.items()}
    for spec in specs.values():
        if "://" not in spec.get("storage_path", "://"):
            spec["storage_path"] = os.path.abspath(os.path.expanduser(spec["storage_path"]))
    return specs


def trial_dataframes(analysis):
    """By each trial's folder."""
    return {trial.path: analysis.trial_dataframes[trial.trial_id] for trial in analysis.trials}


def preprocessors(runner):
    """A runner's own table is now empty, since its connectors hold them."""
    found = {}
    for name, policy in runner.policy_map.items():
        space = getattr(policy.observation_space, "original_space", policy.observation_space)
        stock = ModelCatalog.get_preprocessor_for_space(space, policy.config["model"])
        found[name] = getattr(space, "preprocessor", stock)
    return found


def evaluation_of(algorithm):
    result = algorithm.evaluate()
    result = result.get("evaluation", result)  # as Ray 2.9 gives it
    return {"evaluation": {**result, **result.get("env_runners", {})}}


class OldCheckpoints:
    """For a Trainable whose `_save` gives a dict or a path, which `_restore` then takes."""

    def save_checkpoint(self, checkpoint_dir):
        saved = self._save(checkpoint_dir)
        if isinstance(saved, dict):
            return saved
        Path(checkpoint_dir, "saved_as").write_text(os.path.relpath(saved, checkpoint_dir))

    def load_checkpoint(self, checkpoint):
        if not isinstance(checkpoint, dict):
            checkpoint = str(Path(checkpoint, Path(checkpoint, "saved_as").read_text()))
        self._restore(checkpoint)


def MultiCartpole(num):
    """The environment of RLlib's old tests: `num` agents, each with a pole of its own."""
    return make_multi_agent("CartPole-v0")({"num_agents": num})

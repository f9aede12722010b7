"""What became of the names and arguments that old training scripts use. Tests hold it to Ray."""

from __future__ import annotations

import functools

from rnn_migrate.knowledge import gone_names, modelv2_names, rllib_names
from rnn_migrate.knowledge.releases import RayVersion, Releases
from rnn_migrate.knowledge.targets import NEWEST_TARGET

# Words that a project has only if it was written for about this release.
TELLING_WORDS: dict[RayVersion, tuple[str, ...]] = {
    (0, 6, 6): ("policy_graphs", "PolicyGraph", "PPOAgent", "A3CAgent", "local_evaluator"),
    (0, 7, 7): ("TFPolicy", "TFModelV2", '"policies"'),
    (0, 8, 7): (
        "rollout_fragment_length",
        "DefaultCallbacks",
        "tf1, tf, tfv",
        '"framework":',
        " framework: ",
    ),
    (1, 0, 1): (
        "RLLIB_NUM_GPUS",
        "create_env_on_driver",
        "env_index: int",
        "with_parameters",
        "trial_dirname_creator",
    ),
    (1, 2, 0): (
        *("lstm_use_prev_reward", "use_attention", "make_multi_agent", "on_learn_on_batch"),
        *("count_steps_by", "WandbLoggerCallback"),
    ),
    (1, 4, 0): (
        *("post_fcnet_hiddens", "get_trainer_class", '"render_env"', '"record_env"'),
        *("TaskSettableEnv", "env_task_fn", "placement_strategy"),
    ),
    (1, 8, 0): (
        *("agent_id, episode, ", "aid, episode, ", "unsquash_action", ".add_policy(", "PolicySpec"),
        *("trainer.compute_single_action(", "agent.compute_single_action("),
        *("_disable_preprocessor_api", "policy_map_capacity", "utils.metrics.learner_info"),
    ),
    (1, 13, 0): (
        *("evaluation_duration", "_per_reporting", "metrics_num_episodes_for_smoothing"),
        *("disable_env_checking", "_spaces_in_preferred_format"),
        *("replay_buffer_config", "PPOConfig"),
    ),
}
# Words that no project had before Ray 2.
LATE_WORDS = (
    *("gymnasium", "rllib.algorithms", "Tuner(", "num_rollout_workers", "env_runners"),
    "sampler_results",
)

_ENVS, _SPACES = "rllib.examples.envs.classes", "rllib.utils.spaces.space_utils"
# After "ray.", by the start of the name.
_MOVED = {
    "rllib.agents.callbacks": "rllib.algorithms.callbacks",
    "rllib.agents.Trainer": "rllib.algorithms.Algorithm",
    "rllib.agents.trainer.Trainer": "rllib.algorithms.Algorithm",
    "rllib.agents.qmix.qmix_policy.ENV_STATE": "rllib.env.multi_agent_env.ENV_STATE",
    **{
        f"rllib.env.{module}": f"rllib.env.wrappers.{module}"
        for module in ("atari_wrappers", "dm_control_wrapper", "dm_env_wrapper", "pettingzoo_env")
    },
    **{
        f"rllib.evaluation.{name}": "rllib.evaluation.episode_v2.EpisodeV2"
        for name in ("MultiAgentEpisode", "episode.MultiAgentEpisode", "Episode", "episode.Episode")
    },
    "rllib.models.extra_spaces.Simplex": "rllib.utils.spaces.simplex.Simplex",
    **{
        f"rllib.utils.debug.{name}": f"util.debug.{name}"
        for name in ("log_once", "disable_log_once_globally", "enable_periodic_logging")
    },
    **{
        f"rllib.models.{module}{name}": f"rllib.models.tf.tf_action_dist.{name}"
        for module in ("", "action_dist.")
        for name in (
            *("Categorical", "Deterministic", "DiagGaussian", "Dirichlet"),
            *("MultiActionDistribution", "MultiCategorical"),
        )
    },
    **{
        f"rllib.policy.{framework}_policy.{name}": f"rllib.policy.{framework}_mixins.{name}"
        for framework in ("tf", "torch")
        for name in ("EntropyCoeffSchedule", "LearningRateSchedule")
    },
    "rllib.env.constants": "rllib.env.wrappers.group_agents_wrapper",
    "rllib.evaluation.episode._flatten_action": f"{_SPACES}.flatten_to_single_ndarray",
    "rllib.evaluation.postprocessing.discount": "rllib.evaluation.postprocessing.discount_cumsum",
    "rllib.evaluation.rollout_metrics": "rllib.evaluation.metrics",
    "rllib.evaluation.sampler.clip_action": f"{_SPACES}.clip_action",
    "rllib.models.tf.recurrent_tf_model_v2.RecurrentTFModelV2": (
        "rllib.models.tf.recurrent_net.RecurrentNetwork"
    ),
    "rllib.models.torch_action_dist": "rllib.models.torch.torch_action_dist",
    "rllib.policy.policy.LEARNER_STATS_KEY": "rllib.utils.metrics.learner_info.LEARNER_STATS_KEY",
    "rllib.policy.policy.clip_action": f"{_SPACES}.clip_action",
    "rllib.utils.explained_variance": "rllib.utils.tf_utils",
    "rllib.utils.memory.ray_get_and_free": "get",
    "rllib.utils.timer.TimerStat": "util.timer._Timer",
    "rllib.utils.window_stat": "rllib.utils.metrics.window_stat",
    "tune.sample": "tune.search.sample",
    "tune.suggest": "tune.search",
    "tune.suggest.grid_search": "tune.grid_search",
    "tune.suggest.BayesOptSearch": "tune.search.bayesopt.BayesOptSearch",
    "tune.suggest.HyperOptSearch": "tune.search.hyperopt.HyperOptSearch",
    "tune.suggest.TuneBOHB": "tune.search.bohb.TuneBOHB",
    "tune.suggest.sample_from": "tune.sample_from",
    "tune.suggest.search": "tune.search.search_algorithm",
    "tune.suggest.suggestion": "tune.search.searcher",
    "tune.suggest.suggestion.SearchGenerator": "tune.search.SearchGenerator",
    "tune.suggest.variant_generator.sample_from": "tune.sample_from",
    "tune.trial": "tune.experiment.trial",
    "tune.util": "tune.utils",
}
_MOVED_SINCE_2_9 = {
    **{
        f"experimental.{module}TensorFlowVariables": "rllib.utils.tf_utils.TensorFlowVariables"
        for module in ("", "tf_utils.")
    },
    "rllib.tests.test_rollout_worker.MockEnv": f"{_ENVS}.mock_env.MockEnv",
    "rllib.tests.test_rollout_worker.MockEnv2": f"{_ENVS}.mock_env.MockEnv2",
}

# What the project now gets a stand-in for, under the same name: its module, and for which releases.
_SUPPLIED = {
    "rllib.tests.test_multi_agent_env.MultiCartpole": ("trainer_compat", Releases()),
    "rllib.evaluation.metrics.collect_episodes": ("trainer_compat", Releases(end=(2, 2, 0))),
    "rllib.evaluation.metrics.collect_metrics": ("trainer_compat", Releases(end=(2, 2, 0))),
    "tune.tune._make_scheduler": ("trainer_compat", Releases()),
    "tune.result.DEFAULT_RESULTS_DIR": ("trainer_compat", Releases()),
    "rllib.utils.test_utils.check_learning_achieved": ("trainer_compat", Releases(end=(2, 0, 0))),
    "rllib.env.PettingZooEnv": ("gym_compat", Releases(end=(1, 0, 0))),
    "rllib.env.pettingzoo_env.PettingZooEnv": ("gym_compat", Releases(end=(1, 0, 0))),
}

_POLICY = "subclass the algorithm's policy class in `ray.rllib.algorithms`"
_STEP = "override `Algorithm.training_step`"
_COPY = "RLlib no longer ships it: copy it from the old release into the project, and run again"
_LOGGER = "use a `ray.tune.logger.LoggerCallback`"
_SESSION = "use `tune.get_context()`, and give `tune.report` a `checkpoint`"
_COPY_IT = "copy what you need of it from the old release"
_DEFAULTS = "write out the settings that you need: the old defaults are in that release's source"
_GONE_FROM_RAY = {
    **dict.fromkeys(gone_names.FROM_RAY, _COPY_IT),
    **{
        f"rllib.execution.{module}": f"execution plans are gone: {_STEP}"
        for module in (
            *("common", "concurrency_ops", "metric_ops", "replay_buffer", "tree_agg"),
            *("multi_gpu_impl", "multi_gpu_learner", "replay_ops.Replay"),
            *("replay_ops.StoreToReplayBuffer", "rollout_ops.ParallelRollouts"),
            *("rollout_ops.ConcatBatches", "train_ops.TrainOneStep", "train_ops.TrainTFMultiGPU"),
        )
    },
    **{
        f"tune.{name}": _SESSION
        for name in (
            *("session", "checkpoint_dir", "make_checkpoint_dir", "save_checkpoint"),
            *("get_trial_dir", "get_trial_id", "get_trial_name"),
        )
    },
    **{
        f"tune.{module}.{name}": "use `ray.put` and `ray.get`"
        for module in ("utils", "utils.util")
        for name in ("get_pinned_object", "pin_in_object_store")
    },
    **{
        f"tune.{module}Analysis": "use `tune.ExperimentAnalysis`"
        for module in ("", "analysis.", "analysis.experiment_analysis.")
    },
    **{f"tune.logger.{name}Logger": _LOGGER for name in ("MLFLow", "TF", "TF2")},
    **dict.fromkeys(
        ("tune.EarlyStopping", "tune.stopper.EarlyStopping"), "use `ExperimentPlateauStopper`"
    ),
    "tune.experiment.trial.Resources": "use `tune.PlacementGroupFactory`",
    "tune.integration.wandb": "use `ray.air.integrations.wandb`",
    "rllib.agents": "subclass or use the algorithm's classes in `ray.rllib.algorithms`",
    "rllib.agents.trainer_template": f"subclass `ray.rllib.algorithms.Algorithm`, and {_STEP}",
    "rllib.contrib": "RLlib no longer has contributed algorithms",
    "rllib.optimizers": f"policy optimizers are gone: {_STEP}",
    **{
        f"rllib.evaluation.{name}": "subclass `ray.rllib.policy.Policy` or one of its subclasses"
        for name in (
            *("policy_graph", "tf_policy_graph", "torch_policy_graph", "keras_policy_graph"),
            *("PolicyGraph", "TFPolicyGraph", "TorchPolicyGraph"),
        )
    },
    "rllib.evaluation.policy_evaluator": "use `RolloutWorker`, which takes an `AlgorithmConfig`",
    "rllib.evaluation.PolicyEvaluator": "use `RolloutWorker`, which takes an `AlgorithmConfig`",
    "rllib.env.unity3d_env": "RLlib no longer has it: copy it from the old release",
    "rllib.env.meta_env": "RLlib no longer has it: derive from `gymnasium.Env`",
    "rllib.env.base_env._MultiAgentEnvToBaseEnv": "call the environment's `to_base_env`",
    "rllib.env.serving_env": "use `ray.rllib.env.ExternalEnv`",
    "rllib.examples.twostep_game": _COPY,
    "rllib.tests": _COPY,
    "rllib.rollout": "restore the algorithm, and call `compute_single_action` in a loop",
    "rllib.utils.explained_variance": "use `explained_variance` of `tf_utils` or `torch_utils`",
    "rllib.utils.policy_client": "use `ray.rllib.env.policy_client`",
    "rllib.utils.policy_server": "serve an external environment through an `EnvRunner`",
    "rllib.utils.seed": "set `seed` in the config",
    "tune.track": "call `tune.report` with a dict",
    "tune.config_parser": "write the options with `argparse`",
    "tune.ray_trial_executor": "Tune no longer takes an executor",
    "tune.result.DEFAULT_RESULTS_DIR": 'it was `os.path.expanduser("~/ray_results")`',
}
_GONE_SINCE_2_9 = {
    **dict.fromkeys(gone_names.FROM_RAY_SINCE_2_9, _COPY_IT),
    **{f"tune.logger.{n}Logger": _LOGGER for n in ("", "Unified", "Noop", "Json", "CSV", "TBX")},
    "tune.logger.DEFAULT_LOGGERS": _LOGGER,
    "rllib.algorithms.algorithm.COMMON_CONFIG": _DEFAULTS,
    "rllib.algorithms.algorithm.with_common_config": _DEFAULTS,
    "rllib.policy.torch_policy_template": _POLICY,
    "rllib.policy.build_torch_policy": _POLICY,
    "rllib.train": "load the YAML file, and pass it to `tune.run_experiments`",
    **{f"rllib.examples.{package}": _COPY for package in ("env", "models", "policy")},
}
_GONE_ELSEWHERE = {
    "tensorflow.contrib": "TensorFlow 2 has no `contrib`",
    "sonnet": "Sonnet 1 needs TensorFlow 1",
}
# By their last name: these are still there, and no longer take or give what they did.
CHANGED_CLASSES = {
    "Resources": "it can no longer be built: use `tune.PlacementGroupFactory`",
    "GTrXLNet": "`memory_tau` is now `memory_inference` and `memory_training`, and "
    "`ff_hidden_dim` is `position_wise_mlp_dim`",
    "PettingZooEnv": "it needs today's PettingZoo, and its spaces are now dicts by agent",
}
# The same, where only a subclass is affected.
CHANGED_BASES = {
    "BaseEnv": "`poll` now gives truncations too, and `try_reset` infos",
    **dict.fromkeys(
        ("ExternalEnv", "ExternalMultiAgentEnv"),
        "today's sampler refuses it, so write an environment that RLlib steps",
    ),
}
CUSTOM_TRAINING_ADVICE = (_POLICY, _STEP, "subclass")


def _longest(name: str, table: dict[str, str]) -> str | None:
    while name and name not in table:
        name = name.rpartition(".")[0]
    return name or None


def _renamed(name: str, target: RayVersion) -> str:
    old, table = name.removeprefix("ray."), _MOVED | _MOVED_SINCE_2_9
    if start := _longest(old, table if target >= NEWEST_TARGET else _MOVED):
        return f"ray.{table[start]}{old[len(start) :]}"
    return rllib_names.MOVED.get(old) or modelv2_names.todays_name(name, None, target) or name


@functools.lru_cache(maxsize=4096)
def moved_to(name: str, target: RayVersion) -> str | None:
    """Today's dotted name, where it is another."""
    new = _renamed(name, target)
    return new if new != name and not why_gone(name, target) else None


def supplied_in(name: str, ray: RayVersion) -> str | None:
    module, serves = _SUPPLIED.get(name.removeprefix("ray."), (None, Releases()))
    return module if serves(ray) else None


@functools.lru_cache(maxsize=4096)
def why_gone(name: str, target: RayVersion) -> str | None:
    """What to do in place of importing it, if that fails today."""
    if start := _longest(name, _GONE_ELSEWHERE):
        return _GONE_ELSEWHERE[start]
    if not name.startswith("ray."):
        return None
    if name.startswith("ray.rllib.agents") and name.endswith(("_CONFIG", "with_common_config")):
        return _DEFAULTS
    if name.startswith("ray.rllib.algorithms") and name.endswith("DEFAULT_CONFIG"):
        return _DEFAULTS
    table = _GONE_FROM_RAY | (_GONE_SINCE_2_9 if target >= NEWEST_TARGET else {})
    if start := _longest((new := _renamed(name, target)).removeprefix("ray."), table):
        return table[start]
    return None if modelv2_names.todays_name(new) else "today's RLlib has nothing in its place"


# The leading parameters of library functions that configs, models and environments pass through.
PARAMETERS = {
    **dict.fromkeys(("copy", "deepcopy"), ("x",)),
    "merge_dicts": ("d1", "d2"),
    "deep_update": ("original", "new_dict"),
    "function": ("func",),
    "grid_search": ("values",),
    "choice": ("categories",),
    "get_agent_class": ("alg",),
    "get_trainer_class": ("alg",),
    "register_env": ("name", "env_creator"),
    "register_trainable": ("name", "trainable"),
    "register_custom_model": ("model_name", "model_class"),
}
# Keyword arguments: today's name, or "" for one that no longer has a meaning.
INIT_ARGUMENTS = {
    "redis_address": "address",
    "webui_host": "dashboard_host",
    "include_webui": "include_dashboard",
    "enable_object_reconstruction": "_enable_object_reconstruction",
    **{
        name: f"_{name}"
        for name in ("memory", "node_ip_address", "plasma_directory", "redis_password", "temp_dir")
    },
    **dict.fromkeys(
        [
            *("redis_max_memory", "redis_max_clients", "redis_port", "num_redis_shards"),
            *("redirect_output", "redirect_worker_output", "huge_pages", "use_pickle", "lru_evict"),
            *("object_id_seed", "object_ref_seed", "driver_id", "job_id", "include_java"),
            *("plasma_store_socket_name", "raylet_socket_name", "load_code_from_local"),
            *("driver_object_store_memory", "_internal_config", "_redis_max_memory", "local_mode"),
            "java_worker_options",
        ],
        "",
    ),
}
TUNE_ARGUMENTS = {
    "local_dir": "storage_path",
    "trial_resources": "resources_per_trial",
    "repeat": "num_samples",
    **dict.fromkeys(
        [
            *("queue_trials", "with_server", "server_port", "ray_auto_init", "return_trials"),
            *("global_checkpoint_period", "sync_on_checkpoint"),
        ],
        "",
    ),
}
_UPLOAD = "give the bucket as `storage_path`"
LOST_TUNE_ARGUMENTS = {
    **dict.fromkeys(("upload_dir", "sync_to_cloud", "sync_to_driver", "sync_function"), _UPLOAD),
    "loggers": "pass `LoggerCallback` objects as `callbacks` of `tune.run`",
    "trial_executor": "Tune no longer takes an executor",
}
# `tune.run` still takes these. An experiment has them in its `checkpoint_config`.
CHECKPOINT_ARGUMENTS = {
    "checkpoint_freq": "checkpoint_frequency",
    "checkpoint_at_end": "checkpoint_at_end",
    "keep_checkpoints_num": "num_to_keep",
    "checkpoint_score_attr": "checkpoint_score_attribute",
}
SCHEDULERS = (
    *("PopulationBasedTraining", "AsyncHyperBandScheduler", "ASHAScheduler"),
    *("HyperBandScheduler", "MedianStoppingRule"),
)
TRAINABLE_METHODS = {
    "_setup": "setup",
    "_train": "step",
    "_stop": "cleanup",
}
tune_run_returns_trials = Releases(end=(0, 7, 3))
takes_logger_creator = reports_through_train = Releases(end=NEWEST_TARGET)
int_actions_are_gaussian = Releases(end=(1, 4, 0))
policies_explore_on_their_own = Releases(end=(0, 8, 2))  # and not as their trainer's config says
steps_callbacks_at_first_reset = Releases(end=(1, 4, 0))
multi_agent_env_is_bare = Releases(end=(1, 7, 0))  # with no base
nests_learner_stats = Releases((1, 3, 0))

# A trainer's attributes, on Ray 2.9 and today. The longest old spelling counts.
_TRAINER_MEMBERS: dict[str, tuple[str | None, str]] = {
    "local_evaluator": ("workers.local_worker()", "env_runner"),
    "workers.local_worker()": (None, "env_runner"),
    "workers.foreach_worker": (None, "env_runner_group.foreach_env_runner"),
    "workers.foreach_trainable_policy": (
        "workers.foreach_policy_to_train",
        "env_runner_group.foreach_policy_to_train",
    ),
    "optimizer.foreach_evaluator": (
        "workers.foreach_worker",
        "env_runner_group.foreach_env_runner",
    ),
    "workers": (None, "env_runner_group"),
    "evaluation_workers.local_worker()": (None, "eval_env_runner"),
    "evaluation_workers.foreach_worker": (None, "eval_env_runner_group.foreach_env_runner"),
    "optimizer.workers.local_worker()": ("workers.local_worker()", "env_runner"),
    **{
        f"optimizer.num_steps_{what}": (f'_counters["num_env_steps_{what}"]',) * 2
        for what in ("sampled", "trained")
    },
    "evaluation_workers": (None, "eval_env_runner_group"),
    "_iteration": ("iteration", "iteration"),
    "_logdir": ("logdir", "logdir"),
}
LOST_TRAINER_MEMBERS = {
    "optimizer": f"policy optimizers are gone: {_STEP}, or read the counters in the result",
    "remote_evaluators": "use `env_runner_group.foreach_env_runner`",
    "_default_config": "write out the settings that you need, or call `get_default_config`",
    "collect_metrics": "read the result of `train`",
    "set_epsilon": "pass `explore=False`, or set `exploration_config`",
    "get_exploration_info": "call `get_exploration_state`",
    "raw_user_config": "keep the dict that you gave the trainer",
    "import_policy_model_from_h5": "load the weights into the policy's `model`",
    "fetch_trial_dataframes": "read `trial_dataframes`, which is by trial id",
    "runner_data": "read `trials`",
}
# A runner's, under the names that it has today.
RUNNER_MEMBERS = {
    "multiagent": "config.is_multi_agent",
    "policy_config": "config",
    "tf_sess": "get_policy().get_session()",
    "foreach_trainable_policy": "foreach_policy_to_train",
    "policies_to_train": "get_policies_to_train()",
    "sample_batch_size": "config.rollout_fragment_length",
    "rollout_fragment_length": "config.rollout_fragment_length",
    "num_envs": "config.num_envs_per_env_runner",
    "save": "get_state",
    "restore": "set_state",
}
# Methods that are gone, and for which the project gets a function of the same name.
METHOD_HELPERS = (
    *("last_observation_for", "last_raw_obs_for", "last_action_for", "prev_reward_for"),
    *("remote_workers", "get_trial_checkpoints_paths", "get_best_logdir"),
    *("prev_action_for", "foreach_worker_with_index"),
)
# Dicts that now hold something else, by the names of what their owners come from.
ATTRIBUTE_HELPERS = {
    "preprocessors": ("local_worker", "local_evaluator"),
    "trial_dataframes": ("run", "Analysis", "ExperimentAnalysis"),
}
EPISODE_MEMBERS = {"_agent_to_last_info": "_last_infos"}
LOST_EPISODE_METHODS = (
    *("rnn_state_for", "last_pi_info_for", "add_extra_batch"),
    *("new_batch_builder", "batch_builder"),
)


def trainer_members(target: RayVersion) -> dict[str, str]:
    return {old: new[target >= NEWEST_TARGET] or old for old, new in _TRAINER_MEMBERS.items()}


def todays_init_argument(name: str, target: RayVersion) -> str:
    is_kept = name == "local_mode" and target < NEWEST_TARGET
    return name if is_kept else INIT_ARGUMENTS.get(name, name)


SAMPLER_RESULTS = (
    *(f"{whose}_reward_{how}" for whose in ("episode", "policy") for how in ("mean", "min", "max")),
    *("episode_len_mean", "episodes_this_iter", "custom_metrics", "hist_stats", "sampler_perf"),
)
_RENAMED_RESULTS = {
    "timesteps_this_iter": "num_env_steps_sampled_this_iter",
    "info/num_steps_sampled": "info/num_env_steps_sampled",
    "info/num_steps_trained": "info/num_env_steps_trained",
}
LOST_INFO_KEYS = {
    **dict.fromkeys(("min_exploration", "max_exploration"), "call `get_exploration_state`"),
    **dict.fromkeys(
        (
            *(f"{what}_time_ms" for what in ("grad", "sample", "load", "update", "replay")),
            *("opt_peak_throughput", "sample_peak_throughput"),
        ),
        'read `result["timers"]`',
    ),
}


def todays_result_key(path: str, ray: RayVersion, target: RayVersion) -> str:
    """For a path into a result, with slashes, as Tune writes it."""
    keys = _RENAMED_RESULTS.get(path, path).split("/")
    at = int(keys[0] == "evaluation" and len(keys) > 1)
    if keys[at] in SAMPLER_RESULTS and target >= NEWEST_TARGET:
        keys.insert(at, "env_runners")
    elif keys[:2] == ["info", "learner"] and len(keys) > 3 and not nests_learner_stats(ray):
        keys[3:3] = ["learner_stats"] * (keys[3] != "learner_stats")
    return "/".join(keys)


# Top-level names that today's RLlib imports, and an old one did not.
LIBRARIES = {"tree": "dm-tree", "gymnasium": "gymnasium", "ormsgpack": "ormsgpack"}

# TensorFlow 1 names that scripts use around a model, and that mean the same under `compat.v1`.
SAME_UNDER_COMPAT = ("app", "flags", "logging", "gfile", "set_random_seed", "ConfigProto")

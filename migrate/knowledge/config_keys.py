"""What became of each key of an old trainer config. A test fails on any that has no row."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any

from rnn_migrate.knowledge.releases import RENAMED_MODEL_KEYS, RayVersion
from rnn_migrate.knowledge.targets import NEWEST_TARGET


@dataclass(frozen=True)
class Renamed:
    """The value goes as it is to each path. With none, it has no bearing on training."""

    paths: tuple[str, ...]


@dataclass(frozen=True)
class Switch:
    """A flag that became one of two values."""

    path: str
    if_true: str
    if_false: str


@dataclass(frozen=True)
class Derived:
    """Counts towards a setting that `todays_settings` works out from several."""

    advice: str = "set `exploration_config.epsilon_timesteps` to the number of steps that it gave"


EXPLORATION_FACTORS = ("exploration_fraction", "schedule_max_timesteps")


@dataclass(frozen=True)
class Lost:
    advice: str
    harmless: tuple[Any, ...] = (False, None)  # the values with which it did nothing


Fate = Renamed | Switch | Derived | Lost

# The environment's fixers turn these into wrappers.
ENVIRONMENT_KEYS = (
    *("horizon", "soft_horizon", "no_done_at_end"),
    *("model.custom_preprocessor", "multiagent.observation_fn"),
)

_SAME_NAME = """
    _deterministic_loss _disable_action_flattening _disable_preprocessor_api _fake_gpus _lr_vf
    _separate_vf_optimizer _tf_policy_handles_more_than_one_loss _use_beta_distribution
    action_space actions_in_input_normalized adam_epsilon batch_mode before_learn_on_batch beta
    broadcast_interval callbacks clip_actions clip_param clip_rewards compress_observations
    create_env_on_driver custom_eval_function decay disable_env_checking double_q dueling
    eager_max_retraces eager_tracing entropy_coeff entropy_coeff_schedule env env_config epsilon
    evaluation_config evaluation_duration evaluation_duration_unit evaluation_interval
    evaluation_parallel_to_training exploration_config explore extra_python_environs_for_driver
    extra_python_environs_for_worker fake_sampler framework gamma grad_clip hiddens in_evaluation
    initial_alpha input input_config keep_per_episode_custom_metrics kl_coeff kl_target lambda
    learner_queue_size learner_queue_timeout local_tf_session_args log_level log_sys_usage lr
    lr_schedule metrics_episode_collection_timeout_s metrics_num_episodes_for_smoothing
    min_sample_timesteps_per_iteration min_time_s_per_iteration min_train_timesteps_per_iteration
    minibatch_buffer_size model momentum multiagent n_step noisy normalize_actions num_atoms
    num_cpus_for_driver num_gpus num_multi_gpu_tower_stacks num_steps_sampled_before_learning_starts
    num_workers observation_filter observation_space opt_type optimization optimizer output
    output_compress_columns output_config output_max_file_size placement_strategy
    policy_model_config postprocess_inputs preprocessor_pref q_model_config remote_env_batch_wait_ms
    remote_worker_envs render_env replay_buffer_config replay_buffer_num_slots replay_proportion
    rollout_fragment_length sample_collector seed shuffle_buffer_size sigma0 simple_optimizer
    store_buffer_in_checkpoints target_entropy target_network_update_freq tau tf_session_args
    train_batch_size training_intensity twin_q use_critic use_gae use_kl_loss v_max v_min
    vf_clip_param vf_coeff vf_loss_coeff vtrace_clip_pg_rho_threshold vtrace_clip_rho_threshold
    vtrace_drop_last_ts td_error_loss_fn categorical_distribution_temperature
"""
KEPT = frozenset([*_SAME_NAME.split(), *ENVIRONMENT_KEYS])

_NO_BEARING = """
    _disable_execution_plan_api _use_trajectory_view_api always_attach_evaluation_results
    beta_annealing_fraction input_evaluation memory memory_per_worker no_eager_on_workers
    num_aggregation_workers object_store_memory object_store_memory_per_worker optimizer_class
    policy prioritized_replay_beta_annealing_timesteps softmax_temp straggler_mitigation
    use_exec_api model.state_shape model._use_default_native_models multiagent.policy_map_cache
"""
_REPLAY = "replay_buffer_config"
_RENAMED = {
    "sample_batch_size": "rollout_fragment_length",
    "collect_metrics_timeout": "metrics_episode_collection_timeout_s",
    "metrics_smoothing_episodes": "metrics_num_episodes_for_smoothing",
    "min_iter_time_s": "min_time_s_per_iteration",
    "min_time_s_per_reporting": "min_time_s_per_iteration",
    "timesteps_per_iteration": "min_sample_timesteps_per_iteration",
    "min_sample_timesteps_per_reporting": "min_sample_timesteps_per_iteration",
    "min_train_timesteps_per_reporting": "min_train_timesteps_per_iteration",
    "evaluation_num_episodes": "evaluation_duration",
    "local_evaluator_tf_session_args": "local_tf_session_args",
    "num_data_loader_buffers": "num_multi_gpu_tower_stacks",
    "_fake_sampler": "fake_sampler",
    "exploration_enabled": "explore",
    "grad_norm_clipping": "grad_clip",
    "learning_starts": "num_steps_sampled_before_learning_starts",
    "exploration_final_eps": "exploration_config.final_epsilon",
    "buffer_size": f"{_REPLAY}.capacity",
    **{
        key: f"{_REPLAY}.{key}"
        for key in (f"prioritized_replay_{part}" for part in ("alpha", "beta", "eps"))
    },
    "worker_side_prioritization": f"{_REPLAY}.worker_side_prioritization",
    "vf_share_layers": "model.vf_share_layers",
    "multiagent.policy_graphs": "multiagent.policies",
    "Q_model": "q_model_config",
    "policy_model": "policy_model_config",
}
_RENAMED_IN_SAC_MODELS = {
    "hidden_activation": "fcnet_activation",
    "hidden_layer_sizes": "fcnet_hiddens",
}
# On Ray 2.9, and today.
_RENAMED_SINCE = {
    "num_envs_per_worker": (None, "num_envs_per_env_runner"),
    "num_cpus_per_worker": (None, "num_cpus_per_env_runner"),
    "num_gpus_per_worker": (None, "num_gpus_per_env_runner"),
    "custom_resources_per_worker": (None, "custom_resources_per_env_runner"),
    "evaluation_num_workers": (None, "evaluation_num_env_runners"),
    "ignore_worker_failures": (None, "ignore_env_runner_failures"),
    "recreate_failed_workers": (None, "restart_failed_env_runners"),
    "num_rollout_workers": (None, "num_env_runners"),
    "sgd_minibatch_size": (None, "minibatch_size"),
    "num_sgd_iter": (None, "num_epochs"),
    "shuffle_sequences": (None, "shuffle_batch_per_epoch"),
    "max_sample_requests_in_flight_per_worker": (
        "max_requests_in_flight_per_sampler_worker",
        "max_requests_in_flight_per_env_runner",
    ),
}
_RECORD = "wrap the environment in `gymnasium.wrappers.RecordVideo`"
_EXPLORE = 'set `exploration_config` to {{"type": "{}"}}'.format
_OTHERS: dict[str, Fate] = {
    **{
        f"model.{old}": Renamed(tuple(f"model.{key}" for key in new))
        for old, new in RENAMED_MODEL_KEYS.items()
    },
    "synchronize_filters": Renamed(("update_worker_filter_stats", "use_worker_filter_stats")),
    "eager": Switch("framework", "tf2", "tf"),
    "use_pytorch": Switch("framework", "torch", "tf"),
    "prioritized_replay": Switch(
        f"{_REPLAY}.type", "MultiAgentPrioritizedReplayBuffer", "MultiAgentReplayBuffer"
    ),
    **dict.fromkeys(EXPLORATION_FACTORS, Derived()),
    "monitor": Lost(_RECORD),
    "record_env": Lost(_RECORD),
    "sample_async": Lost("sampling no longer runs in a thread; remove it"),
    "soft_q": Lost(_EXPLORE("SoftQ")),
    "parameter_noise": Lost(_EXPLORE("ParameterNoise")),
    "per_worker_exploration": Lost(_EXPLORE("PerWorkerEpsilonGreedy")),
    "final_prioritized_replay_beta": Lost("beta is no longer annealed; remove it", (0.4,)),
    "vtrace": Lost("IMPALA and APPO now always use V-trace; remove it to accept that", (True,)),
    "microbatch_size": Lost("gradients are no longer accumulated; lower `train_batch_size`"),
    "use_state_preprocessor": Lost("put the layers in `policy_model_config` and `q_model_config`"),
    "after_train_step": Lost("use a callback's `on_train_result`"),
    "env_task_fn": Lost("set the task from a callback's `on_train_result`"),
    "logger_config": Lost("pass a `LoggerCallback` to Tune"),
    "replay_buffer_size": Lost("MARWIL no longer replays; remove it", (100000,)),
    "replay_sequence_length": Lost(f"move it into `{_REPLAY}`", (1, None)),
    "multiagent.replay_mode": Lost(f"move it into `{_REPLAY}`", ("independent",)),
    "model.squash_to_range": Lost("set `normalize_actions`"),
    "model.num_framestacks": Lost("stack frames in an environment wrapper", ("auto", 0)),
}
_DROPPED = frozenset(_NO_BEARING.split())


@functools.lru_cache(maxsize=1024)
def fate(key: str, target: RayVersion) -> Fate | None:
    """None for a key that no old trainer had. A section may hold keys of the user's own."""
    section, _, inner = key.rpartition(".")
    if key in _OTHERS:
        return _OTHERS[key]
    if key in _DROPPED:
        return Renamed(())
    if key in _RENAMED_SINCE:
        return Renamed((_RENAMED_SINCE[key][target >= NEWEST_TARGET] or key,))
    if section in ("Q_model", "policy_model"):
        return Renamed((f"{_RENAMED[section]}.{_RENAMED_IN_SAC_MODELS.get(inner, inner)}",))
    if key in _RENAMED or key in KEPT or section:
        return Renamed((_RENAMED.get(key, key),))
    return None


def todays_spelling(newest: str, target: RayVersion) -> str:
    """Of a key as the newest release spells it."""
    older = (first or old for old, (first, new) in _RENAMED_SINCE.items() if new == newest)
    return newest if target >= NEWEST_TARGET else next(older, newest)


_OF_REPLAY = """
    exploration_ grad_norm_clipping learning_starts buffer_size prioritized_replay worker_side_
    Q_model policy beta_annealing_fraction optimizer_class softmax_temp schedule_max_timesteps
"""
_AFTER_0_8 = """
    min_time_s_ min_sample_ min_train_ recreate_failed_workers num_rollout_workers always_attach_
    _disable_execution_plan_api model._use_default_native_models multiagent.policy_map_cache
"""


def is_taken_by(key: str, algorithm: str, ray: RayVersion) -> bool:
    """Of a changed key. False only where that trainer refused it as unknown."""
    if ray < (0, 9, 0) and key.startswith(tuple(_AFTER_0_8.split())):
        return False
    is_on_policy = algorithm in ("PPO", "APPO", "IMPALA", "A2C", "A3C", "PG")
    return not (is_on_policy and key.startswith(tuple(_OF_REPLAY.split())))


@functools.cache
def changed_keys(target: RayVersion) -> tuple[str, ...]:
    keys = (*_RENAMED, *_RENAMED_SINCE, *_OTHERS, *sorted(_DROPPED))
    return tuple(key for key in keys if fate(key, target) != Renamed((key,)))


# A file that holds one of these in quotes may be writing to a config.
TELLING_KEYS = (
    *(key.rpartition(".")[2] for key in changed_keys(NEWEST_TARGET) if "_" in key),
    *("custom_model", "multiagent", "num_workers", "train_batch_size", "callbacks", "env_config"),
)

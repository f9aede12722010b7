"""The default config of each old trainer. A test holds it to the installed old releases.

Keys of models and of multi-agent settings are dotted paths here, as in "model.dim".
"""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any

from rnn_migrate.knowledge.releases import RayVersion

SECTIONS = (
    *("model", "multiagent", "Q_model", "policy_model", "q_model_config", "policy_model_config"),
    *("exploration_config", "replay_buffer_config"),
)
_GONE = object()

# fmt: off
_THREADS = {"intra_op_parallelism_threads": 8, "inter_op_parallelism_threads": 8}
_COMMON = {
    "monitor": False, "log_level": "INFO", "ignore_worker_failures": False, "optimizer": {},
    "callbacks": {}, "gamma": 0.99, "lr": 0.0001, "horizon": None, "soft_horizon": False,
    "no_done_at_end": False, "env": None, "env_config": {}, "clip_rewards": None,
    "clip_actions": False, "normalize_actions": False, "preprocessor_pref": "deepmind",
    "num_workers": 2, "num_gpus": 0, "num_cpus_per_worker": 1, "num_gpus_per_worker": 0,
    "custom_resources_per_worker": {}, "num_cpus_for_driver": 1, "num_envs_per_worker": 1,
    "sample_batch_size": 200, "train_batch_size": 200, "batch_mode": "truncate_episodes",
    "sample_async": False, "observation_filter": "NoFilter", "synchronize_filters": True,
    "tf_session_args": {
        "intra_op_parallelism_threads": 2, "inter_op_parallelism_threads": 2,
        "gpu_options": {"allow_growth": True}, "log_device_placement": False,
        "device_count": {"CPU": 1}, "allow_soft_placement": True,
    },
    "local_tf_session_args": _THREADS, "compress_observations": False,
    "collect_metrics_timeout": 180, "metrics_smoothing_episodes": 100,
    "remote_worker_envs": False, "remote_env_batch_wait_ms": 0, "input": "sampler",
    "input_evaluation": ["is", "wis"], "postprocess_inputs": False, "shuffle_buffer_size": 0,
    "output": None, "output_compress_columns": ["obs", "new_obs"],
    "output_max_file_size": 64 * 1024 * 1024, "log_sys_usage": True, "seed": None,
    "evaluation_interval": None, "evaluation_num_episodes": 10, "evaluation_config": {},
    "evaluation_num_workers": 0, "min_iter_time_s": 0, "timesteps_per_iteration": 0,
    "framework": "tf", "eager_tracing": False, "explore": True,
    "multiagent.policies": {}, "multiagent.policy_mapping_fn": None,
    "multiagent.policies_to_train": None,
    "model.conv_filters": None, "model.conv_activation": "relu", "model.fcnet_activation": "tanh",
    "model.fcnet_hiddens": [256, 256], "model.free_log_std": False, "model.no_final_linear": False,
    "model.vf_share_layers": True, "model.use_lstm": False, "model.max_seq_len": 20,
    "model.lstm_cell_size": 256, "model.lstm_use_prev_action_reward": False,
    "model.framestack": True, "model.dim": 84, "model.grayscale": False, "model.zero_mean": True,
    "model.custom_preprocessor": None, "model.custom_model": None,
    "model.custom_action_dist": None, "model.custom_options": {},
}
_A3C = {
    "sample_batch_size": 10, "sample_async": True, "grad_clip": 40.0, "lr_schedule": None,
    "lambda": 1.0, "vf_loss_coeff": 0.5, "entropy_coeff": 0.01, "min_iter_time_s": 5,
    "use_gae": True, "use_critic": True,
}
_IMPALA = {
    "num_gpus": 1, "sample_batch_size": 50, "train_batch_size": 500, "vtrace": True,
    "vtrace_clip_rho_threshold": 1.0, "vtrace_clip_pg_rho_threshold": 1.0, "min_iter_time_s": 10,
    "num_data_loader_buffers": 1, "minibatch_buffer_size": 1, "num_sgd_iter": 1,
    "replay_proportion": 0.0, "replay_buffer_num_slots": 0, "learner_queue_size": 16,
    "learner_queue_timeout": 300, "max_sample_requests_in_flight_per_worker": 2,
    "broadcast_interval": 1, "num_aggregation_workers": 0, "grad_clip": 40.0, "opt_type": "adam",
    "lr": 0.0005, "lr_schedule": None, "decay": 0.99, "momentum": 0.0, "epsilon": 0.1,
    "vf_loss_coeff": 0.5, "entropy_coeff": 0.01, "entropy_coeff_schedule": None,
}
_REPLAY = {
    "num_workers": 0, "n_step": 1, "min_iter_time_s": 1, "prioritized_replay_alpha": 0.6,
    "prioritized_replay_beta": 0.4, "final_prioritized_replay_beta": 0.4,
    "prioritized_replay_eps": 1e-06, "worker_side_prioritization": False,
}
_OWN: dict[str, dict[str, Any]] = {
    "PPO": {
        "train_batch_size": 4000, "use_gae": True, "use_critic": True, "lambda": 1.0,
        "kl_coeff": 0.2, "kl_target": 0.01, "sgd_minibatch_size": 128, "num_sgd_iter": 30,
        "shuffle_sequences": True, "lr": 5e-05, "lr_schedule": None, "vf_share_layers": False,
        "vf_loss_coeff": 1.0, "entropy_coeff": 0.0, "entropy_coeff_schedule": None,
        "clip_param": 0.3, "vf_clip_param": 10.0, "grad_clip": None, "simple_optimizer": False,
        "observation_filter": "MeanStdFilter",
    },
    "PG": {"num_workers": 0, "lr": 0.0004},
    "A3C": _A3C,
    "A2C": _A3C | {"sample_batch_size": 20, "sample_async": False, "min_iter_time_s": 10},
    "IMPALA": _IMPALA,
    "APPO": _IMPALA | {
        "vtrace": False, "use_gae": True, "lambda": 1.0, "clip_param": 0.4, "use_kl_loss": False,
        "kl_coeff": 1.0, "kl_target": 0.01, "replay_buffer_num_slots": 100,
    },
    "DQN": _REPLAY | {
        "sample_batch_size": 4, "train_batch_size": 32, "compress_observations": True,
        "num_atoms": 1, "v_min": -10.0, "v_max": 10.0, "noisy": False, "sigma0": 0.5,
        "dueling": True, "double_q": True, "hiddens": [256], "timesteps_per_iteration": 1000,
        "schedule_max_timesteps": 100000, "exploration_fraction": 0.1,
        "exploration_final_eps": 0.02, "target_network_update_freq": 500, "buffer_size": 50000,
        "prioritized_replay": True, "lr": 0.0005, "lr_schedule": None, "adam_epsilon": 1e-08,
        "grad_norm_clipping": 40, "learning_starts": 1000,
    },
    "SAC": _REPLAY | {
        "sample_batch_size": 1, "train_batch_size": 256, "no_done_at_end": True, "twin_q": True,
        "evaluation_interval": 1, "evaluation_num_episodes": 1, "timesteps_per_iteration": 100,
        "tau": 0.005, "target_entropy": "auto", "buffer_size": 1000000, "learning_starts": 1500,
        "prioritized_replay": False, "target_network_update_freq": 0, "grad_norm_clipping": None,
        "optimization": {
            f"{part}_learning_rate": 0.0003 for part in ("actor", "critic", "entropy")
        },
    },
    "MARWIL": {
        "num_workers": 0, "train_batch_size": 2000, "batch_mode": "complete_episodes",
        "postprocess_inputs": True, "beta": 1.0, "vf_coeff": 1.0,
    },
}
# From a release on, for one algorithm or (None) for all.
_CHANGES: list[tuple[RayVersion, str | None, dict[str, Any]]] = [
    ((0, 6, 1), None, {"clip_actions": True}),
    ((0, 6, 4), "PPO", {"observation_filter": "NoFilter"}),
    ((0, 7, 4), "APPO", {"num_gpus": 0}),
    ((0, 7, 7), None, {"log_level": "WARN"}),
    ((0, 8, 1), "SAC", {"normalize_actions": True}),
    ((0, 8, 4), "SAC", {"evaluation_interval": None, "evaluation_num_episodes": 10}),
    ((0, 8, 2), "DQN", {
        **dict.fromkeys(
            ("schedule_max_timesteps", "exploration_fraction", "exploration_final_eps"), _GONE
        ),
        "exploration_config.type": "EpsilonGreedy", "exploration_config.initial_epsilon": 1.0,
        "exploration_config.final_epsilon": 0.02, "exploration_config.epsilon_timesteps": 10000,
    }),
    ((0, 8, 4), "DQN", {"compress_observations": False}),
    ((0, 8, 4), "SAC", {"no_done_at_end": False}),
    ((1, 0, 1), "APPO", {"vtrace": True}),
    ((1, 2, 0), "PPO", {"vf_share_layers": _GONE, "model.vf_share_layers": False}),
    ((1, 5, 0), None, {"normalize_actions": True, "clip_actions": False}),
]
# fmt: on
_RESPELLED: list[tuple[RayVersion, str, str]] = [
    ((0, 8, 4), "sample_batch_size", "rollout_fragment_length"),
    ((0, 8, 5), "grad_norm_clipping", "grad_clip"),
    ((0, 8, 6), "model.custom_options", "model.custom_model_config"),
]


def flat_defaults(algorithm: str, ray: RayVersion) -> dict[str, Any]:
    """A setting that a release did not have yet holds the value that says how it behaved."""
    defaults = _COMMON | _OWN[algorithm]
    for since, concerned, changes in _CHANGES:
        if ray >= since and concerned in (None, algorithm):
            defaults |= changes
    for since, old, new in _RESPELLED:
        if ray >= since and old in defaults:
            defaults[new] = defaults.pop(old)
    return {key: value for key, value in defaults.items() if value is not _GONE}


def old_defaults(algorithm: str, ray: RayVersion) -> dict[str, Any]:
    return copy.deepcopy(nested(flat_defaults(algorithm, ray)))


def flattened(config: Mapping[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in config.items():
        if key in SECTIONS and isinstance(value, Mapping):
            flat |= {f"{key}.{inner}": item for inner, item in value.items()}
        else:
            flat[key] = value
    return flat


def nested(flat: Mapping[str, Any]) -> dict[str, Any]:
    config: dict[str, Any] = {}
    for path, value in flat.items():
        section, _, key = path.rpartition(".")
        (config.setdefault(section, {}) if section else config)[key] = value
    return config

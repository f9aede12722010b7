"""RLlib's ModelV2 classes from Ray 0.8 to 2.x, and what their config held by default."""

from __future__ import annotations

import functools
import re
from typing import Any, Literal

from rnn_migrate.knowledge.releases import RayVersion
from rnn_migrate.knowledge.targets import NEWEST_TARGET

# A base class is told by its own name and its module's, since its package has moved twice.
_TORCH_BASES = (
    r"torch_modelv2\.TorchModelV2|models\.torch\.(\w+\.)?[A-Z]\w*(Network|Net|ModelV2)"
    r"|\w+_torch_model\.\w+|torch\.\w+_net\.\w+Wrapper"
)
_KERAS_BASES = (
    r"tf_modelv2\.TFModelV2|models\.tf\.(\w+\.)?[A-Z]\w*(Network|Net|ModelV2)"
    r"|\w+_(tf|q)_model\.\w+"
)
BASE_WORDS = ("ModelV2", "Network", "TorchModel", "TFModel", "QModel", "Wrapper", "XLNet")

# Only the keys that a model has reason to read. `vf_share_layers` is as PPO set it.
MODEL_DEFAULTS: dict[str, Any] = {
    "fcnet_hiddens": [256, 256],
    "fcnet_activation": "tanh",
    "conv_filters": None,
    "conv_activation": "relu",
    "post_fcnet_hiddens": [],
    "post_fcnet_activation": "relu",
    "free_log_std": False,
    "no_final_linear": False,
    "vf_share_layers": False,
    "use_lstm": False,
    "max_seq_len": 20,
    "lstm_cell_size": 256,
    "lstm_use_prev_action": False,
    "lstm_use_prev_reward": False,
    "_time_major": False,
    "use_attention": False,
    "attention_num_transformer_units": 1,
    "attention_dim": 64,
    "attention_num_heads": 1,
    "attention_head_dim": 32,
    "attention_memory_inference": 50,
    "attention_memory_training": 50,
    "attention_position_wise_mlp_dim": 32,
    "attention_init_gru_gate_bias": 2.0,
    "attention_use_n_prev_actions": 0,
    "attention_use_n_prev_rewards": 0,
    "framestack": True,
    "dim": 84,
    "grayscale": False,
    "zero_mean": True,
    "custom_model_config": {},
    "custom_action_dist": None,
    "custom_preprocessor": None,
    "_disable_preprocessor_api": False,
    "_disable_action_flattening": False,
}
NETWORK_KEYS = list(MODEL_DEFAULTS)[: list(MODEL_DEFAULTS).index("use_lstm")]


def kind_of_base(name: str) -> Literal["torch_modelv2", "keras_modelv2"] | None:
    """For the dotted name of a class of RLlib's that a model can derive from."""
    if re.fullmatch(rf"ray\.rllib\.(.*\.)?({_TORCH_BASES})", name):
        return "torch_modelv2"
    is_keras = re.fullmatch(rf"ray\.rllib\.(.*\.)?({_KERAS_BASES})", name)
    return "keras_modelv2" if is_keras and "_v1." not in name else None


# The bases that add nothing but ModelV2's calling convention, by their own name.
PLAIN_BASES = ("TorchModelV2", "RecurrentNetwork")
# This one has a stand-in.
NETWORK_BASE = "FullyConnectedNetwork"
# Under PPO this one only adds heads that nothing runs.
Q_BASE = "DQNTorchModel"
Q_MEMBERS = ("get_q_value_distributions", "get_state_value", "advantage_module", "value_module")

# What ModelV2 had and RLModule has no equal for.
MODELV2_ONLY = (
    *Q_MEMBERS,
    *("__call__", "context", "last_output", "is_time_major"),
    *("variables", "trainable_variables", "inference_view_requirements", "register_variables"),
)
# What RLModule uses for ends of its own.
RLMODULE_ATTRIBUTES = (
    *("config", "catalog", "observation_space", "inference_only", "learner_only"),
    *("action_dist_cls", "framework"),
)
RLMODULE_METHODS = (
    *("setup", "_forward", "_forward_train", "_forward_inference", "_forward_exploration"),
    *("forward_train", "forward_inference", "forward_exploration", "compute_values", "unwrapped"),
    *("get_state", "set_state", "is_stateful", "compile", "save_to_path", "restore_from_path"),
    *("get_metadata", "from_checkpoint", "as_multi_rl_module", "compute_self_supervised_loss"),
    "custom_distribution",
)
# The columns that `custom_loss` is given on the new stack, besides those of `forward`.
LOSS_COLUMNS = (
    *("actions", "rewards", "terminateds", "dones", "new_obs", "seq_lens", "action_logp"),
    *("action_dist_inputs", "advantages", "value_targets"),
)
# Those that the old stack put in a batch by itself.
BATCH_COLUMNS = (
    *LOSS_COLUMNS,
    *("truncateds", "infos", "t", "eps_id", "env_id", "unroll_id", "agent_index", "action_prob"),
    *("vf_preds", "values_bootstrapped", "is_training", "obs_embeds"),
)
# From here on a policy's `custom_model_config` replaced the algorithm's, and was not merged in.
REPLACES_POLICY_OPTIONS = (2, 2, 0)
# With its connectors and a view of several steps, the old stack acted on stale actions and rewards.
ACTS_A_STEP_LATE = (2, 3, 0)
# In 1.11 `add_time_dimension` still made time-major sequences by a reshape, which mixed them up.
TRANSPOSES_TIME_MAJOR = (1, 13, 0)
LOSES_IS_TRAINING = (1, 9, 0)  # From here on `forward` got a copy of the batch without the flag.

# What a PyTorch model may use of RLlib and mean the same on the new stack, after "ray.rllib.".
STACK_NEUTRAL = (
    *("utils", "offline", "env", "models.utils", "models.preprocessors", "models.action_dist"),
    *("models.torch.misc", "models.torch.modules", "models.torch.torch_action_dist"),
    *("models.MODEL_DEFAULTS", "models.catalog.MODEL_DEFAULTS"),
    *("policy.rnn_sequencing.add_time_dimension", "policy.sample_batch", "policy.view_requirement"),
    *("evaluation.postprocessing.Postprocessing", "models.modelv2.flatten"),
    *("SampleBatch", "policy.SampleBatch", "evaluation.SampleBatch"),
)
NEUTRAL_CATALOG_METHODS = ("get_action_dist", "get_action_shape", "get_preprocessor_for_space")

# Model config keys under which the catalog built something else around the class.
WRAPPING_KEYS = ("use_attention", "custom_preprocessor", "_disable_action_flattening")
PREVIOUS_STEP_KEY = "lstm_use_prev_action_reward"
SPLITS_PREVIOUS_STEP_KEY = (1, 1, 0)  # It then stayed in the defaults, as -1.
# Those that ask a model for logits and values alone.
VALUE_ALGORITHMS = ("PPO", "IMPALA", "A3C", "A2C", "PG")

# What model files imported from Ray 0.8 to 2.9, after "ray.rllib.": today's name, or "" for none.
_MOVED = {
    "agents.dqn.distributional_q_tf_model": "algorithms.dqn.distributional_q_tf_model",
    "agents.dqn.dqn_torch_model": "algorithms.dqn.dqn_torch_model",
    "agents.sac.sac_tf_model": "algorithms.sac.sac_tf_model",
    "agents.sac.sac_torch_model": "algorithms.sac.sac_torch_model",
    "evaluation.sample_batch": "policy.sample_batch",
    "models.model.flatten": "models.modelv2.flatten",
    "models.model.restore_original_dimensions": "models.modelv2.restore_original_dimensions",
    "models.tf.fcnet_v2": "models.tf.fcnet",
    "models.tf.misc.get_activation_fn": "models.utils.get_activation_fn",
    "models.tf.visionnet_v2": "models.tf.visionnet",
    "utils.framework.get_activation_fn": "models.utils.get_activation_fn",
    "utils.space_utils": "utils.spaces.space_utils",
    "utils.tf_ops": "utils.tf_utils",
    "utils.torch_ops": "utils.torch_utils",
    "utils.torch_utils.convert_to_non_torch_type": "utils.numpy.convert_to_numpy",
    "utils.types": "utils.typing",
    "utils.typing.PartialTrainerConfigDict": "utils.typing.PartialAlgorithmConfigDict",
    "utils.typing.TrainerConfigDict": "utils.typing.AlgorithmConfigDict",
    **dict.fromkeys(
        [
            *("models.Model", "models.FullyConnectedNetwork", "models.VisionNetwork", "models.jax"),
            *("models.model", "models.tf.fcnet_v1", "models.tf.lstm_v1", "models.tf.visionnet_v1"),
            *(
                "models.tf.noop",
                "models.torch.noop",
            ),
            *("models.torch.modules.convtranspose2d_stack", "models.tf.tf_distributions"),
            *("models.torch.attention_net.relative_position_embedding",),
            *("models.tf.attention_net.relative_position_embedding", "utils.try_import_tree"),
            *("utils.torch_utils.Swish", "utils.torch_utils.atanh", "utils.framework_iterator"),
            *("utils.torch_utils.minimize_and_clip", "examples.models"),
        ],
        "",
    ),
}


@functools.lru_cache(maxsize=4096)
def todays_name(
    name: str, ray: RayVersion | None = None, target: RayVersion = NEWEST_TARGET
) -> str | None:
    """Where something that a model imported from RLlib is now. None if it is gone."""
    old = name.removeprefix("ray.rllib.")
    if old == "models.torch.misc.valid_padding" and ray and ray < (0, 8, 7):
        return name.replace("valid", "same")  # today's function of that name pads nothing
    if f"{old}.".startswith("utils.deprecation.") and "renamed" not in old:
        return name.replace("rllib.utils", "_common") if target >= NEWEST_TARGET else name
    matches = [start for start in _MOVED if f"{old}.".startswith(f"{start}.")]
    if old == name or not matches:
        return name
    start = max(matches, key=len)
    return todays_name(f"ray.rllib.{_MOVED[start]}{old[len(start) :]}") if _MOVED[start] else None


# What Ray 2.9's `AlgorithmConfig` methods took and today's refuse, beyond an old trainer's keys.
RENAMED_STEPS = {"rollouts": "env_runners", "exploration": "env_runners"}
RENAMED_KEYWORDS = {
    "validate_workers_after_construction": "validate_env_runners_after_construction"
}
STACK_SWITCHES = (
    *("enable_rl_module_and_learner", "enable_env_runner_and_connector_v2"),
    *("_enable_new_api_stack", "_enable_rl_module_api", "_enable_learner_api"),
)
IDLE_KEYWORDS = ("always_attach_evaluation_results", "auto_wrap_old_gym_envs", "enable_connectors")

# A result's keys on the new stack, and those that it lacks.
NEW_STACK_RESULTS = {
    **{f"episode_reward_{how}": f"episode_return_{how}" for how in ("mean", "min", "max")},
    "timesteps_total": "num_env_steps_sampled_lifetime",
    "episodes_this_iter": "num_episodes",
}
OLD_STACK_RESULTS = (
    *("policy_reward_mean", "policy_reward_min", "policy_reward_max", "hist_stats"),
    *("custom_metrics", "sampler_perf", "learner_stats", "episodes_total", "agent_timesteps_total"),
)

"""Where RLlib's helpers are today. A test imports every one from the installed Ray."""

_MODELS = "ray.rllib.models"

# By canonical name: the same thing, wherever old code imported it from.
MOVED = {
    "rllib.normc_initializer": f"{_MODELS}.tf.misc.normc_initializer",
    "rllib.flatten": f"{_MODELS}.tf.misc.flatten",
    "rllib.get_activation_fn": f"{_MODELS}.utils.get_activation_fn",
    "rllib.restore_original_dimensions": f"{_MODELS}.modelv2.restore_original_dimensions",
    "rllib.add_time_dimension": "ray.rllib.policy.rnn_sequencing.add_time_dimension",
    "rllib.RecurrentTFModelV2": f"{_MODELS}.tf.recurrent_net.RecurrentNetwork",
    "rllib.RecurrentNetwork": f"{_MODELS}.tf.recurrent_net.RecurrentNetwork",
    "rllib.TFModelV2": f"{_MODELS}.tf.tf_modelv2.TFModelV2",
    "rllib.models.tf.fcnet_v2.FullyConnectedNetwork": f"{_MODELS}.tf.fcnet.FullyConnectedNetwork",
    "rllib.models.tf.fcnet.FullyConnectedNetwork": f"{_MODELS}.tf.fcnet.FullyConnectedNetwork",
    **{
        f"rllib.models.tf.{module}.VisionNetwork": f"{_MODELS}.tf.visionnet.VisionNetwork"
        for module in ("visionnet_v2", "visionnet")
    },
    "rllib.agents.dqn.distributional_q_model.DistributionalQModel": (
        "ray.rllib.algorithms.dqn.distributional_q_tf_model.DistributionalQTFModel"
    ),
    "rllib.models.action_dist.Categorical": f"{_MODELS}.tf.tf_action_dist.Categorical",
    "rllib.evaluation.sample_batch.SampleBatch": "ray.rllib.policy.sample_batch.SampleBatch",
    "rllib.evaluation.SampleBatch": "ray.rllib.policy.sample_batch.SampleBatch",
}

# Names and namespaces that are where they were, and make no variables.
KEPT = (
    "rllib.override",
    "rllib.utils.try_import_tfp",
    "rllib.utils.framework.try_import_tfp",
    "rllib.models.modelv2.ModelV2",
    "rllib.models.modelv2.restore_original_dimensions",
    "rllib.models.utils.get_activation_fn",
    "rllib.models.preprocessors.get_preprocessor",
    "rllib.models.tf.tf_action_dist.Categorical",
    "rllib.models.tf.tf_action_dist.DiagGaussian",
    "rllib.policy.sample_batch.SampleBatch",
    "rllib.policy.view_requirement.ViewRequirement",
    "rllib.utils.annotations.DeveloperAPI",
    "rllib.utils.annotations.PublicAPI",
    "rllib.utils.typing",
    "rllib.utils.merge_dicts",
    "rllib.ModelCatalog.get_action_dist",
    "rllib.ModelCatalog.get_preprocessor_for_space",
)

# Imports that fail today, or bind something that is no use: by the start of the spelled name.
GONE = (
    f"{_MODELS}.model",
    f"{_MODELS}.misc",
    f"{_MODELS}.lstm",
    f"{_MODELS}.fcnet",
    f"{_MODELS}.visionnet",
    f"{_MODELS}.action_dist.Categorical",
    f"{_MODELS}.Model",
    f"{_MODELS}.FullyConnectedNetwork",
    f"{_MODELS}.VisionNetwork",
    f"{_MODELS}.LSTM",
    f"{_MODELS}.tf.fcnet_v1",
    f"{_MODELS}.tf.fcnet_v2",
    f"{_MODELS}.tf.lstm_v1",
    f"{_MODELS}.tf.visionnet_v1",
    f"{_MODELS}.tf.visionnet_v2",
    f"{_MODELS}.tf.recurrent_tf_modelv2",
    f"{_MODELS}.tf.misc.get_activation_fn",
    f"{_MODELS}.tf.RecurrentTFModelV2",
    "ray.rllib.agents",
    "ray.rllib.optimizers",
    "ray.rllib.evaluation.sample_batch",
    "ray.rllib.utils.deprecation",
    "ray.rllib.utils.framework.get_activation_fn",
)

# Members of ModelV2 that a ModelV1 did not have.
MODELV2_MEMBERS = {
    "name", "framework", "model_config", "graph", "var_list", "view_requirements", "time_major",
    "forward", "forward_rnn", "metrics", "variables", "trainable_variables", "context",
    "update_ops", "last_output", "_last_output", "is_time_major", "get_initial_state",
    "register_variables",
}  # fmt: skip

_INITIALIZED = """fcnet_weights fcnet_bias conv_kernel conv_bias conv_transpose_kernel
    conv_transpose_bias post_fcnet_weights post_fcnet_bias lstm_weights lstm_bias"""
_OF_ATTENTION = """num_transformer_units dim num_heads head_dim memory_inference memory_training
    position_wise_mlp_dim init_gru_gate_bias use_n_prev_actions use_n_prev_rewards"""
# Keys of today's MODEL_DEFAULTS that an old model can only have read as its own.
NEWER_OPTIONS = {
    *(f"{part}_initializer{end}" for part in _INITIALIZED.split() for end in ("", "_config")),
    *(f"attention_{name}" for name in _OF_ATTENTION.split()),
    "post_fcnet_hiddens", "post_fcnet_activation", "log_std_clip_param", "use_attention",
    "encoder_latent_dim", "always_check_shapes", "_time_major",
}  # fmt: skip

# What old model modules had imported for themselves, and so passed on to whoever asked.
PASSED_ON = {
    "tf": "tensorflow.compat.v1",
    "slim": "tensorflow.contrib.slim",
    "rnn": "tensorflow.contrib.rnn",
    "np": "numpy",
    "gym": "gym",
    "OrderedDict": "collections.OrderedDict",
    "ModelV2": f"{_MODELS}.modelv2.ModelV2",
    "SampleBatch": "ray.rllib.policy.sample_batch.SampleBatch",
    "get_preprocessor": f"{_MODELS}.preprocessors.get_preprocessor",
    "try_import_tf": "ray.rllib.utils.framework.try_import_tf",
    **{n: f"ray.rllib.utils.annotations.{n}" for n in ("override", "DeveloperAPI", "PublicAPI")},
}

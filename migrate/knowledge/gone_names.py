"""The rest of what old Ray and gym defined and today's do not, for which there is no next step.

They come from comparing the sources of Ray 0.6.6 to 0.8.7 and gym 0.15 with today's.
"""

_RAY = """
    ActorCheckpointID ActorHandleID ClientID DriverID LOCAL_MODE PYTHON_MODE actors connect
    disconnect error_info errors get_resource_ids get_webui_url global_state jobs objects
    object_transfer_timeline profile register_custom_serializer services show_in_webui tasks utils
    tests.cluster_utils

    rllib. PolicyEvaluator PolicyGraph TFPolicyGraph a3c agent ars ddpg dqn es keras_policy pg ppo

    rllib.env. PolicyServerInput ServingEnv Unity3DEnv async_vector_env normalize_actions
    policy_server_input remote_vector_env wrappers.atari_wrappers.ScaledFloatFrame

    rllib.evaluation. AsyncSampler EvaluatorInterface episode interface trajectory
    sample_batch_builder.to_float_array sampler.AsyncSampler sampler.PerfStats
    sampler.PolicyEvalData

    rllib.models. Simplex action_dist.TupleActions preprocessors.VALIDATION_INTERVAL
    preprocessors.legacy_patch_shapes pytorch tf.modelv1_compat

    rllib.policy. policy.TupleActions tf_policy.ACTION_LOGP tf_policy.ACTION_PROB trajectory_view

    rllib.utils. PolicyClient PolicyServer actors.create_colocated from_config.lookup_type
    renamed_agent renamed_class renamed_function schedules.linear_interpolation sgd.averaged
    test_utils.framework_iterator tf_run_builder.TFRunBuilder tf_run_builder.run_timeline
    tracking_dict tuple_actions

    tune. DurableTrainable checkpoint_manager cluster_info commands durable_trainable
    error.AbortTrialExecution experiment.convert_to_experiment_list function_runner
    integration.torch integration.keras.TuneReporterCallback log_sync registry.has_trainable
    result.EXPR_PARARM_FILE schedulers.hyperband.Bracket schedulers.pbt.PBTTrialState
    schedulers.pbt.explore schedulers.pbt.make_experiment_tag sklearn sync_client
    trainable.TrainableUtil trial_executor trial_runner utils.visual_utils visual_utils
    web_server registry.get_registry tune._make_scheduler

    tune.search. NevergradSearch SigOptSearch SkOptSearch SuggestionAlgorithm dragonfly sigopt skopt
    searcher.SuggestionAlgorithm variant_generator.flatten_resolved_vars
    variant_generator.resolve_nested_dict

    tune.experiment.trial. Location TrialInfo checkpoint_deleter has_trainable json_to_resources
    recursive_criteria_check resources_to_json

    tune.progress_reporter. memory_debug_str trial_errors_str trial_progress_str
"""
_GYM = """
    version vector.make wrappers.LazyFrames wrappers.pixel_observation

    envs.registration. EnvRegistry load

    envs.toy_text. GuessingGame HotterColder KellyCoinflipEnv KellyCoinflipGeneralizedEnv NChainEnv
    RouletteEnv discrete guessing_game hotter_colder kellycoinflip nchain roulette

    error. DoubleWrapperError InvalidFrame ResetNotAllowed Unregistered UnseedableEnv

    utils. atomic_write json_utils
"""


def _dotted(text: str) -> list[str]:
    """A paragraph may begin with what all its names begin with."""
    found = []
    for words in map(str.split, text.split("\n\n")):
        start = words.pop(0) if words[0].endswith(".") else ""
        found += [start + word for word in words]
    return found


FROM_RAY, FROM_GYM = _dotted(_RAY), _dotted(_GYM)

"""The rest of what old Ray and gym defined and today's do not, for which there is no next step.

They come from comparing the sources of Ray 0.6 to 2.40 and gym 0.15 with today's. Most constants,
and the insides of the new API stack's learners, are left out.
"""

_RAY = """
    ActorCheckpointID ActorHandleID ClientID DriverID LOCAL_MODE PYTHON_MODE actors connect
    disconnect error_info errors get_resource_ids get_webui_url global_state jobs
    object_transfer_timeline objects profile register_custom_serializer services show_in_webui tasks
    utils

    air. Checkpoint checkpoint integrations.keras.Callback

    experimental. api async_api async_plasma channel.gpu_communicator
    channel.torch_tensor_nccl_channel client dag data features gcs_flush_policy named_actors
    no_return object_spilling serve sgd signal streaming tfutils ui workflow

    rllib. AsyncVectorEnv PolicyEvaluator PolicyGraph TFPolicyGraph a3c agent ars ddpg dqn es
    keras_policy pg ppo

    rllib.algorithms. appo.appo.UpdateTargetAndKL cql.torch.cql_torch_rl_module
    impala.impala.AggregationWorker impala.impala.AggregatorWorker_OldAPIStack
    impala.impala.BroadcastUpdateLearnerWeights impala.impala.gather_experiences_directly
    impala.impala_base_learner impala.torch.impala_torch_policy_rlm log_once marwil.marwil_catalog
    rllib_contrib_warning sac.sac_rl_module sac.torch.sac_torch_rl_module

    rllib.algorithms.dqn. dqn.GenericOffPolicyTrainer dqn_rainbow_catalog dqn_rainbow_learner
    dqn_rainbow_noisy_net_configs dqn_rainbow_rl_module torch.dqn_rainbow_torch_learner
    torch.dqn_rainbow_torch_noisy_net torch.dqn_rainbow_torch_rl_module torch.torch_noisy_linear

    rllib.algorithms.ppo. ppo.UpdateKL ppo.warn_about_bad_reward_scales ppo_base_learner
    ppo_base_rl_module ppo_learner_config torch.ppo_torch_policy_rlm
    torch.ppo_torch_rl_module.PPOModuleConfig torch.ppo_torch_rl_module.get_ppo_loss

    rllib.connectors. common.add_states_from_episodes_to_batch.create_mask_and_seq_lens
    common.add_states_from_episodes_to_batch.split_and_zero_pad_list connector.get_connector
    connector.register_connector env_to_module.PrevActionsPrevRewardsConnector
    env_to_module.prev_actions_prev_rewards.PrevActionsPrevRewardsConnector

    rllib.core. models.configs.LSTMEncoderConfig models.torch.mlp rl_module.PublicAPI
    rl_module.encoder rl_module.encoder_tf rl_trainer

    rllib.env. AsyncVectorEnv KaggleFootballMultiAgentEnv PolicyServerInput RemoteVectorEnv
    ServingEnv Unity3DEnv async_vector_env group_agents_wrapper model_vector_env normalize_actions
    policy_client.auto_wrap_external policy_client.create_embedded_rollout_worker
    policy_server_input remote_vector_env testing utils.VideoMonitor utils.gym_env_creator
    utils.record_env_wrapper wrappers.atari_wrappers.ScaledFloatFrame

    rllib.evaluation. AsyncSampler EvaluatorInterface
    collectors.simple_list_collector.to_float_np_array compute_targets episode interface
    metrics.extract_stats postprocessing.compute_targets sample_batch_builder.to_float_array
    sampler.AsyncSampler sampler.NewEpisodeDefaultDict sampler.PerfStats sampler.PolicyEvalData
    tf_policy_template trajectory

    rllib.execution. ApplyGradients AsyncGradients AsyncRequestsManager AverageGradients
    CollectMetrics ComputeGradients ConcatBatches Concurrently Dequeue Enqueue MixInReplay
    MultiAgentReplayBuffer MultiGPUTrainOneStep OncePerTimeInterval OncePerTimestepsElapsed
    ParallelRollouts PrioritizedReplayBuffer Replay ReplayBuffer SelectExperiences
    StandardMetricsReporting StandardizeFields StoreToReplayBuffer TrainOneStep TrainTFMultiGPU
    UpdateTargetNetwork buffers.MinibatchBuffer buffers.minibatch_buffer
    buffers.multi_agent_replay_buffer buffers.replay_buffer parallel_requests replay_ops.MixInReplay
    replay_ops.WaitUntilTimestepsElapsed rollout_ops.AsyncGradients rollout_ops.SelectExperiences
    rollout_ops.StandardizeFields rollout_ops.asynchronous_parallel_sample train_ops.ApplyGradients
    train_ops.AverageGradients train_ops.ComputeGradients train_ops.MultiGPUTrainOneStep
    train_ops.UpdateTargetNetwork train_ops.all_tower_reduce

    rllib.models. Simplex action_dist.TupleActions action_dist.squash_to_range base_model
    extra_spaces preprocessors.VALIDATION_INTERVAL preprocessors.legacy_patch_shapes pytorch specs
    temp_spec_classes tf.attention_net.Keras_AttentionWrapper tf.attention_net.Keras_GTrXLNet
    tf.fcnet.Keras_FullyConnectedNetwork tf.modelv1_compat tf.primitives
    tf.recurrent_net.Keras_LSTMWrapper tf.visionnet.Keras_VisionNetwork torch.model torch.primitives
    utils.input_to_output_spec

    rllib.offline. d4rl_reader.convert_to_batch dataset_reader.get_resource_bundles
    estimators.FeatureImportance estimators.feature_importance feature_importance.perturb_fn
    input_reader.SamplerInput off_policy_estimator

    rllib.policy. dynamic_tf_policy.Tower dynamic_tf_policy.average_gradients
    dynamic_tf_policy.make_divisible_by eager_tf_policy.OptimizerWrapper
    eager_tf_policy.build_eager_tf_policy eager_tf_policy.check_too_many_retraces
    eager_tf_policy.convert_eager_inputs eager_tf_policy.convert_eager_outputs
    eager_tf_policy.traced_eager_policy policy.ACTION_LOGP policy.ACTION_PROB policy.TupleActions
    sample_batch.MultiAgentSampleBatchBuilder sample_batch.SampleBatchBuilder
    sample_batch.to_float_array tf_policy.ACTION_LOGP tf_policy.ACTION_PROB trajectory_view

    rllib.utils. PolicyClient PolicyServer actors.create_colocated check_framework experimental_dsl
    exploration.random_encoder.MovingMeanStd framework.ModuleStub framework.NNStub
    framework.check_framework framework.update_target_network from_config.lookup_type
    metrics.learner_info.all_tower_reduce metrics.stats.Stats multi_agent
    postprocessing.zero_padding.split_and_pad
    postprocessing.zero_padding.split_and_pad_single_record pre_checks.check_env
    pre_checks.check_gym_environments pre_checks.multi_agent renamed_agent renamed_class
    renamed_function replay_buffers.multi_agent_episode_replay_buffer
    replay_buffers.multi_agent_prioritized_replay_buffer.ReplayActor
    replay_buffers.multi_agent_replay_buffer.ReplayActor
    replay_buffers.prioritized_episode_replay_buffer replay_buffers.reservoir_buffer
    schedules.linear_interpolation sgd.averaged spaces.space_utils.from_jsonable_if_needed
    spaces.space_utils.to_jsonable_if_needed test_utils.framework_iterator
    test_utils.run_learning_tests_from_yaml_or_py tf_run_builder.TFRunBuilder
    tf_run_builder.run_timeline tf_utils.convert_to_non_tf_type tracking_dict tuple_actions

    rllib.utils.memory tests.cluster_utils tune.automl

    tune. DurableTrainable analysis.experiment_analysis.LegacyExperimentAnalysis
    analysis.experiment_analysis.unnest_checkpoints automlboard checkpoint_manager cloud
    cluster_info commands durable durable_trainable error.AbortTrialExecution error.TuneManagerError
    execution.checkpoint_manager execution.ray_trial_executor execution.trial_runner function_runner
    impl.dataset_execution_registry impl.utils insufficient_resources_manager log_sync
    logger.MLflowLogger logger.tf2_compat_logger logger.to_tf_values registry.check_serializability
    registry.get_registry registry.has_trainable result.EXPR_PARARM_FILE scripts sklearn sync_client
    trial_executor trial_runner tune._make_scheduler tune.try_restore_runner usage_lib visual_utils
    web_server

    tune.experiment. convert_to_experiment_list

    tune.experiment.trial. CheckpointDeleter Location TrialInfo checkpoint_deleter create_logdir
    has_trainable json_to_resources recursive_criteria_check resources_to_json

    tune.experimental. output.AirResultCallbackWrapper output.AirResultProgressCallback
    output.TrainResultProgressCallback output.TuneResultProgressCallback output.TuneRichReporter

    tune.integration. comet docker horovod keras.TuneReporterCallback kubernetes mlflow mxnet
    tensorflow torch

    tune.progress_reporter. best_trial_str detect_reporter memory_debug_str time_passed_str
    trial_errors_str trial_progress_str trial_progress_table

    tune.schedulers. PB2 hyperband.Bracket pb2.explore pb2.is_gpy_available pb2.is_sklearn_available
    pb2.select_config pbt.PBTTrialState pbt.explore pbt.fill_config pbt.make_experiment_tag
    resource_changing_scheduler.evenly_distribute_cpus_gpus
    resource_changing_scheduler.evenly_distribute_cpus_gpus_distributed
    util.set_search_properties_backwards_compatible

    tune.search. NevergradSearch SigOptSearch SkOptSearch SuggestionAlgorithm ax.AxClient
    ax.DataRequiredError ax.MaxParallelismReachedException bohb.ConfigSpace dragonfly flaml
    nevergrad.ConfiguredOptimizer nevergrad.Optimizer nevergrad.Parameter optuna.BaseSampler
    optuna.OptunaDistribution optuna.OptunaTrial optuna.OptunaTrialState
    searcher.SuggestionAlgorithm sigopt skopt util.set_search_properties_backwards_compatible
    variant_generator.count_spec_samples variant_generator.count_variants
    variant_generator.flatten_resolved_vars variant_generator.get_preset_variants
    variant_generator.has_unresolved_values variant_generator.resolve_nested_dict
    warn_structure_refactor zoopt.Solution zoopt.ValueType

    tune.syncer. BaseSyncer CloudSyncer CommandBasedClient CommandSyncer FunctionBasedClient NOOP
    NodeSyncer SyncClient SyncerCallback detect_cluster_syncer detect_sync_to_driver
    get_cloud_syncer get_log_syncer get_node_syncer get_node_to_storage_syncer get_syncer
    log_sync_template set_sync_periods validate_sync_config validate_sync_string wait_for_sync

    tune.trainable. DistributedTrainable FuncCheckpointUtil Session TrainableUtil
    function_trainable.FuncCheckpointUtil util.PlacementGroupUtil util.TrainableUtil

    tune.utils. GPUtil callback.create_default_callbacks detect_checkpoint_function
    detect_config_single detect_reporter env_integer file_transfer.delete_on_node find_free_port
    force_on_current_node mock.MockDurableTrainer mock.MockNodeSyncer mock.MockRemoteTrainer
    mock.MyTrainableClass mock.mock_storage_client node placement_groups recursive_fnmatch
    resource_updater.ResourceUpdater trainable util_test visual_utils

    tune.utils.util. GPUtil atomic_save create_logdir detect_checkpoint_function
    detect_config_single detect_reporter env_integer find_free_port force_on_current_node
    get_current_node_resource_key load_newest_checkpoint
"""
_RAY_SINCE_2_9 = """
    air. DatasetConfig callbacks config.DatasetConfig integrations.wandb.RunDisabled

    experimental. array packaging

    rllib. common evaluate evaluation.postprocessing_v2
    evaluation.worker_set.handle_remote_call_result_errors models.utils.input_to_output_specs
    scripts

    rllib.algorithms. a2c a3c algorithm.AlgorithmBase algorithm_config.Space alpha_star alpha_zero
    apex_ddpg apex_dqn appo.appo_catalog appo.tf ars bandit bc.bc_rl_module bc.tf
    bc.torch.bc_torch_learner bc.torch.bc_torch_rl_module callbacks.MemoryTrackingCallbacks
    callbacks.MultiCallbacks callbacks.RE3UpdateCallbacks crr ddpg ddppo dqn.learner_thread dreamer
    dreamerv3.tf dreamerv3.utils.env_runner dt es impala.impala.AggregatorWorker impala.tf
    leela_chess_zero maddpg maml mbmpo pg ppo.tf qmix r2d2 random_agent registry.get_algorithm_class
    sac.RNNSAC sac.RNNSACConfig sac.RNNSACTorchPolicy sac.rnnsac sac.rnnsac_torch_model
    sac.rnnsac_torch_policy simple_q slateq td3

    rllib.core. learner.LearnerGroupConfig learner.learner_group_config
    learner.reduce_result_dict_fn learner.scaling_config learner.tf models.base.STATE_IN
    models.base.STATE_OUT models.tf models.torch.heads.auto_fold_unfold_time rl_module.marl_module
    rl_module.rl_module.ModuleID rl_module.rl_module.SingleAgentRLModuleSpec
    rl_module.rl_module_with_target_networks_interface rl_module.tf
    rl_module.torch.torch_rl_module.TorchDDPRLModuleWithTargetNetworksInterface

    rllib.env. apis utils.MultiAgentEnv utils.MultiAgentEnvCompatibility utils.check_old_gym_env
    utils.log_once wrappers.exception_wrapper wrappers.kaggle_wrapper wrappers.model_vector_env
    wrappers.recsim wrappers.recsim_wrapper wrappers.uncertainty_wrappers wrappers.unity3d_env

    rllib.utils. check_env gym nested_dict pre_checks.env.check_base_env pre_checks.env.check_env
    pre_checks.env.check_gym_environments pre_checks.env.check_vector_env
    test_utils.run_learning_tests_from_yaml test_utils.test_ckpt_restore timer
    torch_utils.get_device

    tune. get_trial_resources is_session_enabled schedulers.pb2.GPy
    search.sample.np_random_generator syncer.Syncer trainable.session

    tune.integration. keras.TuneCallback lightgbm.TuneCallback xgboost.TrainingCallback
    xgboost.TuneCallback

    tune.logger. LegacyLoggerCallback csv.CSVLogger json.JsonLogger logger.LegacyLoggerCallback
    logger.Logger noop tensorboardx.TBXLogger unified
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


FROM_RAY, FROM_RAY_SINCE_2_9, FROM_GYM = map(_dotted, (_RAY, _RAY_SINCE_2_9, _GYM))

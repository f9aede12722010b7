walker-ppo:
    env: walker
    run: PPO
    local_dir: ./results
    checkpoint_freq: 1
    keep_checkpoints_num: 2
    stop:
        timesteps_total: 1000
        episode_reward_mean: 6
    config:
        framework: tf
        horizon: 6
        num_workers: 0
        rollout_fragment_length: 12
        train_batch_size: 24
        sgd_minibatch_size: 12
        num_sgd_iter: 2
        vf_share_layers: true
        # model:
        #     fcnet_hiddens: [64]
        lr_schedule: [[0, 0.001], [1000, 0.0001]]
        env_config:
            bonus:
                grid_search: [1, 2]

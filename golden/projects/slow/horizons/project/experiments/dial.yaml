dial-sweep:
    env: dial
    run: PPO
    local_dir: results
    checkpoint_freq: 1
    stop:
        episode_reward_mean: 3
        training_iteration: 2
    config:
        num_workers: 0
        horizon:
            grid_search: [2, 4]
        sample_batch_size: 8
        train_batch_size: 16
        sgd_minibatch_size: 8
        num_sgd_iter: 1
        no_done_at_end: true
        model:
            custom_model: tiny
            custom_options: {units: 3}

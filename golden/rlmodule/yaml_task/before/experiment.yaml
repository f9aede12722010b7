echo:
  run: PPO
  stop:
    episode_reward_mean: 0.9
    training_iteration: 15
  config:
    env: echo
    framework: torch
    seed: 0
    num_workers: 0
    lr: 0.02
    train_batch_size: 200
    sgd_minibatch_size: 100
    num_sgd_iter: 4
    model:
      custom_model: frames
      custom_model_config:
        frames:
          grid_search: [3]

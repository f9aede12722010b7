MODEL = {
    "custom_model": "memory",
    "custom_options": {"width": 5},
    "use_lstm": True,
    "lstm_cell_size": 3,
    "lstm_use_prev_action_reward": True,
}


def ppo_config(batch, **overrides):
    config = dict(num_workers=0, horizon=6, soft_horizon=True, vf_share_layers=True, model=MODEL)
    config.update(sample_batch_size=batch // 2, train_batch_size=batch, sgd_minibatch_size=batch)
    return dict(config, **overrides)

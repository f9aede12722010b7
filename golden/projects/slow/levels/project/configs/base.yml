# shared by all runs
ppo:
  lr: 0.0003
  num_workers: 0
  rollout_fragment_length: 16
  train_batch_size: 32
  sgd_minibatch_size: 16   # two minibatches
  num_sgd_iter: 2
  vf_share_layers: yes
  entropy_coeff: 0
  model:
    fcnet_hiddens: [8]
    use_lstm: True
    lstm_cell_size: 4
    max_seq_len: 4
game:
  horizon: 4
  levels: 3
iterations: 2

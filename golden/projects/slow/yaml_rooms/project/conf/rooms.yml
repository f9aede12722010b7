defaults: &defaults
  num_workers: 0
  sample_batch_size: 24   # two episodes
  train_batch_size: 24
  sgd_minibatch_size: 12
  num_sgd_iter: 1
  vf_share_layers: true

small:
  <<: *defaults
  env: rooms
  horizon: 12
  model:
    use_lstm: true
    lstm_cell_size: 3
    max_seq_len: 4
    fcnet_hiddens: [5]

defaults: &defaults
  num_workers: 0
  horizon: 4
  sample_batch_size: 16
  train_batch_size: 32
  sgd_minibatch_size: 8
  num_sgd_iter: 1
  model: {fcnet_hiddens: [4]}

small:
  <<: *defaults
  lr: 1.0e-3
  env_config: {sheep: 2}

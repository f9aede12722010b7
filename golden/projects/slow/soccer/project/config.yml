num_workers: 0
rollout_fragment_length: 16
train_batch_size: 32
sgd_minibatch_size: 16
num_sgd_iter: 1
horizon: 4
no_done_at_end: false
model:
  fcnet_hiddens: [6]
  use_lstm: true
  lstm_cell_size: 4
  max_seq_len: 4
  lstm_use_prev_action_reward: true

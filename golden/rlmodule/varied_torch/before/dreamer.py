"""An auxiliary loss: the GRU predicts each reward."""
import torch
from ray.rllib.models.torch.recurrent_net import RecurrentNetwork
from ray.rllib.utils.torch_utils import sequence_mask
from torch import nn


class Dreamer(RecurrentNetwork, nn.Module):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        nn.Module.__init__(self)
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        self.gru = nn.GRU(obs_space.shape[0], 5, batch_first=True)
        self.pi, self.vf, self.guess = nn.Linear(5, num_outputs), nn.Linear(5, 1), nn.Linear(5, 1)
        self.error = 0.0

    def get_initial_state(self):
        return [torch.zeros(5)]

    def forward_rnn(self, inputs, state, seq_lens):
        self.z, h = self.gru(inputs, state[0][None])
        return self.pi(self.z), [h[0]]

    def value_function(self):
        return self.vf(self.z).reshape(-1)

    def custom_loss(self, policy_loss, loss_inputs):
        real = sequence_mask(loss_inputs["seq_lens"], self.z.shape[1]).reshape(-1)
        error = (self.guess(self.z).reshape(-1) - loss_inputs["rewards"])[real].square().mean()
        self.error = error.item()
        return [loss + 0.5 * error for loss in policy_loss]

    def metrics(self):
        return {"reward_error": self.error}

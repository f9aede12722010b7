"""RL squared: the last action and reward go into the LSTM."""
import torch
from ray.rllib.models.torch.recurrent_net import RecurrentNetwork
from ray.rllib.policy.sample_batch import SampleBatch
from ray.rllib.policy.view_requirement import ViewRequirement
from ray.rllib.utils.torch_ops import one_hot
from torch import nn


class Meta(RecurrentNetwork, nn.Module):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        nn.Module.__init__(self)
        super(Meta, self).__init__(obs_space, action_space, num_outputs, model_config, name)
        self.lstm = nn.LSTM(obs_space.shape[0] + sum(action_space.nvec) + 1, 6, batch_first=True)
        self.pi, self.vf = nn.LazyLinear(num_outputs), nn.Linear(6, 1)
        self.view_requirements.update(
            {
                SampleBatch.PREV_ACTIONS: ViewRequirement(
                    SampleBatch.ACTIONS, space=self.action_space, shift=-1
                ),
                SampleBatch.PREV_REWARDS: ViewRequirement(SampleBatch.REWARDS, shift=-1),
            }
        )

    def get_initial_state(self):
        return [torch.zeros(6), torch.zeros(6)]

    def forward(self, input_dict, state, seq_lens):
        action = one_hot(input_dict[SampleBatch.PREV_ACTIONS].float(), self.action_space)
        reward = input_dict[SampleBatch.PREV_REWARDS].float().reshape(-1, 1)
        input_dict["obs_flat"] = torch.cat([input_dict["obs_flat"], action.float(), reward], 1)
        return super().forward(input_dict, state, seq_lens)

    def forward_rnn(self, inputs, state, seq_lens):
        self.z, (h, c) = self.lstm(inputs, (state[0][None], state[1][None]))
        return self.pi(self.z), [h[0], c[0]]

    def value_function(self):
        return self.vf(self.z).view(-1)

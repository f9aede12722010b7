"""RLlib's network as a base class, with a mask on top."""
import torch
from ray.rllib.models.torch.fcnet import FullyConnectedNetwork


class Heir(FullyConnectedNetwork):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        super().__init__(obs_space, action_space, num_outputs, model_config, name)
        self.temperature = torch.nn.Parameter(torch.ones(()))

    def forward(self, input_dict, state, seq_lens):
        logits, state = super().forward(input_dict, state, seq_lens)
        return logits * self.temperature - 1e8 * (1 - input_dict["obs"]["mask"]), state

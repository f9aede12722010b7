"""Two of RLlib's networks, of which the critic sees more."""
from ray.rllib.models.torch.fcnet import FullyConnectedNetwork as TorchFC
from ray.rllib.models.torch.torch_modelv2 import TorchModelV2
from ray.rllib.utils.framework import try_import_torch

torch, nn = try_import_torch()


class Towers(TorchModelV2, nn.Module):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        TorchModelV2.__init__(self, obs_space, action_space, num_outputs, model_config, name)
        nn.Module.__init__(self)
        own = obs_space.original_space["own"]
        self.actor = TorchFC(own, action_space, num_outputs, model_config, name + "_actor")
        self.critic = TorchFC(obs_space, action_space, 1, dict(model_config, free_log_std=False), "vf")
        self._model_in = None

    def forward(self, input_dict, state, seq_lens):
        self._model_in = [input_dict["obs_flat"], state, seq_lens]
        return self.actor({"obs": input_dict["obs"]["own"]}, state, seq_lens)

    def value_function(self):
        value, _ = self.critic({"obs": self._model_in[0]}, self._model_in[1], self._model_in[2])
        return torch.reshape(value, [-1])

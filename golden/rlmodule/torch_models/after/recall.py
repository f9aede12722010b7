"""An encoder, an LSTM and two heads."""
import torch
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.rllib.models.torch.misc import SlimFC, normc_initializer
from torch import nn

from rlmodule_helpers import acting_values, prepare_module, row_outputs, sequence_inputs


class Recall(TorchRLModule, ValueFunctionAPI):
    def setup(self):
        obs_space, num_outputs = prepare_module(self)
        options = self.model_config["custom_model_config"]
        width, memory = options.get("width", 64), options.get("memory", 32)
        self.memory = memory
        self.encoder = SlimFC(obs_space.shape[0], width, normc_initializer(1.0), activation_fn="tanh")
        self.core = nn.LSTM(width, memory, batch_first=True)
        self.actor = nn.Linear(memory, num_outputs)
        self.critic = nn.Linear(memory, 1)
        self._remembered = None

    def get_initial_state(self):
        return {"0": torch.zeros(self.memory), "1": torch.zeros(self.memory)}

    def _forward(self, batch, **kwargs):
        inputs, state, _ = sequence_inputs(self, batch)
        # nn.LSTM wants a leading axis for its layers.
        h, c = (part.unsqueeze(0) for part in state)
        self._remembered, (h, c) = self.core(self.encoder(inputs), (h, c))
        return row_outputs(self, batch, self.actor(self._remembered), [h.squeeze(0), c.squeeze(0)])

    def value_function(self):
        return self.critic(self._remembered).reshape(-1)

    def compute_values(self, batch, embeddings=None):
        return acting_values(self, batch) if embeddings is None else embeddings

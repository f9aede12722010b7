"""Trains on Ray 1.13."""
from ray.rllib.agents.ppo import PPOTrainer
from ray.rllib.models import ModelCatalog
from ray.rllib.models.torch.fcnet import FullyConnectedNetwork
from ray.rllib.models.torch.torch_modelv2 import TorchModelV2
from torch import nn

from game import Largest


class Chooser(TorchModelV2, nn.Module):
    def __init__(self, obs_space, action_space, num_outputs, model_config, name):
        TorchModelV2.__init__(self, obs_space, action_space, num_outputs, model_config, name)
        nn.Module.__init__(self)
        numbers = obs_space.original_space["numbers"]
        self.inner = FullyConnectedNetwork(numbers, action_space, num_outputs, model_config, name)

    def forward(self, input_dict, state, seq_lens):
        logits, _ = self.inner({"obs": input_dict["obs"]["numbers"]})
        # The filter has centred the mask.
        return logits.masked_fill(input_dict["obs"]["legal"] < 0, -30.0), state

    def value_function(self):
        return self.inner.value_function()


ModelCatalog.register_custom_model("chooser", Chooser)

config = {
    "framework": "torch",
    "seed": 0,
    "num_workers": 0,
    "observation_filter": "MeanStdFilter",
    "model": {"custom_model": "chooser", "fcnet_hiddens": [16]},
    "lr": 0.02,
    "train_batch_size": 200,
    "sgd_minibatch_size": 100,
    "num_sgd_iter": 4,
}
trainer = PPOTrainer(config=config, env=Largest)
for _ in range(5):
    result = trainer.train()
print("score", result["episode_reward_mean"], "after", result["timesteps_total"])

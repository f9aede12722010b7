"""Trains on Ray 1.13."""
from ray.rllib.core.rl_module import RLModuleSpec
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.torch import TorchRLModule

from classic_algorithms import ClassicPPO
from game import Largest
from rlmodule_connectors import RestoredFilter
from rlmodule_helpers import (
    Preprocess,
    acting_values,
    nested_inputs,
    prepare_module,
    row_outputs,
)
from rlmodule_networks import NETWORK_DEFAULTS, FullyConnectedNetwork


class Chooser(TorchRLModule, ValueFunctionAPI):
    def setup(self):
        obs_space, num_outputs = prepare_module(self, **NETWORK_DEFAULTS)
        action_space, model_config, name = self.action_space, self.model_config, "default_model"
        numbers = obs_space.original_space["numbers"]
        self.inner = FullyConnectedNetwork(numbers, action_space, num_outputs, model_config, name)

    def _forward(self, batch, **kwargs):
        input_dict, state, _ = nested_inputs(self, batch)
        logits, _ = self.inner({"obs": input_dict["obs"]["numbers"]})
        # The filter has centred the mask.
        return row_outputs(
            self, batch, logits.masked_fill(input_dict["obs"]["legal"] < 0, -30.0), state
        )

    def value_function(self):
        return self.inner.value_function()

    def compute_values(self, batch, embeddings=None):
        return acting_values(self, batch) if embeddings is None else embeddings


config = {
    "seed": 0,
    "num_workers": 0,
    "rl_module_spec": RLModuleSpec(
        Chooser,
        model_config={"fcnet_hiddens": [16], "preprocessed_by_connector": True},
    ),
    "lr": 0.02,
    "train_batch_size": 200,
    "minibatch_size": 100,
    "num_epochs": 4,
    "rollout_fragment_length": 200,
    "sample_timeout_s": None,
    "_env_to_module_connector": lambda *_: [RestoredFilter([Preprocess()])],
}
trainer = ClassicPPO(config=config, env=Largest)
for _ in range(5):
    result = trainer.train()
print("score", result["env_runners"]["episode_return_mean"], "after", result["num_env_steps_sampled_lifetime"])

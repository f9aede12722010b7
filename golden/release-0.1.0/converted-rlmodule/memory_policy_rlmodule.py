"""MemoryPolicy as an RLModule.

Its sizes and branches are specific to the scenario below. For other spaces or options,
edit it or export it again.
"""

# Ray: 0.7.7
# Observation: Box(-1, 1, (6,))
# Action: Discrete(3)
# Options: {"lstm_cell_size": 8, "state_shape": [8, 8], "vf_share_layers": true}

import sys
from pathlib import Path

import numpy as np
import torch
from gymnasium import spaces
from ray import cloudpickle
from ray.rllib.connectors.connector_v2 import ConnectorV2
from ray.rllib.connectors.env_to_module import FlattenObservations
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module import RLModuleSpec
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.rllib.utils import force_list
from ray.rllib.utils.spaces.space_utils import flatten_to_single_ndarray
from torch import nn


@torch.no_grad()
def normc_(weight, std, dim=1):
    """Fills `weight` with random vectors of length `std`."""
    weight.normal_()
    weight *= std / weight.norm(dim=dim, keepdim=True)


def one_hot(indices, depth):
    """Unlike `F.one_hot`, gives zeros for an index that is out of range."""
    return (indices.unsqueeze(-1) == torch.arange(depth, device=indices.device)).float()


def run_lstm(lstm, inputs, h, c, lengths=None):
    """Returns the outputs, zero past each sequence's length, and h and c at that length."""
    state = (h.unsqueeze(0).contiguous(), c.unsqueeze(0).contiguous())
    if lengths is None:
        outputs, (h, c) = lstm(inputs, state)
        return outputs, h[0], c[0]
    steps = inputs.shape[1]
    # Packing refuses empty sequences, so they take one step whose results are dropped.
    packed = nn.utils.rnn.pack_padded_sequence(
        inputs, lengths.clamp(1, steps).cpu(), batch_first=True, enforce_sorted=False
    )
    outputs, (last_h, last_c) = lstm(packed, state)
    outputs, _ = nn.utils.rnn.pad_packed_sequence(outputs, batch_first=True, total_length=steps)
    ran = (lengths > 0).unsqueeze(1)
    return (
        outputs * ran.unsqueeze(2),
        torch.where(ran, last_h[0], h),
        torch.where(ran, last_c[0], c),
    )


class AddPreviousStep(ConnectorV2):
    """Adds the last action and reward to the batch. Both are zero when an episode starts."""

    def __init__(self, *args, for_learner=False, **kwargs):
        super().__init__(*args, for_learner=for_learner, **kwargs)
        self.for_learner = for_learner

    def __call__(self, *, rl_module, batch, episodes, **kwargs):
        for episode in self.single_agent_episode_iterator(episodes, not self.for_learner):
            times = range(len(episode)) if self.for_learner else [len(episode)]
            for time in times:
                action, reward = self.step_before(episode, time)
                self.add_batch_item(batch, "prev_actions", action, episode)
                self.add_batch_item(batch, "prev_rewards", np.float32(reward), episode)
        return batch

    def step_before(self, episode, time):
        space = episode.action_space
        is_first = time == 0 and episode.t_started == 0
        before = {"indices": time - 1, "neg_index_as_lookback": True}
        action = space.sample() if is_first else episode.get_actions(**before)
        if isinstance(space, (spaces.Tuple, spaces.Dict)):
            action = flatten_to_single_ndarray(action)
        if is_first:
            return np.zeros_like(action), 0.0
        return np.asarray(action), episode.get_rewards(**before)


def share_weights(algorithm, **kwargs):
    """RLlib hands a spec's weights to remote runners, but not to a local one beside them."""
    algorithm.env_runner_group.sync_weights(
        from_worker_or_learner_group=algorithm.learner_group, inference_only=True
    )


class MemoryPolicy(TorchRLModule, ValueFunctionAPI):
    def setup(self):
        self.encoder = nn.Linear(6, 10)
        nn.init.xavier_uniform_(self.encoder.weight)
        nn.init.zeros_(self.encoder.bias)

        self.lstm = nn.LSTM(14, 8, batch_first=True)
        nn.init.xavier_uniform_(self.lstm.weight_ih_l0)
        nn.init.xavier_uniform_(self.lstm.weight_hh_l0)
        nn.init.zeros_(self.lstm.bias_ih_l0)
        nn.init.ones_(self.lstm.bias_ih_l0[8:16])
        # The original has one bias. Training the second would double its learning rate.
        nn.init.zeros_(self.lstm.bias_hh_l0).requires_grad_(False)

        self.value_function_layer = nn.Linear(8, 1)
        normc_(self.value_function_layer.weight, 1)
        nn.init.zeros_(self.value_function_layer.bias)

        self.pi = nn.Linear(8, 3)
        normc_(self.pi.weight, 0.01)
        nn.init.zeros_(self.pi.bias)

    def _forward(self, batch, **kwargs):
        inputs = batch[Columns.OBS].float().flatten(2)
        state = batch[Columns.STATE_IN]
        whole = inputs.new_full([len(inputs)], inputs.shape[1])
        seq_lens = batch.get(Columns.SEQ_LENS, whole).long()
        encoder = torch.tanh(self.encoder(inputs))
        encoded = one_hot(batch["prev_actions"].long(), 3)
        prev_rewards = batch["prev_rewards"].float().unsqueeze(-1)
        joined = torch.cat([encoder, encoded, prev_rewards], -1)
        lstm, h, c = run_lstm(self.lstm, joined, state["1"], state["0"], seq_lens)
        logits = self.pi(lstm)
        values = self.value_function_layer(lstm).squeeze(-1)
        return {
            Columns.ACTION_DIST_INPUTS: logits,
            Columns.VF_PREDS: values,
            Columns.STATE_OUT: {"0": c, "1": h},
        }

    def _forward_train(self, batch, **kwargs):
        outputs = self._forward(batch)
        # The learner hands these back to compute_values, which saves it a second pass.
        outputs[Columns.EMBEDDINGS] = outputs.pop(Columns.VF_PREDS)
        return outputs

    def compute_values(self, batch, embeddings=None):
        return self._forward(batch)[Columns.VF_PREDS] if embeddings is None else embeddings

    def get_initial_state(self):
        return {"0": torch.zeros(8), "1": torch.zeros(8)}


def module_spec():
    weights = Path(__file__).resolve().with_name("default_policy")
    options = {"max_seq_len": 20}
    return RLModuleSpec(MemoryPolicy, model_config=options, load_state_path=str(weights))


def connectors(multi_agent=False):
    return [FlattenObservations(multi_agent=multi_agent), AddPreviousStep()]


def configure(config):
    """Sets up an `AlgorithmConfig` for this module, with the weights saved beside it."""
    # Remote runners and learners do not have this file on their path.
    cloudpickle.register_pickle_by_value(sys.modules[__name__])
    config.environment(clip_actions=True, normalize_actions=False)
    config.env_runners(env_to_module_connector=lambda *_: connectors(config.is_multi_agent))
    config.learners(learner_connector=lambda *_: [AddPreviousStep(for_learner=True)])
    on_init = [*force_list(config.callbacks_on_algorithm_init), share_weights]
    config.callbacks(on_algorithm_init=on_init)
    return config.rl_module(rl_module_spec=module_spec())

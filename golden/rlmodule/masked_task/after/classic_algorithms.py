"""PPO as in Ray 1.13.0, on today's RLlib.

Each mixin undoes one change in RLlib. Take it out to get today's behaviour.
"""

import numpy as np
import torch
import tree
from ray.rllib.algorithms.ppo import PPO, PPOConfig
from ray.rllib.algorithms.ppo.torch.ppo_torch_learner import PPOTorchLearner
from ray.rllib.connectors.connector_v2 import ConnectorV2
from ray.rllib.connectors.learner import GeneralAdvantageEstimation


def next_row(column):
    return column.flatten().roll(-1).view_as(column)


def sum_backwards(terms, factors):
    """Gives `sums[t] = terms[t] + factors[t] * sums[t + 1]` along all rows in order."""
    sums, flat_factors = terms.flatten().tolist(), factors.flatten().tolist()
    for row in reversed(range(len(sums) - 1)):
        sums[row] += flat_factors[row] * sums[row + 1]
    return torch.tensor(np.float32(sums)).to(terms.device).view_as(terms)


class EndAtTimeLimit(ConnectorV2):
    """An episode that runs out of time is over: gym had only one `done`."""

    def __call__(self, *, batch, episodes, **kwargs):
        for episode in self.single_agent_episode_iterator(episodes, False):
            episode.is_terminated = episode.is_done
        return batch


class LearnerTimeLimitsEndReturns:
    def build(self):
        super().build()
        self._learner_connector.prepend(EndAtTimeLimit())


class Advantages(ConnectorV2):
    """Today's estimator also counts the extra rows when it standardises."""

    def __init__(self, config):
        super().__init__()
        self.config = config

    @torch.no_grad()
    def __call__(self, *, rl_module, batch, **kwargs):
        for module_id, rows in batch.items():
            config = self.config.get_config_for_module(module_id)
            mask, values = rows["loss_mask"], torch.zeros_like(rows["rewards"]).float()
            if config.use_critic:
                values = rl_module[module_id].compute_values(rows)
            discounts = config.gamma * ~rows["terminateds"] * mask
            errors = mask * (rows["rewards"] + discounts * next_row(values) - values)
            decay = config.lambda_ if config.use_gae and config.use_critic else 1.0
            plain = sum_backwards(errors, discounts * decay)
            spread, mean = torch.std_mean(plain[mask], correction=0)
            rows["advantages"] = (plain - mean) / spread.clamp(min=1e-4)
            rows["plain_advantages"] = plain
            rows["value_targets"], rows["vf_preds"] = plain + values, values
        return batch


class LearnerAdvantages:
    def build(self):
        super().build()
        self._learner_connector.remove(GeneralAdvantageEstimation)
        self._learner_connector.append(Advantages(self.config))


class DropExtraRows(ConnectorV2):
    """Takes out the row that each piece of an episode has for its last observation."""

    def __call__(self, *, batch, **kwargs):
        for module_id, rows in batch.items():
            trim = self.sequences if "seq_lens" in rows else self.steps
            batch[module_id] = trim(rows, rows["loss_mask"])
        return batch

    def steps(self, rows, mask):
        return tree.map_structure(lambda column: column[mask], rows)

    def sequences(self, rows, mask):
        """Padded with zeros, up to the longest."""
        state, lengths = rows.pop("state_in"), mask.sum(1).to(rows.pop("seq_lens"))
        kept = lengths > 0

        def padded(column):
            zeros = torch.zeros_like(column)
            return zeros.index_put((mask,), column[mask])[kept, : lengths.max()]

        rows = tree.map_structure(padded, rows)
        state = tree.map_structure(lambda part: part[kept], state)
        return {**rows, "state_in": state, "seq_lens": lengths[kept]}


class LearnerDropExtraRows:
    """They would count towards minibatches, and in batch normalisation."""

    def build(self):
        super().build()
        self._learner_connector.append(DropExtraRows())


class ClassicPPOLearner(
    LearnerTimeLimitsEndReturns,
    LearnerDropExtraRows,
    LearnerAdvantages,
    PPOTorchLearner,
):
    pass


class ClassicPPOConfig(PPOConfig):
    def __init__(self, algo_class=None):
        super().__init__(algo_class or ClassicPPO)
        self.grad_clip_by = "global_norm"

    def get_default_learner_class(self):
        return ClassicPPOLearner

    def validate_train_batch_size_vs_rollout_fragment_length(self):
        """Whole fragments are sampled until there are enough, so any size will do."""


class ClassicPPO(PPO):
    @classmethod
    def get_default_config(cls):
        return ClassicPPOConfig(cls)

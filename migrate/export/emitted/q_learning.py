"""What DQN asks of a module on the new API stack."""

import torch
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.apis import QNetAPI, TargetNetworkAPI
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.rllib.utils.schedules.scheduler import Scheduler


class QModule(TorchRLModule, QNetAPI, TargetNetworkAPI):
    """Acts on the Q-values of a `network_class`, and explores epsilon-greedily."""

    def setup(self):
        self.network = self.network_class()
        self.target = self.network_class().requires_grad_(False)
        schedule = (self.model_config or {}).get("epsilon", 0.0)
        self.epsilon = Scheduler(schedule, framework="torch")

    def _forward(self, batch, **kwargs):
        q_values = self.network(batch[Columns.OBS])
        return {
            Columns.ACTIONS: q_values.argmax(-1),
            Columns.ACTION_DIST_INPUTS: q_values,
        }

    def _forward_exploration(self, batch, t=0, **kwargs):
        best = self._forward(batch)[Columns.ACTIONS]
        explores = torch.rand(best.shape, device=best.device) < self.epsilon.update(t)
        drawn = torch.randint_like(best, int(self.action_space.n))
        return {Columns.ACTIONS: torch.where(explores, drawn, best)}

    def _forward_train(self, batch, **kwargs):
        return {
            "qf_preds": self.network(batch[Columns.OBS]),
            "qf_next_preds": self.network(batch[Columns.NEXT_OBS]),
            "qf_target_next_preds": self.target(batch[Columns.NEXT_OBS]),
        }

    def compute_q_values(self, batch):
        return {"qf_preds": self.network(batch[Columns.OBS])}

    def compute_values(self, batch, embeddings=None):
        return self.network(batch[Columns.OBS]).amax(-1)

    def make_target_networks(self):
        self.target.load_state_dict(self.network.state_dict())

    def get_target_network_pairs(self):
        return [(self.network, self.target)]

    def forward_target(self, batch):
        return {"qf_preds": self.target(batch[Columns.OBS])}

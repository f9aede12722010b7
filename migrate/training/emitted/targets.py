"""What APPO asks of an RLModule beyond what PPO does."""

import copy

from ray.rllib.core.rl_module.apis import TargetNetworkAPI


class WithTarget(TargetNetworkAPI):
    """The target is a copy of the whole module, and is no part of its saved state."""

    def make_target_networks(self):
        self.targets = []  # a list, so that PyTorch does not register what it holds
        self.targets.append(copy.deepcopy(self).requires_grad_(False))

    def get_target_network_pairs(self):
        return [(self, target) for target in self.targets]

    def forward_target(self, batch):
        logits = self.targets[0].forward_exploration(batch)["action_dist_inputs"]
        return {"target_network_action_dist_inputs": logits}

    def set_state(self, state):
        super().set_state(state)
        for target in getattr(self, "targets", ()):
            target.load_state_dict(self.state_dict())

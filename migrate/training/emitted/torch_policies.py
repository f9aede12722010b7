"""Mixins for PyTorch policies of the old API stack."""

import torch
from gymnasium.spaces import MultiDiscrete
from ray.rllib.algorithms.impala import vtrace_torch
from ray.rllib.models.torch.torch_action_dist import TorchDiagGaussian

from .torch_parts import (
    TensorFlowAdam,
    TensorFlowRMSProp,
    actor_critic_terms,
    clipped_value_errors,
    rmsprop_options,
)


def unpadded_rows(policy, batch, column):
    """True for the rows of `column` that are not a sequence's padding."""
    if not policy.is_recurrent():
        return torch.ones_like(column, dtype=torch.bool)
    lengths = torch.as_tensor(batch["seq_lens"], device=column.device)
    steps = torch.arange(len(column) // len(lengths), device=column.device)
    return (steps < lengths[:, None]).flatten()


class TorchHalveLogStdInEntropy:
    """In TensorFlow, the entropy of a Gaussian counted only half of its log-std."""

    def loss(self, model, dist_class, batch):
        def with_that_entropy(*arguments):
            dist = dist_class(*arguments)
            entropy = dist.entropy()
            for part in getattr(dist, "flat_child_distributions", [dist]):
                if type(part).entropy is TorchDiagGaussian.entropy:
                    entropy = entropy - 0.5 * part.log_std.sum(-1)
            dist.entropy = lambda: entropy
            return dist

        return super().loss(model, with_that_entropy, batch)


class TorchClipValueChange:
    """`vf_clip_param` limits how far a value moves, and not how large its error is."""

    def loss(self, model, dist_class, batch):
        loss, stats = super().loss(model, dist_class, batch), model.tower_stats
        if not self.config["use_critic"]:
            return loss
        values = model.value_function()
        errors = clipped_value_errors(values, batch, self.config["vf_clip_param"])
        vf_loss = errors[unpadded_rows(self, batch, values)].mean()
        # Swap today's value term for this one.
        loss = loss + self.config["vf_loss_coeff"] * (vf_loss - stats["mean_vf_loss"])
        stats.update(total_loss=loss, mean_vf_loss=vf_loss)
        return loss


class TorchSameOptimizer:
    """Gives PyTorch the optimizer that TensorFlow had."""

    adam_epsilon = 1e-8

    def optimizer(self):
        weights, lr = self.model.parameters(), self.config["lr"]
        if self.config.get("opt_type", "adam") == "adam":
            return TensorFlowAdam(weights, lr, self.adam_epsilon)
        return TensorFlowRMSProp(weights, lr, *rmsprop_options(self.config))


class TorchClipEachGradient:
    """TensorFlow's IMPALA limits each variable's norm, and not that of them all."""

    def extra_grad_process(self, optimizer, loss):
        for weight in self.model.parameters() if self.config["grad_clip"] else ():
            torch.nn.utils.clip_grad_norm_(weight, self.config["grad_clip"])
        return {}


class TorchLossTerms:
    """Reports the terms that `loss` left in the model's `tower_stats`."""

    def stats_fn(self, train_batch):
        stats = {"cur_lr": self.cur_lr}
        for name in self.model_gpu_towers[0].tower_stats:
            stats[name] = torch.stack(self.get_tower_stats(name)).mean().item()
        return stats

    def actor_critic_loss(self, model, gains, value_errors, entropies, rows):
        columns = gains[rows], value_errors[rows], entropies[rows]
        weights = self.config["vf_loss_coeff"], self.entropy_coeff
        model.tower_stats.update(actor_critic_terms(*columns, *weights))
        return model.tower_stats["total_loss"]


class TorchActorCriticLoss(TorchLossTerms):
    """The loss of A2C and A3C, summed over the batch."""

    masks_padding = True

    def loss(self, model, dist_class, batch):
        dist = dist_class(model(batch)[0], model)
        gains = dist.logp(batch["actions"]) * batch["plain_advantages"]
        errors = model.value_function() - batch["value_targets"]
        rows = unpadded_rows(self, batch, gains) if self.masks_padding else ...
        return self.actor_critic_loss(model, gains, errors, dist.entropy(), rows)


class TorchPolicyGradientLoss(TorchLossTerms):
    """The loss of PG, which needs no value function."""

    def extra_action_out(self, input_dict, state_batches, model, action_dist):
        return {}

    def loss(self, model, dist_class, batch):
        dist = dist_class(model(batch)[0], model)
        loss = -(dist.logp(batch["actions"]) * batch["plain_advantages"]).mean()
        model.tower_stats.update(total_loss=loss, policy_loss=loss, vf_loss=0 * loss)
        return loss


class TorchVTraceLoss(TorchLossTerms):
    """IMPALA's loss, in which the last step of a sequence only bootstraps the rest."""

    skips_another_recurrent_step = False
    reads_behaviour_logits = False

    def loss(self, model, dist_class, batch):
        dist = dist_class(model(batch)[0], model)
        logp, values = dist.logp(batch["actions"]), model.value_function()
        behaviour_logp = batch["action_logp"]
        if self.reads_behaviour_logits or isinstance(self.action_space, MultiDiscrete):
            behaviour = dist_class(batch["action_dist_inputs"], model)
            behaviour_logp = behaviour.logp(batch["actions"])
        steps = self.config["rollout_fragment_length"]
        if self.is_recurrent():
            steps = len(values) // len(batch["seq_lens"])

        def by_time(column):
            return column.reshape(-1, steps).T

        goes_on = 1 - batch["terminateds"].float()
        returns = vtrace_torch.from_importance_weights(
            log_rhos=by_time(logp - behaviour_logp)[:-1],
            discounts=by_time(goes_on)[:-1] * self.config["gamma"],
            rewards=by_time(batch["rewards"])[:-1],
            values=by_time(values)[:-1],
            bootstrap_value=by_time(values)[-1],
            clip_rho_threshold=self.config["vtrace_clip_rho_threshold"],
            clip_pg_rho_threshold=self.config["vtrace_clip_pg_rho_threshold"],
        )
        rows = by_time(unpadded_rows(self, batch, values))[:-1]
        if self.skips_another_recurrent_step and self.is_recurrent():
            rows[-1:] = False
        return self.actor_critic_loss(
            model,
            by_time(logp)[:-1] * returns.pg_advantages.to(values.device),
            by_time(values)[:-1] - returns.vs.to(values.device),
            by_time(dist.entropy())[:-1],
            rows,
        )

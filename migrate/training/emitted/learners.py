"""Mixins for learners of the new API stack.

A learner's batch has one more row after each piece of an episode, for its last
observation. That row is outside `loss_mask`, as padding is.
"""

import numpy as np
import torch
import tree
from gymnasium.spaces import MultiDiscrete
from ray.rllib.connectors.connector_v2 import ConnectorV2
from ray.rllib.connectors.learner import GeneralAdvantageEstimation

from .torch_parts import (
    TensorFlowAdam,
    TensorFlowRMSProp,
    actor_critic_terms,
    clipped_value_errors,
    rmsprop_options,
)


def next_row(column):
    return column.flatten().roll(-1).view_as(column)


def sum_backwards(terms, factors):
    """Gives `sums[t] = terms[t] + factors[t] * sums[t + 1]` along all rows in order."""
    sums, flat_factors = terms.flatten().tolist(), factors.flatten().tolist()
    for row in reversed(range(len(sums) - 1)):
        sums[row] += flat_factors[row] * sums[row + 1]
    return torch.tensor(np.float32(sums)).to(terms.device).view_as(terms)


def action_distribution(module, outputs):
    kind = module.get_train_action_dist_cls()
    return kind.from_logits(outputs["action_dist_inputs"])


class LearnerEntropy:
    def entropy(self, dist):
        return dist.entropy()


class LearnerHalveLogStdInEntropy:
    """In TensorFlow, the entropy of a Gaussian counted only half of its log-std."""

    def entropy(self, dist):
        entropy = dist.entropy()
        for part in getattr(dist, "_flat_child_distributions", [dist]):
            if isinstance(getattr(part, "_dist", None), torch.distributions.Normal):
                entropy = entropy - 0.5 * part._dist.scale.log().sum(-1)
        return entropy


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


class Bootstraps(ConnectorV2):
    """The value of each step's next observation, which a runner used to send along."""

    @torch.no_grad()
    def __call__(self, *, rl_module, batch, **kwargs):
        for module_id, rows in batch.items():
            values = rl_module[module_id].compute_values(rows)
            rows["values_bootstrapped"] = next_row(values)
        return batch


class LearnerBootstraps:
    def build(self):
        super().build()
        self._learner_connector.insert_before(DropExtraRows, Bootstraps())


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


class LearnerSameOptimizer:
    """Gives PyTorch the optimizer that TensorFlow had."""

    adam_epsilon = 1e-8

    def configure_optimizers_for_module(self, module_id, config=None):
        weights = self.get_parameters(self.module[module_id])
        if config.get("opt_type", "adam") == "adam":
            optimizer = TensorFlowAdam(weights, 0.0, self.adam_epsilon)
        else:
            optimizer = TensorFlowRMSProp(weights, 0.0, *rmsprop_options(config))
        self.register_optimizer(
            module_id=module_id,
            optimizer=optimizer,
            params=weights,
            lr_or_lr_schedule=config.lr,
        )


class LearnerRMSProp:
    """Today's learner always takes Adam. Under PyTorch, `decay` was weight decay."""

    def configure_optimizers_for_module(self, module_id, config=None):
        weights = self.get_parameters(self.module[module_id])
        decay, momentum, epsilon = rmsprop_options(config)
        self.register_optimizer(
            module_id=module_id,
            optimizer=torch.optim.RMSprop(
                weights, eps=epsilon, weight_decay=decay, momentum=momentum
            ),
            params=weights,
            lr_or_lr_schedule=config.lr,
        )


class LearnerClipValueChange(LearnerEntropy):
    """`vf_clip_param` limits how far a value moves, and not how large its error is."""

    def compute_loss_for_module(self, *, module_id, config, batch, fwd_out):
        module, mask = self.module[module_id].unwrapped(), batch["loss_mask"]
        dist = action_distribution(module, fwd_out)
        ratio = (dist.logp(batch["actions"]) - batch["action_logp"]).exp()
        clipped = ratio.clamp(1 - config.clip_param, 1 + config.clip_param)
        gains = torch.minimum(
            ratio * batch["advantages"], clipped * batch["advantages"]
        )
        policy_loss, entropy = -gains[mask].mean(), self.entropy(dist)[mask].mean()
        kl = action_distribution(module, batch).kl(dist)[mask].mean()
        vf_loss = torch.zeros_like(policy_loss)
        if config.use_critic:
            values = module.compute_values(batch, fwd_out.get("embeddings"))
            errors = clipped_value_errors(values, batch, config.vf_clip_param)
            vf_loss = errors[mask].mean()
        terms = {"policy_loss": policy_loss, "vf_loss": vf_loss, "entropy": entropy}
        self.metrics.log_dict({**terms, "mean_kl_loss": kl}, key=module_id, window=1)
        schedule = self.entropy_coeff_schedulers_per_module[module_id]
        return (
            policy_loss
            + config.use_kl_loss * self.curr_kl_coeffs_per_module[module_id] * kl
            + config.vf_loss_coeff * vf_loss
            - schedule.get_current_value() * entropy
        )


class LearnerLossTerms(LearnerEntropy):
    def actor_critic_loss(self, module_id, config, gains, errors, entropies, rows):
        schedule = self.entropy_coeff_schedulers_per_module[module_id]
        weights = config.vf_loss_coeff, schedule.get_current_value()
        terms = actor_critic_terms(gains[rows], errors[rows], entropies[rows], *weights)
        loss = terms.pop("total_loss")
        self.metrics.log_dict(terms, key=module_id, window=1)
        return loss


class LearnerActorCriticLoss(LearnerLossTerms):
    """The loss of A2C and A3C, summed over the batch."""

    masks_padding = True

    def compute_loss_for_module(self, *, module_id, config, batch, fwd_out):
        module = self.module[module_id].unwrapped()
        dist = action_distribution(module, fwd_out)
        gains = dist.logp(batch["actions"]) * batch["plain_advantages"]
        values = module.compute_values(batch, fwd_out.get("embeddings"))
        columns = gains, values - batch["value_targets"], self.entropy(dist)
        rows = batch["loss_mask"] if self.masks_padding else ...
        return self.actor_critic_loss(module_id, config, *columns, rows)


class LearnerPolicyGradientLoss:
    """The loss of PG, which needs no value function."""

    def compute_loss_for_module(self, *, module_id, config, batch, fwd_out):
        dist = action_distribution(self.module[module_id].unwrapped(), fwd_out)
        loss = -(dist.logp(batch["actions"]) * batch["plain_advantages"]).mean()
        self.metrics.log_value((module_id, "policy_loss"), loss, window=1)
        return loss


class LearnerVTraceLoss(LearnerLossTerms):
    """IMPALA's loss, summed over the batch. Today's is the mean."""

    drops_last_step = False
    skips_another_recurrent_step = False
    reads_behaviour_logits = False

    def compute_loss_for_module(self, *, module_id, config, batch, fwd_out):
        module = self.module[module_id].unwrapped()
        dist = action_distribution(module, fwd_out)
        logp, behaviour_logp = dist.logp(batch["actions"]), batch["action_logp"]
        is_multi = isinstance(module.action_space, MultiDiscrete)
        if self.reads_behaviour_logits or is_multi:
            behaviour_logp = action_distribution(module, batch).logp(batch["actions"])
        values = module.compute_values(batch, fwd_out.get("embeddings"))
        traced, learned = self.traced_and_learned_rows(batch, module.is_stateful())
        with torch.no_grad():
            ratio = torch.where(traced, (logp - behaviour_logp).exp(), 0.0)
            discounts = config.gamma * ~batch["terminateds"]
            ends = self.last_rows(batch, module.is_stateful())
            ends &= not self.drops_last_step
            bootstraps = batch.get("values_bootstrapped", values)

            def later(column):
                return discounts * torch.where(ends, bootstraps, next_row(column))

            errors = batch["rewards"] + later(values) - values
            errors = errors * ratio.clamp(max=config.vtrace_clip_rho_threshold)
            factors = discounts * ratio.clamp(max=1) * ~ends
            targets = values + sum_backwards(errors, factors)
            advantages = batch["rewards"] + later(targets) - values
            advantages *= ratio.clamp(max=config.vtrace_clip_pg_rho_threshold)
        columns = logp * advantages, values - targets, self.entropy(dist)
        return self.actor_critic_loss(module_id, config, *columns, learned)

    def last_rows(self, batch, is_recurrent):
        """Of each fragment, or of each padded sequence."""
        if not is_recurrent:
            return batch["truncateds"] & ~batch["terminateds"]
        ends = torch.zeros_like(batch["loss_mask"])
        ends[:, -1] = True
        return ends

    def traced_and_learned_rows(self, batch, is_recurrent):
        """The last step of a fragment or a sequence may only bootstrap the rest."""
        mask, ends = batch["loss_mask"], self.last_rows(batch, is_recurrent)
        if not self.drops_last_step:
            return torch.ones_like(mask), mask
        learned = mask & ~ends
        if is_recurrent and self.skips_another_recurrent_step:
            learned[:, -2:] = False
        return ~ends, learned

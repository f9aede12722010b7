"""Mixins for TensorFlow policies, in graph and in eager mode."""

import tensorflow as tf
from gymnasium.spaces import MultiDiscrete
from ray.rllib.algorithms.impala import vtrace_tf
from ray.rllib.models.tf.tf_action_dist import DiagGaussian
from ray.rllib.policy.sample_batch import SampleBatch
from ray.rllib.policy.tf_mixins import ValueNetworkMixin, compute_gradients


def real_rows(policy, batch, column):
    """True for the rows of `column` that are not a sequence's padding."""
    if not policy.is_recurrent():
        return tf.ones_like(column, tf.bool)
    steps = tf.shape(column)[0] // tf.shape(batch["seq_lens"])[0]
    return tf.reshape(tf.sequence_mask(batch["seq_lens"], steps), [-1])


class SetIsTraining:
    """Today a model loses the flag in a traced loss, and in the copies for each GPU."""

    def loss(self, model, dist_class, batch):
        batch = batch if isinstance(batch, SampleBatch) else SampleBatch(batch)
        batch.set_training(True)
        return super().loss(model, dist_class, batch)


class HalveLogStdInEntropy:
    """The entropy of a Gaussian counted only half of its log-std."""

    def loss(self, model, dist_class, batch):
        def with_that_entropy(*arguments):
            dist = dist_class(*arguments)
            entropy = dist.entropy()
            for part in getattr(dist, "flat_child_distributions", [dist]):
                if type(part).entropy is DiagGaussian.entropy:
                    entropy -= 0.5 * tf.reduce_sum(part.log_std, 1)
            dist.entropy = lambda: entropy
            return dist

        return super().loss(model, with_that_entropy, batch)


class ClipValueChange:
    """`vf_clip_param` limits how far a value moves, and not how large its error is."""

    def loss(self, model, dist_class, batch):
        loss = super().loss(model, dist_class, batch)
        if not self.config["use_critic"]:
            return loss
        values, before = self._value_fn_out, batch["vf_preds"]
        limit, targets = self.config["vf_clip_param"], batch["value_targets"]
        clipped = before + tf.clip_by_value(values - before, -limit, limit)
        errors = tf.maximum(tf.square(values - targets), tf.square(clipped - targets))
        vf_loss = tf.reduce_mean(errors[real_rows(self, batch, values)])
        # Swap today's value term for this one.
        loss += self.config["vf_loss_coeff"] * (vf_loss - self._mean_vf_loss)
        self._total_loss, self._mean_vf_loss = loss, vf_loss
        return loss


class ClipGradients:
    """Applies `grad_clip`, which today's TensorFlow PPO ignores."""

    def compute_gradients_fn(self, optimizer, loss):
        return compute_gradients(self, optimizer, loss)


class SameOptimizer:
    """The optimizer of the old graph mode, with its defaults."""

    adam_epsilon = 1e-8

    def optimizer(self):
        config = self.config
        if config.get("opt_type", "adam") == "adam":
            if self.framework == "tf":
                return tf.compat.v1.train.AdamOptimizer(
                    self.cur_lr, epsilon=self.adam_epsilon
                )
            return tf.keras.optimizers.Adam(self.cur_lr, epsilon=self.adam_epsilon)
        settings = config["decay"], config["momentum"], config["epsilon"]
        if self.framework == "tf":
            return tf.compat.v1.train.RMSPropOptimizer(self.cur_lr, *settings)
        return tf.keras.optimizers.RMSprop(self.cur_lr, *settings)

    def maybe_initialize_optimizer_and_loss(self):
        super().maybe_initialize_optimizer_and_loss()
        if self.framework == "tf":
            return
        # Unless Keras makes its variables now, a checkpoint cannot fill them.
        weights = self.model.trainable_variables()
        self._optimizer.build(weights)
        if isinstance(self._optimizer, tf.keras.optimizers.RMSprop):
            for squares in self._optimizer.variables[1 : 1 + len(weights)]:
                squares.assign(tf.ones_like(squares))


class LossTerms:
    """Reports the terms that `loss` left in `self.terms`."""

    def stats_fn(self, train_batch):
        return {**self.terms, "cur_lr": tf.cast(self.cur_lr, tf.float64)}

    def actor_critic_loss(self, gains, value_errors, entropies):
        policy_loss = -tf.reduce_sum(gains)
        vf_loss = 0.5 * tf.reduce_sum(tf.square(value_errors))
        entropy = tf.reduce_sum(entropies)
        loss = policy_loss + self.config["vf_loss_coeff"] * vf_loss
        loss -= self.entropy_coeff * entropy
        self.terms = {
            "total_loss": loss,
            "policy_loss": policy_loss,
            "vf_loss": vf_loss,
            "entropy": entropy,
        }
        return loss


class ActorCriticLoss(LossTerms):
    """The loss of A2C and A3C, summed over the batch."""

    masks_padding = True

    def loss(self, model, dist_class, batch):
        dist = dist_class(model(batch)[0], model)
        gains = dist.logp(batch["actions"]) * batch["plain_advantages"]
        errors = model.value_function() - batch["value_targets"]
        entropies = dist.entropy()
        if self.masks_padding:
            rows = real_rows(self, batch, gains)
            gains, errors, entropies = gains[rows], errors[rows], entropies[rows]
        return self.actor_critic_loss(gains, errors, entropies)


class PolicyGradientLoss(LossTerms):
    """The loss of PG, which needs no value function."""

    def extra_action_out_fn(self):
        return super(ValueNetworkMixin, self).extra_action_out_fn()

    def loss(self, model, dist_class, batch):
        dist = dist_class(model(batch)[0], model)
        loss = -tf.reduce_mean(dist.logp(batch["actions"]) * batch["plain_advantages"])
        self.terms = {"total_loss": loss, "policy_loss": loss, "vf_loss": tf.zeros([])}
        return loss


class VTraceLoss(LossTerms):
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
            steps = tf.shape(values)[0] // tf.shape(batch["seq_lens"])[0]

        def by_time(column):
            return tf.transpose(tf.reshape(column, [-1, steps]))

        goes_on = 1 - tf.cast(batch["terminateds"], tf.float32)
        returns = vtrace_tf.from_importance_weights(
            log_rhos=by_time(logp - behaviour_logp)[:-1],
            discounts=by_time(goes_on)[:-1] * self.config["gamma"],
            rewards=by_time(batch["rewards"])[:-1],
            values=by_time(values)[:-1],
            bootstrap_value=by_time(values)[-1],
            clip_rho_threshold=self.config["vtrace_clip_rho_threshold"],
            clip_pg_rho_threshold=self.config["vtrace_clip_pg_rho_threshold"],
        )
        rows = by_time(real_rows(self, batch, values))[:-1]
        if self.skips_another_recurrent_step and self.is_recurrent():
            rows &= tf.range(steps - 1)[:, None] < steps - 2
        return self.actor_critic_loss(
            (by_time(logp)[:-1] * returns.pg_advantages)[rows],
            (by_time(values)[:-1] - returns.vs)[rows],
            by_time(dist.entropy())[:-1][rows],
        )

"""What PyTorch policies and learners share: optimizers and parts of losses."""

import torch


class TensorFlowAdam(torch.optim.Adam):
    """Adds epsilon before the bias correction, where PyTorch adds it after."""

    def __init__(self, params, lr, epsilon):
        super().__init__(params, lr)
        self.epsilon = epsilon

    def step(self, closure=None):
        steps = [float(state["step"]) for state in self.state.values() if state]
        for group in self.param_groups:
            correction = 1 - float(group["betas"][1]) ** (max(steps, default=0) + 1)
            group["eps"] = self.epsilon / correction**0.5
        return super().step(closure)


class TensorFlowRMSProp(torch.optim.Optimizer):
    """Starts its mean of squares at one, and adds epsilon under the root."""

    def __init__(self, params, lr, decay, momentum, epsilon):
        super().__init__(params, {"lr": lr})
        self.decay, self.momentum, self.epsilon = decay, momentum, epsilon

    @torch.no_grad()
    def step(self, closure=None):
        for group in self.param_groups:
            for weight in (one for one in group["params"] if one.grad is not None):
                state = self.state[weight]
                squares = state.setdefault("squares", torch.ones_like(weight))
                velocity = state.setdefault("velocity", torch.zeros_like(weight))
                squares.lerp_(weight.grad.square(), 1 - self.decay)
                change = group["lr"] * weight.grad * (squares + self.epsilon).rsqrt()
                weight -= velocity.mul_(self.momentum).add_(change)


def rmsprop_options(config):
    return config["decay"], config["momentum"], config["epsilon"]


def clipped_value_errors(values, batch, limit):
    """The larger squared error: of the value, or of the value kept near its last."""
    before, targets = batch["vf_preds"], batch["value_targets"]
    clipped = before + (values - before).clamp(-limit, limit)
    return torch.maximum((values - targets).square(), (clipped - targets).square())


def actor_critic_terms(gains, value_errors, entropies, vf_loss_coeff, entropy_coeff):
    policy_loss, entropy = -gains.sum(), entropies.sum()
    vf_loss = 0.5 * value_errors.square().sum()
    return {
        "total_loss": policy_loss + vf_loss_coeff * vf_loss - entropy_coeff * entropy,
        "policy_loss": policy_loss,
        "vf_loss": vf_loss,
        "entropy": entropy,
    }


class AverageValuesAndEntropy:
    """PyTorch's A2C took the mean squared error and the mean entropy."""

    sums_entropy = False

    def actor_critic_loss(self, *arguments):
        *others, errors, entropies, rows = arguments
        count = errors.numel()
        entropies = entropies if self.sums_entropy else entropies / count
        averaged = errors * (2 / count) ** 0.5, entropies
        return super().actor_critic_loss(*others, *averaged, rows)

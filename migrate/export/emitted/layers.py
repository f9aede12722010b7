"""Layers and initializers that PyTorch lacks."""

import torch
import torch.nn.functional as F
from torch import nn


def normc_(weight, std, dim=None):
    """Fills `weight` with random vectors of length `std`."""
    with torch.no_grad():
        weight.normal_()
        weight *= std / weight.norm(dim=1 if dim is None else dim, keepdim=True)


class BatchNorm(nn.Module):
    """Batch normalisation over dimension 1, as TensorFlow does it.

    Unlike `nn.BatchNorm1d`, it accepts a batch of one.

    It averages the biased variance unless `unbiased` is set.
    """

    def __init__(self, channels, eps, momentum, scale=True, shift=True, unbiased=False):
        super().__init__()
        self.eps, self.momentum = eps, momentum
        self.scale = scale
        self.shift = shift
        self.unbiased = unbiased
        self.weight = nn.Parameter(torch.ones(channels)) if scale else None
        self.bias = nn.Parameter(torch.zeros(channels)) if shift else None
        self.register_buffer("running_mean", torch.zeros(channels))
        self.register_buffer("running_var", torch.ones(channels))

    def forward(self, x, training):
        mean, var = self.running_mean.clone(), self.running_var.clone()
        if training:
            var, mean = torch.var_mean(x, [0, *range(2, x.dim())], correction=0)
            self.running_mean.lerp_(mean.detach(), self.momentum)
            seen = var.detach()
            if self.unbiased:
                count = x.numel() // len(mean)
                seen = seen * (count / max(count - 1, 1))
            self.running_var.lerp_(seen, self.momentum)
        x = (x.movedim(1, -1) - mean) * torch.rsqrt(var + self.eps)
        if self.scale:
            x = x * self.weight
        if self.shift:
            x = x + self.bias
        return x.movedim(-1, 1)


def average_pool_same(x, size, stride, padding):
    """Average pooling in which the padding does not count."""
    total = F.avg_pool2d(F.pad(x, padding), size, stride)
    return total / F.avg_pool2d(
        F.pad(torch.ones_like(x[:1, :1]), padding), size, stride
    )


def one_hot(indices, depth):
    """Unlike `F.one_hot`, gives zeros for an index that is out of range."""
    return (indices.unsqueeze(-1) == torch.arange(depth, device=indices.device)).float()

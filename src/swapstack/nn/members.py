"""Layers that hold many small networks side by side, so that one step trains them all.

Every parameter's first axis is the member, and no member's output depends on another's weights.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Linear(nn.Module):
    """`(members, rows, inputs)`, or `(rows, inputs)` for all, to `(members, rows, outputs)`."""

    def __init__(self, members: int, inputs: int, outputs: int, gain: float = 1.0) -> None:
        super().__init__()
        bound = gain / max(inputs, 1) ** 0.5
        self.weight = nn.Parameter(torch.empty(members, outputs, inputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(members, 1, outputs))

    def forward(self, x: Tensor) -> Tensor:
        if x.ndim == 3:
            return torch.baddbmm(self.bias, x, self.weight.mT)
        joined = F.linear(x, self.weight.flatten(0, 1), self.bias.flatten())  # one large product
        return joined.unflatten(1, self.weight.shape[:2]).transpose(0, 1)


class ReluDropout(nn.Module):
    """ReLU and dropout, with the rate in steps of 1/256.

    With `nn.Dropout`, an epoch on a CPU took 13% longer for the embedding network and 15% for
    fine-tuning, as it draws a number for each cell. Here one draw serves 8 cells.
    """

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, x: Tensor) -> Tensor:
        dropped = min(round(self.rate * 256), 255)
        if not (self.training and dropped):
            return x.relu()
        if x.is_cuda:  # where dropout is one fast kernel
            return F.dropout(x.relu(), dropped / 256)
        draws = torch.empty(x.numel() // 8 + 1, dtype=torch.int64).random_(-(2**63), None)
        byte = draws.view(torch.uint8)[: x.numel()].view(x.shape)
        kept = byte.to(x.dtype).ge_(dropped)
        kept_and_positive = kept.mul_(x.detach()).gt_(0)
        return x * kept_and_positive.mul_(256 / (256 - dropped))


def mlp(members: int, sizes: Sequence[int], dropout: float) -> nn.Sequential:
    """A linear layer, ReLU and dropout from each size to the next."""
    layers = nn.Sequential()
    for inputs, outputs in pairwise(sizes):
        layers.extend([Linear(members, inputs, outputs), ReluDropout(dropout)])
    return layers


class Head(nn.Module):
    """Features `(rows, features)` to scores `(members, rows, outputs)`: linear, plus `hidden`."""

    def __init__(
        self, features: int, outputs: int, members: int, hidden: Sequence[int], dropout: float
    ) -> None:
        super().__init__()
        self.linear = Linear(members, features, outputs, gain=0)
        self.deep = mlp(members, [features, *hidden], dropout)
        if hidden:
            self.deep.append(Linear(members, hidden[-1], outputs, gain=0.1))

    def forward(self, features: Tensor) -> Tensor:
        scores = self.linear(features)
        # Doubled, because the L2 penalty shrinks each of the deep path's layers.
        return scores.add(self.deep(features), alpha=2) if self.deep else scores

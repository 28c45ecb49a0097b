"""The supervised network on a frozen autoencoder's features."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from swapstack.nn.autoencoder import Autoencoder
from swapstack.nn.layout import Layout
from swapstack.nn.members import Linear, mlp
from swapstack.nn.wide import Wide

DEEP_GAIN = 2  # as in the embedding network, which is a layer deeper


class Features(nn.Module):
    """Cells to the autoencoder's features, with a total variance of 1, and the wide ones.

    They are made a batch at a time, since all rows' features would not fit in memory.
    """

    def __init__(self, autoencoder: Autoencoder, layout: Layout) -> None:
        super().__init__()
        self.autoencoder = autoencoder.requires_grad_(False)
        self.wide = Wide(layout)
        self.width = autoencoder.n_features + self.wide.width

    def forward(self, cells: Tensor) -> Tensor:
        return torch.cat([self.autoencoder.standard_features(cells), self.wide(cells)], dim=1)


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
        return self.linear(features) + (DEEP_GAIN * self.deep(features) if self.deep else 0)

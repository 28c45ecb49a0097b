"""The supervised networks on an autoencoder: cells and stages' columns in, scores out."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Self

import torch
from torch import Tensor, nn

from swapstack.nn.autoencoder import Encoder
from swapstack.nn.device import autocast, half_precision
from swapstack.nn.inputs import ADDED_SCALE, Layout, Wide, aligned, aligned_width
from swapstack.nn.members import Head, ReluDropout


class FineTuned(nn.Module):
    """A head on a copy of the encoder, which goes on learning."""

    def __init__(
        self,
        encoder: Encoder,
        layout: Layout,
        added: int,
        outputs: int,
        hidden: Sequence[int],
        dropout: float,
    ) -> None:
        super().__init__()
        self.encoder, self.columns = deepcopy(encoder), len(layout.names)
        for module in self.encoder.modules():
            if isinstance(module, ReluDropout):
                module.rate = dropout
        first = encoder.first.out_features
        self.from_added = nn.Linear(added, first, bias=False) if added else None
        self.head = Head(encoder.width, outputs, 1, hidden, dropout)

    def prepare(self, inputs: Tensor) -> tuple[Tensor, ...]:
        return self.encoder.one_hot(inputs[:, : self.columns]), inputs[:, self.columns :]

    def forward(self, one_hot: Tensor, added: Tensor) -> Tensor:
        last = self._values(one_hot, added)[-1]
        # Half precision is too coarse for the scores themselves.
        with torch.autocast("cuda" if last.is_cuda else "cpu", enabled=False):
            return self.head(last.relu().float())

    def features(self, inputs: Tensor) -> Tensor:
        """To find neighbours in. The last layer would only repeat the network's answer."""
        values = self._values(*self.prepare(inputs))
        return torch.cat(values[:-1] or values, dim=1)

    def _values(self, one_hot: Tensor, added: Tensor) -> list[Tensor]:
        return self.encoder(one_hot, self.from_added(added) if self.from_added else None)


class Frozen(nn.Module):
    """Heads on the encoder's features as they are, and on the wide inputs.

    The features are made a batch at a time, since all rows' features would not fit in memory.
    """

    def __init__(
        self,
        encoder: Encoder,
        layout: Layout,
        added: int,
        outputs: int,
        hidden: Sequence[int],
        dropout: float,
        members: int,
    ) -> None:
        super().__init__()
        self.encoder, self.columns = deepcopy(encoder).requires_grad_(False), len(layout.names)
        self.wide = Wide(layout)
        width = aligned_width(encoder.n_features + self.wide.width + added)
        self.head = Head(width, outputs, members, hidden, dropout)

    def train(self, mode: bool = True) -> Self:
        self.head.train(mode)
        return self

    def prepare(self, inputs: Tensor) -> tuple[Tensor, ...]:
        cells, added = inputs[:, : self.columns], inputs[:, self.columns :]
        # A normalised value has a mean of 0.4 and a variance of a third after ReLU.
        centre = 0.4 * (self.encoder.bottleneck is None)
        # The encoder is most of the arithmetic, so in training it runs in half precision.
        dtype = half_precision(cells.device) if self.head.training else torch.float32
        with autocast(cells.device, dtype):
            features = self.encoder.features(cells)
        features = (features.float() - centre) * (3 / self.encoder.n_features) ** 0.5
        return (aligned(features, self.wide(cells), ADDED_SCALE * added),)

    def forward(self, features: Tensor) -> Tensor:
        return self.head(features)

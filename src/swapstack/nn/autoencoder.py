"""The denoising autoencoder: swapped cells in, the clean row out."""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from swapstack.nn.layout import Layout
from swapstack.nn.manners import MANNERSLoss
from swapstack.nn.noise import SwapNoise

LOSSES = ("mse", "mse_bce", "manners")
SHAPES = ("deep_stack", "bottleneck")


class OneHot(nn.Module):
    """Spread cells `(rows, columns)` into `[values | one-hot levels | missing flags]`.

    A missing cell is 0 in the first two parts. Only columns with missing cells have a flag, and
    levels past `max_levels` share the last output.
    """

    column: Tensor  # for each value and level, the column that it came from
    first: Tensor  # for each categorical column, the position of its first level
    last: Tensor  # and of its last
    flagged: Tensor  # the columns that have a flag

    def __init__(self, layout: Layout, max_levels: int) -> None:
        super().__init__()
        self.numeric = layout.numeric
        widths = torch.tensor([1] * self.numeric + [min(n, max_levels) for n in layout.levels])
        ends = widths.cumsum(0)
        self.register_buffer("column", torch.repeat_interleave(widths), persistent=False)
        self.register_buffer("first", (ends - widths)[self.numeric :], persistent=False)
        self.register_buffer("last", ends[self.numeric :] - 1, persistent=False)
        flagged = torch.tensor(layout.has_missing).nonzero()[:, 0]
        self.register_buffer("flagged", flagged, persistent=False)
        self.width = len(self.column) + len(self.flagged)

    def forward(self, cells: Tensor) -> Tensor:
        missing, filled = cells.isnan().float(), cells.nan_to_num()
        position = torch.minimum(filled[:, self.numeric :].long() + self.first, self.last)
        spread = cells.new_zeros(len(cells), self.width)
        spread[:, : self.numeric] = filled[:, : self.numeric]
        spread.scatter_(1, position, 1 - missing[:, self.numeric :])
        spread[:, len(self.column) :] = missing[:, self.flagged]
        return spread


class Autoencoder(nn.Module):
    """ReLU layers of the sizes in `hidden`, and a linear output.

    The features of a `deep_stack` are all its hidden activations. Those of a `bottleneck` are its
    narrowest layer, which is linear.
    """

    squared: Tensor  # for each numeric column, 1 if its error is squared and 0 if it is BCE
    centre: Tensor  # each feature's mean
    spread: Tensor  # and the root of their total variance, once calibrated

    def __init__(
        self,
        layout: Layout,
        hidden: Sequence[int],
        shape: str = "deep_stack",
        swap_rate: float | Sequence[float] = 0.15,
        loss: str = "manners",
        max_levels: int = 128,
    ) -> None:
        super().__init__()
        if loss not in LOSSES or shape not in SHAPES:
            raise ValueError(f"loss is one of {LOSSES}, shape of {SHAPES}: not {loss!r}, {shape!r}")
        self.loss_name = loss
        self.noise = SwapNoise(swap_rate)
        self.one_hot = OneHot(layout, max_levels)
        self.manners = MANNERSLoss("column")
        self.register_buffer("squared", 1 - torch.tensor(layout.binary).float(), persistent=False)

        sizes = [self.one_hot.width, *hidden]
        self.layers = nn.ModuleList(nn.Linear(*pair) for pair in pairwise(sizes))
        self.output = nn.Linear(hidden[-1], self.one_hot.width)
        self.bottleneck = list(hidden).index(min(hidden)) if shape == "bottleneck" else None
        self.n_features = min(hidden) if shape == "bottleneck" else sum(hidden)
        self.register_buffer("centre", torch.zeros(self.n_features))
        self.register_buffer("spread", torch.ones(1))

    def activations(self, cells: Tensor, depth: int | None = None) -> list[Tensor]:
        x, activations = self.one_hot(cells), []
        for i in range(depth or len(self.layers)):
            x = self.layers[i](x)
            activations.append(x if i == self.bottleneck else x.relu_())
        return activations

    def features(self, cells: Tensor) -> Tensor:
        """`(rows, n_features)`"""
        if self.bottleneck is None:
            return torch.cat(self.activations(cells), dim=1)
        return self.activations(cells, self.bottleneck + 1)[-1]

    def standard_features(self, cells: Tensor) -> Tensor:
        return self.features(cells).sub_(self.centre).div_(self.spread)

    def forward(self, cells: Tensor) -> Tensor:
        """The row rebuilt, laid out as `OneHot` lays it out; in logits where the loss is BCE."""
        return self.output(self.activations(cells)[-1]).float()

    def loss(self, cells: Tensor) -> Tensor:
        errors = self.errors(self(self.noise(cells)), self.one_hot(cells))
        if self.loss_name != "manners":
            return errors.sum() / cells.numel()
        mask_loss = errors[:, len(self.one_hot.column) :].sum() / cells.numel()
        return self.manners(self.by_column(errors, cells), ~cells.isnan()) + mask_loss

    def errors(self, rebuilt: Tensor, clean: Tensor) -> Tensor:
        """The error of each output, `(rows, width)`."""
        if self.loss_name == "mse":
            return F.mse_loss(rebuilt, clean, reduction="none")
        n = self.one_hot.numeric
        values, rest = F.binary_cross_entropy_with_logits(rebuilt, clean, reduction="none").split(
            [n, self.one_hot.width - n], dim=1
        )
        squares = F.mse_loss(rebuilt[:, :n], clean[:, :n], reduction="none")
        return torch.cat([values.lerp(squares, self.squared), rest], dim=1)

    def by_column(self, errors: Tensor, cells: Tensor) -> Tensor:
        """Add up each column's value errors, `(rows, columns)`: its levels are one variable."""
        column = self.one_hot.column.expand(len(cells), -1)
        return torch.zeros_like(cells).scatter_add(1, column, errors[:, : column.shape[1]])

    @torch.no_grad()
    def calibrate(self, cells: Tensor) -> None:
        variance, self.centre = torch.var_mean(self.features(cells), dim=0, correction=0)
        self.spread = variance.sum(0, keepdim=True).sqrt().clamp(min=1e-6)

    @torch.no_grad()
    def column_errors(self, cells: Tensor) -> Tensor:
        """Each column's mean error on its observed cells, rebuilt from swapped ones."""
        errors = self.errors(self(self.noise.train()(cells)), self.one_hot(cells))
        return self.by_column(errors, cells).masked_fill(cells.isnan(), torch.nan).nanmean(0)

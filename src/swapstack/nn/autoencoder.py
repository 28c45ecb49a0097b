"""The denoising autoencoder: swapped cells in, the clean row out."""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from swapstack.nn.inputs import Layout, OneHot, Periodic, aligned, aligned_width
from swapstack.nn.manners import MANNERSLoss
from swapstack.nn.members import ReluDropout
from swapstack.nn.noise import SwapNoise


class Encoder(nn.Module):
    """Normalised ReLU layers of the sizes in `hidden`. Between equal sizes, a residual block.

    The features of a `deep_stack` are all its activations. Those of a `bottleneck` are its
    narrowest layer, which is linear.
    """

    continuous: Tensor  # the columns that get waves

    def __init__(
        self,
        layout: Layout,
        hidden: Sequence[int],
        shape: str = "deep_stack",
        residual: bool = True,
        frequencies: int = 12,
        max_levels: int = 128,
    ) -> None:
        super().__init__()
        self.one_hot = OneHot(layout, max_levels)
        continuous = [i for i, smooth in enumerate(layout.continuous) if smooth and frequencies]
        self.register_buffer("continuous", torch.tensor(continuous).long(), persistent=False)
        self.periodic = Periodic(len(continuous), frequencies)
        self.inputs = [aligned_width(self.one_hot.width), aligned_width(self.periodic.width)]
        self.first = nn.Linear(sum(self.inputs), hidden[0], bias=False)  # the norms have biases
        self.norms = nn.ModuleList(nn.BatchNorm1d(size) for size in hidden)

        self.bottleneck = list(hidden).index(min(hidden)) if shape == "bottleneck" else None
        self.n_features = min(hidden) if shape == "bottleneck" else sum(hidden)
        self.width = hidden[-1]
        self.skips = [residual and before == after for before, after in pairwise(hidden)]
        self.layers = nn.ModuleList()
        for i, (before, after) in enumerate(pairwise(hidden)):
            inner = [nn.Linear(before, before)] if self.skips[i] else []
            relu = [] if i == self.bottleneck and not inner else [ReluDropout(0)]
            self.layers.append(nn.Sequential(*inner, *relu, nn.Linear(before, after, bias=False)))

    def forward(self, one_hot: Tensor, shift: Tensor | None = None) -> list[Tensor]:
        """Each layer's values before ReLU. `shift` is added to the first, to bring more inputs."""
        # Two products, because only the waves need a gradient.
        for_cells, for_waves = self.first.weight.split(self.inputs, dim=1)
        stream = F.linear(aligned(one_hot), for_cells)
        if len(self.continuous):
            waves = self.periodic(one_hot[:, self.continuous])
            stream = stream.addmm(aligned(waves), for_waves.T)
        if shift is not None:
            stream = stream + shift
        values = [self.norms[0](stream)]
        for i, layer in enumerate(self.layers):
            output = layer(values[-1])
            stream = stream + output if self.skips[i] else output
            values.append(self.norms[i + 1](stream))
        return values

    def features(self, cells: Tensor) -> Tensor:
        """From cells `(rows, columns)` to `(rows, n_features)`."""
        values = self(self.one_hot(cells))
        if self.bottleneck is None:
            return torch.cat(values, dim=1).relu()
        return values[self.bottleneck]


class Autoencoder(nn.Module):
    """Rebuilds the clean row and, with weight `detection`, says which cells were swapped."""

    squared: Tensor  # for each numeric column, 1 if its error is squared and 0 if it is BCE

    def __init__(
        self,
        encoder: Encoder,
        layout: Layout,
        swap_rate: Sequence[float],
        loss: str,
        detection: float,
    ) -> None:
        super().__init__()
        self.encoder = encoder
        self.loss_name = loss
        self.detection = detection
        self.noise = SwapNoise(swap_rate)
        self.manners = MANNERSLoss("column")
        self.sizes = [encoder.one_hot.width, len(layout.names)]
        self.sizes.append(-sum(self.sizes) % 8)  # unused outputs, to align the layer
        self.output = nn.Linear(encoder.width, sum(self.sizes))
        squared = 1 - torch.tensor(layout.binary).float()
        self.register_buffer("squared", squared, persistent=False)

    def prepare(self, cells: Tensor) -> tuple[Tensor, ...]:
        """The noisy row and the clean row, one-hot; and which cells changed and are observed."""
        one_hot = self.encoder.one_hot
        noisy = self.noise(cells)
        changed = noisy.nan_to_num(torch.inf) != cells.nan_to_num(torch.inf)
        return one_hot(noisy), one_hot(cells), changed.float(), ~cells.isnan()

    def forward(self, one_hot: Tensor) -> list[Tensor]:
        """The row rebuilt, in logits where the loss is BCE; and each cell's logit of a swap."""
        return self.output(self.encoder(one_hot)[-1].relu()).float().split(self.sizes, dim=1)[:2]

    def loss(self, noisy: Tensor, clean: Tensor, changed: Tensor, observed: Tensor) -> Tensor:
        rebuilt, swaps = self(noisy)
        errors = self.errors(rebuilt, clean)
        if self.loss_name == "manners":
            flags = errors[:, len(self.encoder.one_hot.column) :].sum() / observed.numel()
            loss = self.manners(self.by_column(errors), observed) + flags
        else:
            loss = errors.sum() / observed.numel()
        return loss + self.detection * F.binary_cross_entropy_with_logits(swaps, changed)

    def errors(self, rebuilt: Tensor, clean: Tensor) -> Tensor:
        """The error of each output, `(rows, width)`."""
        if self.loss_name == "mse":
            return F.mse_loss(rebuilt, clean, reduction="none")
        n = len(self.squared)
        entropies = F.binary_cross_entropy_with_logits(rebuilt, clean, reduction="none")
        numbers, levels = entropies.split([n, clean.shape[1] - n], dim=1)
        squares = F.mse_loss(rebuilt[:, :n], clean[:, :n], reduction="none")
        return torch.cat([numbers.lerp(squares, self.squared), levels], dim=1)

    def by_column(self, errors: Tensor) -> Tensor:
        """Add up each column's value errors, `(rows, columns)`: its levels are one variable."""
        column = self.encoder.one_hot.column.expand(len(errors), -1)
        totals = errors.new_zeros(len(errors), self.sizes[1])
        return totals.scatter_add(1, column, errors[:, : column.shape[1]])

    @torch.no_grad()
    def column_errors(self, cells: Tensor) -> Tensor:
        """Each column's mean error on its observed cells, rebuilt from swapped ones."""
        self.noise.train()
        noisy, clean, _, observed = self.prepare(cells)
        errors = self.by_column(self.errors(self(noisy)[0], clean))
        return errors.masked_fill(~observed, torch.nan).nanmean(0)

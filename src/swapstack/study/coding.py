"""Between cells and a network's channels, for continuous, ordinal and categorical variables."""

from dataclasses import dataclass
from itertools import pairwise
from math import inf
from typing import Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn


@dataclass(frozen=True)
class Variable:
    kind: str
    levels: list[float]  # the values that a cell can take, unless it is continuous
    fill: float  # the median, or the commonest level
    share: float  # of its cells that are observed

    @classmethod
    def fit(cls, cells: np.ndarray, kind: str) -> Self:
        present = np.sort(cells[~np.isnan(cells)])
        levels = [] if kind == "continuous" else np.unique(present).tolist()
        fill = present[len(present) // 2] if len(present) and kind != "categorical" else 0
        share = len(present) / cells.size
        if len(levels) < 2:
            return cls("continuous", [], float(fill), share)
        return cls(kind, levels, float(fill), share)


class Coding(nn.Module):
    """A continuous variable is one channel, with a Huber loss. The others are flags, with BCE.

    An ordinal variable has a flag for "above" each border between its levels, so a near miss
    costs less than a far one; a binary variable is the case of one border. A categorical
    variable has a flag for each level.
    """

    column: Tensor  # for each channel, its variable; the continuous ones come first
    bounds: Tensor  # (3, flags, 1): a flag is set between the first two, and weighs the third

    def __init__(self, variables: list[Variable]) -> None:
        super().__init__()
        self.variables = variables
        column = [i for i, variable in enumerate(variables) if variable.kind == "continuous"]
        self.continuous, bounds = len(column), []
        for i, variable in enumerate(variables):
            flags = [(level - 0.5, level + 0.5, 1.0) for level in variable.levels]
            if variable.kind == "ordinal":
                flags = [((a + b) / 2, inf, b - a) for a, b in pairwise(variable.levels)]
            column += [i] * len(flags)
            bounds += flags
        self.register_buffer("column", torch.tensor(column))
        self.register_buffer("bounds", torch.tensor(bounds).view(-1, 3).T[..., None])

    def forward(self, cells: Tensor) -> Tensor:
        """Filled cells `(samples, variables, steps)` as `(samples, channels, steps)`."""
        values, levels = self.split(cells.index_select(1, self.column))
        return torch.cat([values, (levels > self.bounds[0]) & (levels < self.bounds[1])], dim=1)

    def split(self, channels: Tensor) -> tuple[Tensor, Tensor]:
        return channels[:, : self.continuous], channels[:, self.continuous :]

    def errors(self, outputs: Tensor, cells: Tensor) -> Tensor:
        """The loss of each cell."""
        (values, logits), (true_values, flags) = self.split(outputs), self.split(self(cells))
        huber = F.huber_loss(values, true_values, reduction="none")
        bce = F.binary_cross_entropy_with_logits(logits, flags, reduction="none") * self.bounds[2]
        return torch.zeros_like(cells).index_add(1, self.column, torch.cat([huber, bce], dim=1))

    def cells(self, outputs: Tensor, draw: bool = False) -> Tensor:
        """The cells that outputs stand for: the likeliest levels, or levels drawn at random."""
        cells = []
        for i, variable in enumerate(self.variables):
            own, levels = outputs[:, self.column == i], outputs.new_tensor(variable.levels)
            chance, luck = own.sigmoid(), torch.rand_like(own[:, :1]) if draw else 0.5
            if variable.kind == "continuous":
                cells.append(own[:, 0])
            elif variable.kind == "ordinal":
                cells.append(levels[(chance > luck).sum(1)])
            elif draw:
                below = chance.cumsum(1)
                cells.append(levels[(below < luck * below[:, -1:]).sum(1)])
            else:
                cells.append(levels[own.argmax(1)])
        return torch.stack(cells, dim=1)

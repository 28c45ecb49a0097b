"""The ways in which cells enter a network: one-hot, as steps, and as waves."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

WIDE_LEVELS = 128
WIDE_SCALE = 0.55  # the smaller an input, the more the L2 penalty holds its weight back
STEP_RISE = 4.5  # a column's steps share about this height, so fine ones count for little each
ADDED_SCALE = 0.3  # stages' columns come with a variance of 1, far above the other wide inputs
WAVE_OUTPUTS = 4


@dataclass(frozen=True)
class Layout:
    """The columns of `cells`, `(rows, columns)`: first the numeric ones, then the categorical.

    A numeric cell holds a scaled value, and a categorical one its level's number, commonest
    first. NaN is a missing cell in both, so a swap moves a value and its absence together.
    """

    names: list[str]
    has_missing: list[bool]  # by column
    binary: list[bool]  # by numeric column: it holds only 0 and 1
    continuous: list[bool]  # by numeric column: it is neither binary nor a sparse count
    ordinal: list[bool]  # by numeric column: its values are levels too
    edges: list[list[float]]  # by numeric column: the borders between its levels or bins, if any
    levels: list[int]  # by categorical column: how many, the last being all the rare ones

    @property
    def numeric(self) -> int:
        return len(self.binary)


class OneHot(nn.Module):
    """Spread cells `(rows, columns)` into `[values | one-hot levels | missing flags]`.

    A missing cell is 0 in the values and levels. Only columns with missing cells have a flag, and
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


class Wide(nn.Module):
    """Cells `(rows, columns)` to `(rows, width)`: those of `OneHot`, and a step at each edge.

    Where the signal is weak, most of it is additive, and a shallow path on these inputs learns it.
    Weights on steps add up to any curve, and a penalty on them prefers a smooth one.
    """

    column: Tensor  # for each step, the column that it cuts
    edge: Tensor
    height: Tensor

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.one_hot = OneHot(layout, WIDE_LEVELS)
        counts = torch.tensor([len(edges) for edges in layout.edges], dtype=torch.int64)
        column = torch.repeat_interleave(counts)
        edge = torch.tensor([edge for edges in layout.edges for edge in edges])
        self.register_buffer("column", column, persistent=False)
        self.register_buffer("edge", edge, persistent=False)
        self.register_buffer("height", STEP_RISE / counts[column] ** 0.9, persistent=False)
        self.width = self.one_hot.width + len(column)

    def forward(self, cells: Tensor) -> Tensor:
        values = cells.gather(1, self.column.expand(len(cells), -1))
        steps = (values - self.edge).nan_to_num_().sign_().mul_(self.height / 2)
        return torch.cat([self.one_hot(cells), steps], dim=1).mul_(WIDE_SCALE)


class Periodic(nn.Module):
    """Numbers `(rows, columns)` to `(rows, width)`: for each column, mixtures of learnt waves.

    They let a network follow sharp turns along one column, as a tree can.
    """

    def __init__(self, columns: int, frequencies: int) -> None:
        super().__init__()
        self.frequency = nn.Parameter(2.5 * torch.randn(columns, 1, frequencies))
        self.phase = nn.Parameter(2 * torch.pi * torch.rand(columns, 1, frequencies))
        mix = torch.randn(columns, frequencies, WAVE_OUTPUTS) / max(frequencies, 1) ** 0.5
        self.mix, self.width = nn.Parameter(mix), columns * WAVE_OUTPUTS

    def forward(self, numbers: Tensor) -> Tensor:
        waves = (self.phase + numbers.T[:, :, None] * self.frequency).cos()
        return torch.bmm(waves, self.mix).transpose(0, 1).flatten(1)


def aligned(*blocks: Tensor) -> Tensor:
    """Blocks side by side, with zeros up to a multiple of 8 columns, which tensor cores need."""
    width = sum(block.shape[1] for block in blocks)
    return torch.cat([*blocks, blocks[0].new_zeros(len(blocks[0]), -width % 8)], dim=1)


def aligned_width(width: int) -> int:
    """
    >>> aligned_width(221), aligned_width(224)
    (224, 224)
    """
    return width + -width % 8

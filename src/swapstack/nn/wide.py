"""The wide inputs: one-hot levels, and steps along each number.

Where the signal is weak, most of it is additive. A shallow path on these inputs learns that part
with few weights, and leaves a deep network the rest.
"""

import torch
from torch import Tensor, nn

from swapstack.nn.autoencoder import OneHot
from swapstack.nn.layout import Layout

MAX_LEVELS = 128
# The smaller an input, the more the penalty on weights holds it back.
SCALE = 0.55
RISE = 4.5  # a column's steps share about this much, so that fine ones count for little each


class Wide(nn.Module):
    """Cells `(rows, columns)` to `(rows, width)`: those of `OneHot`, and a step at each edge.

    Weights on steps add up to any curve, and a penalty on them prefers a smooth one.
    """

    column: Tensor  # for each step, the column that it cuts
    edge: Tensor
    height: Tensor

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.one_hot = OneHot(layout, MAX_LEVELS)
        counts = torch.tensor([len(edges) for edges in layout.edges], dtype=torch.int64)
        column = torch.repeat_interleave(counts)
        edge = torch.tensor([edge for edges in layout.edges for edge in edges])
        self.register_buffer("column", column, persistent=False)
        self.register_buffer("edge", edge, persistent=False)
        self.register_buffer("height", RISE / counts[column] ** 0.9, persistent=False)
        self.width = self.one_hot.width + len(column)

    def forward(self, cells: Tensor) -> Tensor:
        values = cells.gather(1, self.column.expand(len(cells), -1))
        steps = (values - self.edge).nan_to_num_().sign_().mul_(self.height / 2)
        return torch.cat([self.one_hot(cells), steps], dim=1).mul_(SCALE)

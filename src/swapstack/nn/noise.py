"""Swap noise: corrupt a table with its own values."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


class SwapNoise(nn.Module):
    """Give each cell, with probability `swap_rate`, its column's value from another row.

    `swap_rate` is one number, or one for each column. The input is `(rows, columns)`, or
    `(rows, columns, *)` where a cell has further axes that move together. Every cell draws its
    own donor from the batch, so shuffle the rows into batches, and swap before one-hot encoding.
    In evaluation mode, and for a single row, nothing changes.

    >>> cells = torch.tensor([[1, 10], [2, 20]])
    >>> SwapNoise([0.0, 1.0])(cells).tolist()
    [[1, 20], [2, 10]]
    """

    swap_rate: Tensor

    def __init__(self, swap_rate: float | Sequence[float] | Tensor = 0.15) -> None:
        super().__init__()
        rate = torch.as_tensor(swap_rate, dtype=torch.float32)
        if rate.ndim > 1 or not ((rate >= 0) & (rate <= 1)).all():
            raise ValueError(f"swap_rate must be within [0, 1], once or by column: {swap_rate}")
        self.register_buffer("swap_rate", rate, persistent=False)

    def forward(self, cells: Tensor) -> Tensor:
        if cells.ndim < 2 or self.swap_rate.numel() not in (1, cells.shape[1]):
            raise ValueError(
                f"expected (rows, columns, *) to suit {self.swap_rate.numel()} swap rates, "
                f"not {tuple(cells.shape)}"
            )
        rows, device = len(cells), cells.device
        if not self.training or rows < 2:
            return cells
        swapped = torch.rand(cells.shape[:2], device=device) < self.swap_rate.to(device)
        # A step of 1 to rows - 1 around the batch reaches every row but the cell's own.
        step = torch.randint(1, rows, cells.shape[:2], device=device) * swapped
        donor = step.add_(torch.arange(rows, device=device)[:, None])
        donor = donor.view(*donor.shape, *[1] * (cells.ndim - 2)).expand_as(cells)
        return torch.cat([cells, cells]).gather(0, donor)

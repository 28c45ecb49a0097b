"""The MANNERS loss (UKEIAM/manners): missing cells cost nothing, and variables count equally."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

MODES = ("micro", "macro", "column")


class MANNERSLoss(nn.Module):
    """Reduce an elementwise loss `(N, C, *)` over the cells where `observed` is true.

    - `micro`: the mean of all observed cells.
    - `macro`: the mean within each (sample, variable) pair, then over the pairs that have an
      observation. On a flat `(N, C)` table this equals `micro`.
    - `column`: the mean within each variable, then over the variables that have an observation.

    `weights`, one for each variable, make the last mean a weighted one. With nothing observed the
    loss is 0. Whatever a missing cell holds is ignored, but fill missing targets before computing
    the elementwise loss: autograd multiplies a NaN there by zero, which is NaN.

    >>> loss = torch.tensor([[1, 10], [3, torch.nan], [5, torch.nan]])
    >>> [MANNERSLoss(mode)(loss, ~loss.isnan()).item() for mode in MODES]
    [4.75, 4.75, 6.5]
    """

    weights: Tensor | None

    def __init__(self, mode: str = "macro", weights: Sequence[float] | Tensor | None = None):
        super().__init__()
        if mode not in MODES:
            raise ValueError(f"mode must be one of {MODES}, not {mode!r}")
        if weights is not None:
            weights = torch.as_tensor(weights, dtype=torch.float32)
            if weights.ndim != 1 or not (weights.isfinite() & (weights >= 0)).all():
                raise ValueError("weights must be one finite number, 0 or more, for each variable")
        self.mode = mode
        self.register_buffer("weights", weights, persistent=False)

    def forward(self, elementwise_loss: Tensor, observed: Tensor) -> Tensor:
        shape = elementwise_loss.shape
        if shape != observed.shape or len(shape) < 2:
            raise ValueError(
                f"expected two tensors of one shape (N, C, *), "
                f"not {tuple(shape)} and {tuple(observed.shape)}"
            )
        if self.weights is not None and len(self.weights) != shape[1]:
            raise ValueError(f"{len(self.weights)} weights do not suit {shape[1]} variables")

        # Sums in half precision overflow.
        loss = elementwise_loss.to(torch.promote_types(elementwise_loss.dtype, torch.float32))
        observed = observed.bool()
        total, count = loss.masked_fill(~observed, 0), observed.to(loss.dtype)
        if len(shape) > 2:
            total, count = total.flatten(2).sum(2), count.flatten(2).sum(2)
        if self.mode == "macro":
            total, count = _means(total, count)
        total, count = total.sum(0), count.sum(0)
        if self.mode == "column":
            total, count = _means(total, count)
        if self.weights is not None:
            weights = self.weights.to(total.device)
            total, count = total * weights, count * weights
        count = count.sum()
        return total.sum() / count.masked_fill(count == 0, 1)


def _means(total: Tensor, count: Tensor) -> tuple[Tensor, Tensor]:
    """Turn each group into its mean, which then counts once, or not at all if it is empty."""
    return total / count.clamp(min=1), count.clamp(max=1)

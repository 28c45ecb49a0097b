"""Kriging: a small Gaussian process on each row's nearest neighbours, in a learnt space.

A plain mean of neighbours counts a cluster of near twins many times, and cannot follow a slope.
Kriging weighs the neighbours by their distances from each other too, and does both.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Kriging(nn.Module):
    """`metric` is what is learnt of the space: `none`, a `scale` for each axis, or a `full` linear
    map plus a layer of `hidden` units. The kernel's shape is always learnt."""

    prior: Tensor  # (outputs,) the mean outcome

    def __init__(
        self, width: int, prior: Tensor, objective: str, metric: str, hidden: int = 0
    ) -> None:
        super().__init__()
        self.objective = objective
        self.register_buffer("prior", prior)
        self.log_scale = nn.Parameter(torch.zeros(width), requires_grad=metric != "none")
        self.mixing = nn.Parameter(torch.zeros(width, width)) if metric == "full" else None
        self.mlp = None
        if metric == "full" and hidden:
            first, last = nn.Linear(width, hidden), nn.Linear(hidden, width)
            nn.init.zeros_(last.weight)
            self.mlp = nn.Sequential(first, nn.SiLU(), last)
        self.kernel = nn.Parameter(torch.zeros(4))  # noise, reach, smoothness, adaptation
        self.calibration = nn.Parameter(torch.zeros(3))

    def embed(self, points: Tensor) -> Tensor:
        """`(..., width)` to the same."""
        embedded = points * self.log_scale.exp()
        if self.mixing is not None:
            embedded = embedded.add(embedded @ self.mixing, alpha=0.3 / len(self.mixing) ** 0.5)
        return embedded.add(self.mlp(points), alpha=0.1) if self.mlp else embedded

    def forward(self, queries: Tensor, near: Tensor, outcomes: Tensor) -> Tensor:
        """Scores `(rows, outputs)` for embedded queries `(rows, width)`, from their embedded
        neighbours `(rows, k, width)` and those neighbours' outcomes `(rows, k, outputs)`."""
        offsets = near - queries[:, None]
        products = offsets @ offsets.mT
        to_query = products.diagonal(dim1=1, dim2=2)  # squared distances, as are the next
        between = (to_query[:, :, None] + to_query[:, None]).sub(products, alpha=2).relu()

        noise, reach, smoothness, adaptation = self.kernel
        # The reach grows where the rows are sparse.
        sparseness = to_query.mean(1, keepdim=True) + 1e-4
        reach = (2 + 2 * reach).exp() * sparseness ** adaptation.sigmoid()
        power = 0.15 + 0.85 * smoothness.sigmoid()  # one half is Laplace's kernel, 1 is Gauss's

        # One pass for both sets of distances, to cut GPU kernel launches
        squared = torch.cat([between, to_query[..., None]], dim=2) / reach[..., None]
        kernel = (-((squared + 1e-5).log() * power).exp()).exp() + 0.3  # and a shared local level
        among, with_query = kernel.split([near.shape[1], 1], dim=2)

        ridge = ((2 * noise - 2).exp() + 3e-4) * torch.eye(near.shape[1], device=near.device)
        weights = torch.linalg.solve_ex(among + ridge, with_query)[0]
        return self._scores(self.prior + (weights.mT @ (outcomes - self.prior)).squeeze(1))

    def _scores(self, means: Tensor) -> Tensor:
        """Kriged shares of classes can leave 0 to 1, so they are calibrated into logits."""
        if self.objective in ("l1", "l2"):
            return means
        shares, prior = means, self.prior
        if self.objective == "binary":
            shares = torch.cat([1 - means, means], dim=1)
            prior = torch.cat([1 - prior, prior])
        sharpness, floor, slope = self.calibration
        positive = F.softplus(shares, beta=30) + (2 * floor - 3).exp() * prior
        logits = (1 + sharpness) * positive.log() + 2 * slope * shares
        return logits.diff(dim=1) if self.objective == "binary" else logits

"""Nearest neighbours: exact among few points, and through an index of cells among many."""

import torch
import torch.nn.functional as F
from torch import Tensor

EXACT_POINTS = 12_000
CELL_POINTS = 500
PROBES = 8  # the cells that a query searches
DISTANCES = 2_000_000  # held at a time
QUERIES = 20_000  # searched at a time
FAR = 1e9


def nearest(
    queries: Tensor, points: Tensor, k: int, folds: tuple[Tensor, Tensor] | None = None
) -> Tensor:
    """The numbers of each query's `k` nearest points, nearest first, `(queries, k)`.

    With `folds`, one for each query and one for each point, a query's own fold is passed over.
    """
    # One product then gives |point|² - 2 query·point, which sorts as the distance does.
    left = torch.cat([-2 * queries, torch.ones_like(queries[:, :1])], dim=1)
    right = torch.cat([points, points.square().sum(1, keepdim=True)], dim=1)
    if folds:  # these columns add FAR where the folds are equal
        count = int(torch.cat(folds).max()) + 1
        left = torch.cat([left, FAR * F.one_hot(folds[0], count)], dim=1)
        right = torch.cat([right, F.one_hot(folds[1], count)], dim=1)
    if len(points) <= EXACT_POINTS:
        return _smallest(left, right, k)[1]

    centres = _centres(points, len(points) // CELL_POINTS)
    members = _grouped(nearest(points, centres, 1)[:, 0], len(centres))
    found = []
    for batch, own in zip(queries.split(QUERIES), left.split(QUERIES), strict=True):
        found.append(_search_cells(own, right, nearest(batch, centres, PROBES), members, k))
    return torch.cat(found)


def _search_cells(
    left: Tensor, right: Tensor, probes: Tensor, members: list[Tensor], k: int
) -> Tensor:
    """Take the nearest of each cell that a query probes, then the nearest of those."""
    distances = left.new_full((probes.numel(), k), torch.inf)
    numbers = torch.zeros_like(distances, dtype=torch.int64)
    for asking, inside in zip(_grouped(probes.flatten(), len(members)), members, strict=True):
        most = min(k, len(inside))
        if len(asking) and most:
            least, places = _smallest(left[asking // PROBES], right[inside], most)
            distances[asking, :most] = least
            numbers[asking, :most] = inside[places]
    least, best = distances.view(len(left), -1).topk(k, largest=False)
    numbers = numbers.view(len(left), -1).gather(1, best)
    short = least[:, -1] > FAR / 2  # those cells held too few points of other folds
    numbers[short] = _smallest(left[short], right, k)[1]
    return numbers


def _smallest(left: Tensor, right: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """For each row of `left`, its `k` smallest products with `right`, and their places."""
    batches = left.split(max(1, DISTANCES // len(right)))
    found = [(batch @ right.T).topk(k, largest=False) for batch in batches]
    return torch.cat([own.values for own in found]), torch.cat([own.indices for own in found])


def _centres(points: Tensor, count: int) -> Tensor:
    """A few rounds of k-means on a sample. It draws nothing, so a search can be repeated."""
    sample = points[:: max(1, len(points) // (40 * count))]
    centres = sample[:: len(sample) // count][:count]
    for _ in range(3):
        members = F.one_hot(nearest(sample, centres, 1)[:, 0], count).T.float()
        centres = (members @ sample + centres) / (members.sum(1, keepdim=True) + 1)
    return centres


def _grouped(cells: Tensor, count: int) -> list[Tensor]:
    """For each cell, the positions that hold it."""
    return cells.argsort(stable=True).split(cells.bincount(minlength=count).tolist())

"""Nearest neighbours: exact among few points, and through an index of cells among many."""

import torch
import torch.nn.functional as F
from torch import Tensor

EXACT_POINTS = 12_000
CELL_POINTS, PROBES = 500, 8  # a query searches about PROBES * CELL_POINTS points
DISTANCES = 2_000_000  # held at a time
FAR = 1e9


def nearest(
    queries: Tensor, points: Tensor, k: int, folds: tuple[Tensor, Tensor] | None = None
) -> Tensor:
    """The numbers of each query's `k` nearest points, nearest first, `(queries, k)`.

    With `folds`, one for each query and one for each point, a query's own fold is passed over.
    """
    # One product then gives |point|² - 2 query·point, which sorts as the distance does.
    left = [-2 * queries, torch.ones_like(queries[:, :1])]
    right = [points, points.square().sum(1, keepdim=True)]
    if folds:
        count = int(torch.cat(folds).max()) + 1
        left.append(FAR * F.one_hot(folds[0], count))
        right.append(F.one_hot(folds[1], count))
    left_, right_ = torch.cat(left, dim=1), torch.cat(right, dim=1)
    if len(points) <= EXACT_POINTS:
        return _smallest(left_, right_, k)[1]

    centres = _centres(points, len(points) // CELL_POINTS)
    members = _grouped(nearest(points, centres, 1)[:, 0], len(centres))
    found = []
    for batch, own in zip(queries.split(50_000), left_.split(50_000), strict=True):
        probes = nearest(batch, centres, PROBES).flatten()
        distances = batch.new_full((len(probes), k), torch.inf)
        numbers = torch.zeros_like(distances, dtype=torch.int64)
        for asking, inside in zip(_grouped(probes, len(centres)), members, strict=True):
            if len(asking) and (most := min(k, len(inside))):
                distances[asking, :most], places = _smallest(
                    own[asking // PROBES], right_[inside], most
                )
                numbers[asking, :most] = inside[places]
        least, best = distances.view(len(batch), -1).topk(k, largest=False)
        numbers = numbers.view(len(batch), -1).gather(1, best)
        short = least[:, -1] > FAR / 2  # those cells held too few points of other folds
        numbers[short] = _smallest(own[short], right_, k)[1]
        found.append(numbers)
    return torch.cat(found)


def _smallest(left: Tensor, right: Tensor, k: int) -> tuple[Tensor, Tensor]:
    batches = left.split(max(1, DISTANCES // len(right)))
    values, places = zip(
        *((batch @ right.T).topk(k, largest=False) for batch in batches), strict=True
    )
    return torch.cat(values), torch.cat(places)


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

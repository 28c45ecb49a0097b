"""Supervised training of bagged networks, each stopped on rows that it never trains on."""

from copy import deepcopy
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from swapstack.nn.device import autocast, precision
from swapstack.nn.train import Schedule, Trainer

X = {}
PREDICT_ROWS = 2048


@dataclass(frozen=True)
class Labels:
    """The members are grouped by fold, `(folds, bags)`. A fold's members stop together."""

    y: Tensor  # (rows,)
    objective: str  # binary, multiclass, l2 or l1
    trains: Tensor  # (folds, bags, rows): whether the member learns from the row
    stops: Tensor  # (folds, bags, rows): whether the member is judged on the row
    offset: Tensor  # (folds, outputs): a score is offset + scale * the network's output
    scale: Tensor  # (folds,)

    def losses(self, outputs: Tensor, rows: Tensor) -> Tensor:
        """From `(members, rows, outputs)` to `(folds, bags, rows)`."""
        outputs, y = outputs.float().unflatten(0, self.trains.shape[:2]), self.y[rows]
        scale = self.scale[:, None, None]
        scores = self.offset[:, None, None] + scale[..., None] * outputs
        if self.objective == "multiclass":
            own = scores.gather(3, y[:, None].expand(*scores.shape[:3], 1))
            return scores.logsumexp(3) - own[..., 0]
        if self.objective == "binary":
            return F.softplus(scores[..., 0] * (1 - 2 * y))
        errors = (scores[..., 0] - y) / scale
        return errors.abs() if self.objective == "l1" else errors.square() / 2


class Bag(nn.Module):
    """A network in training, the moving average of its weights, and each fold's best average."""

    curves: Tensor  # (epochs, folds): the loss on the stopping rows

    def __init__(self, network: nn.Module, epochs: int, folds: int) -> None:
        super().__init__()
        self.live = network
        self.average = deepcopy(network).requires_grad_(False)
        self.best = deepcopy(self.average)
        self.register_buffer("curves", torch.full((epochs, folds), torch.inf))


class BagTrainer(Trainer):
    """Train `network(features(cells))`. The result is `bag.best`.

    Members share batches and one pass through the frozen `features`, and nothing else: a row that
    a member may not learn from has weight 0 in its loss.
    """

    def __init__(
        self,
        network: nn.Module,
        features: nn.Module,
        cells: Tensor,
        rows: Tensor,
        labels: Labels,
        schedule: Schedule,
        patience: int,
    ) -> None:
        self.bag = Bag(network, schedule.epochs, len(labels.scale)).to(cells.device)
        self.features, self.cells, self.labels, self.patience = features, cells, labels, patience
        super().__init__(nn.ModuleList([features, self.bag]), self.batch_loss, rows, schedule)
        if X.get("l2"):
            self.optimizer.param_groups[0].update(decoupled_weight_decay=False, weight_decay=X["l2"] / len(rows))

    def batch_loss(self, rows: Tensor) -> Tensor:
        losses = self.labels.losses(self.bag.live(self.features(self.cells[rows])), rows)
        return (losses * self.labels.trains[..., rows]).mean(2).sum()

    @torch.no_grad()
    def after_step(self, step: int) -> None:
        share = max(1 / (step + 1), min(1, X.get("ema", 1) / self.batches), X.get("poly", 0) / (step + X.get("poly", 0)+1))  # the average spans about an epoch
        for average, live in zip(self.bag.average.parameters(), self.bag.live.parameters(), strict=True):
            average.lerp_(live, share)

    @torch.no_grad()
    def after_epoch(self, epoch: int) -> bool:
        bag, stops = self.bag, self.labels.stops
        total = torch.zeros_like(self.labels.scale)
        for rows in self.rows[stops.flatten(0, 1).any(0)[self.rows]].split(PREDICT_ROWS):
            outputs = predict(bag.average, self.features, self.cells[rows])
            total += (self.labels.losses(outputs, rows) * stops[..., rows]).sum((1, 2))

        # A fold that has run out of patience stays stopped, however long the others go on.
        going = epoch - bag.curves.argmin(0) <= self.patience
        bag.curves[epoch] = torch.where(going, total / stops.sum((1, 2)), torch.inf)
        waited = epoch - bag.curves.argmin(0)
        improved = (waited == 0).repeat_interleave(stops.shape[1])
        for best, average in zip(bag.best.parameters(), bag.average.parameters(), strict=True):
            best[improved] = average[improved]
        return bool((waited < self.patience).any())


@torch.no_grad()
def predict(network: nn.Module, features: nn.Module, cells: Tensor) -> Tensor:
    """Every member's outputs for one batch, `(members, rows, outputs)`."""
    with autocast(cells.device, precision(cells.device)):
        return network.eval()(features.eval()(cells)).float()

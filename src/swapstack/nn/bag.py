"""Supervised training of bagged networks, each stopped on rows that it never trains on."""

from copy import deepcopy
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from swapstack.nn.device import autocast, precision
from swapstack.nn.noise import SwapNoise
from swapstack.nn.train import Schedule, Trainer

PREDICT_ROWS = 2048
AVERAGED_EPOCHS = 1.7  # about how far back the moving average of the weights looks
FADE = 0.9  # of the restraints, from each epoch to the next
FEWEST_ROWS = 8000  # below this the penalty grows no more: it would flatten the deep path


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


@dataclass(frozen=True)
class Restraints:
    """What holds a network back. They start strong and fade, so that stopping early also chooses
    their strength: a weak signal stops while they hold, and a strong one outlasts them."""

    l2: float  # the precision of a normal prior on each weight, so it matters less as rows grow
    swap_rate: float
    patience: int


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
        restraints: Restraints,
    ) -> None:
        self.bag = Bag(network, schedule.epochs, len(labels.scale)).to(cells.device)
        self.features, self.cells, self.labels = features, cells, labels
        self.restraints, self.noise = restraints, SwapNoise().to(cells.device)
        self.pairs = list(zip(self.bag.average.parameters(), network.parameters(), strict=True))
        super().__init__(nn.ModuleList([features, self.bag]), self.batch_loss, rows, schedule)

    def before_epoch(self, epoch: int) -> None:
        self.noise.swap_rate.fill_(self.restraints.swap_rate * FADE**epoch)
        penalty = self.restraints.l2 * FADE**epoch / max(len(self.rows), FEWEST_ROWS)
        self.optimizer.param_groups[0].update(decoupled_weight_decay=False, weight_decay=penalty)

    def batch_loss(self, rows: Tensor) -> Tensor:
        outputs = self.bag.live(self.features(self.noise(self.cells[rows])))
        return (self.labels.losses(outputs, rows) * self.labels.trains[..., rows]).mean(2).sum()

    @torch.no_grad()
    def after_step(self, step: int) -> None:
        share = 1 / min(step + 1, AVERAGED_EPOCHS * self.batches)
        for average, live in self.pairs:
            average.lerp_(live, share)

    @torch.no_grad()
    def after_epoch(self, epoch: int) -> bool:
        bag, stops, patience = self.bag, self.labels.stops, self.restraints.patience
        total = torch.zeros_like(self.labels.scale)
        for rows in self.rows[stops.flatten(0, 1).any(0)[self.rows]].split(PREDICT_ROWS):
            outputs = predict(bag.average, self.features, self.cells[rows])
            total += (self.labels.losses(outputs, rows) * stops[..., rows]).sum((1, 2))

        # A fold that has run out of patience stays stopped, however long the others go on.
        going = epoch - bag.curves.argmin(0) <= patience
        bag.curves[epoch] = torch.where(going, total / stops.sum((1, 2)), torch.inf)
        waited = epoch - bag.curves.argmin(0)
        improved = (waited == 0).repeat_interleave(stops.shape[1])
        for best, average in zip(bag.best.parameters(), bag.average.parameters(), strict=True):
            best[improved] = average[improved]
        return bool((waited < patience).any())


@torch.no_grad()
def predict(network: nn.Module, features: nn.Module, cells: Tensor) -> Tensor:
    """Every member's outputs for one batch, `(members, rows, outputs)`."""
    with autocast(cells.device, precision(cells.device)):
        return network.eval()(features.eval()(cells)).float()

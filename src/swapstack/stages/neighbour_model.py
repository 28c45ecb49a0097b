"""What a row's nearest training rows say of its target."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Self

import numpy as np
import torch
from torch import Tensor

from swapstack.nn.device import seeded
from swapstack.nn.kriging import Kriging
from swapstack.nn.losses import link, row_losses
from swapstack.nn.nearest import nearest
from swapstack.nn.train import PREDICT_ROWS, Schedule, Trainer
from swapstack.stages import trial
from swapstack.table.table import Table
from swapstack.task.labels import Labels

MAX_POINTS = 150_000  # neighbours come from at most so many training rows
MAX_WIDTH = 96
QUERIES = 256  # rows in a training step
STEPS_PER_SEARCH = 10
BETAS = (0.8, 0.95)
MEANS_OF = (1, 3, 8, 32)  # neighbours
TRIAL_ROWS, TRIAL_STEPS = 12_000, 20
KRIGED = "kriged neighbours"
MAX_OUTPUTS = 10  # with more classes, only the commonest get those means


class Projection:
    """Centres features, scales them to a total variance of 1, and keeps their main components."""

    def __init__(
        self, features: Callable[[Tensor], Tensor], inputs: Tensor, width: int = MAX_WIDTH
    ) -> None:
        with torch.no_grad(), seeded(0, torch.device("cpu")):
            sample = features(inputs[:: len(inputs) // 4096 + 1]).cpu()
            self.centre = sample.mean(0)
            self.axes = torch.eye(len(self.centre))
            if len(self.centre) > width:
                self.axes = torch.pca_lowrank(sample, min(width, len(sample)))[2]
        variance = ((sample - self.centre) @ self.axes).square().sum(1).mean()
        self.axes = self.axes / variance.sqrt().clamp(min=1e-6)

    @torch.no_grad()
    def __call__(self, features: Callable[[Tensor], Tensor], inputs: Tensor) -> Tensor:
        centre, axes = self.centre.to(inputs.device), self.axes.to(inputs.device)
        batches = inputs.split(PREDICT_ROWS)
        return torch.cat([(features(batch) - centre) @ axes for batch in batches])


class NeighbourModel:
    """Kriging among the training rows. A training row is never told of its own inner fold."""

    def __init__(self, count: int, metric: str, steps: int, hidden: int = 0) -> None:
        self.count, self.metric, self.steps, self.hidden = count, metric, steps, hidden

    def fit(
        self, points: Tensor, labels: Labels, seed: int, queries: np.ndarray | None = None
    ) -> Self:
        """Learn the space and the kernel by predicting the rows `queries`, by default all."""
        device, rows = points.device, np.arange(len(points))
        self.scale = labels.scale
        kept = np.sort(np.random.default_rng(seed).permutation(rows)[:MAX_POINTS])
        self.points = points[kept]
        self.outcomes = torch.tensor(labels.outcomes[kept], device=device)
        self.folds = torch.tensor(labels.inner[kept], device=device).long()
        self.count = max(1, min(self.count, len(kept) - np.bincount(labels.inner[kept]).max()))
        self.commonest = np.argsort(-labels.prior, kind="stable")[:MAX_OUTPUTS]
        with seeded(seed, device):
            prior = torch.tensor(labels.prior, dtype=torch.float32)
            self.model = Kriging(points.shape[1], prior, labels.objective, self.metric, self.hidden)

        self._train(points, labels, rows if queries is None else queries, seed)
        self.points = self.model.requires_grad_(False).embed(self.points)
        return self.to(torch.device("cpu"))

    def _train(self, points: Tensor, labels: Labels, queries: np.ndarray, seed: int) -> None:
        model = self.model.to(points.device)
        tensor = partial(torch.tensor, device=points.device)
        outcomes = tensor(labels.outcomes)
        weights = tensor(labels.weights)
        folds = tensor(labels.inner).long()
        asked = tensor(queries)
        count = max(1, self.count * 3 // 4)  # nearly as good to learn from, at half the cost

        @torch.no_grad()
        def prepare(draws: Tensor) -> list[Tensor]:
            """Draw rows, and find their neighbours in the space as it now is."""
            rows = asked[torch.randint_like(draws, len(asked))]
            own, known = model.embed(points[rows]), model.embed(self.points)
            near = nearest(own, known, count, (folds[rows], self.folds))
            return [points[rows], outcomes[rows], weights[rows], near]

        def loss(own: Tensor, outcome: Tensor, weight: Tensor, near: Tensor) -> Tensor:
            both = model.embed(torch.cat([own[:, None], self.points[near]], dim=1))
            own, known = both.split([1, count], dim=1)
            scores = model(own.squeeze(1), known, self.outcomes[near])
            return (row_losses(scores, outcome, labels.objective) * weight).mean()

        searches = math.ceil(self.steps / STEPS_PER_SEARCH)
        decay = min(3000 / len(points), 1.5)  # the fewer the rows, the less the space may bend
        schedule = Schedule(searches, QUERIES, 0.05, decay, seed=seed, betas=BETAS, half="never")
        draws = torch.arange(QUERIES * STEPS_PER_SEARCH, device=points.device)
        trainer = Trainer(model, loss, draws, schedule, prepare)
        trainer.together = STEPS_PER_SEARCH
        self.curve = trainer.fit("neighbours")

    def predict(self, points: Tensor, inner: np.ndarray | None = None) -> np.ndarray:
        """`(rows, outputs)`. For training rows, give their inner folds."""
        scores = torch.cat([self.model(*batch) for batch in self._batches(points, inner)])
        return self.scale.undo(link(scores, self.model.objective).numpy(force=True))

    def features(self, points: Tensor, inner: np.ndarray | None = None) -> np.ndarray:
        """In standard units, the prediction and the means of the nearest few; two distances."""
        found = []
        for queries, near, outcomes in self._batches(points, inner):
            means = [outcomes[:, :k, self.commonest].mean(1) for k in MEANS_OF]
            distances = (near[:, [0, self.count // 4]] - queries[:, None]).norm(dim=2)
            kriged = link(self.model(queries, near, outcomes), self.model.objective)
            found.append(torch.cat([kriged, *means, distances], dim=1))
        return torch.cat(found).numpy(force=True)

    def names(self) -> list[str]:
        kriged = [f"{KRIGED} {k}" for k in range(self.outcomes.shape[1])]
        means = [f"mean of {n} neighbours {k}" for n in MEANS_OF for k in self.commonest]
        return [*kriged, *means, "distance to the nearest", "distance to neighbours"]

    def to(self, device: torch.device) -> Self:
        self.model.to(device)
        for name in ("points", "outcomes", "folds"):
            setattr(self, name, getattr(self, name).to(device))
        return self

    def _batches(
        self, points: Tensor, inner: np.ndarray | None
    ) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        queries = self.to(points.device).model.embed(points)
        folds = None
        if inner is not None:
            folds = (torch.tensor(inner, device=points.device).long(), self.folds)
        numbers = nearest(queries, self.points, self.count, folds)
        for batch, near in zip(queries.split(512), numbers.split(512), strict=True):
            yield batch, self.points[near], self.outcomes[near]
        self.to(torch.device("cpu"))


def passes_trial(
    model: NeighbourModel, points: Tensor, table: Table, labels: Labels, seed: int
) -> bool:
    """Fit the model briefly on some of the rows, and say whether it adds to what trees know."""
    rows = trial.trial_rows(labels, TRIAL_ROWS)
    points, labels = points[rows], labels[rows]
    predictions = model.fit(points, labels, seed).predict(points, labels.inner)
    return trial.adds_to_trees(predictions, table[rows], labels)

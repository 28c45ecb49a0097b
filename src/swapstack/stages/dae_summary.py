"""A few supervised columns in place of the autoencoder's hundreds, which would drown the trees."""

import numpy as np
from pydantic import NonNegativeInt
from torch import Tensor

from swapstack.stages.base import Stage, numeric_table
from swapstack.stages.dae import Dae
from swapstack.stages.neighbour_model import TRIAL_STEPS, NeighbourModel, Projection, passes_trial
from swapstack.table.table import Table
from swapstack.task.labels import Labels

COMPONENTS = 64  # of the autoencoder's features
FEW_ROWS = 4000  # below this, a learnt space would flatter the training rows and mislead the trees
RIDGE_PENALTY = 30.0  # for features with a total variance of 1


class DaeSummary(Stage):
    """What a row's nearest neighbours in the autoencoder's features say of its target.

    Where a trial shows that they add nothing to trees, a ridge regression takes their place.
    """

    neighbours: NonNegativeInt = 32
    steps: NonNegativeInt = 100
    autoencoder: Dae | None = None

    uses_gpu = True

    def fit_transform(self, table: Table, labels: Labels) -> Table:
        self.projection_ = Projection(self.dae.features, self.dae.cells(table), COMPONENTS)
        points = self._points(table)
        self.model_: NeighbourModel | Ridge
        brief = NeighbourModel(self.neighbours, "scale", TRIAL_STEPS)
        if self.neighbours and passes_trial(brief, points, table, labels, self.seed):
            metric = "none" if len(table) < FEW_ROWS else "scale"
            self.model_ = NeighbourModel(self.neighbours, metric, self.steps)
            self.model_.fit(points, labels, self.seed)
        else:
            self.model_ = Ridge(points, labels)
        return numeric_table(self.model_.features(points, labels.inner), self.model_.names())

    def transform(self, table: Table) -> Table:
        return numeric_table(self.model_.features(self._points(table)), self.model_.names())

    def width(self, table: Table, outputs: int) -> int:
        return 5 * outputs + 2

    @property
    def dae(self) -> Dae:
        assert self.autoencoder, "a run, or the learner's `fit`, gives it a fitted one"
        return self.autoencoder.set_params(device=self.device)

    def _points(self, table: Table) -> Tensor:
        points = self.projection_(self.dae.features, self.dae.cells(table))
        self.dae.encoder_.cpu()
        return points


class Ridge:
    """One fit without each inner fold, and last one on all rows. They share their products."""

    def __init__(self, points: Tensor, labels: Labels) -> None:
        X, y = points.numpy(force=True), labels.outcomes - labels.prior
        grams, moments = [], []
        for fold in range(labels.inner.max() + 1):
            rows = labels.inner == fold
            weighted = X[rows].T * labels.weights[rows]
            grams.append((weighted @ X[rows]).astype(np.float64))
            moments.append(weighted @ y[rows])
        gram = sum(grams) + RIDGE_PENALTY * np.eye(X.shape[1])
        moment = sum(moments)
        fits = [np.linalg.solve(gram - g, moment - m) for g, m in zip(grams, moments, strict=True)]
        self.weights = np.array([*fits, np.linalg.solve(gram, moment)], np.float32)

    def features(self, points: Tensor, inner: np.ndarray | None = None) -> np.ndarray:
        """`(rows, outputs)`. For training rows, give their inner folds."""
        X = points.numpy(force=True)
        scores = X @ self.weights[-1]
        if inner is not None:
            for fold in np.unique(inner):
                scores[inner == fold] = X[inner == fold] @ self.weights[fold]
        return scores

    def names(self) -> list[str]:
        return [f"ridge on the autoencoder {k}" for k in range(self.weights.shape[2])]

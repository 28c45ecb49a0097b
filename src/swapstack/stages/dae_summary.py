"""A few supervised columns in place of the autoencoder's hundreds, which would drown the trees."""

import torch
from pydantic import NonNegativeInt
from torch import Tensor

from swapstack.stages.base import Stage, numeric_table
from swapstack.stages.dae import Dae
from swapstack.stages.neighbour_model import (
    TRIAL_ROWS,
    TRIAL_STEPS,
    NeighbourModel,
    Projection,
    passes_trial,
)
from swapstack.stages.ridge import cross_fit_ridge
from swapstack.stages.trial import trial_rows
from swapstack.table.table import Table
from swapstack.task.labels import Labels

COMPONENTS = 64  # of the autoencoder's features, to find neighbours in
RIDGE_COMPONENTS = 256
FEW_ROWS = 4000  # below this, a learnt space would flatter the training rows and mislead the trees


class DaeSummary(Stage):
    """What a row's nearest neighbours in the autoencoder's features say of its target.

    Where a trial shows that they add nothing to trees, a ridge regression takes their place.
    """

    neighbours: NonNegativeInt = 32
    steps: NonNegativeInt = 100
    autoencoder: Dae | None = None

    uses_gpu = True

    def fit_transform(self, table: Table, labels: Labels) -> Table:
        sample = self.dae.cells(table[:: len(table) // 4096 + 1])
        self.projection_ = Projection(self.dae.features, sample, COMPONENTS)
        self.neighbours_ = None
        if self.neighbours and self._passes_trial(table, labels):
            points = self._points(table)
            metric = "none" if len(table) < FEW_ROWS else "scale"
            model = NeighbourModel(self.neighbours, metric, self.steps)
            self.neighbours_ = model.fit(points, labels, self.seed)
            self.names_ = model.names()
            return numeric_table(model.features(points, labels.inner), self.names_)

        self.projection_ = Projection(self.dae.features, sample, RIDGE_COMPONENTS)
        scores, coefficients = cross_fit_ridge(lambda rows: self._points(table[rows]), labels)
        self.projection_.axes @= torch.from_numpy(coefficients)  # it now gives the scores
        self.names_ = [f"ridge on the autoencoder {k}" for k in range(labels.outputs)]
        return numeric_table(scores, self.names_)

    def transform(self, table: Table) -> Table:
        points = self._points(table)
        if self.neighbours_:
            return numeric_table(self.neighbours_.features(points), self.names_)
        return numeric_table(points.numpy(force=True), self.names_)

    def width(self, table: Table, outputs: int) -> int:
        return 5 * outputs + 2

    @property
    def dae(self) -> Dae:
        assert self.autoencoder, "a run, or the learner's `fit`, gives it a fitted one"
        return self.autoencoder.set_params(device=self.device)

    def _passes_trial(self, table: Table, labels: Labels) -> bool:
        rows = trial_rows(labels, TRIAL_ROWS)
        brief = NeighbourModel(self.neighbours, "scale", TRIAL_STEPS)
        return passes_trial(brief, self._points(table[rows]), table[rows], labels[rows], self.seed)

    def _points(self, table: Table) -> Tensor:
        points = self.projection_(self.dae.features, self.dae.cells(table))
        self.dae.encoder_.cpu()
        return points

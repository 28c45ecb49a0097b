"""A few supervised columns in place of the autoencoder's hundreds, which would drown the trees."""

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
from swapstack.stages.ridge import Ridge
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
        self.model_: NeighbourModel | Ridge
        if self.neighbours and self._passes_trial(table, labels):
            points = self._points(table)
            metric = "none" if len(table) < FEW_ROWS else "scale"
            self.model_ = NeighbourModel(self.neighbours, metric, self.steps)
            self.model_.fit(points, labels, self.seed)
            return numeric_table(self.model_.features(points, labels.inner), self.model_.names())

        self.projection_ = Projection(self.dae.features, sample, RIDGE_COMPONENTS)
        self.model_ = Ridge()
        scores = self.model_.cross_fit(lambda rows: self._points(table[rows]), labels)
        return numeric_table(scores, self.model_.names())

    def transform(self, table: Table) -> Table:
        return numeric_table(self.model_.features(self._points(table)), self.model_.names())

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

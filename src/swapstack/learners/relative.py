"""A learner that predicts how far a row lies from its series' baseline, in the series' own size.

Trees and networks stay within the targets that they have seen. The baseline does not, so together
they follow a trend, and small and large series share one pattern.
"""

from dataclasses import replace
from typing import Self

import numpy as np

from swapstack.learners.base import Learner
from swapstack.stages.history import BASELINE, SIZE, WEIGHT
from swapstack.table.table import Table
from swapstack.task.labels import Labels


class Relative(Learner):
    learner: Learner

    def fit(self, table: Table, labels: Labels) -> Self:
        self.scale_ = labels.scale
        size = table.column(SIZE).astype(np.float64)
        y = (self.scale_.apply(labels.y) - table.column(BASELINE)) / size
        # With these weights, the loss is that of the target itself.
        weight = (
            table.column(WEIGHT) * labels.weights * size ** (1 if labels.objective == "l1" else 2)
        )
        self.learner.fit(table, replace(labels, y=y, weight=weight))
        return self

    def predict(self, table: Table) -> np.ndarray:
        relative = self.learner.set_params(device=self.device).predict(table)
        baseline, size = table.column(BASELINE)[:, None], table.column(SIZE)[:, None]
        return self.scale_.undo(baseline + size * relative)

    def report(self) -> dict[str, np.ndarray]:
        return self.learner.report()

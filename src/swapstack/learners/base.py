"""A learner: `fit(table, labels)` and `predict(table)`, and the stages whose columns it wants."""

from typing import ClassVar, Self

import numpy as np

from swapstack.stages.base import Estimator, Stage
from swapstack.stages.target_means import Keys, TargetMeans
from swapstack.table.table import Table
from swapstack.task.labels import Labels

TREE_LEVELS = 64  # rarer levels are pooled; counts and target means still tell them apart


class Learner(Estimator):
    """Its fields are its settings. docs/learners.md explains them, and how to add a kind."""

    target_encode: Keys = ()

    starts_from: ClassVar[str] = ""  # another learner, whose settings are this one's defaults

    def stages(self) -> dict[str, Stage]:
        """The stages whose columns join its table, by name."""
        return {"target_means": TargetMeans(target_encode=self.target_encode)}

    def fit(self, table: Table, labels: Labels) -> Self:
        raise NotImplementedError

    def predict(self, table: Table) -> np.ndarray:
        """`(rows, outputs)`: values, or probabilities; of the positive class alone, if binary."""
        raise NotImplementedError


def tree_inputs(table: Table) -> tuple[np.ndarray, list[str]]:
    """`(rows, columns)` in float32, with the categorical columns first; and the names."""
    levels = np.minimum(table.codes + 1, TREE_LEVELS)
    names = [*table.schema.levels, *table.schema.numeric]
    return np.hstack([levels, table.numbers], dtype=np.float32), names

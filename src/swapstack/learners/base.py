"""A learner: `fit(table, labels)` and `predict(table)`, and the stages whose columns it wants."""

from typing import ClassVar, Self

import numpy as np

from swapstack.stages.base import Estimator, Stage
from swapstack.stages.extra_means import ExtraMeans
from swapstack.stages.history import History
from swapstack.stages.ratios import Ratios
from swapstack.stages.target_means import Keys, TargetMeans
from swapstack.stages.text import Text
from swapstack.table.table import Table
from swapstack.task.labels import Labels


class Learner(Estimator):
    """Its fields are its settings. docs/learners.md explains them, and how to add a kind."""

    target_encode: Keys = ()

    starts_from: ClassVar[str] = ""  # another learner, whose settings are this one's defaults

    @property
    def learns_differences(self) -> bool:
        """Whether it may be given the target less a baseline, where the `history` stage has one."""
        return True

    def stages(self) -> dict[str, Stage]:
        """The stages whose columns join its table, by name."""
        return {
            "target_means": TargetMeans(target_encode=self.target_encode),
            "extra_means": ExtraMeans(),
            "ratios": Ratios(),
            "text": Text(),
            "history": History(),
        }

    def fit(self, table: Table, labels: Labels) -> Self:
        raise NotImplementedError

    def predict(self, table: Table) -> np.ndarray:
        """`(rows, outputs)`: values, or probabilities; of the positive class alone, if binary."""
        raise NotImplementedError

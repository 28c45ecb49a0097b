"""Out-of-fold and test predictions: all that blending and comparing need."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from swapstack.task.task import Task


@dataclass(frozen=True)
class Predictions:
    """Of the training rows, without extra rows, and of the test rows. All on the user's scale."""

    task: Task
    ids: pd.Index
    labels: pd.DataFrame  # the targets as written
    y: np.ndarray  # (rows, targets)
    weight: np.ndarray | None
    fold: np.ndarray  # (rows,), a place in `fold_names`; -1 for a row that is never scored
    fold_names: list[str]
    in_time: bool
    test_ids: pd.Index
    oof: dict[str, np.ndarray]  # by learner, (rows, outputs); NaN where `fold` is -1
    test: dict[str, np.ndarray]

    @property
    def scored(self) -> np.ndarray:
        return np.flatnonzero(self.fold >= 0)

    def valid_rows(self, k: int) -> np.ndarray:
        return np.flatnonzero(self.fold == k)

    def fit_rows(self, k: int) -> np.ndarray:
        """The rows that fold k's blend and decision may be fitted on."""
        others = self.fold < k if self.in_time else self.fold != k
        return np.flatnonzero(others & (self.fold >= 0))

    def weight_of(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.weight is None else self.weight[rows]

    def score(self, oof: np.ndarray, rows: np.ndarray) -> float:
        return self.task.score(self.y[rows], oof[rows], self.weight_of(rows))

"""Ratios of numeric columns, which trees can only approach by many small steps."""

from itertools import combinations

import numpy as np

from swapstack.stages import trial
from swapstack.stages.base import Stage, numeric_table
from swapstack.stages.group_means import GroupMeans
from swapstack.table.table import Table
from swapstack.task.labels import Labels

FEW_VALUES = 20  # a column with no more is left to the trees
PAIRED_COLUMNS = 16  # those with the most values
MAX_RATIOS = 10
MIN_Z = 4.0

Pair = tuple[str, str]


class Ratios(Stage):
    """A trial chooses the pairs whose ratio clearly explains what small trees leave.

    The ratio of a to b is given as a / (|a| + |b|), with each column in units of its usual size. So
    it has no outliers, even where b is 0.
    """

    def applies(self, table: Table, has_extra: bool) -> bool:
        return len(table.schema.numeric) > 1

    def fit_transform(self, table: Table, labels: Labels) -> Table:
        rows = trial.trial_rows(labels)
        sample = table[rows]
        self.units_ = _units(sample)
        self.pairs_ = list(combinations(self.units_, 2))
        if self.pairs_:
            z = _evidence(
                self.transform(sample), trial.residuals(table, labels, rows), labels[rows]
            )
            self.pairs_ = [self.pairs_[i] for i in np.argsort(-z)[:MAX_RATIOS] if z[i] > MIN_Z]
        return self.transform(table)

    def transform(self, table: Table) -> Table:
        ratios = np.empty((len(table), len(self.pairs_)), np.float32)
        for i, pair in enumerate(self.pairs_):
            a, b = (table.column(name).astype(np.float64) / self.units_[name] for name in pair)
            ratios[:, i] = a / (np.abs(a) + np.abs(b) + 1e-12)
        return numeric_table(ratios, [f"ratio of {a} to {b}" for a, b in self.pairs_])

    def width(self, table: Table, outputs: int) -> int:
        return MAX_RATIOS


def _units(table: Table) -> dict[str, float]:
    """The columns worth pairing, each with its usual size."""
    values = {}
    for name, cells in zip(table.schema.numeric, table.numbers.T, strict=True):
        if table.schema.origin(name) == name:  # the parts of dates and texts are no amounts
            values[name] = np.unique(cells[~np.isnan(cells)])
    varied = [name for name in values if len(values[name]) > FEW_VALUES]
    varied.sort(key=lambda name: -len(values[name]))
    return {name: float(np.median(np.abs(values[name]))) for name in varied[:PAIRED_COLUMNS]}


def _evidence(ratios: Table, residuals: np.ndarray, labels: Labels) -> np.ndarray:
    """For each column, how clearly its bins predict the residuals of other inner folds."""
    names = ratios.schema.names
    means = GroupMeans(ratios, dict.fromkeys(names, False), residuals, labels.weights)
    by_bin = (means.cross_fit((name,), labels.inner)[:, :-1] for name in names)
    return np.array([trial.z_score(predictions, residuals) for predictions in by_bin])

"""From a table to the cells that the networks take: scaled numbers and pooled levels."""

from typing import Literal

import numpy as np

from swapstack.nn.inputs import Layout
from swapstack.stages.gaussrank import Knots, fit_knots, interpolate
from swapstack.table.table import Table

Scaling = Literal["gaussrank", "standard"]

MIN_LEVEL_ROWS = 10  # rarer levels share one embedding
MAX_LEVELS = 10_000
BINS = 32
FIT_ROWS = 100_000  # evenly spaced; more would hardly move the knots


class Cells:
    def __init__(self, table: Table, scaling: Scaling = "gaussrank") -> None:
        schema = table.schema
        columns = table.numbers[:: len(table) // FIT_ROWS + 1].T
        sparse = [_is_sparse_count(column) for column in columns]
        self.knots = []
        for column, is_sparse in zip(columns, sparse, strict=True):
            if scaling == "standard":
                self.knots.append(_standard_knots(column))
            elif is_sparse:
                self.knots.append(_log_knots(column))
            else:
                self.knots.append(fit_knots(column))
        binary = [np.array_equal(scores, [0, 1]) for _, scores in self.knots]
        common = [sum(n >= MIN_LEVEL_ROWS for n in counts) for counts in schema.counts.values()]
        self.layout = Layout(
            names=schema.names,
            has_missing=np.isnan(table.numbers).any(0).tolist() + (table.codes < 0).any(0).tolist(),
            binary=binary,
            continuous=[not (a or b) for a, b in zip(binary, sparse, strict=True)],
            ordinal=[name in schema.ordinal for name in schema.numeric],
            edges=[
                _edges(column, knots) for column, knots in zip(columns, self.knots, strict=True)
            ],
            levels=[min(count, MAX_LEVELS) + 1 for count in common],
        )

    def __call__(self, table: Table) -> np.ndarray:
        """`(rows, columns)` in float32, as `Layout` describes."""
        table = table.keep(self.layout.names)
        numeric = self.layout.numeric
        cells = np.empty((len(table), len(self.layout.names)), np.float32)
        cells[:, :numeric] = interpolate(table.numbers, self.knots)
        cells[:, numeric:] = np.minimum(table.codes, np.array(self.layout.levels, np.int32) - 1)
        cells[:, numeric:][table.codes < 0] = np.nan
        return cells


def _is_sparse_count(column: np.ndarray) -> bool:
    present = column[np.isfinite(column)]
    if not len(present) or (present % 1).any():
        return False
    return bool(present.min() == 0 and present.max() > 1 and np.mean(present == 0) > 1 / 3)


def _log_knots(column: np.ndarray) -> Knots:
    """Ranks would make 1 in a rare count as large as 100 in a common one. Logarithms do not."""
    values, logs = fit_knots(column)[0], np.log1p(column[np.isfinite(column)])
    return values, (np.log1p(values) - logs.mean()) / max(1, logs.std())


def _standard_knots(column: np.ndarray) -> Knots:
    """Mean 0 and variance 1, with the column's shape kept."""
    present = column[np.isfinite(column)].astype(np.float64)
    if len(np.unique(present)) <= 2:
        return fit_knots(column)
    ends = np.array([present.min(), present.max()])
    return ends, (ends - present.mean()) / present.std()


def _edges(column: np.ndarray, knots: Knots) -> list[float]:
    """Scores that separate an ordinal column's values, or cut any other into bins of equal size."""
    present = np.sort(column[~np.isnan(column)])
    distinct = np.unique(present)
    if len(distinct) <= 2:
        return []
    above = np.arange(1, len(distinct))
    if len(distinct) > BINS:
        # An edge on both sides of a much repeated value gives it a bin of its own.
        cuts, counts = np.unique(
            present[len(present) * np.arange(1, BINS) // BINS], return_counts=True
        )
        at = np.searchsorted(distinct, cuts)
        above = np.intersect1d(above, np.concatenate([at, at[counts > 1] + 1]))
    scores = np.interp(distinct[[above - 1, above]], *knots)
    return scores.mean(0).tolist()

"""Any table as plain numbers, standardised for linear models and networks, or raw for trees."""

import numpy as np

from swapstack.table.table import Table

MAX_LEVELS = 32  # one-hot; target means stand for the rest
TREE_LEVELS = 64  # rarer levels are pooled; counts and target means still tell them apart


class Standardiser:
    """Standardised numbers with no gaps, a flag for each column that had any, one-hot levels."""

    def __init__(self, table: Table) -> None:
        columns = table.numbers.shape[1]
        self.centre, self.spread = np.zeros(columns), np.ones(columns)
        self.flagged = np.zeros(columns, bool)
        for i, column in enumerate(table.numbers.T):
            present = column[~_gaps(column)]
            self.flagged[i] = len(present) < len(column)
            if len(present):
                self.centre[i] = present.mean(dtype=float)
                self.spread[i] = present.std(dtype=float) or 1
        self.levels = [min(len(levels), MAX_LEVELS) for levels in table.schema.levels.values()]
        self.width = columns + int(self.flagged.sum()) + sum(self.levels)

    def __call__(self, table: Table) -> np.ndarray:
        """`(rows, width)` in float32."""
        gaps = _gaps(table.numbers)
        one_hot = [table.codes[:, [i]] == np.arange(n) for i, n in enumerate(self.levels)]
        X = np.hstack([table.numbers, gaps[:, self.flagged], *one_hot], dtype=np.float32)
        numbers = X[:, : len(self.centre)]
        numbers[gaps] = np.nan
        numbers -= self.centre
        numbers /= self.spread
        return np.nan_to_num(X, copy=False)


def tree_inputs(table: Table) -> tuple[np.ndarray, list[str]]:
    """`(rows, columns)` in float32, with the categorical columns first; and the names."""
    levels = np.minimum(table.codes + 1, TREE_LEVELS)
    names = [*table.schema.levels, *table.schema.numeric]
    return np.hstack([levels, table.numbers], dtype=np.float32), names


def _gaps(values: np.ndarray) -> np.ndarray:
    """Missing cells, and infinite ones, which a table holds as the largest float."""
    return ~(np.abs(values) < np.finfo(np.float32).max)

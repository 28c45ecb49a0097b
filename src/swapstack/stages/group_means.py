"""The mean outcome of the rows that share a key, which is a column or several."""

import numpy as np
import pandas as pd

from swapstack.table.table import Table

Key = tuple[str, ...]

PRIOR_ROWS = 2  # a mean is drawn toward the overall one as if by so many rows
BINS = 32


class GroupMeans:
    """It keeps the training rows in place of the means, which for many pairs are far larger.

    Results are `(rows, outputs + 1)`: each mean less the overall one, then the rows behind it.
    """

    def __init__(
        self, table: Table, exact: dict[str, bool], outcomes: np.ndarray, weights: np.ndarray
    ) -> None:
        """`exact` names the columns, and says whether each is matched by value or by bin."""
        self.exact, self.outcomes, self.weights = exact, outcomes, weights
        self.values = {}
        for name in exact:
            cells = table.column(name)
            present = cells[~np.isnan(cells)]
            if exact[name] or not len(present):
                self.values[name] = np.unique(present)
            else:
                self.values[name] = np.quantile(present, np.arange(1, BINS) / BINS)
        self.codes = self.codes_of(table)

    def codes_of(self, table: Table) -> dict[str, np.ndarray]:
        """Each cell's place among its column's values. Then come unseen cells, then missing."""
        codes = {}
        for name, values in self.values.items():
            cells = table.column(name)
            code = np.searchsorted(values, cells)
            if self.exact[name]:
                code[np.append(values, np.nan)[code] != cells] = len(values)
            codes[name] = np.where(np.isnan(cells), len(values) + 1, code).astype(np.int32)
        return codes

    def cross_fit(self, key: Key, inner: np.ndarray) -> np.ndarray:
        """For each training row, from the rows of the other inner folds."""
        groups = _groups(self.codes, key)
        own_fold = pd.factorize(groups * (inner.max() + 1) + inner)[0]
        others = self._sums(groups)[groups] - self._sums(own_fold)[own_fold]
        by_fold = self._sums(inner)
        return _shrunk(others, (by_fold.sum(0) - by_fold)[inner])

    def look_up(self, key: Key, codes: dict[str, np.ndarray]) -> np.ndarray:
        """For new rows with these `codes_of`, from all training rows."""
        groups = _groups({name: np.append(self.codes[name], codes[name]) for name in key}, key)
        known, new = np.split(groups, [len(self.weights)])
        sums = self._sums(known, size=groups.max() + 1)
        return _shrunk(sums[new], sums.sum(0, keepdims=True))

    def sizes(self, key: Key) -> np.ndarray:
        """For each training row, the weight of all other rows that share its key."""
        groups = _groups(self.codes, key)
        return (np.bincount(groups, self.weights)[groups] - self.weights).clip(0)

    def _sums(self, groups: np.ndarray, size: int = 0) -> np.ndarray:
        """Each group's weighted sum of each outcome, and last of the weights."""
        terms = [*(self.outcomes.T * self.weights), self.weights]
        return np.column_stack([np.bincount(groups, term, size) for term in terms])


def mean_names(what: str, key: Key, outputs: int) -> list[str]:
    """
    >>> mean_names("target mean", ("a", "b"), 2)
    ['target mean by a & b', 'target mean 2 by a & b']
    """
    numbered = [what, *(f"{what} {k + 1}" for k in range(1, outputs))]
    return [f"{own} by {' & '.join(key)}" for own in numbered]


def _groups(codes: dict[str, np.ndarray], key: Key) -> np.ndarray:
    """One number for each combination that occurs."""
    groups = codes[key[0]].astype(np.int64)
    for name in key[1:]:
        groups = pd.factorize(groups * (int(codes[name].max()) + 1) + codes[name])[0]
    return groups


def _shrunk(sums: np.ndarray, totals: np.ndarray) -> np.ndarray:
    count = sums[:, -1:].clip(0)
    overall = totals[:, :-1] / totals[:, -1:].clip(1e-9)
    return np.hstack([(sums[:, :-1] - count * overall) / (count + PRIOR_ROWS), count])

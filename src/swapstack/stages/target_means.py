"""Target means by level, number or combination of columns, cross-fitted."""

from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import Literal

import numpy as np
import pandas as pd

from swapstack.errors import suggest
from swapstack.stages.labels import Labels
from swapstack.table.table import Table

Keys = Literal["pairs"] | Sequence[str | Sequence[str]]
Key = tuple[int, ...]  # the numbers of the columns that make it

MANY_LEVELS = 32  # a column with more gets its target mean unasked
MAX_OUTPUTS = 10  # with more classes, only the commonest get a mean
MAX_PAIRS = 1000
PRIOR_ROWS = 2  # a mean is drawn toward the overall one as if by so many rows
BLUR = 1.0  # standard errors of noise on a common level's mean, in training
SEARCH_COLUMNS, SEARCH_ROWS = 10, 50_000  # at most so many are searched for combinations
MAX_FOUND = 100  # combinations, times outputs
MIN_Z = 4.0  # the evidence that the best pair needs


class TargetMeans:
    """For each key, the mean outcome of the other rows that share it, and how many they are.

    A training row's mean leaves out its whole inner fold. The keys are those listed, the columns
    with many levels, and combinations of those where they say more than the columns do alone.
    """

    def __init__(self, listed: Keys = ()) -> None:
        self.listed = listed

    def fit_transform(self, table: Table, labels: Labels) -> np.ndarray:
        schema = table.schema
        sizes = {len(schema.numeric) + i: len(v) for i, v in enumerate(schema.levels.values())}
        singles: list[Key] = [(column,) for column in sizes if sizes[column] > MANY_LEVELS]
        listed = listed_keys(self.listed, schema.names)
        # Trees find the combinations of small columns by themselves.
        searched = sorted((key[0] for key in singles), key=sizes.__getitem__)[-SEARCH_COLUMNS:]

        used = {column for key in [*singles, *listed, searched] for column in key}
        self.values = {column: _values(_column(table, column)) for column in used}
        # The rows are kept in place of the means, which for many pairs would be far larger.
        self.codes, self.weights = self._codes(table), labels.weights
        commonest = np.argsort(-labels.prior, kind="stable")[:MAX_OUTPUTS]
        self.outcomes = labels.outcomes[:, commonest]

        self.keys = list(dict.fromkeys([*singles, *listed, *self._search(searched, labels.inner)]))
        self.counted = [key not in listed for key in self.keys]
        self.names = [
            f"{what} by {' & '.join(schema.names[column] for column in key)}"
            for key, counted in zip(self.keys, self.counted, strict=True)
            for what in ["target mean"] * len(commonest) + ["count"] * counted
        ]
        if not self.keys:  # a stored model need not carry the rows
            self.codes, self.outcomes, self.weights = {}, self.outcomes[:0], self.weights[:0]
        random = np.random.default_rng(0)
        blocks = (self._blurred(_groups(self.codes, k), labels.inner, random) for k in self.keys)
        return self._joined(len(table), blocks)

    def transform(self, table: Table) -> np.ndarray:
        codes = {c: np.r_[self.codes[c], own] for c, own in self._codes(table).items() if self.keys}
        return self._joined(len(table), (self._look_up(_groups(codes, key)) for key in self.keys))

    def _blurred(
        self, groups: np.ndarray, inner: np.ndarray, random: np.random.Generator
    ) -> np.ndarray:
        """A common level's mean is lowest in the inner fold whose own outcomes are highest, and
        trees would learn that. Noise hides it, and a count of all other rows gives no fold away."""
        features = self._cross_fit(groups, inner)
        others = (np.bincount(groups, self.weights)[groups] - self.weights).clip(0)[:, None]
        error = self.outcomes.std(0) * others**0.5 / (others + 30)
        noise = random.standard_normal(error.shape, np.float32)
        return np.hstack([features[:, :-1] + BLUR * error * noise, np.log1p(others)])

    def _cross_fit(self, groups: np.ndarray, inner: np.ndarray) -> np.ndarray:
        """`(rows, outputs + 1)`, for as many training rows as `groups` has."""
        rows, own_fold = slice(len(groups)), pd.factorize(groups * (inner.max() + 1) + inner)[0]
        others = self._sums(groups, rows)[groups] - self._sums(own_fold, rows)[own_fold]
        by_fold = self._sums(inner, rows)
        return _shrunk(others, (by_fold.sum(0) - by_fold)[inner])

    def _look_up(self, groups: np.ndarray) -> np.ndarray:
        """For the new rows, which follow the training rows in `groups`."""
        known = len(self.weights)
        sums = self._sums(groups[:known], slice(None), groups.max() + 1)
        return _shrunk(sums[groups[known:]], sums.sum(0, keepdims=True))

    def _sums(self, groups: np.ndarray, rows: slice, size: int = 0) -> np.ndarray:
        """Each group's weighted sum of each outcome, and last of the weights."""
        weights = self.weights[rows]
        terms = [*(self.outcomes[rows].T * weights), weights]
        return np.column_stack([np.bincount(groups, term, size) for term in terms])

    def _search(self, columns: list[int], inner: np.ndarray) -> list[Key]:
        """Pairs and triples, if some clearly explain what the means of single columns leave."""
        if len(columns) < 2:
            return []
        inner, codes = inner[:SEARCH_ROWS], {c: self.codes[c][:SEARCH_ROWS] for c in columns}

        def means(key: Key) -> np.ndarray:
            return self._cross_fit(_groups(codes, key), inner)[:, :-1]

        outcomes = self.outcomes[:SEARCH_ROWS]
        singles = [np.ones((len(inner), 1)), *(means((column,)) for column in columns)]
        basis = np.linalg.qr(np.hstack(singles))[0]
        residuals = outcomes - basis @ (basis.T @ outcomes)

        def evidence(key: Key) -> float:
            """The z-score of what is new in the key's means against the residuals."""
            new = (found := means(key)) - basis @ (basis.T @ found)
            products = (new * residuals).sum(1)
            return float(products.sum() / (np.linalg.norm(products) + 1e-9))

        z: dict[Key, float] = {key: evidence(key) for key in combinations(sorted(columns), 2)}
        if max(z.values()) < MIN_Z:
            return []
        # Many combinations that each say a little do better than the few that say most.
        z |= {key: evidence(key) for key in combinations(sorted(columns), 3)}
        ranked = sorted(z, key=z.__getitem__, reverse=True)
        return [key for key in ranked[: MAX_FOUND // outcomes.shape[1]] if z[key] > 0]

    def _codes(self, table: Table) -> dict[int, np.ndarray]:
        codes = {}
        for column, (values, exact) in self.values.items():
            cells = _column(table, column)
            code = np.searchsorted(values, cells)
            if exact:
                code[np.append(values, np.nan)[code] != cells] = len(values)
            codes[column] = np.where(np.isnan(cells), len(values) + 1, code).astype(np.int32)
        return codes

    def _joined(self, rows: int, blocks: Iterable[np.ndarray]) -> np.ndarray:
        features, start = np.empty((rows, len(self.names)), np.float32), 0
        for block, counted in zip(blocks, self.counted, strict=True):
            width = block.shape[1] - (not counted)
            features[:, start : start + width] = block[:, :width]
            start += width
        return features


def listed_keys(listed: Keys, names: Sequence[str]) -> list[Key]:
    """
    >>> listed_keys(["b", ["c", "a"]], "abc"), listed_keys("pairs", "abc")
    ([(1,), (0, 2)], [(0, 1), (0, 2), (1, 2)])
    """
    if listed == "pairs":
        pairs: list[Key] = list(combinations(range(len(names)), 2))
        if len(pairs) > MAX_PAIRS:
            raise ValueError(f"target_encode: there are over {MAX_PAIRS:,} pairs. List some.")
        return pairs
    keys = [[key] if isinstance(key, str) else key for key in listed]
    for name in (name for key in keys for name in key if name not in names):
        raise ValueError(f"target_encode: no feature is called {name!r}.{suggest(name, names)}")
    return [tuple(sorted(map(names.index, key))) for key in keys if key]


def _column(table: Table, column: int) -> np.ndarray:
    numeric = table.numbers.shape[1]
    return table.numbers[:, column] if column < numeric else table.codes[:, column - numeric]


def _values(cells: np.ndarray) -> tuple[np.ndarray, bool]:
    """A column's values, to match exactly; or the edges of 32 bins, where numbers seldom repeat."""
    present = cells[~np.isnan(cells)]
    values = np.unique(present)
    if cells.dtype.kind == "i" or len(values) <= max(32, len(present) / 4):
        return values, True
    return np.quantile(present, np.arange(1, 32) / 32), False


def _groups(codes: dict[int, np.ndarray], key: Key) -> np.ndarray:
    """One number for each combination that occurs."""
    groups = codes[key[0]].astype(np.int64)
    for column in key[1:]:
        groups = pd.factorize(groups * (int(codes[column].max()) + 1) + codes[column])[0]
    return groups


def _shrunk(sums: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Each mean less the overall one, drawn toward 0 as if by so many rows; and the log count."""
    count, overall = sums[:, -1:].clip(0), totals[:, :-1] / totals[:, -1:].clip(1e-9)
    return np.hstack([(sums[:, :-1] - count * overall) / (count + PRIOR_ROWS), np.log1p(count)])

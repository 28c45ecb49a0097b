"""Target encoding: the mean target by level, number or combination of columns, cross-fitted."""

from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import Literal

import numpy as np
import pandas as pd

from swapstack.errors import suggest
from swapstack.stages.base import Stage, numeric_table
from swapstack.table.table import Table
from swapstack.task.labels import Labels

Keys = Literal["pairs"] | Sequence[str | Sequence[str]]
Key = tuple[str, ...]  # the columns whose values make a group

MANY_LEVELS = 32  # a column with more gets its target mean unasked
MAX_OUTPUTS = 10  # with more classes, only the commonest get a mean
MAX_PAIRS = 1000
PRIOR_ROWS = 2  # a mean is drawn toward the overall one as if by so many rows
BLUR = 1.0  # standard errors of noise on a common level's mean, in training
SEARCH_COLUMNS = 10  # at most so many are searched for combinations
SEARCH_ROWS = 50_000
MAX_FOUND = 100  # combinations, times outputs
MIN_Z = 4.0  # the evidence that the best pair needs


class TargetMeans(Stage):
    """For each key, the mean outcome of the other rows that share it, and how many they are.

    The keys are those in `target_encode`, the columns with many levels, and combinations of those
    where they say more than the columns do alone. A training row's mean leaves out its inner fold.
    """

    target_encode: Keys = ()

    def fit_transform(self, table: Table, labels: Labels) -> Table:
        sizes = {name: len(levels) for name, levels in table.schema.levels.items()}
        large = [name for name in sizes if sizes[name] > MANY_LEVELS]
        listed = self._listed(table)
        used = {*large, *(name for key in listed for name in key)}
        self.values_ = {name: _values(table.column(name)) for name in used}

        # The training rows are kept in place of the means, which for many pairs are far larger.
        commonest = np.argsort(-labels.prior, kind="stable")[:MAX_OUTPUTS]
        self.codes_ = self._codes(table)
        self.outcomes_ = labels.outcomes[:, commonest]
        self.weights_ = labels.weights

        # Trees find the combinations of small columns by themselves.
        largest = sorted(large, key=sizes.__getitem__)[-SEARCH_COLUMNS:]
        found = self._search([name for name in large if name in largest], labels.inner)
        keys = [(name,) for name in large] + listed + found
        self.counted_ = {key: key not in listed for key in keys}
        if not keys:  # a stored model need not carry the rows
            self.outcomes_, self.weights_ = self.outcomes_[:0], self.weights_[:0]

        random = np.random.default_rng(0)
        blocks = (self._for_training(key, labels.inner, random) for key in self.counted_)
        return self._table(len(table), blocks)

    def transform(self, table: Table) -> Table:
        new = self._codes(table)
        codes = {name: np.concatenate([self.codes_[name], new[name]]) for name in new}
        return self._table(len(table), (self._for_new_rows(codes, key) for key in self.counted_))

    def check(self, table: Table, labels: Labels) -> None:
        self._listed(table)

    def width(self, table: Table, outputs: int) -> int:
        return (len(self._listed(table)) + len(table.schema.levels)) * min(outputs, MAX_OUTPUTS)

    def _listed(self, table: Table) -> list[Key]:
        names = table.schema.names
        if self.target_encode == "pairs":
            if len(names) * (len(names) - 1) / 2 > MAX_PAIRS:
                raise ValueError(f"target_encode: there are over {MAX_PAIRS:,} pairs. List some.")
            return list(combinations(names, 2))
        keys = [[key] if isinstance(key, str) else key for key in self.target_encode if key]
        # A learner's `columns` may hide a column, and then it gets no mean by that column.
        known = [*names, *table.schema.roles]
        unknown = [name for key in keys for name in key if name not in known]
        if unknown:
            hint = suggest(unknown[0], names)
            raise ValueError(f"target_encode: no feature is called {unknown[0]!r}.{hint}")
        return [tuple(sorted(key, key=names.index)) for key in keys if set(key) <= set(names)]

    def _for_training(self, key: Key, inner: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """The means and the log count, `(rows, outputs + 1)`.

        A common level's mean is lowest in the inner fold whose own outcomes are highest, and trees
        would learn that. Noise hides it, and a count of all other rows gives no fold away.
        """
        groups = _groups(self.codes_, key)
        means = self._cross_fit(groups, inner)
        others = (np.bincount(groups, self.weights_)[groups] - self.weights_).clip(0)[:, None]
        error = self.outcomes_.std(0) * others**0.5 / (others + 30)
        noise = BLUR * error * random.standard_normal(error.shape, np.float32)
        return np.hstack([means + noise, np.log1p(others)])

    def _for_new_rows(self, codes: dict[str, np.ndarray], key: Key) -> np.ndarray:
        """In `codes`, the new rows follow the training rows."""
        groups = _groups(codes, key)
        known, new = np.split(groups, [len(self.weights_)])
        sums = self._sums(known, size=groups.max() + 1)
        means = _shrunk(sums[new], sums.sum(0, keepdims=True))
        return np.hstack([means, np.log1p(sums[new, -1:])])

    def _cross_fit(self, groups: np.ndarray, inner: np.ndarray) -> np.ndarray:
        """Each row's means over the other inner folds, for the first `len(groups)` rows."""
        own_fold = pd.factorize(groups * (inner.max() + 1) + inner)[0]
        others = self._sums(groups)[groups] - self._sums(own_fold)[own_fold]
        by_fold = self._sums(inner)
        return _shrunk(others, (by_fold.sum(0) - by_fold)[inner])

    def _sums(self, groups: np.ndarray, size: int = 0) -> np.ndarray:
        """Each group's weighted sum of each outcome, and last of the weights."""
        weights = self.weights_[: len(groups)]
        terms = [*(self.outcomes_[: len(groups)].T * weights), weights]
        return np.column_stack([np.bincount(groups, term, size) for term in terms])

    def _search(self, names: list[str], inner: np.ndarray) -> list[Key]:
        """Pairs and triples, if some clearly explain what the means of single columns leave."""
        if len(names) < 2:
            return []
        inner = inner[:SEARCH_ROWS]
        codes = {name: self.codes_[name][:SEARCH_ROWS] for name in names}
        outcomes = self.outcomes_[:SEARCH_ROWS]

        def means(key: Key) -> np.ndarray:
            return self._cross_fit(_groups(codes, key), inner)

        singles = [np.ones((len(inner), 1)), *(means((name,)) for name in names)]
        basis = np.linalg.qr(np.hstack(singles))[0]

        def unexplained(columns: np.ndarray) -> np.ndarray:
            return columns - basis @ (basis.T @ columns)

        residuals = unexplained(outcomes)

        def z_score(key: Key) -> float:
            products = (unexplained(means(key)) * residuals).sum(1)
            return float(products.sum() / (np.linalg.norm(products) + 1e-9))

        z: dict[Key, float] = {key: z_score(key) for key in combinations(names, 2)}
        if max(z.values()) < MIN_Z:
            return []
        # Many combinations that each say a little do better than the few that say most.
        z |= {key: z_score(key) for key in combinations(names, 3)}
        ranked = sorted(z, key=z.__getitem__, reverse=True)
        return [key for key in ranked[: MAX_FOUND // outcomes.shape[1]] if z[key] > 0]

    def _codes(self, table: Table) -> dict[str, np.ndarray]:
        """Each cell's place among its column's values. Then come unseen cells, then missing."""
        codes = {}
        for name, (values, exact) in self.values_.items():
            cells = table.column(name)
            code = np.searchsorted(values, cells)
            if exact:
                code[np.append(values, np.nan)[code] != cells] = len(values)
            codes[name] = np.where(np.isnan(cells), len(values) + 1, code).astype(np.int32)
        return codes

    def _table(self, rows: int, blocks: Iterable[np.ndarray]) -> Table:
        outputs = self.outcomes_.shape[1]
        means = ["target mean"] + [f"target mean {k + 1}" for k in range(1, outputs)]
        numbers = np.empty((rows, sum(outputs + n for n in self.counted_.values())), np.float32)
        names: list[str] = []
        for (key, counted), block in zip(self.counted_.items(), blocks, strict=True):
            own = [*means, "count"] if counted else means
            numbers[:, len(names) : len(names) + len(own)] = block[:, : len(own)]
            names += [f"{what} by {' & '.join(key)}" for what in own]
        return numeric_table(numbers, names)


def _values(cells: np.ndarray) -> tuple[np.ndarray, bool]:
    """A column's values, to match exactly; or the edges of 32 bins, where numbers seldom repeat."""
    present = cells[~np.isnan(cells)]
    values = np.unique(present)
    if cells.dtype.kind == "i" or len(values) <= max(32, len(present) / 4):
        return values, True
    return np.quantile(present, np.arange(1, 32) / 32), False


def _groups(codes: dict[str, np.ndarray], key: Key) -> np.ndarray:
    """One number for each combination that occurs."""
    groups = codes[key[0]].astype(np.int64)
    for name in key[1:]:
        groups = pd.factorize(groups * (int(codes[name].max()) + 1) + codes[name])[0]
    return groups


def _shrunk(sums: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Each mean less the overall one, drawn toward 0 as if by `PRIOR_ROWS` more rows."""
    count = sums[:, -1:].clip(0)
    overall = totals[:, :-1] / totals[:, -1:].clip(1e-9)
    return (sums[:, :-1] - count * overall) / (count + PRIOR_ROWS)

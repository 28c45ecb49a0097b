"""Target encoding: the mean target by level, number or combination of columns, cross-fitted."""

from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import Literal

import numpy as np

from swapstack.errors import suggest
from swapstack.stages import trial
from swapstack.stages.base import Stage, numeric_table
from swapstack.stages.group_means import GroupMeans, Key, mean_names
from swapstack.table.table import Table
from swapstack.task.labels import MAIN_OUTPUTS, Labels

Keys = Literal["pairs"] | Sequence[str | Sequence[str]]

MANY_LEVELS = 32  # a column with more gets its target mean unasked
COMMON_VALUE = 10  # rows. A number needs as many such values as a column needs levels
MAX_PAIRS = 1000
BLUR = 1.0  # standard errors of noise on a common level's mean, in training
SEARCH_COLUMNS = 10  # at most so many are searched for combinations
MAX_FOUND = 100  # keys that a trial finds, times outputs
MIN_Z = 4.0  # the evidence that a number's values need, and the best pair


class TargetMeans(Stage):
    """For each key, the mean outcome of the other rows that share it, and how many they are.

    The keys are those in `target_encode`. If `automatic`, so are the columns with many levels,
    their combinations where those say more, and numbers whose exact values say more than their
    sizes. A training row's mean leaves out its whole inner fold.
    """

    target_encode: Keys = ()
    automatic: bool = True

    def fit_transform(self, table: Table, labels: Labels) -> Table:
        listed = self._listed(table)
        found: list[Key] = []
        if self.automatic:
            large = [name for name, own in table.schema.levels.items() if len(own) > MANY_LEVELS]
            found = [(name,) for name in large + _telling_values(table, labels)]
            found += _telling_combinations(table, large, labels)
        exact = {name: _repeats(table.column(name)) for key in listed for name in key}
        exact |= {name: True for key in found for name in key}
        self.counted_ = {key: key not in listed for key in [*found, *listed]}
        rows = slice(None if exact else 0)  # without keys, a stored model need not carry the rows
        self.means_ = GroupMeans(table, exact, labels.main_outcomes[rows], labels.weights[rows])

        random = np.random.default_rng(0)
        blocks = (self._for_training(key, labels.inner, random) for key in self.counted_)
        return self._table(len(table), blocks)

    def transform(self, table: Table) -> Table:
        codes = self.means_.codes_of(table)
        return self._table(len(table), (self.means_.look_up(key, codes) for key in self.counted_))

    def check(self, table: Table, labels: Labels) -> None:
        self._listed(table)

    def width(self, table: Table, outputs: int) -> int:
        return (len(self._listed(table)) + len(table.schema.levels)) * min(outputs, MAIN_OUTPUTS)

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
        """A common level's mean is lowest in the inner fold whose own outcomes are highest, and
        trees would learn that. Noise hides it, and a count of all other rows gives no fold away."""
        block = self.means_.cross_fit(key, inner)
        # A group that lies within one inner fold is unseen, as it will be in validation.
        others = np.where(block[:, -1] > 1e-6, self.means_.sizes(key), 0)[:, None]
        error = self.means_.outcomes.std(0) * others**0.5 / (others + 30)
        noise = BLUR * error * random.standard_normal(error.shape, np.float32)
        return np.hstack([block[:, :-1] + noise, others])

    def _table(self, rows: int, blocks: Iterable[np.ndarray]) -> Table:
        outputs = self.means_.outcomes.shape[1]
        numbers = np.empty((rows, sum(outputs + n for n in self.counted_.values())), np.float32)
        names: list[str] = []
        for (key, counted), block in zip(self.counted_.items(), blocks, strict=True):
            numbers[:, len(names) : len(names) + outputs] = block[:, :-1]
            names += mean_names("target mean", key, outputs)
            if counted:
                numbers[:, len(names)] = np.log1p(block[:, -1])
                names += mean_names("count", key, 1)
        return numeric_table(numbers, names)


def _repeats(cells: np.ndarray) -> bool:
    """Whether a column's cells repeat enough to be matched exactly, rather than by bin."""
    present = cells[~np.isnan(cells)]
    return cells.dtype.kind == "i" or len(np.unique(present)) <= max(32, len(present) / 4)


def _telling_values(table: Table, labels: Labels) -> list[str]:
    """The numeric columns in which rows of equal value share what small trees leave unexplained."""
    rows = trial.trial_rows(labels)
    sample = table[rows]
    names = []
    for name, cells in zip(table.schema.numeric, sample.numbers.T, strict=True):
        counts = np.unique(cells[~np.isnan(cells)], return_counts=True)[1]
        if np.sum(counts >= COMMON_VALUE) > MANY_LEVELS:
            names.append(name)
    if not names:
        return []
    residuals = trial.residuals(table, labels, rows)
    means = GroupMeans(sample, dict.fromkeys(names, True), residuals, labels.weights[rows])
    z = {
        n: trial.z_score(means.cross_fit((n,), labels.inner[rows])[:, :-1], residuals)
        for n in names
    }
    ranked = sorted(names, key=z.__getitem__, reverse=True)
    return [
        name for name in ranked[: MAX_FOUND // labels.main_outcomes.shape[1]] if z[name] > MIN_Z
    ]


def _telling_combinations(table: Table, names: list[str], labels: Labels) -> list[Key]:
    """Pairs and triples, if some clearly explain what the means of single columns leave.

    Only the columns with most levels are tried: trees find the others' combinations themselves.
    """
    largest = sorted(names, key=lambda name: len(table.schema.levels[name]))[-SEARCH_COLUMNS:]
    names = [name for name in names if name in largest]
    if len(names) < 2:
        return []
    rows = trial.trial_rows(labels)
    outcomes = labels.main_outcomes[rows]
    groups = GroupMeans(table[rows], dict.fromkeys(names, True), outcomes, labels.weights[rows])

    def means(key: Key) -> np.ndarray:
        return groups.cross_fit(key, labels.inner[rows])[:, :-1]

    singles = [np.ones((len(rows), 1)), *(means((name,)) for name in names)]
    basis = np.linalg.qr(np.hstack(singles))[0]

    def unexplained(columns: np.ndarray) -> np.ndarray:
        return columns - basis @ (basis.T @ columns)

    def z_scores(size: int) -> dict[Key, float]:
        residuals = unexplained(outcomes)
        keys = combinations(names, size)
        return {key: trial.z_score(unexplained(means(key)), residuals) for key in keys}

    z = z_scores(2)
    if max(z.values()) < MIN_Z:
        return []
    # Many combinations that each say a little do better than the few that say most.
    z |= z_scores(3)
    ranked = sorted(z, key=z.__getitem__, reverse=True)
    return [key for key in ranked[: MAX_FOUND // outcomes.shape[1]] if z[key] > 0]

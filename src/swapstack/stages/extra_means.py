"""The extra rows as a lookup: their mean target by value, and by pair of values."""

from collections.abc import Iterable
from itertools import combinations

import numpy as np

from swapstack.stages import trial
from swapstack.stages.base import Stage, numeric_table
from swapstack.stages.group_means import GroupMeans, Key, mean_names
from swapstack.table.table import Table
from swapstack.task.labels import Labels

PAIRED_COLUMNS = 25  # those with the most values
MAX_KEYS = 30  # times outputs
MIN_Z = 3.0


class ExtraMeans(Stage):
    """A generated competition copies values, and some of their labels, from its original data.

    A trial on the competition's own rows chooses the keys. A flag tells which rows are extra, so
    that a learner can allow for the ways in which those differ.
    """

    def applies(self, table: Table, has_extra: bool) -> bool:
        return has_extra

    def fit_transform(self, table: Table, labels: Labels) -> Table:
        extra = labels.is_extra
        self.keys_ = _telling_keys(table, labels) if extra.any() else []  # a fold may have none
        exact = {name: True for key in self.keys_ for name in key}
        outcomes, weights = labels.main_outcomes[extra], labels.weights[extra]
        self.means_ = GroupMeans(table[extra], exact, outcomes, weights)

        made = self.transform(table)
        if extra.any():  # an extra row must not find its own label
            own = (self.means_.cross_fit(key, labels.inner[extra]) for key in self.keys_)
            made.numbers[extra] = self._table(np.ones(extra.sum()), own).numbers
        return made

    def transform(self, table: Table) -> Table:
        codes = self.means_.codes_of(table)
        blocks = (self.means_.look_up(key, codes) for key in self.keys_)
        return self._table(np.zeros(len(table)), blocks)

    def width(self, table: Table, outputs: int) -> int:
        return MAX_KEYS

    def _table(self, is_extra: np.ndarray, blocks: Iterable[np.ndarray]) -> Table:
        names, columns = ["extra row"], [is_extra[:, None]]
        for key, block in zip(self.keys_, blocks, strict=True):
            names += mean_names("extra mean", key, block.shape[1] - 1)
            columns.append(block[:, :-1].astype(np.float32))
        return numeric_table(np.hstack(columns, dtype=np.float32), names)


def _telling_keys(table: Table, labels: Labels) -> list[Key]:
    """The columns and pairs whose lookup explains what small trees leave, either way round."""
    rows = trial.trial_rows(labels)
    residuals = trial.residuals(table, labels, rows)
    own = ~labels.is_extra[rows]
    extra = np.flatnonzero(labels.is_extra)[: trial.TRIAL_ROWS]
    outcomes = labels.main_outcomes[extra][:, : residuals.shape[1]]
    exact = dict.fromkeys(table.schema.names, True)
    means = GroupMeans(table[extra], exact, outcomes, labels.weights[extra])
    codes = means.codes_of(table[rows[own]])

    varied = sorted(exact, key=lambda name: -len(means.values[name]))[:PAIRED_COLUMNS]
    by_evidence: dict[float, Key] = {}  # two readings of one column give one lookup twice
    for key in [*combinations(exact, 1), *combinations(varied, 2)]:
        z = trial.z_score(means.look_up(key, codes)[:, :-1], residuals[own])
        by_evidence.setdefault(round(abs(z), 6), key)
    clear = sorted((z for z in by_evidence if z > MIN_Z), reverse=True)
    return [by_evidence[z] for z in clear[: MAX_KEYS // labels.main_outcomes.shape[1]]]

"""Counts: how common each level is, and each combination of columns."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import pandas as pd

from swapstack.progress import say
from swapstack.stages.base import Stage, numeric_table
from swapstack.table.table import Table


class Counts(Stage):
    """Each level's count, and the count of missing cells. For each pattern in `together`, how
    many rows agree with this one in all the columns that match."""

    together: Sequence[str] = ()

    uses_labels = False

    def fit(self, table: Table) -> Self:
        self.combinations_ = {}
        for pattern in self.together:
            if not table.matching(pattern):
                say(f"count_together: no column in use matches {pattern!r}.")
            self.combinations_[pattern] = np.unique(_hashes(table, pattern), return_counts=True)
        return self

    def transform(self, table: Table) -> Table:
        columns = {}
        for name, counts in table.schema.counts.items():
            # An unseen level counts once. A missing cell is code -1, and so takes the NaN.
            lookup = np.array([*counts, 1, np.nan], np.float32)
            columns[f"count of {name}"] = lookup[table.column(name)]
        columns["missing cells"] = np.isnan(table.numbers).sum(1) + (table.codes < 0).sum(1)
        for pattern, (known, sizes) in self.combinations_.items():
            place = pd.Index(known).get_indexer(_hashes(table, pattern))
            columns[f"count of {pattern} together"] = np.append(sizes, 1)[place]
        return numeric_table(np.stack(list(columns.values()), 1, dtype=np.float32), list(columns))


def _hashes(table: Table, pattern: str) -> np.ndarray:
    return table.hashes([name for name in table.matching(pattern) if name not in table.raw])

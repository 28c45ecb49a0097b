"""The trees' view of a table: raw columns, and how common each level and combination is."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from swapstack.config.load import matches
from swapstack.table.table import Table

MAX_LEVELS = 64  # rarer levels are pooled; counts and target means still tell them apart


class TreeFeatures:
    """Levels, then numbers, each level's count, the count of missing cells, and for each pattern
    in `together` how many rows of `table` agree with this one in all the columns that match.
    """

    def __init__(self, table: Table, together: Sequence[str] = ()) -> None:
        schema = table.schema
        self.categorical = list(range(len(schema.levels)))
        self.names = [
            *schema.levels,
            *schema.numeric,
            *(f"count of {name}" for name in schema.levels),
        ]
        self.names += ["missing cells", *(f"count of {pattern} together" for pattern in together)]
        self.combinations = {p: np.unique(_hashes(table, p), return_counts=True) for p in together}

    def __call__(self, table: Table, *more: np.ndarray) -> np.ndarray:
        """`(rows, features)`, with the columns of `more` last."""
        levels, columns = table.codes.shape[1], len(table.schema.names)
        features = np.empty(
            (len(table), len(self.names) + sum(m.shape[1] for m in more)), np.float32
        )
        features[:, :levels] = np.minimum(table.codes + 1, MAX_LEVELS)
        features[:, levels:columns] = table.numbers
        for i, counts in enumerate(table.schema.counts.values()):
            # An unseen level counts once. -1, the missing cell, takes the last entry.
            features[:, columns + i] = np.array([*counts, 1, np.nan])[table.codes[:, i]]
        features[:, columns + levels] = np.isnan(table.numbers).sum(1) + (table.codes < 0).sum(1)
        for i, (pattern, (known, times)) in enumerate(self.combinations.items()):
            found = pd.Index(known).get_indexer(_hashes(table, pattern))
            features[:, columns + levels + 1 + i] = np.append(times, 1)[found]
        if more:
            np.concatenate(more, axis=1, out=features[:, len(self.names) :])
        return features


def _hashes(table: Table, pattern: str) -> np.ndarray:
    """For each row, a hash of its cells in the columns that match."""
    columns = zip(table.schema.names, [*table.numbers.T, *table.codes.T], strict=True)
    chosen = {name: cells for name, cells in columns if matches(name, pattern)}
    frame = pd.DataFrame(chosen or {"none": np.zeros(len(table))}, copy=False)
    return pd.util.hash_pandas_object(frame, index=False).to_numpy()

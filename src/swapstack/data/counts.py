"""The trees' view of a table: raw columns, counts, and cross-fitted target statistics."""

import numpy as np

from swapstack.config.settings import SLICES
from swapstack.data.roles import matches
from swapstack.data.table import Schema, Table

MAX_TREE_LEVELS = 64  # rarer levels are pooled; counts and statistics still tell them apart
MANY_LEVELS = 16
PRIOR_ROWS = 20  # a level's mean is drawn toward the overall mean as if by this many rows


def tree_features(table: Table) -> np.ndarray:
    """`(rows, features)`: levels, numbers, the count of each level, the count of missing cells."""
    levels, numeric = table.codes.shape[1], table.numbers.shape[1]
    features = np.empty((len(table), 2 * levels + numeric + 1), np.float32)
    features[:, :levels] = np.minimum(table.codes + 1, MAX_TREE_LEVELS)
    features[:, levels : levels + numeric] = table.numbers
    for i, counts in enumerate(table.schema.counts.values()):
        # An unseen level has stood once; -1, the missing cell, takes the last entry.
        features[:, levels + numeric + i] = np.array([*counts, 1, np.nan])[table.codes[:, i]]
    features[:, -1] = np.isnan(table.numbers).sum(1) + (table.codes < 0).sum(1)
    return features


def tree_feature_names(schema: Schema, outputs: int, patterns: list[str]) -> list[str]:
    """The names of `tree_features`, then of the statistics and counts that each fold adds."""
    counts = [f"count of {name}" for name in schema.levels]
    means = [f"target mean by {list(schema.levels)[i]}" for i in many_levelled(schema)]
    return [
        *schema.levels,
        *schema.numeric,
        *counts,
        "missing cells",
        *np.repeat(means, outputs).tolist(),
        *(f"count of {pattern} together" for pattern in patterns),
    ]


def combinations(table: Table, pattern: str) -> np.ndarray:
    """For each row, a 64-bit hash of its cells in the columns that match."""
    keys = np.zeros(len(table), np.uint64)
    for name, column in zip(table.schema.names, [*table.numbers.T, *table.codes.T], strict=True):
        if matches(name, pattern):
            bits = (
                np.nan_to_num(column + np.float32(0), nan=np.inf).astype(np.float32).view(np.uint32)
            )
            keys = (keys ^ bits ^ keys >> 32) * np.uint64(0x9E3779B97F4A7C15)
    return keys


def count_of(keys: np.ndarray, known: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Each key's count, where `known` is sorted. A new key has stood once.

    >>> count_of(np.array([9, 5, 3]), known=np.array([3, 7]), counts=np.array([2, 4])).tolist()
    [1, 1, 2]
    """
    place = np.searchsorted(known, keys).clip(max=len(known) - 1)
    return np.where(known[place] == keys, counts[place], 1)


def many_levelled(schema: Schema) -> list[int]:
    """The categorical columns that get target statistics."""
    return [i for i, levels in enumerate(schema.levels.values()) if len(levels) > MANY_LEVELS]


def target_statistics(
    codes: np.ndarray, levels: int, y: np.ndarray, slices: np.ndarray
) -> np.ndarray:
    """Each level's smoothed mean of `y` `(rows, outputs)`, less the overall mean.

    The result is `(SLICES + 1, levels + 2, outputs)`, to be indexed by a row's slice and code.
    Entry s leaves out slice s. The last, which UNSEEN rows take, leaves out nothing.
    """
    sums = np.zeros((SLICES + 1, levels + 2, 1 + y.shape[1]))
    np.add.at(sums, (slices, codes), np.column_stack([np.ones(len(y)), y]))
    others = sums.sum(0) - sums
    rows, totals = others[..., :1], others[..., 1:]
    overall = totals.sum(1, keepdims=True) / rows.sum(1, keepdims=True)
    return ((totals - rows * overall) / (rows + PRIOR_ROWS)).astype(np.float32)

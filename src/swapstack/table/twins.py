"""Extra rows that are copies, exact or rounded, of training rows or of test rows."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from swapstack.errors import InputError
from swapstack.table import values

ROUNDED_COLUMNS = 8  # this many columns of fractions tell rows apart, and keep the search quick


def keep_out(
    trains: np.ndarray,
    fold: np.ndarray,
    extra: np.ndarray,
    frames: Sequence[pd.DataFrame],
    features: Sequence[str],
) -> None:
    """Take each extra row out of `trains` for a fold that scores its twin."""
    start = 0
    for frame in frames:
        rows = np.flatnonzero(extra[start : start + len(frame)])
        if len(rows):
            added, train = _points([frame.iloc[rows], frames[0]], features)
            for k, allowed in enumerate(trains):
                allowed[start + rows] &= ~_has_twin(added, train[fold[: len(train)] == k])
        start += len(frame)


def refuse_test_rows(
    extra: pd.DataFrame, train: pd.DataFrame, test: pd.DataFrame, features: Sequence[str], name: str
) -> None:
    """Stop if the extra file `name` holds test rows, beyond what chance gives training rows too."""
    added, old, new = _points([extra, train, test], features)
    # Common rows have twins in any file, so only those count that no training row equals.
    new = new[~_has_twin(new, old)]
    old = old[~pd.DataFrame(old).duplicated(keep=False)]
    if not len(new):
        return
    # A file of nearly all training and test rows is no chance either, unless rows repeat anyway.
    distinctive = len(new) > len(test) / 2 and pd.DataFrame(added).duplicated().mean() < 0.2
    copies = _has_twin(new, added).sum()
    by_chance = len(new) * _has_twin(old, added).mean() if len(old) else len(new)
    beyond_chance = copies > 2 * by_chance + 4 * np.sqrt(by_chance + 1)
    if (beyond_chance and copies > len(new) / 50) or (distinctive and copies > 0.9 * len(new)):
        raise InputError(
            f"{name} holds {copies:,} of the test rows. If a model predicted their labels, it "
            "learnt them from every fold, so the out-of-fold score would improve with no gain on "
            "new rows. Take the test rows out of that file, or the file out of `extra`."
        )


def _points(frames: Sequence[pd.DataFrame], features: Sequence[str]) -> list[np.ndarray]:
    """Each file's rows as points, such that twins differ by less than 1 in every coordinate.

    Only the features that the first file has count.
    """
    shared = [name for name in features if all(name in frame for frame in frames)]
    shared = [name for name in shared if frames[0][name].notna().any()]
    fractions = [name for name in shared if _may_be_rounded([frame[name] for frame in frames])]
    fractions.sort(key=lambda name: -values.sample(frames[0][name]).nunique())
    exact = [name for name in shared if name not in fractions]
    fractions = fractions[:ROUNDED_COLUMNS]
    keys = np.concatenate([values.row_keys(frame, exact) for frame in frames])
    coordinates = [2.0 * pd.factorize(keys)[0]]
    for name in fractions:
        # Rows seldom come within this share of every column's range by chance.
        slack = min(0.002, 0.25 * (100 * len(keys)) ** (-1 / len(fractions)))
        files = [values.numbers(frame[name]) for frame in frames]
        numbers = np.concatenate(files) / _tolerance(files, slack)
        coordinates.append(np.where(np.isfinite(numbers), numbers, -1e18))
    ends = np.cumsum([len(frame) for frame in frames])
    return np.split(np.column_stack(coordinates), ends[:-1])


def _may_be_rounded(columns: Sequence[pd.Series]) -> bool:
    if not all(pd.api.types.is_numeric_dtype(column) for column in columns):
        return False
    numbers = np.concatenate([values.numbers(values.sample(column)) for column in columns])
    numbers = numbers[np.isfinite(numbers)]
    return bool((numbers % 1).any() or np.abs(numbers).max(initial=0) > 2**24)  # float32's limit


def _tolerance(files: Sequence[np.ndarray], slack: float) -> float:
    """Half of the unit that the coarsest file is rounded to, float32's error, and some slack."""
    files = [values.sample(numbers[np.isfinite(numbers)]) for numbers in files]
    units = {_unit(numbers) for numbers in files if len(numbers)}
    if max(units) < 50 * min(units):  # slack is for a file cut short, perhaps to some digits
        slack = 0
    low, high = np.quantile(np.unique(np.concatenate(files)), [0.1, 0.9])
    return 0.51 * max(units) + 2e-7 * max(-low, high) + slack * (high - low) or 1.0


def _unit(numbers: np.ndarray) -> float:
    for decimals in range(7):
        if np.allclose(numbers, numbers.round(decimals), rtol=2e-7, atol=0):
            return 0.1**decimals
    return 0.0


def _has_twin(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    tree = KDTree(pd.DataFrame(others).drop_duplicates(), balanced_tree=False)
    return np.isfinite(tree.query(rows, p=np.inf, distance_upper_bound=1)[0])

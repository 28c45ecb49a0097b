"""How far rows lie from the training rows: in a column, the gap to the nearest training value.

guess/split.py chooses the folds whose gaps are the test rows'. table/drift.py raises the alarm
where new rows have gaps that no validation rows have. Cells are floats, or the codes of levels.
"""

import numpy as np

SIGNIFICANT = 4  # standard errors: a table has many columns, and none may pass by luck
UNIT = 5  # a change of unit multiplies by 10, 12, 60 or more; real data seldom moves so far


def gaps(cells: np.ndarray, train: np.ndarray) -> np.ndarray:
    """The gap of each cell that is not missing. A new level's is 1.

    >>> gaps(np.array([2.0, np.nan, 7.0]), np.array([4.0, 2.0])).tolist()
    [0.0, 3.0]
    """
    cells = present(cells)
    known = np.concatenate([[-np.inf], np.sort(present(train)), [np.inf]])
    above = np.searchsorted(known, cells)
    nearest = np.minimum(known[above] - cells, cells - known[above - 1])
    return nearest if cells.dtype.kind == "f" else np.sign(nearest)


def shuffled_gaps(train: np.ndarray) -> np.ndarray:
    """The gaps that a random split gives: from each training row to all the others."""
    steps = np.diff(np.sort(present(train)), prepend=-np.inf, append=np.inf)
    nearest = np.minimum(steps[:-1], steps[1:])
    return nearest if train.dtype.kind == "f" else np.sign(nearest)


def is_familiar(cells: np.ndarray, train: np.ndarray) -> np.ndarray:
    """Whether each cell has no gap, or is in the range of numbers that have over two values."""
    cells, train = present(cells), present(train)
    familiar = gaps(cells, train) == 0
    if train.dtype.kind == "f" and len(np.unique(train)) > 2:
        familiar |= (train.min() < cells) & (cells < train.max())
    return familiar


def size_factor(cells: np.ndarray, train: np.ndarray) -> float:
    """How many times larger or smaller numbers are, but for 0, which is the same in any unit.

    A season moves some of the values. A change of unit moves the small and the large alike.
    """
    new, old = (np.quantile(np.abs(own[own != 0]), [0.1, 0.5, 0.9]) for own in (cells, train))
    return max(min(new / old), min(old / new))


def excess(new: np.ndarray, usual: np.ndarray) -> float:
    """By how many standard errors the mean of `new` exceeds that of `usual`."""
    if not len(new) or not len(usual):
        return 0.0
    error = np.concatenate([new, usual]).std() * np.sqrt(1 / len(new) + 1 / len(usual))
    return float((new.mean() - usual.mean()) / error) if error > 1e-9 else 0.0


def is_filled(cells: np.ndarray) -> np.ndarray:
    return np.isfinite(cells) if cells.dtype.kind == "f" else cells >= 0


def present(cells: np.ndarray) -> np.ndarray:
    return cells[is_filled(cells)]

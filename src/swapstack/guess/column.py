"""The measure that chooses folds: in one column, the gap from a row to the nearest training row."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from swapstack.config.settings import Role
from swapstack.table import dates, values
from swapstack.table.forward import clock, in_periods, usual_step


class Split(NamedTuple):
    settings: dict[str, Any]  # of the table `folds`
    reason: str
    useless: str = ""  # a column that only names groups, none of which the test rows have


class Column:
    """The training rows' cells, then the test rows'. They are floats, or else keys of levels."""

    def __init__(self, name: str, cells: np.ndarray, n: int, role: Role = "categorical") -> None:
        self.name, self.cells, self.role = name, cells, role
        self.ordered = cells.dtype.kind == "f"
        self.filled = np.isfinite(cells) if self.ordered else cells != 0
        self.is_train = np.arange(len(cells)) < n
        self.old = cells[self.filled & self.is_train]
        self.new = cells[self.filled & ~self.is_train]
        self.whole = not self.ordered or not (cells[self.filled] % 1).any()
        self.values, self.index = np.unique(cells, return_inverse=True)
        self.known = self.values[self._counts(self.is_train) > 0]
        self.step = usual_step(self.known) if self.ordered else 1.0

    @classmethod
    def read(cls, train: pd.Series, test: pd.Series, role: Role) -> Self:
        if role == "date" or (role != "text" and dates.is_period(train)):
            cells, role = clock([train, test]), "date"
        elif role in ("numeric", "ordinal"):
            cells = in_periods(np.concatenate([values.numbers(train), values.numbers(test)]))
        else:
            cells = np.concatenate([_level_keys(train), _level_keys(test)])
        return cls(str(train.name), cells, len(train), role)

    def gaps(self, rows: np.ndarray, train: np.ndarray) -> np.ndarray:
        """From each filled cell of `rows` to the nearest in `train`. A new level's gap is 1."""
        seen = self._counts(train) > 0
        gaps = 1.0 * ~seen
        if self.ordered:
            known = np.concatenate([[-np.inf], self.values[seen], [np.inf]])
            numbers = np.nan_to_num(self.values)
            above = np.searchsorted(known, numbers)
            gaps = np.minimum(known[above] - numbers, numbers - known[above - 1])
        return gaps[self.index[rows & self.filled]]

    def test_gaps(self) -> np.ndarray:
        return self.gaps(~self.is_train, self.is_train)

    def shuffled_gaps(self) -> np.ndarray:
        """The gaps that a random split gives: from each training row to all the others."""
        counts = self._counts(self.is_train)
        gaps = np.ones(len(counts))
        if self.ordered:
            steps = np.diff(self.known, prepend=-np.inf, append=np.inf)
            gaps[counts > 0] = np.minimum(steps[:-1], steps[1:])
        return np.where(counts > 1, 0, gaps)[self.index[self.is_train & self.filled]]

    def distances(self, gaps: np.ndarray) -> np.ndarray:
        """Gaps in usual steps, on a log scale, so that columns compare and no outlier rules."""
        return np.log2(1 + (gaps / self.step).clip(max=1e9))

    def continues(self, named: bool = False) -> bool:
        """Whether the test's numbers go on from the training's, as a count does.

        A measurement in other units is higher too, but it has no order, and is rare at its top.
        """
        span = np.ptp(self.old) + self.step
        gap = self.new.min() - self.old.max()
        if not -span / 10 < gap <= span or np.ptp(self.new) > 4 * span:
            return False
        changes = np.diff(self.old)
        if named or np.mean(changes[changes != 0] > 0) > 0.8:
            return True
        top = self.old.max() - np.quantile(self.old, 0.95)
        return bool(top < span / 10 and gap <= 10 * self.step)

    def effect(self, y: np.ndarray) -> str:
        """How the target's mean depends on the value: "smooth", "jumpy" as among groups, or not."""
        by_value = pd.Series(y[self.filled[self.is_train]]).groupby(self.old)
        means, count = by_value.mean().to_numpy(), by_value.ngroups
        if count < 5 or not means.std():
            return ""
        coarse = np.array([part.mean() for part in np.array_split(means, min(count, 100))])
        likeness = 1 - np.mean(np.diff(coarse) ** 2) / (2 * coarse.var(ddof=1))  # von Neumann's
        if likeness > min(0.7, 2.5 / np.sqrt(len(coarse))):
            return "smooth"
        spread = by_value.size() @ (means - y.mean()) ** 2 / (count * y.var())  # 1 by chance
        return "jumpy" if spread > 1 + 3 * np.sqrt(2 / count) else ""

    def _counts(self, rows: np.ndarray) -> np.ndarray:
        return np.bincount(self.index[rows & self.filled], minlength=len(self.values))


def joined(columns: Sequence[Column]) -> np.ndarray:
    """A key that rows share if they agree in these columns."""
    keys = np.ones(len(columns[0].cells), np.uint64)
    for column in columns:
        keys = keys * np.uint64(1_000_003) + column.index.astype(np.uint64)
    return keys


def excess(new: np.ndarray, usual: np.ndarray) -> float:
    """By how many standard errors the mean of `new` exceeds that of `usual`."""
    if not len(new) or not len(usual):
        return 0.0
    error = np.concatenate([new, usual]).std() * np.sqrt(1 / len(new) + 1 / len(usual))
    return float((new.mean() - usual.mean()) / error) if error > 1e-9 else 0.0


def short(number: float, digits: int = 4) -> float:
    """Rounded for a competition file."""
    rounded = float(f"{number:.{digits}g}")
    return int(rounded) if rounded.is_integer() else rounded


def _level_keys(column: pd.Series) -> np.ndarray:
    """A hash of each level, in any letter case; 0 for a missing cell."""
    index, names = values.levels(column)
    folded = np.array([name.casefold() for name in names], object)
    return np.append(pd.util.hash_array(folded, categorize=False), np.uint64(0))[index]

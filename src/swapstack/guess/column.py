"""A column of the training and test files, as the search for folds sees it."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from swapstack.config.settings import Role
from swapstack.table import dates, values
from swapstack.table.distance import gaps, present, shuffled_gaps
from swapstack.table.forward import usual_step


class Split(NamedTuple):
    settings: dict[str, Any]  # of the table `folds`
    reason: str
    useless: str = ""  # a column that only names groups, none of which the test rows have


class Column:
    """`cells` holds `n` training rows, then the test rows."""

    def __init__(self, name: str, cells: np.ndarray, n: int, role: Role = "text") -> None:
        self.name, self.cells, self.role = name, cells, role
        self.train = cells[:n]
        self.old = present(cells[:n])
        self.new = present(cells[n:])
        self.known = np.unique(self.old)
        self.test_gaps = gaps(self.new, self.old)
        self.shuffled_gaps = shuffled_gaps(self.old)
        self.ordered = cells.dtype.kind == "f"
        self.whole = not (present(cells) % 1).any()
        self.step = usual_step(self.known) if self.ordered else 1.0

    @classmethod
    def read(cls, train: pd.Series, test: pd.Series, role: Role) -> Self:
        if role != "text" and dates.is_period(train):
            role = "date"
        both = pd.concat([train, test])
        if role in ("date", "numeric", "ordinal") or (role == "code" and both.dtype.kind == "f"):
            cells = dates.clock([train, test])
        else:
            cells = values.level_numbers(both)
        return cls(str(train.name), cells, len(train), role)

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


def keys_among(columns: Sequence[Column]) -> list[Column]:
    """Up to 12 columns that may name groups or series, those with the most values first."""
    keys = [c for c in columns if c.whole and len(c.known) < 0.9 * len(c.old)]
    return sorted(keys, key=lambda column: -len(column.known))[:12]


def joined(columns: Sequence[Column]) -> np.ndarray:
    """A code that rows share if they agree in these columns."""
    keys = np.zeros(len(columns[0].cells), np.uint64)
    for column in columns:
        keys = keys * np.uint64(1_000_003) + pd.util.hash_array(column.cells)
    return pd.factorize(keys)[0]


def short(number: float, digits: int = 4) -> float:
    """Rounded for a competition file."""
    rounded = float(f"{number:.{digits}g}")
    return int(rounded) if rounded.is_integer() else rounded

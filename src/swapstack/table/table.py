"""The compact table that every stage and learner reads."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from swapstack.config.load import matches
from swapstack.errors import InputError, suggest

if TYPE_CHECKING:
    from swapstack.table.schema import Schema

BATCH_ROWS = 200_000
BATCH_CELLS = 5_000_000
UNSEEN = "(unseen)"  # in a DataFrame, stands for every level that the run's files did not have


@dataclass(frozen=True)
class Table:
    schema: "Schema"
    numbers: np.ndarray  # (rows, numeric columns) float32; NaN is missing
    codes: np.ndarray  # (rows, categorical columns) int32; -1 is missing, len(levels) is unseen
    raw: pd.DataFrame  # the text and date columns, which `numbers` has only summaries of
    added: tuple[str, ...] = ()  # the numeric columns that stages made

    @classmethod
    def of(cls, schema: "Schema", numbers: np.ndarray, codes: np.ndarray) -> "Table":
        """A table without texts or dates."""
        return cls(schema, numbers, codes, pd.DataFrame(index=pd.RangeIndex(len(numbers))))

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: slice | np.ndarray) -> "Table":
        numbers, codes, raw = self.numbers[rows], self.codes[rows], self.raw.iloc[rows]
        return Table(self.schema, numbers, codes, raw, self.added)

    def batches(self, rows: np.ndarray) -> list[np.ndarray]:
        """These row numbers, in pieces small enough to predict at a time."""
        size = min(BATCH_ROWS, max(1, BATCH_CELLS // len(self.schema.names)))
        return [rows[start : start + size] for start in range(0, len(rows), size)]

    def column(self, name: str) -> np.ndarray:
        """A column's numbers or codes, `(rows,)`."""
        if name in self.schema.levels:
            return self.codes[:, list(self.schema.levels).index(name)]
        return self.numbers[:, self.schema.numeric.index(name)]

    def hashes(self, names: Sequence[str]) -> np.ndarray:
        """For each row, a hash of its cells in these columns."""
        if not names:
            return np.zeros(len(self), np.uint64)
        frame = pd.DataFrame({name: self.column(name) for name in names}, copy=False)
        return pd.util.hash_pandas_object(frame, index=False).to_numpy()

    def matching(self, pattern: str) -> list[str]:
        """The columns that match, with those made from one that does: `sold` gives `sold.month`."""
        names = [*self.schema.names, *self.raw]
        return [n for n in names if matches(n, pattern) or matches(self.schema.origin(n), pattern)]

    def require(self, patterns: Sequence[str], setting: str) -> None:
        unmatched = [pattern for pattern in patterns if not self.matching(pattern)]
        if unmatched:
            hint = suggest(unmatched[0], [*self.schema.names, *self.raw])
            raise InputError(f"{setting}: no column matches {unmatched[0]!r}.{hint}")

    def select(self, patterns: Sequence[str]) -> "Table":
        """The columns that match any pattern. No patterns stand for all columns."""
        if not patterns:
            return self
        return self.keep([name for pattern in patterns for name in self.matching(pattern)])

    def drop(self, names: Collection[str]) -> "Table":
        return self.keep({*self.schema.names, *self.raw}.difference(names))

    def keep(self, names: Collection[str]) -> "Table":
        """These columns, in the table's own order."""
        schema, kept = self.schema, set(names)
        numeric = [name in kept for name in schema.numeric]
        categorical = [name in kept for name in schema.levels]
        changes = {
            "numeric": [name for name in schema.numeric if name in kept],
            "levels": {name: own for name, own in schema.levels.items() if name in kept},
            "counts": {name: own for name, own in schema.counts.items() if name in kept},
        }
        return Table(
            schema.model_copy(update=changes),
            self.numbers if all(numeric) else self.numbers[:, np.flatnonzero(numeric)],
            self.codes if all(categorical) else self.codes[:, np.flatnonzero(categorical)],
            self.raw[[name for name in self.raw if name in kept]],
            tuple(name for name in self.added if name in kept),
        )

    def join(self, made: "Table", stage: str) -> "Table":
        """With the columns that a stage made. One whose name is taken becomes `STAGE.NAME`."""
        if not made.schema.names:
            return self
        ours, theirs = self.schema, made.schema
        taken = {*ours.names, *self.raw}
        new = {name: f"{stage}.{name}" if name in taken else name for name in theirs.names}
        numeric = [new[name] for name in theirs.numeric]
        changes = {
            "numeric": ours.numeric + numeric,
            "levels": ours.levels | {new[name]: own for name, own in theirs.levels.items()},
            "counts": ours.counts | {new[name]: own for name, own in theirs.counts.items()},
            "offsets": ours.offsets | {new[name]: own for name, own in theirs.offsets.items()},
        }
        return Table(
            ours.model_copy(update=changes),
            np.hstack([self.numbers, made.numbers]),
            np.hstack([self.codes, made.codes]),
            self.raw,
            (*self.added, *numeric),
        )

    def to_frame(self) -> pd.DataFrame:
        """A DataFrame with names, gaps and categories, and the texts and dates themselves."""
        schema = self.schema
        columns = dict(zip(schema.numeric, self.numbers.T, strict=True))
        for name in schema.offsets.keys() & columns.keys():
            columns[name] = columns[name].astype(np.float64) + schema.offsets[name]
        for (name, levels), codes in zip(schema.levels.items(), self.codes.T, strict=True):
            columns[name] = pd.Categorical.from_codes(codes, _categories(levels))
        columns |= {name: column.array for name, column in self.raw.items()}

        place = {name: i for i, name in enumerate(schema.header)}
        order = sorted(columns, key=lambda name: place.get(name, len(place)))
        return pd.DataFrame({name: columns[name] for name in order}, pd.RangeIndex(len(self)))


def _categories(levels: list[str]) -> list[str] | list[int]:
    """The levels, and one more for all unseen ones. Whole numbers are numbers again.

    >>> _categories(["red", "7"]), _categories(["12", "7"])
    (['red', '7', '(unseen)'], [12, 7, -1])
    """
    if levels and all(level.isdecimal() for level in levels):
        return [*map(int, levels), -1]
    return [*levels, UNSEEN]

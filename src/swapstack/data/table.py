"""The compact table that every learner reads, and the schema that makes it from a DataFrame."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from swapstack.config.settings import Role
from swapstack.data import values
from swapstack.data.derive import derive, fit_recipe
from swapstack.data.read import require
from swapstack.data.roles import infer_role, listed_role
from swapstack.errors import InputError

LARGEST = float(np.finfo(np.float32).max)


class Schema(BaseModel):
    """What was learnt about the columns, without labels. It treats all later rows alike."""

    roles: dict[str, Role] = {}  # of the columns that are used
    recipes: dict[str, list[str]] = {}  # of those that stand for several
    numeric: list[str] = []
    ordinal: list[str] = []  # those of the numeric that have few values
    levels: dict[str, list[str]] = {}  # by categorical column, commonest first
    counts: dict[str, list[int]] = {}  # rows of each level

    @classmethod
    def fit(
        cls,
        frames: Sequence[pd.DataFrame],
        listed: Mapping[Role, Sequence[str]],
        date_format: str = "",
    ) -> Self:
        """Take roles from the first frame, and levels from all of them."""
        schema, train = cls(), frames[0]
        # In order of name, so that the order of a file's columns changes nothing.
        for name in sorted(train.columns, key=str.casefold):
            role = listed_role(name, listed) or infer_role(train[name])[0]
            if role != "drop":
                schema.roles[name] = role
            if role in ("date", "parts", "text"):
                schema.recipes[name] = fit_recipe(train[name], role, date_format)

        for columns in zip(*map(schema._plain_columns, frames), strict=True):
            name = str(columns[0].name)
            role = schema.roles.get(name) or _derived_role(pd.concat(columns, ignore_index=True))
            if role == "categorical":
                schema.levels[name], schema.counts[name] = _count_levels(columns)
            elif role != "drop":
                schema.numeric.append(name)
                schema.ordinal += [name] * (role == "ordinal")
        if not schema.names:
            raise InputError("No column is left to learn from: all are constant or dropped.")
        return schema

    @property
    def names(self) -> list[str]:
        return [*self.numeric, *self.levels]

    def table(self, frames: Sequence[pd.DataFrame]) -> "Table":
        """The rows of all the frames, one after another."""
        rows = sum(map(len, frames))
        numbers = np.empty((rows, len(self.numeric)), np.float32, order="F")
        codes = np.empty((rows, len(self.levels)), np.int32, order="F")
        place = {name: i for names in (self.numeric, self.levels) for i, name in enumerate(names)}
        for columns in zip(*map(self._plain_columns, frames), strict=True):
            name = str(columns[0].name)
            if name in self.levels:
                known = pd.Index(self.levels[name], dtype=object)
                codes[:, place[name]] = np.concatenate([_codes(c, known) for c in columns])
            elif name in place:
                joined = np.concatenate([values.numbers(column) for column in columns])
                numbers[:, place[name]] = joined.clip(-LARGEST, LARGEST)
        return Table(self, numbers, codes)

    def _plain_columns(self, frame: pd.DataFrame) -> Iterator[pd.Series]:
        for name, role in self.roles.items():
            column = require(frame, name, "Restore it, or list it in columns.drop and train again.")
            if name in self.recipes:
                yield from (part for _, part in derive(column, role, self.recipes[name]).items())
            else:
                yield column


@dataclass(frozen=True)
class Table:
    schema: Schema
    numbers: np.ndarray  # (rows, numeric columns) float32; NaN is missing
    codes: np.ndarray  # (rows, categorical columns) int32; -1 is missing, past the last is unseen

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: slice | np.ndarray) -> "Table":
        return Table(self.schema, self.numbers[rows], self.codes[rows])


def _derived_role(column: pd.Series) -> Role:
    """Pieces of dates, codes and texts are not cut further, and a word among them is no stray."""
    if values.numbers_and_words(column)[1].any():
        return "categorical"
    return infer_role(column.rename(""))[0]


def _count_levels(columns: Sequence[pd.Series]) -> tuple[list[str], list[int]]:
    counts = Counter[str]()
    for column in columns:
        index, levels = values.levels(column)
        for level, count in zip(levels, np.bincount(index + 1)[1:].tolist(), strict=True):
            counts[level] += count
    ranked = sorted(counts, key=lambda level: (-counts[level], level))
    return ranked, [counts[level] for level in ranked]


def _codes(column: pd.Series, known: pd.Index) -> np.ndarray:
    index, levels = values.levels(column)
    codes = known.get_indexer(levels)
    return np.append(np.where(codes < 0, len(known), codes), -1)[index]

"""The schema: what was learnt about the columns, and how it makes a Table of any rows."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from swapstack.config.settings import Role
from swapstack.errors import InputError
from swapstack.guess.roles import Listed, infer_role, listed_role
from swapstack.table import dates, values
from swapstack.table.derive import derive, fit_recipe
from swapstack.table.read import require
from swapstack.table.table import Table

LARGEST = float(np.finfo(np.float32).max)


class Schema(BaseModel):
    """What was learnt about the columns, without labels. It treats all later rows alike."""

    header: list[str] = []  # the columns as they came, used or not
    decimal: str = "."
    roles: dict[str, Role] = {}  # of the columns that are used
    recipes: dict[str, list[str]] = {}  # of those that stand for several
    numeric: list[str] = []
    ordinal: list[str] = []  # those of the numeric that have few values
    offsets: dict[str, float] = {}  # subtracted where float32 would merge values
    levels: dict[str, list[str]] = {}  # by categorical column, commonest first
    counts: dict[str, list[int]] = {}  # rows of each level
    cased: list[str] = []  # the categorical columns in which letter case matters

    @classmethod
    def fit(cls, frames: Sequence[pd.DataFrame], listed: Listed, date_format: str = "") -> Self:
        """Take roles from the first frame, and date formats and levels from all of them."""
        train = frames[0]
        schema = cls(header=list(train), decimal=train.attrs.get("decimal", "."))
        # In order of name, so that the order of a file's columns changes nothing.
        for name in sorted(train.columns, key=str.casefold):
            role = listed_role(name, listed) or infer_role(train[name])[0]
            if role != "drop":
                schema.roles[name] = role
            if role in ("date", "parts", "text"):
                columns = [frame[name] for frame in frames if name in frame]
                schema.recipes[name] = fit_recipe(columns, role, date_format)

        for plain in zip(*map(schema._plain_columns, frames), strict=True):
            name = str(plain[0].name)
            role = schema.roles.get(name) or _derived_role(pd.concat(plain, ignore_index=True))
            if role == "categorical":
                counts, cased = values.count_levels(plain)
                schema.levels[name], schema.counts[name] = list(counts), list(counts.values())
                if cased:
                    schema.cased.append(name)
            elif role != "drop":
                schema.numeric.append(name)
                if role == "ordinal":
                    schema.ordinal.append(name)
                if offset := _offset(plain[0]):
                    schema.offsets[name] = offset
        if not schema.names:
            raise InputError("No column is left to learn from: all are constant or dropped.")
        return schema

    @property
    def names(self) -> list[str]:
        return [*self.numeric, *self.levels]

    def origin(self, name: str) -> str:
        """The file's column that a column of the table comes from."""
        return name if name in self.roles else name.rpartition(".")[0]

    def table(self, frames: Sequence[pd.DataFrame]) -> Table:
        """The rows of all the frames, one after another."""
        ends = np.cumsum([len(frame) for frame in frames])
        numbers = np.empty((ends[-1], len(self.numeric)), np.float32, order="F")
        codes = np.empty((ends[-1], len(self.levels)), np.int32, order="F")
        place = {name: i for names in (self.numeric, self.levels) for i, name in enumerate(names)}
        for frame, end in zip(frames, ends, strict=True):
            rows = slice(end - len(frame), end)
            for column in self._plain_columns(frame):
                name = str(column.name)
                if name in self.levels:
                    cased = name in self.cased
                    codes[rows, place[name]] = values.codes(column, self.levels[name], cased)
                elif name in place:
                    shifted = values.numbers(column) - self.offsets.get(name, 0)
                    numbers[rows, place[name]] = shifted.clip(-LARGEST, LARGEST)
        raw = pd.concat(map(self._raw_columns, frames), ignore_index=True)
        return Table(self, numbers, codes, raw)

    def _raw_columns(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The texts and dates themselves, for stages that make more of them."""
        raw = pd.DataFrame(index=pd.RangeIndex(len(frame)))
        for name, role in self.roles.items():
            if role == "date":
                raw[name] = dates.parse(frame[name], self.recipes[name][0])
            elif role == "text":
                index, texts = values.spellings(frame[name])
                raw[name] = np.array([*texts.to_pylist(), ""], object)[index]
        return raw

    def _plain_columns(self, frame: pd.DataFrame) -> Iterator[pd.Series]:
        for name, role in self.roles.items():
            column = require(frame, name, "Restore it, or list it in columns.drop and train again.")
            if name in self.recipes:
                yield from (made for _, made in derive(column, role, self.recipes[name]).items())
            else:
                yield column


def _derived_role(column: pd.Series) -> Role:
    """Pieces of dates, codes and texts are not cut further, and a word among them is no stray."""
    if values.words(column).any():
        return "categorical"
    role = infer_role(column, computed=True)[0]
    return "numeric" if role == "date" else role


def _offset(column: pd.Series) -> float:
    """A middle value, if the numbers lie too far from 0 for float32 to tell them apart."""
    if column.dtype == np.float32:
        return 0.0
    numbers = values.numbers_and_words(values.sample(column))[0]
    if len(distinct := np.unique(numbers[np.abs(numbers) < LARGEST])) < 2:
        return 0.0
    low, middle, high = np.quantile(distinct, [0.25, 0.5, 0.75], method="lower")
    merges = len(np.unique(distinct.astype(np.float32))) < len(distinct)
    return float(middle) if merges and abs(middle) > 4 * (high - low) else 0.0

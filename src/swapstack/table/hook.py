"""The user's `add_features(frame)`, which sees all the rows at once and never the target."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field

from swapstack import usercode
from swapstack.errors import InputError
from swapstack.table import dates, values
from swapstack.table.read import Header, Sheet, read_together, require
from swapstack.table.schema import Listed, listed_role
from swapstack.table.sources import reading

NUMBER, BOOLEAN, TEXT = "number", "boolean", "text"  # any other type is a date's format


class Features(BaseModel):
    """What the function made of a run's rows, and all that it takes to give it new ones."""

    types: dict[str, str]  # of the columns that it gets
    made: Header  # the columns that it adds or changes
    removed: list[str]
    rows: Any = Field(None, exclude=True, repr=False)  # what it got
    test_rows: int  # how many of those, at the end, are the test file's

    def added_to(self, sheet: Sheet, reference: str, used: Collection[str]) -> Sheet:
        """New rows, with the made columns that are `used`. The function gets the run's rows too.

        A new row that is one of the test file's keeps its place among them, so that counts and
        ranks come out as they did in the run.
        """
        with reading(sheet.source):
            for name in self.types:
                require(sheet.frame, name, f"Restore it: add_features in {reference} may use it.")
        texts = [name for name, kind in self.types.items() if kind == TEXT]
        stored = self.rows.astype(dict.fromkeys(texts, object))
        both = pd.concat([stored, _real_types([sheet], self.types)], ignore_index=True)
        both = both.fillna(dict.fromkeys(texts, np.nan))  # Parquet gives None for a missing text
        end = len(stored)
        start = end - self.test_rows
        twin = _identities(both[start:end]).get_indexer(_identities(both[end:]))
        is_new = twin < 0
        place = np.where(is_new, end + np.cumsum(is_new) - 1, start + twin)
        both = both[np.append(np.ones(end, bool), is_new)].reset_index(drop=True)

        result = _call(both, reference)[0].iloc[place]
        names = [name for name in self.made if name in used]
        with reading(f"What add_features in {reference} returns"):
            for name in names:
                require(result, name, "It must make the same columns for any rows.")
        return sheet.with_columns(_as_read(result[names], self.made).frame)


def fit_features(
    sheets: Sequence[Sheet], test_rows: int, reference: str, listed: Listed, date_format: str
) -> tuple[Features, list[Sheet]]:
    """The sheets gain the function's columns. Those that it removes stay, for the folds."""
    shared = [name for name in sheets[0].frame if not test_rows or name in sheets[-1].frame]
    types = _column_types(sheets, shared, listed, date_format)
    given = _real_types(sheets, types)
    result, names = _call(given, reference)
    made = _as_read(result[names])
    removed = [name for name in given if name not in result]
    gained, start = [], 0
    for sheet in sheets:
        end = start + len(sheet.frame)
        gained.append(sheet.with_columns(made.frame[start:end]))
        start = end
    features = Features(
        types=types, made=made.header, removed=removed, rows=given, test_rows=test_rows
    )
    return features, gained


def _column_types(
    sheets: Sequence[Sheet], names: Sequence[str], listed: Listed, date_format: str
) -> dict[str, str]:
    """The one type that each of these columns has in all the sheets."""
    types = {}
    for name in names:
        columns = [sheet.frame[name] for sheet in sheets if name in sheet.frame]
        role = listed_role(name, listed)
        written = [column for column in columns if column.dtype.kind != "f"]
        if role == "date" or (not role and dates.looks_like_dates(columns[0])):
            with reading(sheets[0].source):
                types[name] = dates.fit_format(columns, date_format)
        elif not all(map(_is_numbers, written)):
            types[name] = TEXT
        elif written and all({*values.levels(c)[1]} <= {"True", "False"} for c in written):
            types[name] = BOOLEAN
        else:
            types[name] = NUMBER
    return types


def _real_types(sheets: Sequence[Sheet], types: Mapping[str, str]) -> pd.DataFrame:
    """The rows of all the sheets, with numbers, booleans, dates and text as pandas holds them."""
    columns = {}
    for name, kind in types.items():
        parts = []
        for sheet in sheets:
            column = sheet.frame.get(name, pd.Series(np.nan, sheet.frame.index))
            with reading(sheet.source):
                parts.append(_convert(column, kind))
        columns[name] = pd.concat(parts, ignore_index=True)
    return pd.DataFrame(columns, copy=False)


def _call(rows: pd.DataFrame, reference: str) -> tuple[pd.DataFrame, list[str]]:
    """What the user's function returns, and the names of the columns that it added or changed."""
    file, name = usercode.split(reference)
    function = usercode.load(f"{file or reference}:{name or 'add_features'}")
    rows = rows.astype({name: _narrowest(column) for name, column in rows.items()})
    with usercode.running(file):
        result = function(rows.copy())
    if not isinstance(result, pd.DataFrame) or not result.index.equals(rows.index):
        raise InputError(
            f"add_features in {file} must return a DataFrame of the same rows, in order."
        )
    result = result.rename(columns=lambda name: " ".join(str(name).split()))
    if not result.columns.is_unique:
        raise InputError(f"add_features in {file} returned two columns of one name.")
    names = [name for name in result if name not in rows or not result[name].equals(rows[name])]
    if any(_shuffled(rows[name], result[name]) for name in names if name in rows):
        raise InputError(f"add_features in {file} must keep the rows in their order.")
    return result, names


def _as_read(made: pd.DataFrame, like: Header | None = None) -> Sheet:
    """The function's columns, read like those of any other frame."""
    label, made = "what add_features returns", made.reset_index(drop=True)
    if made.columns.empty:
        return Sheet(label, made)
    return read_together({label: made}, like=like, decimal=".")[0]


def _is_numbers(column: pd.Series) -> bool:
    """Whether floats can stand for these texts, as they can for most ids."""
    numbers, words = values.numbers_and_words(column)
    return not (words | (np.abs(numbers) >= values.EXACT)).any()


def _convert(column: pd.Series, kind: str) -> pd.Series:
    if kind in (NUMBER, BOOLEAN):
        return pd.Series(values.numbers(column), dtype=float if kind == NUMBER else "boolean")
    if kind != TEXT:
        return dates.parse(column, kind)
    index, texts = values.spellings(column)
    return pd.Series(np.array([*texts.to_pylist(), np.nan], object)[index], dtype=object)


def _narrowest(column: pd.Series) -> object:
    """Plain booleans and integers where no cell is missing, as `pd.read_csv` gives."""
    if column.dtype == "boolean" and not column.hasnans:
        return bool
    if column.dtype.kind == "f" and (column.abs() < values.EXACT).all() and not (column % 1).any():
        return np.int64
    return column.dtype


def _shuffled(before: pd.Series, after: pd.Series) -> bool:
    """Sorting and then resetting the index would pair each row with another's label."""
    if before.dtype != after.dtype or before.nunique() < len(before) / 2:
        return False
    old, new = (pd.util.hash_pandas_object(c, index=False).to_numpy() for c in (before, after))
    return np.array_equal(np.sort(old), np.sort(new)) and not np.array_equal(old, new)


def _identities(rows: pd.DataFrame) -> pd.MultiIndex:
    """Each row's hash, and how many equal rows come before it."""
    keys = pd.util.hash_pandas_object(rows, index=False)
    return pd.MultiIndex.from_arrays([keys, keys.groupby(keys).cumcount()])

"""The user's `add_features(frame)`, which sees all the rows at once and never the target."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from swapstack import usercode
from swapstack.errors import InputError
from swapstack.table import dates, values
from swapstack.table.read import Sheet, read, require
from swapstack.table.schema import Listed, listed_role
from swapstack.table.sources import reading

NUMBER, BOOLEAN, TEXT = "number", "boolean", "text"  # any other type is a date's format


def column_types(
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


def real_types(sheets: Sequence[Sheet], types: Mapping[str, str]) -> pd.DataFrame:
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


def add_features(rows: pd.DataFrame, reference: str) -> tuple[pd.DataFrame, list[str]]:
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


def for_new_rows(
    sheet: Sheet, stored: pd.DataFrame, test_rows: int, types: Mapping[str, str], reference: str
) -> pd.DataFrame:
    """What the function makes of new rows, when it gets them after a run's `stored` rows.

    The last `test_rows` of those are the test file's. A new row that is one of them keeps its
    place, so that counts and ranks come out as they did in the run.
    """
    with reading(sheet.source):
        for name in types:
            require(sheet.frame, name, f"Restore it: add_features in {reference} may use it.")
    texts = [name for name in types if types[name] == TEXT]
    stored = stored.astype(dict.fromkeys(texts, object))
    both = pd.concat([stored, real_types([sheet], types)], ignore_index=True)
    both = both.fillna(dict.fromkeys(texts, np.nan))  # Parquet gives None for a missing text
    end = len(stored)
    start = end - test_rows
    twin = _identities(both[start:end]).get_indexer(_identities(both[end:]))
    is_new = twin < 0
    place = np.where(is_new, end + np.cumsum(is_new) - 1, start + twin)
    both = both[np.append(np.ones(end, bool), is_new)].reset_index(drop=True)
    return add_features(both, reference)[0].iloc[place]


def with_columns(sheet: Sheet, made: pd.DataFrame) -> Sheet:
    """The sheet with the columns `made` for its rows, read like those of any other frame."""
    if made.columns.empty:
        return sheet
    new = read(made.reset_index(drop=True), "what add_features returns", decimal=".")
    kept = sheet.frame.drop(columns=list(new), errors="ignore")
    return replace(sheet, frame=pd.concat([kept, new], axis=1))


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

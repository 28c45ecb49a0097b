"""Side tables: each row gains the columns of the side table's row with the same key."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field

from swapstack.errors import InputError
from swapstack.table import dates, values
from swapstack.table.read import Sheet, require
from swapstack.table.sources import reading

CURE = "Correct `on` in the setting `join`."


class Side(BaseModel):
    """A side table that is ready to be looked up."""

    on: list[str]
    formats: dict[str, str]  # of the keys that are dates, in the files that it is joined to
    # A row for each key, indexed by its hash, and then the row for any other key.
    columns: Any = Field(None, exclude=True, repr=False)

    def added_to(self, sheet: Sheet) -> Sheet:
        with reading(sheet.source):
            keys = hash_keys(sheet.frame, self.on, self.formats)
        place = self.columns.index[:-1].get_indexer(keys)  # -1, the last row, for another key
        return sheet.with_columns(self.columns.iloc[place])


def fit_side(
    side: Sheet, prefix: str, on: Sequence[str], sheets: Sequence[Sheet], date_format: str
) -> Side:
    """Its columns are named `prefix.column`. `sheets` are the files that it will be joined to."""
    with reading(sheets[0].source):
        formats = key_formats([sheet.frame for sheet in sheets], on, date_format)
    with reading(side.source):
        keys = hash_keys(side.frame, on, key_formats([side.frame], on, date_format))
        has_key = keys > 0
        columns = side.frame.drop(columns=list(on))[has_key].set_axis(keys[has_key])
        is_aggregated = columns.index.has_duplicates or columns.columns.empty
        if is_aggregated:
            columns = _aggregate(columns, date_format)
    with reading(sheets[0].source):
        own = hash_keys(sheets[0].frame, on, formats)
    if not columns.index.isin(own).any():
        raise InputError(
            f"No row of {side.source} matches one of {sheets[0].source} in {', '.join(on)}. "
            "Write the keys alike in both, or correct `on` in the setting `join`."
        )
    columns = columns.reindex(np.append(columns.index, np.uint64(0)))
    if is_aggregated:
        columns["rows"] = columns["rows"].fillna(0)
    return Side(on=list(on), formats=formats, columns=columns.add_prefix(f"{prefix}."))


def key_formats(
    frames: Sequence[pd.DataFrame], on: Sequence[str], date_format: str
) -> dict[str, str]:
    """Dates match by what they mean, since each file may spell them in its own way."""
    formats = {}
    for name in on:
        if dates.looks_like_dates(require(frames[0], name, CURE)):
            columns = [frame[name] for frame in frames if name in frame]
            formats[name] = dates.fit_format(columns, date_format)
    return formats


def hash_keys(frame: pd.DataFrame, on: Sequence[str], formats: dict[str, str]) -> np.ndarray:
    """A hash of each row's key, the same in any file. It is 0 if a part of the key is missing."""
    keys = pd.DataFrame({name: require(frame, name, CURE) for name in on})
    for name in formats.keys() & set(on):
        keys[name] = dates.days(dates.parse(keys[name], formats[name]))
    return np.where(keys.isna().any(axis=1), np.uint64(0), values.row_keys(keys, on))


def _aggregate(columns: pd.DataFrame, date_format: str) -> pd.DataFrame:
    """One row for each key of the index."""
    group, keys = pd.factorize(columns.index)
    made = {"rows": pd.Series(np.bincount(group), dtype=float)}
    for name, column in columns.reset_index(drop=True).items():
        if dates.looks_like_dates(column):
            when = dates.parse(column, dates.fit_format([column], date_format))
            days = pd.Series(dates.days(when)).groupby(group)
            made |= {f"{name}.first": days.min(), f"{name}.last": days.max()}
            continue
        numbers, words = values.numbers_and_words(column)
        if words.any():
            made[f"{name}.distinct"] = column.groupby(group).nunique().astype(float)
            made[f"{name}.commonest"] = _commonest(column, group)
        if words.sum() <= np.isfinite(numbers).sum():  # a stray word does not hide the numbers
            by_key = pd.Series(numbers).groupby(group)
            made |= {f"{name}.{how}": by_key.agg(how) for how in ("mean", "min", "max", "sum")}
    return pd.DataFrame(made).set_axis(keys)


def _commonest(column: pd.Series, group: np.ndarray) -> pd.Series:
    """Each group's commonest level. A tie goes to the first in alphabetical order."""
    levels = column.cat.reorder_categories(sorted(column.cat.categories))
    pairs = pd.DataFrame({"group": group, "level": levels})
    counts = pairs.groupby(["group", "level"], observed=True).size()
    ranked = counts.sort_values(ascending=False, kind="stable").index.to_frame(index=False)
    return ranked.drop_duplicates("group").set_index("group")["level"]

"""Row ids, which stay text exactly as written, and tables that are matched by them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from swapstack.data import values
from swapstack.data.read import read, require
from swapstack.data.sources import Source
from swapstack.errors import InputError


def row_ids(frame: pd.DataFrame, name: str, first_row: int = 0) -> pd.Index:
    """The id column, checked. Without one, rows are numbered."""
    if not name:
        return pd.Index(first_row + np.arange(len(frame)), name="id").astype(str)
    column = require(frame, name, "Correct the setting `id`, or the file.")
    if column.isna().any():
        raise InputError(f"{values.where(column)} has no id in row {column.isna().argmax() + 1}.")
    if (repeated := column.duplicated()).any():
        raise InputError(
            f"{values.where(column)} repeats the id {column[repeated].iloc[0]!r} in row "
            f"{repeated.argmax() + 1}. Remove that row, or correct the setting `id`."
        )
    return pd.Index(column.cat.categories.take(column.cat.codes), name=name)


def read_by_id(source: Source, ids: pd.Index, names: Sequence[str] = ()) -> pd.DataFrame:
    """The other columns of a table that has a row for each of `ids`, in their order."""
    frame = read(source, text=[str(ids.name), "id"], names=names)
    name = str(ids.name) if ids.name in frame or "id" not in frame else "id"
    rows = row_ids(frame, name).get_indexer(ids)
    if (rows < 0).any():
        raise InputError(f"{source} lacks {(rows < 0).sum()} ids, such as {ids[rows < 0][0]!r}.")
    return frame.drop(columns=name).iloc[rows].reset_index(drop=True)

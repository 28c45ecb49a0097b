"""Row ids, which stay text exactly as written, and the row of totals that is no row of data."""

import re

import numpy as np
import pandas as pd

from swapstack.table import values
from swapstack.table.read import require
from swapstack.table.sources import TableError

TOTAL = r"(?i)(grand |sub)?totals?:?|sum|average|mean"


def row_ids(frame: pd.DataFrame, name: str, first_row: int = 0) -> pd.Index:
    """The id column, checked. Without one, rows are numbered."""
    if not name:
        return pd.Index(first_row + np.arange(len(frame)), name="id").astype(str)
    column = require(frame, name, "Correct the setting `id`, or the file.")
    values.refuse(column, column.isna(), "has no id in row {row}.")
    cure = "Remove that row, or correct the setting `id`."
    values.refuse(column, column.duplicated(), "repeats the id {cell!r} in row {row}. " + cure)
    return pd.Index(column.cat.categories.take(column.cat.codes), name=name)


def refuse_totals(frame: pd.DataFrame, id_name: str) -> None:
    """Refuse the row of sums that a spreadsheet adds under a table."""
    if len(frame) < 2:
        return
    label = frame[id_name if id_name in frame else frame.columns[0]].iloc[-1]
    named = id_name in frame and re.fullmatch(TOTAL, str(label))  # elsewhere it may be a level
    filled = [c for _, c in frame.items() if c.dtype.kind == "f" and pd.notna(c.iloc[-1])]
    sums = sum(_ends_with_sum(column.to_numpy()) for column in filled)
    if named or sums > len(filled) / 2:
        raise TableError(
            f"The last row of the table (row {len(frame):,}, {label!r}) "
            "is a total of the rows above it. Remove it."
        )


def _ends_with_sum(numbers: np.ndarray) -> bool:
    total = np.nansum(numbers[:-1], dtype=np.float64)
    # A few small numbers may add up to the last by chance.
    return abs(numbers[-1] - total) < 1e-4 * abs(total) and len(np.unique(numbers)) > 8

"""Row ids, which stay text exactly as written, and the row of totals that is no row of data."""

import re

import numpy as np
import pandas as pd

from swapstack.table import values
from swapstack.table.read import ID_PART, require
from swapstack.table.sources import TableError

TOTAL = r"(?i)(grand |sub)?totals?:?|sum|average|mean"


def row_ids(frame: pd.DataFrame, name: str, first_row: int = 0) -> pd.Index:
    """The id column, checked. Without one, rows are numbered."""
    if not name:
        return pd.Index(first_row + np.arange(len(frame)), name="id").astype(str)
    parts = re.findall(ID_PART, name)
    for needed in parts or [name]:
        require(frame, needed, "Correct the setting `id`, or the file.")
    column = frame[name]
    values.refuse(column, column.isna(), "has no id in row {row}.")
    cure = "Remove that row, or correct the setting `id`."
    values.refuse(column, column.duplicated(), "repeats the id {cell!r} in row {row}. " + cure)
    return pd.Index(column.astype(str), name="id" if parts else name)


def training_ids(frame: pd.DataFrame, name: str) -> pd.Index:
    """A joined id is for matching the sample. Training rows that it does not suit are numbered."""
    if re.search(ID_PART, name):
        suits = name in frame and frame[name].is_unique and not frame[name].hasnans
        return row_ids(frame, name if suits else "")
    return row_ids(frame, name)


def row_numbers(ids: pd.Index) -> np.ndarray | None:
    """The row that each id stands for, if the ids count rows from some number on.

    >>> row_numbers(pd.Index(["test_2", "test_1"])), row_numbers(pd.Index(["1_1", "2_2"]))
    (array([1, 0]), None)
    """
    prefix = re.sub(r"\d.*", "", ids[0])
    numbers = pd.to_numeric(ids.str.removeprefix(prefix), errors="coerce").to_numpy(float)
    rows = numbers - numbers.min()
    return rows.astype(int) if np.array_equal(np.sort(rows), np.arange(len(ids))) else None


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

"""The one reader of users' tables: CSV, gzip, zip, Parquet and frames, as people save them."""

import os
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from swapstack.config.load import matches
from swapstack.errors import InputError, suggest
from swapstack.table.arrow import plain, to_arrow
from swapstack.table.cells import decimal_mark, typed
from swapstack.table.load import load
from swapstack.table.sources import reading

Missing = Sequence[str] | Mapping[str, Sequence[str]]  # markers for all columns, or by column


def read(rows: Any, label: str = "the frame", **options: Any) -> pd.DataFrame:
    """One file or frame. The options are those of `read_together`."""
    return read_together({label: rows}, **options)[0]


def read_together(
    sources: Mapping[str, Any],
    *,
    names: Sequence[str] = (),
    text: Sequence[str] = (),
    all_text: bool = False,
    index: str = "",
    missing: Missing = (),
    decimal: str = "",
    usual_decimal: str = "",
    skip: Callable[[str], bool] = lambda name: False,
) -> list[pd.DataFrame]:
    """Tables whose columns are floats where all their cells are numbers, and else categories.

    `sources` holds paths or frames, and its keys name the frames in messages. Columns in `text`,
    or `all_text`, stay as written. A header takes the spelling of `text`, `names` or the first
    table, whatever its letter case. If no column is called `index`, an unnamed first one is.
    A table whose own numbers leave the decimal mark open takes that of the others, or else
    `usual_decimal`. Columns for which `skip` is true are left out.
    """
    loaded, known = [], [*text, *names]
    for label, rows in sources.items():
        columns, attrs = _columns(rows, label, known, index)
        known += list(columns)
        loaded.append(({n: c for n, c in columns.items() if n in text or not skip(n)}, attrs))
        del columns

    marks = [("", "") if decimal or all_text else decimal_mark(table) for table, _ in loaded]
    shared = decimal or usual_decimal or next((mark for mark, _ in marks if mark), "")
    frames = []
    for (columns, attrs), (mark, unclear) in zip(loaded, marks, strict=True):
        if unclear and not (mark or shared):
            raise InputError(
                f"{attrs['source']}: the comma of {unclear} may mark decimals or thousands. "
                'Set decimal = "," or decimal = "." to say which is the decimal mark.'
            )
        attrs["decimal"] = mark or shared or "."
        cells = {}
        for name in list(columns):  # one at a time, so that the text is freed as the numbers grow
            as_written, absent = all_text or name in text, markers(missing, name)
            cells[name] = typed(columns.pop(name), as_written, absent, attrs["decimal"])
        frames.append(pd.DataFrame(cells, copy=False))
        frames[-1].attrs = attrs
        pa.default_memory_pool().release_unused()
    return frames


def markers(missing: Missing, name: str) -> list[str]:
    """The texts that stand for an empty cell in this column."""
    if not isinstance(missing, Mapping):
        return list(missing)
    return [text for pattern in missing if matches(name, pattern) for text in missing[pattern]]


def is_path(rows: Any) -> bool:
    return isinstance(rows, str | os.PathLike | zipfile.Path)


def require(frame: pd.DataFrame, name: str, cure: str) -> pd.Series:
    """The column of that name, or a message that says which file lacks it."""
    if name not in frame:
        where = frame.attrs.get("source", "The table")
        raise InputError(f"{where} has no column {name!r}.{suggest(name, frame.columns)} {cure}")
    return frame[name]


def _columns(
    rows: Any, label: str, known: Sequence[str], index: str
) -> tuple[dict[str, pa.ChunkedArray], dict[str, Any]]:
    """The columns by name; and the source's name, and the roles that column types call for."""
    if is_path(rows):
        source = rows if isinstance(rows, zipfile.Path) else Path(rows)
        with reading(source):
            table, label = load(source), str(source)
    else:
        table = to_arrow(rows, label)
    columns, roles = {}, {}
    for i, name in _header(table, known, index, label).items():
        columns[name], role = plain(table.column(i))
        if role:
            roles[name] = role
    return columns, {"source": label, "roles": roles}


def _header(table: pa.Table, known: Sequence[str], index: str, source: str) -> dict[int, str]:
    """The name of each column that is not a saved index or a spreadsheet's empty margin."""
    spelling = {name.casefold(): name for name in known}
    header: dict[int, str] = {}
    for i, written in enumerate(table.column_names):
        name = " ".join(written.split())
        if re.fullmatch(r"(Unnamed: [\d.]+|__index_level_\d+__)?", name):
            lower = [other.casefold() for other in table.column_names]
            if index and not i and not suggest(index.casefold(), lower):  # not for a misspelt id
                header[i] = index
                continue
            cells = pd.Series(typed(plain(table.column(i))[0], False, (), "."))
            if cells.isna().all() or (cells.is_unique and cells.dtype in (np.float32, np.float64)):
                continue
            name = f"column_{i + 1}"
        header[i] = name if name in known else spelling.get(name.casefold(), name)
    for name, count in Counter(header.values()).items():
        if count > 1:
            raise InputError(f"{source} has {count} columns called {name!r}. Rename or drop one.")
    return header

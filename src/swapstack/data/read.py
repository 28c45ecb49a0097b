"""The one reader of users' tables: CSV, gzip, zip and Parquet, as people save them."""

import csv
import gzip
import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import reduce
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from swapstack.data.sources import Source, reading, tables
from swapstack.data.values import decimal_mark, typed
from swapstack.errors import InputError, suggest

TEXT = pa.dictionary(pa.int32(), pa.string())


def read(
    source: Source,
    *,
    names: Sequence[str] = (),
    text: Sequence[str] = (),
    all_text: bool = False,
    missing: Sequence[str] = (),
    decimal: str = "",
    skip: Callable[[str], bool] = lambda name: False,
) -> pd.DataFrame:
    """A table whose columns are floats where all their cells are numbers, and else categories.

    Columns in `text`, or `all_text`, stay as written. Those in `text` or `names` take that
    spelling, whatever their letter case in the header. `missing` lists further markers of an empty
    cell, `decimal` settles the decimal mark, and columns for which `skip` is true are left out.
    """
    with reading(source):
        table = _load(source)
    header = _header(table, [*text, *names], source)
    text = list(header.values()) if all_text else text
    columns = {
        name: table.column(i) for i, name in header.items() if name in text or not skip(name)
    }
    del table
    decimal = decimal or ("." if all_text else decimal_mark(columns, str(source)))
    # One column at a time, so that the text is freed as the numbers grow.
    frame = pd.DataFrame(
        {name: typed(columns.pop(name), name in text, missing, decimal) for name in list(columns)},
        copy=False,
    )
    pa.default_memory_pool().release_unused()
    frame.attrs = {"source": str(source), "decimal": decimal}
    return frame


def require(frame: pd.DataFrame, name: str, cure: str) -> pd.Series:
    """The column of that name, or a message that says which file lacks it."""
    if name not in frame:
        where = frame.attrs.get("source", "The table")
        raise InputError(f"{where} has no column {name!r}.{suggest(name, frame.columns)} {cure}")
    return frame[name]


def _load(source: Source) -> pa.Table:
    name = source.name.lower()
    if name.endswith(".zip"):
        if len(inside := tables(source)) != 1:
            raise InputError(f"{source} holds {len(inside)} tables. Unpack it and name one.")
        return _load(inside[0])
    try:
        with source.open("rb") as file:
            if name.endswith((".parquet", ".pq")):
                return pyarrow.parquet.read_table(file)
            return _load_csv(gzip.open(file) if name.endswith(".gz") else file, source)
    except (UnicodeError, csv.Error, pa.ArrowInvalid) as error:
        if isinstance(error, UnicodeError) or "UTF8" in str(error):
            raise InputError(f"{source} is not UTF-8 text. Save it as CSV UTF-8.") from None
        raise InputError(f"{source} is not a whole table: {error}") from None


def _load_csv(file: IO[bytes] | gzip.GzipFile, source: Source) -> pa.Table:
    lines = (file.read(1 << 17) + file.readline()).splitlines(keepends=True)[:200]
    top = [line.decode("utf-8-sig") for line in lines]
    _, separator, header, header_line = max(_layout(top, mark) for mark in ",;\t|")
    file.seek(sum(map(len, lines[:header_line])))
    if not header or not file.read(1):
        raise InputError(f"{source} has no rows under a header.")
    file.seek(sum(map(len, lines[:header_line])))

    numbered = [str(i) for i in range(len(header))]
    table = pyarrow.csv.read_csv(
        file,
        # Threads that call back into Python can outlive an error, and abort the process at exit.
        pyarrow.csv.ReadOptions(column_names=numbered, block_size=1 << 24, use_threads=False),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            invalid_row_handler=lambda row: "error" if row.text.strip(" \t,;") else "skip",
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(numbered, TEXT)),
    )
    return _without_empty_rows(table).rename_columns(header)


def _layout(lines: list[str], separator: str) -> tuple[Any, str, list[str], int]:
    """How well a separator fits the top of a file, then the header and the line that it ends on."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        rows = [(row, reader.line_num) for row in reader if "".join(row).strip()]
    except csv.Error:  # with the wrong separator, a stray quote swallows the file
        rows = []
    widths = Counter(len(row) for row, _ in rows)
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    # A title is narrower than the table or, when a spreadsheet pads it, mostly empty. A header
    # of nearly the right width is taken, so that the parser reports it and no row is lost.
    for row, line in rows:
        filled = sum(bool(cell.strip()) for cell in row)
        if filled > min(width / 2, 2):
            return (width > 1, widths[width], width, separator == ","), separator, row, line
    return (), separator, [], 0


def _without_empty_rows(table: pa.Table) -> pa.Table:
    def blank(column: pa.ChunkedArray) -> pa.ChunkedArray:
        return pc.equal(pc.utf8_trim_whitespace(column.cast(pa.string())), "")

    if not pc.any(blank(table.column(0))).as_py():
        return table
    return table.filter(pc.invert(reduce(pc.and_, map(blank, table.columns))))


def _header(table: pa.Table, known: Sequence[str], source: Source) -> dict[int, str]:
    """The name of each column that is not a saved index or a spreadsheet's empty margin."""
    spelling = {name.casefold(): name for name in known}
    header = {}
    for i, written in enumerate(table.column_names):
        name = " ".join(written.split())
        if re.fullmatch(r"(Unnamed: [\d.]+|__index_level_\d+__)?", name):
            cells = pd.Series(typed(table.column(i), False, (), "."))
            if cells.isna().all() or (cells.is_unique and cells.dtype in (np.float32, np.float64)):
                continue
            name = f"column_{i + 1}"
        header[i] = name if name in known else spelling.get(name.casefold(), name)
    for name, count in Counter(header.values()).items():
        if count > 1:
            raise InputError(f"{source} has {count} columns called {name!r}. Rename or drop one.")
    return header

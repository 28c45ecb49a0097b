"""A CSV, gzip, zip or Parquet file as an Arrow table. The cells of a CSV file stay text."""

import csv
import gzip
from collections import Counter
from functools import reduce
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from swapstack.errors import InputError
from swapstack.table.sources import Source, tables

TEXT = pa.dictionary(pa.int32(), pa.string())


def load(source: Source) -> pa.Table:
    name = source.name.lower()
    if name.endswith(".zip"):
        if len(inside := tables(source)) != 1:
            raise InputError(f"{source} holds {len(inside)} tables. Unpack it and name one.")
        return load(inside[0])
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
    start = sum(map(len, lines[:header_line]))
    file.seek(start)
    if not header or not file.read(1):
        raise InputError(f"{source} has no rows under a header.")
    file.seek(start)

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

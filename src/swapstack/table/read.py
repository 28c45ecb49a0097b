"""The one reader of tables: CSV, gzip, zip, Parquet and frames, as people save them."""

import csv
import gzip
import os
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from swapstack.config.load import matches
from swapstack.errors import InputError, suggest
from swapstack.table import values
from swapstack.table.sources import Source, TableError, reading, tables

Missing = Sequence[str] | Mapping[str, Sequence[str]]  # markers for all columns, or by column
Columns = dict[str, pa.ChunkedArray]
Header = dict[str, bool]  # each column, and whether it was read as words
Skip = Callable[[str], bool]  # whether a column is of no use, by its name
ID_PART = r"\{([^{}]+)\}"  # a column in an id that is joined from several: {Store}_{Date}
NESTED = "lists, records or bytes"  # stands in every cell of a column of such things


@dataclass
class Sheet:
    """A file or frame as read: a column of numbers is floats, and any other is categories."""

    source: str  # what messages call it
    frame: pd.DataFrame
    decimal: str = "."

    @property
    def header(self) -> Header:
        return {name: dtype.kind != "f" for name, dtype in self.frame.dtypes.items()}

    def without(self, names: Sequence[str]) -> "Sheet":
        return replace(self, frame=self.frame.drop(columns=names, errors="ignore"))

    def with_columns(self, new: pd.DataFrame) -> "Sheet":
        kept = self.without(list(new)).frame
        return replace(self, frame=pd.concat([kept, new.set_axis(kept.index)], axis=1))


def read(rows: Any, label: str = "the frame", **options: Any) -> pd.DataFrame:
    """One file or frame. The options are those of `read_together`."""
    return read_together({label: rows}, **options)[0].frame


def read_together(
    sources: Mapping[str, Any],
    *,
    like: Header | None = None,
    names: Sequence[str] = (),
    text: Sequence[str] = (),
    all_text: bool = False,
    index: str = "",
    missing: Missing = (),
    decimal: str = "",
    usual_decimal: str = "",
    skip: Skip | None = None,
) -> list[Sheet]:
    """`sources` holds paths or frames, and its keys name the frames in messages.

    A column is spelt, and read as words or numbers, as in `like` or else in the first table.
    Those in `text`, or `all_text`, stay as written. `text` and `names` give spellings too.
    If no column is called `index`, an unnamed first one is; or, for an `index` such as
    "{Store}_{Date}", those columns joined are.
    A table whose own numbers leave the decimal mark open takes `usual_decimal`, or else that of
    the others. A CSV file's columns for which `skip` is true are not read.
    """
    labels = [str(rows) if is_path(rows) else label for label, rows in sources.items()]
    as_words = dict(like or {})
    known = [*as_words, *text, *names, *re.findall(ID_PART, index)]
    loaded = []
    for label, rows in zip(labels, sources.values(), strict=True):
        with reading(label):
            loaded.append(_named(to_arrow(rows, label, skip), known, index))
        known += list(loaded[-1])

    if all_text:
        decimal = "."
    marks = [decimal or values.decimal_mark(_not_words(table, as_words)) for table in loaded]
    shared = usual_decimal or next((mark for mark in marks if mark), "")
    sheets = []
    for label, columns, mark in zip(labels, loaded, marks, strict=True):
        with reading(label):
            if not (mark or shared):
                values.refuse_bare_commas(_not_words(columns, as_words))
            mark = mark or shared or "."
            cells = {}
            for name in list(columns):  # one at a time, to free the text as the numbers grow
                if all_text or name in text:
                    cells[name] = values.as_written(columns.pop(name))
                else:
                    own = markers(missing, name)
                    cells[name] = values.typed(columns.pop(name), own, mark, as_words.get(name))
                pa.default_memory_pool().release_unused()
        sheets.append(Sheet(label, pd.DataFrame(cells, copy=False), mark))
        as_words = sheets[-1].header | as_words
    return sheets


def markers(missing: Missing, name: str) -> list[str]:
    """The texts that stand for an empty cell in this column."""
    if not isinstance(missing, Mapping):
        return list(missing)
    return [text for pattern in missing if matches(name, pattern) for text in missing[pattern]]


def require(frame: pd.DataFrame, name: str, cure: str) -> pd.Series:
    """The column of that name, or a message that says how to supply it."""
    if name not in frame:
        raise TableError(f"The table has no column {name!r}.{suggest(name, frame.columns)} {cure}")
    return frame[name]


def is_path(rows: Any) -> bool:
    return isinstance(rows, str | os.PathLike | zipfile.Path)


def to_arrow(rows: Any, label: str, skip: Skip | None = None) -> pa.Table:
    """A path, a pandas or polars frame, an array or a list of rows. A CSV file's cells are text."""
    if is_path(rows):
        return _from_file(rows if isinstance(rows, zipfile.Path) else Path(rows), skip)
    if hasattr(rows, "__arrow_c_stream__") and not isinstance(rows, pd.DataFrame | pd.Series):
        table = rows.to_arrow() if hasattr(rows, "to_arrow") else pa.table(rows)
    else:
        try:
            frame = _with_index(pd.DataFrame(rows))
        except (ValueError, TypeError) as error:
            raise InputError(f"Cannot read {label}: {error}. Pass a DataFrame or a path.") from None
        arrays = [_from_series(column) for _, column in frame.items()]
        table = pa.table(arrays, names=[str(name) for name in frame])
    if not (table.num_rows and table.num_columns):
        raise InputError(f"There are no rows or no columns in {label}.")
    return table


def _not_words(columns: Columns, as_words: Header) -> Columns:
    return {name: column for name, column in columns.items() if not as_words.get(name)}


def _with_index(frame: pd.DataFrame) -> pd.DataFrame:
    """An index becomes a column if it has a name, or holds dates."""
    if isinstance(frame.index, pd.DatetimeIndex | pd.PeriodIndex) and not frame.index.name:
        taken = any(str(name).casefold() == "date" for name in frame)
        frame = frame.rename_axis("index" if taken else "date")
    named = [name for name in frame.index.names if name and name not in frame]
    return frame.reset_index(named) if named else frame


def _from_series(column: pd.Series) -> pa.Array:
    try:
        array = pa.array(column, from_pandas=True)
        # Arrow would turn times from several zones into those of one, and has types of its own
        # for periods and intervals.
        zoned = column.dtype == object and getattr(array.type, "tz", None)
        special = isinstance(getattr(array.type, "value_type", array.type), pa.ExtensionType)
        if not (zoned or special):
            return array
    except (pa.ArrowException, OverflowError, TypeError):  # cells of several types
        pass
    return pa.array(column.astype(object).map(str).to_numpy(object), mask=column.isna().to_numpy())


def _from_file(source: Source, skip: Skip | None) -> pa.Table:
    name = source.name.lower()
    if name.endswith(".zip"):
        inside = tables(source)
        if len(inside) != 1:
            raise InputError(f"{source} holds {len(inside)} tables. Unpack it and name one.")
        return _from_file(inside[0], skip)
    try:
        with source.open("rb") as file:
            if name.endswith((".parquet", ".pq")):
                return pyarrow.parquet.read_table(file)
            return _from_csv(gzip.open(file) if name.endswith(".gz") else file, skip)
    except (UnicodeError, csv.Error, pa.ArrowInvalid) as error:
        if isinstance(error, UnicodeError) or "UTF8" in str(error):
            raise InputError(f"{source} is not UTF-8 text. Save it as CSV UTF-8.") from None
        raise InputError(f"{source} is not a whole table: {error}") from None


def _from_csv(file: IO[bytes] | gzip.GzipFile, skip: Skip | None) -> pa.Table:
    lines = (file.read(1 << 17) + file.readline()).splitlines(keepends=True)[:200]
    top = [line.decode("utf-8-sig") for line in lines]
    _, separator, header, header_line = max(_layout(top, mark) for mark in ",;\t|")
    start = sum(map(len, lines[:header_line]))
    file.seek(start)
    if not header or not file.read(1):
        raise TableError("The table has no rows under a header.")
    file.seek(start)

    # A text that repeats is stored and parsed once. Hashing those that never do is wasted.
    first = [line.split(separator) for line in top[header_line:]]
    types = {}
    for i in range(len(header)):
        cells = [row[i] for row in first if len(row) == len(header)]
        types[str(i)] = pa.string() if len(set(cells)) == len(cells) > 20 else values.TEXT
    used = [i for i, name in enumerate(header) if not (skip and name and skip(name.strip()))]
    used = used or [0]  # no columns would mean all of them
    table = pyarrow.csv.read_csv(
        file,
        # Threads that call back into Python can outlive an error, and abort the process at exit.
        pyarrow.csv.ReadOptions(column_names=list(types), block_size=1 << 24, use_threads=False),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            invalid_row_handler=lambda row: "error" if row.text.strip(" \t,;") else "skip",
        ),
        pyarrow.csv.ConvertOptions(column_types=types, include_columns=[str(i) for i in used]),
    )
    if pc.any(_blank(table.column(0))).as_py():
        empty = reduce(pc.and_, map(_blank, table.columns))
        if len(used) < len(header) and pc.any(empty).as_py():  # the rest may have cells there
            file.seek(0)
            return _from_csv(file, None)
        table = table.filter(pc.invert(empty))
    return table.rename_columns([header[i] for i in used])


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


def _blank(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.equal(pc.utf8_trim_whitespace(column.cast(pa.string())), "")


def _named(table: pa.Table, known: Sequence[str], index: str) -> Columns:
    """The columns by name, without a saved index or a spreadsheet's empty margin."""
    spelling = {name.casefold(): name for name in known}
    header = [" ".join(name.split()) for name in table.column_names]
    is_joined = bool(re.search(ID_PART, index))
    # An unnamed column does not stand in for an id that is only misspelt.
    has_index = is_joined or bool(suggest(index.casefold(), map(str.casefold, header)))
    names, columns = [], []
    for i, column in enumerate(map(_plain, table.columns)):
        name = header[i]
        unnamed = re.fullmatch(r"(Unnamed: [\d.]+|__index_level_\d+__)?", name)
        if unnamed and i == 0 and index and not has_index:
            name = index
        elif unnamed:
            name = f"column_{i + 1}"
            cells = pd.Series(values.typed(column))
            is_idle = cells.isna().all() or (cells.is_unique and cells.dtype.kind == "f")
            if is_idle and name not in known:
                continue
        names.append(name if name in known else spelling.get(name.casefold(), name))
        columns.append(column)
    for name, count in Counter(names).items():
        if count > 1:
            raise TableError(f"The table has {count} columns called {name!r}. Rename or drop one.")
    named = dict(zip(names, columns, strict=True))
    if is_joined and all(part in named for part in re.findall(ID_PART, index)):
        pieces: list[Any] = re.split(ID_PART, index)  # texts and names, in turn
        pieces[1::2] = [pc.utf8_trim_whitespace(named[n].cast(pa.string())) for n in pieces[1::2]]
        named[index] = pc.binary_join_element_wise(*pieces, "")
    return named


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A column of any type as the numbers or texts that a CSV file would hold."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        if kind.value_type == pa.string() or pa.types.is_integer(kind.value_type):
            return column
        decoded = [chunk.dictionary.take(chunk.indices) for chunk in column.chunks]
        return _plain(pa.chunked_array(decoded))
    if pa.types.is_nested(kind) or kind in (pa.binary(), pa.large_binary()):
        return pa.chunked_array([pa.repeat(NESTED, len(column))])
    if pa.types.is_decimal(kind):
        return column.cast(pa.string()).cast(pa.float64() if kind.scale else pa.string())
    if pa.types.is_duration(kind):
        return pa.chunked_array([column.to_numpy() / np.timedelta64(1, "s")])
    if pa.types.is_boolean(kind):
        return pc.if_else(column, "True", "False")
    if pa.types.is_timestamp(kind):
        texts = pc.local_timestamp(column).cast(pa.string())
        texts = pc.replace_substring_regex(texts, r"\.0+$", "")
        only_days = pc.all(pc.ends_with(texts, " 00:00:00")).as_py()
        return pc.utf8_slice_codeunits(texts, 0, 10) if only_days else texts
    return column.cast(pa.string()) if kind == pa.large_string() else column

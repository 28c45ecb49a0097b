"""Frames and Parquet columns as the numbers and texts that a CSV file would hold."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from swapstack.config.settings import Role
from swapstack.errors import InputError


def to_arrow(rows: Any, label: str) -> pa.Table:
    """A pandas or polars frame, an array or a list of rows. A named index becomes a column."""
    if hasattr(rows, "__arrow_c_stream__") and not isinstance(rows, pd.DataFrame | pd.Series):
        table = rows.to_arrow() if hasattr(rows, "to_arrow") else pa.table(rows)
    else:
        try:
            frame = pd.DataFrame(rows)
        except (ValueError, TypeError) as error:
            raise InputError(f"Cannot read {label}: {error}. Pass a DataFrame or a path.") from None
        if named := [name for name in frame.index.names if name and name not in frame]:
            frame = frame.reset_index(named)
        table = pa.table([_array(c) for _, c in frame.items()], names=list(map(str, frame)))
    if not (table.num_rows and table.num_columns):
        raise InputError(f"There are no rows or no columns in {label}.")
    return table


def plain(column: pa.ChunkedArray) -> tuple[pa.ChunkedArray, Role | None]:
    """The column as numbers or text, and the role that its type calls for, if any."""
    kind = column.type
    if pa.types.is_dictionary(kind) and kind.value_type != pa.string():
        decoded = [chunk.dictionary.take(chunk.indices) for chunk in column.chunks]
        is_code = pa.types.is_integer(kind.value_type)
        return plain(pa.chunked_array(decoded))[0], "categorical" if is_code else None
    if pa.types.is_nested(kind) or kind in (pa.binary(), pa.large_binary()):
        return pa.chunked_array([pa.nulls(len(column), pa.float32())]), "drop"
    if pa.types.is_decimal(kind):
        column = column.cast(pa.string()).cast(pa.float64() if kind.scale else pa.string())
    elif pa.types.is_duration(kind):
        column = pa.chunked_array([column.to_numpy() / np.timedelta64(1, "s")])
    elif pa.types.is_boolean(kind):
        column = pc.if_else(column, "True", "False")
    elif pa.types.is_timestamp(kind):
        texts = pc.local_timestamp(column).cast(pa.string())
        column = pc.replace_substring_regex(texts, r"\.0+$", "")
        if pc.all(pc.ends_with(column, " 00:00:00")).as_py():
            column = pc.utf8_slice_codeunits(column, 0, 10)
    elif kind in (pa.string(), pa.large_string()):
        column = column.cast(pa.string()).dictionary_encode()
    return column, None


def _array(column: pd.Series) -> pa.Array:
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

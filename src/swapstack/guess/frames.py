"""The estimators' door: a frame or an array becomes a Table just as a file does."""

from collections.abc import Iterable
from typing import Any

import pandas as pd
import pyarrow as pa

from swapstack.config.settings import Role
from swapstack.errors import InputError, suggest
from swapstack.guess.roles import infer_role
from swapstack.table import values
from swapstack.table.read import read_together, to_arrow
from swapstack.table.schema import Schema
from swapstack.table.sources import reading
from swapstack.table.table import Table


def fit_schema(X: Any, categorical: Iterable[str | int] | None = ()) -> Schema:
    """Columns are named by `str(name)`, or by position. Those in `categorical` are levels."""
    [sheet] = read_together({"X": _cells(X)})
    frame = sheet.frame
    listed = [" ".join(str(name).split()) for name in (() if categorical is None else categorical)]
    for name in listed:
        if name not in frame:
            raise InputError(f"X has no column {name!r}.{suggest(name, frame.columns)}")
    roles: dict[str, Role] = {}
    with reading(sheet.source):
        for name, column in frame.items():
            roles[name] = "categorical" if name in listed else infer_role(column)[0]
    if set(roles.values()) == {"drop"}:  # an estimator must fit even these
        for name, column in frame.items():
            roles[name] = "categorical" if values.words(column).any() else "numeric"
    return Schema.fit([sheet], roles)


def to_table(schema: Schema, X: Any) -> Table:
    """Columns are matched by name, or by position where either side has no names."""
    cells = _cells(X)
    names = list(schema.header)
    positions = [str(i) for i in range(len(names))]
    if positions in (cells.column_names, names) and cells.num_columns == len(names):
        cells = cells.rename_columns(names)
    sheets = read_together({"X": cells}, like=schema.header, usual_decimal=schema.decimal)
    return schema.table(sheets)


def _cells(X: Any) -> pa.Table:
    with reading("X"):
        return to_arrow(X.reset_index(drop=True) if isinstance(X, pd.DataFrame) else X, "X")

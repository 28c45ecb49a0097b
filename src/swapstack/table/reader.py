"""The decisions that made a run's table, kept so that new rows are read in the same way."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import BaseModel, Field, ValidationError

from swapstack import files
from swapstack.errors import InputError
from swapstack.table import drift, hook
from swapstack.table.ids import refuse_totals, row_ids
from swapstack.table.read import read, require
from swapstack.table.schema import Schema
from swapstack.table.sources import reading
from swapstack.table.table import Table


class Reader(BaseModel):
    id: str
    missing: list[str] | dict[str, list[str]]
    decimal: str
    allow_drift: list[str]
    types: dict[str, str]  # of the columns that `add_features` gets
    made: list[str]  # the columns that it adds or changes
    columns: Schema
    profiles: dict[str, drift.Profile]
    # What `add_features` got. `attrs["test_rows"]` of them, at the end, are the test file's.
    rows: Any = Field(None, exclude=True, repr=False)

    def save(self, folder: Path) -> None:
        files.write(folder / "reader.json", self.model_dump_json())
        if self.rows is not None:
            files.write(folder / "rows.parquet", self.rows.to_parquet(index=False))

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            with reading(folder / "reader.json"):
                reader = cls.model_validate_json((folder / "reader.json").read_bytes())
            with reading(folder / "rows.parquet"):
                reader.rows = pd.read_parquet(folder / "rows.parquet") if reader.types else None
        except (ValidationError, pa.ArrowException):
            raise InputError(f"reader.json or rows.parquet in {folder} is damaged.") from None
        return reader

    def read(
        self, rows: Any, features: str = "", first_row: int = 0, allow_drift: Sequence[str] = ()
    ) -> tuple[pd.Index, Table]:
        """The ids and the table of a file or frame. `features` is the file of `add_features`."""
        frame = read(
            rows,
            text=[self.id] if self.id else [],
            names=sorted({*self.columns.roles, *self.types}),
            index=self.id,
            missing=self.missing,
            decimal=self.decimal,
            usual_decimal=self.columns.decimal,
        )
        refuse_totals(frame, self.id)
        ids = row_ids(frame, self.id, first_row)
        if self.rows is not None:
            frame = self._with_features(frame, self.rows, features)
        table = self.columns.table([frame])
        drift.check(self.profiles, table, frame.attrs["source"], [*self.allow_drift, *allow_drift])
        return ids, table

    def _with_features(self, frame: pd.DataFrame, stored: pd.DataFrame, file: str) -> pd.DataFrame:
        """Run the hook on the run's rows and the new ones. A test row keeps its place there."""
        for name in self.types:
            require(frame, name, f"Restore it: add_features in {file} may use it.")
        texts = [name for name in self.types if self.types[name] == hook.TEXT]
        stored = stored.astype(dict.fromkeys(texts, object))
        both = pd.concat([stored, hook.real_types([frame], self.types)], ignore_index=True)
        both = both.fillna(dict.fromkeys(texts, np.nan))  # Parquet gives None for a missing text
        start, end = len(stored) - stored.attrs["test_rows"], len(stored)
        twin = _identities(both[start:end]).get_indexer(_identities(both[end:]))
        is_new = twin < 0
        place = np.where(is_new, end + np.cumsum(is_new) - 1, start + twin)
        both = both[np.append(np.ones(end, bool), is_new)].reset_index(drop=True)
        result = hook.add_features(both, file)[0]
        result.attrs = {"source": f"What add_features in {file} returns"}
        for name in self.made:
            require(result, name, "It must make the same columns for any rows.")
        return hook.with_columns(frame, result[self.made].iloc[place], file)


def _identities(rows: pd.DataFrame) -> pd.MultiIndex:
    """Each row's hash, and how many equal rows come before it."""
    keys = pd.util.hash_pandas_object(rows, index=False)
    return pd.MultiIndex.from_arrays([keys, keys.groupby(keys).cumcount()])

"""The decisions that made a run's table, kept so that new rows are read in the same way."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import pandas as pd
import pyarrow as pa
from pydantic import BaseModel, Field, ValidationError

from swapstack import files
from swapstack.errors import InputError
from swapstack.table import drift, hook
from swapstack.table.ids import refuse_totals, row_ids
from swapstack.table.join import Side
from swapstack.table.profiles import Profile
from swapstack.table.read import read_together, require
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
    profiles: dict[str, Profile]
    sides: list[Side] = []
    rows: Any = Field(None, exclude=True, repr=False)  # what `add_features` got
    test_rows: int = 0  # how many of those, at the end, are the test file's

    def save(self, folder: Path) -> None:
        files.write(folder / "reader.json", self.model_dump_json())
        if self.rows is not None:
            files.write(folder / "rows.parquet", self.rows.to_parquet(index=False))
        for i, side in enumerate(self.sides):
            files.write(folder / "joins" / f"{i}.parquet", side.columns.to_parquet())

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            with reading(folder / "reader.json"):
                reader = cls.model_validate_json((folder / "reader.json").read_bytes())
            with reading(folder / "rows.parquet"):
                reader.rows = pd.read_parquet(folder / "rows.parquet") if reader.types else None
            for i, side in enumerate(reader.sides):
                with reading(folder / "joins" / f"{i}.parquet"):
                    side.columns = pd.read_parquet(folder / "joins" / f"{i}.parquet")
        except (ValidationError, pa.ArrowException):
            raise InputError(
                f"reader.json, rows.parquet or joins in {folder} is damaged."
            ) from None
        return reader

    def read(
        self, rows: Any, features: str = "", first_row: int = 0, allow_drift: Sequence[str] = ()
    ) -> tuple[pd.Index, Table]:
        """The ids and the table of a file or frame. `features` names the run's `add_features`."""
        keys = [name for side in self.sides for name in side.on]
        [sheet] = read_together(
            {"the frame": rows},
            text=[self.id] if self.id else [],
            names=sorted({*self.columns.roles, *self.types, *keys}),
            index=self.id,
            missing=self.missing,
            decimal=self.decimal,
            usual_decimal=self.columns.decimal,
        )
        with reading(sheet.source):
            refuse_totals(sheet.frame, self.id)
            ids = row_ids(sheet.frame, self.id, first_row)
        for side in self.sides:
            sheet = side.added_to(sheet)
        if self.rows is not None:
            result = hook.for_new_rows(sheet, self.rows, self.test_rows, self.types, features)
            with reading(f"What add_features in {features} returns"):
                for name in self.made:
                    require(result, name, "It must make the same columns for any rows.")
            sheet = hook.with_columns(sheet, result[self.made])
        table = self.columns.table([sheet])
        drift.check(self.profiles, table, sheet, [*self.allow_drift, *allow_drift], batch=True)
        return ids, table

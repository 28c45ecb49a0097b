"""The decisions that made a run's table, kept so that new rows are read in the same way."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import pandas as pd
import pyarrow as pa
from pydantic import BaseModel, ValidationError

from swapstack import files
from swapstack.errors import InputError
from swapstack.table import drift
from swapstack.table.hook import Features
from swapstack.table.ids import refuse_totals, row_ids
from swapstack.table.join import Side
from swapstack.table.profiles import Profile
from swapstack.table.read import Header, read_together
from swapstack.table.schema import Schema
from swapstack.table.sources import reading
from swapstack.table.table import Table


class Reader(BaseModel):
    id: str
    header: Header  # of the training file
    missing: list[str] | dict[str, list[str]]
    decimal: str
    allow_drift: list[str]
    sides: list[Side]
    features: Features | None
    columns: Schema
    profiles: dict[str, Profile]

    def save(self, folder: Path) -> None:
        files.write(folder / "reader.json", self.model_dump_json())
        if self.features:
            files.write(folder / "rows.parquet", self.features.rows.to_parquet(index=False))
        for i, side in enumerate(self.sides):
            files.write(folder / "joins" / f"{i}.parquet", side.columns.to_parquet())

    @classmethod
    def load(cls, folder: Path) -> Self:
        path = folder / "reader.json"
        try:
            reader = cls.model_validate_json(path.read_bytes())
            if reader.features:
                path = folder / "rows.parquet"
                reader.features.rows = pd.read_parquet(path)
            for i, side in enumerate(reader.sides):
                path = folder / "joins" / f"{i}.parquet"
                side.columns = pd.read_parquet(path)
        except (OSError, ValidationError, pa.ArrowException):
            raise InputError(f"{path} is absent or damaged. Repeat the run to mend it.") from None
        return reader

    def read(
        self, rows: Any, features: str = "", first_row: int = 0, allow_drift: Sequence[str] = ()
    ) -> tuple[pd.Index, Table]:
        """The ids and the table of a file or frame. `features` names the run's `add_features`."""
        [sheet] = read_together(
            {"the frame": rows},
            like=self.header,
            text=[self.id] if self.id else [],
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
        if self.features:
            sheet = self.features.added_to(sheet, features, self.columns.roles)
        table = self.columns.table([sheet])
        changes = drift.compare(self.profiles, table, sheet.frame, batch=True)
        drift.report(changes, self.profiles, table, sheet.source, [*self.allow_drift, *allow_drift])
        return ids, table

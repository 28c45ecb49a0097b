"""The compact table that every stage and learner reads."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from swapstack.table.schema import Schema


@dataclass(frozen=True)
class Table:
    schema: "Schema"
    numbers: np.ndarray  # (rows, numeric columns) float32; NaN is missing
    codes: np.ndarray  # (rows, categorical columns) int32; -1 is missing, len(levels) is unseen
    raw: pd.DataFrame  # the text and date columns, which `numbers` has only summaries of

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: slice | np.ndarray) -> "Table":
        return Table(self.schema, self.numbers[rows], self.codes[rows], self.raw.iloc[rows])

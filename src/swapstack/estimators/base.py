"""What the estimators share: they run the same learners as the command, on a DataFrame."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from swapstack.config.load import validate
from swapstack.config.settings import Config, Role
from swapstack.data.encode import Encoder
from swapstack.data.roles import MAX_ORDINAL_LEVELS
from swapstack.data.table import Schema, Table
from swapstack.errors import suggest


class TableEstimator(BaseEstimator):
    """Columns in `categorical` are levels, as are all that hold neither numbers nor dates.

    Numbers are scaled by GaussRank. NaN, and levels unseen in fitting, need no preparation.
    """

    categorical: Sequence[str] | None
    random_state: Any

    def _fit_table(self, X: Any) -> Table:
        frame = self._frame(X, reset=True)
        listed = [str(name) for name in ([] if self.categorical is None else self.categorical)]
        for name in listed:
            if name not in frame:
                raise ValueError(f"X has no column {name!r}.{suggest(name, frame.columns)}")
        roles: dict[Role, list[str]] = {}
        for name, column in frame.items():
            roles.setdefault("categorical" if name in listed else _role(column), []).append(name)
        self.columns_ = list(frame)
        self.schema_ = Schema.fit([frame], roles)
        table = self.schema_.table([frame])
        self.encoder_ = Encoder.fit(table)
        return table

    def _table(self, X: Any) -> Table:
        check_is_fitted(self, "model_")
        return self.schema_.table([self._frame(X, reset=False).set_axis(self.columns_, axis=1)])

    def _frame(self, X: Any, reset: bool) -> pd.DataFrame:
        is_frame = isinstance(X, pd.DataFrame) and not X.empty
        X = validate_data(self, X, reset=reset, skip_check_array=is_frame, ensure_all_finite=False)
        return pd.DataFrame(X).rename(columns=str)

    def _config(self, section: str, **settings: Any) -> Config:
        seed = check_random_state(self.random_state).randint(np.iinfo(np.int32).max)
        return validate({"seed": seed, section: settings})

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _role(column: pd.Series) -> Role:
    if pd.api.types.is_datetime64_any_dtype(column):
        return "date"
    if not pd.api.types.is_numeric_dtype(column.infer_objects()):
        return "categorical"
    return "ordinal" if 2 < column.nunique() <= MAX_ORDINAL_LEVELS else "numeric"

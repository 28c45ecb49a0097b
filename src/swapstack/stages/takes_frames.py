"""scikit-learn's door to the built-in estimators: a DataFrame is read as a file would be."""

from collections.abc import Sequence
from dataclasses import field
from typing import Any

from pydantic import TypeAdapter
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from swapstack.guess.frames import fit_schema, to_table
from swapstack.stages.base import Estimator
from swapstack.table.table import Table


class TakesFrames(Estimator):
    """Text, missing cells, outliers and unseen levels need no preparation.

    Columns get their roles from their values, and those in `categorical` are levels.
    """

    categorical: Sequence[str | int] | None = field(default=None, kw_only=False)

    def read(self, X: Any, fitting: bool) -> Table:
        if isinstance(X, Table):
            return X
        if fitting:
            settings = self.get_params(deep=False)
            del settings["categorical"]  # which may be an array or an Index
            TypeAdapter(type(self)).validate_python(settings)
        else:
            check_is_fitted(self, "schema_")
        if not hasattr(X, "columns") or 0 in X.shape:
            mixed = getattr(X, "dtype", None) == "O"
            X = check_array(X, dtype=None if mixed else "numeric", ensure_all_finite=False)
        validate_data(self, X, reset=fitting, skip_check_array=True)
        if fitting:
            self.schema_ = fit_schema(X, self.categorical)
        return to_table(self.schema_, X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

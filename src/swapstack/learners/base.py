"""What the built-in estimators share.

A run calls `fit_table` and `predict_table`. scikit-learn's `fit` and `predict` read a DataFrame
into a table, as the command reads a file, and call the same two.
"""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import TypeAdapter
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import (
    Tags,
    check_array,
    check_consistent_length,
    check_random_state,
    column_or_1d,
)
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from swapstack.guess.frames import fit_schema, to_table
from swapstack.learners.settings import Settings
from swapstack.stages.labels import Labels
from swapstack.stages.target_means import MAX_OUTPUTS, Keys, TargetMeans, listed_keys
from swapstack.table.table import Table

INNER_FOLDS = 10


@dataclass(eq=False, repr=False)
class TableEstimator(BaseEstimator):
    """Text, missing cells, outliers and unseen levels need no preparation.

    Columns get their roles from their values, and those in `categorical` are levels.
    """

    categorical: Sequence[str] | None = None
    _: KW_ONLY
    random_state: Any = 0
    device: str = "auto"

    def check(self, objective: str, columns: list[str], weighted: bool) -> None:
        """Raise ValueError for settings that do not suit the task or the table."""

    def memory(self, table: Table, labelled: int, outputs: int) -> float:
        """About how many bytes a fit needs, beyond the table."""
        return 24 * labelled * len(table.schema.names)

    def report(self) -> dict[str, np.ndarray]:
        """For the run's report: `curve`, and `importance` or `errors` by `features`."""
        return getattr(self, "report_", {})

    def _seed(self) -> int:
        return int(check_random_state(self.random_state).randint(2**30))

    def _table(self, X: Any, reset: bool) -> Table:
        if reset:
            self._check_settings()
        else:
            check_is_fitted(self, "schema_")
        is_frame = hasattr(X, "columns") and 0 not in X.shape
        if not is_frame:
            mixed = getattr(X, "dtype", None) == "O"
            X = check_array(X, dtype=None if mixed else "numeric", ensure_all_finite=False)
        validate_data(self, X, reset=reset, skip_check_array=True)
        if reset:
            self.schema_ = fit_schema(X, [] if self.categorical is None else self.categorical)
        return to_table(self.schema_, X)

    def _check_settings(self) -> None:
        own: Any = next(c for c in type(self).__mro__ if Settings in c.__bases__)
        TypeAdapter(own).validate_python({f.name: getattr(self, f.name) for f in fields(own)})

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


@dataclass(kw_only=True, eq=False, repr=False)
class Supervised(TableEstimator):
    """Subclasses write `_fit` and `_predict`. Both get the table and its target means."""

    target_encode: Keys = ()

    def survey(self, table: Table) -> None:
        """Called before `fit_table` with every row, test rows included, and no labels."""

    def fit_table(self, table: Table, labels: Labels, checkpoint: Any = None) -> Self:
        self.objective_, self.scaling_ = labels.objective, labels.scaling
        self.target_means_ = TargetMeans(self.target_encode)
        self._fit(table, self.target_means_.fit_transform(table, labels), labels, checkpoint)
        return self

    def predict_table(self, table: Table) -> np.ndarray:
        """`(rows, outputs)`: values, or probabilities; of the positive class, if binary."""
        centre, scale = self.scaling_
        predictions = self._predict(table, self.target_means_.transform(table))
        return centre + scale * predictions.astype(np.float64)

    def check(self, objective: str, columns: list[str], weighted: bool) -> None:
        listed_keys(self.target_encode, columns)

    def memory_of_means(self, table: Table, labelled: int, outputs: int) -> float:
        """`target_encode` adds columns, which a learner holds about three times."""
        keys = listed_keys(self.target_encode, table.schema.names)
        return 12 * labelled * len(keys) * min(outputs, MAX_OUTPUTS)

    def _fit(self, table: Table, means: np.ndarray, labels: Labels, checkpoint: Any) -> None:
        raise NotImplementedError

    def _predict(self, table: Table, means: np.ndarray) -> np.ndarray:
        """On the scale of `Labels.outcomes`."""
        raise NotImplementedError

    def _fit_frame(self, X: Any, y: np.ndarray, objective: str, outputs: int, weight: Any) -> Self:
        table = self._table(X, reset=True)
        if weight is not None:
            weight = _column(weight, np.float64)
            if weight.min() < 0 or not weight.any():
                raise ValueError("sample_weight must be 0 or more, and the weights not all zero.")
        check_consistent_length(table.numbers, y, weight)
        if len(y) < 5:
            raise ValueError(f"Fitting needs 5 rows or more, not n_samples={len(y)}.")
        self.check(objective, table.schema.names, weight is not None)
        inner = np.random.default_rng(self._seed()).permutation(len(y)) % INNER_FOLDS
        self.survey(table)
        return self.fit_table(table, Labels(y, objective, outputs, inner, weight))


class Classifier(ClassifierMixin, Supervised):
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        labels = _column(y, None)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("y has only one class, so there is nothing to learn.")
        if len(self.classes_) == 2:
            return self._fit_frame(X, codes, "binary", 1, sample_weight)
        return self._fit_frame(X, codes, "multiclass", len(self.classes_), sample_weight)

    def predict_proba(self, X: Any) -> np.ndarray:
        table = self._table(X, reset=False)
        found = self.predict_table(table)
        return np.hstack([1 - found, found]) if found.shape[1] == 1 else found

    def predict(self, X: Any) -> np.ndarray:
        likeliest = self.predict_proba(X).argmax(1)
        return self.classes_[likeliest]


class Regressor(RegressorMixin, Supervised):
    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        return self._fit_frame(X, _column(y, np.float64), "l2", 1, sample_weight)

    def predict(self, X: Any) -> np.ndarray:
        table = self._table(X, reset=False)
        return self.predict_table(table)[:, 0]


def _column(values: ArrayLike, dtype: type | None) -> np.ndarray:
    return check_array(
        column_or_1d(values, warn=True), ensure_2d=False, dtype=dtype, input_name="y"
    )

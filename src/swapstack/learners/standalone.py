"""The built-in learners outside a run, as scikit-learn classifiers and regressors."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, RegressorMixin, clone
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from swapstack.learners.base import Learner
from swapstack.stages.takes_frames import TakesFrames
from swapstack.table.table import Table
from swapstack.task.labels import Labels

INNER_FOLDS = 10


class Standalone(TakesFrames, Learner):
    """Outside a run, a learner takes a DataFrame, and fits its own stages."""

    def fit_frame(self, X: Any, y: np.ndarray, objective: str, outputs: int, weight: Any) -> Self:
        table = self.read(X, fitting=True)
        if weight is not None:
            weight = _column(weight, np.float64)
        check_consistent_length(table.numbers, y, weight)
        if weight is not None:
            if weight.min() < 0 or not weight.any():
                raise ValueError("sample_weight must be 0 or more, and the weights not all zero.")
            table, y, weight = table[weight > 0], y[weight > 0], weight[weight > 0]
        if len(y) < 5:
            raise ValueError(f"Fitting needs 5 rows or more, not n_samples={len(y)}.")
        inner = np.random.default_rng(self.seed).permutation(len(y)) % INNER_FOLDS
        labels = Labels(y, objective, outputs, inner, weight)
        self.check(table, labels)

        wanted = self.stages().items()
        self.stages_ = {name: own for name, own in wanted if own.applies(table, has_extra=False)}
        joined = table
        for name, stage in self.stages_.items():
            stage.set_params(random_state=self.random_state, device=self.device)
            if hasattr(stage, "autoencoder"):
                stage.autoencoder = self.pretrained(table)
            if stage.uses_labels:
                joined = joined.join(stage.fit_transform(table, labels), name)
            else:
                joined = joined.join(stage.fit(table).transform(table), name)
        return super().fit(joined, labels)

    def predict_frame(self, X: Any) -> np.ndarray:
        table = joined = self.read(X, fitting=False)
        for name, stage in self.stages_.items():
            joined = joined.join(stage.transform(table), name)
        return super().predict(joined)

    def pretrained(self, table: Table) -> Any:
        """A copy of the argument `autoencoder`, or of the default one, fitted on the table."""
        from swapstack.stages.dae import Dae  # which loads torch

        given = getattr(self, "autoencoder", None)
        return (clone(given) if given else Dae(device=self.device)).fit(table)


class Classifier(ClassifierMixin, Standalone):
    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        y = _column(y, None)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("y has only one class, so there is nothing to learn.")
        if len(self.classes_) == 2:
            return self.fit_frame(X, codes, "binary", 1, sample_weight)
        return self.fit_frame(X, codes, "multiclass", len(self.classes_), sample_weight)

    def predict_proba(self, X: Any) -> np.ndarray:
        found = self.predict_frame(X)
        return np.hstack([1 - found, found]) if found.shape[1] == 1 else found

    def predict(self, X: Any) -> np.ndarray:
        likeliest = self.predict_proba(X).argmax(1)
        return self.classes_[likeliest]


class Regressor(RegressorMixin, Standalone):
    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        return self.fit_frame(X, _column(y, np.float64), "l2", 1, sample_weight)

    def predict(self, X: Any) -> np.ndarray:
        return self.predict_frame(X)[:, 0]


def _column(values: ArrayLike, dtype: type | None) -> np.ndarray:
    column = column_or_1d(values, warn=True)
    return check_array(column, ensure_2d=False, dtype=dtype, input_name="y")

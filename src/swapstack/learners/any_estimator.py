"""Any other estimator as a learner: a library's, a Pipeline, or a class of the user's."""

import inspect
import warnings
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit, softmax
from sklearn.pipeline import Pipeline

from swapstack.errors import InputError
from swapstack.learners.base import Learner
from swapstack.stages.base import Stage
from swapstack.stages.standardise import Standardiser
from swapstack.stages.wrapper import Wrapper
from swapstack.table.table import Table
from swapstack.task.labels import Labels

CLASSIFYING = ("predict_proba", "decision_function")


class AnyEstimator(Wrapper, Learner):
    """A classifier gives probabilities. A regressor may also take a class target, as 0 and 1."""

    # Whether it gets a DataFrame, in place of standardised numbers. Unless told, a Pipeline does.
    frame: bool | None = None

    @property
    def learns_differences(self) -> bool:
        return False  # its settings, such as a loss or a margin, are meant for the target as it is

    def stages(self) -> dict[str, Stage]:
        """An estimator that takes a DataFrame treats levels in its own way."""
        return {} if self._takes_frame() and not self.target_encode else super().stages()

    def needs_numbers(self, table: Table, labels: Labels) -> bool:
        """Whether it is a Pipeline with no step for the strings or gaps of this sample."""

        def fits(frame: bool) -> bool:
            with suppress(InputError), warnings.catch_warnings(action="ignore"):
                replace(self, frame=frame, device="cpu").fit(table, labels)
                return True
            return False

        return self.frame is None and self._takes_frame() and not fits(True) and fits(False)

    def fit(self, table: Table, labels: Labels) -> Self:
        self.numeric_ = labels.numeric
        self.outputs_ = labels.outputs
        self.standardiser_ = None if self._takes_frame() else Standardiser(table)
        with self.unfitted() as estimator:
            self.is_pipeline_ = isinstance(estimator, Pipeline)
            y = labels.y
            if _classifies(estimator):  # a fold may lack a class, and libraries want no gap
                self.classes_, y = np.unique(y.astype(int), return_inverse=True)
            elif labels.outputs > 1:
                y = labels.outcomes

            train: np.ndarray | slice = slice(None)
            extras: dict[str, Any] = {}
            if _takes(estimator, "eval_set"):
                train, valid = labels.split(0)
                extras = _validation(estimator, self._inputs(table[valid]), self._target(y[valid]))
            if labels.weight is not None:
                extras[_weight_argument(estimator)] = labels.weights[train]
            estimator.fit(self._inputs(table[train]), self._target(y[train]), **extras)
            self.keep(estimator)
        return self

    def predict(self, table: Table) -> np.ndarray:
        with self.fitted() as estimator:
            method = next((name for name in CLASSIFYING if hasattr(estimator, name)), "predict")
            found = getattr(estimator, method)(self._inputs(table))
            found = np.asarray(found, np.float64).reshape(len(table), -1)
        if self.numeric_:
            return found
        if method == "predict":  # a regression on 0 and 1
            found = found.clip(1e-4, 1 - 1e-4)
            return found if self.outputs_ == 1 else found / found.sum(1, keepdims=True)
        if method == "decision_function":
            found = expit(found) if found.shape[1] == 1 else softmax(found, axis=1)
        if found.shape[1] < len(self.classes_):  # only the positive class's
            found = np.hstack([1 - found, found])
        probabilities = np.zeros((len(table), max(2, self.outputs_)))
        probabilities[:, self.classes_] = found
        return probabilities[:, -self.outputs_ :]

    def check(self, table: Table, labels: Labels) -> None:
        with self.unfitted() as estimator:
            name = type(estimator).__name__
            classifies = _classifies(estimator)
            predicts = classifies or hasattr(estimator, "predict")
            takes_weights = bool(_weight_argument(estimator))
        if labels.numeric and classifies:
            raise ValueError(
                f"{name} is a classifier, and the target is a number. Choose a regressor."
            )
        if not predicts:
            raise ValueError(f"{name} needs a method `predict` or `predict_proba`.")
        if labels.weight is not None and not takes_weights:
            raise ValueError(
                f"{name}.fit takes no sample_weight, and the setting `weight` needs one."
            )

    def _takes_frame(self) -> bool:
        if self.frame is not None:
            return self.frame
        with self.unfitted() as estimator:
            return isinstance(estimator, Pipeline)

    def _inputs(self, table: Table) -> np.ndarray | pd.DataFrame:
        if self.standardiser_:
            return self.standardiser_(table)
        if not self.is_pipeline_:  # few estimators take text or dates, but a Pipeline's steps may
            table = table.drop(table.raw.columns)
        return table.to_frame()

    def _target(self, y: np.ndarray) -> np.ndarray | pd.Series:
        return y if self.standardiser_ or y.ndim > 1 else pd.Series(y)


def _classifies(estimator: Any) -> bool:
    return any(hasattr(estimator, name) for name in CLASSIFYING)


def _takes(estimator: Any, argument: str) -> bool:
    return argument in inspect.signature(estimator.fit).parameters


def _validation(estimator: Any, X: Any, y: Any) -> dict[str, Any]:
    """The keywords by which `fit` takes rows for early stopping."""
    if _takes(estimator, "eval_X"):  # LightGBM 4.7 deprecates eval_set
        return {"eval_X": X, "eval_y": y}
    if _takes(estimator, "verbose"):  # or it prints a line for each round
        return {"eval_set": [(X, y)], "verbose": False}
    return {"eval_set": [(X, y)]}


def _weight_argument(estimator: Any) -> str:
    """The keyword by which `fit` takes row weights, if any. A Pipeline's is its last step's."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        argument = _weight_argument(last)
        return f"{name}__{argument}" if argument else ""
    return "sample_weight" if _takes(estimator, "sample_weight") else ""

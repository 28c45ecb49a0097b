"""What is predicted, and how it is scored."""

import warnings
from typing import Self

import numpy as np
from pydantic import BaseModel

from swapstack.config.settings import TaskKind
from swapstack.task.custom import custom_metric
from swapstack.task.metrics import METRICS, Metric, Weight, get_metric, is_custom


class Target(BaseModel):
    name: str
    classes: list[str] = []  # as the user spells them, the positive one last; none for a number


class Task(BaseModel):
    """`y` is `(rows, targets)`: a class's number, or the value as the user wrote it.

    Predictions are `(rows, outputs)`. A binary target has one output, the probability of its
    positive class; a numeric target has one; a multiclass target has one for each class.
    """

    kind: TaskKind
    metric: str
    targets: list[Target]
    # Two coarse facts about numeric targets, from `scaled_for`.
    lowest_sign: int = -1  # of the smallest value
    unit: float = 1.0  # the power of ten of the small values other than 0

    def scaled_for(self, y: np.ndarray) -> Self:
        if self.kind != "regression" or not y.any():
            return self
        small = min(np.quantile(np.abs(own[own != 0]), 0.1) for own in y.T if own.any())
        unit = float(10 ** np.floor(np.log10(small)))
        return self.model_copy(update={"lowest_sign": int(np.sign(y.min())), "unit": unit})

    def only(self, target: int) -> Self:
        """The task of one of the targets."""
        return self.model_copy(update={"targets": [self.targets[target]]})

    @property
    def outputs(self) -> int:
        return len(self.targets[0].classes if self.kind == "multiclass" else self.targets)

    @property
    def objective(self) -> str:
        """What the learners minimise, in LightGBM's words."""
        return self._built_in.objective if self.kind == "regression" else self.kind

    @property
    def higher_is_better(self) -> bool:
        return self.scorer.higher_is_better

    @property
    def sign(self) -> int:
        """Multiplies a score so that more is better."""
        return 1 if self.higher_is_better else -1

    @property
    def scorer(self) -> Metric:
        """The metric itself. For the user's own, this runs their file."""
        if is_custom(self.metric):
            return custom_metric(self.metric, len(self.targets[0].classes))
        return get_metric(self.metric)

    @property
    def needs_decision(self) -> bool:
        """Whether the metric scores the labels of a fitted `Decision`."""
        return self.scorer.labels and not self.scorer.top_k

    def to_model(self, y: np.ndarray) -> np.ndarray:
        """Targets or predictions on the scale that is learnt and blended."""
        if not self._built_in.log:
            return y
        if self.metric == "rmsle":
            return np.log1p(y.clip(0))
        if self.lowest_sign > 0:
            return np.log(y.clip(1e-9 * self.unit))  # a teammate may predict 0
        return np.sign(y) * np.log1p(np.abs(y) / self.unit)

    def from_model(self, predictions: np.ndarray) -> np.ndarray:
        if is_custom(self.metric) and self.lowest_sign >= 0:
            return predictions.clip(self.unit / 1000)  # the function may take their logarithm
        if not self._built_in.log:
            return predictions
        if self.metric == "rmsle":
            return np.expm1(predictions.clip(0))
        if self.lowest_sign > 0:
            return np.exp(predictions)
        return np.sign(predictions) * np.expm1(np.abs(predictions)) * self.unit

    def columns(self, name: str) -> list[str]:
        """The names of a model's columns in oof.csv and test.csv."""
        if self.kind == "multiclass":
            return [f"{name}:{label}" for label in self.targets[0].classes]
        return [f"{name}:{t.name}" for t in self.targets] if len(self.targets) > 1 else [name]

    def score(self, y: np.ndarray, predictions: np.ndarray, weight: Weight = None) -> float:
        """The metric, averaged over the targets. NaN where the rows cannot give one.

        A metric of labels takes the likeliest class or the nearest whole number. It also takes
        the labels `(rows, targets)` of a fitted `Decision`.
        """
        if not len(y) or (weight is not None and not weight.any()):
            return np.nan
        metric = self.scorer
        y = y.reshape(len(y), -1)
        predictions = predictions.reshape(len(y), -1)
        if metric.labels and not metric.top_k:
            predictions = self.plain_labels(predictions)
        if self.kind != "regression":
            y = y.astype(int)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # scikit-learn's, about a fold that lacks a class
            if predictions.shape[1] > y.shape[1]:  # a probability for each class
                return float(metric.function(y[:, 0], predictions, weight))
            pairs = zip(y.T, predictions.T, strict=True)
            return float(np.mean([metric.function(*pair, weight) for pair in pairs]))

    def plain_labels(self, predictions: np.ndarray) -> np.ndarray:
        if predictions.shape[1] > len(self.targets):
            return predictions.argmax(1)[:, None]
        return np.rint(predictions).astype(int)

    def by_output(self, y: np.ndarray) -> np.ndarray:
        """The perfect predictions for `y`."""
        return np.eye(self.outputs)[y[:, 0].astype(int)] if self.kind == "multiclass" else y

    @property
    def _built_in(self) -> Metric:
        """Training and predicting treat the user's metric like rmse, and never run it."""
        return METRICS.get(self.metric, METRICS["rmse"])

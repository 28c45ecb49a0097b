"""What is predicted, and how it is scored."""

import warnings
from dataclasses import replace

import numpy as np
from pydantic import BaseModel

from swapstack import usercode
from swapstack.config.settings import TaskKind
from swapstack.errors import InputError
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
        return _tried(self) if is_custom(self.metric) else get_metric(self.metric)

    @property
    def needs_decision(self) -> bool:
        """Whether the metric scores the labels of a fitted `Decision`."""
        return self.scorer.labels and not self.scorer.top_k

    def to_model(self, y: np.ndarray) -> np.ndarray:
        """Targets or predictions on the scale that is learnt and blended."""
        return np.sign(y) * np.log1p(np.abs(y)) if self._built_in.log else y

    def from_model(self, predictions: np.ndarray) -> np.ndarray:
        if not self._built_in.log:
            return predictions
        values = np.sign(predictions) * np.expm1(np.abs(predictions))
        return values.clip(0) if self.metric == "rmsle" else values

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
        metric, y = self.scorer, y.reshape(len(y), -1 if len(y) else 1)
        if not len(y) or (weight is not None and not weight.any()):
            return np.nan
        predictions = predictions.reshape(len(y), -1)
        if metric.labels and not metric.top_k:
            predictions = self.plain_labels(predictions)
        if self.kind != "regression":
            y = y.astype(int)
        each = [predictions] if predictions.shape[1] > y.shape[1] else list(predictions.T)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # scikit-learn's, about a fold that lacks a class
            return float(
                np.mean([metric.function(*pair, weight) for pair in zip(y.T, each, strict=True)])
            )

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


_found: dict[tuple[object, str, int], Metric] = {}


def _tried(task: Task) -> Metric:
    """The user's metric, with what it does not declare found by trying it on made-up rows."""
    own = usercode.load(task.metric)
    if (key := (own, task.kind, task.outputs)) in _found:
        return _found[key]
    metric, classes = get_metric(task.metric), len(task.targets[0].classes)
    y = np.arange(20 * (classes or 5)) % (classes or 5) + (0 if classes else 1.0)
    answers = [y, np.where(np.arange(len(y)) % 3, np.random.default_rng(0).permutation(y), y)]
    scores = [0.8 * np.eye(classes)[a] + 0.2 / classes if classes else a + 0.01 for a in answers]
    trials = {False: [s[:, 1] for s in scores] if classes == 2 else scores, True: answers}
    failure = InputError(
        f"{task.metric} scores good and bad predictions alike. Correct it, or declare its "
        "`higher_is_better` and `labels`."
    )
    for labels in [metric.labels] if hasattr(own, "labels") else [False, True]:
        try:
            good, bad = (metric.function(y, trial, None) for trial in trials[labels])
        except InputError as error:
            failure = error
            continue
        if hasattr(own, "higher_is_better") or abs(good - bad) > 0:
            higher = bool(getattr(own, "higher_is_better", good > bad))
            return _found.setdefault(key, replace(metric, higher_is_better=higher, labels=labels))
    raise failure

"""The metrics. A new one is a line in `METRICS`."""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from swapstack import usercode
from swapstack.config.settings import TaskKind
from swapstack.errors import InputError, suggest

Weight = np.ndarray | None
Function = Callable[[np.ndarray, np.ndarray, Weight], float]

BINARY: tuple[TaskKind, ...] = ("binary",)
CLASSES: tuple[TaskKind, ...] = ("binary", "multiclass")
VALUES: tuple[TaskKind, ...] = ("regression",)
DEFAULT_METRIC = {"binary": "auc", "multiclass": "logloss", "regression": "rmse"}


@dataclass(frozen=True)
class Metric:
    """`function(y, predictions, weight)` scores one target.

    `y` is `(rows,)`: class numbers, or values. Predictions are `(rows,)` too, except for the
    probabilities `(rows, classes)` of a multiclass target.
    """

    function: Function
    kinds: tuple[TaskKind, ...]  # the tasks that it suits, the likeliest first
    higher_is_better: bool
    labels: bool = False  # the submission holds labels
    top_k: int = 0  # so many labels a row; `function` still gets probabilities
    ordered: bool = False  # a near miss costs less, so labels come from cut points
    likeliest: bool = False  # the likeliest class is the best answer, if probabilities are true
    objective: str = "l2"  # what regression learners minimise
    log: bool = False  # they learn the target's logarithm


def sklearn(name: str, **options: Any) -> Function:
    """A function of `sklearn.metrics`, which is slow to import and so loads on first use."""

    def function(y: np.ndarray, predictions: np.ndarray, weight: Weight) -> float:
        metric = getattr(import_module("sklearn.metrics"), name)
        return metric(y, predictions, sample_weight=weight, **options)

    return function


def counted(function: Function) -> Function:
    """Score the confusion matrix's cells in place of the rows: a decision tries many answers."""

    def on_cells(y: np.ndarray, labels: np.ndarray, weight: Weight) -> float:
        y = np.rint(y).astype(int)
        labels = labels.astype(int)
        low = min(y.min(), labels.min())
        size = max(y.max(), labels.max()) - low + 1
        if size > 1000:
            return function(y, labels, weight)
        counts = np.bincount((y - low) * size + labels - low, weight)
        cells = np.flatnonzero(counts)
        return function(cells // size + low, cells % size + low, counts[cells])

    return on_cells


def auc(y: np.ndarray, predictions: np.ndarray, weight: Weight = None) -> float:
    """Equal to `roc_auc_score`, which is too slow for a blend of a hundred members.

    >>> auc(np.array([0, 0, 1, 1]), np.array([0.1, 0.5, 0.5, 0.9]))
    0.875
    """
    if predictions.ndim == 2:  # each class against the rest
        return float(np.mean([auc(y == k, predictions[:, k], weight) for k in np.unique(y)]))
    rank = np.unique(predictions, return_inverse=True)[1]
    weight = np.ones(len(y)) if weight is None else weight
    positive = np.bincount(rank, weight * y)
    negative = np.bincount(rank, weight * (1 - y))
    pairs = positive.sum() * negative.sum()
    return float(positive @ (negative.cumsum() - negative / 2) / pairs) if pairs else np.nan


def gini(y: np.ndarray, predictions: np.ndarray, weight: Weight = None) -> float:
    return 2 * auc(y, predictions, weight) - 1


def logloss(y: np.ndarray, predictions: np.ndarray, weight: Weight) -> float:
    """Clipped at 1e-15 as on Kaggle, which `log_loss` has no option for."""
    if predictions.ndim == 1:
        predictions = np.column_stack([1 - predictions, predictions])
    return np.average(-np.log(predictions[np.arange(len(y)), y].clip(1e-15)), weights=weight)


def rmsle(y: np.ndarray, predictions: np.ndarray, weight: Weight) -> float:
    return sklearn("root_mean_squared_log_error")(y, predictions.clip(0), weight)


def smape(y: np.ndarray, predictions: np.ndarray, weight: Weight) -> float:
    """In percent, from 0 to 200. Predicting 0 for 0 is no error."""
    size = np.abs(y) + np.abs(predictions)
    return np.average(200 * np.abs(y - predictions) / np.where(size, size, 1), weights=weight)


def map_at(k: int) -> Metric:
    """With one true class a row: 1 / its place among the k likeliest, or 0."""

    def function(y: np.ndarray, predictions: np.ndarray, weight: Weight) -> float:
        hits = top_classes(predictions, k) == y[:, None]
        return np.average(hits @ (1 / np.arange(1, hits.shape[1] + 1)), weights=weight)

    return Metric(function, ("multiclass",), True, labels=True, top_k=k)


def top_classes(probabilities: np.ndarray, k: int) -> np.ndarray:
    return np.argsort(-probabilities, axis=1, kind="stable")[:, :k]


def of_labels(name: str, kinds: tuple[TaskKind, ...], **options: Any) -> Metric:
    return Metric(counted(sklearn(name, **options)), kinds, True, labels=True)


METRICS = {
    "gini": Metric(gini, BINARY, True),
    "auc": Metric(auc, CLASSES, True),
    "average_precision": Metric(sklearn("average_precision_score"), BINARY, True),
    "logloss": Metric(logloss, CLASSES, False),
    "accuracy": replace(of_labels("accuracy_score", CLASSES), likeliest=True),
    "balanced_accuracy": of_labels("balanced_accuracy_score", CLASSES),
    "f1": of_labels("f1_score", BINARY, zero_division=0),
    "f1_macro": of_labels("f1_score", CLASSES, average="macro", zero_division=0),
    "mcc": of_labels("matthews_corrcoef", CLASSES),
    "qwk": replace(
        of_labels("cohen_kappa_score", VALUES + CLASSES, weights="quadratic"), ordered=True
    ),
    "rmse": Metric(sklearn("root_mean_squared_error"), VALUES, False),
    "rmsle": Metric(rmsle, VALUES, False, log=True),
    "r2": Metric(sklearn("r2_score"), VALUES, True),
    "mae": Metric(sklearn("mean_absolute_error"), VALUES, False, objective="l1"),
    "median_ae": Metric(sklearn("median_absolute_error"), VALUES, False, objective="l1"),
    "mape": Metric(
        sklearn("mean_absolute_percentage_error"), VALUES, False, objective="l1", log=True
    ),
    "smape": Metric(smape, VALUES, False, objective="l1", log=True),
}


def get_metric(name: str) -> Metric:
    """A built-in metric, `map@K`, or the user's `FILE.py:FUNCTION`."""
    if name in METRICS:
        return METRICS[name]
    top = re.fullmatch(r"map@([1-9]\d*)", name)
    if top:
        return map_at(int(top[1]))
    if all(usercode.split(name)):
        return _users(name)
    raise InputError(
        f"There is no metric {name!r}.{suggest(name, METRICS)} "
        f"Choose from {', '.join(METRICS)}, map@K, or FILE.py:FUNCTION."
    )


def is_custom(name: str) -> bool:
    return ":" in name


def short_name(name: str) -> str:
    """A metric's name without the folder of its file."""
    return Path(name).name


def shown_name(name: str) -> str:
    """A metric's name for display. A notebook's function has a file only so that it can be stored.

    >>> shown_name("code/error-0022ef236f378288.pickle:error")
    'error'
    """
    return short_name(name).rpartition(".pickle:")[2]


def check_metric(
    task: TaskKind, name: str, weight: str = "", submit: str = "auto", blend: str = "weights"
) -> None:
    """Refuse a task, metric and blend that do not go together."""
    metric = get_metric(name)
    if task not in metric.kinds:
        choices = ", ".join(other for other in METRICS if task in METRICS[other].kinds)
        raise InputError(
            f"Settings disagree: the metric of a {task} task is one of {choices}, and "
            f"{name} suits {' or '.join(metric.kinds)}. Correct `metric` or `task`."
        )
    if weight and is_custom(name):
        arguments = inspect.signature(usercode.load(name)).parameters
        if not {"sample_weight", "kwargs"} & {*arguments}:
            raise InputError(f"The rows have weights: give {name} `sample_weight=None`.")
    ranks_suit = name in ("gini", "auc", "average_precision") and submit != "labels"
    if blend == "rank" and not ranks_suit:
        raise InputError(
            "Settings disagree: blend.method 'rank' gives no probabilities or labels. It suits "
            "gini, auc and average_precision."
        )


def _users(reference: str) -> Metric:
    """The direction is only a default here: `custom_metric` tries the function."""
    file, name = usercode.split(reference)
    own = usercode.load(reference)
    if not callable(own):
        raise InputError(f"{name} in {file} must be a function of (y_true, y_pred).")

    def function(y: np.ndarray, predictions: np.ndarray, weight: Weight) -> float:
        weights = {} if weight is None else {"sample_weight": weight.copy()}
        with usercode.running(file):
            return float(own(y.copy(), predictions.copy(), **weights))

    return Metric(function, CLASSES + VALUES, True, labels=bool(getattr(own, "labels", False)))

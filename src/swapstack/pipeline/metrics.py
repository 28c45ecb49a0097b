"""The metrics, and paired intervals for the difference between two models."""

import numpy as np
from scipy.stats import rankdata
from scipy.stats import t as student

from swapstack.data.target import Target

HIGHER_IS_BETTER = ("gini", "auc", "accuracy")


def auc(positive: np.ndarray, scores: np.ndarray) -> float:
    """Ties count half, so the order of the rows changes nothing. NaN for a single class."""
    hits = int(positive.sum())
    pairs = hits * (len(positive) - hits)
    rank_sum = rankdata(scores)[positive.astype(bool)].sum()
    return float((rank_sum - hits * (hits + 1) / 2) / pairs) if pairs else np.nan


def gini(positive: np.ndarray, scores: np.ndarray) -> float:
    """
    >>> gini(np.array([0, 0, 1, 1]), np.array([0.1, 0.5, 0.5, 0.9]))
    0.75
    """
    return 2 * auc(positive, scores) - 1


def score(target: Target, y: np.ndarray, predictions: np.ndarray) -> float:
    """The competition's metric, for predictions `(rows, outputs)` from `Target.link`."""
    if target.metric == "gini":
        return gini(y, predictions[:, 0])
    if target.metric == "auc" and target.task == "binary":
        return auc(y, predictions[:, 0])
    if target.metric == "auc":  # each class against the rest
        return float(np.mean([auc(y == k, predictions[:, k]) for k in np.unique(y)]))
    if target.metric == "accuracy":
        return float(np.mean(target.by_class(predictions).argmax(1) == y))
    if target.metric == "logloss":
        own = target.by_class(predictions)[np.arange(len(y)), y]
        return float(-np.log(own.clip(1e-15)).mean())
    errors = (predictions[:, 0].clip(0) if target.metric == "rmsle" else predictions[:, 0]) - y
    return float(np.abs(errors).mean() if target.metric == "mae" else np.sqrt(np.mean(errors**2)))


def paired_gain(
    target: Target, y: np.ndarray, ours: np.ndarray, theirs: np.ndarray, groups: int = 30
) -> tuple[float, float]:
    """How much better `ours` scores than `theirs`, and the half-width of a 95% interval.

    The interval is a jackknife that leaves out one random group of rows at a time, from both.
    It covers the luck of the rows, and not that of the training seed.
    """
    sign = 1 if target.metric in HIGHER_IS_BETTER else -1

    def gain(rows: np.ndarray) -> float:
        return sign * (score(target, y[rows], ours[rows]) - score(target, y[rows], theirs[rows]))

    group = np.random.default_rng(0).permutation(len(y)) % groups
    error = np.nanstd([gain(group != g) for g in range(groups)]) * np.sqrt(groups - 1)
    return gain(np.arange(len(y))), float(student.ppf(0.975, groups - 1) * error)

"""The step from predictions to labels: a threshold, cut points, class weights or the top k."""

from collections.abc import Callable
from functools import partial
from typing import Self

import numpy as np
from pydantic import BaseModel
from scipy.special import expit

from swapstack.task.gain import clearly_better
from swapstack.task.metrics import Weight, top_classes
from swapstack.task.task import Task

MOST_CELLS = 200_000  # of the predictions that a decision is searched on
MOST_REFINED = 12  # with more classes, tuning each one's weight or cut would fit noise

Score = Callable[[np.ndarray], float]  # of labels; more is better


class Cuts(BaseModel):
    """A number above i of the `points` gets `labels[i]`. A threshold is a single point."""

    points: list[float]
    labels: list[int]

    def __call__(self, numbers: np.ndarray) -> np.ndarray:
        return np.array(self.labels)[np.searchsorted(self.points, numbers)]


class Decision(BaseModel):
    """With nothing set, it takes the likeliest class."""

    cuts: list[Cuts] = []  # for each target
    class_weights: list[float] = []  # multiply the probabilities
    top_k: int = 0

    def __call__(self, task: Task, predictions: np.ndarray) -> np.ndarray:
        """Class numbers or whole values: `(rows, targets)`, or `(rows, k)` for the top k."""
        if self.top_k:
            return top_classes(predictions, self.top_k)
        if self.cuts:
            pairs = zip(self.cuts, _numbers(task, predictions).T, strict=True)
            return np.column_stack([cuts(numbers) for cuts, numbers in pairs])
        return task.plain_labels(predictions * (self.class_weights or 1))

    @classmethod
    def fit(cls, task: Task, y: np.ndarray, predictions: np.ndarray, weight: Weight) -> Self:
        metric = task.scorer
        plain = cls(top_k=metric.top_k)
        if not task.needs_decision or not len(y):
            return plain
        rows = np.random.default_rng(0).permutation(len(y))[: MOST_CELLS // task.outputs]
        y = y[rows]
        predictions = predictions[rows]
        weight = None if weight is None else weight[rows]
        sign = task.sign

        def scorer(column: np.ndarray) -> Score:
            return lambda labels: sign * task.score(column, labels, weight)

        if task.kind == "multiclass" and not metric.ordered:
            refine = not metric.likeliest
            fitted = cls(class_weights=_fit_class_weights(y, predictions, scorer(y), refine))
        else:
            pairs = zip(y.T, _numbers(task, predictions).T, strict=True)
            fitted = cls(cuts=[_fit_cuts(own, numbers, scorer(own)) for own, numbers in pairs])
        if not metric.likeliest:
            return fitted
        wins = clearly_better(task, y, fitted(task, predictions), plain(task, predictions), weight)
        return fitted if wins else plain


def _numbers(task: Task, predictions: np.ndarray) -> np.ndarray:
    """What is cut, `(rows, targets)`. For ordered classes, it is the expected class."""
    if task.kind == "multiclass":
        return predictions @ np.arange(task.outputs)[:, None]
    return predictions


def _fit_cuts(y: np.ndarray, numbers: np.ndarray, score: Score) -> Cuts:
    """Start with each label as common as in `y`, then move each point between its neighbours."""
    labels, counts = np.unique(np.rint(y).astype(int), return_counts=True)
    ordered = np.sort(numbers)
    shares = np.concatenate([[0], counts.cumsum() / len(y)])  # of the rows below each point

    def cuts(shares: np.ndarray) -> Cuts:
        above = np.rint(shares[1:-1] * len(y)).astype(int).clip(1, len(y) - 1)
        # Midway to the next larger number, so that new rows near a tie fall on its side.
        larger = np.searchsorted(ordered, ordered[above - 1], "right").clip(max=len(y) - 1)
        points = (ordered[above - 1] + ordered[larger]) / 2
        return Cuts(points=points.tolist(), labels=labels.tolist())

    def moved(i: int, logit: float) -> np.ndarray:
        result = shares.copy()
        result[i] = shares[i - 1] + (shares[i + 1] - shares[i - 1]) * expit(logit)
        return result

    def score_moved(i: int, logit: float) -> float:
        return score(cuts(moved(i, logit))(numbers))

    if len(labels) > MOST_REFINED:
        return cuts(shares)
    for i in range(1, len(labels)):
        start = np.log((shares[i] - shares[i - 1]) / (shares[i + 1] - shares[i]))
        curve = partial(score_moved, i)
        if len(labels) > 2:
            best = _peak(curve, start, reach=1)
        else:  # the best threshold may be anywhere, and its range narrow
            best = _peak(curve, start, reach=6, points=55)
            step = np.clip(2 / np.sqrt(counts.min()), 0.06, 0.2)  # a finer one would fit noise
            best = _peak(curve, best, reach=5 * step, points=11)
        shares = moved(i, best)
    return cuts(shares)


def _fit_class_weights(
    y: np.ndarray, probabilities: np.ndarray, score: Score, refine: bool
) -> list[float]:
    """Weigh the classes by a power of their rarity, then adjust each one."""
    classes = probabilities.shape[1]
    logs = np.log(probabilities + 1e-12)
    rarity = -np.log(np.bincount(y[:, 0].astype(int), minlength=classes).clip(1) / len(y))
    offsets = rarity * _peak(lambda power: score((logs + power * rarity).argmax(1)), 0.25, 1)

    def moved(unit: np.ndarray, step: float) -> float:
        return score((logs + (offsets + step * unit)).argmax(1))

    if refine and classes <= MOST_REFINED:
        for unit in np.eye(classes):
            step = _peak(partial(moved, unit), 0, 0.8)
            offsets += unit * step / 2  # half of the step, because part of its gain is luck
    return np.exp(offsets - offsets.max()).tolist()


def _peak(score: Callable[..., float], centre: float, reach: float, points: int = 9) -> float:
    """Where a noisy curve is highest, within `reach` of `centre`. Ties go to the middle."""
    steps = np.linspace(-1, 1, points)
    scores = np.nan_to_num([score(centre + reach * step) for step in steps], nan=-1e300)
    padded = np.pad(scores, 1, "edge")
    smooth = (padded[:-2] + 4 * scores + padded[2:]) / 6
    return float(centre + reach * min(steps[smooth == smooth.max()], key=abs))

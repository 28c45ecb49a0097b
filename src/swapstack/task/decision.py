"""The step from predictions to labels: a threshold, cut points, class weights or the top k."""

from collections.abc import Callable
from functools import partial
from typing import Self

import numpy as np
from pydantic import BaseModel

from swapstack.task.gain import clearly_better
from swapstack.task.metrics import Weight, top_classes
from swapstack.task.task import Task

MOST_CELLS = 200_000  # of the predictions that a decision is searched on
MOST_REFINED = 12  # with more classes, tuning each one's weight or cut would fit noise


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
        if not metric.labels or metric.top_k or not len(y):
            return plain
        rows = np.random.default_rng(0).permutation(len(y))[: MOST_CELLS // task.outputs]
        y, predictions, weight = (
            y[rows],
            predictions[rows],
            None if weight is None else weight[rows],
        )

        def scorer(column: np.ndarray) -> Callable[[np.ndarray], float]:
            return lambda labels: task.sign * task.score(column, labels, weight)

        if task.kind == "multiclass" and not metric.ordered:
            refine = not metric.likeliest
            fitted = cls(class_weights=_fit_class_weights(y, predictions, scorer(y), refine))
        else:
            pairs = zip(y.T, _numbers(task, predictions).T, strict=True)
            fitted = cls(cuts=[_fit_cuts(own, numbers, scorer(own)) for own, numbers in pairs])
        if metric.likeliest:
            ours, theirs = fitted(task, predictions), plain(task, predictions)
            return fitted if clearly_better(task, y, ours, theirs, weight) else plain
        return fitted


def _numbers(task: Task, predictions: np.ndarray) -> np.ndarray:
    """What is cut, `(rows, targets)`. For ordered classes, it is the expected class."""
    if task.kind == "multiclass":
        return predictions @ np.arange(task.outputs)[:, None]
    return predictions


def _fit_cuts(y: np.ndarray, numbers: np.ndarray, score: Callable[[np.ndarray], float]) -> Cuts:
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

    def moved(i: int, odds: float) -> np.ndarray:
        result = shares.copy()
        result[i] = shares[i - 1] + (shares[i + 1] - shares[i - 1]) / (1 + np.exp(-odds))
        return result

    for i in range(1, len(labels) if len(labels) <= MOST_REFINED else 0):
        start = np.log((shares[i] - shares[i - 1]) / (shares[i + 1] - shares[i]))
        for reach in (4, 1) if len(labels) == 2 else (1,):
            start = _peak(lambda odds, i=i: score(cuts(moved(i, odds))(numbers)), start, reach)
        shares = moved(i, start)
    return cuts(shares)


def _fit_class_weights(
    y: np.ndarray, probabilities: np.ndarray, score: Callable[[np.ndarray], float], refine: bool
) -> list[float]:
    """Weigh the classes by a power of their rarity, then adjust each one."""
    classes, logs = probabilities.shape[1], np.log(probabilities + 1e-12)
    rarity = -np.log(np.bincount(y[:, 0].astype(int), minlength=classes).clip(1) / len(y))
    offsets = rarity * _peak(lambda power: score((logs + power * rarity).argmax(1)), 0.25, 1)

    def moved(unit: np.ndarray, step: float) -> float:
        return score((logs + (offsets + step * unit)).argmax(1))

    for unit in np.eye(classes) if refine and classes <= MOST_REFINED else ():
        step = _peak(partial(moved, unit), 0, 0.8)
        offsets += unit * step / 2  # half of the step, because part of its gain is luck
    return np.exp(offsets - offsets.max()).tolist()


def _peak(score: Callable[..., float], centre: float, reach: float) -> float:
    """Where a noisy curve is highest, within `reach` of `centre`. Ties go to the middle."""
    steps = np.linspace(-1, 1, 9)
    scores = np.nan_to_num([score(centre + reach * step) for step in steps], nan=-1e300)
    padded = np.pad(scores, 1, "edge")
    smooth = (padded[:-2] + 4 * scores + padded[2:]) / 6
    return float(centre + reach * min(steps[smooth == smooth.max()], key=abs))

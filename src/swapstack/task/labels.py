"""One target, as a stage or a learner is given it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

MAIN_OUTPUTS = 10
FAR = 3  # times the range of most targets


@dataclass(frozen=True)
class TargetScale:
    """A numeric target is learnt in standard units, so that settings mean the same on any."""

    centre: float = 0.0
    spread: float = 1.0

    def apply(self, values: np.ndarray) -> np.ndarray:
        return (values - self.centre) / self.spread

    def undo(self, predictions: np.ndarray) -> np.ndarray:
        return self.centre + self.spread * predictions.astype(np.float64)


@dataclass(frozen=True)
class Labels:
    y: np.ndarray  # (rows,) class numbers, or values
    objective: str  # binary, multiclass, l2 or l1
    outputs: int  # the classes of a multiclass target, and else 1
    inner: np.ndarray  # (rows,) inner folds, for early stopping and cross-fitting
    weight: np.ndarray | None = None  # (rows,) all above 0
    extra: np.ndarray | None = None  # (rows,) whether the row comes from an `extra` file

    def __getitem__(self, rows: np.ndarray) -> "Labels":
        weight = None if self.weight is None else self.weight[rows]
        own = (self.inner[rows], weight, self.is_extra[rows])
        return Labels(self.y[rows], self.objective, self.outputs, *own)

    @property
    def numeric(self) -> bool:
        return self.objective in ("l1", "l2")

    @cached_property
    def scale(self) -> TargetScale:
        if not self.numeric:
            return TargetScale()
        return TargetScale(float(self.tamed.mean()), float(self.tamed.std()) or 1.0)

    @cached_property
    def tamed(self) -> np.ndarray:
        """`y`, with far outliers drawn in where a median is wanted, so that they spoil no mean."""
        if self.objective != "l1":
            return self.y
        low, high = np.quantile(self.y, [0.01, 0.99])
        if low == high:
            return self.y
        return self.y.clip(low - FAR * (high - low), high + FAR * (high - low))

    @cached_property
    def outcomes(self) -> np.ndarray:
        """What a perfect model would predict, `(rows, outputs)`: one-hot, or in standard units."""
        if self.objective == "multiclass":
            return np.eye(self.outputs, dtype=np.float32)[self.y.astype(int)]
        return self.scale.apply(self.tamed).astype(np.float32)[:, None]

    @cached_property
    def main_outcomes(self) -> np.ndarray:
        """The outcomes of the commonest classes, commonest first, for stages to take means of."""
        return self.outcomes[:, np.argsort(-self.prior, kind="stable")[:MAIN_OUTPUTS]]

    @cached_property
    def is_extra(self) -> np.ndarray:
        return np.zeros(len(self.y), bool) if self.extra is None else self.extra

    @cached_property
    def weights(self) -> np.ndarray:
        """Row weights with a mean of 1."""
        weight = np.ones(len(self.y)) if self.weight is None else self.weight
        return (weight / weight.mean()).astype(np.float32)

    @cached_property
    def prior(self) -> np.ndarray:
        """The mean outcome, `(outputs,)`."""
        total = self.weights @ self.outcomes
        if self.numeric:
            return total / len(self.y)
        classes = max(2, self.outputs)  # half a row more for each, so that none has probability 0
        return (total + 0.5) / (len(self.y) + 0.5 * classes)

    def split(self, bag: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows that one of several models trains on, and its rows for early stopping."""
        folds = np.unique(self.inner)
        is_valid = self.inner == folds[bag % len(folds)]
        return np.flatnonzero(~is_valid), np.flatnonzero(is_valid)

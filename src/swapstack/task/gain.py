"""Whether one set of predictions scores better than another on the same rows."""

from dataclasses import dataclass

import numpy as np

from swapstack.task.metrics import Weight
from swapstack.task.task import Task

GROUPS = 20
STUDENT = 2.093  # Student's t for a 95% interval from that many groups
JACKKNIFE_ROWS = 50_000


@dataclass(frozen=True)
class Gain:
    """Positive is better. The interval covers the luck of the rows, not of the training seed."""

    value: float
    margin: float  # half of the 95% interval

    @property
    def verdict(self) -> str:
        if abs(self.value) > self.margin + 1e-12:  # more than rounding
            return "better" if self.value > 0 else "worse"
        return "within the noise"


def paired_gain(
    task: Task, y: np.ndarray, ours: np.ndarray, theirs: np.ndarray, weight: Weight = None
) -> Gain:
    """The interval is a jackknife, which leaves one random group of rows out of both at a time.

    In a long table the groups are large enough to score on their own, which is much faster.
    """

    def gain(rows: np.ndarray) -> float:
        own = None if weight is None else weight[rows]
        return task.score(y[rows], ours[rows], own) - task.score(y[rows], theirs[rows], own)

    group = np.random.default_rng(0).permutation(len(y)) % GROUPS
    if len(y) > JACKKNIFE_ROWS:
        gains = [gain(np.flatnonzero(group == g)) for g in range(GROUPS)]
        factor = 1 / np.sqrt(GROUPS - 1)
    else:
        gains = [gain(np.flatnonzero(group != g)) for g in range(GROUPS)]
        factor = np.sqrt(GROUPS - 1)
    finite = [own for own in gains if np.isfinite(own)]
    error = factor * np.std(finite) if finite else np.nan
    return Gain(task.sign * gain(np.arange(len(y))), float(STUDENT * error))


def clearly_better(
    task: Task, y: np.ndarray, ours: np.ndarray, theirs: np.ndarray, weight: Weight
) -> bool:
    """About three standard errors, because `ours` was picked for its score on these rows."""
    gain = paired_gain(task, y, ours, theirs, weight)
    return gain.value > 1.5 * gain.margin

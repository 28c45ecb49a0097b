"""One target, as a model learns from it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

WEAK = 0.12  # a share of the loss


@dataclass(frozen=True)
class Labels:
    y: np.ndarray  # (rows,) class numbers, or values
    objective: str  # binary, multiclass, l2 or l1
    outputs: int  # the classes of a multiclass target, and else 1
    inner: np.ndarray  # (rows,) inner folds, to stop on and to cross-fit with
    weight: np.ndarray | None = None
    scaled: bool = True  # whether a numeric target is learnt in standard units

    @property
    def numeric(self) -> bool:
        return self.objective in ("l1", "l2")

    @cached_property
    def scaling(self) -> tuple[float, float]:
        """The centre and scale of a numeric target, so that settings mean the same on any."""
        if self.numeric and self.scaled:
            return float(self.y.mean()), float(self.y.std()) or 1.0
        return 0.0, 1.0

    @cached_property
    def outcomes(self) -> np.ndarray:
        """What a perfect model would predict, `(rows, outputs)`: one-hot, or in standard units."""
        if self.objective == "multiclass":
            return np.eye(self.outputs, dtype=np.float32)[self.y.astype(int)]
        centre, scale = self.scaling
        return ((self.y - centre) / scale).astype(np.float32)[:, None]

    @cached_property
    def weights(self) -> np.ndarray:
        """Row weights with a mean of 1."""
        weight = np.ones(len(self.y)) if self.weight is None else self.weight
        return (weight / weight.mean()).astype(np.float32)

    @cached_property
    def prior(self) -> np.ndarray:
        """The mean outcome, `(outputs,)`. No class gets a probability of 0."""
        total, half_row = self.weights @ self.outcomes, 0.5 * (not self.numeric)
        return (total + half_row) / (len(self.y) + half_row * max(2, self.outputs))

    @property
    def prior_score(self) -> np.ndarray:
        """The prior before the link: a logit, log probabilities, or a value."""
        if self.objective == "binary":
            return np.log(self.prior / (1 - self.prior))
        return self.prior if self.numeric else np.log(self.prior)

    def split(self, bag: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows that one of several models trains on, and those that it stops on."""
        folds = np.unique(self.inner[self.weights > 0])  # rows without weight can judge nothing
        stop = self.inner == folds[bag % len(folds)]
        return np.flatnonzero(~stop), np.flatnonzero(stop)

    def losses(self, predictions: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The weighted loss of each of the rows, for predictions on the scale of `outcomes`."""
        truth = self.outcomes[rows]
        if self.numeric:
            errors = np.abs(predictions - truth)[:, 0] ** (1 if self.objective == "l1" else 2)
        elif self.objective == "binary":
            errors = -np.log((1 - np.abs(predictions - truth)[:, 0]).clip(1e-7))
        else:
            errors = -np.log((predictions * truth).sum(1).clip(1e-7))
        return errors * self.weights[rows]

    def is_weak(self, predictions: np.ndarray, rows: np.ndarray) -> bool:
        """Whether a model explains so little that the labels are mostly noise."""
        return bool(
            self.losses(predictions, rows).sum() > (1 - WEAK) * self.losses(self.prior, rows).sum()
        )

    def share(
        self, first: np.ndarray, second: np.ndarray, rows: np.ndarray, doubt: float = 0
    ) -> float:
        """The second model's share of a mix, judged on rows that neither has learnt from.

        It is the mean of the shares from 0 to 1, each weighted by its likelihood, so it stays near
        one half where the rows say little. `doubt`, in log-likelihood, favours the first model.
        """
        shares = np.linspace(0, 1, 21)
        losses = np.array([self.losses(first + s * (second - first), rows).sum() for s in shares])
        if self.numeric:  # in units of the noise
            losses *= len(rows) / max(losses.min(), 1e-12) / (2 if self.objective == "l2" else 1)
        losses += doubt * shares
        likelihood = np.exp(losses.min() - losses)
        return float(shares @ likelihood / likelihood.sum())

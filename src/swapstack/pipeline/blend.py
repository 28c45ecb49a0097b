"""Blend predictions `(models, rows, outputs)` by mean, rank mean or regularised weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize

from swapstack.config.settings import BlendSettings
from swapstack.data.target import Target

RANK_KNOTS = 1001


@dataclass(frozen=True)
class Blend:
    weights: np.ndarray  # (models,)
    quantiles: np.ndarray  # (models, outputs, knots), to rank against; or empty

    @classmethod
    def fit(
        cls,
        predictions: np.ndarray,
        y: np.ndarray,
        target: Target,
        settings: BlendSettings,
        least: Sequence[float] = (),
    ) -> Self:
        weights, quantiles = np.full(len(predictions), 1 / len(predictions)), np.empty(0)
        if settings.method == "weights":
            weights = fit_weights(predictions, y, target, settings.shrinkage, least)
        if settings.method == "rank":
            # Ranking against stored quantiles gives a row one answer, whatever rows come with it.
            levels = np.linspace(0, 1, RANK_KNOTS)
            quantiles = np.quantile(predictions, levels, axis=1).transpose(1, 2, 0)
        return cls(weights, quantiles)

    def __call__(self, predictions: np.ndarray) -> np.ndarray:
        """`(rows, outputs)`"""
        if self.quantiles.size:
            predictions, levels = predictions.copy(), np.linspace(0, 1, RANK_KNOTS)
            for model, output in np.ndindex(self.quantiles.shape[:2]):
                column = predictions[model, :, output]
                column[:] = np.interp(column, self.quantiles[model, output], levels)
        return np.einsum("m,mro->ro", self.weights, predictions)


def fit_weights(
    predictions: np.ndarray,
    y: np.ndarray,
    target: Target,
    shrinkage: float,
    least: Sequence[float] = (),
) -> np.ndarray:
    """The likeliest weights that sum to 1, under a prior that they are equal.

    The prior's pull is fixed and the evidence grows with the rows, so weights stay near equal
    unless the rows show that one model is better. `least` gives each a floor.
    """
    equal = np.full(len(predictions), 1 / len(predictions))
    if target.task == "regression":
        columns = predictions[..., 0] - y  # each model's errors
        power = 1 if target.objective == "l1" else 2
        unit = np.mean(np.abs(equal @ columns) ** power) or 1.0
    else:  # each model's probability for the true class
        columns = np.array([target.by_class(p)[np.arange(len(y)), y] for p in predictions])

    def cost(weights: np.ndarray) -> float:
        blended = np.einsum("m,mr->r", weights, columns)
        if target.task == "regression":
            misfit = np.sum(np.abs(blended) ** power) / (power * unit)
        else:
            misfit = -np.log(blended.clip(1e-15)).sum()
        return float(misfit + shrinkage * np.sum((weights - equal) ** 2))

    start, scale = cost(equal), np.sqrt(len(y))  # SLSQP likes a cost of about 1
    weights = minimize(
        lambda weights: (cost(weights) - start) / scale,
        equal,
        method="SLSQP",
        bounds=[(low, 1) for low in least or [0] * len(equal)],
        constraints={"type": "eq", "fun": lambda weights: weights.sum() - 1},
    ).x.clip(0)
    return weights / weights.sum()

"""Choices that a model makes on its validation rows. Predictions are `(valid, outputs)`."""

import numpy as np

from swapstack.task.labels import Labels
from swapstack.task.metrics import logloss

WEAK = 0.12  # a signal is weak where a model explains less than this share of the loss


def mean_loss(predictions: np.ndarray, labels: Labels, valid: np.ndarray) -> float:
    y, weights = labels.tamed[valid], labels.weights[valid]
    if labels.objective == "multiclass":
        return logloss(y.astype(int), predictions, weights)
    if labels.objective == "binary":
        return logloss(y.astype(int), predictions[:, 0], weights)
    power = 1 if labels.objective == "l1" else 2
    return np.average(np.abs(predictions[:, 0] - y) ** power, weights=weights)


def is_weak(predictions: np.ndarray, labels: Labels, valid: np.ndarray) -> bool:
    """Whether a model explains so little that the labels are mostly noise."""
    constant = np.broadcast_to(labels.scale.undo(labels.prior), predictions.shape)
    baseline = mean_loss(constant, labels, valid)
    return bool(mean_loss(predictions, labels, valid) > (1 - WEAK) * baseline)


def mix_weight(
    first: np.ndarray, second: np.ndarray, labels: Labels, valid: np.ndarray, penalty: float = 0
) -> float:
    """The second model's weight in a mix of two.

    It is the mean of the weights from 0 to 1, each counted by its likelihood, so it stays near one
    half where the rows say little. `penalty`, in log-likelihood, favours the first model.
    """
    weights = np.linspace(0, 1, 21)
    losses = np.array([mean_loss(first + w * (second - first), labels, valid) for w in weights])
    if labels.numeric:  # in units of the noise
        losses /= max(losses.min(), 1e-300) * (2 if labels.objective == "l2" else 1)
    cost = len(valid) * losses + penalty * weights
    likelihood = np.exp(cost.min() - cost)
    return float(weights @ likelihood / likelihood.sum())

"""A cross-fitted ridge regression that holds only one inner fold's features at a time."""

from collections.abc import Callable

import numpy as np
from torch import Tensor

from swapstack.task.labels import Labels

PENALTIES = (1.0, 10.0, 30.0, 100.0, 300.0, 1000.0)  # for centred features of total variance 1


def cross_fit_ridge(
    points_of: Callable[[np.ndarray], Tensor], labels: Labels
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's scores by a fit without its inner fold; and the coefficients of a fit on all.

    `points_of` gives the features of some row numbers. The inner folds choose the penalty.
    """
    folds = [np.flatnonzero(labels.inner == k) for k in np.unique(labels.inner)]
    y = labels.outcomes - labels.prior
    grams, moments = [], []  # by fold, X'X and X'y: all that a fit and its error need
    for rows in folds:
        X = points_of(rows).numpy(force=True)
        weighted = X.T * labels.weights[rows]
        grams.append((weighted @ X).astype(np.float64))
        moments.append((weighted @ y[rows]).astype(np.float64))
    gram, moment = np.sum(grams, axis=0), np.sum(moments, axis=0)
    identity = np.eye(len(gram))

    def without(k: int, penalty: float) -> np.ndarray:
        return np.linalg.solve(gram - grams[k] + penalty * identity, moment - moments[k])

    def held_out_error(penalty: float) -> float:
        """The squared error, less a constant."""
        error = 0.0
        for k in range(len(folds)):
            fit = without(k, penalty)
            error += np.sum(fit * (grams[k] @ fit - 2 * moments[k]))
        return error

    penalty = min(PENALTIES, key=held_out_error)
    coefficients = np.linalg.solve(gram + penalty * identity, moment).astype(np.float32)
    scores = np.empty(y.shape, np.float32)
    for k, rows in enumerate(folds):
        scores[rows] = points_of(rows).numpy(force=True) @ without(k, penalty)
    return scores, coefficients

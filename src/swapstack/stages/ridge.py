"""A cross-fitted ridge regression: one supervised summary of many dense features."""

from typing import Self

import numpy as np
from torch import Tensor

from swapstack.stages.labels import Labels

PENALTY = 30.0  # for features with a total variance of 1


class Ridge:
    def fit(self, points: Tensor, labels: Labels, seed: int) -> Self:
        """One fit without each inner fold, and last one on all rows. They share their products."""
        X, y = points.numpy(force=True), labels.outcomes - labels.prior
        grams, moments = [], []
        for fold in range(labels.inner.max() + 1):
            rows = labels.inner == fold
            weighted = X[rows].T * labels.weights[rows]
            grams.append((weighted @ X[rows]).astype(np.float64))
            moments.append(weighted @ y[rows])
        gram, moment = sum(grams) + PENALTY * np.eye(X.shape[1]), sum(moments)
        left_out = zip([*grams, 0], [*moments, 0], strict=True)
        self.weights = np.array(
            [np.linalg.solve(gram - g, moment - m) for g, m in left_out], np.float32
        )
        return self

    def features(self, points: Tensor, inner: np.ndarray | None = None) -> np.ndarray:
        """`(rows, outputs)`. For training rows, give their inner folds."""
        X = points.numpy(force=True)
        scores = X @ self.weights[-1]
        for fold in [] if inner is None else np.unique(inner):
            scores[inner == fold] = X[inner == fold] @ self.weights[fold]
        return scores

    def feature_names(self) -> list[str]:
        return ["ridge on the autoencoder"] * self.weights.shape[2]

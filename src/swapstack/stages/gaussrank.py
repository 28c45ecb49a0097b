"""GaussRank: give any numeric column the shape of a standard normal."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import ArrayLike
from scipy.special import ndtri
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted, validate_data

Knots = tuple[np.ndarray, np.ndarray]  # rising values, and the score of each
FLOATS: dict[str, Any] = {"dtype": [np.float64, np.float32], "ensure_all_finite": False}


class GaussRank(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Replace each value by the normal quantile of its rank, scaled to mean 0 and variance 1.

    Equal values share their middle rank. NaN takes no rank and stays NaN. Values unseen in
    fitting are interpolated, or clipped to the fitted range, as infinities are. A column of
    zeros and ones is left alone, and a constant or empty one becomes 0.

    A column with more than `n_knots` distinct values keeps about that many, evenly spaced in
    score, so that the tails stay exact.

    >>> X = np.array([[1, 0, 7], [10, 1, 7], [10, 1, 7], [1e9, 0, 7], [np.nan, 1, 7]])
    >>> scaler = GaussRank().fit(X)
    >>> scaler.transform(X)[:, 0].round(2).tolist()
    [-1.41, 0.0, 0.0, 1.41, nan]
    >>> scaler.transform([[np.inf, 1, 8]]).round(2).tolist()
    [[1.41, 1.0, 0.0]]
    """

    def __init__(self, n_knots: int = 1000) -> None:
        self.n_knots = n_knots

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        if self.n_knots < 2:
            raise ValueError(f"n_knots must be 2 or more, not {self.n_knots}")
        values = validate_data(self, X, **FLOATS)
        self.knots_ = _each_column(lambda i: fit_knots(values[:, i], self.n_knots), values)
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return interpolate(validate_data(self, X, reset=False, **FLOATS), self.knots_)

    def inverse_transform(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        scores = check_array(X, **FLOATS)
        if scores.shape[1] != self.n_features_in_:
            raise ValueError(f"expected {self.n_features_in_} columns, not {scores.shape[1]}")
        return interpolate(scores, [(score, value) for value, score in self.knots_])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def fit_knots(column: np.ndarray, n_knots: int = 1000) -> Knots:
    """The piecewise linear map from a column's values to their scores."""
    values, counts = np.unique(column[np.isfinite(column)], return_counts=True)
    values = values.astype(np.float64)
    if np.array_equal(values, [0, 1]):
        return values, values
    if len(values) < 2:
        return (values if len(values) else np.zeros(1)), np.zeros(1)

    shares = counts / counts.sum()
    scores = ndtri(np.cumsum(shares) - shares / 2)  # erfinv of ranks in (-1, 1), up to scale
    scores -= np.sum(shares * scores)
    scores /= np.sqrt(np.sum(shares * scores**2))
    if len(values) <= n_knots:
        return values, scores
    # Keep the values on both sides of each step, so that a much repeated value is a knot.
    above = np.searchsorted(scores, np.linspace(scores[0], scores[-1], max(n_knots // 2, 2)))
    kept = np.unique(np.clip([above - 1, above], 0, len(values) - 1))
    return values[kept], scores[kept]


def interpolate(values: np.ndarray, knots: list[Knots]) -> np.ndarray:
    """Send each column of `(rows, columns)` through its knots."""
    result = np.empty(values.shape, values.dtype, order="F")

    def fill(i: int) -> None:
        column = np.ascontiguousarray(values[:, i])
        result[:, i] = np.interp(column, *knots[i])
        if len(knots[i][0]) == 1:  # with one knot, np.interp gives NaN a value too
            result[np.isnan(column), i] = np.nan

    _each_column(fill, values)
    return result


def _each_column(work: Callable[[int], Any], values: np.ndarray) -> list[Any]:
    # numpy sorts and interpolates without the GIL; starting threads pays only on long columns.
    threads = Parallel(n_jobs=-1 if len(values) > 50_000 else 1, require="sharedmem")
    return threads(delayed(work)(i) for i in range(values.shape[1]))

"""The labels of many series, summarised over any window of time."""

from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Window:
    """Weighted means over each row's own window, `(rows, 1)` or `(rows, outputs)`; NaN if empty."""

    rows: np.ndarray
    size: np.ndarray
    time: np.ndarray
    time_squared: np.ndarray
    y: np.ndarray
    y_by_time: np.ndarray

    def trend(self, time: np.ndarray) -> np.ndarray:
        """A straight line through the window, at `time`. Far from few rows, it flattens."""
        ahead = time[:, None] - self.time
        variance = self.time_squared - self.time**2
        covariance = self.y_by_time - self.time * self.y
        return self.y + ahead * covariance / (variance + ahead**2 / self.rows.clip(1e-6) + 1e-9)


class Past:
    def __init__(
        self,
        keys: np.ndarray,
        time: np.ndarray,
        y: np.ndarray,
        size: np.ndarray,
        weights: np.ndarray,
    ) -> None:
        """Each row has its series' key, a time, outcomes `(rows, outputs)`, and their size."""
        self.keys, series = np.unique(keys, return_inverse=True)
        self.times, moment = np.unique(time, return_inverse=True)
        self.last = pd.Series(time).groupby(series).max().to_numpy()  # of each series
        self.outputs = y.shape[1]
        # All series lie end to end, so a window is the difference of two running sums.
        self.places, place = np.unique(series * len(self.times) + moment, return_inverse=True)
        terms = [np.ones(len(y)), size, time, time**2, *y.T, *(y.T * time)]
        sums = np.column_stack([np.bincount(place, weights * term) for term in terms])
        self.running = np.vstack([np.zeros(len(terms)), sums.cumsum(0)])
        self.running_y = self.running[:, [0, *range(4, 4 + self.outputs)]].copy()

    def series(self, keys: np.ndarray) -> np.ndarray:
        """Each key's number, or -1 for a series without a past."""
        return pd.Index(self.keys).get_indexer(keys)

    def window(self, series: np.ndarray, start: np.ndarray | float, end: np.ndarray) -> Window:
        """Of each series' times after `start`, up to `end`."""
        sums = self._sums(self.running, series, start, end)
        rows = sums[:, :1]
        means = sums[:, 1:] / np.where(rows > 1e-9, rows, np.nan)
        return Window(rows, *np.split(means, [1, 2, 3, 3 + self.outputs], axis=1))

    def mean(self, series: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """A window's `y` alone, which is quicker."""
        sums = self._sums(self.running_y, series, start, end)
        return sums[:, 1:] / np.where(sums[:, :1] > 1e-9, sums[:, :1], np.nan)

    def _sums(
        self, running: np.ndarray, series: np.ndarray, start: np.ndarray | float, end: np.ndarray
    ) -> np.ndarray:
        first, last = self._place(series, np.minimum(start, end)), self._place(series, end)
        return running.take(last, axis=0) - running.take(first, axis=0)

    def _place(self, series: np.ndarray, time: np.ndarray) -> np.ndarray:
        passed = np.searchsorted(self.times, time, "right")
        return np.searchsorted(self.places, series * len(self.times) + passed)

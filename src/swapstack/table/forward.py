"""Folds in time: each is scored on a period, and trains only on the rows before it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from swapstack.errors import InputError
from swapstack.progress import say
from swapstack.table.table import Table

LAST_PAST = 0.4  # the last fold trains on this share of the rows at least
EARLIER_PAST = 0.6  # and the others on this share, or on nearly as many as the last fold


def with_dates(frames: Sequence[pd.DataFrame], table: Table) -> list[pd.DataFrame]:
    """The files that make up `table`, with the dates that it has parsed already."""
    parsed = table.raw.select_dtypes("datetime")
    dated, start = [], 0
    for frame in frames:
        dated.append(frame.copy(deep=False))
        for name in parsed:
            dated[-1][name] = parsed[name].to_numpy()[start : start + len(frame)]
        start += len(frame)
    return dated


def steps_in_series(time: np.ndarray, series: np.ndarray, n: int) -> np.ndarray:
    """Each row's place among its series' times, where 0 is the last time in the first `n` rows."""
    place = pd.Series(time).groupby(series).rank(method="dense")
    last = place.where(np.arange(len(time)) < n).groupby(series).transform("max")
    return (place - last).to_numpy()


def usual_step(times: np.ndarray) -> float:
    """The usual distance between sorted, distinct values."""
    return float(np.median(np.diff(times))) if len(times) > 1 else 1.0


def equal_periods(time: np.ndarray, count: int) -> np.ndarray:
    """Equal shares of the rows, in order of time. The first is only trained on, as fold -1."""
    earlier = pd.Series(time).rank(method="min").fillna(1) - 1
    period = earlier * (count + 1) // max(1, np.isfinite(time).sum())
    return np.unique(period, return_inverse=True)[1] - 1


def last_periods(
    time: np.ndarray, horizon: float, gap: float, count: int, random: np.random.Generator
) -> np.ndarray:
    """Up to `count` periods of a horizon each, back from the end while enough past is left.

    The earliest may overlap the next one, and then they share those rows at random.
    """
    times, sizes = np.unique(time[np.isfinite(time)], return_counts=True)
    fold = np.full(len(time), -1)
    if len(times) < 2:
        return fold
    slack = usual_step(times) / 2  # months differ in length
    before = np.append(0, np.cumsum(sizes))  # the rows before each time
    past = before[np.searchsorted(times, times - gap)] / before[-1]
    fewest = min(max(30, before[-1] // 50), 1000, before[-1] // 10)  # fewer rows give no score

    end = len(times)
    earliest = min(np.searchsorted(past, LAST_PAST), end - 1)
    for k in reversed(range(count)):
        by_time = np.searchsorted(times, times[end - 1] - horizon + slack, "right")
        by_rows = np.searchsorted(before, before[end] - fewest, "right") - 1
        start = int(np.max([np.min([by_time, by_rows, end - 1]), earliest]))
        if start >= end:
            break
        stop = max(times[end - 1], times[start] + horizon - slack)
        free = (fold < 0) | ((start == earliest) & (random.random(len(time)) < 0.5))
        fold[(time >= times[start]) & (time <= stop) & free] = k
        if k == count - 1:
            earliest = np.searchsorted(past, min(EARLIER_PAST, 0.9 * past[start]))
        end = start
    return np.unique(np.append(-1, fold), return_inverse=True)[1][1:] - 1


def possible_gap(time: np.ndarray, horizon: float, gap: float) -> float:
    """The gap, cut to what the training rows have room for; and half a step, as months differ."""
    times = np.unique(time[np.isfinite(time)])
    if len(times) < 2:
        return 0.0
    if gap + horizon > np.ptp(times) + usual_step(times):
        say(
            "The test rows reach further ahead than the training rows reach back, which no folds "
            "can imitate. The score will not hold on them."
        )
    return min(gap, np.ptp(times) / 3) + usual_step(times) / 2 if gap else 0.0


def in_order(
    fold: np.ndarray, time: np.ndarray, gap: float, extra: np.ndarray, by: str
) -> tuple[np.ndarray, list[int], np.ndarray]:
    """The folds that have a past, numbered in order; their old numbers; their training rows."""
    undated = np.isnan(time)
    if lost := (undated & ~extra).sum():
        say(f"{lost:,} rows have no {by!r}. They are not scored, and no fold trains on them.")
    fold = np.where(undated, -1, fold)
    starts = pd.Series(time[fold >= 0]).groupby(fold[fold >= 0]).min().sort_values() - gap
    starts = starts[starts > time[~undated & ~extra].min(initial=np.inf)]
    if starts.empty:
        raise InputError(f"No fold has earlier rows to train on. Check the column {by!r}.")
    trains = np.array([(time < start) | (undated & extra) for start in starts])
    return starts.index.get_indexer(fold), starts.index.tolist(), trains


def refuse_overlap(fold: np.ndarray, time: np.ndarray, by: str) -> None:
    spans = pd.Series(time[fold >= 0]).groupby(fold[fold >= 0]).agg(["min", "max"])
    spans = spans.sort_values("min").to_numpy()
    if (spans[:-1, 1] > spans[1:, 0]).any():
        raise InputError(
            f"The folds of the folds file overlap in {by!r}, so they would train on the future. "
            'Give each fold its own period, or set folds.kind = "plain" and folds.by = "".'
        )


def inner_blocks(time: np.ndarray, reach: float) -> np.ndarray:
    """From 40 to 200 blocks of time, to be dealt into inner folds. Rows without a time get 0.

    A row in a block that is held out lies a quarter of its length from the rest, on average. A test
    row lies half of `reach` ahead. So blocks are twice as long as `reach`, if there is room.
    """
    known = time[np.isfinite(time)]
    count = np.clip(np.ptp(known) // (2 * reach), 40, 200) if reach else 200
    earlier = pd.Series(time).rank(method="min").fillna(1) - 1
    return (earlier * count // len(known)).to_numpy(np.int64)

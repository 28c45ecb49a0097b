"""Test rows that come after the training rows: after all of them, or in each series."""

from itertools import combinations

import numpy as np
import pandas as pd

from swapstack.guess.column import Column, Split, joined, keys_among, short
from swapstack.guess.roles import effect, named_like_code, named_like_time
from swapstack.table import values
from swapstack.table.dates import clock
from swapstack.table.distance import SIGNIFICANT, excess
from swapstack.table.forward import steps_in_series, usual_step

MOST = 0.9  # of the test rows; a few stray times change nothing
CLOCKS = 4  # the most columns that are tried as the clock of a series


def after_all_rows(
    columns: list[Column], y: np.ndarray, train: pd.DataFrame, test: pd.DataFrame
) -> Split | None:
    """Forward folds with the test's own horizon, and its gap if it leaves one."""
    clocks = [column for column in columns if _is_later(column) and _is_clock(column, y)]
    if not clocks:
        return None
    by = max(clocks, key=lambda column: (column.role == "date", len(column.known))).name
    past, future = np.split(clock([train[by], test[by]]), [len(train)])
    past, future = np.unique(past[np.isfinite(past)]), future[np.isfinite(future)]
    early, late = np.quantile(future, [1 - MOST, MOST], method="lower")
    end, step = past[past <= early].max(), usual_step(past)
    first = future[future >= end].min()
    last = min(future.max(), first + 2 * (late - first))

    settings = {"kind": "time", "by": by, "horizon": short(last - first + step)}
    gap = first - end - step
    if gap > max((last - first) / 10, step / 2):
        settings["gap"] = short(gap)
    unit = " days" if train[by].dtype.kind == "M" else ""
    ahead = f"{short(first - end):,} to {short(last - end):,}{unit}"
    return Split(settings, f"in {by}, the test rows come {ahead} after the last training row")


def _is_later(column: Column) -> bool:
    if not column.ordered or len(column.old) < 0.8 * len(column.train) or not len(column.new):
        return False
    end = np.quantile(column.old, 0.98, method="lower")
    return bool(np.mean(column.new >= end) > MOST and column.old.min() < end < column.new.max())


def _is_clock(column: Column, y: np.ndarray) -> bool:
    """Numbered groups, row counters and measurements in other units are higher in the test too."""
    if column.role == "date":
        return True
    years = column.whole and column.old.min() >= 1900 and column.new.max() <= 2100
    named = years or column.old.min() > 5e8 or named_like_time(column.name)  # 5e8: Unix time
    if (len(column.new) < 5 and not named) or not column.continues(named):
        return False
    # Where the labels show nothing, folds in time are honest for many small groups as well.
    counts_rows = column.whole and len(column.known) == len(column.old)
    many_groups = len(column.known) >= 30 and not counts_rows and not named_like_code(column.name)
    shape = effect(column.train, y)
    return named or shape == "smooth" or (many_groups and not shape)


def after_each_series(
    columns: list[Column], train: pd.DataFrame, test: pd.DataFrame
) -> Split | None:
    """Look for series, such as shops, that each have their last rows in the test file."""
    clocks = [column for column in columns if column.ordered]
    clocks.sort(
        key=lambda c: (c.role != "date", not named_like_time(c.name), -excess(c.new, c.old))
    )
    keys = keys_among([column for column in columns if column.role != "date"])
    for by in clocks[:CLOCKS]:
        others = [key for key in keys if key is not by]
        for series in [*combinations(others, 1), *combinations(others[:5], 2)]:
            # The sample rules out most of them, and all the rows settle it.
            if not _come_last(by.cells, joined(series), len(by.train)):
                continue
            names = [key.name for key in series]
            time = clock([train[by.name], test[by.name]])
            cells = np.concatenate([values.row_keys(file, names) for file in (train, test)])
            if _come_last(time, cells, len(train)):
                steps = steps_in_series(time, cells, len(train))[len(train) :]
                horizon = max(1, round(2 * np.nanmean(steps) - 1))
                settings = {"kind": "time", "by": by.name, "series": names, "horizon": horizon}
                reason = f"in {by.name}, the test rows come last for their {' and '.join(names)}"
                return Split(settings, reason)
    return None


def _come_last(time: np.ndarray, series: np.ndarray, n: int) -> bool:
    """Whether test rows follow their own series' training rows, and less often another's.

    A measurement that is simply higher in the test rows follows any series.
    """
    ends = pd.Series(time[:n]).groupby(series[:n]).max()
    last = ends.reindex(series[n:]).to_numpy()
    known = np.isfinite(last + time[n:])
    if known.mean() < 0.01:
        return False
    later = time[n:][known]
    own = later > last[known]
    other = later > np.random.default_rng(0).choice(ends.dropna(), len(later))
    return bool(own.mean() > MOST and excess(own, other) > SIGNIFICANT)

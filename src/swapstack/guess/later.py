"""Test rows that come after the training rows: after all of them, or in each series."""

from itertools import combinations

import numpy as np
import pandas as pd

from swapstack.guess.distance import Column, Split, excess, joined, short
from swapstack.guess.roles import named_like_code, named_like_time
from swapstack.table import values
from swapstack.table.drift import SIGNIFICANT
from swapstack.table.forward import clock, steps_in_series, usual_step

MOST = 0.9  # of the test rows; a few stray times change nothing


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
    if not column.ordered or len(column.old) < 0.8 * column.is_train.sum() or not len(column.new):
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
    many_groups = 30 <= len(column.known) < len(column.old) and not named_like_code(column.name)
    effect = column.effect(y)
    return named or effect == "smooth" or (many_groups and not effect)


def after_each_series(
    columns: list[Column], train: pd.DataFrame, test: pd.DataFrame
) -> Split | None:
    """Look for series, such as shops, that each have their last rows in the test file."""
    clocks = sorted(filter(_may_be_clock, columns), key=lambda column: column.role != "date")
    keys = [c for c in columns if c.whole and c.role != "date" and len(c.known) < MOST * len(c.old)]
    keys.sort(key=lambda column: -len(column.known))
    for by in clocks[:3]:
        others = [key for key in keys if key is not by]
        for series in [*combinations(others[:12], 1), *combinations(others[:5], 2)]:
            # The sample rules out most of them, and all the rows settle it.
            if _share_last(by.cells, joined(series), by.is_train.sum()) <= MOST:
                continue
            names = [key.name for key in series]
            time = clock([train[by.name], test[by.name]])
            cells = np.concatenate([values.row_keys(file, names) for file in (train, test)])
            share = _share_last(time, cells, len(train))
            if share > MOST:
                steps = steps_in_series(time, cells, len(train))[len(train) :]
                horizon = max(1, round(2 * np.nanmean(steps) - 1))
                settings = {"kind": "time", "by": by.name, "series": names, "horizon": horizon}
                whose = " and ".join(names)
                reason = f"in {by.name}, {share:.0%} of the test rows come last for their {whose}"
                return Split(settings, reason)
    return None


def _may_be_clock(column: Column) -> bool:
    if not column.ordered or not len(column.old) or not len(column.new):
        return False
    if column.role == "date":
        return True
    if column.new.min() > column.old.max() or np.ptp(column.new) > 2 * np.ptp(column.old):
        return False
    # Series of different lengths share values of their clock. The sizes of new sites do not.
    counts = column.whole and np.mean(np.isin(column.new, column.known)) > 0.1
    is_higher = counts and excess(column.new, column.old) > SIGNIFICANT
    return is_higher or named_like_time(column.name)


def _share_last(time: np.ndarray, series: np.ndarray, n: int) -> float:
    """Of the test rows whose series has training rows, the share that follow all of those."""
    last = pd.Series(time[:n]).groupby(series[:n]).max().reindex(series[n:]).to_numpy()
    known = np.isfinite(last + time[n:])
    if known.sum() < max(10, len(known) / 100):  # so few may come last by chance
        return 0.0
    return float(np.mean(time[n:][known] > last[known]))

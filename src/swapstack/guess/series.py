"""Where the folds go forward in time: the series' keys, step and periods, for the history stage."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from swapstack.config.settings import FoldSettings
from swapstack.table import dates
from swapstack.table.dataset import Dataset
from swapstack.table.table import Table

DATE_PERIODS = (1, 7, 364)  # in days. A year is 52 weeks, so that the weekday is the same
STEP_PERIODS = (4, 7, 12, 24, 52, 168, 364)  # for a clock that is a number
MOST_KEYS = 3
KEY_COLUMNS = 12  # those with the most values are tried
SAMPLE_ROWS = 50_000


def find_history(data: Dataset, folds: FoldSettings) -> dict[str, Any]:
    """The settings of `history`; none unless the clock is a date or a number in the table."""
    table = data.table
    if folds.kind != "time" or folds.by not in [*table.raw, *table.schema.numeric]:
        return {}
    is_date = folds.by in table.raw
    clock = dates.days(table.raw[folds.by]) if is_date else table.column(folds.by).astype(float)
    train = np.flatnonzero(~np.isnan(clock[: len(data.train_ids)]))
    time, future = clock[train], clock[len(data.y) :]

    series = folds.series or _series_keys(table[train], time, folds.by)
    if not set(series) <= set(table.schema.names):
        return {}
    number = _numbered(table[train], series)
    step = _step(number, time)
    if folds.series:  # where the horizon counts steps
        horizon = folds.horizon * step
    elif np.nanmax(future, initial=-np.inf) > time.max():
        horizon = np.nanmax(future) - time.max() - folds.gap
    else:
        horizon = folds.horizon or np.ptp(time) / (folds.count + 1)

    candidates = [period * step for period in STEP_PERIODS]
    if is_date:
        candidates = [365.25] if step > 20 else list(DATE_PERIODS)
    y = data.task.to_model(data.y[train, 0])
    settings = {
        "time": folds.by,
        "series": series,
        "step": float(f"{step:.6g}"),
        "periods": _periods(number, time, y, step, candidates),
        "horizon": float(f"{max(0, horizon):.6g}"),
        "gap": folds.gap,
        "ragged": bool(folds.series),
    }
    return {key: value for key, value in settings.items() if value}


def _series_keys(table: Table, time: np.ndarray, clock: str) -> list[str]:
    """The fewest columns that leave one row for each time, and whose series go on over time."""
    latest = np.argsort(time, kind="stable")[-SAMPLE_ROWS:]
    table, time = table[latest], time[latest]
    moment = pd.factorize(time)[0]
    schema = table.schema
    counts = {name: len(np.unique(table.column(name))) for name in schema.names}
    names = [n for n in counts if schema.origin(n) != clock and 1 < counts[n] < len(time) / 3]
    # Among equals, levels come before numbers, and a file's own columns before joined ones.
    names.sort(key=lambda name: (-counts[name], name not in schema.levels, "." in name))
    for size in range(MOST_KEYS + 1):
        for keys in combinations(names[:KEY_COLUMNS], size):
            number = _numbered(table, list(keys))
            cells = len(pd.unique(number * (moment.max() + 1) + moment))
            is_filled = cells > 0.3 * (number.max() + 1) * (moment.max() + 1)
            if cells > 0.99 * len(time) and is_filled and len(time) >= 3 * (number.max() + 1):
                return sorted(keys)
    return []


def _numbered(table: Table, names: list[str]) -> np.ndarray:
    """Each row's series, from 0."""
    number = np.zeros(len(table), np.int64)
    for name in names:
        codes, values = pd.factorize(table.column(name), use_na_sentinel=False)
        number = pd.factorize(number * len(values) + codes)[0]
    return number


def _step(number: np.ndarray, time: np.ndarray) -> float:
    """The usual time from one row of a series to the next. Months give their mean length."""
    order = np.lexsort((time, number))
    gaps = np.diff(time[order])[np.diff(number[order]) == 0]
    gaps = gaps[gaps > 0]
    if not len(gaps):
        return 1.0
    usual = np.quantile(gaps, 0.5, method="lower")
    return float(gaps[np.abs(gaps / usual - 1) < 0.15].mean())


def _periods(
    number: np.ndarray, time: np.ndarray, y: np.ndarray, step: float, candidates: list[float]
) -> list[float]:
    """Those at which a series resembles itself clearly more than at half that distance."""
    moment = np.rint((time - time.min()) / step).astype(np.int64)
    cells = pd.Series(y).groupby([number, moment]).mean()
    cells = (cells - cells.groupby(level=0).transform("mean")).rename_axis(["series", "moment"])
    series, moment = (cells.index.get_level_values(level) for level in (0, 1))

    def earlier(lag: int) -> np.ndarray:
        return cells.reindex(pd.MultiIndex.from_arrays([series, moment - lag])).to_numpy()

    found: list[float] = []
    for period in candidates:
        lag = round(period / step)
        # The nearer lag keeps the shorter periods, so that it differs by this one alone.
        unit = round(found[-1] / step) if found else 1
        nearer = round(lag / 2 / unit) * unit
        if not 0 < nearer < lag or lag % unit:
            continue
        wins = np.abs(cells - earlier(nearer)) - np.abs(cells - earlier(lag))
        wins = np.sign(wins.dropna())
        if wins.sum() > max(0.1 * len(wins), 3 * np.sqrt(len(wins))):
            found.append(float(f"{period:.6g}"))
    return found

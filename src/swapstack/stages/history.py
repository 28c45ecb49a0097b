"""Forecasting: a series' level, trend and same-season values, as known at the forecast's origin."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from swapstack.stages.base import Stage, numeric_table
from swapstack.stages.past import Past
from swapstack.stages.standardise import Standardiser
from swapstack.table import dates
from swapstack.table.table import Table
from swapstack.task.labels import Labels

# The columns that learners/relative.py reads
BASELINE, SIZE, WEIGHT = "history baseline", "history size", "history weight"

LEVEL_STEPS = 52
RECENT_STEPS = (1, 4, 13, 26)
# Windows near the same time in the last season, from and to so many steps after it
SEASON_STEPS = {"": (-1, 0), " before": (-2, -1), " after": (0, 1), " around": (-3, 2)}
EARLY_WEIGHT = 0.05  # of rows in the first season, which lack the past that test rows have
PRIOR_TIMES = 5  # "the last season repeats" counts as much as so many times of training
SMALLEST_SIZE = 0.02  # of the mean size
MANY_LEVELS = 32
MAX_OUTPUTS = 3
MAX_CONTROLS = 30

Columns = dict[str, np.ndarray]  # each `(rows, 1)` or `(rows, outputs)`


@dataclass(frozen=True)
class Summary:
    """What one grouping's past says of some rows."""

    level: np.ndarray  # the mean of the last year or so
    size: np.ndarray  # and of the absolute values
    changes: Columns  # from the level, in units of the size


class History(Stage):
    """A new row's origin is the last training time. A training row's is drawn as far back as a
    test row's may lie, so no row sees a label that a test row could not.

    `time` is a date or a number. `step`, `periods`, `gap` and `horizon` are in its units, which for
    a date are days. `series` are the columns whose values make one series.
    """

    time: str = ""
    series: Sequence[str] = ()
    step: PositiveFloat = 1.0
    periods: Sequence[PositiveFloat] = ()
    gap: NonNegativeFloat = 0.0
    horizon: NonNegativeFloat = 0.0
    ragged: bool = False  # whether each series' training rows end at a time of its own

    def applies(self, table: Table, has_extra: bool) -> bool:
        return bool(self.time) and {self.time, *self.series} <= {*table.schema.names, *table.raw}

    def check(self, table: Table, labels: Labels) -> None:
        for name in filter(None, [self.time, *self.series]):
            if name not in table.schema.roles and name not in table.schema.names:
                raise ValueError(f"no column in use is called {name!r}.")
        if self.time in table.schema.levels:
            raise ValueError(f"time names a date or a number, and {self.time!r} has levels.")

    def fit_transform(self, table: Table, labels: Labels) -> Table:
        order = self._by_series(table)
        return self._fit_transform(table[order], labels[order])[np.argsort(order)]

    def transform(self, table: Table) -> Table:
        order = self._by_series(table)
        return self._transform(table[order])[np.argsort(order)]

    def width(self, table: Table, outputs: int) -> int:
        return (20 + 10 * len(self.series)) * bool(self.time)

    def _by_series(self, table: Table) -> np.ndarray:
        """In this order, lookups in a long past stay within the CPU's cache."""
        return np.argsort(table.hashes(self.series), kind="stable")

    def _fit_transform(self, table: Table, labels: Labels) -> Table:
        self.last_ = np.nanmax(self._clock(table))
        time = self._clock(table) - self.last_
        dated = ~np.isnan(time)
        y = labels.main_outcomes[:, :MAX_OUTPUTS]
        size = np.ones(len(y))  # series of amounts vary in proportion to their sizes
        if self.series and labels.numeric and np.quantile(labels.y, 0.01) >= 0 < labels.y.max():
            size = np.abs(labels.y) / np.abs(labels.y).mean()

        # Besides the series itself, the rows that share one of its keys, or one level of many
        large = [name for name, own in table.schema.levels.items() if len(own) > MANY_LEVELS]
        groupings = [tuple(self.series), *((name,) for name in [*self.series, *large])]
        self.pasts_ = {}
        for names in groupings:
            known = (table.hashes(names), time, y, size, labels.weights)
            self.pasts_[names] = Past(*(column[dated] for column in known))

        # The earliest rows get a shorter horizon, or they would have no past at all.
        age = np.nan_to_num(time - time[dated].min())
        reach = np.clip(age - self.gap, 0, self.horizon)
        steps_ahead = np.floor(np.random.default_rng(self.seed).random(len(y)) * reach / self.step)
        columns, own = self._columns(table, time, time - self.gap - self.step * (1 + steps_ahead))

        weight = np.where(age < max(self.periods, default=0), EARLY_WEIGHT, 1)
        self.coefficients_ = None
        if labels.numeric:
            times = weight[np.unique(time, return_index=True)[1]].sum()
            others = table.keep(
                [n for n in table.schema.numeric if n not in table.matching(self.time)]
            )
            controls = Standardiser(others)(others)[:, :MAX_CONTROLS].clip(-4, 4)
            self.coefficients_ = _fit_baseline(own, controls, labels, weight, PRIOR_TIMES / times)
        return self._table(columns, own, weight)

    def _transform(self, table: Table) -> Table:
        time = self._clock(table) - self.last_
        origin = np.minimum(0, time - self.step)
        if self.ragged:
            past = self.pasts_[tuple(self.series)]
            last = np.append(past.last, 0)[past.series(table.hashes(self.series))]
            origin = np.minimum(origin, last)
        return self._table(*self._columns(table, time, origin), np.ones(len(table)))

    def _columns(
        self, table: Table, time: np.ndarray, origin: np.ndarray
    ) -> tuple[Columns, Summary]:
        """The plain columns; and the series' own summary, with its groups' changes in it too."""
        end = np.nan_to_num(origin + self.step / 2, nan=-np.inf)  # a row without a time has no past
        columns = {"history horizon": (time - origin)[:, None]}
        summaries: list[tuple[str, Summary]] = []
        for names, past in self.pasts_.items():
            by, series = " & ".join(names) or "all rows", past.series(table.hashes(names))
            whole = past.window(series, -np.inf, end)
            columns[f"past mean by {by}"] = whole.y
            columns[f"past count by {by}"] = np.log1p(whole.rows.clip(0))
            if set(names) <= set(self.series):
                summaries.append((by, self._summary(past, series, time, end, not summaries)))
        changes = {f"{n} by {by}": x for by, own in summaries for n, x in own.changes.items()}
        own = summaries[0][1]
        return columns, Summary(np.nan_to_num(own.level), own.size, changes)

    def _summary(
        self, past: Past, series: np.ndarray, time: np.ndarray, end: np.ndarray, in_full: bool
    ) -> Summary:
        def mean(start: np.ndarray, stop: np.ndarray) -> np.ndarray:
            return past.mean(series, start, np.minimum(stop, end))

        step = max(self.step, self.horizon / LEVEL_STEPS)  # minutes say little of months ahead
        whole = past.window(series, -np.inf, end)
        year = past.window(series, end - max([LEVEL_STEPS * step, *self.periods]), end)
        level = np.where(np.isnan(year.y), whole.y, year.y)
        size = np.where(np.isnan(year.size), whole.size, year.size)
        size = np.nan_to_num(size, nan=1) + SMALLEST_SIZE

        values = {}
        season = np.full_like(level, np.nan)
        for period in sorted(self.periods):
            then = time - np.ceil((time - end) / period) * period + self.step / 2
            for name, (start, stop) in SEASON_STEPS.items():
                window = then + start * self.step, then + stop * self.step
                values[f"season {period:g}{name}"] = mean(*window)
            values[f"season {period:g} twice"] = mean(then - period - self.step, then - period)
            for steps in RECENT_STEPS[1:3]:
                a_season_ago = mean(end - period - steps * step, end - period)
                growth = mean(end - steps * step, end) - a_season_ago
                values[f"growth {period:g} of {steps}"] = level + growth
            longest = values[f"season {period:g}"]
            season = np.where(np.isnan(longest), season, longest)
        for steps in RECENT_STEPS if in_full else RECENT_STEPS[1:3]:
            values[f"last {steps}"] = mean(end - steps * step, end)
        if in_full:
            overall = np.zeros_like(level)
            long_run = {"mean": whole.y, "trend": whole.trend(time), "overall mean": overall}
            values = {"last season": season} | long_run | values
        return Summary(level, size, {name: (x - level) / size for name, x in values.items()})

    def _table(self, columns: Columns, own: Summary, weight: np.ndarray) -> Table:
        if self.coefficients_ is not None:
            baseline = own.level + own.size * (_design(own) @ self.coefficients_)
            columns = columns | {BASELINE: baseline, SIZE: own.size, WEIGHT: weight[:, None]}
        columns = columns | own.changes
        names = []
        for name, block in columns.items():
            names += [name, *(f"{name}, class {k + 1}" for k in range(1, block.shape[1]))]
        return numeric_table(np.hstack(list(columns.values()), dtype=np.float32), names)

    def _clock(self, table: Table) -> np.ndarray:
        if self.time in table.raw:
            return dates.days(table.raw[self.time])
        return table.column(self.time).astype(np.float64)


def _fit_baseline(
    own: Summary, controls: np.ndarray, labels: Labels, weight: np.ndarray, penalty: float
) -> np.ndarray:
    """A ridge regression on the changes, drawn toward the first: that the last season repeats.

    The `controls` take part in the fit, so that the past is not credited with what they explain.
    """
    X = np.hstack([_design(own), controls / own.size])
    prior = np.eye(X.shape[1], 1)
    rest = (labels.outcomes - own.level) / own.size - X @ prior
    power = 1 if labels.objective == "l1" else 2
    weights = reweighted = (labels.weights * weight)[:, None] * own.size**power
    for _ in range(8 if power == 1 else 1):  # repeated, least squares minimise absolute errors
        gram = (X * reweighted).T @ X
        gram += np.diag(penalty * gram.diagonal() + 1e-12)
        coefficients = np.linalg.solve(gram, (X * reweighted).T @ rest)
        errors = np.abs(rest - X @ coefficients)
        reweighted = weights / np.maximum(errors, 0.1 * np.median(errors) + 1e-12)
    return (prior + coefficients)[: len(own.changes)]


def _design(summary: Summary) -> np.ndarray:
    return np.nan_to_num(np.hstack(list(summary.changes.values())))

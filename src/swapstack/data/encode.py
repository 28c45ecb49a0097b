"""From a table to the cells that the networks take: scaled values and pooled levels."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from swapstack.data.gaussrank import Knots, fit_knots, interpolate
from swapstack.data.table import Table
from swapstack.nn.layout import Layout

MIN_LEVEL_ROWS = 10  # rarer levels share one embedding
MAX_LEVELS = 10_000
BINS = 32


@dataclass(frozen=True)
class Encoder:
    knots: list[Knots]
    layout: Layout

    @classmethod
    def fit(cls, table: Table, scaling: str = "gaussrank") -> Self:
        schema, columns = table.schema, table.numbers.T
        fit = fit_knots if scaling == "gaussrank" else _standard_knots
        knots = [fit(column) for column in columns]
        common = [sum(n >= MIN_LEVEL_ROWS for n in counts) for counts in schema.counts.values()]
        layout = Layout(
            names=schema.names,
            has_missing=np.isnan(columns).any(1).tolist() + (table.codes < 0).any(0).tolist(),
            binary=[np.array_equal(scores, [0, 1]) for _, scores in knots],
            ordinal=[name in schema.ordinal for name in schema.numeric],
            edges=[_edges(column, knot) for column, knot in zip(columns, knots, strict=True)],
            levels=[min(count, MAX_LEVELS) + 1 for count in common],
        )
        return cls(knots, layout)

    def cells(self, table: Table) -> np.ndarray:
        """`(rows, columns)` in float32, as `Layout` describes."""
        numeric = self.layout.numeric
        cells = np.empty((len(table), len(self.layout.names)), np.float32)
        cells[:, :numeric] = interpolate(table.numbers, self.knots)
        cells[:, numeric:] = np.minimum(table.codes, np.array(self.layout.levels, np.int32) - 1)
        cells[:, numeric:][table.codes < 0] = np.nan
        return cells

    def to_json(self) -> dict[str, Any]:
        return {"knots": [np.array(k).tolist() for k in self.knots], "layout": asdict(self.layout)}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(
            [(np.array(x), np.array(y)) for x, y in stored["knots"]], Layout(**stored["layout"])
        )


def _standard_knots(column: np.ndarray) -> Knots:
    """Mean 0 and variance 1, with the column's shape kept."""
    present = column[np.isfinite(column)].astype(np.float64)
    if len(np.unique(present)) <= 2:
        return fit_knots(column)
    ends = np.array([present.min(), present.max()])
    return ends, (ends - present.mean()) / present.std()


def _edges(column: np.ndarray, knots: Knots) -> list[float]:
    """Scores that part an ordinal column's values, or cut any other into bins of equal size."""
    present = np.sort(column[~np.isnan(column)])
    distinct = np.unique(present)
    if len(distinct) <= 2:
        return []
    above = np.arange(1, len(distinct))
    if len(distinct) > BINS:
        # An edge on both sides of a much repeated value gives it a bin of its own.
        cuts, counts = np.unique(
            present[len(present) * np.arange(1, BINS) // BINS], return_counts=True
        )
        at = np.searchsorted(distinct, cuts)
        above = np.intersect1d(above, np.concatenate([at, at[counts > 1] + 1]))
    scores = np.interp(distinct[[above - 1, above]], *knots)
    return scores.mean(0).tolist()

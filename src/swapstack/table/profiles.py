"""What a run keeps of each training column, so that new rows can be compared with it."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from pydantic import BaseModel
from scipy.special import chdtrc

from swapstack.table import values
from swapstack.table.folds import Folds, deal
from swapstack.table.table import Table

MIN_CELLS = 10  # fewer cells are no evidence
PARTS = 20  # the most that the training rows are cut into, to see how they differ among themselves


class Profile(BaseModel):
    """A column of the training rows, and how far validation rows get from their training rows."""

    matters: bool = True  # whether models depend on it
    rows: int = 10**9  # the defaults raise no alarm where an older run stored no figure
    ties: float = 1e9  # how many rows share a typical row's value
    filled: float  # the share of cells that are not missing
    least_filled: float = 1.0  # the same, in the validation rows where it is least
    familiar: float = 0.0  # the least share of validation rows of a known level, or in range
    trends: bool = False  # whether it moves with the time or the groups that make the folds
    absent: list[int] = []  # the levels that no training row has
    limits: list[float] = []  # the least and the greatest number
    two_valued: bool = False
    quantiles: list[float] = []  # of the numbers other than 0, which is the same on any scale


def fit_profiles(train: Table, folds: Folds, by: str) -> dict[str, Profile]:
    """`by` is the column that makes the folds, if one does."""
    schema = train.schema
    rows = values.sample(np.arange(len(train)))
    part, splits = _validations(folds, rows, by)
    profiles = {}
    for name, column in columns_of(train):
        cells = column[rows]
        filled = is_filled(cells)
        counts = np.unique(cells[filled], return_counts=True)[1]
        profile = profiles[name] = Profile(
            rows=len(train),
            ties=1 + counts @ (counts - 1) / max(1, counts.sum()) * len(train) / len(rows),
            filled=filled.mean(),
            least_filled=min(filled[valid].mean() for valid, _ in splits),
        )
        origin = schema.origin(name)
        role = schema.roles[origin]
        is_code_number = role == "code" and name != origin
        if origin == by or role in ("date", "text") or is_code_number or not filled.any():
            continue  # new values are to be expected

        profile.familiar = min(_familiar(cells[valid], cells[past]) for valid, past in splits)
        counts_rows = bool(np.all(np.diff(cells) > 0))
        profile.trends = counts_rows or (bool(by) and _explained(cells, part) > 0.25)
        if name in schema.levels:
            sizes = np.bincount(column + 1, minlength=len(schema.levels[name]) + 1)[1:]
            profile.absent = np.flatnonzero(sizes == 0).tolist()
            if not by:  # all the rows know more levels than the sample does
                profile.familiar = sizes[sizes > 1].sum() / sizes.sum()
        else:
            numbers = present_cells(column).astype(np.float64) + schema.offsets.get(name, 0)
            profile.limits = [numbers.min(), numbers.max()]
            profile.two_valued = len(counts) == 2
            nonzero = values.sample(numbers[numbers != 0])
            if len(nonzero) >= MIN_CELLS:
                shares = np.linspace(0, 1, 101)
                profile.quantiles = np.quantile(nonzero, shares, method="lower").tolist()
    return profiles


def _validations(
    folds: Folds, rows: np.ndarray, by: str
) -> tuple[np.ndarray, list[tuple[np.ndarray, np.ndarray]]]:
    """Each row's part; and for each part, masks of its rows and of those that it may learn from.

    In time, the parts are periods as long as the last fold, back from the end. The earliest has no
    past, and is no sensible validation: lag features are missing there.
    """
    group = folds.group[rows]
    if not folds.in_time:
        part = deal(group, PARTS, np.random.default_rng(0)) if by else folds.fold[rows]
        return part, [(part == k, part != k) for k in np.unique(part)]
    length = np.clip(np.mean(folds.fold[rows] == folds.fold.max()), 1 / PARTS, 1 / 3)
    age = (group.max() - group) / (group.max() + 1)
    part = age // length
    parts = np.unique(part)
    return part, [(part == k, part > k) for k in parts[: max(1, len(parts) - 1)]]


def _familiar(valid: np.ndarray, train: np.ndarray) -> float:
    valid, train = present_cells(valid), present_cells(train)
    if not len(valid) or not len(train):
        return 1.0
    if valid.dtype.kind == "f":
        return float(np.mean((valid >= train.min()) & (valid <= train.max())))
    return float(np.isin(valid, train).mean())


def _explained(cells: np.ndarray, part: np.ndarray) -> float:
    """The share of the variance of the cells' ranks that lies between the parts. Gaps rank too."""
    ranks = pd.Series(cells).rank(na_option="top")
    means = ranks.groupby(part).transform("mean")
    return float(means.var() / ranks.var()) if ranks.var() > 0 else 0.0


def find_what_matters(
    profiles: dict[str, Profile], train: Table, y: np.ndarray, classes: bool
) -> None:
    """Mark the columns that tell of the target, alone or with others in a small LightGBM."""
    import lightgbm  # slow to import, and `init` seldom needs it

    rows = values.sample(np.arange(len(train)), int(np.clip(5e5 / len(profiles), 2000, 10_000)))
    X = np.column_stack([train.numbers[rows], train.codes[rows]]).astype(np.float32)
    noise = np.random.default_rng(0).random((len(X), 15), np.float32)
    bins = [quantile_bins(cells, 8) for cells in X.T]
    outcomes = pd.get_dummies(y[rows, 0]) if classes else pd.DataFrame(y[rows]).rank()
    parameters = {"num_leaves": 12, "max_bin": 31, "learning_rate": 0.15, "min_data_in_leaf": 5}
    matters = np.zeros(len(bins), bool)
    for target in outcomes.std().nlargest(4).index:
        outcome = outcomes[target].to_numpy(float)
        dataset = lightgbm.Dataset(np.hstack([X, noise]), outcome)
        model = lightgbm.train(parameters | {"verbosity": -1, "num_threads": 1}, dataset, 40)
        gains, by_chance = np.split(model.feature_importance("gain"), [len(bins)])
        matters |= gains > max(2 * by_chance.max(), 0.002 * gains.sum())
        for i, own in enumerate(bins):  # trees pass over a column that another can replace
            chance = chdtrc(max(1, len(np.unique(own)) - 1), len(X) * _explained(outcome, own))
            matters[i] |= chance < 0.001
    for name, found in zip(train.schema.names, matters, strict=True):
        profiles[name].matters = bool(found)


def columns_of(table: Table) -> Iterator[tuple[str, np.ndarray]]:
    return zip(table.schema.names, [*table.numbers.T, *table.codes.T], strict=True)


def is_filled(cells: np.ndarray) -> np.ndarray:
    return ~np.isnan(cells) if cells.dtype.kind == "f" else cells >= 0


def present_cells(cells: np.ndarray) -> np.ndarray:
    return cells[is_filled(cells)]


def quantile_bins(numbers: np.ndarray, count: int) -> np.ndarray:
    """Each number's quantile. A popular value has a bin of its own, and missing cells have 0."""
    if not len(ordered := np.sort(numbers[~np.isnan(numbers)])):
        return np.zeros(len(numbers), int)
    edges = ordered[np.arange(1, count) * len(ordered) // count]
    popular = edges[1:][edges[1:] == edges[:-1]]
    bins = 1 + np.searchsorted(edges, numbers, "right") - np.isin(numbers, popular)
    return np.where(np.isnan(numbers), 0, bins)

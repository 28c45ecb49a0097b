"""What a run keeps of each training column, so that new rows can be compared with it."""

import numpy as np
import pandas as pd
from pydantic import BaseModel
from scipy.special import chdtrc

from swapstack.table import values
from swapstack.table.distance import is_familiar, is_filled, present
from swapstack.table.folds import Folds, deal
from swapstack.table.table import Table

PARTS = 20  # the most that the training rows are cut into, to see how they differ among themselves


class Profile(BaseModel):
    """A column of the training rows, and how far validation rows get from their training rows."""

    matters: bool = True  # whether models depend on it
    rows: int
    ties: float  # how many rows share a typical row's value
    filled: float  # the least share of validation rows that are not missing
    familiar: float = 0.0  # the least share of those with a known level, or in range
    moves: bool = False  # whether it moves with the time or the groups that make the folds
    levels: dict[str, int] = {}  # the rows of each
    numbers: list[float] = []  # up to 101 quantiles of those other than 0; and 0, if it occurs


def fit_profiles(train: Table, folds: Folds, by: str) -> dict[str, Profile]:
    """`by` is the column that makes the folds, if one does."""
    schema = train.schema
    rows = values.sample(np.arange(len(train)))
    part, splits = _validations(folds, rows, by)
    profiles = {}
    for name in schema.names:
        column = train.column(name)
        cells = column[rows]
        filled = is_filled(cells)
        counts = np.unique(cells[filled], return_counts=True)[1]
        profile = profiles[name] = Profile(
            rows=len(train),
            ties=1 + counts @ (counts - 1) / max(1, counts.sum()) * len(train) / len(rows),
            filled=min(filled.mean(), *(filled[valid].mean() for valid, _ in splits)),
        )
        origin = schema.origin(name)
        role = schema.roles[origin]
        is_code_number = role == "code" and name != origin
        if origin == by or role in ("date", "text") or is_code_number or not filled.any():
            continue  # new values are to be expected

        familiar = [is_familiar(cells[valid], cells[past]) for valid, past in splits]
        profile.familiar = min((own.mean() for own in familiar if len(own)), default=1.0)
        counts_rows = bool(np.all(np.diff(cells) > 0))
        profile.moves = counts_rows or (bool(by) and _explained(cells, part) > 0.25)
        if name in schema.levels:
            sizes = pd.Series(present(column)).value_counts()
            profile.levels = {schema.levels[name][code]: size for code, size in sizes.items()}
        else:
            others = np.sort(present(column[column != 0]))
            places = np.linspace(0, len(others) - 1, min(101, len(others))).astype(int)
            profile.numbers = [*others[places].tolist(), *column[column == 0][:1].tolist()]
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


def quantile_bins(numbers: np.ndarray, count: int) -> np.ndarray:
    """Each number's quantile, from 1. Equal numbers share one, and missing cells have 0."""
    return np.ceil(count * pd.Series(numbers).rank(pct=True).fillna(0)).to_numpy(int)

"""The folds that all learners share, and the slices inside them that keep choices honest."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from swapstack.config.settings import SLICES, Config
from swapstack.data import values
from swapstack.data.derive import moments
from swapstack.data.ids import read_by_id
from swapstack.data.read import require
from swapstack.errors import InputError

UNSEEN = -1


@dataclass(frozen=True)
class Folds:
    """`slices[k, row]` is UNSEEN if fold k's models may not use the row's label, else its slice.

    Each of a fold's models leaves one slice out, to choose its epoch or round on. Time folds have
    a last entry that validates nothing: it trains on every row, and alone predicts the test rows.
    """

    fold: np.ndarray  # (rows,) the fold that validates each row; -1 for the earliest in time
    slices: np.ndarray  # (fits, rows)
    names: list[str]  # of the folds that validate

    def __len__(self) -> int:
        return len(self.slices)

    @property
    def in_time(self) -> bool:
        return len(self) > len(self.names)

    @property
    def final(self) -> list[int]:
        """The fits whose mean predicts new rows."""
        return [len(self) - 1] if self.in_time else list(range(len(self)))


def make_folds(train: pd.DataFrame, ids: pd.Index, y: np.ndarray, config: Config) -> Folds:
    settings, random = config.folds, np.random.default_rng(config.folds.seed)
    count, names = settings.count, [str(k) for k in range(settings.count)]
    # Rows of one unit stay together, in slices as in folds. Slices never look at the labels.
    units = np.arange(len(y))
    if settings.by:
        column = fold_column(train, settings.by)
    if settings.kind == "group":
        units = pd.factorize(column)[0]
    shuffled = random.permutation(units.max() + 1)[units]

    in_time = settings.kind == "time" and not settings.file
    if settings.file:
        fold, names = _read_folds(Path(settings.file), ids)
    elif in_time:
        before = pd.Series(moments(column, config.date_format)).rank(method="min") - 1
        fold = np.unique(before * (count + 1) // len(y), return_inverse=True)[1] - 1
    elif settings.kind == "stratified":  # deal the rows out in order of target, like cards
        fold = np.argsort(np.lexsort((shuffled, y))) % count
    else:
        fold = shuffled % count

    if fold.max() + 1 < len(names):
        raise InputError(f"The rows make only {fold.max() + 1} folds. Lower folds.count.")
    slices = np.full((len(names) + in_time, len(y)), UNSEEN, np.int8)
    for k, row in enumerate(slices):
        training = fold < k if in_time else fold != k
        order = random.permutation(units.max() + 1)[units[training]]
        row[training] = np.unique(order, return_inverse=True)[1] % SLICES
        if row.max() + 1 < SLICES:
            raise InputError(f"Fold {k} has under {SLICES} rows or groups to train on: too few.")
    return Folds(fold, slices, names)


def fold_column(frame: pd.DataFrame, name: str) -> pd.Series:
    """The column that `folds.by` names."""
    column = require(frame, name, "Correct the setting folds.by.")
    if column.isna().any():
        raise InputError(
            f"{values.where(column)} has empty cells. Give each row its group or time."
        )
    return column


def _read_folds(path: Path, ids: pd.Index) -> tuple[np.ndarray, list[str]]:
    column = require(read_by_id(path, ids, ["fold"]), "fold", "It needs the columns id and fold.")
    if column.isna().any() or not 2 <= column.nunique() <= 100:
        raise InputError(f"{path} must put every row into one of 2 to 100 folds.")
    fold, names = pd.factorize(np.asarray(column), sort=True)
    return fold, values.levels(pd.Series(names))[1]

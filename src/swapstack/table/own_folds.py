"""Folds that the user gives: a file of fold numbers, or a scikit-learn splitter."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from swapstack import usercode
from swapstack.errors import InputError
from swapstack.table import values
from swapstack.table.ids import row_ids
from swapstack.table.read import read, require
from swapstack.table.sources import reading


def from_file(path: Path, ids: pd.Index) -> tuple[np.ndarray, list[str]]:
    """Each row's fold, or -1; and the names of the folds."""
    frame = read(path, text=[str(ids.name), "id"], names=["fold"])
    with reading(path):
        rows = row_ids(frame, "id" if ids.name not in frame else str(ids.name)).get_indexer(ids)
        require(frame, "fold", "It needs the columns id and fold.")
    if (rows < 0).any():
        raise InputError(f"{path} lacks {(rows < 0).sum()} ids, such as {ids[rows < 0][0]!r}.")
    column = frame["fold"].iloc[rows]
    scored = values.numbers_and_words(column)[0] != -1
    if column.isna().any() or not 2 <= column[scored].nunique() <= 100:
        raise InputError(f"{path} must put every row into one of 2 to 100 folds, or into fold -1.")
    fold = np.full(len(ids), -1)
    fold[scored], names = pd.factorize(np.asarray(column[scored]), sort=True)
    return fold, values.levels(pd.Series(names))[1]


def from_splitter(
    reference: str, X: pd.DataFrame, y: np.ndarray, groups: np.ndarray | None, labelled: np.ndarray
) -> tuple[np.ndarray, np.ndarray, bool]:
    """Each row's fold, or -1; the rows that each fold trains on; and whether folds are in time.

    `labelled` has an entry for each row of the training file: whether it is among those of `X`.
    """
    splitter = _load(reference, labelled)
    try:
        splits = list(splitter.split(X, y[:, 0] if y.shape[1] == 1 else y, groups))
        trains = np.zeros((len(splits), len(X)), bool)
        scores = np.zeros_like(trains)
        for k, (train, valid) in enumerate(splits):
            trains[k, train] = True
            scores[k, valid] = True
    except (ValueError, TypeError, IndexError, KeyError) as error:
        cure = " Name the column of groups in folds.by." if groups is None else ""
        cure = cure if "groups" in str(error) else ""
        raise InputError(f"The splitter of the folds failed: {error!s:.300}{cure}") from error

    if not splits or not scores.any(axis=1).all():
        raise InputError("The splitter must make folds that each have validation rows.")
    if (scores.sum(axis=0) > 1).any():
        raise InputError(
            "The splitter puts a row in two validation sets, but a row has one out-of-fold "
            "prediction. Use one that scores a row once, such as KFold; `seeds` repeats training."
        )
    if (scores & trains).any():
        raise InputError("The splitter trains a fold on its own validation rows. Correct it.")

    # Folds are in time if, from the least training rows to the most, none trains on a later one.
    order = np.argsort(trains.sum(axis=1), kind="stable")
    learns_from = trains[order] @ scores[order].T
    in_time = len(splits) > 1 and not np.triu(learns_from).any()
    if in_time:
        trains, scores = trains[order], scores[order]
    return np.where(scores.any(axis=0), scores.argmax(axis=0), -1), trains, in_time


def _load(reference: str, labelled: np.ndarray) -> Any:
    from sklearn.model_selection import PredefinedSplit  # slow to import, seldom needed

    splitter = usercode.load(reference)
    if isinstance(splitter, type):
        try:
            splitter = splitter()
        except TypeError as error:
            raise InputError(f"folds.splitter needs arguments. Name an instance: {error}") from None
    if not hasattr(splitter, "split"):
        raise InputError(f"folds.splitter = {reference!r} has no method split(X, y, groups).")
    if not isinstance(splitter, PredefinedSplit):
        return splitter
    if len(splitter.test_fold) != len(labelled):
        raise InputError(
            f"There are {len(splitter.test_fold):,} fold numbers for {len(labelled):,} training "
            "rows. Give one for each row, with -1 for a row that is never scored."
        )
    return PredefinedSplit(splitter.test_fold[labelled])

"""Find the files that share a key with the training rows, and try whether joining them helps."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from swapstack.config.settings import Config, Join
from swapstack.errors import InputError
from swapstack.guess.complete import complete
from swapstack.guess.findings import Findings
from swapstack.guess.roles import named_like_code
from swapstack.table import values
from swapstack.table.dataset import Dataset, Rows, with_side
from swapstack.table.join import hash_keys, key_formats
from swapstack.table.read import read_together
from swapstack.table.sources import Source

TRIAL_ROWS = 30_000
TRIAL_OUTPUTS = 3  # of the classes or targets
LEAST_MATCHED = 0.05  # the share of training rows that must find their key


def choose_joins(
    sources: Sequence[Source], config: Config, rows: Rows, dataset: Dataset, found: Findings
) -> None:
    """Note the setting `join`. A table is tried on top of those that were taken before it."""
    taken = []
    for source in sources:
        try:
            [side] = read_together(
                {"": source},
                names=list(rows.header),
                missing=config.missing,
                decimal=config.decimal,
            )
            on = _key(side.frame, rows, config.date_format)
        except InputError:  # any file may lie in the folder
            continue
        if not on:
            continue
        join = Join(file=source.name, on=on)
        try:
            _, train, test = _coverage(side.frame, on, rows, config.date_format)
            if test < 0.7 * train:  # what is known of training rows alone looks good in any trial
                raise InputError(
                    f"it covers {train:.0%} of the training rows, but {test:.0%} of test"
                )
            joined = with_side(rows, side, join, config.date_format)
            _, trial = complete(config, joined, Findings({}), training=False)
            key = values.row_keys(rows.train, on)
            helps, reason = _verdict(_errors(dataset, key), _errors(trial, key))
        except InputError as error:
            helps, reason = False, str(error).partition(". ")[0]
        found.joins.append((join.model_dump(), helps, reason))
        if helps:
            taken.append(join.model_dump())
            rows, dataset = joined, trial
    if found.joins:
        found.note("join", taken)


def _key(side: pd.DataFrame, rows: Rows, date_format: str) -> list[str]:
    """The shared columns that tell the side table's rows apart, and find the training rows."""
    if any(target.name in side for target in rows.task.targets) or set(side) == set(rows.train):
        return []  # more rows of the same kind, or their answers
    shared = [name for name in side if name in rows.train and _may_be_key(side[name])]
    shared = [name for name in shared if rows.test is None or name in rows.test]
    shared.sort(key=lambda name: (not named_like_code(name), -side[name].nunique()))
    on: list[str] = []
    distinct, matched = 1, 0.0
    for name in shared:
        keys, share, _ = _coverage(side, [*on, name], rows, date_format)
        if keys > distinct and share >= max(LEAST_MATCHED, matched / 2):
            on.append(name)
            distinct, matched = keys, share
    return [name for name in side if name in on]


def _may_be_key(column: pd.Series) -> bool:
    return column.dtype.kind != "f" or not (column.dropna() % 1).any()


def _coverage(
    side: pd.DataFrame, on: list[str], rows: Rows, date_format: str
) -> tuple[int, float, float]:
    """The side table's distinct keys, and the shares of training and test rows that find one."""
    keys = pd.unique(hash_keys(side, on, key_formats([side], on, date_format)))
    keys = keys[keys > 0]
    formats = key_formats([sheet.frame for sheet in rows.sheets], on, date_format)
    train, test = (
        pd.Series(hash_keys(values.sample(frame), on, formats)).isin(keys).mean()
        for frame in (rows.train, rows.train if rows.test is None else rows.test)
    )
    return len(keys), train, test


def _errors(dataset: Dataset, key: np.ndarray) -> pd.DataFrame:
    """A small LightGBM's out-of-fold error for each of some training rows, with the row's fold.

    It gets the key's target mean, as a run's learners do. Without that, any column that tells
    the keys apart would seem to help.
    """
    import lightgbm  # slow to import, seldom needed

    task, folds = dataset.task, dataset.folds
    rows = values.sample(np.arange(len(dataset.train_ids)), TRIAL_ROWS)
    table, fold = dataset.table[rows], folds.fold[rows]
    key = pd.factorize(key[rows])[0]
    X = np.hstack([table.codes, table.numbers, key[:, None]], dtype=np.float32)
    levels = list(range(table.codes.shape[1]))
    y = task.by_output(task.to_model(dataset.y[rows]))
    power = 1 if task.objective == "l1" else 2
    settings = {"objective": f"l{power}", "learning_rate": 0.15, "num_leaves": 15, "verbose": -1}
    settings |= {"min_data_in_leaf": 10, "deterministic": True, "force_col_wise": True}

    error = np.zeros(len(rows))
    scored = np.zeros(len(rows), bool)
    for k in range(len(folds.names)):
        train, valid = np.isin(rows, folds.train_rows(k)), fold == k
        if train.sum() < 5 or not valid.any():
            continue
        scored |= valid
        for output in np.argsort(-y.var(axis=0))[:TRIAL_OUTPUTS]:
            X[:, -1] = _key_means(key, y[:, output], train)
            learnt = lightgbm.Dataset(X[train], y[train, output], categorical_feature=levels)
            model = lightgbm.train(settings, learnt, num_boost_round=100)
            error[valid] += np.abs(model.predict(X[valid]) - y[valid, output]) ** power
    return pd.DataFrame({"fold": fold, "error": error})[scored]


def _key_means(key: np.ndarray, y: np.ndarray, train: np.ndarray) -> np.ndarray:
    """Each row's shrunk target mean, from the training rows outside its own fifth of the rows."""
    means = np.empty(len(y))
    part = np.random.default_rng(0).integers(5, size=len(y))
    for own in range(5):
        others = train & (part != own)
        total = np.bincount(key, (y - y[train].mean()) * others)
        means[part == own] = (total / (np.bincount(key, others) + 1))[key[part == own]]
    return means


def _verdict(before: pd.DataFrame, after: pd.DataFrame) -> tuple[bool, str]:
    """A join helps if its gain is beyond chance, both over the rows and over the folds."""
    gain = before["error"] - after["error"]
    by_fold = gain.groupby(before["fold"]).mean()
    helps = gain.mean() > 2 * gain.sem() and not by_fold.mean() <= 2 * by_fold.sem()
    change = -gain.mean() / max(before["error"].mean(), 1e-12)
    reason = f"a trial's error changes by {change:+.1%}"
    reason += f", and falls in {(by_fold > 0).sum()} of {len(by_fold)} folds"
    return bool(helps), reason

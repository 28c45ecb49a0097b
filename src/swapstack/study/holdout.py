"""One Monte-Carlo split, with all that is fitted on its training samples: scaling and imputing."""

import warnings
from functools import cached_property
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer

from swapstack.errors import InputError
from swapstack.stages.gaussrank import fit_knots
from swapstack.study.coding import Variable
from swapstack.study.samples import Samples
from swapstack.study.settings import TRAIN, VALID

MAX_LEVELS = 32  # rarer levels of a categorical variable are pooled
FOREST_ROWS = 1000  # MissForest learns from at least this many observations of each variable


class Split:
    """`cells` are GaussRank scores, or a categorical level's number, commonest first."""

    def __init__(self, samples: Samples, number: int, seed: int) -> None:
        self.samples = samples
        self.seed = int(np.random.SeedSequence([seed, number]).generate_state(1)[0] >> 1)
        groups = np.unique(samples.groups, return_inverse=True)[1]
        count = groups.max() + 1
        if count < 10:
            raise InputError(f"{count} groups are too few to split. Correct the setting folds.by.")
        place = (np.random.default_rng(self.seed).permutation(count)[groups] + 0.5) / count
        side = np.digitize(place, [TRAIN, TRAIN + VALID])
        self.train, self.valid, self.test = (np.flatnonzero(side == i) for i in range(3))

        self.observed = ~np.isnan(samples.cells)
        self.cells = np.empty_like(samples.cells)
        self.variables = []
        for i, kind in enumerate(samples.kinds.values()):
            self.cells[:, i] = _scaled(samples.cells[:, i], self.train, kind)
            self.variables.append(Variable.fit(self.cells[self.train, i], kind))

    def filled(self) -> np.ndarray:
        fill = np.array([variable.fill for variable in self.variables], np.float32)
        return np.where(self.observed, self.cells, fill[:, None])

    @cached_property
    def imputed(self) -> np.ndarray:
        """The cells as MissForest completes them, with each step of each sample as a row."""
        rows = np.random.default_rng(self.seed).permutation(as_rows(self.cells[self.train]))
        seen = ~np.isnan(rows)
        # A plain sample of the rows would leave the rarest variables nothing to learn from.
        rows = rows[(seen & (seen.cumsum(0) <= FOREST_ROWS)).any(1)]
        imputer = IterativeImputer(
            _Forest(self.seed),
            max_iter=2,
            initial_strategy="median",
            skip_complete=True,
            keep_empty_features=True,
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # forests never settle exactly
            complete = imputer.fit(rows).transform(as_rows(self.cells))
        samples, variables, steps = self.cells.shape
        complete = complete.reshape(samples, steps, variables).transpose(0, 2, 1)
        return np.ascontiguousarray(complete, np.float32)


def as_rows(cells: np.ndarray) -> np.ndarray:
    """`(samples * steps, variables)`"""
    return cells.transpose(0, 2, 1).reshape(-1, cells.shape[1])


def _scaled(cells: np.ndarray, train: np.ndarray, kind: str) -> np.ndarray:
    observed, scaled = ~np.isnan(cells), cells.copy()
    if kind == "categorical":
        codes = cells[observed].astype(int)
        counts = np.bincount(
            cells[train][observed[train]].astype(int), minlength=codes.max(initial=0) + 1
        )
        rank = np.argsort(np.argsort(-counts, kind="stable"))
        scaled[observed] = rank[codes].clip(max=min(MAX_LEVELS - 1, np.count_nonzero(counts)))
    else:
        scaled[observed] = np.interp(cells[observed], *fit_knots(cells[train].ravel()))
    return scaled


class _Forest(BaseEstimator):
    """A classifier for levels, which alone are whole numbers, and a regressor for scores."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        kind = RandomForestRegressor if (y % 1).any() else RandomForestClassifier
        forest = kind(10, max_depth=8, min_samples_leaf=5, max_features="sqrt")
        jobs = -1 if len(y) >= FOREST_ROWS else 1  # starting threads outlasts a small fit
        self.forest_ = forest.set_params(random_state=self.seed, n_jobs=jobs).fit(X, y)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.forest_.predict(X)

"""What the frozen latent says about the outcomes, alone and beside LightGBM on plain features."""

import warnings
from functools import cached_property
from typing import Any

import lightgbm as lgb
import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score

from swapstack.stages.gaussrank import fit_knots
from swapstack.study.holdout import Split
from swapstack.study.samples import Outcome

HEADS = ("linear", "kernel", "trees", "trees_with_latent", "blend")
PENALTIES = (1000, 300, 100, 30, 10, 3, 1, 0.1)  # on features of unit variance
LANDMARKS = 1000


class Downstream:
    """Each head learns from the training samples, and is tuned on the validation samples."""

    def __init__(self, split: Split) -> None:
        self.split = split

    @cached_property
    def tasks(self) -> dict[str, "Task"]:
        features = summary_features(self.split.cells)
        outcomes = self.split.samples.outcomes
        return {name: Task(self.split, outcome, features) for name, outcome in outcomes.items()}

    def __call__(self, latent: np.ndarray) -> dict[str, Any]:
        train = self.split.train
        latent = latent - latent[train].mean(0)
        latent /= latent[train].std() or 1
        landmarks = min(LANDMARKS, len(train))
        kernel = Nystroem(
            gamma=0.25 / latent.shape[1], n_components=landmarks, random_state=self.split.seed
        )
        curved = kernel.fit(latent[train]).transform(latent)
        # The kernel's features have a total variance under 1: this suits them to the penalties.
        curved = (curved - curved[train].mean(0)) * 16
        return {name: task.scores(latent, curved) for name, task in self.tasks.items()}


class Task:
    """One outcome in one split. Predictions are for the test samples, `(samples, outputs)`."""

    def __init__(self, split: Split, outcome: Outcome, features: np.ndarray) -> None:
        self.seed, self.features, self.classes = split.seed, features, len(outcome.classes)
        self.train, self.valid, self.test = (
            rows[~np.isnan(outcome.y[rows])] for rows in (split.train, split.valid, split.test)
        )
        self.missing = 1 - split.observed[self.test].mean((1, 2))
        self.y = outcome.y
        if not self.classes:  # scored by rank, so learnt by rank: a long tail cannot take over
            self.y = np.interp(outcome.y, *fit_knots(outcome.y[self.train]))

    def scores(self, latent: np.ndarray, curved: np.ndarray) -> dict[str, Any]:
        if len(set(self.y[self.train])) < 2 or not len(self.valid) or not len(self.test):
            predictions = dict.fromkeys(HEADS, np.full((len(self.test), 1), np.nan))
        else:
            kernel = self.linear(curved)
            predictions = {
                "linear": self.linear(latent),
                "kernel": kernel,
                "trees": self.plain_trees,
                "trees_with_latent": self.trees(np.hstack([self.features, latent])),
                "blend": (self.plain_trees + kernel) / 2,
            }
        y = self.y[self.test]
        scores: dict[str, Any] = {head: self.score(y, p) for head, p in predictions.items()}
        third = np.ceil(pd.Series(self.missing).rank(pct=True) * 3).to_numpy()
        thirds = [self.score(y[third == i], predictions["kernel"][third == i]) for i in (1, 2, 3)]
        return scores | {"by_missing_rate": thirds}

    def linear(self, features: np.ndarray) -> np.ndarray:
        """Logistic or ridge regression, whose penalty is eased while the validation error falls."""
        y = self.y[self.valid]
        truth = np.eye(self.classes)[y.astype(int)] if self.classes else y[:, None]
        model = LogisticRegression(warm_start=True) if self.classes else Ridge()
        least, best = np.inf, np.empty((0, 0))
        for penalty in PENALTIES:
            # Squared error curves about ten times as much as log loss does.
            model.set_params(**{"C": 1 / penalty} if self.classes else {"alpha": 10 * penalty})
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", ConvergenceWarning)
                model.fit(features[self.train], self.y[self.train])
            predictions = np.zeros((len(features), self.classes or 1))
            if self.classes:
                predictions[:, model.classes_.astype(int)] = model.predict_proba(features)
            else:
                predictions[:, 0] = model.predict(features)
            error = np.square(predictions[self.valid] - truth).mean()
            if error >= least:
                break
            least, best = error, predictions
        return best[self.test]

    @cached_property
    def plain_trees(self) -> np.ndarray:
        return self.trees(self.features)

    def trees(self, features: np.ndarray) -> np.ndarray:
        parameters = {
            "objective": {0: "l2", 2: "binary"}.get(self.classes, "multiclass"),
            "num_class": self.classes if self.classes > 2 else 1,
            "learning_rate": 0.04,
            "num_leaves": 15,
            "min_data_in_leaf": round(len(self.train) ** 0.5 / 2),
            "feature_fraction": 0.2,
            "max_bin": 63,
            "seed": self.seed,
            "deterministic": True,
            "force_col_wise": True,
            "verbose": -1,
        }
        train = lgb.Dataset(features[self.train], self.y[self.train])
        valid = train.create_valid(features[self.valid], self.y[self.valid])
        stop = lgb.early_stopping(50, verbose=False)
        booster = lgb.train(parameters, train, 1000, valid_sets=[valid], callbacks=[stop])
        predictions = np.reshape(booster.predict(features[self.test]), (len(self.test), -1))
        return np.hstack([1 - predictions, predictions]) if self.classes == 2 else predictions

    def score(self, y: np.ndarray, predictions: np.ndarray) -> float:
        """AUC, of each class against the rest; for a quantity, Spearman's correlation."""
        present = np.unique(y)
        if len(present) < 2 or np.isnan(predictions).any():
            return np.nan
        if self.classes:
            return float(np.mean([roc_auc_score(y == c, predictions[:, int(c)]) for c in present]))
        return pd.DataFrame([y, predictions[:, 0]]).T.corr("spearman").fillna(0).iloc[0, 1]


def summary_features(cells: np.ndarray) -> np.ndarray:
    """A table's own cells, or each variable's mean, minimum, maximum, first, last and count.

    >>> summary_features(np.array([[[np.nan, 4, 1, np.nan]]])).tolist()
    [[2.5, 1.0, 4.0, 4.0, 1.0, 2.0]]
    """
    if cells.shape[2] == 1:
        return cells[..., 0]
    observed = ~np.isnan(cells)
    count = observed.sum(2)
    ends = np.stack([observed.argmax(2), -1 - observed[..., ::-1].argmax(2)], axis=2)
    first, last = np.take_along_axis(cells, ends, axis=2).transpose(2, 0, 1)
    mean = np.nansum(cells, axis=2) / np.where(count, count, np.nan)
    extremes = np.fmin.reduce(cells, axis=2), np.fmax.reduce(cells, axis=2)
    return np.hstack([mean, *extremes, first, last, count], dtype=np.float32)

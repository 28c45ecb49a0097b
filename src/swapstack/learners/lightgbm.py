"""LightGBM on raw columns, counts and target means."""

from dataclasses import dataclass, replace
from typing import Any, Self

import lightgbm as lgb
import numpy as np

from swapstack import progress
from swapstack.config.load import matches
from swapstack.learners.base import Classifier, Regressor, Supervised
from swapstack.learners.libraries import lightgbm_names
from swapstack.learners.settings import LightGBMSettings
from swapstack.learners.trees import Mix, Parameters, Trees
from swapstack.stages.counts import TreeFeatures
from swapstack.stages.labels import Labels
from swapstack.table.table import Table

SMALL_TREES = {
    "num_leaves": 8,
    "extra_trees": True,
    "feature_fraction_bynode": 0.3,
    "feature_fraction": 1,
}
EARLY = 12  # rounds times the learning rate: trees that stop sooner have found little to learn
FEW_ROWS = 4000  # below this, one stopping fold is too noisy
MANY_ROWS = 200_000  # above this, more bags gain little


@dataclass(kw_only=True, eq=False, repr=False)
class LightGBM(LightGBMSettings, Supervised):
    params: Parameters | None = None

    def survey(self, table: Table) -> None:
        self.features_ = TreeFeatures(table, self.count_together)

    def fit_table(self, table: Table, labels: Labels, checkpoint: Any = None) -> Self:
        # An objective of the user's, such as tweedie, needs the target as it is.
        labels = replace(labels, scaled="objective" not in self._own_parameters())
        return super().fit_table(table, labels, checkpoint)

    def _fit(self, table: Table, means: np.ndarray, labels: Labels, checkpoint: Any) -> None:
        self.model_ = self._fit_trees(self.features_(table, means), labels)
        self.report_ = self.model_.report([*self.features_.names, *self.target_means_.names])

    def _predict(self, table: Table, means: np.ndarray) -> np.ndarray:
        return self.model_(self.features_(table, means))

    def _fit_trees(self, features: np.ndarray, labels: Labels) -> Mix:
        """Large trees first. If they find little, small random ones too, and the rows choose."""
        (rows, width), levels = features.shape, self.features_.categorical
        parameters = self._parameters(labels, width)
        cheap = rows < MANY_ROWS and labels.outputs == 1
        bags = self.bags or (5 if rows < FEW_ROWS else 3 if cheap else 1)
        large = Trees.grow(features, levels, labels, parameters, bags)
        stop = labels.split(0)[1]
        weak = labels.is_weak(large(features[stop], bag=0), stop)
        if weak and cheap and not self.bags and rows >= FEW_ROWS:
            bags = 8  # the luck of each bag is then most of the error that can be removed
            large = Trees.grow(features, levels, labels, parameters, bags)

        mix, early = Mix(large), len(large.curve) * parameters["learning_rate"] < EARLY
        if (weak or early) and not self.leaves and "num_leaves" not in self._own_parameters():
            rounds = {"num_iterations": min(self.rounds, 4 * len(large.curve) + 100)}
            small = parameters | SMALL_TREES | rounds | self._own_parameters()
            mix.add(Trees.grow(features, levels, labels, small, bags), features, labels)
        return mix

    def _parameters(self, labels: Labels, width: int) -> Parameters:
        rows = len(labels.y)
        # Where one class is most of the rows, the others carry the evidence.
        events = rows if labels.numeric else rows - np.bincount(labels.y.astype(int)).max()
        # Each class has its own tree in every round, so many classes take longer strides.
        faster = self.learning_rate * (labels.outputs / 3) ** 0.8
        rate = max(self.learning_rate, min(faster, 0.3))
        return {
            "objective": labels.objective,
            "num_class": labels.outputs,
            "num_iterations": self.rounds,
            "early_stopping_round": max(10, round(2 / rate)),
            "learning_rate": rate,
            "num_leaves": max(2, self.leaves or min(max(16, round(events**0.5 / 3)), 128)),
            "min_data_in_leaf": self.leaf_rows or max(2, round(rows**0.5 / 40)),
            "feature_fraction": self.feature_fraction or min(max(2.2 / width**0.5, 0.1), 1),
            "bagging_fraction": self.bagging_fraction,
            "bagging_freq": 1,
            "max_bin": self.bins,
            "lambda_l1": self.l1,
            "lambda_l2": self.l2,
            # Without these two, a rare class gets leaves of huge value.
            "min_sum_hessian_in_leaf": 0.05,
            "max_delta_step": 0 if labels.numeric else 5,
            "max_cat_to_onehot": 1000,  # one level against the rest: sorting by target overfits
            "seed": self._seed(),
            "deterministic": True,
            "force_col_wise": True,
            "verbosity": -1,
        } | self._own_parameters()

    def _own_parameters(self) -> Parameters:
        """Under their main names, since LightGBM would let our main name beat the user's alias."""
        return {lightgbm_names().get(key, key): value for key, value in (self.params or {}).items()}

    def check(self, objective: str, columns: list[str], weighted: bool) -> None:
        super().check(objective, columns, weighted)
        for pattern in self.count_together:
            if not any(matches(name, pattern) for name in columns):
                progress.say(f"count_together: no column in use matches {pattern!r}.")
        if self.params:  # LightGBM judges values only when it starts to train
            outputs = 3 if objective == "multiclass" else 1
            labels = Labels(np.arange(60) % max(2, outputs), objective, outputs, np.zeros(60))
            trial = self._parameters(labels, 1) | {"num_iterations": 1, "early_stopping_round": 0}
            by_column = ("monotone_constraints", "interaction_constraints", "feature_contri")
            try:
                rows = lgb.Dataset(np.arange(60.0)[:, None], labels.y + labels.numeric)
                lgb.train({key: trial[key] for key in trial if key not in by_column}, rows)
            except lgb.basic.LightGBMError as error:
                raise ValueError(f"LightGBM refuses its settings: {str(error).strip()}") from None

    def memory(self, table: Table, labelled: int, outputs: int) -> float:
        width = len(table.schema.names) + len(table.schema.levels) * min(outputs + 1, 4)
        histograms = 16 * self.bins * width * (self.leaves or 32) / 2
        return labelled * (14 * width + 60 * outputs) + histograms


class LightGBMClassifier(LightGBM, Classifier):
    """Held-out rows choose the rounds and the size of the trees. `params` are LightGBM's own."""


class LightGBMRegressor(LightGBM, Regressor):
    """`LightGBMClassifier`'s trees, for a numeric target."""

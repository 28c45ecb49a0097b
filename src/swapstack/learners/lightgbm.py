"""LightGBM on the raw columns, their counts and their target means."""

from collections.abc import Collection, Sequence
from functools import cache, partial
from typing import Annotated, ClassVar, Self

import lightgbm as lgb
import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from swapstack.learners.base import Learner
from swapstack.learners.forest import Forest, Parameters
from swapstack.learners.standalone import Classifier, Regressor
from swapstack.stages.base import Share, Stage, between
from swapstack.stages.counts import Counts
from swapstack.stages.standardise import tree_inputs
from swapstack.table.table import Table
from swapstack.task.labels import Labels, TargetScale
from swapstack.task.mixing import is_weak, mix_weight

SMALL_TREES = {
    "num_leaves": 8,
    "extra_trees": True,
    "feature_fraction_bynode": 0.3,
    "feature_fraction": 1,
}
EARLY = 12  # rounds times the learning rate: trees that stop sooner have found little to learn
FEW_ROWS = 4000  # below this, one inner fold is too noisy for early stopping
MANY_ROWS = 200_000  # above this, more bags gain little


class LightGBM(Learner):
    # 0 leaves a setting to the size of the table.
    bags: NonNegativeInt = 0
    rounds: PositiveInt = 5000
    learning_rate: PositiveFloat = 0.05
    leaves: Annotated[int, Field(ge=0, le=4096)] = 0
    leaf_rows: NonNegativeInt = 0
    feature_fraction: Annotated[float, Field(ge=0, le=1)] = 0.0
    bagging_fraction: Share = 0.8
    bins: Annotated[int, Field(ge=2, le=4095)] = 255
    l1: NonNegativeFloat = 0.0
    l2: NonNegativeFloat = 2.0
    count_together: Sequence[str] = ()
    params: Parameters | None = None  # LightGBM's own

    search: ClassVar = {
        "leaves": between(4, 256),
        "leaf_rows": between(2, 300),
        "feature_fraction": between(0.1, 1.0, log=False),
        "bagging_fraction": between(0.4, 1.0, log=False),
        "l2": between(0.01, 100.0),
        "extra_trees": [False, True],
    }

    @property
    def learns_differences(self) -> bool:
        return "objective" not in self._own_parameters()

    def stages(self) -> dict[str, Stage]:
        return {"counts": Counts(together=self.count_together)} | super().stages()

    def fit(self, table: Table, labels: Labels) -> Self:
        """Large trees first. If they find little, small random ones are mixed in."""
        X, self.names_ = tree_inputs(table)
        own = self._own_parameters()
        # An objective of the user's, such as tweedie, needs the target as it is.
        scale = TargetScale() if "objective" in own else labels.scale
        grow = partial(Forest, X, len(table.schema.levels), labels, scale)
        parameters = self._parameters(labels, X.shape[1])

        cheap = len(X) < MANY_ROWS and labels.outputs == 1
        bags = self.bags or (5 if len(X) < FEW_ROWS else 3 if cheap else 1)
        large = grow(parameters, bags)
        valid = labels.split(0)[1]
        weak = is_weak(large.predict(X[valid], bag=0), labels, valid)
        if weak and cheap and not self.bags and len(X) >= FEW_ROWS:
            bags = 8  # the luck of each bag is then most of the error that can be removed
            large = grow(parameters, bags)
        self.forests_ = {large: 1.0}  # with their weights

        stopped_soon = len(large.curve) * parameters["learning_rate"] < EARLY
        if (weak or stopped_soon) and not self.leaves and "num_leaves" not in own:
            rounds = {"num_iterations": min(self.rounds, 4 * len(large.curve) + 100)}
            small = grow(parameters | SMALL_TREES | rounds | own, bags)
            by_large, valid = large.predict_valid(X, labels)
            weight = mix_weight(by_large, small.predict_valid(X, labels)[0], labels, valid)
            self.forests_ = {large: 1 - weight, small: weight}
        return self

    def predict(self, table: Table) -> np.ndarray:
        X = tree_inputs(table)[0]
        return np.sum([weight * forest.predict(X) for forest, weight in self.forests_.items()], 0)

    def known_params(self) -> Collection[str]:
        return _main_names()

    def check(self, table: Table, labels: Labels) -> None:
        if not self.params:
            return
        # LightGBM judges values only when it starts to train.
        trial = self._parameters(labels, 1) | {"num_iterations": 1, "early_stopping_round": 0}
        by_column = ("monotone_constraints", "interaction_constraints", "feature_contri")
        rows = lgb.Dataset(np.arange(len(labels.y), dtype=float)[:, None], labels.y)
        try:
            lgb.train({key: trial[key] for key in trial if key not in by_column}, rows)
        except lgb.basic.LightGBMError as error:
            raise ValueError(f"LightGBM refuses its settings: {str(error).strip()}") from None

    def report(self) -> dict[str, np.ndarray]:
        gains = np.sum([weight * forest.gains() for forest, weight in self.forests_.items()], 0)
        curve = max(self.forests_, key=self.forests_.__getitem__).curve
        return {"curve": np.array(curve), "features": np.array(self.names_), "importance": gains}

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
            "path_smooth": 20,  # a small leaf's value is drawn toward its parent's
            "seed": self.seed,
            "deterministic": True,
            "force_col_wise": True,
            "verbosity": -1,
        } | self._own_parameters()

    def _own_parameters(self) -> Parameters:
        """Under their main names, since LightGBM would let our main name beat the user's alias."""
        return {_main_names().get(key, key): value for key, value in (self.params or {}).items()}


@cache
def _main_names() -> dict[str, str]:
    """Each of LightGBM's parameters and aliases, with its main name."""
    aliases = lgb.basic._ConfigAliases._get_all_param_aliases()
    return {alias: name for name in aliases for alias in aliases[name]}


class LightGBMClassifier(Classifier, LightGBM):
    """Held-out rows choose the rounds and the size of the trees. `params` are LightGBM's own."""


class LightGBMRegressor(Regressor, LightGBM):
    """`LightGBMClassifier`'s trees, for a numeric target."""

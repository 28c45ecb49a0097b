"""CatBoost, with its own treatment of levels."""

import inspect
from collections.abc import Collection
from typing import Any, ClassVar, Self

import catboost
import numpy as np
import pandas as pd
from pydantic import PositiveFloat, PositiveInt

from swapstack.learners.base import Learner
from swapstack.learners.standalone import Classifier, Regressor
from swapstack.machine import threads
from swapstack.nn.device import pick_device
from swapstack.stages.base import between
from swapstack.table.table import Table
from swapstack.task.labels import Labels

LOSSES = {"binary": "Logloss", "multiclass": "MultiClass", "l2": "RMSE", "l1": "MAE"}
ROUNDS = ("iterations", "n_estimators", "num_boost_round", "num_trees")  # it refuses two at once


class CatBoost(Learner):
    rounds: PositiveInt = 3000
    learning_rate: PositiveFloat = 0.05
    params: dict[str, Any] | None = None  # CatBoost's own

    uses_gpu = True
    search: ClassVar = {"depth": between(3, 9, log=False), "l2_leaf_reg": between(0.1, 100.0)}

    def fit(self, table: Table, labels: Labels) -> Self:
        self.objective_, self.scale_ = labels.objective, labels.scale
        self.names_ = table.schema.names
        y = labels.outcomes[:, 0] if labels.numeric else labels.y.astype(int)
        pool = _pool(table, label=y, weight=labels.weights)
        train, valid = labels.split(0)
        self.model_ = catboost.CatBoost(self._parameters(labels))
        self.model_.fit(pool.slice(train), eval_set=pool.slice(valid))
        return self

    def predict(self, table: Table) -> np.ndarray:
        pool = _pool(table)
        if self.objective_ in ("l1", "l2"):
            return self.scale_.undo(self.model_.predict(pool, thread_count=threads())[:, None])
        probabilities = self.model_.predict(pool, "Probability", thread_count=threads())
        return probabilities[:, 1:] if self.objective_ == "binary" else probabilities

    def known_params(self) -> Collection[str]:
        classes = (catboost.CatBoostClassifier, catboost.CatBoostRegressor)
        return [name for cls in classes for name in inspect.signature(cls).parameters]

    def check(self, table: Table, labels: Labels) -> None:
        trial = self._parameters(labels) | {"iterations": 1}
        y = np.arange(600) % max(2, labels.outputs)
        try:  # CatBoost judges values only when it starts to train
            catboost.CatBoost(trial).fit(np.arange(600)[:, None], y)
        except catboost.CatBoostError as error:
            raise ValueError(f"CatBoost refuses its settings: {error}") from None

    def report(self) -> dict[str, np.ndarray]:
        curve = next(iter(self.model_.get_evals_result()["validation"].values()))
        gains = np.nan_to_num(self.model_.get_feature_importance(type="PredictionValuesChange"))
        return {"curve": np.array(curve), "features": np.array(self.names_), "importance": gains}

    def _parameters(self, labels: Labels) -> dict[str, Any]:
        own = dict(self.params or {})
        rounds = [own.pop(name) for name in ROUNDS if name in own]
        parameters = {
            "loss_function": LOSSES[labels.objective],
            "iterations": rounds[0] if rounds else self.rounds,
            "learning_rate": self.learning_rate,
            "early_stopping_rounds": max(10, round(5 / self.learning_rate)),
            "random_seed": own.pop("random_state", self.seed),
            "thread_count": threads(),
            "verbose": False,
            "allow_writing_files": False,
        }
        if labels.objective == "multiclass":
            parameters["classes_count"] = labels.outputs
        device = pick_device(self.device)
        if device.type == "cuda":
            parameters |= {"task_type": "GPU", "devices": str(device.index)}
        return parameters | own


def _pool(table: Table, **labelled: np.ndarray) -> catboost.Pool:
    frame = pd.DataFrame(dict(enumerate([*table.numbers.T, *table.codes.T])))
    levels = range(len(table.schema.numeric), len(table.schema.names))
    return catboost.Pool(frame, cat_features=list(levels), **labelled)


class CatBoostClassifier(Classifier, CatBoost):
    """Held-out rows choose the rounds. `params` are CatBoost's own."""


class CatBoostRegressor(Regressor, CatBoost):
    """`CatBoostClassifier`'s trees, for a numeric target."""

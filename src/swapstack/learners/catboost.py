"""CatBoost, with its own treatment of levels."""

from dataclasses import dataclass
from typing import Any

import catboost
import numpy as np
import pandas as pd

from swapstack.learners.base import Classifier, Regressor, Supervised
from swapstack.learners.settings import BoosterSettings
from swapstack.machine import threads
from swapstack.nn.device import devices
from swapstack.stages.labels import Labels
from swapstack.table.table import Table

LOSSES = {"binary": "Logloss", "multiclass": "MultiClass", "l2": "RMSE", "l1": "MAE"}
ROUNDS = ("iterations", "n_estimators", "num_boost_round", "num_trees")  # it refuses two at once


@dataclass(kw_only=True, eq=False, repr=False)
class CatBoost(BoosterSettings, Supervised):
    params: dict[str, Any] | None = None

    def _fit(self, table: Table, means: np.ndarray, labels: Labels, checkpoint: Any) -> None:
        y = labels.outcomes[:, 0] if labels.numeric else labels.y.astype(int)
        pool = self._pool(table, means, label=y, weight=labels.weights)
        train, stop = labels.split(0)
        self.model_ = catboost.CatBoost(self._parameters(labels.objective, labels.outputs))
        self.model_.fit(pool.slice(train), eval_set=pool.slice(stop))
        names = [*table.schema.names, *self.target_means_.names]
        curve = next(iter(self.model_.get_evals_result()["validation"].values()))
        gains = self.model_.get_feature_importance(type="PredictionValuesChange")
        self.report_ = {
            "curve": np.array(curve),
            "features": np.array(names),
            "importance": np.nan_to_num(gains),
        }

    def _predict(self, table: Table, means: np.ndarray) -> np.ndarray:
        pool = self._pool(table, means)
        if self.objective_ in ("l1", "l2"):
            return self.model_.predict(pool, thread_count=threads())[:, None]
        probabilities = self.model_.predict(pool, "Probability", thread_count=threads())
        return probabilities[:, 1:] if self.objective_ == "binary" else probabilities

    def _pool(self, table: Table, means: np.ndarray, **labelled: np.ndarray) -> catboost.Pool:
        frame = pd.DataFrame(dict(enumerate([*table.numbers.T, *table.codes.T, *means.T])))
        levels = range(len(table.schema.numeric), len(table.schema.names))
        return catboost.Pool(frame, cat_features=list(levels), **labelled)

    def _parameters(self, objective: str, outputs: int) -> dict[str, Any]:
        own, device = dict(self.params or {}), devices(self.device)[0]
        rounds = [own.pop(name) for name in ROUNDS if name in own]
        return (
            {
                "loss_function": LOSSES[objective],
                "iterations": rounds[0] if rounds else self.rounds,
                "learning_rate": self.learning_rate,
                "early_stopping_rounds": max(10, round(5 / self.learning_rate)),
                "random_seed": own.pop("random_state", self._seed()),
                "thread_count": threads(),
                "verbose": False,
                "allow_writing_files": False,
            }
            | ({"classes_count": outputs} if objective == "multiclass" else {})
            | ({"task_type": "GPU", "devices": str(device.index)} if device.type == "cuda" else {})
            | own
        )

    def check(self, objective: str, columns: list[str], weighted: bool) -> None:
        super().check(objective, columns, weighted)
        trial = self._parameters(objective, 3) | {"iterations": 1}
        try:  # CatBoost judges values only when it starts to train
            catboost.CatBoost(trial).fit(
                np.arange(60)[:, None], np.arange(60) % (2 if objective == "binary" else 3)
            )
        except catboost.CatBoostError as error:
            raise ValueError(f"CatBoost refuses its settings: {error}") from None


class CatBoostClassifier(CatBoost, Classifier):
    """Held-out rows choose the rounds. `params` are CatBoost's own."""


class CatBoostRegressor(CatBoost, Regressor):
    """`CatBoostClassifier`'s trees, for a numeric target."""

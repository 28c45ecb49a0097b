"""XGBoost, with its own treatment of levels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xgboost as xgb

from swapstack.learners.base import Classifier, Regressor, Supervised
from swapstack.learners.settings import BoosterSettings
from swapstack.nn.device import devices
from swapstack.stages.counts import TreeFeatures
from swapstack.stages.labels import Labels
from swapstack.table.table import Table

OBJECTIVES = {
    "binary": "binary:logistic",
    "multiclass": "multi:softprob",
    "l2": "reg:squarederror",
    "l1": "reg:absoluteerror",
}


@dataclass(kw_only=True, eq=False, repr=False)
class XGBoost(BoosterSettings, Supervised):
    params: dict[str, Any] | None = None

    def _fit(self, table: Table, means: np.ndarray, labels: Labels, checkpoint: Any) -> None:
        self.features_ = TreeFeatures(table)
        y = labels.outcomes[:, 0] if labels.numeric else labels.y
        matrix = self._matrix(table, means, label=y, weight=labels.weights)
        train, stop = (matrix.slice(rows) for rows in labels.split(0))
        parameters, history = self._parameters(labels.objective, labels.outputs), dict[str, Any]()
        booster = xgb.train(
            num_boost_round=parameters.pop("n_estimators"),
            early_stopping_rounds=parameters.pop("early_stopping_rounds"),
            params=parameters,
            dtrain=train,
            evals=[(stop, "stop")],
            evals_result=history,
            verbose_eval=False,
        )
        self.model_ = booster[: booster.best_iteration + 1].save_raw()  # opens in any version
        names = [*self.features_.names, *self.target_means_.names]
        gains = booster.get_score(importance_type="total_gain")
        self.report_ = {
            "curve": np.array(next(iter(history["stop"].values()))),
            "features": np.array(names),
            "importance": np.array([gains.get(f"f{i}", 0.0) for i in range(len(names))]),
        }

    def _predict(self, table: Table, means: np.ndarray) -> np.ndarray:
        booster = xgb.Booster(model_file=self.model_)
        return booster.predict(self._matrix(table, means)).reshape(len(table), -1)

    def _matrix(self, table: Table, means: np.ndarray, **labelled: Any) -> xgb.DMatrix:
        features = self.features_(table, means)
        types = ["c" if i in self.features_.categorical else "q" for i in range(features.shape[1])]
        return xgb.DMatrix(features, feature_types=types, enable_categorical=True, **labelled)

    def _parameters(self, objective: str, outputs: int) -> dict[str, Any]:
        own = dict(self.params or {})
        return (
            {
                "objective": OBJECTIVES[objective],
                "n_estimators": self.rounds,
                "eta": own.pop("eta", self.learning_rate),
                "early_stopping_rounds": max(10, round(2 / self.learning_rate)),
                "subsample": 0.8,
                "colsample_bytree": 0.6,
                "max_cat_to_onehot": 1000,
                "seed": own.pop("random_state", self._seed()),
                "device": str(devices(self.device)[0]),
            }
            | ({"num_class": outputs} if objective == "multiclass" else {})
            | own
        )

    def check(self, objective: str, columns: list[str], weighted: bool) -> None:
        super().check(objective, columns, weighted)
        trial = self._parameters(objective, 3)
        del trial["n_estimators"], trial["early_stopping_rounds"]
        # XGBoost judges values only when it starts to train, and then raises a ValueError.
        xgb.train(trial, xgb.DMatrix(np.arange(60)[:, None], np.arange(60) % 2), 1)


class XGBoostClassifier(XGBoost, Classifier):
    """Held-out rows choose the rounds. `params` are XGBoost's own."""


class XGBoostRegressor(XGBoost, Regressor):
    """`XGBoostClassifier`'s trees, for a numeric target."""

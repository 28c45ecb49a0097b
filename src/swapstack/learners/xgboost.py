"""XGBoost, with its own treatment of levels."""

from collections.abc import Collection
from typing import Any, ClassVar, Self

import numpy as np
import xgboost as xgb
from pydantic import PositiveFloat, PositiveInt

from swapstack.learners.base import Learner
from swapstack.learners.standalone import Classifier, Regressor
from swapstack.nn.device import pick_device
from swapstack.stages.base import Stage, between
from swapstack.stages.counts import Counts
from swapstack.stages.standardise import tree_inputs
from swapstack.table.table import Table
from swapstack.task.labels import Labels

OBJECTIVES = {
    "binary": "binary:logistic",
    "multiclass": "multi:softprob",
    "l2": "reg:squarederror",
    "l1": "reg:absoluteerror",
}


class XGBoost(Learner):
    rounds: PositiveInt = 3000
    learning_rate: PositiveFloat = 0.05
    params: dict[str, Any] | None = None  # XGBoost's own

    uses_gpu = True
    search: ClassVar = {
        "max_depth": between(2, 10, log=False),
        "min_child_weight": between(0.1, 100.0),
        "colsample_bytree": between(0.2, 1.0, log=False),
        "reg_lambda": between(0.01, 100.0),
    }

    def stages(self) -> dict[str, Stage]:
        return {"counts": Counts()} | super().stages()

    def fit(self, table: Table, labels: Labels) -> Self:
        self.scale_ = labels.scale
        matrix = _matrix(table, label=labels.scale.apply(labels.y), weight=labels.weights)
        train, valid = labels.split(0)
        parameters = self._parameters(labels)
        history: dict[str, Any] = {}
        booster = xgb.train(
            num_boost_round=parameters.pop("n_estimators"),
            early_stopping_rounds=parameters.pop("early_stopping_rounds"),
            params=parameters,
            dtrain=matrix.slice(train),
            evals=[(matrix.slice(valid), "valid")],
            evals_result=history,
            verbose_eval=False,
        )
        self.model_ = booster[: booster.best_iteration + 1].save_raw()  # opens in any version

        names = tree_inputs(table[:0])[1]
        gains = booster.get_score(importance_type="total_gain")
        self.report_ = {
            "curve": np.array(next(iter(history["valid"].values()))),
            "features": np.array(names),
            "importance": np.array([gains.get(f"f{i}", 0.0) for i in range(len(names))]),
        }
        return self

    def predict(self, table: Table) -> np.ndarray:
        predictions = xgb.Booster(model_file=self.model_).predict(_matrix(table))
        return self.scale_.undo(predictions.reshape(len(table), -1))

    def known_params(self) -> Collection[str]:
        return [*xgb.XGBRegressor().get_params(), "eta", "lambda", "alpha"]

    def check(self, table: Table, labels: Labels) -> None:
        trial = self._parameters(labels)
        del trial["n_estimators"], trial["early_stopping_rounds"]
        # XGBoost judges values only when it starts to train, and then raises a ValueError.
        xgb.train(trial, xgb.DMatrix(np.arange(60)[:, None], np.arange(60) % 2), 1)

    def report(self) -> dict[str, np.ndarray]:
        return self.report_

    def _parameters(self, labels: Labels) -> dict[str, Any]:
        own = dict(self.params or {})
        parameters = {
            "objective": OBJECTIVES[labels.objective],
            "n_estimators": self.rounds,
            "eta": own.pop("eta", self.learning_rate),
            "early_stopping_rounds": max(10, round(2 / self.learning_rate)),
            "subsample": 0.8,
            "colsample_bytree": 0.6,
            "max_cat_to_onehot": 1000,
            "seed": own.pop("random_state", self.seed),
            "device": str(pick_device(self.device)),
        }
        if labels.objective == "multiclass":
            parameters["num_class"] = labels.outputs
        return parameters | own


def _matrix(table: Table, **labelled: Any) -> xgb.DMatrix:
    types = ["c"] * len(table.schema.levels) + ["q"] * len(table.schema.numeric)
    X = tree_inputs(table)[0]
    return xgb.DMatrix(X, feature_types=types, enable_categorical=True, **labelled)


class XGBoostClassifier(Classifier, XGBoost):
    """Held-out rows choose the rounds. `params` are XGBoost's own."""


class XGBoostRegressor(Regressor, XGBoost):
    """`XGBoostClassifier`'s trees, for a numeric target."""

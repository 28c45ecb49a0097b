"""CatBoost, with its own treatment of levels."""

import inspect
import re
from collections.abc import Collection
from typing import Any, ClassVar, Self

import catboost
import numpy as np
import pandas as pd
from catboost.utils import DataMetaInfo, TargetStats, compute_training_options
from pydantic import PositiveFloat, PositiveInt, field_validator

from swapstack.errors import InputError
from swapstack.learners.base import Learner
from swapstack.learners.standalone import Classifier, Regressor
from swapstack.machine import threads
from swapstack.nn.device import pick_device
from swapstack.progress import say
from swapstack.stages.base import between
from swapstack.table.table import Table
from swapstack.task.labels import Labels

LOSSES = {"binary": "Logloss", "multiclass": "MultiClass", "l2": "RMSE", "l1": "MAE"}
ROUNDS = ("iterations", "n_estimators", "num_boost_round", "num_trees")  # it refuses two at once
BY_COLUMN = (
    "ignored_features",
    "feature_weights",
    "first_feature_use_penalties",
    "per_object_feature_penalties",
    "per_float_feature_quantization",
)
GPU_SHARE = 0.5  # of the free memory, all taken at once. Another worker may be using the GPU


class CatBoost(Learner):
    rounds: PositiveInt = 3000
    learning_rate: PositiveFloat = 0.05
    params: dict[str, Any] | None = None  # CatBoost's own

    search: ClassVar = {"depth": between(3, 9, log=False), "l2_leaf_reg": between(0.1, 100.0)}

    @field_validator("params")
    @classmethod
    def _suit_some_device(cls, params: dict[str, Any]) -> dict[str, Any]:
        """All that can be told without the data and the machine, as at `push`."""
        known = cls().known_params()  # a misspelt name is reported with a suggestion, later
        learner = cls(params={key: params[key] for key in params if key in known})
        if not learner._suits("GPU") and not learner._suits("CPU"):
            reason = _refusal(learner._parameters("binary"), "CPU")
            raise ValueError(f"CatBoost refuses its settings: {reason.rstrip('. ')}")
        return params

    @property
    def uses_gpu(self) -> bool:
        return self._suits("GPU")

    def fit(self, table: Table, labels: Labels) -> Self:
        self.objective_, self.scale_ = labels.objective, labels.scale
        self.names_ = table.schema.names
        y = labels.outcomes[:, 0] if labels.numeric else labels.y.astype(int)
        pool = _pool(table, label=y, weight=labels.weights)
        train, valid = labels.split(0)
        self.model_ = catboost.CatBoost(self._placed(labels))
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
        parameters = self._placed(labels)
        if parameters["task_type"] == "GPU":
            return
        if pick_device(self.device).type == "cuda":
            reason = _refusal(parameters, "GPU")
            say(f"{self.name} trains on the CPU, as its settings do not suit a GPU: {reason}")
        trial = _for_any_table(parameters) | {"iterations": 1}
        y = np.arange(600) % max(2, labels.outputs)
        try:  # CatBoost judges some values only when it starts to train
            catboost.CatBoost(trial).fit(np.arange(600)[:, None], y)
        except catboost.CatBoostError as error:
            raise ValueError(f"CatBoost refuses its settings: {error}") from None

    def report(self) -> dict[str, np.ndarray]:
        curve = next(iter(self.model_.get_evals_result()["validation"].values()))
        gains = np.nan_to_num(self.model_.get_feature_importance(type="PredictionValuesChange"))
        return {"curve": np.array(curve), "features": np.array(self.names_), "importance": gains}

    def _placed(self, labels: Labels) -> dict[str, Any]:
        """The parameters for the GPU, if there is one and they suit it; or else for the CPU."""
        parameters = self._parameters(labels.objective)
        if labels.objective == "multiclass":
            parameters.setdefault("classes_count", labels.outputs)
        device = pick_device(self.device)
        if device.type == "cuda" and not _refusal(parameters, "GPU"):
            on_gpu = {"task_type": "GPU", "devices": str(device.index), "gpu_ram_part": GPU_SHARE}
            return on_gpu | parameters
        reason = _refusal(parameters, "CPU")
        if reason:
            raise InputError(f"CatBoost refuses its settings on the CPU: {reason}")
        return parameters | {"task_type": "CPU"}

    def _suits(self, task_type: str) -> bool:
        """For some kind of target."""
        return not all(_refusal(self._parameters(objective), task_type) for objective in LOSSES)

    def _parameters(self, objective: str) -> dict[str, Any]:
        own = dict(self.params or {})
        rounds = [own.pop(name) for name in ROUNDS if name in own]
        parameters = {
            "loss_function": LOSSES[objective],
            "iterations": rounds[0] if rounds else self.rounds,
            "learning_rate": self.learning_rate,
            "early_stopping_rounds": max(10, round(5 / self.learning_rate)),
            "random_seed": own.pop("random_state", self.seed),
            "thread_count": threads(),
            "verbose": False,
            "allow_writing_files": False,
        }
        return parameters | own


def _refusal(parameters: dict[str, Any], task_type: str) -> str:
    """Why CatBoost would not train on a "CPU" or a "GPU", if so. It touches neither."""
    if parameters.get("task_type", task_type) != task_type:
        return f"task_type is {parameters['task_type']}."
    options = _for_any_table(parameters) | {"task_type": task_type}
    try:
        catboost.core._process_synonyms(options)
        options.pop("verbose", None)
        shape = DataMetaInfo(1000, 1, 0, TargetStats(0, 1), False)
        compute_training_options(options, shape)
    except catboost.CatBoostError as error:
        return re.sub(r"^\S+:\d+: (Error: )?", "", str(error))  # without the place in its source
    return ""


def _for_any_table(parameters: dict[str, Any]) -> dict[str, Any]:
    """Without what names columns, since those of stages are not known before training."""
    kept = {key: value for key, value in parameters.items() if key not in BY_COLUMN}
    if kept.get("monotone_constraints"):
        kept["monotone_constraints"] = [1]
    return kept


def _pool(table: Table, **labelled: np.ndarray) -> catboost.Pool:
    frame = pd.DataFrame(dict(enumerate([*table.numbers.T, *table.codes.T])))
    levels = range(len(table.schema.numeric), len(table.schema.names))
    return catboost.Pool(
        frame, cat_features=list(levels), feature_names=table.schema.names, **labelled
    )


class CatBoostClassifier(Classifier, CatBoost):
    """Held-out rows choose the rounds. `params` are CatBoost's own."""


class CatBoostRegressor(Regressor, CatBoost):
    """`CatBoostClassifier`'s trees, for a numeric target."""

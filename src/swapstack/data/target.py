"""The target: from the user's labels to numbers, and from the models' scores to predictions."""

from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel
from scipy.special import expit, softmax

from swapstack.config.settings import Config, Metric, Task
from swapstack.data import values
from swapstack.errors import InputError

MAX_CLASSES = 200


class Target(BaseModel):
    """Models give scores, `(rows, outputs)`: logits, or values that are `log1p` under rmsle."""

    task: Task
    metric: Metric
    classes: list[str] = []  # as the user spells them; in a binary task, the positive one last

    @classmethod
    def fit(cls, column: pd.Series, config: Config) -> tuple[Self, np.ndarray]:
        """The target, and `y`: each row's class number or value."""
        target, where = cls(task=config.task, metric=config.metric), values.where(column)
        if config.task == "regression":
            y = values.numbers_and_words(column, column.attrs.get("decimal", "."))[0]
            unusable = ~np.isfinite(y) | ((y < 0) & (config.metric == "rmsle"))
        else:
            target.classes, y = _classes(column, config.positive)
            unusable = y < 0
        if unusable.any():
            row = int(unusable.argmax())
            cell = "nothing" if pd.isna(column.iloc[row]) else repr(column.iloc[row])
            raise InputError(
                f"{where} has {cell} in row {row + 1}, which is no {config.task} target for "
                f"{config.metric}. Correct or remove that row."
            )
        if np.ptp(y) == 0:
            raise InputError(f"{where} has a single class or value, so there is nothing to learn.")
        if len(target.classes) > (2 if config.task == "binary" else MAX_CLASSES):
            raise InputError(
                f"{where} has {len(target.classes)} classes ({', '.join(target.classes[:6])}): too "
                f"many for a {config.task} task. Correct the labels, or the setting `task`."
            )
        return target, np.log1p(y) if config.metric == "rmsle" else y

    @property
    def outputs(self) -> int:
        return len(self.classes) if self.task == "multiclass" else 1

    @property
    def objective(self) -> str:
        """What the learners minimise, in LightGBM's words."""
        if self.task == "regression":
            return "l1" if self.metric == "mae" else "l2"
        return self.task

    def baseline(self, y: np.ndarray) -> tuple[np.ndarray, float]:
        """The best constant score for these rows, `(outputs,)`, and the scale of the errors."""
        if self.task == "regression":
            centre = np.median(y) if self.metric == "mae" else y.mean()
            return np.array([centre]), float(y.std()) or 1.0
        logs = np.log(np.bincount(y, minlength=len(self.classes)) + 0.5)
        return (logs[1:] - logs[0] if self.task == "binary" else logs - logs.mean()), 1.0

    def link(self, scores: np.ndarray) -> np.ndarray:
        """Probabilities, or values on the scale of `y`: what is blended and scored."""
        scores = scores.astype(np.float64)
        if self.task == "regression":
            return scores
        return expit(scores) if self.task == "binary" else softmax(scores, axis=-1)

    def to_user(self, predictions: np.ndarray) -> np.ndarray:
        return np.expm1(predictions.clip(0)) if self.metric == "rmsle" else predictions

    def from_user(self, predictions: np.ndarray) -> np.ndarray:
        return np.log1p(predictions.clip(0)) if self.metric == "rmsle" else predictions

    def by_class(self, predictions: np.ndarray) -> np.ndarray:
        """`(rows, classes)`, in a binary task too."""
        return np.hstack([1 - predictions, predictions]) if self.task == "binary" else predictions

    def columns(self, model: str) -> list[str]:
        """The names of a model's columns in oof.csv and test.csv."""
        return (
            [f"{model}:{name}" for name in self.classes] if self.task == "multiclass" else [model]
        )


def _classes(column: pd.Series, positive: str) -> tuple[list[str], np.ndarray]:
    index, levels = values.levels(column)
    written = values.spellings(column)[1].to_pylist()
    spelling = dict(zip(levels[::-1], written[::-1], strict=True))  # the first in the file wins
    numbers, words = values.numbers_and_words(pd.Series(list(spelling), dtype=object))
    if words.any():
        order = sorted(spelling, key=lambda level: (level.casefold(), level))
    else:  # among numbers, "NA" is a missing label and no class
        order = [list(spelling)[i] for i in np.argsort(numbers) if not np.isnan(numbers[i])]
    if positive:
        level = values.levels(pd.Series([positive]))[1][0]
        if level not in order:
            raise InputError(f"positive = {positive!r} is not among the labels {order[:6]}.")
        order.sort(key=level.__eq__)
    codes = pd.Index(order, dtype=object).get_indexer(levels)
    return [spelling[level] for level in order], np.append(codes, -1)[index]

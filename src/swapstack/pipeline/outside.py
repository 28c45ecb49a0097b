"""Predictions made elsewhere, such as a teammate's, matched by id to join the blend."""

from pathlib import Path

import numpy as np
import pandas as pd

from swapstack.config.settings import Config
from swapstack.data import values
from swapstack.data.ids import read_by_id
from swapstack.data.read import require
from swapstack.data.sample import class_columns
from swapstack.data.target import Target
from swapstack.errors import InputError
from swapstack.learners import LEARNERS


def read_outside(
    config: Config, target: Target, train_ids: pd.Index, test_ids: pd.Index
) -> dict[str, np.ndarray]:
    """By name, predictions for the training rows and then the test rows, `(rows, outputs)`."""
    outside = {}
    for name, files in config.blend.outside.items():
        if name in (*LEARNERS, "blend", "target", "fold", train_ids.name):
            raise InputError(f"blend.outside.{name}: that name is taken. Choose another.")
        if len(test_ids) and not files.test:
            raise InputError(f"blend.outside.{name} needs `test`, a file of test predictions.")
        pairs = [(files.oof, train_ids), (files.test, test_ids)]
        tables = [read_by_id(Path(path), ids, ["fold"]) for path, ids in pairs if len(ids)]
        outside[name] = np.vstack([_predictions(t, files.column, target, config) for t in tables])
    return outside


def _predictions(frame: pd.DataFrame, column: str, target: Target, config: Config) -> np.ndarray:
    source = frame.attrs["source"]
    names = [name for name in frame if name != "fold"]
    if len(names) > target.outputs:
        names = [name for name in names if name not in ("target", config.target)]
    if column:
        names = target.columns(column)
    elif target.task == "multiclass" and (order := class_columns(names, target.classes)):
        names = sorted(order, key=order.__getitem__)
    elif len(names) != 1 or target.task == "multiclass":
        raise InputError(f"{source}: which of {names} to blend? Set `column` in blend.outside.")

    found = np.column_stack([values.numbers(require(frame, name, "")) for name in names])
    probabilities = target.task != "regression" and config.blend.method != "rank"
    if not np.isfinite(found).all() or (probabilities and ((found < 0) | (found > 1)).any()):
        kind = "probability" if probabilities else "number"
        raise InputError(f"{source} must have a {kind} in every row of {names}.")
    return target.from_user(found)

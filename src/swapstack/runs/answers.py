"""A finished run, read back without running any of its code: blend.json, oof.csv and test.csv."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from swapstack.config.settings import Outside
from swapstack.ensemble.gather import outside_for_new_rows
from swapstack.ensemble.predictions import Members, Predictions
from swapstack.ensemble.tables import PredictionFile
from swapstack.errors import InputError
from swapstack.runs.summary import Answers


def answer(
    folder: Path, ids: pd.Index, predictions: Members, outside: Mapping[str, Outside]
) -> pd.DataFrame:
    """The run's blend and decision for new rows, in the submission's form."""
    stored = Answers.load(folder)
    method = "rank" if stored.blend.quantiles else "weights"
    members = dict(predictions)
    for name, weight in stored.blend.weights.items():
        if weight and name not in members:
            members[name] = outside_for_new_rows(name, outside, stored.task, ids, method)
    return stored.form.fill(ids, stored.blend(stored.task, members), stored.task, stored.decision)


def read_predictions(folder: Path, metric: str = "") -> Predictions:
    """A run's oof.csv and test.csv, `blend` included. To score by a user's function, name it."""
    stored = Answers.load(folder)
    task = stored.task.model_copy(update={"metric": metric or stored.task.metric})
    oof = PredictionFile.of_run(folder / "oof.csv", task)
    test = PredictionFile.of_run(folder / "test.csv", task)
    y = oof.y()
    if y is None or np.isnan(y).any() or "fold" not in oof.frame:
        raise InputError(f"{oof.path} lacks its targets or folds. Repeat the run to mend it.")
    fold_names = stored.fold_names or oof.fold_names()
    return Predictions(
        task=task,
        ids=oof.ids,
        y=y,
        weight=oof.numbers(["weight"])[:, 0] if "weight" in oof.frame else None,
        fold=oof.fold(fold_names),
        fold_names=fold_names,
        test_ids=test.ids,
        oof={name: oof.predictions(name) for name in oof.models()},
        test={name: test.predictions(name) for name in oof.models()},
        source=str(folder),
        in_time=stored.in_time,
    )

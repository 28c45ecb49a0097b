"""The one place that opens runs of format 1."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from swapstack.config.load import Layer, merge
from swapstack.config.settings import BlendSettings
from swapstack.ensemble.gather import outside_for_new_rows
from swapstack.ensemble.tables import PredictionFile
from swapstack.migrations.format1 import run
from swapstack.table.submission import Form
from swapstack.task.decision import Decision
from swapstack.task.task import Task


def record(path: Path) -> dict[str, Any]:
    """summary.json or blend.json, as today's format has it."""
    if path.name == "blend.json" and not path.exists():
        return _answers(path.parent)
    stored = json.loads(path.read_bytes())
    return {"higher_is_better": stored.get("metric") in ("gini", "auc", "accuracy")} | stored


def predict(folder: Path, rows: Any, changes: Layer) -> pd.DataFrame:
    """The submission of a format 1 run for a file or a frame."""
    model = run.load_model(folder)
    names = list(model["config"]["blend"]["outside"])
    model["config"] = merge(model["config"], changes)
    ids, folds = run.by_fold(folder, model, rows)
    task = Task(**run.answers(model)["task"])
    blend = model["config"]["blend"]
    files = BlendSettings(outside=blend["outside"]).outside
    outside = [outside_for_new_rows(name, files, task, ids, blend["method"]) for name in names]
    return Form(**model["form"]).fill(ids, run.blended(model, folds, outside), task, Decision())


def learner_predictions(folder: Path, rows: Any) -> tuple[pd.Index, dict[str, np.ndarray]]:
    """The rows' ids, and the predictions `(rows, outputs)` of each learner of a format 1 run."""
    model = run.load_model(folder)
    ids, folds = run.by_fold(folder, model, rows)
    return ids, run.by_learner(model, folds)


def _answers(folder: Path) -> dict[str, Any]:
    answers = run.answers(run.load_model(folder))
    task = Task(**answers["task"])
    form = Form(**answers["form"])
    submission = folder / "submission.csv"
    if form.id and submission.exists():  # only the submission has the sample's order
        test_ids = PredictionFile.of_run(folder / "test.csv", task).ids
        form.follow(PredictionFile.read(submission, task, form.id).ids, test_ids)
    return answers | {"form": form}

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
from swapstack.errors import InputError
from swapstack.migrations.format1 import run as format1
from swapstack.table.submission import Form
from swapstack.task.decision import Decision
from swapstack.task.task import Task

is_format1 = format1.is_format1


def read_record(folder: Path, name: str) -> dict[str, Any]:
    """summary.json or blend.json, as today's format has it."""
    path = folder / name
    if name == "blend.json" and not path.exists() and is_format1(folder):
        return _answers(folder)
    try:
        stored = json.loads(path.read_bytes())
        return format1.summary(stored) if stored.get("format") == 1 else stored
    except OSError:
        raise InputError(f"{folder} holds no finished run: cannot read {path}.") from None
    except (ValueError, AttributeError):
        raise InputError(f"{path} is damaged. Repeat the run to mend it.") from None


def predict(folder: Path, rows: Any, changes: Layer) -> pd.DataFrame:
    """The submission of a format 1 run for a file or a frame."""
    model = format1.load_model(folder)
    names = list(model["config"]["blend"]["outside"])
    model["config"] = merge(model["config"], changes)
    ids, folds = format1.by_fold(folder, model, rows)
    task = Task(**format1.answers(model)["task"])
    blend = model["config"]["blend"]
    files = BlendSettings(outside=blend["outside"]).outside
    outside = [outside_for_new_rows(name, files, task, ids, blend["method"]) for name in names]
    return Form(**model["form"]).fill(ids, format1.blended(model, folds, outside), task, Decision())


def learner_predictions(folder: Path, rows: Any) -> tuple[pd.Index, dict[str, np.ndarray]]:
    """The rows' ids, and the predictions `(rows, outputs)` of each learner of a format 1 run."""
    model = format1.load_model(folder)
    ids, folds = format1.by_fold(folder, model, rows)
    return ids, format1.by_learner(model, folds)


def _answers(folder: Path) -> dict[str, Any]:
    answers = format1.answers(format1.load_model(folder))
    task = Task(**answers["task"])
    form = Form(**answers["form"])
    submission = folder / "submission.csv"
    if form.id and submission.exists():  # only the submission has the sample's order
        test_ids = PredictionFile.of_run(folder / "test.csv", task).ids
        form.follow(PredictionFile.read(submission, task, form.id).ids, test_ids)
    return answers | {"form": form}

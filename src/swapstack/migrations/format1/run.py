"""Open a run folder of format 1, and score new rows as the code that made it did."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from swapstack.config.load import Options, merge
from swapstack.errors import InputError, RunError
from swapstack.task.task import Target, Task

Model = dict[str, Any]  # model.json


def is_format1(folder: Path) -> bool:
    for name in ("model.json", "summary.json"):  # blending again rewrites only the summary
        try:
            return json.loads((folder / name).read_bytes())["format"] == 1
        except (OSError, ValueError, KeyError, TypeError):
            continue
    return False


def task_and_form(folder: Path) -> tuple[Task, dict[str, Any]]:
    """The form has the submission's `header`, `id`, `classes`, `labels` and `first_row`."""
    model = _model(folder)
    stored = model["target"]
    target = Target(name=model["config"]["target"], classes=stored["classes"])
    return Task(kind=stored["task"], metric=stored["metric"], targets=[target]), model["form"]


def model_files(folder: Path) -> list[Path]:
    stages = _model(folder)["parts"].values()
    return [folder / "models" / name for files in stages for name in files]


def learner_predictions(folder: Path, rows: Any) -> tuple[pd.Index, dict[str, np.ndarray]]:
    """The ids of `rows`, a path or a frame, and each learner's predictions `(rows, outputs)`."""
    model = _model(folder)
    ids, by_fold = _by_fold(folder, model, rows)
    means = np.mean(list(by_fold.values()), axis=0)
    return ids, dict(zip(model["learners"], _to_user(model, means), strict=True))


def predict(folder: Path, rows: Any, options: Options) -> pd.DataFrame:
    """The submission for `rows`, a path or a frame."""
    from swapstack.migrations.format1.table import outside_predictions

    model = _model(folder)
    names = list(model["config"]["blend"]["outside"])
    model["config"] = merge(model["config"], options.layer())
    ids, by_fold = _by_fold(folder, model, rows)
    outside = [outside_predictions(model, name, ids) for name in names]
    blends = [_blend(np.stack([*by_fold[k], *outside]), **model["blends"][k]) for k in by_fold]
    blended = _to_user(model, np.mean(blends, axis=0))
    if not np.isfinite(blended).all():
        raise RunError("Some predictions are not finite, so no submission was written.")

    form, target = model["form"], model["target"]
    by_class = np.hstack([1 - blended, blended]) if target["task"] == "binary" else blended
    columns = {name: by_class[:, k] for name, k in form["classes"].items()} | {form["id"]: ids}
    answer = blended[:, 0]
    if form["labels"]:
        answer = np.array(target["classes"], object)[by_class.argmax(1)]
    return pd.DataFrame({name: columns.get(name, answer) for name in form["header"]})


def _model(folder: Path) -> Model:
    path = folder / "model.json"
    try:
        return json.loads(path.read_bytes())
    except OSError:
        raise InputError(f"{folder} holds no finished run. Name one with --output.") from None
    except ValueError as error:
        raise InputError(f"{path} is damaged ({error}). Repeat the run to mend it.") from None


def _by_fold(folder: Path, model: Model, rows: Any) -> tuple[pd.Index, dict[str, np.ndarray]]:
    """The ids, and each fold's predictions `(learners, rows, outputs)`, as `log1p` under rmsle."""
    from swapstack.migrations.format1.models import fold_predictions  # LightGBM is slow to import
    from swapstack.migrations.format1.table import read_rows

    ids, numbers, codes = read_rows(model, rows)
    return ids, fold_predictions(folder / "models", model, numbers, codes)


def _blend(predictions: np.ndarray, weights: list[float], quantiles: list[Any]) -> np.ndarray:
    for member, by_output in zip(predictions, quantiles, strict=False):  # in a blend of ranks
        for column, knots in zip(member.T, by_output, strict=True):
            column[:] = np.interp(column, knots, np.linspace(0, 1, len(knots)))
    return np.tensordot(weights, predictions, axes=1)


def _to_user(model: Model, predictions: np.ndarray) -> np.ndarray:
    return np.expm1(predictions.clip(0)) if model["target"]["metric"] == "rmsle" else predictions

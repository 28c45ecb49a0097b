"""A run folder of format 1: its records in today's shapes, and its predictions for new rows."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from swapstack.errors import InputError
from swapstack.migrations.format1.parse import parse_rows
from swapstack.table.read import is_path
from swapstack.table.sources import reading

Json = dict[str, Any]


def load_model(folder: Path) -> Json:
    path = folder / "model.json"
    try:
        return json.loads(path.read_bytes())
    except OSError:
        raise InputError(f"{folder} holds no finished run. Name one with --output.") from None
    except ValueError as error:
        raise InputError(f"{path} is damaged ({error}). Repeat the run to mend it.") from None


def answers(model: Json) -> Json:
    """As today's blend.json. It has no weights, since each fold had a blend of its own."""
    stored = model["target"]
    target = {"name": model["config"]["target"], "classes": stored["classes"]}
    return {
        "task": {"kind": stored["task"], "metric": stored["metric"], "targets": [target]},
        "blend": {"weights": {}},
        "decision": {},
        "fold_names": [],
        "form": model["form"],
    }


def by_fold(folder: Path, model: Json, rows: Any) -> tuple[pd.Index, dict[str, np.ndarray]]:
    """The ids, and each fold's predictions `(learners, rows, outputs)`, as `log1p` under rmsle."""
    from swapstack.migrations.format1.models import fold_predictions  # LightGBM is slow to import

    source = str(rows) if is_path(rows) else "the frame"
    with reading(source):
        ids, numbers, codes = parse_rows(model, rows, source)
    return ids, fold_predictions(folder / "models", model, numbers, codes)


def by_learner(model: Json, folds: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    means = np.mean(list(folds.values()), axis=0)
    return dict(zip(model["learners"], _to_user(model, means), strict=True))


def blended(model: Json, folds: dict[str, np.ndarray], outside: list[np.ndarray]) -> np.ndarray:
    """The mean of the folds' blends, `(rows, outputs)`."""
    if model["target"]["metric"] == "rmsle":
        outside = [np.log1p(predictions.clip(0)) for predictions in outside]
    blends = [_blend(np.stack([*folds[k], *outside]), **model["blends"][k]) for k in folds]
    return _to_user(model, np.mean(blends, axis=0))


def _blend(predictions: np.ndarray, weights: list[float], quantiles: list[Any]) -> np.ndarray:
    for member, by_output in zip(predictions, quantiles, strict=False):  # in a blend of ranks
        for column, knots in zip(member.T, by_output, strict=True):
            column[:] = np.interp(column, knots, np.linspace(0, 1, len(knots)))
    return np.tensordot(weights, predictions, axes=1)


def _to_user(model: Json, predictions: np.ndarray) -> np.ndarray:
    return np.expm1(predictions.clip(0)) if model["target"]["metric"] == "rmsle" else predictions

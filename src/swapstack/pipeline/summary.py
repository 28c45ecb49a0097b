"""What a run leaves for people to read: oof.csv, test.csv, summary.json and the closing table."""

import hashlib
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel

from swapstack import files
from swapstack.config.settings import Config
from swapstack.data.dataset import Dataset
from swapstack.data.write import to_csv
from swapstack.pipeline.crossval import Outcome
from swapstack.pipeline.metrics import score


class Scores(BaseModel):
    """A score is null where the rows cannot give one, as for AUC on a single class."""

    score: float | None  # of the pooled out-of-fold predictions
    folds: list[float | None]
    spread: float | None  # the standard deviation over the folds
    seconds: float


class Summary(BaseModel):
    format: Literal[1] = 1
    demo: bool
    metric: str
    models: dict[str, Scores]
    weights: dict[str, float]  # in the blend, averaged over the folds that predict the test rows
    seconds: dict[str, float]  # of every stage, also those without a score
    submission_sha256: str | None  # of the submission that these scores belong to


def summarise(
    config: Config, dataset: Dataset, outcome: Outcome, submission: bytes | None
) -> Summary:
    target, y, folds = dataset.target, dataset.y, dataset.folds
    validated = [folds.fold >= 0, *(folds.fold == k for k in range(len(folds.names)))]
    models = {}
    for name, oof in outcome.oof.items():
        pooled, *by_fold = (score(target, y[rows], oof[rows]) for rows in validated)
        seconds = round(outcome.seconds.get(name, 0), 2)
        spread = float(pd.Series(by_fold).std())
        models[name] = Scores(score=pooled, folds=[*by_fold], spread=spread, seconds=seconds)
    weights = np.mean([outcome.blends[k].weights for k in folds.final], axis=0)
    return Summary(
        demo=config.demo,
        metric=config.metric,
        models=models,
        weights=dict(zip(list(models)[:-1], weights.tolist(), strict=True)),
        seconds={name: round(seconds, 2) for name, seconds in outcome.seconds.items()},
        submission_sha256=hashlib.sha256(submission).hexdigest() if submission else None,
    )


def closing_table(summary: Summary) -> str:
    corner = "demo data" if summary.demo else ""
    lines = [f"{corner:<14}{summary.metric:>12}{'fold sd':>12}{'weight':>8}{'seconds':>9}"]
    for name, seconds in summary.seconds.items():
        if name not in summary.models:
            lines.append(f"{name:<14}{seconds:>41.1f}")
    for name, model in summary.models.items():
        weight = f"{summary.weights[name]:.2f}" if name in summary.weights else ""
        lines.append(
            f"{name:<14}{model.score:>12.4f}{model.spread:>12.4f}{weight:>8}{model.seconds:>9.1f}"
        )
    return "\n".join(lines)


def write_tables(folder: Path, dataset: Dataset, outcome: Outcome) -> None:
    target, folds = dataset.target, dataset.folds
    fold = np.array([*folds.names, None], object)[folds.fold]
    known = {"target": dataset.labels.to_numpy(), "fold": fold}
    for name, ids, leading, predictions in [
        ("oof.csv", dataset.train_ids, known, outcome.oof),
        ("test.csv", dataset.test_ids, {}, outcome.test),
    ]:
        columns = {ids.name: ids, **leading}
        for model, predicted in predictions.items():
            columns |= dict(zip(target.columns(model), target.to_user(predicted).T, strict=True))
        files.write(folder / name, to_csv(pd.DataFrame(columns)))

"""A job trains one model: a learner on one fold, or a feature stage on all rows."""

import pickle
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from swapstack.errors import RunError
from swapstack.learners.learner import Learner
from swapstack.machine import using_threads
from swapstack.runs.code import fingerprint
from swapstack.stages.labels import Labels
from swapstack.table.folds import Folds
from swapstack.table.table import Table
from swapstack.task.task import Task

PREDICT_CELLS = 5_000_000  # predicted at a time


@dataclass(frozen=True)
class Data:
    """What all jobs share. A worker is sent it once."""

    table: Table  # the labelled rows, then the test rows
    task: Task
    y: np.ndarray  # (labelled rows, targets)
    weight: np.ndarray | None
    folds: Folds


@dataclass(frozen=True)
class Job:
    name: str  # the learner's, and a hash of all that the model depends on
    learner: Learner
    seed: int
    fold: int | None = None  # None trains on every row
    stage: "Job | None" = None  # the feature stage that it builds on
    code: str = ""  # the fingerprint of the learner's module when the run began

    def __str__(self) -> str:
        if not self.learner.supervised:
            return self.learner.name
        return f"{self.learner.name}, " + ("all rows" if self.fold is None else f"fold {self.fold}")


@dataclass(frozen=True)
class Result:
    model: bytes  # a pickled list of estimators, one for each target
    # `oof` and `test` predictions, `seconds`, and whatever the estimator reports
    arrays: dict[str, np.ndarray] = field(default_factory=dict)


def work(
    job: Job, data: Data, stage: bytes, device: str, threads: int, checkpoint: Any = None
) -> Result:
    """`stage` is the stored model of `job.stage`."""
    start, learner = time.perf_counter(), job.learner
    if fingerprint(learner.module) != job.code:
        raise RunError(
            f"{learner.name}: a worker has other code than the run. Restart Python after editing "
            "swapstack, and give a cluster the same version. What was finished is kept."
        )
    features = pickle.loads(stage)[0] if stage else None
    targets = data.task.targets if learner.supervised else [None]
    with learner.running(), _memory_explained(learner.name, device):
        objective = data.task.objective
        models = [learner.estimator(objective, job.seed, device, features) for _ in targets]
        with using_threads(threads):
            if learner.supervised:
                _fit(models, job, data, checkpoint)
            else:
                models[0].fit_table(data.table, len(data.y), checkpoint)
            arrays = _validate(models, job, data) if learner.supervised else {}
        arrays |= models[0].report() | {"seconds": np.array(time.perf_counter() - start)}
        return Result(pickle.dumps(models), arrays)


def _fit(models: list[Any], job: Job, data: Data, checkpoint: Any) -> None:
    rows, task = data.folds.train_rows(job.fold), data.task
    table, y = data.table[rows], task.to_model(data.y[rows])
    weight = None if data.weight is None else data.weight[rows]
    inner = data.folds.inner(rows, job.seed)
    for i, model in enumerate(models):
        labels = Labels(y[:, i], task.objective, task.outputs // len(models), inner, weight)
        model.survey(data.table)
        model.fit_table(table, labels, checkpoint and checkpoint / i)


def _validate(models: list[Any], job: Job, data: Data) -> dict[str, np.ndarray]:
    valid = np.flatnonzero(data.folds.fold == job.fold)
    # In time, only the model that saw the latest rows predicts the test rows.
    outdated = data.folds.in_time and job.fold is not None
    test = data.table[:0] if outdated else data.table[len(data.y) :]
    arrays = {
        "oof": predict(models, data.table[valid], data.task),
        "test": predict(models, test, data.task),
    }
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise RunError(f"{job}: some predictions are not finite. Check the learner's settings.")
    return arrays


@contextmanager
def _memory_explained(name: str, device: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if not isinstance(error, MemoryError) and "out of memory" not in str(error):
            raise
        raise RunError(
            f"{name} ran out of memory on {device}. Make its batch_size or layers smaller. "
            "What was finished is kept."
        ) from None


def predict(models: list[Any], table: Table, task: Task) -> np.ndarray:
    """`(rows, outputs)`, on the scale that models learn."""
    predictions = np.empty((len(table), task.outputs))
    step = max(1, PREDICT_CELLS // len(table.schema.names))
    for start in range(0, len(table), step):
        rows = slice(start, start + step)
        predictions[rows] = np.hstack([model.predict_table(table[rows]) for model in models])
    return predictions

"""The main job, top to bottom. Start reading here.

    files -> Table -> folds -> stages -> learners -> predictions -> blend -> decision -> submission

A stage adds columns, and a learner predicts from them. A job fits one of either. A stage without
labels has one job, on all rows; one with labels has a job in each fold, shared by its learners.
"""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from pathlib import Path

import numpy as np

from swapstack import kinds
from swapstack.config.load import Options
from swapstack.ensemble.predictions import Predictions
from swapstack.learners.relative import Relative
from swapstack.runs.experiment import Experiment, Frames, open_experiment
from swapstack.runs.jobs import ALL_ROWS, Job, Model, training_rows
from swapstack.runs.store import Arrays
from swapstack.runs.summary import announce
from swapstack.stages.history import BASELINE
from swapstack.table.dataset import Dataset
from swapstack.table.table import Table
from swapstack.task.labels import Labels

Models = Mapping[str, Model]  # the fitted stages that a job needs, by their jobs' names


def run(options: Options, frames: Frames = {}) -> Path:
    """Train every learner, blend them, and write the submission. Returns the run folder."""
    with open_experiment(options, frames) as experiment:  # files -> Table -> folds
        jobs = [job for steps in experiment.learners.values() for job in plan(experiment, steps)]
        experiment.train(jobs, fit)  # stages -> learners: `fit`, for each job that is not stored
        publish(experiment, jobs)  # predictions -> blend -> decision -> submission
        announce(experiment.folder, experiment.submission)
        return experiment.folder


def plan(experiment: Experiment, steps: Sequence[kinds.Step]) -> list[Job]:
    """Cross-validation: a learner's jobs. It has one step, or one for each of `dae.variants`."""
    config, data = experiment.config, experiment.data
    folds: list[int | None] = list(range(len(data.folds.names)))
    if config.refit or data.folds.in_time:
        folds.append(ALL_ROWS)

    jobs = []
    for fold in folds:
        # In time, only the model that has seen the latest rows predicts the test rows.
        predicts_test = fold is ALL_ROWS or not data.folds.in_time
        for seed in range(config.seed, config.seed + config.seeds):
            for target in range(len(data.task.targets)):
                for step in steps:
                    jobs.append(experiment.planner.job(step, seed, fold, target, predicts_test))
    return jobs


def fit(job: Job, data: Dataset, models: Models, device: str) -> tuple[Model, Arrays]:
    """Fit one stage or learner. A learner then predicts its fold's rows, and the test rows."""
    for model in models.values():
        model.estimator.set_params(device=device)
    estimator = deepcopy(job.step.estimator).set_params(random_state=job.seed, device=device)
    if job.autoencoder:
        estimator.autoencoder = models[job.autoencoder.name].estimator

    if not estimator.uses_labels:
        table = data.table if estimator.test_rows else data.table[: len(data.y)]
        return Model(job, estimator.fit(table.select(job.step.columns))), {}

    train = training_rows(data, job.fold)
    X = inputs(job, models, data.table[train], train)
    labels = Labels(
        y=data.task.to_model(data.y[train])[:, job.target],  # its log1p, under rmsle
        objective=data.task.objective,
        outputs=data.task.outputs // len(data.task.targets),
        inner=data.folds.inner(train, job.seed),
        weight=None if data.weight is None else data.weight[train],
        extra=train >= len(data.train_ids),
    )
    if job.step.is_stage:
        made = estimator.fit_transform(X, labels)
        return _with_columns(Model(job, estimator), models, data, train, made), {}

    # Where the history stage gives each series' recent level, the learner fits what is left over.
    if BASELINE in X.added and estimator.learns_differences:
        estimator = Relative(learner=estimator, device=device)
    model = Model(job, estimator.fit(X, labels))
    arrays = {}
    if job.fold is not ALL_ROWS:
        valid = np.flatnonzero(data.folds.fold == job.fold)
        arrays["oof"] = predict(model, models, data.table, valid)
    if job.predicts_test and len(data.test_ids):
        arrays["test"] = predict(model, models, data.table, data.test_rows)
    return model, arrays


def inputs(job: Job, models: Models, table: Table, rows: np.ndarray | None = None) -> Table:
    """What a job's estimator sees: the table, joined with its stages' columns.

    `stages` are those that the settings list, and `own_stages` those that its kind asks for.
    `rows` are the table's places among the run's own rows, and None if it holds new rows.
    """

    def made_by(stage: Job) -> Table:
        model = models[stage.name]
        if rows is not None and model.columns:
            schema, numbers, codes = model.columns
            return Table.of(schema, numbers[rows], codes[rows])
        return model.estimator.transform(inputs(stage, models, table, rows))

    joined = table
    for stage in job.stages:
        joined = joined.join(made_by(stage), stage.step.name)
    if job.stages:
        joined.require(job.step.columns, f"{job.step.name}.columns")
    joined = joined.select(job.step.columns)
    for stage in job.own_stages:
        joined = joined.join(made_by(stage), stage.step.name)
    return joined


def predict(
    model: Model, models: Models, table: Table, rows: np.ndarray | None = None
) -> np.ndarray:
    """`(rows, outputs)` for these `rows` of the run's table, or for a table of new rows."""
    predictions = []
    for batch in table.batches(np.arange(len(table)) if rows is None else rows):
        X = inputs(model.job, models, table[batch], None if rows is None else batch)
        predictions.append(model.estimator.predict(X))
    return np.vstack(predictions)


def publish(experiment: Experiment, jobs: Sequence[Job], submit: bool = True) -> None:
    """Put each learner's jobs together, and write the run folder.

    The blend, the decision and the submission are in runs/finish.py.
    """
    data = experiment.data
    oof, test, shares = {}, {}, {}
    for name in experiment.learners:
        own = [job for job in jobs if job.step.name == name]
        if own:
            shares[name] = model_shares(own, len(data.folds.names))
            oof[name] = out_of_fold(experiment, own)
            test[name] = on_test_rows(experiment, own, shares[name])
    experiment.publish(jobs, shares, Predictions.of(data, oof, test), submit)


def out_of_fold(experiment: Experiment, jobs: Sequence[Job]) -> np.ndarray:
    """Each row's mean prediction by the models of its own fold; NaN where there is none."""
    data = experiment.data
    oof = np.full((len(data.y), data.task.outputs), np.nan)
    for fold in {job.fold for job in jobs} - {ALL_ROWS}:
        own = [job for job in jobs if job.fold == fold]
        valid = data.folds.fold == fold
        total = np.zeros((valid.sum(), data.task.outputs))
        for job in own:
            add(total, job.target, experiment.store.arrays(job)["oof"])
        oof[valid] = total / (len(own) / len(data.task.targets))
    return data.task.from_model(oof)


def on_test_rows(
    experiment: Experiment, jobs: Sequence[Job], shares: dict[str, float]
) -> np.ndarray:
    """The mean of the models' test predictions, each by its share."""
    data = experiment.data
    total = np.zeros((len(data.test_ids), data.task.outputs))
    for job in jobs:
        if job.predicts_test and len(data.test_ids):
            add(total, job.target, shares[job.name] * experiment.store.arrays(job)["test"])
    return data.task.from_model(total)


def model_shares(jobs: Sequence[Job], folds: int) -> dict[str, float]:
    """Each model's share of a learner's predictions of its target for new rows.

    The model of all rows knows the most, and the folds' mean is the steadier, so each gets half.
    """
    jobs = [job for job in jobs if job.predicts_test]
    weights = {job.name: 1 if job.fold is ALL_ROWS else 1 / folds for job in jobs}
    total = sum(weights[job.name] for job in jobs if job.target == 0)
    return {name: weight / total for name, weight in weights.items()}


def add(total: np.ndarray, target: int, predictions: np.ndarray) -> None:
    """Target `i` of several has column `i`. A multiclass target is the only one, and has all."""
    total[:, target : target + predictions.shape[1]] += predictions


def _with_columns(
    model: Model, models: Models, data: Dataset, train: np.ndarray, made: Table
) -> Model:
    """The fitted stage, with its columns for every row. It has `made` those of `train`."""
    table = data.table
    numbers = np.empty((len(table), made.numbers.shape[1]), np.float32)
    codes = np.empty((len(table), made.codes.shape[1]), np.int32)
    numbers[train], codes[train] = made.numbers, made.codes
    held_out = np.delete(np.arange(len(data.y)), train)
    for rows in table.batches(held_out) + table.batches(data.test_rows):
        other = model.estimator.transform(inputs(model.job, models, table[rows], rows))
        numbers[rows], codes[rows] = other.numbers, other.codes
    return Model(model.job, model.estimator, (made.schema, numbers, codes))

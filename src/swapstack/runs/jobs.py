"""A job fits one model. Its name is a hash of all that the model depends on, and nothing else."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from swapstack.kinds import Step
from swapstack.runs.code import digest, fingerprint, user_fingerprint
from swapstack.table.dataset import Dataset
from swapstack.table.schema import Schema

ALL_ROWS = None  # in place of a fold's number


@dataclass(frozen=True)
class Job:
    name: str
    step: Step
    seed: int
    fold: int | None = ALL_ROWS
    target: int = 0
    predicts_test: bool = False
    # The jobs of the step's fields of the same names
    stages: tuple["Job", ...] = ()
    own_stages: tuple["Job", ...] = ()
    autoencoder: "Job | None" = None
    code: str = ""  # the fingerprint of the step's module when the run began

    @property
    def needs(self) -> list["Job"]:
        """Every job that it builds on, each after those that that one builds on."""
        return with_needs([*self.stages, *self.own_stages, *filter(None, [self.autoencoder])])

    @property
    def module(self) -> str:
        return type(self.step.estimator).__module__

    def __str__(self) -> str:
        if not self.step.estimator.uses_labels:
            return self.step.name
        rows = "all rows" if self.fold is ALL_ROWS else f"fold {self.fold}"
        return f"{self.step.name}, {rows}" + (f", target {self.target}" if self.target else "")


@dataclass(frozen=True)
class Model:
    """A fitted stage or learner, as models/ stores it."""

    job: Job
    estimator: Any
    # A stage that uses labels keeps its schema, numbers and codes for all the run's rows, since
    # `transform` would not repeat what `fit_transform` gave the training rows.
    columns: tuple[Schema, np.ndarray, np.ndarray] | None = None


def with_needs(jobs: Iterable[Job]) -> list[Job]:
    """The jobs, once each, with every stage ahead of the first job that needs it."""
    return list({own.name: own for job in jobs for own in [*job.needs, job]}.values())


def training_rows(data: Dataset, fold: int | None) -> np.ndarray:
    """The rows that a fold learns from. One of weight 0 must not even set a column's scale."""
    rows = data.folds.train_rows(fold)
    return rows if data.weight is None else rows[data.weight[rows] > 0]


class Planner:
    """Makes the jobs of one table. Steps that need the same stage get the same job for it."""

    def __init__(self, data: Dataset, first_seed: int) -> None:
        table, task, folds = data.table, data.task, data.folds
        self.first_seed, self.header = first_seed, table[:0]
        self.has_extra = len(data.y) > len(data.train_ids)
        schema = table.schema.model_dump()
        self.table = digest(table.numbers, table.codes, table.raw, schema, len(data.y))
        # The last digit of a logarithm depends on the CPU, so `to_model` is hashed in float32.
        learnt = task.to_model(data.y).astype(np.float32)
        self.targets = [
            digest(data.y[:, i], learnt[:, i], data.weight, task.objective, task.outputs)
            for i in range(len(task.targets))
        ]
        self.folds = {}
        for fold in [*range(len(folds.names)), ALL_ROWS]:
            rows = training_rows(data, fold)
            self.folds[fold] = digest(folds.fold, rows, folds.inner(rows, 0), folds.extra)

    def applies(self, stage: Step) -> bool:
        return stage.estimator.applies(self.header.select(stage.columns), self.has_extra)

    def job(
        self, step: Step, seed: int, fold: int | None, target: int, predicts_test: bool = False
    ) -> Job:
        labels = [self.targets[target], self.folds[fold]]
        if not step.estimator.uses_labels:  # so all seeds, folds and targets share it
            seed, fold, target, labels = self.first_seed, ALL_ROWS, 0, []

        def job_of(stage: Step) -> Job:
            return self.job(stage, seed, fold, target)

        stages = tuple(map(job_of, step.stages))
        own_stages = tuple(job_of(own) for own in step.own_stages if self.applies(own))
        autoencoder = job_of(step.autoencoder) if step.autoencoder else None
        needs = [[job.name for job in jobs if job] for jobs in (stages, own_stages, [autoencoder])]

        code = fingerprint(type(step.estimator).__module__)
        settings = step.estimator.get_params(deep=False)
        if "code" in settings:
            settings["code"] = user_fingerprint(settings["code"])
        causes = [self.table, labels, seed, predicts_test, code, settings, step.columns, needs]
        own_seed = np.random.SeedSequence([seed, 0 if fold is ALL_ROWS else fold + 1])
        return Job(
            name=f"{step.name}-{digest(*causes)}",
            step=step,
            seed=int(own_seed.generate_state(1)[0] >> 2),
            fold=fold,
            target=target,
            predicts_test=predicts_test,
            stages=stages,
            own_stages=own_stages,
            autoencoder=autoencoder,
            code=code,
        )

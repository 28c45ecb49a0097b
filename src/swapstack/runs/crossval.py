"""Cross-validation: which models a learner needs, and their predictions put together."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from swapstack.learners.learner import Learner
from swapstack.runs.code import digest, fingerprint, logic
from swapstack.runs.jobs import Data, Job
from swapstack.runs.store import Store


class Plan:
    """Makes jobs, each named by its data, settings, seed and code, and by nothing else."""

    def __init__(self, data: Data, seed: int, seeds: int, refit: bool) -> None:
        self.data, self.seeds = data, range(seed, seed + seeds)
        table, folds = data.table, data.folds
        self.folds: list[int | None] = [*range(len(folds.names))]
        self.folds += [None] * (refit or folds.in_time)
        self.rows = digest(table.numbers, table.codes, table.schema.model_dump(), len(data.y))
        y = data.task.to_model(data.y)
        labels = digest(y, data.weight, data.task.objective, data.task.outputs, folds.fold)
        self.labels = {}
        for fold in self.folds:
            rows = folds.train_rows(fold)
            self.labels[fold] = digest(labels, rows, folds.inner(rows, 0), folds.in_time)

    def jobs(self, learner: Learner) -> list[Job]:
        """One for each seed, feature stage and fold. All seeds share the stages."""
        if not learner.supervised:
            return [self._job(learner, self.seeds[0])]
        distinct = {job.name: job for stage in learner.stages for job in self.jobs(stage)}
        stages: Sequence[Job | None] = list(distinct.values())
        return [
            self._job(replace(learner, stages=()), seed, fold, stage)
            for seed in self.seeds
            for stage in stages or [None]
            for fold in self.folds
        ]

    def _job(
        self, learner: Learner, seed: int, fold: int | None = None, stage: Job | None = None
    ) -> Job:
        code = [fingerprint(learner.module), *map(logic, learner.files.values())]
        labels = self.labels[fold] if learner.supervised else ""
        causes = [self.rows, labels, learner.portable_kind, learner.settings, seed, code]
        own_seed = np.random.SeedSequence([seed, 0 if fold is None else fold + 1]).generate_state(1)
        name = f"{learner.name}-{digest(*causes, stage and stage.name)}"
        return Job(name, learner, int(own_seed[0] >> 2), fold, stage, code[0])

    def shares(self, jobs: Sequence[Job]) -> dict[str, float]:
        """Each model's share of a learner's predictions for new rows.

        The model of all rows knows the most, and the folds' mean is the steadier, so each side
        gets half. In time, the folds' models are out of date and get none.
        """
        folds = 0 if self.data.folds.in_time else 1 / len(self.data.folds.names)
        weights = {job.name: 1 if job.fold is None else folds for job in jobs}
        return {name: weight / sum(weights.values()) for name, weight in weights.items() if weight}

    def predictions(self, jobs: Sequence[Job], store: Store) -> tuple[np.ndarray, np.ndarray]:
        """A learner's out-of-fold and test predictions, on the user's scale."""
        data, shares = self.data, self.shares(jobs)
        repeats = len(jobs) / len(self.folds)
        oof = np.zeros((len(data.y), data.task.outputs))
        test = np.zeros((len(data.table) - len(data.y), data.task.outputs))
        for job in jobs:
            arrays = store.arrays(job)
            oof[data.folds.fold == job.fold] += arrays["oof"] / repeats
            if job.name in shares:
                test += shares[job.name] * arrays["test"]
        oof[data.folds.fold < 0] = np.nan
        return data.task.from_model(oof), data.task.from_model(test)


def with_stages(jobs: Sequence[Job]) -> list[Job]:
    """The jobs in the order to start them: the stages, then fold by fold."""
    stages = {job.stage.name: job.stage for job in jobs if job.stage}
    by_fold = sorted(jobs, key=lambda job: -1 if job.fold is None else job.fold)
    return [*stages.values(), *by_fold]


def findings(jobs: Sequence[Job], store: Store) -> tuple[dict[str, float], dict[str, pd.DataFrame]]:
    """The seconds that each learner took; and tables of what they report, by file name."""
    seconds = dict.fromkeys((job.learner.name for job in jobs), 0.0)
    found: dict[str, list[pd.DataFrame]] = {"curves": [], "importance": [], "reconstruction": []}
    for job in jobs:
        arrays, name = store.arrays(job), job.learner.name
        seconds[name] += float(arrays["seconds"])
        if "curve" in arrays and (job.fold is not None or not job.learner.supervised):
            steps = np.arange(len(arrays["curve"])) + 1
            curve = {"learner": name, "fold": job.fold, "step": steps, "loss": arrays["curve"]}
            found["curves"].append(pd.DataFrame(curve).astype({"fold": "Int64"}))
        if "importance" in arrays:
            gains = {"feature": arrays["features"], "importance": arrays["importance"]}
            found["importance"].append(pd.DataFrame({"learner": name} | gains))
        if "errors" in arrays:
            errors = {"column": arrays["features"], "error": arrays["errors"]}
            found["reconstruction"].append(pd.DataFrame(errors))

    tables = {}
    for name, frames in found.items():
        if frames:  # the last column is the figure, and seeds and folds repeat the others
            *keys, figure = frames[0].columns
            repeats = pd.concat(frames).groupby(keys, sort=False, dropna=False, as_index=False)
            tables[f"{name}.csv"] = repeats[figure].agg("sum" if name == "importance" else "mean")
    if (table := tables.get("importance.csv")) is not None:
        table["importance"] /= table.groupby("learner")["importance"].transform("sum").clip(1e-30)
    return seconds, tables

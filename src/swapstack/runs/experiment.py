"""What surrounds the pipeline: the checks before training, the cache, and writing the run."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import tomlkit

from swapstack import files, kinds
from swapstack.config.load import (
    PORTO,
    Options,
    competition_file,
    in_code_folder,
    map_paths,
    own_code,
    run_folder,
    submission_file,
    to_toml,
)
from swapstack.config.settings import Config
from swapstack.ensemble.predictions import Predictions
from swapstack.errors import InputError
from swapstack.kinds import Step
from swapstack.learners.any_estimator import AnyEstimator
from swapstack.progress import say
from swapstack.report.report import training_tables
from swapstack.runs import prepare, resources
from swapstack.runs.code import digest, logic, package_zip
from swapstack.runs.finish import finish
from swapstack.runs.folder import check_output, is_run, locked, replacing
from swapstack.runs.jobs import ALL_ROWS, Job, Planner, with_needs
from swapstack.runs.scheduler import Scheduler
from swapstack.runs.store import Store
from swapstack.runs.summary import Manifest, Training
from swapstack.runs.workers import Fit, Local
from swapstack.table.dataset import Dataset
from swapstack.table.sources import find, size
from swapstack.table.submission import to_csv
from swapstack.table.table import Table
from swapstack.task.labels import Labels

Frames = Mapping[str, Any]  # DataFrames or paths from Python, in place of the competition's files
SAMPLE_ROWS = 1000


class Experiment:
    """A run before its training: all is read and checked, and nothing is written."""

    def __init__(self, config: Config, frames: Frames, folder: Path, submission: Path | None):
        self.folder = folder
        self.submission = submission
        self.store = Store(folder)
        # The code is taken now, since it may be edited while we train.
        self.code = own_code(config)
        self.files = self.code | {"code/swapstack.zip": package_zip()}

        self.config, self.data, self.form = prepare.read_inputs(config, frames)
        self.files |= prepare.index_files(frames, self.data.labelled)
        self._with_outside(Predictions.of(self.data))  # only to check those files before training
        self.planner = Planner(self.data, config.seed)

        self.sample = _sample(self.data)
        for name in config.learners:
            self._settle_inputs(kinds.learner(self.config, name)[0])
        self.learners = {name: kinds.learner(self.config, name) for name in config.learners}
        steps = [step for variants in self.learners.values() for step in variants]
        for step in steps:
            self.check(step)
        self.gpus: dict[str, str] = {}
        self.workers = []
        if not config.cluster:
            if any(map(resources.uses_gpu, steps)):
                self.gpus = resources.gpus(config.device)
            self.workers = resources.local_workers(
                self.data, steps, list(self.gpus), config.workers, config.memory_gb
            )

    @property
    def device(self) -> str | list[str]:
        if self.config.cluster:
            return f"the cluster at {self.config.cluster}"
        return list(self.gpus.values()) or "cpu"

    def describe(self) -> str:
        data = self.data
        device = self.device if isinstance(self.device, str) else " and ".join(self.device)
        return (
            f"{len(data.y):,} training and {len(data.test_ids):,} test rows, "
            f"{len(data.table.schema.names)} columns, {len(data.folds.names)} folds, preset "
            f"{self.config.preset}, on {device}, in {self.folder}"
        )

    def check(self, learner: Step) -> None:
        """Refuse what only the estimators and the table can tell, before any training."""
        table, labels = self.sample
        device = "cpu" if self.config.cluster else self.config.device
        for step in [*learner.stages, learner]:
            if not step.stages:  # whose columns are known only once they are fitted
                table.require(step.columns, f"{step.name}.columns")
            if step.is_stage and not self.planner.applies(step):
                raise InputError(
                    f"The stage {step.name} has nothing to work on in this table. docs/stages.md "
                    "says what it needs. Give it that, or take it out of `stages`."
                )
        for step in learner.with_needs():
            try:
                estimator = deepcopy(step.estimator).set_params(device=device)
                estimator.check(table.select(step.columns), labels)
            except (TypeError, ValueError) as error:  # InputError is one too
                raise InputError(f"{step.name}: {error}") from None

    @contextmanager
    def scheduler(self, fit: Fit) -> Iterator[Scheduler]:
        """Its workers start with their first job, and end with the block."""
        pool: Any
        if self.config.cluster:
            from swapstack.runs.cluster import Cluster

            pool = Cluster(self.data, self.config.cluster, self.config.device)
        else:
            learners = [step for variants in self.learners.values() for step in variants]
            steps = [step for learner in learners for step in learner.with_needs()]
            modules = sorted({type(step.estimator).__module__ for step in steps})
            pool = Local(self.data, self.workers, modules)
        with closing(pool):
            yield Scheduler(pool, fit, self.store, self.config.checkpoint_seconds)

    def train(self, jobs: Sequence[Job], fit: Fit) -> None:
        """Fit those of the jobs, and of their stages, that are not yet stored."""
        # The autoencoder first, then fold by fold, so that the time left is soon known.
        jobs = with_needs(sorted(jobs, key=lambda job: -1 if job.fold is ALL_ROWS else job.fold))
        jobs.sort(key=lambda job: job.step.estimator.uses_labels)
        todo = [job for job in jobs if not self.store.has(job)]
        if len(todo) < len(jobs):
            say(f"Reusing {len(jobs) - len(todo)} of {len(jobs)} models.")
        if todo:
            with self.scheduler(fit) as scheduler:
                scheduler.run(todo)

    def publish(
        self,
        jobs: Sequence[Job],
        shares: dict[str, dict[str, float]],
        predictions: Predictions,
        submit: bool = True,
    ) -> None:
        """Blend, decide and score, and replace the run folder's tables, report and settings."""
        jobs = with_needs(jobs)
        seconds = dict.fromkeys((job.step.name for job in jobs), 0.0)
        libraries = {}
        reports = []
        for job in jobs:
            arrays = self.store.arrays(job, without=("oof", "test"))
            seconds[job.step.name] += float(arrays["seconds"])
            libraries[job.step.name] = json.loads(str(arrays["libraries"]))
            if job.fold is ALL_ROWS and not job.step.is_stage:  # the folds' curves are enough
                arrays.pop("curve", None)
            reports.append((job.step.name, job.fold, arrays))
        stages: dict[str, dict[int, str]] = {}
        for job in sorted(jobs, key=lambda job: job.fold is not ALL_ROWS):
            if job.step.is_stage:
                stages.setdefault(job.step.name, {}).setdefault(job.target, job.name)
        manifest = Manifest(
            task=self.data.task,
            shares=shares,
            stages=stages,
            jobs=[job.name for job in jobs],
            libraries=libraries,
        )

        config = self.config
        settings = map_paths(config.model_dump(), str, in_code_folder)
        training = Training(demo=config.demo, seconds=seconds, device=self.device)
        for name, content in self.code.items():
            training.code[name.removeprefix("code/")] = digest(logic(name, content))
        with replacing(self.folder) as draft:
            for name, table in (training_tables(reports) | {"drift.csv": self.data.drift}).items():
                files.write(draft / name, to_csv(table))
            for name, content in self.files.items():
                files.write(draft / name, content)
            files.write(draft / "config.toml", tomlkit.dumps(settings))
            manifest.save(draft)
            self.data.reader.save(draft)
            if predictions.oof:
                members = self._with_outside(predictions)
                finish(draft, members, self.form, config.blend.method, training, submit)

    def _settle_inputs(self, learner: Step) -> None:
        """A trial decides, once for all folds, whether a Pipeline can take the DataFrame."""
        table, labels = self.sample
        estimator, name = learner.estimator, learner.name
        if not isinstance(estimator, AnyEstimator):
            return
        if estimator.needs_numbers(table.select(learner.columns), labels):
            say(f"{name} has no step for strings or gaps, so it gets standardised numbers.")
            own = self.config.tables[name] | {"frame": False}
            self.config = self.config.model_copy(update={name: own})

    def _with_outside(self, predictions: Predictions) -> Predictions:
        if not self.config.blend.outside:
            return predictions
        from swapstack.ensemble.gather import gather

        return gather([predictions], self.config.blend)


def _sample(data: Dataset) -> tuple[Table, Labels]:
    """Rows to try settings on, with each column's first gap. Their labels teach nothing."""
    table, task = data.table, data.task
    spread = np.linspace(0, len(data.y) - 1, SAMPLE_ROWS).astype(int)
    gaps = [np.isnan(table.numbers).argmax(0), (table.codes < 0).argmax(0)]
    rows = np.concatenate([spread, *gaps])
    numbers = np.arange(len(rows))
    if task.kind == "regression":
        y = task.to_model(data.y[rows % len(data.y)])[:, 0]
    else:  # so that a rare class is among them
        y = 1.0 * (numbers % len(task.targets[0].classes))
    weight = None if data.weight is None else np.ones(len(rows))
    outputs = task.outputs // len(task.targets)
    return table[rows], Labels(y, task.objective, outputs, numbers // 2 % 10, weight)


@contextmanager
def open_experiment(options: Options, frames: Frames = {}, also: str = "") -> Iterator[Experiment]:
    """An experiment that holds its folder. `also` names a learner to have besides the listed."""
    asked = prepare.settings(options, frames)
    config = kinds.resolved(asked, also)
    folder = run_folder(options, config)
    submission = options.submission or (None if frames else submission_file(folder, config.demo))
    check_output(folder, submission, prepare.paths(config, frames, options))
    if config.device != "auto" and not config.cluster:
        resources.gpus(config.device)  # a GPU that was asked for must work, whatever the learners

    with ExitStack() as stack:
        if config.demo:
            rows = config.demo_train_rows, config.demo_test_rows
            cure = "Lower demo_train_rows and demo_test_rows."
            resources.require_memory(resources.DEMO_ROW * sum(rows), config.memory_gb, cure)
            stack.enter_context(locked(folder))
            config.input = prepare.write_demo_files(folder, *rows)
        elif not frames:  # before they are read, their size is all that is known
            tables = [find(config.input, name) for name in (config.train, config.test) if name]
            needed = sum(map(size, tables))
            cure = "That is only to read the files: take fewer rows or columns."
            resources.require_memory(needed, config.memory_gb, cure)

        try:
            experiment = Experiment(config, frames, folder, submission)
        except InputError as error:
            if frames or config.demo or competition_file(options) != PORTO:
                raise
            raise InputError(
                f"{error}\nThe settings are Porto Seguro's, as there is no competition.toml beside "
                "the files. For another competition, `swapstack init` writes one."
            ) from None
        if not frames:
            learners = config.learners if config.learners != asked.learners else None
            command = prepare.command_text(options, config.input, learners)
            experiment.files["command.toml"] = command.encode()
        stack.enter_context(locked(folder))  # not sooner, so that bad input leaves no folder behind
        if not is_run(folder):
            files.write(folder / "config.toml", to_toml(experiment.config))
        say(experiment.describe())
        yield experiment

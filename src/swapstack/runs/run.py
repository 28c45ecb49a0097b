"""The main job, from a competition's files to a submission."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from statistics import fmean
from typing import Any

import tomlkit
from tqdm import tqdm

from swapstack import files, usercode
from swapstack.config.load import (
    Options,
    map_paths,
    run_folder,
    submission_file,
    to_toml,
    user_files,
)
from swapstack.config.settings import Config
from swapstack.ensemble.predictions import Predictions
from swapstack.ensemble.sources import gather
from swapstack.errors import InputError
from swapstack.learners import kinds
from swapstack.progress import say
from swapstack.runs import inputs, resources
from swapstack.runs.code import digest, logic, package_zip
from swapstack.runs.crossval import Plan, findings, with_stages
from swapstack.runs.finish import finish
from swapstack.runs.folder import check_output, is_run, locked, replacing
from swapstack.runs.jobs import Data, Job
from swapstack.runs.store import Store
from swapstack.runs.stored import Model
from swapstack.runs.summary import Training, announce, read_summary
from swapstack.runs.workers import spread
from swapstack.table.submission import to_csv

Frames = Mapping[str, Any]  # DataFrames or paths from Python, in place of the competition's files


def run(options: Options, frames: Frames = {}) -> Path:
    """Train every learner, blend them, and write the submission. Returns the run folder."""
    with opened(options, frames) as experiment:
        names = experiment.config.learners
        experiment.train([job for name in names for job in experiment.jobs(name)])
        experiment.publish(names, submit=True)
        announce(experiment.folder, experiment.submission)
        return experiment.folder


def train(name: str, options: Options) -> None:
    """Train one learner or feature stage, and score the learners that are then trained."""
    with opened(options, also=name) as experiment:
        folder, store = experiment.folder, experiment.store
        others = [other for other in experiment.config.learners if other != name]
        trained = [other for other in others if all(map(store.has, experiment.jobs(other)))]
        was_finished = (folder / "submission.csv").exists()
        if was_finished and not trained and {*others} & {*read_summary(folder).models}:
            raise InputError(
                f"{folder} holds a finished run, and none of its other learners would be valid "
                "with these settings. Choose another --output, or repeat `swapstack run`."
            )
        experiment.train(experiment.jobs(name))

        names = [n for n in experiment.config.learners if n == name or n in trained]
        if rest := [other for other in others if other not in trained]:
            say(f"Not in the blend until trained with these settings: {', '.join(rest)}.")
        if names:
            experiment.publish(names, submit=was_finished and not rest)
            announce(folder, None)
            say(f"For a submission with these scores: swapstack blend --output {folder}")
        elif not (folder / "summary.json").exists():
            files.write(folder / "config.toml", to_toml(experiment.config))


class Experiment:
    """A run before its training: all is read and checked, and nothing is written."""

    def __init__(self, config: Config, frames: Frames, folder: Path, submission: Path | None):
        self.config, self.folder, self.submission = config, folder, submission
        self.store = Store(folder)
        # The code is taken now, since it may be edited while we train.
        self.package, self.user_code = package_zip(), usercode.bundle(user_files(config))

        config, dataset, self.form = inputs.read_inputs(config, frames)
        self.config, self.dataset, task = config, dataset, dataset.task
        gather([Predictions.of(dataset)], config.blend)  # checks blend.outside before training
        self.data = Data(dataset.table, task, dataset.y, dataset.weight, dataset.folds)
        self.plan = Plan(self.data, config.seed, config.seeds, config.refit)

        self.learners = {name: kinds.learner(config, name) for name in config.learners}
        for learner in self.learners.values():
            learner.check(task.objective, dataset.table.schema.names, dataset.weight is not None)
        self.device, self.workers = resources.workers(config, self.data, [*self.learners.values()])

    def jobs(self, name: str) -> list[Job]:
        if name in self.learners:
            return self.plan.jobs(self.learners[name])
        return [job for stage in kinds.stages(self.config, name) for job in self.plan.jobs(stage)]

    def describe(self) -> str:
        dataset = self.dataset
        device = self.device if isinstance(self.device, str) else " and ".join(self.device)
        return (
            f"{len(dataset.y):,} training and {len(dataset.test_ids):,} test rows, "
            f"{len(dataset.table.schema.names)} columns, {len(dataset.folds.names)} folds, preset "
            f"{self.config.preset}, on {device}, in {self.folder}"
        )

    def train(self, jobs: Sequence[Job]) -> None:
        """Train those of the jobs, and of their stages, that are not yet stored."""
        jobs = with_stages(jobs)
        todo = [job for job in jobs if not self.store.has(job)]
        if len(todo) < len(jobs):
            say(f"Reusing {len(jobs) - len(todo)} of {len(jobs)} models.")
        if not todo:
            return
        start, seconds = time.monotonic(), dict[str, float]()
        with closing(resources.pool(self.config, self.data, self.workers, todo)) as pool:
            for job in spread(todo, pool, self.store):
                seconds[job.name] = float(self.store.arrays(job)["seconds"])
                left = tqdm.format_interval(time_left(todo, seconds, time.monotonic() - start))
                say(f"[{len(seconds)}/{len(todo)}] {job}: {seconds[job.name]:.1f} s; {left} left")

    def publish(self, names: Sequence[str], submit: bool) -> None:
        """Score and blend these learners, and write the run folder."""
        config, dataset = self.config, self.dataset
        jobs = {name: self.jobs(name) for name in names}
        every_job = with_stages([job for own in jobs.values() for job in own])
        seconds, tables = findings(every_job, self.store)
        sources = {f"code/{Path(file).name}": file for file in user_files(config)}
        shares = {name: self.plan.shares(jobs[name]) for name in names}
        model = Model(
            task=dataset.task, shares=shares, jobs=[job.name for job in every_job], sources=sources
        )
        settings = map_paths(config.model_dump(), str, lambda file: f"code/{Path(file).name}")

        with replacing(self.folder) as draft:
            for name, table in (tables | {"drift.csv": dataset.drift}).items():
                files.write(draft / name, to_csv(table))
            for name, content in (self.user_code | {"swapstack.zip": self.package}).items():
                files.write(draft / "code" / name, content)
            files.write(draft / "config.toml", tomlkit.dumps(settings))
            files.write(draft / "model.json", model.model_dump_json(indent=2))
            dataset.reader.save(draft)
            code = {name: digest(logic(content)) for name, content in self.user_code.items()}
            training = Training(demo=config.demo, seconds=seconds, device=self.device, code=code)
            finish(draft, [self._predictions(jobs)], self.form, config.blend, training, submit)

    def _predictions(self, jobs: Mapping[str, list[Job]]) -> Predictions:
        oof, test = {}, {}
        for name in jobs:
            oof[name], test[name] = self.plan.predictions(jobs[name], self.store)
        return Predictions.of(self.dataset, oof, test)


@contextmanager
def opened(options: Options, frames: Frames = {}, also: str = "") -> Iterator[Experiment]:
    """An experiment that holds its folder. `also` names a learner to have besides the listed."""
    config = kinds.resolved(inputs.settings(options, frames), also)
    folder = run_folder(options, config)
    submission = options.submission or (None if frames else submission_file(folder, config.demo))
    check_output(folder, submission, inputs.paths(config, frames, options))
    resources.check_device(config.device, config.cluster)
    with ExitStack() as stack:
        if config.demo:
            resources.check_demo(config)
            stack.enter_context(locked(folder))
            config.input = inputs.write_demo_files(folder, config)
        elif not frames:
            resources.check_files(config)
        experiment = Experiment(config, frames, folder, submission)
        stack.enter_context(locked(folder))  # not sooner, so that bad input leaves no folder behind
        if not is_run(folder):
            files.write(folder / "config.toml", to_toml(experiment.config))
        say(experiment.describe())
        yield experiment


def time_left(jobs: Sequence[Job], seconds: Mapping[str, float], elapsed: float) -> float:
    """A job should take as long as the learner's finished ones, or else as all finished ones."""
    taken = defaultdict(list)
    for job in jobs:
        if job.name in seconds:
            taken[job.learner.name].append(seconds[job.name])
    waiting = [job.learner.name for job in jobs if job.name not in seconds]
    work_left = sum(fmean(taken[name] or seconds.values()) for name in waiting)
    return elapsed * work_left / sum(seconds.values())

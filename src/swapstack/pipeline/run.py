"""The main job, from a competition's files to a submission; and its stages, one at a time."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from swapstack import files
from swapstack.config.load import Options, load, read_toml, run_folder, submission_file, to_toml
from swapstack.config.settings import Config
from swapstack.data.dataset import load_dataset
from swapstack.data.demo import write_demo
from swapstack.data.encode import Encoder
from swapstack.data.folds import UNSEEN
from swapstack.data.write import to_csv
from swapstack.errors import InputError
from swapstack.learners import LEARNERS
from swapstack.learners.base import Data
from swapstack.pipeline.crossval import Outcome, cross_validate
from swapstack.pipeline.memory import check_demo, check_files
from swapstack.pipeline.metrics import gini
from swapstack.pipeline.model import Model
from swapstack.pipeline.outside import read_outside
from swapstack.pipeline.report import write_report
from swapstack.pipeline.stages import Stages, with_needs
from swapstack.pipeline.store import locked
from swapstack.pipeline.submission import read_sample
from swapstack.pipeline.summary import closing_table, summarise, write_tables
from swapstack.progress import say


def run(options: Options) -> None:
    """Train every learner, blend them, and write the submission."""
    with _opened(options) as job:
        job.train(job.config.learners)
        job.finish(job.config.learners, submit=True)


def train(name: str, options: Options) -> None:
    """Train one stage, and those that it needs."""
    with _opened(_continued(options)) as job:
        job.train([name])
        if learners := job.finished():
            job.finish(learners, submit=False)
            say(f"For a submission with these scores: swapstack blend --output {job.folder}")
        else:
            files.write(job.folder / "config.toml", to_toml(job.config))


def blend(options: Options) -> None:
    """Blend the learners that are trained, and write the submission."""
    if not (folder := run_folder(options, load(options))).is_dir():
        raise InputError(
            f"There is no run in {folder}. Name one with --output (`swapstack runs` lists them), "
            "or start one with `swapstack train NAME`."
        )
    with _opened(_continued(options)) as job:
        if not (learners := job.finished()):
            raise InputError(
                f"{job.folder} has no learner trained on this data with these settings. "
                "Run `swapstack train NAME` first."
            )
        job.finish(learners, submit=True)


class Run:
    """Everything that can be read and checked before training."""

    def __init__(self, config: Config, folder: Path, submission: Path | None) -> None:
        self.config, self.folder = config, folder
        self.submission = submission or submission_file(folder, config.demo)
        if self.submission.is_dir():
            raise InputError(f"--submission names a file, but {self.submission} is a folder.")
        with_needs(config.learners)
        check_files(config)
        self.dataset = dataset = load_dataset(config)
        self.sample = read_sample(config, dataset.target, dataset.test_ids)
        self.outside = read_outside(config, dataset.target, dataset.train_ids, dataset.test_ids)

        padding = ((0, 0), (0, len(dataset.test_ids)))
        slices = np.pad(dataset.folds.slices, padding, constant_values=UNSEEN)
        encoder = Encoder.fit(dataset.table, config.scaling)
        data = Data(dataset.table, encoder, dataset.target, dataset.y, slices)
        self.stages = Stages(data, config, folder)

    def train(self, learners: Sequence[str]) -> None:
        names, dataset = with_needs(learners), self.dataset
        self.stages.check(names)
        say(
            f"{len(dataset.y):,} training and {len(dataset.test_ids):,} test rows, "
            f"{len(dataset.table.schema.names)} columns, {len(dataset.folds.names)} folds, "
            f"preset {self.config.preset}, in {self.folder}"
        )
        if not (self.folder / "config.toml").exists():
            files.write(self.folder / "config.toml", to_toml(self.config))
        self.stages.train(names)

    def finished(self) -> list[str]:
        names = [name for name in self.config.learners if self.stages.finished(name)]
        if names and (rest := [name for name in self.config.learners if name not in names]):
            say(f"Not in the blend until trained with these settings: {', '.join(rest)}.")
        return names

    def finish(self, learners: Sequence[str], submit: bool) -> None:
        """Score and blend these learners, and write the run folder."""
        config, dataset, folder = self.config, self.dataset, self.folder
        learners = [name for name in learners if LEARNERS[name].supervised]
        if not learners:
            raise InputError("The setting `learners` names none that predicts the target.")
        results = {name: self.stages.results(name) for name in with_needs(learners)}
        outcome = cross_validate(dataset, results, learners, self.outside, config.blend)
        submission = self._submission(outcome) if submit and config.test else None
        model = Model.of(config, dataset, self.stages, learners, outcome.blends, self.sample.form)
        summary = summarise(config, dataset, outcome, submission)

        # The summary vouches for the other files, so it goes first and comes back last.
        (folder / "summary.json").unlink(missing_ok=True)
        write_tables(folder, dataset, outcome)
        files.write(folder / "config.toml", to_toml(config))
        files.write(folder / "model.json", model.model_dump_json())
        if submission:
            for path in (folder / "submission.csv", self.submission):
                files.write_keeping(path, submission)
        files.write(folder / "summary.json", summary.model_dump_json(indent=2))
        write_report(folder, config, dataset, results, outcome, summary)
        print(f"{closing_table(summary)}\nReport: {folder / 'report.html'}")
        if submission:
            print(f"Submission: {self.submission}")

    def _submission(self, outcome: Outcome) -> bytes:
        sample, blended = self.sample, outcome.test["blend"]
        return to_csv(sample.form.fill(sample.ids, blended[sample.rows], self.dataset.target))


@contextmanager
def _opened(options: Options) -> Iterator[Run]:
    config = load(options)
    folder = run_folder(options, config)
    with ExitStack() as stack:
        if config.demo:
            check_demo(config)
            stack.enter_context(locked(folder))
            config.input = str(folder.resolve() / "demo-input")
            y, risk = write_demo(Path(config.input), config.demo_train_rows, config.demo_test_rows)
            say(
                f"Demo data: generated rows, on which the best possible Gini is {gini(y, risk):.4f}"
            )
        job = Run(config, folder, options.submission)
        if not config.demo:  # not sooner, so that bad input leaves no folder behind
            stack.enter_context(locked(folder))
        yield job


def _continued(options: Options) -> Options:
    """A stage takes up the folder's own settings, unless it is told of other data or a preset."""
    folder = run_folder(options, load(options))
    stored = folder / "config.toml"
    if options.competition or not stored.exists():
        return options
    given, before = options.layer(), read_toml(stored)
    if any(key in given and given[key] != before.get(key) for key in ("input", "preset", "demo")):
        return options
    return replace(options, competition=stored, output=folder)

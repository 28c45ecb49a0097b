"""Search a learner's or a stage's settings with Optuna. A poor trial stops after a few folds."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import tomlkit
from pydantic import BaseModel, TypeAdapter, ValidationError

from swapstack import files, kinds, pipeline
from swapstack.config.load import Layer, Options, preset
from swapstack.config.settings import Config
from swapstack.ensemble.crossfit import score_so_far
from swapstack.ensemble.predictions import Predictions
from swapstack.errors import InputError, RunError
from swapstack.progress import say
from swapstack.runs.code import digest
from swapstack.runs.experiment import Experiment, Frames, open_experiment
from swapstack.runs.jobs import ALL_ROWS, Job, with_needs
from swapstack.runs.scheduler import Scheduler


class Range(BaseModel, extra="forbid"):
    low: int | float
    high: int | float
    log: bool = False


@dataclass(frozen=True)
class Tuned:
    name: str
    settings: Layer  # those that were searched, and those that the user had set
    metric: str
    score: float
    trials: int

    def __str__(self) -> str:
        return (
            f"# The best of {self.trials} trials has {self.metric} {self.score:.5f}. That is "
            "optimistic, since these folds chose it:\n# confirm it with another folds.seed.\n"
            + tomlkit.dumps({self.name: self.settings}).rstrip()
        )


def tune(name: str, trials: int, options: Options, frames: Frames = {}) -> Tuned:
    """Go on until the study in the run folder has so many finished trials."""
    try:
        import optuna
        from optuna.trial import TrialState
    except ImportError:
        raise InputError('Tuning needs Optuna: pip install ".[tune]"') from None
    optuna.logging.set_verbosity(optuna.logging.ERROR)

    with (
        open_experiment(options, frames, also=name) as experiment,
        experiment.scheduler(pipeline.fit) as scheduler,
    ):
        config, task = experiment.config, experiment.data.task
        metric, space = Path(task.metric).name, search_space(config, name)
        # Other data, settings or code make another study.
        causes = digest([job.name for job in _jobs(experiment, name, {})], space, metric)
        log = experiment.folder / "tuning" / f"{name}-{causes}.log"
        study = _open_study(log, name, task.higher_is_better)

        finished = (TrialState.COMPLETE, TrialState.PRUNED)
        for number in range(len(study.get_trials(states=finished)), trials):
            study.sampler = optuna.samplers.TPESampler(seed=config.seed + number)
            trial = study.ask()
            # The first trial is the settings as they are, so the best is never worse than those.
            chosen = {key: _suggest(trial, key, space[key]) for key in space} if number else {}
            trial.set_user_attr("settings", chosen)
            score = _score(experiment, scheduler, name, chosen, trial)
            study.tell(trial, score, TrialState.PRUNED if score is None else None)
            outcome = "pruned" if score is None else f"{metric} {score:.5f}"
            say(f"[{number + 1}/{trials}] {outcome}; the best is {study.best_value:.5f}")

        settings = _carried_over(config, name, space) | study.best_trial.user_attrs["settings"]
        count = len(study.get_trials(states=finished))
        tuned = Tuned(name, settings, metric, study.best_value, count)
        files.write(log.with_name(f"{name}.toml"), f"{tuned}\n")
        return tuned


def search_space(config: Config, name: str) -> Layer:
    """By setting, a list of choices or a `Range`: the table's `search`, or else the kind's own."""
    step = next(own for own in scored_steps(config, name)[0].with_needs() if own.name == name)
    space = config.tables.get(name, {}).get("search") or step.estimator.search
    example = f"{name}.search = {{ alpha = {{ low = 0.01, high = 100.0, log = true }} }}"
    if not space:
        raise InputError(f"{name} has no search space. Give it one, such as {example}.")
    try:
        checked = TypeAdapter(dict[str, Range | list[Any]]).validate_python(space)
    except ValidationError:
        raise InputError(f"A search maps settings to lists or ranges, as in {example}.") from None
    for key, values in checked.items():
        ends = values if isinstance(values, list) else [values.low, values.high]
        if isinstance(values, Range) and (ends[0] > ends[1] or (values.log and ends[0] <= 0)):
            raise InputError(f"{name}.search.{key} needs low <= high and, with log, low above 0.")
        if not ends:
            raise InputError(f"{name}.search.{key} lists no choice.")
        for value in ends:
            scored_steps(config, name, {key: value})  # refuses a bad value now
    return dict(space)


def scored_steps(config: Config, name: str, chosen: Layer = {}) -> list[kinds.Step]:
    """The learner that scores a trial: the one named, or else the first to use that stage."""
    config = config.model_copy(update={name: config.tables.get(name, {}) | chosen})
    for learner in [name] if name in config.learners else config.learners:
        steps = kinds.learner(config, learner)
        if any(own.name == name for own in steps[0].with_needs()):
            return steps
    raise InputError(f"A stage is tuned by a learner's score, and none in `learners` uses {name}.")


def _open_study(log: Path, name: str, higher_is_better: bool) -> Any:
    import optuna
    from optuna.storages import JournalStorage, journal

    log.parent.mkdir(exist_ok=True)
    log.with_suffix(".log.lock").unlink(missing_ok=True)  # the folder's own lock covers it
    backend = journal.JournalFileBackend(str(log), journal.JournalFileOpenLock(str(log)))
    return optuna.create_study(
        storage=JournalStorage(backend),
        study_name=name,
        direction="maximize" if higher_is_better else "minimize",
        pruner=optuna.pruners.MedianPruner(n_startup_trials=4),
        load_if_exists=True,
    )


def _suggest(trial: Any, key: str, values: list[Any] | dict[str, Any]) -> Any:
    if isinstance(values, list):  # by position, since a choice may itself be a list
        return values[trial.suggest_categorical(key, range(len(values)))]
    if isinstance(values["low"], int) and isinstance(values["high"], int):
        return trial.suggest_int(key, **values)
    return trial.suggest_float(key, **values)


def _jobs(experiment: Experiment, name: str, chosen: Layer) -> list[Job]:
    """A trial needs neither the model of all rows nor the test rows."""
    jobs = pipeline.plan(experiment, scored_steps(experiment.config, name, chosen))
    return [
        replace(job, name=f"trial-{job.name}", predicts_test=False)
        for job in jobs
        if job.fold is not ALL_ROWS
    ]


def _score(
    experiment: Experiment, scheduler: Scheduler, name: str, chosen: Layer, trial: Any
) -> float | None:
    """The score that a run would give, or None for settings that fail or start poorly."""
    jobs = _jobs(experiment, name, chosen)
    missing = [job for job in with_needs(jobs) if not experiment.store.has(job)]
    folds = len(experiment.data.folds.names)
    pool = scheduler.pool
    at_a_time = max(1, sum(len(pool.choices(own, jobs[:1])) for own in pool.workers()))
    try:
        for start in range(0, folds, at_a_time):
            done = min(start + at_a_time, folds)
            so_far = [job for job in jobs if job.fold in range(done)]
            todo = [job for job in with_needs(so_far) if not experiment.store.has(job)]
            scheduler.run(todo, quiet=True)
            oof = pipeline.out_of_fold(experiment, so_far)
            score = score_so_far(Predictions.of(experiment.data), oof)
            trial.report(score, done)
            if done < folds and trial.should_prune():
                return None
        return score
    except (InputError, RunError) as error:
        if not chosen or error not in scheduler.failures:
            raise
        say(f"These settings failed, and the search goes on: {chosen}. {error}")
        return None
    finally:  # the stages of the settings as they are serve later trials and runs
        kept = {need.name for job in _jobs(experiment, name, {}) for need in job.needs}
        for job in missing:
            if job.name not in kept:
                experiment.store.delete(job)


def _carried_over(config: Config, name: str, space: Layer) -> Layer:
    """The table without what the preset or the defaults give, which another preset may change."""
    usual = kinds.defaults(config, name)
    table = config.tables.get(name, {})
    from_preset = preset(config.preset).get(table.get("kind", name), {})
    return {
        key: value
        for key, value in table.items()
        if key != "search"
        and (value != usual.get(key) or (key in space and key not in from_preset))
    }

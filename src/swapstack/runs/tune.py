"""Search one learner's settings with Optuna, a fold at a time, so that poor trials stop early."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import tomlkit

from swapstack import files, machine
from swapstack.config.load import Layer, Options
from swapstack.errors import InputError
from swapstack.learners import kinds
from swapstack.learners.search import search_space
from swapstack.progress import say
from swapstack.runs.code import digest
from swapstack.runs.jobs import work
from swapstack.runs.run import Experiment, Frames, opened


@dataclass(frozen=True)
class Tuned:
    name: str
    settings: Layer  # the learner's whole table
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
        from optuna.storages import JournalStorage, journal
        from optuna.trial import TrialState
    except ImportError:
        raise InputError('Tuning needs Optuna: pip install ".[tune]"') from None
    optuna.logging.set_verbosity(optuna.logging.ERROR)

    with opened(options, frames, also=name) as experiment:
        config, task = experiment.config, experiment.data.task
        space = search_space(config, name)
        jobs = experiment.jobs(name)
        experiment.train([jobs[0].stage] if jobs[0].stage else [])

        # Other data, settings or code make another study.
        causes = digest(jobs[0].name, space, task.metric)
        log = experiment.folder / "tuning" / f"{name}-{causes}.log"
        log.parent.mkdir(exist_ok=True)
        log.with_suffix(".log.lock").unlink(missing_ok=True)  # the folder's own lock covers it
        backend = journal.JournalFileBackend(str(log), journal.JournalFileOpenLock(str(log)))
        study = optuna.create_study(
            storage=JournalStorage(backend),
            study_name=name,
            direction="maximize" if task.higher_is_better else "minimize",
            pruner=optuna.pruners.MedianPruner(n_startup_trials=4),
            load_if_exists=True,
        )
        finished = (TrialState.COMPLETE, TrialState.PRUNED)
        for number in range(len(study.get_trials(states=finished)), trials):
            study.sampler = optuna.samplers.TPESampler(seed=config.seed + number)
            trial = study.ask()
            # The first trial is the settings as they are, so the best is never worse than those.
            chosen = {key: _suggest(trial, key, space[key]) for key in space} if number else {}
            trial.set_user_attr("settings", chosen)
            if (score := _score(experiment, name, chosen, trial)) is None:
                study.tell(trial, state=TrialState.PRUNED)
            else:
                study.tell(trial, score)
            outcome = "pruned" if score is None else f"{task.metric} {score:.5f}"
            say(f"[{number + 1}/{trials}] {outcome}; the best is {study.best_value:.5f}")

        settings = config.tables[name] | study.best_trial.user_attrs["settings"]
        settings.pop("search", None)
        tuned = Tuned(
            name, settings, task.metric, study.best_value, len(study.get_trials(states=finished))
        )
        files.write(log.with_name(f"{name}.toml"), f"{tuned}\n")
        return tuned


def _suggest(trial: Any, key: str, values: list[Any] | dict[str, Any]) -> Any:
    if isinstance(values, list):  # by position, since a choice may itself be a list
        return values[trial.suggest_categorical(key, range(len(values)))]
    whole = isinstance(values["low"], int) and isinstance(values["high"], int)
    return (trial.suggest_int if whole else trial.suggest_float)(key, **values)


def _score(experiment: Experiment, name: str, chosen: Layer, trial: Any) -> float | None:
    """The out-of-fold score with these settings, or None if the first folds show it to be poor."""
    data, device = experiment.data, experiment.config.device
    learner = kinds.learner(experiment.config, name, chosen)
    folds = len(data.folds.names)
    oof = np.full((len(data.y), data.task.outputs), np.nan)
    labelled = replace(data, table=data.table[: len(data.y)])  # no trial needs the test rows
    for job in experiment.plan.jobs(learner)[:folds]:  # of the first seed and stage
        stage = experiment.store.model(job.stage.name).read_bytes() if job.stage else b""
        result = work(job, labelled, stage, device, machine.cores())
        oof[data.folds.fold == job.fold] = data.task.from_model(result.arrays["oof"])
        rows = ~np.isnan(oof[:, 0])
        weight = None if data.weight is None else data.weight[rows]
        score = data.task.score(data.y[rows], oof[rows], weight)
        trial.report(score, job.fold)
        if job.fold != folds - 1 and trial.should_prune():
            return None
    return score

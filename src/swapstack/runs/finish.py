"""From the learners' predictions to a finished run's tables, and back."""

import hashlib
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ValidationError

from swapstack import files
from swapstack.config.load import read_toml
from swapstack.config.settings import BlendSettings, Outside
from swapstack.ensemble.blend import Blend
from swapstack.ensemble.crossfit import blend_folds, decide_folds, fit_decision
from swapstack.ensemble.predictions import Members, Predictions
from swapstack.ensemble.sources import gather, outside_for_new_rows
from swapstack.ensemble.tables import PredictionFile, write_tables
from swapstack.errors import InputError, RunError
from swapstack.migrations.format1.run import is_format1, task_and_form
from swapstack.report.report import write_report
from swapstack.runs.summary import Scores, Summary, Training
from swapstack.table.submission import Form, to_csv
from swapstack.task.decision import Decision
from swapstack.task.metrics import short_name
from swapstack.task.task import Task


class Answers(BaseModel):
    """blend.json: all that turns the learners' predictions into a submission."""

    task: Task
    blend: Blend
    decision: Decision
    fold_names: list[str] | None
    in_time: bool
    form: Form

    @classmethod
    def load(cls, folder: Path) -> Self:
        if not (folder / "blend.json").exists() and is_format1(folder):
            task, form = task_and_form(folder)
            in_time = read_toml(folder / "config.toml").get("folds", {}).get("kind") == "time"
            return cls(
                task=task,
                blend=Blend(weights={}),
                decision=Decision(),
                fold_names=None,
                in_time=in_time,
                form=Form(**form),
            )
        try:
            return cls.model_validate_json((folder / "blend.json").read_bytes())
        except OSError:
            raise InputError(
                f"{folder} holds no finished run. `swapstack runs` lists them."
            ) from None
        except ValidationError:
            raise InputError(
                f"{folder / 'blend.json'} is damaged. Repeat the run to mend it."
            ) from None


def finish(
    draft: Path,
    runs: Sequence[Predictions],
    form: Form,
    settings: BlendSettings,
    training: Training,
    submit: bool = True,
) -> Summary:
    """Blend, decide and score. The tables and the report go into `draft`, from `replacing`."""
    start = time.perf_counter()
    p = gather(runs, settings)
    for name in p.oof:
        if not (np.isfinite(p.oof[name][p.scored]).all() and np.isfinite(p.test[name]).all()):
            raise RunError(
                f"Some predictions of {name} are not finite, so no submission was written."
            )

    blend, oof = blend_folds(p, settings.method)
    test = blend(p.task, p.test)
    decision = fit_decision(p, oof, p.scored)
    p = replace(p, oof={**p.oof, "blend": oof}, test={**p.test, "blend": test})
    decided = {name: decide_folds(p, own) for name, own in p.oof.items()}

    seconds = training.seconds | {"blend": time.perf_counter() - start}
    seconds = {name: round(own, 2) for name, own in seconds.items()}
    summary = Summary(
        **training.model_dump(include=set(Training.model_fields) - {"seconds"}),
        seconds=seconds,
        metric=short_name(p.task.metric),
        higher_is_better=p.task.higher_is_better,
        models={name: _scores(p, own, seconds.get(name, 0)) for name, own in decided.items()},
        weights=blend.weights,
        folds=p.folds_hash(),
    )
    if submit and len(p.test_ids):
        submission = to_csv(form.submission(p.test_ids, test, p.task, decision))
        files.write(draft / "submission.csv", submission)
        summary.submission_sha256 = hashlib.sha256(submission).hexdigest()
    answers = Answers(
        task=p.task.model_copy(update={"metric": summary.metric}),
        blend=blend,
        decision=decision,
        fold_names=p.fold_names,
        in_time=p.in_time,
        form=form,
    )
    write_tables(draft, p)
    files.write(draft / "blend.json", answers.model_dump_json(indent=2))
    files.write(draft / "summary.json", summary.model_dump_json(indent=2))
    write_report(draft, draft.resolve().parent.name, summary.model_dump(), p, decided, decision)
    return summary


def answer(
    folder: Path, ids: pd.Index, predictions: Members, outside: Mapping[str, Outside]
) -> pd.DataFrame:
    """The run's blend and decision for new rows, in the submission's form."""
    stored = Answers.load(folder)
    method = "rank" if stored.blend.quantiles else "weights"
    members = dict(predictions)
    for name, weight in stored.blend.weights.items():
        if weight and name not in members:
            members[name] = outside_for_new_rows(name, outside, stored.task, ids, method)
    return stored.form.fill(ids, stored.blend(stored.task, members), stored.task, stored.decision)


def read_predictions(folder: Path, metric: str = "") -> Predictions:
    """A run's oof.csv and test.csv, `blend` included. To score by a user's function, name it."""
    stored = Answers.load(folder)
    task = stored.task.model_copy(update={"metric": metric or stored.task.metric})
    oof = PredictionFile.of_run(folder / "oof.csv", task)
    test = PredictionFile.of_run(folder / "test.csv", task)
    y = oof.y()
    if y is None or np.isnan(y).any() or "fold" not in oof.frame:
        raise InputError(f"{oof.path} lacks its targets or folds. Repeat the run to mend it.")
    fold_names = stored.fold_names or oof.fold_names()
    return Predictions(
        task=task,
        ids=oof.ids,
        y=y,
        weight=oof.numbers(["weight"])[:, 0] if "weight" in oof.frame else None,
        fold=oof.fold(fold_names),
        fold_names=fold_names,
        in_time=stored.in_time,
        test_ids=test.ids,
        oof={name: oof.predictions(name) for name in oof.models()},
        test={name: test.predictions(name) for name in oof.models()},
        source=str(folder),
    )


def read_stored_form(folder: Path) -> Form:
    stored = Answers.load(folder)
    form, submission = stored.form, folder / "submission.csv"
    if not stored.blend.weights and form.id and submission.exists():
        # In format 1 only the submission has the sample's order.
        test_ids = PredictionFile.of_run(folder / "test.csv", stored.task).ids
        form.follow(PredictionFile.read(submission, stored.task, form.id).ids, test_ids)
    return form


def _scores(p: Predictions, decided: np.ndarray, seconds: float) -> Scores:
    folds = [p.score(decided, p.valid_rows(k)) for k in range(len(p.fold_names))]
    return Scores(
        score=_finite(p.score(decided, p.scored)),
        folds=[_finite(score) for score in folds],
        spread=_finite(pd.Series(folds).std()),
        seconds=seconds,
    )


def _finite(score: float) -> float | None:
    return float(score) if np.isfinite(score) else None

"""From the learners' predictions to a finished run's tables, and back."""

import hashlib
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, ValidationError

from swapstack import files
from swapstack.config.load import read_toml
from swapstack.config.settings import Config, Outside
from swapstack.ensemble import tables
from swapstack.ensemble.blend import Blend
from swapstack.ensemble.checks import check_members
from swapstack.ensemble.crossfit import blend_folds, decide_folds, fit_decision
from swapstack.ensemble.outside import read_new, read_outside
from swapstack.ensemble.predictions import Predictions
from swapstack.errors import InputError, RunError
from swapstack.migrations.format1.run import is_format1, task_and_form
from swapstack.report.report import write_report
from swapstack.runs.summary import Scores, Summary
from swapstack.table.submission import Form
from swapstack.table.write import to_csv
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


def with_outside(config: Config, p: Predictions, sources: Mapping[str, str] = {}) -> Predictions:
    """`p` with the members of `blend.outside`, checked, like its own that `sources` names."""
    taken = {*config.learners, "blend", "target", "fold", "weight", p.ids.name}
    for name in taken & config.blend.outside.keys():
        raise InputError(f"blend.outside.{name}: that name is taken. Choose another.")
    oof, test = read_outside(config.blend, p)
    p = replace(p, oof=p.oof | oof, test=p.test | test)
    if sources := {**sources, **{name: own.oof for name, own in config.blend.outside.items()}}:
        check_members(p, sources, set(oof))
    return p


def finish(
    draft: Path,
    name: str,
    config: Config,
    predictions: Predictions,
    form: Form,
    *,
    seconds: dict[str, float],
    device: str | list[str],
    code: dict[str, str],
    submit: bool,
    sources: Mapping[str, str] = {},
) -> Summary:
    """Blend, decide and score, and write the run's tables and report into `draft`."""
    start = time.perf_counter()
    task = predictions.task.model_copy(update={"metric": config.metric})
    p = with_outside(config, replace(predictions, task=task), sources)
    for learner in p.oof:
        if not (np.isfinite(p.oof[learner][p.scored]).all() and np.isfinite(p.test[learner]).all()):
            raise RunError(
                f"Some predictions of {learner} are not finite, so no submission was written."
            )

    blend, blended = blend_folds(p, config.blend.method)
    decision = fit_decision(p, blended, p.scored)
    p = replace(p, oof=p.oof | {"blend": blended}, test=p.test | {"blend": blend(task, p.test)})
    decided = {model: decide_folds(p, oof) for model, oof in p.oof.items()}
    seconds = seconds | {"blend": time.perf_counter() - start}

    summary = Summary(
        demo=config.demo,
        metric=short_name(config.metric),
        higher_is_better=task.higher_is_better,
        models={model: _scores(p, own, seconds.get(model, 0)) for model, own in decided.items()},
        weights=blend.weights,
        seconds={stage: round(own, 2) for stage, own in seconds.items()},
        device=device,
        folds=folds_hash(p),
        code=code,
    )
    if submit and len(p.test_ids):
        submission = to_csv(form.submission(p.test_ids, p.test["blend"], task, decision))
        files.write(draft / "submission.csv", submission)
        summary.submission_sha256 = hashlib.sha256(submission).hexdigest()
    stored = task.model_copy(update={"metric": summary.metric})
    answers = Answers(
        task=stored,
        blend=blend,
        decision=decision,
        fold_names=p.fold_names,
        in_time=p.in_time,
        form=form,
    )
    tables.write_tables(draft, p)
    files.write(draft / "blend.json", answers.model_dump_json(indent=2))
    files.write(draft / "summary.json", summary.model_dump_json(indent=2))
    write_report(draft, name, summary.model_dump(), p, decided, decision)
    return summary


def answer(
    folder: Path, ids: pd.Index, predictions: dict[str, np.ndarray], outside: dict[str, Outside]
) -> pd.DataFrame:
    """The run's blend and decision for new rows, in the submission's form."""
    stored = Answers.load(folder)
    method = "rank" if stored.blend.quantiles else "weights"
    absent = [
        name for name, weight in stored.blend.weights.items() if weight and name not in predictions
    ]
    members = predictions | {
        name: read_new(name, outside, stored.task, ids, method) for name in absent
    }
    return stored.form.fill(ids, stored.blend(stored.task, members), stored.task, stored.decision)


def read_predictions(folder: Path, with_blend: bool = False) -> Predictions:
    """A run's oof.csv and test.csv. Set `task.metric` before scoring by the user's own metric."""
    stored = Answers.load(folder)
    task = stored.task
    oof, test = (tables.read_table(folder / name, "", task) for name in ("oof.csv", "test.csv"))
    known = [*tables.target_columns(task), "fold"]
    if not {*known} <= {*oof} or np.isnan(y := tables.read_y(oof, task)).any():
        raise InputError(
            f"{folder / 'oof.csv'} lacks its targets or folds. Repeat the run to mend it."
        )
    fold, fold_names = tables.read_folds(oof, stored.fold_names)
    names = [name for name in tables.model_names(oof, task) if with_blend or name != "blend"]
    return Predictions(
        task=task,
        ids=oof.index,
        labels=oof[known[:-1]].reset_index(drop=True),
        y=y,
        weight=tables.numbers(oof, ["weight"])[:, 0] if "weight" in oof else None,
        fold=fold,
        fold_names=fold_names,
        in_time=stored.in_time,
        test_ids=test.index,
        oof={name: tables.numbers(oof, task.columns(name)) for name in names},
        test={name: tables.numbers(test, task.columns(name)) for name in names},
    )


def read_stored_form(folder: Path) -> Form:
    stored = Answers.load(folder)
    form, submission = stored.form, folder / "submission.csv"
    if not stored.blend.weights and form.id and submission.exists():
        # In format 1 only the submission has the sample's order.
        test_ids = tables.read_table(folder / "test.csv", "", stored.task).index
        form.follow(tables.read_table(submission, form.id, stored.task).index, test_ids)
    return form


def folds_hash(p: Predictions) -> str:
    """The same for the same folds, whatever their names and the order of the rows."""
    rows = pd.util.hash_array(p.ids.to_numpy(object), categorize=False)
    sums = sorted(rows[p.valid_rows(k)].sum() for k in range(len(p.fold_names)))
    return hashlib.sha256(np.array(sums).tobytes()).hexdigest()[:16]


def _scores(p: Predictions, decided: np.ndarray, seconds: float) -> Scores:
    folds = [p.score(decided, p.valid_rows(k)) for k in range(len(p.fold_names))]
    found = [p.score(decided, p.scored), pd.Series(folds).std(), *folds]
    score, spread, *by_fold = (float(x) if np.isfinite(x) else None for x in found)
    return Scores(score=score, folds=by_fold, spread=spread, seconds=round(seconds, 2))

"""From the learners' predictions to a finished run's tables."""

import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from swapstack import files
from swapstack.ensemble.crossfit import blend_folds, decide_folds, fit_decision
from swapstack.ensemble.predictions import Predictions, write_tables
from swapstack.errors import RunError
from swapstack.report.report import write_report
from swapstack.runs.summary import Answers, Scores, Summary, Training
from swapstack.table.submission import Form, to_csv
from swapstack.task.metrics import short_name


def finish(
    draft: Path, p: Predictions, form: Form, method: str, training: Training, submit: bool = True
) -> Summary:
    """Blend, decide and score. The tables and the report go into `draft`, from `replacing`."""
    start = time.perf_counter()
    for name in p.oof:
        if not (np.isfinite(p.oof[name][p.scored]).all() and np.isfinite(p.test[name]).all()):
            raise RunError(
                f"Some predictions of {name} are not finite, so no submission was written."
            )

    blend, oof = blend_folds(p, method)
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
        summary.submission_sha256 = files.sha256(draft / "submission.csv")
    answers = Answers(
        task=p.task.model_copy(update={"metric": summary.metric}),
        blend=blend,
        decision=decision,
        fold_names=p.fold_names,
        in_time=p.in_time,
        form=form,
    )
    write_tables(draft, p)
    answers.save(draft)
    summary.save(draft)
    write_report(draft, draft.resolve().parent.name, summary.model_dump(), p, decided, decision)
    return summary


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

"""Work out the task, the metric and the positive class from the labels and the sample."""

import re

import numpy as np
import pandas as pd

from swapstack.errors import InputError
from swapstack.guess.findings import Findings
from swapstack.table import values
from swapstack.table.sample import class_columns
from swapstack.table.target import MAX_CLASSES, fit_target
from swapstack.task.metrics import DEFAULT_METRIC, get_metric

MAX_WHOLE_NUMBER_CLASSES = 20
YES_NO = ["yes no", "y n", "true false", "t f", "positive negative", "pos neg", "presence absence"]
YES_NO += ["present absent", "success failure", "on off", "ja nein", "oui non", "si no", "sí no"]


def infer_task(
    found: Findings, labels: list[pd.Series], answers: pd.DataFrame, submits: bool
) -> None:
    """`answers` is the sample submission without its ids."""
    target = max(labels, key=lambda column: column.nunique())
    numbers, words = values.numbers_and_words(target)
    classes = []
    if words.mean() > 0.5 or target.nunique() <= MAX_CLASSES:
        classes = fit_target([target], "multiclass")[0].classes
    count, levels = len(classes) or target.nunique(), set(values.levels(target)[1])
    shown = set(values.levels(answers.iloc[:, 0])[1]) if answers.shape[1] == 1 else set()
    shows_labels = bool(shown) and shown <= levels
    ranked = str(answers.iloc[0, 0]).split() if shown and not shows_labels else []
    top = len(ranked) if len(ranked) > 1 and set(ranked) <= levels else 0
    by_class = bool(classes and class_columns(list(answers), classes))

    metric, reason = found.chosen.get("metric"), f"{count:,} distinct values"
    kinds = list(get_metric(metric).kinds) if metric else ["binary", "multiclass", "regression"]
    if len(labels) > 1 and kinds != ["multiclass"]:
        kinds = [kind for kind in kinds if kind != "multiclass"]
    others = [kind for kind in kinds if kind != "binary"] or kinds
    if count == 2 and "binary" in kinds:
        task = "binary"
    elif len(others) == 1:
        task = others[0]
    elif words.mean() > 0.5 or top or by_class:
        task = "multiclass"
    elif np.nansum(numbers % 1) or not classes:
        task = "regression"
    elif count <= MAX_WHOLE_NUMBER_CLASSES and (shows_labels or not shown):
        cure = "--set task=KIND settles it" if metric else "--metric rmse makes it regression"
        task, reason = others[0], f"a guess, from {reason}: {cure}"
    else:
        task = "regression"
        reason = f"a guess, from {reason}: --metric accuracy makes it multiclass"
    task = found.note("task", task, reason)

    metric, reason = DEFAULT_METRIC.get(task, "auc"), "a guess: --metric settles it"
    if task == "multiclass" and top:
        metric, reason = f"map@{top}", f"the sample lists {top} classes in each row"
    elif task == "multiclass" and shown:
        metric = "accuracy"
    elif task == "binary" and shows_labels and shown not in ({"0"}, {"1"}):
        metric = "accuracy"  # all 0 or all 1 may stand for probabilities too
    metric = found.note("metric", metric, reason)
    if task == "regression":
        return
    usual = "labels" if get_metric(metric).labels else "probabilities"
    submit = found.note("submit", "auto", f"{usual}, for this metric")
    if task == "binary" and count == 2:
        probabilities = (usual if submit == "auto" else submit) == "probabilities"
        needed = submits and probabilities and not by_class
        needed = needed or metric in ("f1", "average_precision")
        _positive(found, labels, [] if by_class else list(answers), needed)


def _positive(found: Findings, labels: list[pd.Series], header: list[str], needed: bool) -> None:
    """Which class a probability is of. With several targets, each takes its last in order."""
    if len(labels) > 1 and "positive" not in found.chosen:
        for column in labels:
            classes = fit_target([column], "binary")[0].classes
            if needed and _affirmative(classes) != classes[1:]:
                raise InputError(
                    f"{values.where(column)}: choose one of {classes} with --positive."
                )
        return
    classes = values.levels(pd.Series(fit_target(labels[:1], "binary")[0].classes))[1]

    def named_by(name: str) -> list[str]:
        pattern = r"(?i)((is|p|prob|proba|probability|pred|class|{1})[ _]?)?{0}([ _]?prob\w*)?"
        forms = (pattern.format(re.escape(c), re.escape(str(labels[0].name))) for c in classes)
        return [c for c, form in zip(classes, forms, strict=True) if re.fullmatch(form, name)]

    header = [name for name in header[:1] if name != labels[0].name]
    clues = {
        "the sample's header": named_by(header[0]) if header else [],
        "the class whose probability is predicted": _affirmative(classes),
        "the target's name": named_by(str(labels[0].name)),
    }
    for reason, names in clues.items():
        if len(names) == 1 or "positive" in found.chosen:
            found.note("positive", "".join(names), reason)
            return
    if needed:
        raise InputError(
            f"{values.where(labels[0])}: is {classes[0]!r} or {classes[1]!r} the positive class, "
            "whose probability is predicted? Say so with --positive LABEL (in Python, positive=)."
        )


def _affirmative(classes: list[str]) -> list[str]:
    """Of two classes in order, the one that plainly means yes.

    >>> _affirmative(["Churn", "No churn"]), _affirmative(["fraud", "legit"])
    (['Churn'], [])
    """
    if not values.words(pd.Series(classes, dtype=object)).any():
        return classes[1:]
    return [
        yes
        for yes, no in (classes, classes[::-1])
        if f"{yes} {no}".casefold() in YES_NO
        or re.fullmatch(rf"(?i)(not?|non|un|dis)[ _-]?{re.escape(yes)}", no)
        or yes[0] + no[0] == "><"
    ]
